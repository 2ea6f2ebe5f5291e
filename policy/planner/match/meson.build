sources += files(
  'candidates.c',
  'cover.c',
  'index.c',
  'match.c',
  'prefilter.c',
  'regroup.c',
  'search.c',
  'segment_pruning.c',
)

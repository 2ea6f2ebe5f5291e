sources += files(
  'candidates.c',
  'cover.c',
  'index.c',
  'match.c',
  'overflow.c',
  'prefilter.c',
  'search.c',
  'segment_pruning.c',
)

sources += files(
  'cut.c',
  'flat.c',
  'grain.c',
  'inline.c',
  'partial.c',
  'pushdown.c',
  'rewrite.c',
  'scalars.c',
  'split.c',
)

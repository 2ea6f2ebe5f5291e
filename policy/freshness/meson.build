sources += files(
  'changes.c',
  'freshness.c',
  'writes.c',
)

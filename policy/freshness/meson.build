sources += files(
  'freshness.c',
  'write_targets.c',
  'writes.c',
)

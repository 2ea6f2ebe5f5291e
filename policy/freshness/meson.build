sources += files(
  'freshness.c',
  'writes.c',
)

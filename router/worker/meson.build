sources += files(
  'registry.c',
  'worker.c',
)

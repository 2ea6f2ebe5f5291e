sources += files(
  'advisor.c',
  'builds.c',
  'describe.c',
  'hits.c',
)

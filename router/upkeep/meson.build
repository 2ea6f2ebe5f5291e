sources += files(
  'advice_json.c',
  'advisor.c',
  'builds.c',
  'hits.c',
)

sources += files(
  'advice.c',
  'build_steps.c',
  'forecast.c',
)

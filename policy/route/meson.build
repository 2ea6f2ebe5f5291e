sources += files(
  'kylin_steps.c',
  'route.c',
  'rule_steps.c',
  'simulate.c',
  'starrocks_steps.c',
)

sources += files(
  'accept.c',
  'kylin_plan.c',
  'plan.c',
  'range_split.c',
  'split.c',
)

subdir('bind')
subdir('emit')
subdir('match')
subdir('rewrite')

sources += files(
  'plan.c',
  'session.c',
)

subdir('bind')
subdir('emit')
subdir('match')
subdir('split')

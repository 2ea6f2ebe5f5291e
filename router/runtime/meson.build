sources += files(
  'accelerator.c',
  'json_values.c',
  'policy_runtime.c',
  'problems.c',
)

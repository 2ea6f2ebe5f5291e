sources += files(
  'accelerator.c',
  'held_records.c',
  'json_values.c',
  'policy_runtime.c',
  'problems.c',
)

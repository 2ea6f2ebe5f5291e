sources += files(
  'policy_read.c',
  'policy_schema.c',
  'policy_store.c',
  'policy_versions.c',
  'settings_check.c',
  'settings_load.c',
  'settings_reader.c',
  'settings_table.c',
  'settings_value.c',
)

sources += files(
  'connection.c',
  'database_info.c',
  'iceberg_version.c',
  'table_cache.c',
  'table_changes.c',
  'table_info.c',
  'table_version.c',
  'workers.c',
)

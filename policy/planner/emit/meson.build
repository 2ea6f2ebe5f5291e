sources += files(
  'emitter.c',
  'expression.c',
  'filter.c',
  'inline.c',
  'kylin_sql.c',
  'starrocks_sql.c',
)

sources += files(
  'emitter.c',
  'expression.c',
  'filter.c',
  'kylin_sql.c',
)

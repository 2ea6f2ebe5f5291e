sources += files(
  'definitions.c',
  'dialect.c',
  'doctor.c',
  'frontends.c',
  'functions.c',
  'hidden_settings.c',
  'models.c',
  'nodes.c',
  'queries.c',
  'user.c',
)

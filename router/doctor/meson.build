sources += files(
  'dialect.c',
  'doctor.c',
  'frontends.c',
  'functions.c',
  'hidden.c',
  'models.c',
  'nodes.c',
  'queries.c',
  'user.c',
)

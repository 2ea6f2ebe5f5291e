sources += files(
  'answers.c',
  'probe_cache.c',
  'split_backoff.c',
)

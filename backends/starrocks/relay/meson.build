sources += files(
  'blacklist.c',
  'frontends.c',
  'greeting_check.c',
  'link.c',
)

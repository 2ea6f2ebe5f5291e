sources += files(
  'account.c',
  'blacklist.c',
  'frontends.c',
  'greeting_check.c',
  'link.c',
)

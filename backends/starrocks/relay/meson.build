sources += files(
  'account.c',
  'blacklist.c',
  'blacklist_reader.c',
  'frontends.c',
  'greeting_check.c',
  'killer.c',
  'link.c',
  'write_refusal.c',
)

sources += files(
  'advise_command.c',
  'check_command.c',
  'cli.c',
  'doctor_command.c',
  'dry_run.c',
  'explain_command.c',
  'history_command.c',
  'listing.c',
  'quarantine_command.c',
  'script.c',
  'serve_command.c',
  'verify_command.c',
)

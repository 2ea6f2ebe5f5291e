sources += files(
  'handover.c',
  'listener.c',
  'program.c',
  'reload.c',
  'serve.c',
  'server.c',
  'supervisor.c',
  'takeover.c',
)

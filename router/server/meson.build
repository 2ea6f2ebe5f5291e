sources += files(
  'handover.c',
  'listener.c',
  'program.c',
  'reclaim.c',
  'reload.c',
  'serve.c',
  'server.c',
  'supervisor.c',
  'takeover.c',
)

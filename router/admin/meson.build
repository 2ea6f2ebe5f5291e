embed = find_program('embed.py')

sources += files(
  'access.c',
  'admin.c',
  'advisor_api.c',
  'api.c',
  'assets.c',
  'connections.c',
  'dispatch.c',
  'explain_api.c',
  'history_api.c',
  'indexes_api.c',
  'metrics.c',
  'model_health.c',
  'model_problems.c',
  'offline_route.c',
  'origin.c',
  'policy_api.c',
  'replay.c',
  'session_api.c',
  'status.c',
  'status_api.c',
  'throttle.c',
)

sources += custom_target(input: 'openapi.json', output: 'api_assets.c',
  command: [embed, '@OUTPUT@', 'api_assets', '@INPUT@'])

subdir('web')

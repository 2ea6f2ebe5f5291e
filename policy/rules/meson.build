schema = import('fs').read('policy.schema.json')
schema = schema.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
configure_file(output: 'schema_text.h', configuration: {'SCHEMA_TEXT': '"' + schema + '"'})

sources += files(
  'adaptive.c',
  'admission.c',
  'breaker.c',
  'evaluate.c',
  'expansion.c',
  'guard.c',
  'ruleset.c',
)

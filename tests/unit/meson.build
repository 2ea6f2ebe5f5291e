cmocka = dependency('cmocka')

support = static_library('support', dependencies: [core, cmocka], sources: [
  'catalog_support.c',
  'history_support.c',
  'plan_support.c',
  'scratch_support.c',
  'ssb_support.c',
  'kylin_node.c',
])

# A name stands for test_<name>.c. Tests run from the root of the repository.
unit_tests = [
  'account',
  'answers',
  'calendar',
  'changes',
  'lexer',
  'plan',
  'plan_cache',
  'policy_read',
  'rules_evaluate',
  'expansion',
  'guard',
  'route',
  'connection_state',
  'admission',
  'adaptive',
  'breaker',
  'range',
  'snowflake',
  'split',
  'syntax',
  'probe_cache',
  'statement',
  'statement_uses',
  'wire',
  'wire_reply',
  'freshness',
  'source_checks',
  'findings',
  'writes',
  'history',
  'history_disk',
  'history_search',
  'history_text',
  'log',
  'lru',
  'thread_pool',
  'background',
  'memory',
  'memory_budget',
  'compare',
  'family_checks',
  'sampling',
  'replay',
  'suspect_segments',
  'script',
  'settings',
  'catalog',
  'kylin_cell',
  'kylin_client',
  'kylin_loader',
  'kylin_reply',
]

foreach name : unit_tests
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka],
      link_with: support),
    workdir: meson.project_source_root(), timeout: 300)
endforeach

# These are compiled elsewhere. They are named here so that clang-tidy knows the flags.
static_library('shims', '../integration/bad_disk.c', '../faults/bad_host.c', '../faults/glib_locks.c',
  '../integration/held_calls.c', dependencies: deps, build_by_default: false)

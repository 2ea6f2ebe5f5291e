fuzz_targets = ['catalog', 'client_packets', 'kylin_reply', 'policy', 'server_packets', 'sql']

if get_option('fuzz')
  # Only what reads input, which spares compiling the rest with instrumentation.
  readers = static_library('readers', lower_sources, dependencies: [deps, cmocka],
    include_directories: root, sources: files(
      '../../router/config/settings_value.c',
      '../../router/config/policy_read.c',
      '../../router/config/policy_schema.c',
      '../unit/catalog_support.c',
      '../unit/plan_support.c',
    ))
  programs = []
  foreach name : fuzz_targets
    programs += executable('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: [deps, cmocka],
      include_directories: root, link_with: readers, link_args: '-fsanitize=fuzzer')
  endforeach
  alias_target('fuzzers', programs)
else
  # So that the linter knows how to compile them.
  foreach name : fuzz_targets
    static_library('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: [core, cmocka],
      build_by_default: false)
  endforeach
endif

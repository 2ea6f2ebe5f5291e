sources += files(
  'freeze_clock.c',
  'merge_derived_tables.c',
  'optimizer_guard.c',
  'push_down_aggregate.c',
  'rewrite.c',
)

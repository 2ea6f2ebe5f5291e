sources += files(
  'check.c',
  'check_gaps.c',
  'check_lookups.c',
  'check_overflow.c',
  'check_segments.c',
  'check_sql.c',
  'check_times.c',
  'monitor.c',
  'scans.c',
  'tables.c',
  'versions.c',
)

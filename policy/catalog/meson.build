sources += files(
  'catalog.c',
  'catalog_build.c',
  'catalog_indexes.c',
  'catalog_segments.c',
  'catalog_tables.c',
  'index_bitmap.c',
  'partition_format.c',
  'quarantine_set.c',
  'range.c',
  'source.c',
)

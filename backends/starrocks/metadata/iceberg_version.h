/* The version of an Iceberg table. Every commit, a rollback and a change of columns too, adds a
 * file to the table's metadata log, which StarRocks shows as `table$metadata_log_entries`.
 *
 * The log's times are no use: they are the writer's, from before it committed. The other formats
 * have no such log. Paimon's rollback deletes the later snapshots and leaves no trace, and
 * StarRocks shows nothing of Delta Lake's versions or Hudi's. */
#pragma once

#include "backends/starrocks/metadata/database_info.h"

enum iceberg_reading {
    ICEBERG_FAILED,  /* with err */
    ICEBERG_REFUSED, /* with err */
    ICEBERG_NO_VERSION,
    ICEBERG_VERSION,
};

/* Takes any table of an external catalog. Versions are equal or not, and have no order. */
enum iceberg_reading iceberg_version_read(struct connection *conn, struct table_name name,
                                          int64_t *version, bool *under_ranger, struct error *err);

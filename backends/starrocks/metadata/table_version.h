/* Reads what tells one state of a table from another: its partitions' versions and its columns. The
 * background check and the confirmation of an answer both rest on this. It reads no rows. */
#pragma once

#include "backends/starrocks/metadata/database_info.h"
#include "policy/catalog/source.h"

/* Counted, and immutable. */
struct table_version {
    struct source_version source; /* its text lies in the rows below */
    struct rows *columns;         /* of SHOW FULL COLUMNS */
    struct rows *partitions;      /* of SHOW PARTITIONS; NULL without native versions */
    struct rows *indexes;         /* of the table's index_schema; NULL if that may not be read */
    char *refusal;                /* StarRocks' error, if that is why it has no external version */
    struct rows *jobs;            /* in that case, those of table_version_read_jobs() */
};

/* `native` says that it is a table in StarRocks' own catalog, which may have partitions with
 * versions. An Iceberg table is one partition. NULL, with err, on failure. */
struct table_version *table_version_read(struct connection *conn, struct table_name name,
                                         bool native, struct error *err);
struct table_version *table_version_ref(struct table_version *version);
void table_version_unref(struct table_version *version); /* accepts NULL */

/* The changes of the table's columns that StarRocks still lists, oldest first. It takes no
 * privilege, and leaves out renames. The caller calls rows_free(). NULL, with err, on failure. */
struct rows *table_version_read_jobs(struct connection *conn, struct table_name name,
                                     struct error *err);

/* The id of the last entry in the leader's journal, which grows with every change in the cluster.
 * 0 if it cannot be read, as without OPERATE. */
int64_t table_version_read_journal(struct connection *conn);

/* One reading of a table's columns and partition versions. It reads no rows.
 * Times of changes are Unix times on our clock, never earlier than the truth; 0 is "none known". */
#pragma once

#include "backends/starrocks/metadata/table_version.h"

struct table_info_target {
    char *catalog, *database, *name;
    bool mysql, view;
    bool first; /* there is no earlier reading to compare with */
};

struct table_info_column {
    struct source_column source;
    const char *declared; /* its type, as the server prints it */
};

struct table_info_partition {
    int64_t id, version;
    const char *bounds; /* its Range or List; NULL if the server shows neither */
    int64_t changed_at;
};

struct table_info {
    struct table_version *version;  /* what the rest was made from */
    int64_t began_at;               /* steady time */
    int64_t began_unix, ended_unix; /* like all other times here, by clock_calm_us() */
    bool has_clock;
    int64_t clock_ahead; /* of the server's clock; 0 if it is within the second */

    struct table_info_column *columns;
    size_t column_count;
    int64_t altered_at; /* when a column last went or changed its type */

    bool versioned;
    const char *partition_key;
    struct table_info_partition *partitions; /* by id */
    size_t partition_count;
    int64_t dropped_at; /* when a partition last went with none to take its place */

    GStringChunk *text;
};

/* NULL, with err, on failure. */
struct table_info *table_info_read(struct connection *conn, const struct table_info_target *target,
                                   struct error *err);
void table_info_free(struct table_info *table_info); /* accepts NULL */

/* Settles the times of changes by comparing with the reading before. */
void table_info_follow(struct table_info *table_info, const struct table_info *before);

/* Ignores case. NULL if there is none. */
const struct table_info_column *table_info_find(const struct table_info *table_info,
                                                const char *column);

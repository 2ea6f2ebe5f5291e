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
    bool has_default;     /* other than NULL */
    int64_t changed_at;   /* when the name may last have come to stand for other values */
    int64_t added_at;     /* when it may last have been added anew, with its default in every row */
};

struct table_info_partition {
    int64_t id, version;
    const char *bounds; /* its Range or List; NULL if the server shows neither */
    int64_t changed_at;
};

struct table_info {
    struct table_version *version;  /* what the rest was made from; NULL if it was stored */
    int64_t began_at;               /* steady time */
    int64_t began_unix, ended_unix; /* like all other times here, by clock_calm_us() */
    int64_t first_read_at;          /* the end of the first of the readings that led to this one */
    int unrest;                     /* how many of the last of them, in a row, showed a change */
    bool has_clock;
    int64_t clock_ahead; /* of the server's clock; 0 if it is within the second */

    struct table_info_column *columns;
    size_t column_count;
    /* The version counts the jobs that changed columns. One that writes the rows anew also gives
     * the table a new index. Both are 0 if they are unknown. */
    int64_t index_id, schema_version;
    int64_t listed_jobs; /* where they come from the list of jobs, how many that has */
    bool listed_rewrite; /* and whether one of those wrote the rows anew */

    bool versioned;
    int64_t replaced_at; /* when it last gained or lost its versions */
    const char *partition_key;
    struct table_info_partition *partitions; /* by id */
    size_t partition_count;
    int64_t dropped_at; /* when a partition last went with none to take its place */

    /* Of writes through turnout to a table without versions; see tables_note_writes(). */
    bool view; /* so every write counts */
    bool being_written;
    int64_t written_at;

    GStringChunk *text;
};

/* NULL, with err, on failure. */
struct table_info *table_info_read(struct connection *conn, const struct table_info_target *target,
                                   struct error *err);
void table_info_free(struct table_info *table_info); /* accepts NULL */

/* NULL if there is none. */
struct table_info_partition *table_info_find_partition(const struct table_info *table_info,
                                                       int64_t id);

/* Ignores case. NULL if there is none. */
const struct table_info_column *table_info_find(const struct table_info *table_info,
                                                const char *column);

/* Shared by the check_*.c files. Times of changes and builds are Unix times on our clock. */
#pragma once

#include "backends/starrocks/freshness/check.h"
#include "policy/catalog/partition_format.h"

#define BIT(table) (UINT64_C(1) << (table))

enum {
    CHECK_MAX_GROUPS = 5000,   /* days with rows in one gap; sub-partitions in one segment */
    CHECK_MAX_FAULTS = 100000, /* in one model; each segment may lack each sub-partition */
};

/* What versions, or else writes through turnout, say about some of a table's rows. */
struct slice {
    uint64_t stamp; /* differs if those rows are known to have changed */
    int64_t changed_at;
    int64_t loaded_at; /* of that, the part that partitions tell */
    bool inexact;      /* it may also differ when they have not, or fail to when they have */
};

/* The same for the columns that the model uses of a table; see struct table_info_column. */
struct column_changes {
    int64_t changed_at, added_at;
};

struct lookup {
    struct slice slice; /* for the snapshot, which has every column */
    int64_t emptied_at; /* when one that holds only its default may have been added anew */
    struct column_changes stored; /* those two times for the segments, by the columns in them */
    uint64_t contents;            /* of a table with versions, by its checksum; 0 without one */
    int64_t watched_since; /* a partition can have gone unnoticed before this; 0 if none can */
};

struct check {
    const struct catalog_model *model;
    const struct check_table *tables;
    const struct check_input *input;
    struct check_memory *memory;
    struct freshness_state *state;
    bool waiting;
    struct buf sql;

    /* The fact table's partition column. Without one, column is NULL and the rest unset. */
    const struct table_info_column *column;
    struct partition_format partition_format;
    struct range *bounds; /* of each of its partitions */

    /* Sets of joined tables: those in the build, those that can remove rows from it, and those in
     * it whose key repeats. */
    uint64_t flattened, filtering, repeating;
    struct lookup lookups[CATALOG_MAX_MODEL_TABLES];
    struct column_changes columns[CATALOG_MAX_MODEL_TABLES];
    int64_t stored_changed_at[CATALOG_MAX_MODEL_TABLES]; /* of those that indexes rest on */
};

/* A fault's place. An unbounded range includes the rows with no partition value. */
struct place {
    struct range range;
    enum freshness_scope scope;
    int which;
    bool null;
};

/* check.c */
void check_fault(struct check *c, struct place place, enum reason reason, const char *format, ...)
    PRINTF_LIKE(4, 5);
uint64_t check_mix(uint64_t stamp, uint64_t value);
uint64_t check_build_stamp(const struct catalog_segment *segment);   /* differs for each build */
uint64_t check_all_builds(const struct check *c);                    /* differs after any of them */
struct place check_snapshot_place(const struct check *c, int table); /* the queries that read it */
struct range check_range_of(const struct check *c, const struct catalog_segment *segment);
int64_t check_unix(int64_t steady);
uint64_t check_number(const struct rows *rows, size_t row, size_t column);
const char *check_name(struct check *c, int table); /* `ssb.lineorder` */
bool check_is_being_written(const struct check *c, int table);
struct slice check_slice(const struct check *c, int table, struct range range);

/* Whether the table has versions, and no partition can have been dropped from the range. */
bool check_versions_span(const struct check *c, int table, struct range range);

/* For a scan of what a build read: with a strict check, it must have seen those very rows. */
uint64_t check_built_rows_stamp(const struct check *c, uint64_t build, int table,
                                struct range range);

/* Whether those of the tables that have versions were read after this steady time. If not, asks for
 * that, and records a fault at place. */
bool check_was_read_after(struct check *c, uint64_t tables, int64_t time, struct place place);
void check_wait(struct check *c, struct place place); /* for table place.which */

/* Asks for c->sql, which reads the set `tables`. With repeat, the answer's age is that of the first
 * of them. If there are no rows yet, records a fault at place. The stamp must differ whenever the
 * rows that it reads may. */
struct scan_answer check_scan(struct check *c, uint64_t tables, struct scan_request request,
                              struct place place);

/* The same, but gives rows that no later reading has confirmed too, along with the fault. */
struct scan_answer check_scan_early(struct check *c, uint64_t tables, struct scan_request request,
                                    struct place place);

/* check_columns.c */
void check_columns(struct check *c); /* fills c's times of columns, and c->memory->stored */

/* The source's column behind one of the model's, if an index or a snapshot may hold it; or NULL. */
const struct table_info_column *check_used_column(const struct check *c, int column);

/* Looks for a used column, or only a stored one, that may have been added anew since a time, and
 * has its default in all rows at place. Gives that or NULL; or returns false, with a fault, while
 * there is no answer. */
bool check_find_emptied(struct check *c, int64_t since, bool stored_only, uint64_t stamp,
                        struct place place, const struct table_info_column **found);

/* check_sql.c: each fills c->sql, which fails if the source lacks a column that it needs. Some
 * then return false. */
bool check_sql_count(struct check *c, struct range range, uint64_t joins, bool checksum);
bool check_sql_lookup_count(struct check *c, int table, bool checksum);
uint64_t check_sql_checksum_stamp(struct check *c, int table); /* differs with what it covers */
void check_sql_defaults(struct check *c, int table, const GPtrArray *columns, struct range range);
bool check_sql_repeated_key(struct check *c, int table);
void check_sql_extent(struct check *c, struct range range);
void check_sql_null(struct check *c);
bool check_sql_magnitudes(struct check *c, int table, const bool *columns, struct range range);
void check_sql_skipped_time(struct check *c, int table, const GArray *columns, struct range range);

bool check_lookups(struct check *c); /* false if segments cannot be judged yet */
void check_snapshot(struct check *c, int table, struct lookup_memory *memory);
void check_gaps(struct check *c);
void check_succession(struct check *c); /* gives each of the catalog's segments its memory */
void check_segments(struct check *c);
void check_overflow(struct check *c);
void check_times(struct check *c);

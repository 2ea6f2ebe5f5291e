/* An immutable snapshot of Kylin's metadata. Everything in it lives as long as the catalog.
 * Names of databases, tables, aliases and columns are in upper case, as Kylin keeps them. */
#pragma once

#include "parser/sql/type.h"
#include "policy/catalog/range.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CATALOG_MAX_MODEL_TABLES = 64, /* so that a set of a model's tables is one uint64_t */
};

/* A table of a model: the fact table first, then each joined table after its parent. */
struct catalog_table {
    const char *alias, *database, *name;
    bool has_snapshot;
    bool snapshot_partitioned; /* then a refresh may have built only some of it */
    int64_t snapshot_at;       /* Unix time of its last refresh; 0 if unknown */
    int64_t modified_at; /* of Kylin's record of the table, likewise; set only with a snapshot */

    /* The join, for all but the fact table. */
    int parent;
    bool left;
    bool non_equi;  /* the join has a condition besides its keys */
    bool flattened; /* joined at build time; false for a "normalized" table */
    bool to_many;   /* declared ONE_TO_MANY or MANY_TO_MANY */
    const struct catalog_key {
        int foreign, primary; /* in model->columns: the parent's side, this table's side */
    } * keys;
    size_t key_count;
};

/* Every column of every table of the model, computed ones included, whether indexed or not. */
struct catalog_column {
    int table; /* in model->tables */
    const char *name;
    struct sql_type type;
    const char *expression; /* a computed column's definition over ALIAS.COLUMN names, or NULL */
    const struct syntax *parsed; /* the same for lower_computed(); NULL if it cannot be read */
    int64_t cardinality; /* about how many values it has; 0 unless Kylin has sampled the table */
    bool padded;         /* its type is CHAR(n) */
    bool dimension;      /* the model declares it as one, so a new index may hold it */
};

enum catalog_function {
    CATALOG_OTHER,
    CATALOG_COUNT_ALL,
    CATALOG_COUNT,
    CATALOG_SUM,
    CATALOG_MIN,
    CATALOG_MAX,
    CATALOG_DISTINCT_EXACT,  /* bitmap */
    CATALOG_DISTINCT_APPROX, /* any other return type */
    CATALOG_TOP_N,
    CATALOG_PERCENTILE,
};

struct catalog_measure {
    const char *name;
    enum catalog_function function;
    const int *columns; /* the parameters that are columns, in order */
    size_t column_count;
    struct sql_type type; /* the stored type of a SUM, MIN or MAX */
};

/* What Kylin calls a layout. */
struct catalog_index {
    int64_t id;
    bool detail;           /* a table index: it holds single rows */
    const int *dimensions; /* in model->columns, ascending */
    size_t dimension_count;
    const int *measures; /* in model->measures, ascending */
    size_t measure_count;
    int64_t bytes;
    const bool *built; /* for each of model->segments */
};

/* A segment that queries read (READY or WARNING). */
struct catalog_segment {
    const char *id, *name;
    struct range range;  /* in partition values; unbounded at both ends for a full build */
    int64_t created_at;  /* Unix time; the build read its rows after this */
    int64_t built_at;    /* Unix time of the last build of any of its indexes */
    int64_t source_rows; /* rows read by the build; -1 if unknown */
    /* A later build of indexes may have read the source again, and put its count in source_rows. */
    bool recounted;
    bool may_be_merged;   /* then its rows can be older than created_at */
    const bool *has_part; /* for each of model->parts: is it built here? */
};

/* One value of a multi-partition model's sub-partition columns. */
struct catalog_part {
    const char *const *values; /* one for each of model->part_columns */
};

/* The settings of a project that change what Kylin answers. */
struct catalog_project {
    const char *name;
    bool count_column_as_star; /* kylin.query.replace-count-column-with-count-star */
    bool vacant_indexes;       /* kylin.query.index-match-rules has use-vacant-indexes */
    bool prunes_segments;      /* kylin.query.heterogeneous-segment-enabled */
    bool manual_snapshots;     /* kylin.snapshot.manual-management-enabled */
    const char *changing_zone; /* Kylin's time zone; NULL if its offset has never changed */
};

struct catalog_model {
    const struct catalog_project *project;
    const char *uuid, *name;
    int64_t loaded_at; /* steady time; any change in Kylin makes a new model */
    /* Why the model is set aside, or NULL. If set, the arrays below may be empty, except that
     * tables[0] names the fact table where that is known. */
    const char *problem;
    const char *filter; /* the rows left out at build time fail this condition; NULL if none */

    const struct catalog_table *tables;
    size_t table_count;
    const struct catalog_column *columns;
    size_t column_count;
    /* A hash table of positions in columns, counted from 1, for catalog_find_column(). */
    const uint32_t *column_slots;
    size_t column_slot_mask;
    const struct catalog_measure *measures;
    size_t measure_count;
    const struct catalog_index *indexes; /* by id */
    size_t index_count;
    const struct catalog_segment *segments; /* by start; they do not overlap */
    size_t segment_count;
    /* Unix times. No segment is older than the model, and none that is older than listed_until is
     * still to come. */
    int64_t created_at, listed_until;

    int partition_column;         /* in columns; -1 if the model is built whole */
    const char *partition_format; /* a Java pattern such as yyyy-MM-dd; NULL without the column */

    const int *part_columns; /* the sub-partition columns of a multi-partition model */
    size_t part_column_count;
    const struct catalog_part *parts;
    size_t part_count;
};

struct catalog;

struct catalog *catalog_ref(struct catalog *cat); /* from any thread */
void catalog_unref(struct catalog *cat);          /* accepts NULL */

size_t catalog_model_count(const struct catalog *cat);
const struct catalog_model *catalog_model_at(const struct catalog *cat, size_t i);

/* Differs between models, and between one model before and after any change in Kylin. */
uint64_t catalog_model_stamp(const struct catalog_model *model);

/* The rows that its builds read, as far as Kylin has counted them. */
double catalog_model_rows(const struct catalog_model *model);

bool catalog_has_dimension(const struct catalog_index *index, int column);

/* The position of a column in model->columns, or -1. Ignores the case of name. */
int catalog_find_column(const struct catalog_model *model, int table, const char *name);

/* The same, where utf8_name_key() of the name is at hand. */
int catalog_find_keyed(const struct catalog_model *model, int table, const char *name,
                       uint32_t key);

/* An immutable snapshot of what StarRocks holds behind the models of one catalog: the tables,
 * their columns, and the result of the last freshness check. It keeps that catalog alive. */
#pragma once

#include "common/reason.h"
#include "policy/catalog/catalog.h"

struct source_column {
    const char *name;
    /* SQL_TYPE_OTHER too for text that does not compare byte for byte (a MySQL collation). */
    struct sql_type type;
    bool nullable;
    bool fixed_width; /* a CHAR */
};

struct source_partition {
    int64_t id, version;
    const char *bounds; /* its Range or List; NULL if the server shows neither */
};

/* One state of a table. If it is versioned, any change to its rows or columns makes another. */
struct source_version {
    bool versioned;
    /* The version is Iceberg's. StarRocks' journal does not show its changes, they have no times,
     * and a compaction is one too. */
    bool external;
    bool under_ranger; /* its external catalog is, which ALTER CATALOG can change at any time */
    uint64_t schema;   /* stands for its columns */
    const char *partition_key;
    const struct source_partition *partitions; /* by id */
    size_t partition_count;
};

struct source_model;

/* A StarRocks table that some model reads. There is one of these for each, so compare pointers. */
struct source_table {
    const char *catalog, *database, *name; /* as StarRocks spells them */
    const struct source_column *columns;   /* all of them, in the order of SELECT * */
    size_t column_count;
    const uint32_t *name_keys;     /* utf8_name_key() of each; sources_add_table() sets them */
    struct source_version version; /* that its models were checked against */
    /* Why a probe cannot prove a user's access (Ranger, or access control that cannot be read),
     * unless the operator has vouched for the table. NULL if it can. */
    const char *access_problem;
    const struct source_model *const *models; /* those with this fact table, set aside or not */
    size_t model_count;
    const char *const *projects; /* of those models, each once */
    size_t project_count;
};

/* Tells one table from every other, across snapshots. The caller calls g_free(). */
char *source_table_key(const struct source_table *table);

struct source_model {
    const struct catalog_model *model;
    const char *problem; /* why it cannot be used (model->problem, a missing table), or NULL */
    const struct source_table *const *tables; /* for each of model->tables, unless problem is set */
    bool allow_approximate; /* the operator lets estimates answer SQL that asks for exact values */
    const struct freshness_state *freshness;
    size_t position; /* for sources_model_at(); sources_add_model() sets it */
};

struct index_bitmap;
struct sources;

struct sources *sources_ref(struct sources *sources); /* from any thread */
void sources_unref(struct sources *sources);          /* accepts NULL */

struct catalog *sources_catalog(const struct sources *sources); /* borrowed */

/* Names are case-sensitive. NULL if no model reads the table. */
const struct source_table *sources_find_table(const struct sources *sources, const char *catalog,
                                              const char *database, const char *name);

/* For a table that is not found: why a model that reads it cannot, or NULL if none wants to. */
const char *sources_why_unread(const struct sources *sources, const char *catalog,
                               const char *database, const char *name);

/* Whether any model's fact table, in any database, has this name. */
bool sources_has_fact_named(const struct sources *sources, const char *name, size_t len);

/* Every model of the catalog, usable or not. */
size_t sources_model_count(const struct sources *sources);
const struct source_model *sources_model_at(const struct sources *sources, size_t i);

/* NULL unless the models are just those of the catalog, in its order. */
const struct index_bitmap *sources_index_bitmap(const struct sources *sources);

/* What NOW() stands for: this machine's time, unless StarRocks' is known to be seconds away from
 * it. Accepts NULL. */
int64_t sources_now(const struct sources *sources);

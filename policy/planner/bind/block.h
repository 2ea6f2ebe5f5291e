/* A query as Kylin is asked for it: blocks that each do one step, nested as derived tables. */
#pragma once

#include "policy/catalog/source.h"
#include "policy/planner/bind/expr.h"

/* The least and greatest value of an integer or a civil time. */
struct bounds {
    int128 low, high;
};

/* A table or a derived table in a FROM clause. */
struct relation {
    const struct source_table *table;
    struct block *block;
    /* Joined with LEFT JOIN, on these conditions. Those of inner joins are in the block's filter.
     */
    bool left;
    expr_list on;

    /* Set for a table once a model is chosen for it. */
    const struct catalog_model *model;
    int model_table;
    const struct bounds *bounds; /* see pruning_bounds() */
};

struct order {
    const struct expr *key;
    bool descending, nulls_first;
};

typedef LIST(struct relation *) relation_list;
typedef LIST(const struct source_table *) table_list;

struct block {
    LIST(struct block *) branches; /* of a UNION ALL; it has nothing else but its outputs' types */

    relation_list relations;
    expr_list filter; /* conditions that must all hold */
    /* In a grouped block, each output is a key or one aggregate. What is computed from them, and
     * HAVING, belong to the block above. */
    bool grouped;
    bool widens_sums; /* its sums of BIGINTs are added up in a wider type above it */
    expr_list keys;
    expr_list outputs;
    LIST(struct order) order;
    int64_t limit, offset; /* limit is -1 if there is none */
};

struct block *block_new(struct analysis *an);

/* A new block that reads inner as its only relation. */
struct block *block_over(struct analysis *an, struct block *inner);

const struct expr *relation_column(struct analysis *an, const struct relation *relation,
                                   size_t column);

bool block_has_relation(const struct block *block, const struct relation *relation);
bool block_reads_tables(const struct block *block);
/* Each table once, for a block that reads nothing else. */
table_list block_tables(struct analysis *an, const struct block *block);

/* The position of the derived table that a condition of the filter joins to those before it; 0 if
 * the condition is no such join. */
size_t block_join_of(const struct block *block, const struct expr *condition);

/* Whether it has a LIMIT or a window, so that a row of it depends on rows with other keys. */
bool block_reads_other_rows(const struct block *block);

/* False only where e is sure never to be NULL. */
bool expr_nullable(const struct expr *e);

void names_add_once(struct analysis *an, name_list *names, const char *name);

/* A short text for e in a message: its column's name, or a word on the columns that it reads. */
const char *expr_describe(struct analysis *an, const struct expr *e);

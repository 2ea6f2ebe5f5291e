/* The rows of one SELECT as a flat list of tables and conditions. Derived tables that only pick,
 * join and compute are opened up. Unlike the binder, this translates nothing, so it does not mind
 * what Kylin lacks. */
#pragma once

#include "policy/planner/bind/binder.h"

/* One term of a WHERE or an ON, or else a pair of USING columns. */
struct flat_condition {
    const struct syntax *node;
    struct scope scope;
    struct field *left, *right;
};

typedef LIST(struct flat_condition) flat_conditions;

struct flat_source {
    const struct syntax_from *from;
    /* NULL for a foreign source: anything but a table of the fact table's models. Its columns are
     * not known, and it stays as it was written. */
    const struct relation *relation;
    bool left;
    flat_conditions on; /* of a LEFT JOIN */
};

struct flat {
    struct select *select; /* its source has the columns that are known */
    LIST(struct flat_source *) sources;
    flat_conditions filter;
    const struct source_table *fact; /* NULL if it reads none */
    bool has_foreign;
};

struct flat *flat_make(struct binder *b, const struct syntax_query *select,
                       const struct cte_scope *ctes);

/* The common table expressions that a query's own clauses see. */
const struct cte_scope *flat_ctes(struct analysis *an, const struct syntax_query *query,
                                  const struct cte_scope *outer);

/* What a name in FROM stands for. Each gives NULL if it is something else. */
const struct cte_scope *flat_find_cte(struct analysis *an, const struct syntax_from *from,
                                      const struct cte_scope *ctes);
const struct source_table *flat_find_table(const struct bind_context *context,
                                           const struct syntax_from *from);

/* The table's column, or the item of a derived table, that a field comes from. */
const struct field *flat_origin(struct analysis *an, const struct field *field);

/* What the bind_*.c files share. */
#pragma once

#include "policy/planner/bind/bind.h"

struct binder {
    struct analysis *an;
    const struct bind_context *context;
    int queries, depth;
};

/* A column that a name can refer to. Its value is worked out when it is first asked for, so a
 * column that nothing uses costs nothing and cannot fail the analysis. */
struct field {
    const char *qualifiers[3]; /* table, database, catalog; NULL where there is none */
    const char *name;          /* NULL for an expression with no alias */
    uint32_t name_key;         /* of a table's column, to pass over it quickly; otherwise 0 */
    bool needs_qualifier;      /* the right side's copy of a USING column */

    /* A table's column (relation alone), a derived table's (relation and inner), a merged one's
     * (inner alone), or an item of select (item, or inner for part of a star). */
    const struct relation *relation;
    size_t column;
    struct field *inner;
    struct select *select;
    const struct syntax *item;
    bool null_extended; /* merged from the right side of a LEFT JOIN */

    const struct expr *value;
    const struct expr *ungrouped; /* an item's value over the rows, aggregates still in it */
};

typedef LIST(struct field *) field_list;

/* The common table expressions in sight, innermost first. */
struct cte_scope {
    const struct syntax_cte *cte;
    const struct cte_scope *outer;
};

/* One SELECT while it is bound. */
struct select {
    struct binder *binder;
    const struct cte_scope *ctes;
    field_list source, items;
    bool has_using;
    struct block *rows;   /* FROM and WHERE */
    struct block *groups; /* the block above rows, once that is grouped */
};

/* A bound query: the fields' values are expressions over the block, which has no outputs yet. */
struct bound {
    struct block *block;
    field_list fields;
    bool has_window;
};

/* Where an expression stands, which decides what its names may mean. */
struct scope {
    struct select *select;
    field_list fields;
    enum {
        ALIASES_UNSEEN,
        ALIASES_LAST,  /* GROUP BY and HAVING: a column of that name wins */
        ALIASES_FIRST, /* ORDER BY */
    } aliases;
    struct block *joins_subqueries; /* NULL where a subquery is not taken */
};

struct bound bind_query(struct binder *b, const struct syntax_query *query,
                        const struct cte_scope *ctes);

/* Puts a derived table around a query, so that nothing above can be mixed into it. */
struct bound bind_seal(struct binder *b, struct bound inner);

/* Adds the relations and conditions to select->rows, and returns their columns. */
field_list bind_from(struct select *select, const struct syntax_from *from);

const struct expr *bind_expression(const struct scope *scope, const struct syntax *node);

/* The arguments of a call that is no window function. */
expr_list bind_arguments(const struct scope *scope, const struct syntax *call);

/* A whole key of ORDER BY, where an alias wins over a column. */
const struct expr *bind_order_key(const struct scope *scope, const struct syntax *key);

/* Adds a WHERE or HAVING to the filter of scope->joins_subqueries. */
void bind_filter(const struct scope *scope, const struct syntax *condition);

const struct expr *field_value(struct binder *b, struct field *field);
const struct expr *field_ungrouped(struct field *item);
struct field *field_over(struct analysis *an, struct field *inner, const struct relation *relation);

/* Whether a field's table goes by the first `count` parts of the name. */
bool field_is_in(const struct field *field, const struct syntax_name *name, size_t count);

/* NULL if there is none. Fails if the name is ambiguous. */
struct field *field_find(struct binder *b, field_list fields, const struct syntax_name *name);

/* Whether node itself is a call of an aggregate, with no OVER. */
bool bind_is_aggregate(const struct syntax *node);

/* Whether a query's select list, HAVING or ORDER BY has an aggregate. */
bool bind_has_aggregate(const struct syntax_query *query);

/* Whether any node of an expression passes the test. It does not look into subqueries. */
bool syntax_any(const struct syntax *node, bool (*test)(const struct syntax *node));

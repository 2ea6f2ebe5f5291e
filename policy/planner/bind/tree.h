/* A whole statement with its names resolved. Its operations are the client's own, with StarRocks'
 * meaning, whether or not Kylin has them. Rewrites work on this tree, StarRocks' SQL is printed
 * from it, and whatever Kylin is to compute is lowered from it. */
#pragma once

#include "policy/planner/bind/block.h"

enum node_kind {
    NODE_LITERAL,  /* a parameter too */
    NODE_CONSTANT, /* `value`, which turnout computed */
    NODE_COLUMN,   /* `column` of `from` */
    NODE_ITEM,     /* an alias: `item`, which is at `column` in the select list of its query */
    NODE_CALL,     /* of a function or an operator, by the names in parser/sql/syntax.h */
    NODE_SUBQUERY, /* a scalar one, or with an argument `argument IN (query)` */
    /* Columns of a table that no model reads, which turnout does not know: the one called `text`,
     * or all. A name has no `from` if several such tables could have it. */
    NODE_FOREIGN,
    NODE_STAR,
    /* `fault` and `text` say why it has no sure meaning. Two arguments are the meanings that it
     * could have. */
    NODE_UNRESOLVED,
};

/* What a node or its arguments have, leaving subqueries and aliased items aside. */
enum {
    HAS_NAME = 1,
    HAS_AGGREGATE = 2,
    HAS_WINDOW = 4,
    HAS_SUBQUERY = 8,
    HAS_PARAMETER = 16,
    HAS_UNKNOWN_CALL = 32, /* which could be an aggregate, or give another value each time */
};

/* The label of a column of a split's part, by its position. */
#define PART_COLUMN "turnout_%zu"

typedef LIST(struct node *) node_list;

/* Nodes may be shared, so one is only ever changed into another with the same meaning. */
struct node {
    enum node_kind kind;
    enum syntax_kind literal;
    struct notation notation;
    const char *text;
    node_list args; /* those of a window end in its partition and order keys */
    bool distinct;
    const struct syntax_window *window;
    size_t column; /* or the number of a parameter */
    struct from *from;
    struct item *item;
    struct query *query;
    enum fault fault;

    unsigned has;
    size_t size, depth;
    const struct expr *value; /* see node_value() */
    bool opaque;
    struct optimizer_view *view; /* private to rewrite/optimizer_guard.c */
};

/* An entry of a select list. */
struct item {
    const char *name; /* NULL for an expression with no alias */
    struct node *value;
    int number;        /* unique in the statement; StarRocks knows the item by it */
    const char *label; /* in place of the number */
    bool keeps_name;   /* likewise, where StarRocks has to tell it from a foreign column */
    bool in_star;      /* a NODE_STAR of the same list selects it */
};

/* A table, a derived table (query is set) or a join (left is set). */
struct from {
    struct syntax_name name;
    const struct source_table *table; /* NULL for a foreign table */
    struct query *query;
    int number;      /* unique in the statement, and -1 for the rows of a split */
    bool optional;   /* an outer join of its own query can give NULLs in its place */
    bool correlated; /* a subquery reads its columns */
    const struct relation *relation; /* private to node_value() */

    enum join_kind join;
    struct from *left, *right;
    struct node *on; /* USING is written out */
};

struct sort_key {
    struct node *key;
    bool descending;
    enum nulls_order nulls;
};

typedef LIST(struct item *) item_list;
typedef LIST(struct from *) from_list;
typedef LIST(struct query *) query_list;

/* A SELECT, or a set operation with the items of its first SELECT. */
struct query {
    enum set_operation set;
    struct query *left, *right;
    bool bracketed; /* a set operation that was written in brackets */

    bool distinct;
    item_list items; /* stars are written out, as far as their columns are known */
    struct from *from;
    struct node *where, *having;
    node_list group; /* here and in `order`, a number is a position */

    LIST(struct sort_key) order;
    int64_t limit, offset; /* limit is -1 if there is none */

    int cte;                 /* if not 0, the number of the CTE that it is: its readers share it */
    bool from_kylin;         /* Kylin gives its rows, and StarRocks gets them inline */
    struct node *unresolved; /* a fault of its FROM clause or its stars */
};

/* Copies the node, and works out `has` and the size. It takes over node.args. */
struct node *node_make(struct analysis *an, struct node node);
struct node *node_literal(struct analysis *an, enum syntax_kind kind, const char *text);
struct node *node_column(struct analysis *an, struct from *from, size_t column);
struct node *node_unresolved(struct analysis *an, enum fault fault, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* The arguments end at the first NULL. An operator's symbol is its name in upper case. */
struct node *node_call(struct analysis *an, const char *name, struct node *a, struct node *b,
                       struct node *c);
struct node *node_operator(struct analysis *an, const char *name, struct node *a, struct node *b);
struct node *node_cast(struct analysis *an, struct node *value, const char *type);
/* Joins conditions by "and" or "or". NULL if there are none. */
struct node *node_join(struct analysis *an, const char *and_or, node_list terms);
/* Adds each term of an AND to the list. Accepts NULL. */
void node_add_terms(struct analysis *an, node_list *terms, struct node *condition);

/* The node with each argument passed through map; the node itself if none changes. */
typedef struct node *node_mapper(void *context, struct node *node);
struct node *node_map(struct analysis *an, struct node *node, node_mapper *map, void *context);
bool node_equal(struct analysis *an, const struct node *a, const struct node *b);
/* Whether it calls this function or operator, with no OVER. */
bool node_is(const struct node *node, const char *name);
/* Likewise for names that end in NULL, and with no DISTINCT either. */
bool node_is_one_of(const struct node *node, const char *const *names);
bool node_is_aggregate(const struct node *node);
/* Fails the analysis with the fault of a NODE_UNRESOLVED. */
_Noreturn void node_refuse(struct analysis *an, const struct node *node);

struct from *from_join(struct analysis *an, enum join_kind join, struct from *left,
                       struct from *right, struct node *on);
/* Whether it has columns that turnout does not know. */
bool from_is_open(const struct from *from);

/* What its select list, HAVING and ORDER BY have. */
unsigned query_has(const struct query *query);
/* The item whose position a key of GROUP BY or ORDER BY is; SIZE_MAX if it is none. */
size_t query_position(const struct query *query, const struct node *key);
/* The tables and derived tables, in the order written. */
from_list query_tables(struct analysis *an, const struct query *query);
/* The expressions of all its clauses. */
node_list query_expressions(struct analysis *an, const struct query *query);
/* The queries directly beneath it: operands, subqueries and derived tables. */
query_list query_children(struct analysis *an, const struct query *query);
/* Visits each query of the tree once, before its children are looked up, so visit may change them.
 */
void query_walk(struct analysis *an, struct query *root,
                void (*visit)(void *context, struct query *query), void *context);
bool query_list_has(struct analysis *an, query_list list, const struct query *query);
/* A copy with lists and items of its own, whose expressions are passed through map. It shares its
 * FROM clause, which is not mapped. With a NULL map, nothing changes. */
struct query *query_map(struct analysis *an, const struct query *query, node_mapper *map,
                        void *context);

/* A query as it was written: names are not resolved and nothing has a type yet. */
#pragma once

#include "parser/sql/analysis.h"
#include "parser/sql/lexer.h"

#include <stdint.h>

enum {
    SYNTAX_MAX_BYTES = 1024 * 1024,
    SYNTAX_MAX_TOKENS = 30000,
    SYNTAX_MAX_DEPTH = 200, /* of nested brackets, operators, joins and set operations */
};

enum syntax_kind {
    SYNTAX_NAME,
    SYNTAX_STAR, /* `*`, or with a name `t.*` */
    SYNTAX_NULL,
    SYNTAX_BOOLEAN, /* text is "1" or "0" */
    SYNTAX_NUMBER,
    SYNTAX_STRING,
    SYNTAX_PARAMETER,
    /* Operators are calls too: "+", "div", "<=>", "and", "not", "is null", "in", "between", "like",
     * "case" (condition, result, ..., else), "cast" (value, type name), "interval" (amount, unit).
     */
    SYNTAX_CALL,
    SYNTAX_SUBQUERY, /* a scalar one, or with an argument `argument IN (query)` */
};

/* catalog.database.table.column, or any tail of it. */
struct syntax_name {
    const char *parts[4];
    size_t count;
};

typedef LIST(struct syntax *) syntax_list;
typedef LIST(const char *) name_list;
typedef LIST(struct token) token_list;

enum nulls_order {
    NULLS_DEFAULT,
    NULLS_FIRST,
    NULLS_LAST,
};

struct syntax_order {
    struct syntax *key;
    bool descending;
    enum nulls_order nulls;
};

typedef LIST(struct syntax_order) syntax_order_list;

/* Rows relative to the current one; INT64_MIN and INT64_MAX are UNBOUNDED. */
struct frame {
    bool rows; /* ROWS, not RANGE */
    int64_t start, end;
};

struct syntax_window {
    syntax_list partition;
    syntax_order_list order;
    struct frame frame;
    bool has_frame; /* it is written out */
};

/* How something was written, as far as that can matter to StarRocks. */
struct notation {
    const char *symbol; /* of an operator, such as "%" or "IN"; or the DATE of DATE '1995-01-31' */
    bool keyword;       /* a string that stands for a type or a unit */
    bool implied;       /* the "not" of NOT IN, the "case =" of CASE x WHEN, or a missing ELSE */
};

struct syntax {
    enum syntax_kind kind;
    struct notation notation;
    const char *text; /* a literal's value, or a function's name in lower case */
    size_t len;
    size_t parameter; /* counted from 0 */
    bool counted;     /* a number that was copied into a LIMIT or a frame */
    struct syntax_name name;
    syntax_list args; /* none for COUNT(*) */
    bool distinct;
    struct syntax_window *window;
    struct syntax_query *query;
};

enum join_kind {
    JOIN_INNER, /* comma and CROSS too */
    JOIN_LEFT,
    JOIN_RIGHT,
    JOIN_FULL,
};

/* A table, a derived table (query is set) or a join (left is set). */
struct syntax_from {
    struct syntax_name table;
    struct syntax_query *query;
    const char *alias;
    name_list column_names;

    enum join_kind join;
    struct syntax_from *left, *right;
    struct syntax *on;
    name_list using;
};

struct syntax_item {
    struct syntax *value;
    const char *alias;
};

struct syntax_cte {
    const char *name;
    name_list column_names;
    struct syntax_query *query;
};

enum set_operation {
    SET_NONE,
    SET_UNION_ALL,
    SET_UNION,
    SET_INTERSECT,
    SET_EXCEPT,
};

struct syntax_query {
    const struct canonical *canonical;
    LIST(struct syntax_cte) ctes;

    enum set_operation set;
    struct syntax_query *left, *right;
    bool bracketed; /* a set operation in brackets */

    bool distinct;
    LIST(struct syntax_item) items;
    struct syntax_from *from;
    struct syntax *where, *having;
    syntax_list group;

    syntax_order_list order;
    int64_t limit, offset; /* limit is -1 if there is none */
};

struct syntax_dialect {
    bool pipes_concatenate;
    bool quoted_names; /* "x" is a name, as in Kylin's computed columns */
    bool mysql;        /* refuse text that MySQL cuts into other tokens than StarRocks */
};

/* Parses one query. The tree lives in the arena and borrows nothing from sql. */
struct syntax_query *syntax_parse(struct analysis *an, const char *sql, size_t len,
                                  struct syntax_dialect dialect);

/* Likewise from canonical_tokens(). */
struct syntax_query *syntax_parse_tokens(struct analysis *an, token_list tokens,
                                         struct syntax_dialect dialect);

/* The definition of one of Kylin's computed columns, with its names as ALIAS.COLUMN. NULL if it
 * cannot be read. For any thread. */
const struct syntax *syntax_try_computed(struct arena *arena, const char *definition);

/* What a name means where it stands, by StarRocks' rules. */
#pragma once

#include "policy/planner/bind/tree.h"

/* A table as names see it. */
struct scope_table {
    struct from *from;
    const char *qualifiers[3]; /* table, database, catalog; NULL where there is none */
    name_list column_names;    /* in place of a derived table's own, unless it is empty */
    bool open;                 /* see from_is_open() */
};

/* A column of USING. Without a qualifier, its name means `kept`. */
struct scope_using {
    const char *name;
    struct node *kept, *hidden;
};

struct scope {
    struct analysis *an;
    const struct scope *outer; /* where a subquery stands */
    struct query *query;
    LIST(struct scope_table) tables;
    LIST(struct scope_using) usings;
    enum {
        ALIASES_UNSEEN,
        ALIASES_LAST,    /* GROUP BY and HAVING: a column of that name wins */
        ALIASES_FIRST,   /* ORDER BY */
        ALIASES_IN_DOUBT /* a setting turns GROUP BY and HAVING round */
    } aliases;
    const struct syntax_query *written;
    const struct syntax_item *item; /* the one being bound, if that setting is on */
};

/* NULL if nothing in sight has the name. whole_key says that it is all of a key of ORDER BY. */
struct node *scope_resolve(const struct scope *scope, const struct syntax_name *name,
                           bool whole_key);

/* Whether a table goes by the first `count` parts of the name. */
bool scope_table_is(const struct scope_table *table, const struct syntax_name *name, size_t count);
/* Of the columns that are known. A name is NULL for an expression with no alias. */
size_t scope_column_count(const struct scope_table *table);
const char *scope_column_name(const struct scope_table *table, size_t column);

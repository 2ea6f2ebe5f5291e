/* Rewrites expressions over a SELECT's rows into expressions over groups of those rows, and
 * collects the keys and partial aggregates that the groups need. */
#pragma once

#include "policy/planner/split/flat.h"
#include "policy/planner/split/rewrite.h"

struct grain_column {
    const char *text;       /* over the tables */
    const struct expr *key; /* NULL for an aggregate */
    bool grouped;           /* a key that GROUP BY reads */
};

struct grain {
    const struct rewrite *rewrite;
    const struct flat *flat;
    bool plain, whole_groups; /* see struct partial_style */

    LIST(struct grain_column) columns;
    bool took_whole; /* some distinct count was taken as it is */
    int depth;
};

enum grain_stage {
    GRAIN_OF_ROWS,     /* any key may be added */
    GRAIN_OF_GROUPING, /* likewise, and GROUP BY reads it */
    GRAIN_OF_GROUPS,   /* only those keys may be read, and aggregates */
};

/* Adds the edits that make node an expression over the groups. A name that is not known is left as
 * it is: it is an alias, or a column of a foreign source. */
void grain_edit(struct grain *g, const struct scope *scope, const struct syntax *node,
                enum grain_stage stage, edit_list *edits);

/* The same, as text. */
const char *grain_text(struct grain *g, const struct scope *scope, const struct syntax *node,
                       enum grain_stage stage);

/* The column that has the number of rows in a group. */
const char *grain_row_count(struct grain *g);

/* What the binder makes of node; NULL if it has no Kylin form. */
const struct expr *grain_bind(const struct scope *scope, const struct syntax *node);

/* An expression that binds, or a field, as text over the tables t0, t1... */
const char *grain_over_tables(struct grain *g, const struct scope *scope,
                              const struct syntax *node);
const char *grain_field_over_tables(struct grain *g, const struct field *field);
const char *grain_table_alias(struct analysis *an, const struct flat *flat,
                              const struct relation *relation);
const char *grain_table_column(struct analysis *an, const struct flat *flat,
                               const struct relation *relation, size_t column);

/* The name of one of the groups' columns. */
#define GRAIN_COLUMN REWRITE_PREFIX "%zu"

/* Takes an aggregating SELECT apart into a plain aggregate over a model's tables, at a finer grain
 * if need be, and the same SELECT over that aggregate's rows. */
#pragma once

#include "policy/planner/split/flat.h"
#include "policy/planner/split/rewrite.h"

struct partial_style {
    /* Leave to StarRocks every function of a column, and every comparison of text. */
    bool plain;
    /* Take distinct counts as they are, which is right only if each group is one partial row. */
    bool whole_groups;
};

struct partial {
    const struct flat *flat;

    /* The aggregate. Its columns are named by GRAIN_COLUMN. */
    name_list columns;
    expr_list keys;
    const char *tables, *grouping;
    name_list conditions;
    bool filtered;         /* some condition is more than a join */
    bool whole_groups;     /* it has a distinct count, so no group may be spread over two rows */
    const char *types_sql; /* gives the same columns, and no rows */

    /* The SELECT over it: these edits, and in place of FROM and WHERE the rows and then this. */
    edit_list edits;
    const char *remainder;
};

struct partial *partial_make(const struct rewrite *rewrite, const struct flat *flat,
                             const struct syntax_query *select, struct partial_style style);

/* The aggregate's SQL, with one more condition unless that is NULL. */
const char *partial_sql(struct analysis *an, const struct partial *partial, const char *condition);

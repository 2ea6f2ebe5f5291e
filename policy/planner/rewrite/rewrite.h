/* Rewrites of the tree. Each turns a query into another that StarRocks would answer in the same
 * way, with the same types. */
#pragma once

#include "policy/planner/bind/bind.h"

/* The ways in which a SELECT can be prepared for a split. */
struct rewrite_options {
    /* Leave to StarRocks every function of a column, and every comparison of text. */
    bool plain;
    /* Take distinct counts as they are, which is right only if each group is one partial row. */
    bool whole_groups;
};

/* A SELECT in a form that has a part for Kylin. */
struct rewritten {
    struct query *query;
    struct from *part; /* a derived table of query: a plain aggregate over one model's tables */
    bool whole_groups; /* it has a distinct count, so no group may be spread over two rows */
};

/* Applies the rules that hold for every outcome, in place. */
void rewrite_statement(struct analysis *an, const struct bind_context *context, struct query *root);

/* Applies the rules for a split to a copy. Fails the analysis if they give no part. */
struct rewritten rewrite_for_split(struct analysis *an, const struct bind_context *context,
                                   const struct query *select, struct rewrite_options options);

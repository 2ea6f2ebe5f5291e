/* From the tree's literals and calls to typed expressions over the operations that Kylin has. Each
 * function fails the analysis where there is no provably equal form. */
#pragma once

#include "policy/planner/bind/bind.h"

/* Lowers the arguments of a call, in the caller's way. */
struct operands {
    struct analysis *an;
    const struct bind_context *context;
    const struct expr *(*lower)(const struct operands *operands, struct node *node);
    void *arg;
};

const struct expr *lower_literal(struct analysis *an, const struct bind_context *context,
                                 const struct node *literal);
const struct expr *lower_call(const struct operands *operands, const struct node *call);

/* The node's value in a row of its tables, or NULL if it is opaque: Kylin cannot compute it, or it
 * reads something else than tables. An opaque node may have arguments that are not. */
const struct expr *node_value(struct analysis *an, const struct bind_context *context,
                              struct node *node);

/* NOW() and its like become constants. Both engines must take them for the same moment, or a row of
 * a split could count twice or not at all. */
#include "policy/planner/rewrite/rules.h"

#include "policy/planner/bind/lower_call.h"

static void freeze(struct rewriter *r, node_list nodes)
{
    analysis_spend(r->an, nodes.count);
    for (size_t i = 0; i < nodes.count; i++) {
        struct node *node = nodes.at[i];

        freeze(r, node->args);
        /* One that turnout cannot compute is opaque, so only StarRocks reads that clock. */
        if (node->kind == NODE_CALL && !node->window &&
            function_reads_clock(node->text, node->args.count) &&
            node_value(r->an, r->context, node))
            *node = *node_make(r->an, (struct node){.kind = NODE_CONSTANT, .value = node->value});
    }
}

void freeze_clock(struct rewriter *r, struct query *query)
{
    freeze(r, query_expressions(r->an, query));
}

/* The table of rules, and what a rule gets. Each is one file, and one row of the table. */
#pragma once

#include "policy/planner/rewrite/rewrite.h"

struct rewriter {
    struct analysis *an;
    const struct bind_context *context;

    /* For a split alone. */
    struct rewrite_options options;
    const struct source_table *fact; /* whose models are to answer */
    struct rewritten result;
};

/* Changes the query in place. A rule for a split may fail the analysis, which drops the attempt. */
typedef void rewrite_rule(struct rewriter *r, struct query *query);

enum stage {
    ALWAYS, /* on every query of the statement, the outermost first, and on those that a rule adds
             */
    FOR_SPLIT, /* on a copy of a SELECT that aggregates, if Kylin alone cannot answer */
};

/* In the order in which they run. A rule is a function of the same name as its file. */
/* clang-format off */
#define RULES(X) \
    X(ALWAYS, freeze_clock) \
    X(FOR_SPLIT, merge_derived_tables) \
    X(FOR_SPLIT, push_down_aggregate) \
    /* end */
/* clang-format on */

#define RULE_DECLARE(stage, rule) rewrite_rule rule;
RULES(RULE_DECLARE)

/* Whether it is a table that some model of the fact table has. With no fact table, any model. */
static inline bool rule_is_modelled(const struct source_table *fact, const struct from *from)
{
    if (!from->table || from->table->access_problem)
        return false;
    for (size_t i = 0; fact && i < fact->model_count; i++) {
        const struct source_model *source = fact->models[i];
        for (size_t t = 0; !source->problem && t < source->model->table_count; t++)
            if (source->tables[t] == from->table)
                return true;
    }
    return !fact;
}

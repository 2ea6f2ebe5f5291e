#include "policy/planner/rewrite/rewrite.h"

#include "policy/planner/rewrite/rules.h"

static void apply(enum stage stage, struct rewriter *r, struct query *query)
{
#define APPLY(when, rule)                                                                          \
    if ((when) == stage)                                                                           \
        rule(r, query);
    RULES(APPLY)
}

void rewrite_statement(struct analysis *an, const struct bind_context *context,
                       const struct bound_statement *statement)
{
    for (size_t i = 0; i < statement->queries.count; i++)
        apply(ALWAYS, &(struct rewriter){.an = an, .context = context}, statement->queries.at[i]);
}

struct rewritten rewrite_for_split(struct analysis *an, const struct bind_context *context,
                                   const struct query *select, struct rewrite_options options)
{
    struct rewriter r = {.an = an, .context = context, .options = options};

    r.result.query = query_map(an, select, NULL, NULL);
    apply(FOR_SPLIT, &r, r.result.query);
    return r.result;
}

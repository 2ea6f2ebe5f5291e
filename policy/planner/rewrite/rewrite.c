#include "policy/planner/rewrite/rewrite.h"

#include "policy/planner/rewrite/rules.h"

static void apply(enum stage stage, struct rewriter *r, struct query *query)
{
#define APPLY(when, rule)                                                                          \
    if ((when) == stage)                                                                           \
        rule(r, query);
    RULES(APPLY)
}

static void apply_always(void *rewriter, struct query *query)
{
    apply(ALWAYS, rewriter, query);
}

void rewrite_statement(struct analysis *an, const struct bind_context *context, struct query *root)
{
    query_walk(an, root, apply_always, &(struct rewriter){.an = an, .context = context});
}

struct rewritten rewrite_for_split(struct analysis *an, const struct bind_context *context,
                                   const struct query *select, struct rewrite_options options)
{
    struct rewriter r = {.an = an, .context = context, .options = options};

    r.result.query = query_map(an, select, NULL, NULL);
    apply(FOR_SPLIT, &r, r.result.query);
    return r.result;
}

#include "policy/planner/bind/char_outputs.h"

static const char *char_in(struct analysis *an, const struct expr *e);

/* A grouping without aggregates can vanish from the plan, where its keys are unique. */
static const char *char_output(struct analysis *an, const struct block *block, size_t column)
{
    for (size_t i = 0; block->grouped && i < block->outputs.count; i++)
        if (block->outputs.at[i]->has_aggregate)
            return NULL;
    return block->branches.count ? NULL : char_in(an, block->outputs.at[column]);
}

/* The name of a CHAR column to which StarRocks might reduce e, as it does COALESCE(c); or NULL. */
static const char *char_in(struct analysis *an, const struct expr *e)
{
    const char *name = NULL;

    analysis_spend(an, 1);
    if (e->type.id != SQL_TYPE_STRING)
        return NULL;
    if (e->op == OP_COLUMN && e->relation->block)
        return char_output(an, e->relation->block, e->column);
    if (e->op == OP_COLUMN && e->relation->table->columns[e->column].fixed_width)
        return e->relation->table->columns[e->column].name;
    for (size_t i = 0; !name && i < e->args.count; i++)
        name = char_in(an, e->args.at[i]);
    return name;
}

bool char_outputs_match_probe(struct analysis *an, const struct block *top, struct verdict *verdict)
{
    for (size_t i = 0; i < top->outputs.count; i++) {
        const char *name = char_output(an, top, i);
        if (name)
            return verdict_miss(verdict, REASON_UNSUPPORTED_TYPE,
                                "%s is a CHAR, and without an aggregate beside it only StarRocks' "
                                "plan tells the type of its result column",
                                name);
    }
    return true;
}

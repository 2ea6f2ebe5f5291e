#include "policy/planner/match/overflow.h"

#include "policy/catalog/freshness_state.h"

static bool any_suffers(const struct match *m, expr_list list, const struct freshness_fault *fault);

static bool suffers(const struct match *m, const struct expr *e,
                    const struct freshness_fault *fault)
{
    analysis_spend(m->an, 1);
    if (fault->scope == FRESHNESS_SUMS)
        return e->op == OP_SUM && match_column(m, expr_arg(e, 0)) == fault->which;
    return e->op == OP_COMPUTED ? match_column(m, e) == fault->which
                                : any_suffers(m, e->args, fault);
}

static bool any_suffers(const struct match *m, expr_list list, const struct freshness_fault *fault)
{
    for (size_t i = 0; i < list.count; i++)
        if (suffers(m, list.at[i], fault))
            return true;
    return false;
}

bool overflow_check(const struct match *match, const struct block *block,
                    const struct range_set *range, struct verdict *verdict)
{
    const struct freshness_state *state = match->source->freshness;

    for (size_t i = 0; i < state->fault_count; i++) {
        const struct freshness_fault *fault = &state->faults[i];
        if (fault->scope < FRESHNESS_COMPUTES ||
            !(range_set_overlaps(range, fault->range) || (range->null && fault->null)))
            continue;
        if (fault->scope == FRESHNESS_WIDENS && block->widens_sums)
            return verdict_miss(verdict, fault->reason,
                                "it is not known yet whether model %s has a sum of BIGINTs that "
                                "has wrapped round",
                                match->model->name);
        if (fault->scope == FRESHNESS_WIDENS)
            continue;
        bool found = any_suffers(match, block->outputs, fault) ||
                     any_suffers(match, block->keys, fault) ||
                     any_suffers(match, block->filter, fault);
        for (size_t j = 0; j < block->order.count; j++)
            found |= suffers(match, block->order.at[j].key, fault);
        if (found)
            return verdict_miss(verdict, fault->reason, "%s", fault->detail);
    }
    return true;
}

#include "policy/planner/bind/grouping.h"

#include "policy/planner/bind/aggregate.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/predicate.h"

const struct expr *relation_export(struct analysis *an, const struct relation *relation,
                                   const struct expr *e)
{
    expr_list *outputs = &relation->block->outputs;
    const struct expr *stored = logic_plain(an, e);
    int at = expr_find(*outputs, stored);

    analysis_spend(an, outputs->count);
    if (at < 0)
        LIST_ADD(an, *outputs, stored);
    const struct expr *column =
        relation_column(an, relation, at < 0 ? outputs->count - 1 : (size_t)at);
    if (expr_is_widened(e))
        return date_widen(an, column);
    return expr_is(e, SQL_TYPE_BOOLEAN) ? predicate_from_value(an, column) : column;
}

void conditions_add(struct analysis *an, expr_list *conditions, const struct expr *condition)
{
    if (condition->op == OP_AND) {
        for (size_t i = 0; i < condition->args.count; i++)
            conditions_add(an, conditions, expr_arg(condition, i));
    } else if (condition->op == OP_NULL || (condition->op == OP_CONSTANT && !condition->number)) {
        analysis_fail(an, FAULT_SYNTAX, "a condition is never true, so there is nothing to read");
    } else if (condition->op != OP_CONSTANT) {
        LIST_ADD(an, *conditions, condition);
    }
}

struct block *block_group(struct analysis *an, struct block *block, expr_list keys)
{
    struct block *above = block_over(an, block);

    block->grouped = true;
    analysis_spend(an, keys.count * keys.count);
    for (size_t i = 0; i < keys.count; i++) {
        const struct expr *key = logic_plain(an, keys.at[i]);
        if (key->has_aggregate || key->has_window)
            analysis_fail(an, FAULT_SYNTAX, "an aggregate or window function is grouped");
        if (key->has_column && expr_find(block->keys, key) < 0)
            LIST_ADD(an, block->keys, key);
    }
    /* Grouping by constants alone gives one row, or none if there is nothing to group. */
    if (keys.count && !block->keys.count) {
        const struct expr *rows = block_lift(an, above, aggregate_count_rows(an));
        conditions_add(an, &above->filter, predicate_compare(an, OP_GT, rows, expr_integer(an, 0)));
    }
    return above;
}

struct lift {
    struct analysis *an;
    const struct block *above;
};

static const struct expr *lift(void *context, const struct expr *e)
{
    const struct lift *l = context;
    const struct relation *groups = l->above->relations.at[0];
    expr_list keys = groups->block->keys;

    analysis_spend(l->an, keys.count);
    if (op_is_aggregate(e->op) || (e->has_column && expr_find(keys, logic_plain(l->an, e)) >= 0))
        return relation_export(l->an, groups, e);
    if (e->op == OP_COLUMN && !block_has_relation(l->above, e->relation))
        analysis_fail(l->an, FAULT_SYNTAX, "%s is neither grouped nor aggregated",
                      expr_describe(l->an, e));
    /* A bound on a grouped YEAR(d) was turned into one on d. */
    if (op_is_comparison(e->op) && e->definition && expr_find(keys, expr_arg(e, 0)) < 0)
        return lift(context, e->definition);
    return expr_map(l->an, e, lift, context);
}

const struct expr *block_lift(struct analysis *an, const struct block *above, const struct expr *e)
{
    return lift(&(struct lift){an, above}, e);
}

/* Aggregate functions. */
#include "policy/planner/bind/function_table.h"

#include "policy/planner/bind/aggregate.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/number.h"

static const struct expr *make_count(const struct call *c)
{
    if (c->distinct)
        return aggregate_distinct(c->an, OP_COUNT_DISTINCT, c->args);
    if (c->b)
        call_refuse(c);
    return c->a ? aggregate_count(c->an, c->a) : aggregate_count_rows(c->an);
}

static const struct expr *make_count_if(const struct call *c)
{
    if (c->distinct)
        call_refuse(c);
    return aggregate_count(c->an, logic_if(c->an, c->a, expr_integer(c->an, 1), NULL));
}

static const struct expr *make_distinct(const struct call *c)
{
    return aggregate_distinct(c->an, call_op(c), c->args);
}

static const struct expr *make_sum(const struct call *c)
{
    if (c->distinct)
        call_refuse(c);
    return aggregate_sum(c->an, c->a);
}

static const struct expr *make_average(const struct call *c)
{
    if (c->distinct)
        call_refuse(c);
    const struct expr *sum = aggregate_sum(c->an, aggregate_averaged(c->an, c->a));
    return number_binary(c->an, OP_DIVIDE, sum, aggregate_count(c->an, c->a));
}

static const struct expr *make_extreme(const struct call *c)
{
    return aggregate_extreme(c->an, call_op(c), c->a);
}

static const struct expr *make_percentile(const struct call *c)
{
    return aggregate_percentile(c->an, c->a, c->b);
}

const struct function aggregate_functions[] = {
    {"count", 0, 16, make_count, 0, AGGREGATE | PORTABLE},
    {"count_if", 1, 1, make_count_if, 0, AGGREGATE},
    {"sum", 1, 1, make_sum, 0, AGGREGATE | PORTABLE},
    {"avg", 1, 1, make_average, 0, AGGREGATE},
    {"min", 1, 1, make_extreme, OP_MIN, AGGREGATE | PORTABLE},
    {"max", 1, 1, make_extreme, OP_MAX, AGGREGATE | PORTABLE},
    {"multi_distinct_count", 1, 1, make_distinct, OP_COUNT_DISTINCT, AGGREGATE},
    {"approx_count_distinct", 1, 1, make_distinct, OP_ESTIMATE_DISTINCT, AGGREGATE},
    {"ndv", 1, 1, make_distinct, OP_ESTIMATE_DISTINCT, AGGREGATE},
    {"percentile_approx", 2, 2, make_percentile, 0, AGGREGATE},
    {0},
};

/* Aggregate functions. */
#include "policy/planner/bind/function_table.h"

#include "policy/planner/bind/aggregate.h"
#include "policy/planner/bind/choice.h"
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
    return aggregate_count(c->an, choice_if(c->an, c->a, expr_integer(c->an, 1), NULL));
}

static const struct expr *make_distinct(const struct call *c)
{
    return aggregate_distinct(c->an, call_op(c), c->args);
}

static const struct expr *make_average(const struct call *c)
{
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
    {"count", 0, 16, AGGREGATE | DISTINCT | PORTABLE, .make = make_count},
    {"count_if", 1, 1, AGGREGATE, .make = make_count_if},
    {"sum", 1, 1, AGGREGATE | PORTABLE, .unary = aggregate_sum},
    {"avg", 1, 1, AGGREGATE, .make = make_average},
    {"min", 1, 1, AGGREGATE | DISTINCT | PORTABLE, .make = make_extreme, .detail = OP_MIN},
    {"max", 1, 1, AGGREGATE | DISTINCT | PORTABLE, .make = make_extreme, .detail = OP_MAX},
    {"multi_distinct_count", 1, 1, AGGREGATE | DISTINCT, .make = make_distinct,
     .detail = OP_COUNT_DISTINCT},
    {"approx_count_distinct", 1, 1, AGGREGATE | DISTINCT, .make = make_distinct,
     .detail = OP_ESTIMATE_DISTINCT},
    {"ndv", 1, 1, AGGREGATE | DISTINCT, .make = make_distinct, .detail = OP_ESTIMATE_DISTINCT},
    {"percentile_approx", 2, 2, AGGREGATE, .make = make_percentile},
    {0},
};

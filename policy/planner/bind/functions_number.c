/* Arithmetic. */
#include "policy/planner/bind/function_table.h"

#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/choice.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/predicate.h"

static const struct expr *make_arithmetic(const struct call *c)
{
    const struct expr *e =
        c->b ? number_binary(c->an, call_op(c), c->a, c->b)
             : number_times(c->an, number_operand(c->an, c->a), call_op(c) == OP_SUBTRACT ? -1 : 1);

    if (e->wide && bounds_may_wrap(c->an, e))
        analysis_fail(c->an, FAULT_TYPE,
                      "arithmetic on ABS could wrap round in Kylin, and not in StarRocks");
    return e;
}

static const struct expr *make_sign(const struct call *c)
{
    const struct expr *e = number_operand(c->an, c->a), *zero = expr_integer(c->an, 0);
    const struct expr *rest =
        choice_if(c->an, predicate_compare(c->an, OP_EQ, e, zero), zero, NULL);

    rest =
        choice_if(c->an, predicate_compare(c->an, OP_LT, e, zero), expr_integer(c->an, -1), rest);
    rest = choice_if(c->an, predicate_compare(c->an, OP_GT, e, zero), expr_integer(c->an, 1), rest);
    return number_cast(c->an, rest, TYPE_DOUBLE);
}

static const struct expr *make_whole(const struct call *c)
{
    return number_to_whole(c->an, call_op(c), c->a);
}

static const struct expr *make_round(const struct call *c)
{
    const struct expr *e = number_round(c->an, c->a, c->b ? (int)call_small_constant(c, c->b) : 0);
    /* With one argument, a double comes back as a BIGINT. */
    return c->b || !expr_is(e, SQL_TYPE_DOUBLE) ? e : number_to_whole(c->an, OP_FLOOR, e);
}

const struct function number_functions[] = {
    {"+", 1, 2, PORTABLE | SHIFTS, .make = make_arithmetic, .detail = OP_ADD},
    {"-", 1, 2, PORTABLE | SHIFTS | NEGATED, .make = make_arithmetic, .detail = OP_SUBTRACT},
    {"*", 2, 2, PORTABLE, .make = make_arithmetic, .detail = OP_MULTIPLY},
    {"/", 2, 2, 0, .make = make_arithmetic, .detail = OP_DIVIDE},
    {"div", 2, 2, PORTABLE, .make = make_arithmetic, .detail = OP_DIV},
    {"mod", 2, 2, PORTABLE, .make = make_arithmetic, .detail = OP_MOD},
    {"abs", 1, 1, PORTABLE, .unary = number_abs},
    {"sign", 1, 1, 0, .make = make_sign},
    {"floor", 1, 1, 0, .make = make_whole, .detail = OP_FLOOR},
    {"ceil", 1, 1, 0, .make = make_whole, .detail = OP_CEIL},
    {"ceiling", 1, 1, 0, .make = make_whole, .detail = OP_CEIL},
    {"round", 1, 2, 0, .make = make_round},
    {0},
};

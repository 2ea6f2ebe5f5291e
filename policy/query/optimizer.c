#include "policy/query/optimizer.h"

#include "common/civil.h"
#include "policy/query/block.h"
#include "policy/query/date.h"
#include "policy/query/logic.h"

#include <math.h>

enum {
    /* February's last day can stand for four of another month, so only earlier ones go back. */
    LAST_REVERSIBLE_DAY = 27,
};

/* What a column of a derived table is in its n-th branch, or in its only one. NULL past the last,
 * and for anything else: StarRocks pushes a condition down to each of them. */
static const struct expr *origin(const struct expr *e, size_t n)
{
    const struct block *block = e->op == OP_COLUMN ? e->relation->block : NULL;

    if (block && n < block->branches.count)
        return block->branches.at[n]->outputs.at[e->column];
    return block && !n ? block->outputs.at[e->column] : NULL;
}

static bool is_temporal_cast(const struct expr *e)
{
    return e->op == OP_CAST && sql_type_is_temporal(e->type);
}

static bool adds_constant(const struct expr *e, enum op op)
{
    return e->op == op && expr_arg(e, 1)->op == OP_CONSTANT;
}

static bool is_first_of_month(const struct expr *e)
{
    if (is_temporal_cast(e) || e->op == OP_ADD_MONTHS)
        return is_first_of_month(expr_arg(e, 0));
    return e->op == OP_TRUNCATE && e->unit <= UNIT_MONTH;
}

bool optimizer_may_move_months(const struct expr *e)
{
    if (is_temporal_cast(e) || adds_constant(e, OP_ADD_DAYS))
        return optimizer_may_move_months(expr_arg(e, 0));
    for (size_t n = 0; origin(e, n); n++)
        if (optimizer_may_move_months(origin(e, n)))
            return true;
    return adds_constant(e, OP_ADD_MONTHS) && !is_first_of_month(e);
}

static void check_months(struct analysis *an, const struct expr *e, const struct expr *bound)
{
    analysis_spend(an, 1);
    if (!optimizer_may_move_months(e))
        return;
    for (size_t n = 0; origin(e, n); n++)
        check_months(an, origin(e, n), bound);
    if (e->op == OP_ADD_MONTHS && civil_split((int64_t)bound->number).day > LAST_REVERSIBLE_DAY)
        analysis_fail(an, FAULT_FUNCTION,
                      "StarRocks moves the added months to the other side of the comparison, which "
                      "changes it at the end of a month");
    if (e->op == OP_ADD_DAYS || e->op == OP_ADD_MONTHS)
        bound = date_add(an, e->op == OP_ADD_DAYS ? UNIT_DAY : UNIT_MONTH, bound,
                         expr_integer(an, -expr_arg(e, 1)->number));
    if (e->args.count)
        check_months(an, expr_arg(e, 0), bound);
}

static bool is_whole(const struct expr *e)
{
    return e->op == OP_ROUND || (e->op == OP_CAST && expr_is(expr_arg(e, 0), SQL_TYPE_INTEGER));
}

/* e's value where its operand that is no constant is x. */
static double value_at(const struct expr *e, double x)
{
    double a = expr_arg(e, 0)->op == OP_CONSTANT ? expr_arg(e, 0)->real : x;
    double b = expr_arg(e, 1)->op == OP_CONSTANT ? expr_arg(e, 1)->real : x;

    return e->op == OP_ADD ? a + b : e->op == OP_SUBTRACT ? a - b : a / b;
}

/* Both sides only ever rise or fall with the operand, so its values around the bound decide. */
static void check_doubles(struct analysis *an, enum op op, const struct expr *e, double bound)
{
    analysis_spend(an, 1);
    for (size_t n = 0; origin(e, n); n++)
        check_doubles(an, op, origin(e, n), bound);
    if (!expr_is(e, SQL_TYPE_DOUBLE) ||
        (e->op != OP_ADD && e->op != OP_SUBTRACT && e->op != OP_DIVIDE))
        return;

    bool first = expr_arg(e, 0)->op == OP_CONSTANT;
    const struct expr *constant = expr_arg(e, !first), *x = expr_arg(e, first);
    if (constant->op != OP_CONSTANT || (first && e->op == OP_DIVIDE))
        return;
    double c = constant->real;
    double moved = e->op == OP_DIVIDE ? bound * c
                   : e->op == OP_ADD  ? bound - c
                   : first            ? c - bound
                                      : bound + c;
    bool falls = e->op == OP_DIVIDE ? c < 0 : e->op == OP_SUBTRACT && first;
    enum op moved_op = falls ? logic_mirrored(op) : op;
    double near[] = {nextafter(moved, -INFINITY), moved, nextafter(moved, INFINITY)};
    for (size_t i = 0; i < COUNT_OF(near); i++) {
        double v = is_whole(x) && fabs(moved) < 0x1p52 ? round(moved) + (double)i - 1 : near[i];
        if (logic_constants_pass(an, op, expr_double(an, value_at(e, v)), expr_double(an, bound)) !=
            logic_constants_pass(an, moved_op, expr_double(an, v), expr_double(an, moved)))
            analysis_fail(an, FAULT_FUNCTION,
                          "StarRocks moves the arithmetic to the other side of the comparison, "
                          "where it rounds otherwise");
    }
    check_doubles(an, moved_op, x, moved);
}

void optimizer_check_comparison(struct analysis *an, enum op op, const struct expr *e,
                                const struct expr *bound)
{
    if (sql_type_is_temporal(e->type))
        check_months(an, e, bound);
    else if (expr_is(e, SQL_TYPE_DOUBLE))
        check_doubles(an, op, e, bound->real);
}

#include "policy/planner/bind/optimizer.h"

#include "common/civil.h"
#include "policy/planner/bind/block.h"
#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/logic.h"

#include <math.h>
#include <string.h>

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

/* A sum or a difference with a constant, or a quotient by one. */
static bool moves_constant(const struct expr *e)
{
    bool adds = e->op == OP_ADD || e->op == OP_SUBTRACT;

    return (adds || e->op == OP_DIVIDE) &&
           (expr_arg(e, 1)->op == OP_CONSTANT || (adds && expr_arg(e, 0)->op == OP_CONSTANT));
}

static bool fits(int128 value, int128 most)
{
    return value <= most && value >= -most - 1;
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

/* date_add() refuses a bound that leaves the calendar, which StarRocks would make NULL. */
static void check_dates(struct analysis *an, const struct expr *e, const struct expr *bound)
{
    bool months = adds_constant(e, OP_ADD_MONTHS), shifts = months || adds_constant(e, OP_ADD_DAYS);

    analysis_spend(an, 1);
    for (size_t n = 0; origin(e, n); n++)
        check_dates(an, origin(e, n), bound);
    if (months && !is_first_of_month(e) &&
        civil_split((int64_t)bound->number).day > LAST_REVERSIBLE_DAY)
        analysis_fail(an, FAULT_OPTIMIZER,
                      "StarRocks moves the added months to the other side of the comparison, which "
                      "changes it at the end of a month");
    if (shifts)
        bound = date_add(an, months ? UNIT_MONTH : UNIT_DAY, bound,
                         expr_integer(an, -expr_arg(e, 1)->number));
    if (shifts || is_temporal_cast(e))
        check_dates(an, expr_arg(e, 0), bound);
}

/* The sum of a narrow integer and a narrow constant is only one size wider, and so is the moved
 * bound. */
static void check_integers(struct analysis *an, enum op op, const struct expr *e, int128 bound)
{
    static const int128 limits[] = {INT8_MAX, INT16_MAX, INT32_MAX, INT64_MAX};

    analysis_spend(an, 1);
    for (size_t n = 0; origin(e, n); n++)
        check_integers(an, op, origin(e, n), bound);
    if (!expr_is(e, SQL_TYPE_INTEGER) || !moves_constant(e))
        return;
    if (op != OP_EQ && op != OP_NE && bounds_may_wrap(an, e))
        analysis_fail(an, FAULT_OPTIMIZER,
                      "StarRocks moves the arithmetic to the other side of the comparison, so it "
                      "does not wrap round at the ends of BIGINT");

    bool first = expr_arg(e, 0)->op == OP_CONSTANT;
    int128 c = expr_arg(e, !first)->number;
    int128 moved = e->op == OP_ADD ? bound - c : first ? c - bound : bound + c;
    for (size_t i = 1; i < COUNT_OF(limits); i++)
        if (fits(bound, limits[i]) && !fits(moved, limits[i]) &&
            (limits[i] == INT64_MAX || fits(c, limits[i - 1])))
            analysis_fail(an, FAULT_OPTIMIZER,
                          "StarRocks moves the arithmetic to the other side of the comparison, "
                          "where it overflows");
    check_integers(an, op, expr_arg(e, first), moved);
}

/* It compares the day's text as a time before the next day, and the calendar has none. */
static void check_text(struct analysis *an, enum op op, const struct expr *e, const char *bound)
{
    bool stored = e->op == OP_COLUMN && e->relation->table;

    if (!stored && (op == OP_LE || op == OP_GT) &&
        (strcmp(bound, "9999-12-31") == 0 || strcmp(bound, "99991231") == 0))
        analysis_fail(an, FAULT_OPTIMIZER, "StarRocks may compare with the day after %s", bound);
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
    if (!expr_is(e, SQL_TYPE_DOUBLE) || !moves_constant(e))
        return;

    bool first = expr_arg(e, 0)->op == OP_CONSTANT;
    const struct expr *x = expr_arg(e, first);
    double c = expr_arg(e, !first)->real;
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
            analysis_fail(an, FAULT_OPTIMIZER,
                          "StarRocks moves the arithmetic to the other side of the comparison, "
                          "where it rounds otherwise");
    }
    check_doubles(an, moved_op, x, moved);
}

void optimizer_check_comparison(struct analysis *an, enum op op, const struct expr *e,
                                const struct expr *bound)
{
    if (sql_type_is_temporal(e->type))
        check_dates(an, e, bound);
    else if (expr_is(e, SQL_TYPE_DOUBLE))
        check_doubles(an, op, e, bound->real);
    else if (expr_is(e, SQL_TYPE_INTEGER) && expr_is(bound, SQL_TYPE_INTEGER))
        check_integers(an, op, e, bound->number);
    else if (expr_is(e, SQL_TYPE_STRING))
        check_text(an, op, e, bound->text);
}

bool optimizer_may_rewrite(struct analysis *an, const struct expr *e)
{
    analysis_spend(an, 1);
    for (size_t n = 0; origin(e, n); n++)
        if (optimizer_may_rewrite(an, origin(e, n)))
            return true;
    return optimizer_may_move_months(e) || (expr_is(e, SQL_TYPE_DOUBLE) && moves_constant(e));
}

void optimizer_check_key(struct analysis *an, const struct expr *e)
{
    if (optimizer_may_rewrite(an, e))
        analysis_fail(an, FAULT_OPTIMIZER,
                      "StarRocks may carry a bound across the equality, and then move the "
                      "arithmetic to its side");
}

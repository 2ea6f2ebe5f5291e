#include "policy/planner/bind/bounds.h"

#include "common/civil.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* StarRocks' calendar has a year 0. */
static const int64_t first_day = CIVIL_MIN - 366 * US_PER_DAY;

struct bounds bounds_of_type(struct sql_type type)
{
    if (sql_type_is_temporal(type))
        return (struct bounds){first_day, CIVIL_MAX};
    int128 size = (int128)1 << (type.id == SQL_TYPE_INTEGER ? type.precision * 8 - 1 : 63);
    return (struct bounds){-size, size - 1};
}

static struct bounds hull(struct bounds a, struct bounds b)
{
    return (struct bounds){MIN(a.low, b.low), MAX(a.high, b.high)};
}

static struct bounds between(int128 a, int128 b)
{
    return (struct bounds){MIN(a, b), MAX(a, b)};
}

static int128 magnitude(struct bounds b)
{
    return MAX(-b.low, b.high);
}

static struct bounds of_column(struct analysis *an, const struct expr *e)
{
    const struct relation *relation = e->relation;

    if (relation->table)
        return relation->bounds && sql_type_is_temporal(relation->table->columns[e->column].type)
                   ? relation->bounds[e->column]
                   : bounds_of_type(e->type);
    if (relation->block->branches.count)
        return bounds_of_type(e->type);
    return bounds_of(an, relation->block->outputs.at[e->column]);
}

static struct bounds of_choice(struct analysis *an, const struct expr *e)
{
    struct bounds all = bounds_of_type(e->type), found = {all.high, all.low};

    for (size_t i = 0; i < e->args.count; i++) {
        bool condition = e->op == OP_CASE && case_is_condition(i, e->args.count);
        if (!condition && expr_arg(e, i)->op != OP_NULL)
            found = hull(found, bounds_of(an, expr_arg(e, i)));
    }
    return found.low <= found.high ? found : all;
}

static struct bounds of_binary(enum op op, struct bounds a, struct bounds b)
{
    switch (op) {
    case OP_ADD:
        return (struct bounds){a.low + b.low, a.high + b.high};
    case OP_SUBTRACT:
        return (struct bounds){a.low - b.high, a.high - b.low};
    case OP_MULTIPLY:
        return hull(between(a.low * b.low, a.low * b.high),
                    between(a.high * b.low, a.high * b.high));
    case OP_DIV:
        if (b.low > 0)
            return hull(between(a.low / b.low, a.low / b.high),
                        between(a.high / b.low, a.high / b.high));
        return between(-magnitude(a), magnitude(a));
    case OP_MOD:
        return between(a.low < 0 ? 1 - magnitude(b) : 0, a.high > 0 ? magnitude(b) - 1 : 0);
    case OP_ADD_DAYS:
        return (struct bounds){a.low + b.low * US_PER_DAY, a.high + b.high * US_PER_DAY};
    case OP_ADD_MONTHS:
        return (struct bounds){a.low + MIN(b.low, 0) * 31 * US_PER_DAY,
                               a.high + MAX(b.high, 0) * 31 * US_PER_DAY};
    default:
        return (struct bounds){(a.low - b.high) / US_PER_DAY - 1,
                               (a.high - b.low) / US_PER_DAY + 1};
    }
}

static struct bounds unclamped(struct analysis *an, const struct expr *e)
{
    static const int parts[][2] = {
        [UNIT_YEAR] = {0, 9999},      [UNIT_QUARTER] = {1, 4}, [UNIT_MONTH] = {1, 12},
        [UNIT_WEEK] = {1, 53},        [UNIT_DAY] = {1, 31},    [UNIT_HOUR] = {0, 23},
        [UNIT_MINUTE] = {0, 59},      [UNIT_SECOND] = {0, 59}, [UNIT_DAY_OF_WEEK] = {1, 7},
        [UNIT_DAY_OF_YEAR] = {1, 366}};
    struct bounds b;

    switch (e->op) {
    case OP_CONSTANT:
        return between(e->number, e->number);
    case OP_COLUMN:
        return of_column(an, e);
    case OP_CASE:
    case OP_COALESCE:
    case OP_MIN:
    case OP_MAX:
    case OP_FOUR_DIGIT_YEAR:
        return of_choice(an, e);
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
    case OP_DIV:
    case OP_MOD:
    case OP_ADD_DAYS:
    case OP_ADD_MONTHS:
    case OP_DAYS_BETWEEN:
        return of_binary(e->op, bounds_of(an, expr_arg(e, 0)), bounds_of(an, expr_arg(e, 1)));
    case OP_ABS:
        return between(0, magnitude(bounds_of(an, expr_arg(e, 0))));
    case OP_PART:
        return between(parts[e->unit][0], parts[e->unit][1]);
    case OP_CAST:
    case OP_TRUNCATE:
        if (!sql_type_is_temporal(e->type))
            return bounds_of_type(e->type);
        b = bounds_of(an, expr_arg(e, 0));
        b.low -= e->op == OP_TRUNCATE && e->unit < UNIT_DAY ? (int128)366 * US_PER_DAY : 0;
        return (struct bounds){civil_floor((int64_t)b.low, US_PER_DAY), b.high};
    case OP_COUNT:
    case OP_COUNT_DISTINCT:
    case OP_ESTIMATE_DISTINCT:
        return between(0, BOUNDS_MOST_ROWS);
    case OP_WINDOW:
        return strcmp(e->text, "COUNT") == 0 ? between(0, BOUNDS_MOST_ROWS)
                                             : bounds_of_type(e->type);
    case OP_UNIX_TIME:
        return between(0, INT32_MAX);
    default:
        return bounds_of_type(e->type);
    }
}

struct bounds bounds_of(struct analysis *an, const struct expr *e)
{
    struct bounds all = bounds_of_type(e->type), b = unclamped(an, e);

    analysis_spend(an, 1);
    /* A date past either end is NULL; an integer wraps round. */
    if (sql_type_is_temporal(e->type))
        return (struct bounds){CLAMP(b.low, all.low, all.high), CLAMP(b.high, all.low, all.high)};
    return bounds_within(b, all.low, all.high) ? b : all;
}

bool bounds_may_wrap(struct analysis *an, const struct expr *e)
{
    return expr_is(e, SQL_TYPE_INTEGER) && !bounds_within(unclamped(an, e), INT64_MIN, INT64_MAX);
}

/* The least absolute value other than 0. */
static double least_size(struct analysis *an, const struct expr *e)
{
    if (e->op == OP_CONSTANT)
        return bounds_size(an, e);
    if (expr_is(e, SQL_TYPE_INTEGER) || expr_is(e, SQL_TYPE_DECIMAL))
        return pow(10, -e->type.scale);
    return e->op == OP_CAST ? least_size(an, expr_arg(e, 0)) : 0;
}

static double size_of_choice(struct analysis *an, const struct expr *e)
{
    double most = 0;

    for (size_t i = 0; i < e->args.count; i++)
        if (e->op != OP_CASE || !case_is_condition(i, e->args.count))
            most = fmax(most, bounds_size(an, expr_arg(e, i)));
    return most;
}

static double size_by_operands(struct analysis *an, const struct expr *e)
{
    const struct block *block = e->op == OP_COLUMN ? e->relation->block : NULL;

    if (block && !block->branches.count)
        return bounds_size(an, block->outputs.at[e->column]);
    switch (e->op) {
    case OP_CONSTANT:
        return fabs(e->real + (double)e->number / pow(10, e->type.scale));
    case OP_CASE:
    case OP_COALESCE:
    case OP_MIN:
    case OP_MAX:
    case OP_ABS:
        return size_of_choice(an, e);
    case OP_CAST:
    case OP_ROUND:
        return bounds_size(an, expr_arg(e, 0)) + 1;
    case OP_ADD:
    case OP_SUBTRACT:
        return bounds_size(an, expr_arg(e, 0)) + bounds_size(an, expr_arg(e, 1));
    case OP_MULTIPLY:
        return bounds_size(an, expr_arg(e, 0)) * bounds_size(an, expr_arg(e, 1));
    case OP_DIVIDE:
        return bounds_size(an, expr_arg(e, 0)) / least_size(an, expr_arg(e, 1)) + 1;
    case OP_SUM:
        return bounds_size(an, expr_arg(e, 0)) * (double)BOUNDS_MOST_ROWS;
    default:
        return expr_is(e, SQL_TYPE_DECIMAL) ? pow(10, e->type.precision - e->type.scale) : INFINITY;
    }
}

double bounds_size(struct analysis *an, const struct expr *e)
{
    analysis_spend(an, 1);
    if (e->op == OP_NULL)
        return 0;
    if (expr_is(e, SQL_TYPE_INTEGER))
        return (double)magnitude(bounds_of(an, e));
    double size = size_by_operands(an, e);
    return isnan(size) ? INFINITY : size;
}

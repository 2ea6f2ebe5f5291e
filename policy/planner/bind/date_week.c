#include "policy/planner/bind/date_week.h"

#include "policy/planner/bind/date.h"
#include "policy/planner/bind/number.h"

enum {
    FROM_MONDAY = 1,
    FROM_ONE = 2,
    SWAPPED = 4,
    ISO = FROM_MONDAY | FROM_ONE,
};

const struct expr *date_week_day(struct analysis *an, const struct expr *e, bool from_monday)
{
    const struct expr *sunday_first = date_part(an, UNIT_DAY_OF_WEEK, e);

    if (!from_monday)
        return number_plus(an, sunday_first, -1);
    return number_binary(an, OP_MOD, number_plus(an, sunday_first, 5), expr_integer(an, 7));
}

/* The days from e to the day that decides which year its week belongs to: the week's first, or,
 * where four days make a year's first week, its fourth. */
static const struct expr *days_to_anchor(struct analysis *an, const struct expr *e, int mode)
{
    bool four_days = !(mode & FROM_MONDAY) != !(mode & SWAPPED);
    return number_binary(an, OP_SUBTRACT, expr_integer(an, four_days ? 3 : 0),
                         date_week_day(an, e, mode & FROM_MONDAY));
}

static const struct expr *anchor(struct analysis *an, const struct expr *e, int mode)
{
    e = date_day(an, e);
    return date_day(an, date_add(an, UNIT_DAY, e, days_to_anchor(an, e, mode)));
}

const struct expr *date_week(struct analysis *an, const struct expr *e, int mode)
{
    if (mode == ISO)
        return date_part(an, UNIT_WEEK, e);

    const struct expr *day = mode & FROM_ONE
                                 ? date_part(an, UNIT_DAY_OF_YEAR, anchor(an, e, mode))
                                 : number_binary(an, OP_ADD, date_part(an, UNIT_DAY_OF_YEAR, e),
                                                 days_to_anchor(an, e, mode));
    return number_binary(an, OP_DIV, number_plus(an, day, 6), expr_integer(an, 7));
}

const struct expr *date_week_year(struct analysis *an, const struct expr *e, int mode)
{
    return date_part(an, UNIT_YEAR, anchor(an, e, mode));
}

const struct expr *date_year_week(struct analysis *an, const struct expr *e, int mode)
{
    return number_binary(an, OP_ADD, number_times(an, date_week_year(an, e, mode), 100),
                         date_week(an, e, mode | FROM_ONE));
}

static const struct expr *week_start(struct analysis *an, const struct expr *day, int mode)
{
    const struct expr *back = number_times(an, date_week_day(an, day, mode & FROM_MONDAY), -1);
    return date_day(an, date_add(an, UNIT_DAY, day, back));
}

static const struct expr *from_constant(struct analysis *an, const struct expr *number, int mode)
{
    if (number->number < 100000 || number->number >= 999900)
        return NULL;

    int year = (int)(number->number / 100), week = (int)(number->number % 100);
    const struct expr *first = date_day(an, expr_string(an, analysis_printf(an, "%d-01-01", year)));
    for (int weeks = week - 1; weeks <= week; weeks++) {
        const struct expr *day =
            date_day(an, date_add(an, UNIT_WEEK, first, expr_integer(an, weeks)));
        if (expr_equal(date_year_week(an, day, mode), number))
            return week_start(an, day, mode);
    }
    return NULL;
}

const struct expr *date_from_year_week(struct analysis *an, const struct expr *number, int mode)
{
    static const enum op path[] = {OP_ADD, OP_MULTIPLY, OP_PART, OP_ADD_DAYS};
    const struct expr *day = number;

    if (number->op == OP_CONSTANT)
        return from_constant(an, number, mode);
    for (size_t i = 0; i < COUNT_OF(path); i++) {
        if (day->op != path[i])
            return NULL;
        day = expr_arg(day, 0);
    }
    if (!expr_equal(number, date_year_week(an, day, mode)))
        return NULL;
    /* With a shorter year, the digits would be cut elsewhere. */
    return expr_op(an, OP_FOUR_DIGIT_YEAR, TYPE_DATE, week_start(an, day, mode), NULL);
}

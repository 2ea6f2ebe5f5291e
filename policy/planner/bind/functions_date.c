/* Calendar functions, which no time zone affects. */
#include "policy/planner/bind/function_table.h"

#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/date_format.h"
#include "policy/planner/bind/date_parse.h"
#include "policy/planner/bind/date_week.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/text.h"

static const struct expr *make_part(const struct call *c)
{
    return date_part(c->an, call_unit(c), c->a);
}

static const struct expr *make_weekday(const struct call *c)
{
    return number_plus(c->an, date_week_day(c->an, c->a, true), 1);
}

static int week_mode(const struct call *c)
{
    int64_t mode = c->b ? call_small_constant(c, c->b) : 0;

    if (mode < 0 || mode >= WEEK_MODES)
        call_refuse(c);
    return (int)mode;
}

static const struct expr *make_week(const struct call *c)
{
    return date_week(c->an, c->a, week_mode(c));
}

static const struct expr *make_year_week(const struct call *c)
{
    return date_year_week(c->an, c->a, week_mode(c));
}

static const struct expr *make_name(const struct call *c)
{
    return date_format(c->an, c->a, call_unit(c) == UNIT_MONTH ? "%M" : "%W");
}

static enum unit named_unit(const struct call *c)
{
    enum unit unit;
    if (!date_unit_named(text_constant(c->an, c->a), &unit))
        call_refuse(c);
    return unit;
}

static const struct expr *make_truncate(const struct call *c)
{
    return date_truncate(c->an, named_unit(c),
                         expr_is(c->b, SQL_TYPE_DATE) ? c->b : date_widen(c->an, c->b));
}

static const struct expr *make_add(const struct call *c)
{
    int sign = c->function->flags & NEGATED ? -1 : 1;
    return date_add(c->an, call_unit(c), c->a,
                    number_times(c->an, number_whole(c->an, c->b), sign));
}

static const struct expr *make_timestampadd(const struct call *c)
{
    return date_add(c->an, named_unit(c), c->c, c->b);
}

static const struct expr *make_last_day(const struct call *c)
{
    /* Forward from the 31st of January, so that no step leaves the calendar. */
    const struct expr *january = date_truncate(c->an, UNIT_YEAR, date_day(c->an, c->a));
    const struct expr *months = number_plus(c->an, date_part(c->an, UNIT_MONTH, c->a), -1);
    january = date_add(c->an, UNIT_DAY, january, expr_integer(c->an, 30));
    return date_day(c->an, date_add(c->an, UNIT_MONTH, january, months));
}

static const struct expr *make_makedate(const struct call *c)
{
    const struct expr *day = number_whole(c->an, c->b), *first;

    if (c->a->op == OP_NULL || day->op == OP_NULL)
        return expr_null(c->an, TYPE_DATE);
    if (c->a->op == OP_PART && c->a->unit == UNIT_YEAR)
        first = date_truncate(c->an, UNIT_YEAR, expr_arg(c->a, 0));
    else if (call_small_constant(c, c->a) >= 1000)
        first = date_day(c->an,
                         expr_string(c->an, analysis_printf(c->an, "%d-01-01", (int)c->a->number)));
    else
        call_refuse(c);
    if (!bounds_within(bounds_of(c->an, day), 1, 365))
        call_refuse(c);
    return date_day(c->an, date_add(c->an, UNIT_DAY, first, number_plus(c->an, day, -1)));
}

static const struct expr *make_datediff(const struct call *c)
{
    return date_days_between(c->an, c->a, c->b);
}

/* Releases of StarRocks count part of a month differently, and Kylin hours in its own time zone. */
static const struct expr *make_timestampdiff(const struct call *c)
{
    enum unit unit = named_unit(c);
    expr_list days = expr_pair(c->an, date_operand(c->an, c->c), date_operand(c->an, c->b));

    if ((unit != UNIT_DAY && unit != UNIT_WEEK) || !date_narrow_all(c->an, days))
        call_refuse(c);
    const struct expr *count = date_days_between(c->an, days.at[0], days.at[1]);
    return unit == UNIT_DAY ? count : number_binary(c->an, OP_DIV, count, expr_integer(c->an, 7));
}

static const struct expr *make_date_format(const struct call *c)
{
    return date_format(c->an, c->a, text_constant(c->an, c->b));
}

static const struct expr *make_str_to_date(const struct call *c)
{
    const struct expr *date =
        date_from_text(c->an, text_operand(c->an, c->a), text_constant(c->an, c->b));
    return call_unit(c) == UNIT_DAY ? date_day(c->an, date) : date;
}

const struct function date_functions[] = {
    {"date", 1, 1, PORTABLE, .unary = date_day},
    {"to_date", 1, 1, 0, .unary = date_day},
    {"timestamp", 1, 1, 0, .unary = date_widen},
    {"year", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_YEAR},
    {"quarter", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_QUARTER},
    {"month", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_MONTH},
    {"day", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_DAY},
    {"dayofmonth", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_DAY},
    {"dayofweek", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_DAY_OF_WEEK},
    {"dayofyear", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_DAY_OF_YEAR},
    {"hour", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_HOUR},
    {"minute", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_MINUTE},
    {"second", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_SECOND},
    {"weekofyear", 1, 1, PORTABLE, .make = make_part, .detail = UNIT_WEEK},
    {"week_iso", 1, 1, 0, .make = make_part, .detail = UNIT_WEEK},
    {"week", 1, 2, 0, .make = make_week},
    {"yearweek", 1, 2, 0, .make = make_year_week},
    {"dayofweek_iso", 1, 1, 0, .make = make_weekday},
    {"monthname", 1, 1, 0, .make = make_name, .detail = UNIT_MONTH},
    {"dayname", 1, 1, 0, .make = make_name, .detail = UNIT_DAY},
    {"date_trunc", 2, 2, 0, .make = make_truncate},
    {"date_add", 2, 2, SHIFTS, .make = make_add, .detail = UNIT_DAY},
    {"adddate", 2, 2, SHIFTS, .make = make_add, .detail = UNIT_DAY},
    {"date_sub", 2, 2, SHIFTS | NEGATED, .make = make_add, .detail = UNIT_DAY},
    {"subdate", 2, 2, SHIFTS | NEGATED, .make = make_add, .detail = UNIT_DAY},
    {"days_add", 2, 2, 0, .make = make_add, .detail = UNIT_DAY},
    {"days_sub", 2, 2, NEGATED, .make = make_add, .detail = UNIT_DAY},
    {"weeks_add", 2, 2, 0, .make = make_add, .detail = UNIT_WEEK},
    {"weeks_sub", 2, 2, NEGATED, .make = make_add, .detail = UNIT_WEEK},
    {"months_add", 2, 2, 0, .make = make_add, .detail = UNIT_MONTH},
    {"months_sub", 2, 2, NEGATED, .make = make_add, .detail = UNIT_MONTH},
    {"quarters_add", 2, 2, 0, .make = make_add, .detail = UNIT_QUARTER},
    {"quarters_sub", 2, 2, NEGATED, .make = make_add, .detail = UNIT_QUARTER},
    {"years_add", 2, 2, 0, .make = make_add, .detail = UNIT_YEAR},
    {"years_sub", 2, 2, NEGATED, .make = make_add, .detail = UNIT_YEAR},
    {"timestampadd", 3, 3, 0, .make = make_timestampadd},
    {"last_day", 1, 1, 0, .make = make_last_day},
    {"makedate", 2, 2, 0, .make = make_makedate},
    {"datediff", 2, 2, PORTABLE, .make = make_datediff},
    {"timestampdiff", 3, 3, 0, .make = make_timestampdiff},
    {"to_days", 1, 1, 0, .unary = date_to_day_number},
    {"from_days", 1, 1, 0, .unary = date_from_day_number},
    {"date_format", 2, 2, 0, .make = make_date_format},
    {"str_to_date", 2, 2, 0, .make = make_str_to_date, .detail = UNIT_SECOND},
    {"str2date", 2, 2, 0, .make = make_str_to_date, .detail = UNIT_DAY},
    {0},
};

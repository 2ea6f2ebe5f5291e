/* Calendar functions, which no time zone affects. */
#include "policy/planner/bind/function_table.h"

#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/date_text.h"
#include "policy/planner/bind/date_week.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/text.h"

static const struct expr *make_day(const struct call *c)
{
    return date_day(c->an, c->a);
}

static const struct expr *make_timestamp(const struct call *c)
{
    return date_widen(c->an, c->a);
}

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

static const struct expr *make_to_days(const struct call *c)
{
    return date_to_day_number(c->an, c->a);
}

static const struct expr *make_from_days(const struct call *c)
{
    return date_from_day_number(c->an, c->a);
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
    {"date", 1, 1, make_day, 0, PORTABLE},
    {"to_date", 1, 1, make_day, 0, 0},
    {"timestamp", 1, 1, make_timestamp, 0, 0},
    {"year", 1, 1, make_part, UNIT_YEAR, PORTABLE},
    {"quarter", 1, 1, make_part, UNIT_QUARTER, PORTABLE},
    {"month", 1, 1, make_part, UNIT_MONTH, PORTABLE},
    {"day", 1, 1, make_part, UNIT_DAY, PORTABLE},
    {"dayofmonth", 1, 1, make_part, UNIT_DAY, PORTABLE},
    {"dayofweek", 1, 1, make_part, UNIT_DAY_OF_WEEK, PORTABLE},
    {"dayofyear", 1, 1, make_part, UNIT_DAY_OF_YEAR, PORTABLE},
    {"hour", 1, 1, make_part, UNIT_HOUR, PORTABLE},
    {"minute", 1, 1, make_part, UNIT_MINUTE, PORTABLE},
    {"second", 1, 1, make_part, UNIT_SECOND, PORTABLE},
    {"weekofyear", 1, 1, make_part, UNIT_WEEK, PORTABLE},
    {"week_iso", 1, 1, make_part, UNIT_WEEK, 0},
    {"week", 1, 2, make_week, 0, 0},
    {"yearweek", 1, 2, make_year_week, 0, 0},
    {"dayofweek_iso", 1, 1, make_weekday, 0, 0},
    {"monthname", 1, 1, make_name, UNIT_MONTH, 0},
    {"dayname", 1, 1, make_name, UNIT_DAY, 0},
    {"date_trunc", 2, 2, make_truncate, 0, 0},
    {"date_add", 2, 2, make_add, UNIT_DAY, SHIFTS},
    {"adddate", 2, 2, make_add, UNIT_DAY, SHIFTS},
    {"date_sub", 2, 2, make_add, UNIT_DAY, SHIFTS | NEGATED},
    {"subdate", 2, 2, make_add, UNIT_DAY, SHIFTS | NEGATED},
    {"days_add", 2, 2, make_add, UNIT_DAY, 0},
    {"days_sub", 2, 2, make_add, UNIT_DAY, NEGATED},
    {"weeks_add", 2, 2, make_add, UNIT_WEEK, 0},
    {"weeks_sub", 2, 2, make_add, UNIT_WEEK, NEGATED},
    {"months_add", 2, 2, make_add, UNIT_MONTH, 0},
    {"months_sub", 2, 2, make_add, UNIT_MONTH, NEGATED},
    {"quarters_add", 2, 2, make_add, UNIT_QUARTER, 0},
    {"quarters_sub", 2, 2, make_add, UNIT_QUARTER, NEGATED},
    {"years_add", 2, 2, make_add, UNIT_YEAR, 0},
    {"years_sub", 2, 2, make_add, UNIT_YEAR, NEGATED},
    {"timestampadd", 3, 3, make_timestampadd, 0, 0},
    {"last_day", 1, 1, make_last_day, 0, 0},
    {"makedate", 2, 2, make_makedate, 0, 0},
    {"datediff", 2, 2, make_datediff, 0, PORTABLE},
    {"timestampdiff", 3, 3, make_timestampdiff, 0, 0},
    {"to_days", 1, 1, make_to_days, 0, 0},
    {"from_days", 1, 1, make_from_days, 0, 0},
    {"date_format", 2, 2, make_date_format, 0, 0},
    {"str_to_date", 2, 2, make_str_to_date, UNIT_SECOND, 0},
    {"str2date", 2, 2, make_str_to_date, UNIT_DAY, 0},
    {0},
};

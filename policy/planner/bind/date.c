#include "policy/planner/bind/date.h"

#include "common/civil.h"
#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/date_parse.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/optimizer.h"

#include <glib.h>

enum {
    DAY_NUMBER_OF_1970 = 719528,
    MOST_DAYS = 3660000,
};

static const char *const unit_names[] = {"year", "quarter", "month",  "week",
                                         "day",  "hour",    "minute", "second"};
static const int64_t unit_lengths[] = {[UNIT_DAY] = US_PER_DAY,
                                       [UNIT_HOUR] = US_PER_HOUR,
                                       [UNIT_MINUTE] = US_PER_MINUTE,
                                       [UNIT_SECOND] = US_PER_SECOND};

bool date_unit_named(const char *name, enum unit *unit)
{
    for (*unit = UNIT_YEAR; *unit <= UNIT_SECOND; (*unit)++)
        if (g_ascii_strcasecmp(name, unit_names[*unit]) == 0)
            return true;
    return false;
}

const char *date_unit_name(enum unit unit)
{
    return unit_names[unit];
}

static bool is_time_unit(enum unit unit)
{
    return unit >= UNIT_HOUR && unit <= UNIT_SECOND;
}

static _Noreturn void refuse_calendar(struct analysis *an)
{
    analysis_fail(an, FAULT_CALENDAR, "a date could fall outside the years 1 to 9999");
}

static const struct expr *constant(struct analysis *an, struct sql_type type, int128 time)
{
    if (time < CIVIL_MIN || time > CIVIL_MAX)
        refuse_calendar(an);
    return expr_exact(an, type, time);
}

static const struct expr *with_unit(struct analysis *an, enum op op, struct sql_type type,
                                    enum unit unit, const struct expr *e)
{
    return expr_make(
        an, (struct expr){.op = op, .type = type, .unit = unit, .args = expr_pair(an, e, NULL)});
}

/* value, but NULL where e is. */
static const struct expr *unless_null(struct analysis *an, const struct expr *e,
                                      const struct expr *value)
{
    expr_list known = expr_pair(an, logic_not(an, logic_is_null(an, e)), NULL);
    return logic_choose(an, OP_CASE, value->type, known,
                        expr_pair(an, value, expr_null(an, value->type)));
}

const struct expr *date_operand(struct analysis *an, const struct expr *e)
{
    if (sql_type_is_temporal(e->type))
        return e;
    if (e->op == OP_NULL)
        return expr_null(an, TYPE_DATE);
    if (!expr_is(e, SQL_TYPE_STRING))
        analysis_fail(an, FAULT_TYPE, "a %s is used as a date; the engines convert it differently",
                      sql_type_name(e->type.id));
    return date_from_text(an, e, NULL);
}

const struct expr *date_widen(struct analysis *an, const struct expr *e)
{
    e = date_operand(an, e);
    if (expr_is(e, SQL_TYPE_DATETIME))
        return e;
    if (e->op == OP_NULL)
        return expr_null(an, TYPE_DATETIME);
    if (e->op == OP_CONSTANT)
        return expr_exact(an, TYPE_DATETIME, e->number);
    return expr_op(an, OP_CAST, TYPE_DATETIME, e, NULL);
}

const struct expr *date_day(struct analysis *an, const struct expr *e)
{
    e = date_operand(an, e);
    if (expr_is(e, SQL_TYPE_DATE))
        return e;
    if (e->op == OP_NULL)
        return expr_null(an, TYPE_DATE);
    if (e->op == OP_CONSTANT)
        return expr_exact(an, TYPE_DATE, civil_floor((int64_t)e->number, US_PER_DAY));
    if (expr_is_widened(e) || e->op == OP_TRUNCATE)
        return date_day(an, expr_arg(e, 0));
    if (e->op == OP_ADD_DAYS || e->op == OP_ADD_MONTHS)
        return expr_op(an, e->op, TYPE_DATE, date_day(an, expr_arg(e, 0)), expr_arg(e, 1));
    return expr_op(an, OP_CAST, TYPE_DATE, e, NULL);
}

static bool is_midnight(const struct expr *e)
{
    return expr_is(e, SQL_TYPE_DATE) || expr_is_widened(e) || e->op == OP_NULL ||
           (e->op == OP_CONSTANT && e->number % US_PER_DAY == 0);
}

const struct expr *date_narrow(struct analysis *an, const struct expr *e)
{
    e = date_operand(an, e);
    return is_midnight(e) ? date_day(an, e) : e;
}

bool date_narrow_all(struct analysis *an, expr_list values)
{
    for (size_t i = 0; i < values.count; i++)
        if (!is_midnight(values.at[i]))
            return false;
    for (size_t i = 0; i < values.count; i++)
        values.at[i] = date_day(an, values.at[i]);
    return true;
}

static int part_of(enum unit unit, int64_t time)
{
    struct civil f = civil_split(time);
    /* An ISO week belongs to the year of its Thursday. */
    struct civil thursday = civil_split(time + (3 - (f.weekday + 6) % 7) * US_PER_DAY);
    const int parts[] = {
        [UNIT_YEAR] = f.year,
        [UNIT_QUARTER] = (f.month + 2) / 3,
        [UNIT_MONTH] = f.month,
        [UNIT_WEEK] = (thursday.day_of_year + 6) / 7,
        [UNIT_DAY] = f.day,
        [UNIT_HOUR] = f.hour,
        [UNIT_MINUTE] = f.minute,
        [UNIT_SECOND] = f.second,
        [UNIT_DAY_OF_WEEK] = f.weekday + 1,
        [UNIT_DAY_OF_YEAR] = f.day_of_year,
    };
    return parts[unit];
}

const struct expr *date_part(struct analysis *an, enum unit unit, const struct expr *e)
{
    e = is_time_unit(unit) ? date_narrow(an, e) : date_day(an, e);
    if (e->op == OP_NULL)
        return expr_null(an, TYPE_BIGINT);
    if (e->op == OP_CONSTANT)
        return expr_integer(an, part_of(unit, (int64_t)e->number));
    if (is_time_unit(unit) && expr_is(e, SQL_TYPE_DATE))
        return unless_null(an, e, expr_integer(an, 0));
    return with_unit(an, OP_PART, TYPE_INT, unit, e);
}

static int64_t truncated(enum unit unit, int64_t time)
{
    struct civil f = civil_split(time);

    if (unit >= UNIT_DAY)
        return civil_floor(time, unit_lengths[unit]);
    if (unit == UNIT_WEEK)
        return civil_floor(time, US_PER_DAY) - (f.weekday + 6) % 7 * US_PER_DAY;
    int month = unit == UNIT_YEAR ? 1 : unit == UNIT_QUARTER ? (f.month - 1) / 3 * 3 + 1 : f.month;
    civil_join(&(struct civil){.year = f.year, .month = month, .day = 1}, &time);
    return time;
}

const struct expr *date_truncate(struct analysis *an, enum unit unit, const struct expr *e)
{
    e = date_operand(an, e);
    if (e->op == OP_CONSTANT)
        return expr_exact(an, e->type, truncated(unit, (int64_t)e->number));
    if (e->op == OP_NULL || (unit >= UNIT_DAY && is_midnight(e)))
        return e;
    if (is_time_unit(unit))
        return with_unit(an, OP_TRUNCATE, TYPE_DATETIME, unit, e);

    const struct expr *day = date_day(an, e);
    if (unit != UNIT_DAY && !(day->op == OP_TRUNCATE && day->unit == unit))
        day = with_unit(an, OP_TRUNCATE, TYPE_DATE, unit, day);
    return expr_is(e, SQL_TYPE_DATE) ? day : date_widen(an, day);
}

static const struct expr *add_months_to_constant(struct analysis *an, const struct expr *e,
                                                 int months)
{
    struct civil f = civil_split((int64_t)e->number);
    int total = f.year * 12 + f.month - 1 + months;
    int64_t time;

    if (total < 12)
        refuse_calendar(an);
    f.year = total / 12;
    f.month = total % 12 + 1;
    f.day = MIN(f.day, civil_days_in_month(f.year, f.month));
    if (!civil_join(&f, &time))
        refuse_calendar(an);
    return expr_exact(an, e->type, time);
}

static const struct expr *add_whole(struct analysis *an, enum op op, const struct expr *e,
                                    const struct expr *amount)
{
    if (!bounds_within(bounds_of(an, amount), -MOST_DAYS, MOST_DAYS))
        refuse_calendar(an);
    if (e->op != OP_CONSTANT || amount->op != OP_CONSTANT)
        return expr_op(an, op, e->type, e, amount);
    if (op == OP_ADD_MONTHS)
        return add_months_to_constant(an, e, (int)amount->number);
    return constant(an, e->type, e->number + amount->number * US_PER_DAY);
}

/* A day plus its datetime's own hours, minutes and seconds is that datetime, truncated. */
static const struct expr *add_time(struct analysis *an, const struct expr *e,
                                   const struct expr *seconds)
{
    struct linear sum;

    if (seconds->op == OP_CONSTANT && e->op == OP_CONSTANT)
        return constant(an, TYPE_DATETIME, e->number + seconds->number * US_PER_SECOND);
    if (seconds->op == OP_CONSTANT && seconds->number % 86400 == 0)
        return add_whole(an, OP_ADD_DAYS, e, expr_integer(an, seconds->number / 86400));
    /* The hours of a DATE: 0, or NULL where the date is. */
    if (bounds_within(bounds_of(an, seconds), 0, 0))
        return unless_null(an, seconds, e);

    bool matches =
        e->op == OP_CAST && number_linear(seconds, &sum) && !sum.constant && sum.count < 4;
    for (size_t i = 0; matches && i < sum.count; i++) {
        enum unit unit = (enum unit)(UNIT_HOUR + i);
        matches = sum.terms[i].factor * US_PER_SECOND == unit_lengths[unit] &&
                  expr_equal(sum.terms[i].e, date_part(an, unit, expr_arg(e, 0)));
    }
    if (!matches)
        analysis_fail(an, FAULT_FUNCTION,
                      "Kylin adds hours, minutes and seconds in its own time zone");
    return date_truncate(an, (enum unit)(UNIT_DAY + sum.count), expr_arg(e, 0));
}

const struct expr *date_add(struct analysis *an, enum unit unit, const struct expr *e,
                            const struct expr *amount)
{
    static const int factors[] = {12, 3, 1, 7, 1, 3600, 60, 1};

    amount = number_whole(an, amount);
    if (unit < UNIT_WEEK && amount->op == OP_CONSTANT && amount->number &&
        (e->clamped || optimizer_may_move_months(e)))
        analysis_fail(an, FAULT_OPTIMIZER,
                      "StarRocks may merge two additions of months, which changes a month's end");
    e = date_narrow(an, e);
    if (e->op == OP_NULL || amount->op == OP_NULL)
        return expr_null(an, TYPE_DATETIME);
    /* StarRocks takes the amount as an INT. */
    if (!bounds_within(bounds_of(an, amount), INT32_MIN, INT32_MAX))
        refuse_calendar(an);
    if (expr_is_integer(amount, 0))
        return date_widen(an, e);
    amount = number_times(an, amount, factors[unit]);
    if (is_time_unit(unit))
        return date_widen(an, add_time(an, e, amount));
    if (unit >= UNIT_WEEK)
        return date_widen(an, add_whole(an, OP_ADD_DAYS, e, amount));

    const struct expr *sum = date_widen(an, add_whole(an, OP_ADD_MONTHS, e, amount));
    if (sum->op != OP_CONSTANT)
        return sum;
    struct expr node = *sum;
    node.clamped = civil_split((int64_t)sum->number).day != civil_split((int64_t)e->number).day;
    return expr_make(an, node);
}

const struct expr *date_days_between(struct analysis *an, const struct expr *end,
                                     const struct expr *start)
{
    end = date_day(an, end);
    start = date_day(an, start);
    if (end->op == OP_NULL || start->op == OP_NULL)
        return expr_null(an, TYPE_BIGINT);
    if (end->op == OP_CONSTANT && start->op == OP_CONSTANT)
        return expr_integer(an, (end->number - start->number) / US_PER_DAY);
    return expr_op(an, OP_DAYS_BETWEEN, TYPE_INT, end, start);
}

const struct expr *date_to_day_number(struct analysis *an, const struct expr *e)
{
    return number_plus(an, date_days_between(an, e, expr_exact(an, TYPE_DATE, 0)),
                       DAY_NUMBER_OF_1970);
}

const struct expr *date_from_day_number(struct analysis *an, const struct expr *number)
{
    struct linear sum;

    number = number_whole(an, number);
    if (number->op == OP_NULL)
        return expr_null(an, TYPE_DATE);
    if (number->op == OP_CONSTANT)
        return constant(an, TYPE_DATE, (number->number - DAY_NUMBER_OF_1970) * US_PER_DAY);

    /* FROM_DAYS gives 0000-00-00 outside the calendar, so it is taken only as a step back from a
     * date: FROM_DAYS(TO_DAYS(d) - n). */
    const struct expr *first = number_linear(number, &sum) ? sum.terms[0].e : NULL;
    if (first && first->op == OP_DAYS_BETWEEN && sum.terms[0].factor == 1 &&
        expr_equal(expr_arg(first, 1), expr_exact(an, TYPE_DATE, 0))) {
        const struct expr *days = expr_integer(an, sum.constant - DAY_NUMBER_OF_1970);
        for (size_t i = 1; i < sum.count; i++)
            days = number_binary(an, OP_ADD, days,
                                 number_times(an, sum.terms[i].e, sum.terms[i].factor));
        if (bounds_within(bounds_of(an, days), -366, 0))
            return date_day(an, date_add(an, UNIT_DAY, expr_arg(first, 0), days));
    }
    refuse_calendar(an);
}

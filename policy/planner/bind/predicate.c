#include "policy/planner/bind/predicate.h"

#include "common/civil.h"
#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/date_format.h"
#include "policy/planner/bind/date_parse.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/optimizer.h"

#include <glib.h>
#include <string.h>

static _Noreturn void refuse_types(struct analysis *an, const struct expr *a, const struct expr *b)
{
    analysis_fail(an, FAULT_TYPE, "a %s is compared with a %s; the engines convert differently",
                  sql_type_name(a->type.id), sql_type_name(b->type.id));
}

/* Reads a string as the type of what it is compared with, where every reading agrees. */
static const struct expr *read_as(struct analysis *an, const struct expr *text,
                                  const struct expr *other)
{
    if (!expr_is(text, SQL_TYPE_STRING) || expr_is(other, SQL_TYPE_STRING))
        return text;
    if (sql_type_is_temporal(other->type))
        return date_from_text(an, text, NULL);
    /* Depending on a setting, StarRocks compares these as text, as decimals or as doubles. */
    const struct expr *number =
        text->op == OP_CONSTANT && strlen(text->text) <= 15 ? number_parse(an, text->text) : NULL;
    if (!expr_is(other, SQL_TYPE_INTEGER) || !number || !expr_is(number, SQL_TYPE_INTEGER) ||
        strcmp(number_text(an, number), text->text) != 0)
        refuse_types(an, other, text);
    return number;
}

static bool is_integer_as_double(const struct expr *e)
{
    return e->op == OP_CAST && expr_is(e, SQL_TYPE_DOUBLE) &&
           expr_is(expr_arg(e, 0), SQL_TYPE_INTEGER);
}

static void convert(struct analysis *an, const struct expr **a, const struct expr **b)
{
    *a = read_as(an, *a, *b);
    *b = read_as(an, *b, *a);
    if (sql_type_is_number((*a)->type) && sql_type_is_number((*b)->type)) {
        enum sql_type_id common = number_common_type((*a)->type, (*b)->type).id;
        if (common == SQL_TYPE_DOUBLE || common == SQL_TYPE_FLOAT) {
            *a = number_cast(an, *a, TYPE_DOUBLE);
            *b = number_cast(an, *b, TYPE_DOUBLE);
        }
        /* A double holds one of them exactly, so the integers compare the same. */
        if (is_integer_as_double(*a) && is_integer_as_double(*b) &&
            (expr_arg(*a, 0)->type.precision <= 4 || expr_arg(*b, 0)->type.precision <= 4)) {
            *a = expr_arg(*a, 0);
            *b = expr_arg(*b, 0);
        }
    } else if (sql_type_is_temporal((*a)->type) && sql_type_is_temporal((*b)->type)) {
        expr_list both = expr_pair(an, date_widen(an, *a), date_widen(an, *b));
        date_narrow_all(an, both);
        *a = both.at[0];
        *b = both.at[1];
    } else if ((*a)->type.id != (*b)->type.id) {
        refuse_types(an, *a, *b);
    }
}

/* The date or datetime under e, if e is a function of it that never falls as it rises. */
static const struct expr *rising_in(const struct expr *e)
{
    bool rises = e->op == OP_TRUNCATE || (e->op == OP_PART && e->unit == UNIT_YEAR) ||
                 (e->op == OP_CAST && sql_type_is_temporal(expr_arg(e, 0)->type)) ||
                 (e->op == OP_FORMAT && date_format_sorts(e->text));
    if (!rises)
        return NULL;
    return rising_in(expr_arg(e, 0)) ? rising_in(expr_arg(e, 0)) : expr_arg(e, 0);
}

/* The value of such a function where its date is `time`. */
static const struct expr *value_at(struct analysis *an, const struct expr *e,
                                   const struct expr *date, int64_t time)
{
    if (e == date)
        return expr_exact(an, date->type, time);
    const struct expr *arg = value_at(an, expr_arg(e, 0), date, time);
    return e->op == OP_TRUNCATE        ? date_truncate(an, e->unit, arg)
           : e->op == OP_PART          ? date_part(an, e->unit, arg)
           : e->op == OP_FORMAT        ? date_format(an, arg, e->text)
           : expr_is(e, SQL_TYPE_DATE) ? date_day(an, arg)
                                       : date_widen(an, arg);
}

/* `e op bound`, for OP_GE or OP_GT, as a lower bound on e's date. NULL if that is no date. */
static const struct expr *as_lower_bound(struct analysis *an, enum op op, const struct expr *e,
                                         const struct expr *bound)
{
    const struct expr *date = rising_in(e);
    int64_t step = expr_is(date, SQL_TYPE_DATE) ? US_PER_DAY : US_PER_SECOND;
    int64_t fails = CIVIL_MIN / step, passes = CIVIL_MAX / step;

    if (logic_constants_pass(an, op, value_at(an, e, date, fails * step), bound) ||
        !logic_constants_pass(an, op, value_at(an, e, date, passes * step), bound))
        return NULL;
    while (passes - fails > 1) {
        int64_t middle = fails + (passes - fails) / 2;
        bool ok = logic_constants_pass(an, op, value_at(an, e, date, middle * step), bound);
        *(ok ? &passes : &fails) = middle;
    }
    struct expr node = {.op = OP_GE, .type = TYPE_BOOLEAN};
    node.args = expr_pair(an, date, expr_exact(an, date->type, (int128)passes * step));
    node.definition = expr_op(an, op, TYPE_BOOLEAN, e, bound);
    return expr_make(an, node);
}

/* `day op time`, where the DATE counts as its midnight and time is no midnight. */
static const struct expr *compare_day(struct analysis *an, enum op op, const struct expr *day,
                                      const struct expr *time)
{
    const struct expr *before = predicate_compare(an, OP_LE, day, date_day(an, time));
    const struct expr *after = logic_not(an, before);

    if (op == OP_EQ || op == OP_NE)
        return logic_join(an, op == OP_EQ ? OP_AND : OP_OR, expr_pair(an, before, after));
    return op == OP_LT || op == OP_LE ? before : after;
}

static const struct expr *as_range(struct analysis *an, enum op op, const struct expr *e,
                                   const struct expr *bound)
{
    if (op == OP_GE || op == OP_GT)
        return as_lower_bound(an, op, e, bound);
    if (op == OP_EQ) {
        const struct expr *from = as_range(an, OP_GE, e, bound),
                          *to = as_range(an, OP_LE, e, bound);
        return from && to ? logic_join(an, OP_AND, expr_pair(an, from, to)) : NULL;
    }
    const struct expr *opposite = as_range(an,
                                           op == OP_LT   ? OP_GE
                                           : op == OP_LE ? OP_GT
                                                         : OP_EQ,
                                           e, bound);
    return opposite ? logic_not(an, opposite) : NULL;
}

static const struct expr *compare(struct analysis *an, enum op op, const struct expr *a,
                                  const struct expr *b)
{
    if (a->op == OP_NULL || b->op == OP_NULL)
        return op == OP_SAME ? logic_is_null(an, a->op == OP_NULL ? b : a)
                             : expr_null(an, TYPE_BOOLEAN);
    a = logic_value(an, a);
    b = logic_value(an, b);
    convert(an, &a, &b);
    if (a->op == OP_CONSTANT && b->op == OP_CONSTANT)
        return expr_boolean(an, logic_constants_pass(an, op, a, b));
    if (a->op == OP_CONSTANT)
        return compare(an, logic_mirrored(op), b, a);
    if (b->op == OP_CONSTANT)
        optimizer_check_comparison(an, op, a, b);
    for (int side = 0; b->op != OP_CONSTANT && (op == OP_EQ || op == OP_SAME) && side < 2; side++)
        optimizer_check_key(an, side ? b : a);
    if (b->op != OP_CONSTANT || op == OP_SAME)
        return expr_op(an, op, TYPE_BOOLEAN, a, b);
    if (expr_is_widened(a))
        return compare_day(an, op, expr_arg(a, 0), b);

    const struct expr *range = rising_in(a) ? as_range(an, op, a, b) : NULL;
    if (range)
        return range;
    /* Kylin's literals are whole seconds, so `<= 23:59:59.999999` is asked as `< 00:00:00`. */
    if (expr_is(b, SQL_TYPE_DATETIME) && (op == OP_LE || op == OP_GT) &&
        (b->number + 1) % US_PER_SECOND == 0 && b->number < CIVIL_MAX)
        return compare(an, op == OP_LE ? OP_LT : OP_GE, a, expr_exact(an, b->type, b->number + 1));
    return expr_op(an, op, TYPE_BOOLEAN, a, b);
}

/* StarRocks drops the time from a literal, but not from computed text, and MySQL from neither. For
 * <= and > both readings agree. */
static void refuse_time_against_date(struct analysis *an, enum op op, const struct expr *date,
                                     const struct expr *text)
{
    if (expr_is(date, SQL_TYPE_DATE) && expr_is(text, SQL_TYPE_STRING) && text->op != OP_NULL &&
        op != OP_LE && op != OP_GT &&
        !date_narrow_all(an, expr_pair(an, date_from_text(an, text, NULL), NULL)))
        analysis_fail(an, FAULT_TYPE,
                      "a DATE is compared with a string that has a time of day; write a date, or "
                      "cast the string to DATETIME");
}

const struct expr *predicate_compare(struct analysis *an, enum op op, const struct expr *a,
                                     const struct expr *b)
{
    refuse_time_against_date(an, op, a, b);
    refuse_time_against_date(an, logic_mirrored(op), b, a);
    return compare(an, op, a, b);
}

/* Comparing pair by pair equals comparing in one common type, unless kinds of type are mixed. */
static void refuse_mixed(struct analysis *an, expr_list operands)
{
    const struct expr *first = operands.at[0], *text = NULL, *inexact = NULL;

    for (size_t i = 0; i < operands.count; i++) {
        const struct expr *e = operands.at[i];
        if (expr_is(e, SQL_TYPE_STRING))
            text = e;
        else if (sql_type_is_number(e->type) && !expr_is(e, SQL_TYPE_INTEGER))
            inexact = e;
        if (expr_is(first, SQL_TYPE_STRING) && !expr_is(e, SQL_TYPE_STRING) && e->op != OP_NULL &&
            first->op != OP_CONSTANT)
            refuse_types(an, first, e);
    }
    if (text && inexact)
        refuse_types(an, inexact, text);
}

/* Kylin converts the items of a list to the type of the value, so that 2.5 would match 3. */
static bool has_type_of(struct analysis *an, const struct expr *item, const struct expr *value)
{
    if (!expr_is(value, SQL_TYPE_INTEGER) && !expr_is(value, SQL_TYPE_DECIMAL))
        return true;
    int128 unit = power_of_ten(item->type.scale), whole = item->number / unit;
    if (item->number % power_of_ten(item->type.scale - value->type.scale))
        return false;
    if (expr_is(value, SQL_TYPE_DECIMAL))
        return MAX(whole, -whole) < power_of_ten(value->type.precision - value->type.scale);
    struct bounds room = bounds_of(an, value);
    return whole >= room.low && whole <= room.high;
}

const struct expr *predicate_in(struct analysis *an, expr_list value_and_items)
{
    expr_list list = {0}, terms = {0};

    refuse_mixed(an, value_and_items);
    for (size_t i = 1; i < value_and_items.count; i++) {
        const struct expr *term = compare(an, OP_EQ, value_and_items.at[0], value_and_items.at[i]);
        if (term->op != OP_EQ || expr_arg(term, 1)->op != OP_CONSTANT ||
            !has_type_of(an, expr_arg(term, 1), expr_arg(term, 0)) ||
            (list.count && !expr_equal(list.at[0], expr_arg(term, 0)))) {
            LIST_ADD(an, terms, term);
            continue;
        }
        if (!list.count)
            LIST_ADD(an, list, expr_arg(term, 0));
        LIST_ADD(an, list, expr_arg(term, 1));
    }
    if (list.count)
        LIST_ADD(an, terms, expr_call(an, list.count == 2 ? OP_EQ : OP_IN, TYPE_BOOLEAN, list));
    return logic_join(an, OP_OR, terms);
}

const struct expr *predicate_between(struct analysis *an, expr_list value_low_high)
{
    const struct expr *const *args = value_low_high.at;

    refuse_mixed(an, value_low_high);
    /* As text, '9' is not between '1' and '10'; the bounds alone do not say which is meant. */
    if (expr_is(args[0], SQL_TYPE_STRING) && args[1]->type.id != args[2]->type.id)
        refuse_types(an, args[1], args[2]);
    const struct expr *from = compare(an, OP_GE, args[0], args[1]);
    return logic_join(an, OP_AND, expr_pair(an, from, compare(an, OP_LE, args[0], args[2])));
}

const struct expr *predicate_from_value(struct analysis *an, const struct expr *e)
{
    if (e->op == OP_NULL)
        return expr_null(an, TYPE_BOOLEAN);
    if (expr_is(e, SQL_TYPE_BOOLEAN))
        return e;
    return predicate_compare(an, OP_NE, number_whole(an, e), expr_integer(an, 0));
}

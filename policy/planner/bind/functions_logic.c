/* Conditions, choices and casts. */
#include "policy/planner/bind/function_table.h"

#include "policy/planner/bind/choice.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/predicate.h"
#include "policy/planner/bind/text.h"

#include <glib.h>
#include <string.h>

static const struct expr *make_not(const struct call *c)
{
    return logic_not(c->an, predicate_from_value(c->an, c->a));
}

/* The terms after one that decides need not be conditions. */
static const struct expr *make_join(const struct call *c)
{
    expr_list terms = {0};

    for (size_t i = 0; i < c->args.count; i++) {
        const struct expr *term = predicate_from_value(c->an, c->args.at[i]);
        if (term->op == OP_CONSTANT && term->number == (call_op(c) == OP_OR))
            return term;
        LIST_ADD(c->an, terms, term);
    }
    return logic_join(c->an, call_op(c), terms);
}

static const struct expr *make_comparison(const struct call *c)
{
    return predicate_compare(c->an, call_op(c), c->a, c->b);
}

/* StarRocks converts the other operands of IN and BETWEEN to DATE if the first is one, which cuts
 * their times off. If the first is text, it compares dates as text. */
static expr_list converted_to_first(const struct call *c)
{
    expr_list operands = expr_pair(c->an, c->a, NULL);
    bool cuts = !c->context->portable && expr_is(c->a, SQL_TYPE_DATE);

    for (size_t i = 1; i < c->args.count; i++) {
        const struct expr *e = c->args.at[i];
        if (expr_is(c->a, SQL_TYPE_STRING) && sql_type_is_temporal(e->type) &&
            !(expr_is(e, SQL_TYPE_DATE) &&
              expr_equal(c->a, text_operand(c->an, date_day(c->an, c->a)))))
            call_refuse(c);
        LIST_ADD(c->an, operands, cuts ? date_day(c->an, e) : e);
    }
    return operands;
}

static const struct expr *make_in(const struct call *c)
{
    return predicate_in(c->an, converted_to_first(c));
}

static const struct expr *make_between(const struct call *c)
{
    return predicate_between(c->an, converted_to_first(c));
}

/* For a condition that it must convert, StarRocks picks a form of IF with another result type. */
static const struct expr *make_if(const struct call *c)
{
    const struct expr *e = choice_case(c->an, c->args);

    if (sql_type_is_temporal(e->type) && !expr_is(c->a, SQL_TYPE_BOOLEAN) && c->a->op != OP_NULL)
        call_refuse(c);
    return e;
}

/* CASE x WHEN y converts all its values to one type, so they must be of one kind already. */
static const struct expr *make_same_kind_equal(const struct call *c)
{
    if (c->a->type.id != c->b->type.id && c->a->op != OP_NULL && c->b->op != OP_NULL &&
        !(sql_type_is_number(c->a->type) && sql_type_is_number(c->b->type)))
        call_refuse(c);
    return predicate_compare(c->an, OP_EQ, c->a, c->b);
}

static const struct expr *make_nullif(const struct call *c)
{
    if (c->a->op == OP_NULL)
        return c->a;
    return choice_if(c->an, make_same_kind_equal(c), expr_null(c->an, c->b->type), c->a);
}

static const struct expr *make_extreme_of(const struct call *c)
{
    const struct expr *best = c->a;

    /* StarRocks has no form for DATEs, and makes numbers of them. */
    for (size_t i = 0; i < c->args.count; i++)
        if (expr_is(c->args.at[i], SQL_TYPE_DATE))
            call_refuse(c);
    for (size_t i = 1; i < c->args.count; i++) {
        const struct expr *keep = predicate_compare(c->an, call_op(c), best, c->args.at[i]);
        best = choice_if(c->an, keep, best,
                         choice_if(c->an, logic_not(c->an, keep), c->args.at[i], NULL));
    }
    return best;
}

static const struct expr *make_cast(const struct call *c)
{
    const char *name = text_constant(c->an, c->b);
    bool is_signed = g_ascii_strncasecmp(name, "signed", 6) == 0, sized = strchr(name, '(');
    /* SIGNED is an INT to StarRocks, and a BIGINT to MySQL. */
    struct sql_type to = sql_type_parse(!is_signed             ? name
                                        : c->context->portable ? "bigint"
                                                               : "int");

    if (c->context->portable && expr_is(c->a, SQL_TYPE_DOUBLE))
        call_refuse(c);
    if (to.id == SQL_TYPE_DATE)
        return date_day(c->an, c->a);
    if (to.id == SQL_TYPE_DATETIME && !sized && !c->context->portable)
        return date_widen(c->an, c->a);
    if (to.id == SQL_TYPE_STRING && !sized)
        return text_operand(c->an, c->a);
    /* A DECIMAL without both precision and scale has had several meanings. */
    if (!sql_type_is_number(to) || (to.id == SQL_TYPE_DECIMAL && !strchr(name, ',')))
        analysis_fail(c->an, FAULT_TYPE, "a cast to %s has no provably equal Kylin form", name);
    return number_cast(c->an, c->a, to);
}

const struct function logic_functions[] = {
    {"and", 2, MANY, PORTABLE, .make = make_join, .detail = OP_AND},
    {"or", 2, MANY, PORTABLE, .make = make_join, .detail = OP_OR},
    {"not", 1, 1, PORTABLE, .make = make_not},
    {"=", 2, 2, PORTABLE, .make = make_comparison, .detail = OP_EQ},
    {"<>", 2, 2, PORTABLE, .make = make_comparison, .detail = OP_NE},
    {"<", 2, 2, PORTABLE, .make = make_comparison, .detail = OP_LT},
    {"<=", 2, 2, PORTABLE, .make = make_comparison, .detail = OP_LE},
    {">", 2, 2, PORTABLE, .make = make_comparison, .detail = OP_GT},
    {">=", 2, 2, PORTABLE, .make = make_comparison, .detail = OP_GE},
    {"<=>", 2, 2, PORTABLE, .make = make_comparison, .detail = OP_SAME},
    {"is null", 1, 1, PORTABLE, .unary = logic_is_null},
    {"isnull", 1, 1, PORTABLE, .unary = logic_is_null},
    {"in", 2, MANY, PORTABLE, .make = make_in},
    {"between", 3, 3, PORTABLE, .make = make_between},
    {"case", 3, MANY, PORTABLE, .variadic = choice_case},
    {"case =", 2, 2, PORTABLE, .make = make_same_kind_equal},
    {"if", 3, 3, PORTABLE, .make = make_if},
    {"coalesce", 1, MANY, PORTABLE, .variadic = choice_coalesce},
    {"ifnull", 2, 2, PORTABLE, .variadic = choice_coalesce},
    {"nullif", 2, 2, PORTABLE, .make = make_nullif},
    {"greatest", 2, 4, 0, .make = make_extreme_of, .detail = OP_GE},
    {"least", 2, 4, 0, .make = make_extreme_of, .detail = OP_LE},
    {"cast", 2, 2, PORTABLE, .make = make_cast},
    {0},
};

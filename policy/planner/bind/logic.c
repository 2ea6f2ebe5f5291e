#include "policy/planner/bind/logic.h"

#include "policy/planner/bind/block.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/number.h"

#include <assert.h>

const struct expr *logic_condition(struct analysis *an, const struct expr *e)
{
    if (e->op == OP_NULL)
        return expr_null(an, TYPE_BOOLEAN);
    if (expr_is(e, SQL_TYPE_BOOLEAN))
        return e;
    return logic_compare(an, OP_NE, number_whole(an, e), expr_integer(an, 0));
}

const struct expr *logic_value(struct analysis *an, const struct expr *e)
{
    if (!expr_is(e, SQL_TYPE_BOOLEAN))
        return e;

    expr_list args = expr_pair(an, e, expr_integer(an, 1));
    LIST_ADD(an, args, logic_not(an, e));
    LIST_ADD(an, args, expr_integer(an, 0));
    LIST_ADD(an, args, expr_null(an, TYPE_BIGINT));
    return logic_case(an, args);
}

const struct expr *logic_plain(struct analysis *an, const struct expr *e)
{
    return date_is_widened(e) ? expr_arg(e, 0) : logic_value(an, e);
}

const struct expr *logic_not(struct analysis *an, const struct expr *e)
{
    static const enum op opposite[] = {[OP_EQ] = OP_NE, [OP_NE] = OP_EQ, [OP_LT] = OP_GE,
                                       [OP_GE] = OP_LT, [OP_GT] = OP_LE, [OP_LE] = OP_GT};

    e = logic_condition(an, e);
    if (e->op == OP_NULL)
        return e;
    if (e->op == OP_CONSTANT)
        return expr_boolean(an, !e->number);
    if (e->op == OP_NOT)
        return expr_arg(e, 0);
    if (op_is_comparison(e->op)) {
        struct expr node = *e;
        node.op = opposite[e->op];
        node.definition = e->definition ? logic_not(an, e->definition) : NULL;
        return expr_make(an, node);
    }
    if (e->op != OP_AND && e->op != OP_OR)
        return expr_op(an, OP_NOT, TYPE_BOOLEAN, e, NULL);

    expr_list terms = {0};
    for (size_t i = 0; i < e->args.count; i++)
        LIST_ADD(an, terms, logic_not(an, expr_arg(e, i)));
    return logic_join(an, e->op == OP_AND ? OP_OR : OP_AND, terms);
}

const struct expr *logic_join(struct analysis *an, enum op and_or, expr_list terms)
{
    bool deciding = and_or == OP_OR;
    expr_list kept = {0};

    for (size_t i = 0; i < terms.count; i++) {
        const struct expr *term = logic_condition(an, terms.at[i]);
        if (term->op == OP_CONSTANT && term->number == deciding)
            return term;
        if (term->op != and_or && term->op != OP_CONSTANT)
            LIST_ADD(an, kept, term);
        for (size_t j = 0; term->op == and_or && j < term->args.count; j++)
            LIST_ADD(an, kept, expr_arg(term, j));
    }
    if (kept.count < 2)
        return kept.count ? kept.at[0] : expr_boolean(an, !deciding);
    return expr_call(an, and_or, TYPE_BOOLEAN, kept);
}

const struct expr *logic_is_null(struct analysis *an, const struct expr *e)
{
    analysis_spend(an, e->size);
    if (e->op == OP_NULL || !expr_nullable(e))
        return expr_boolean(an, e->op == OP_NULL);
    return expr_op(an, OP_IS_NULL, TYPE_BOOLEAN, logic_plain(an, e), NULL);
}

static struct sql_type common_type(struct analysis *an, struct sql_type a, struct sql_type b)
{
    if (a.id == SQL_TYPE_NULL || b.id == SQL_TYPE_NULL)
        return a.id == SQL_TYPE_NULL ? b : a;
    if (sql_type_is_number(a) && sql_type_is_number(b)) {
        struct sql_type type = number_common_type(a, b);
        if (type.id == SQL_TYPE_DOUBLE && !number_is_floating(a) && !number_is_floating(b))
            analysis_fail(an, FAULT_TYPE, "results are mixed that no one decimal type holds");
        return type;
    }
    if (sql_type_is_temporal(a) && sql_type_is_temporal(b))
        return a.id == SQL_TYPE_DATETIME ? a : b;
    if (a.id != b.id)
        analysis_fail(an, FAULT_TYPE,
                      "%s and %s results are mixed; the engines convert differently",
                      sql_type_name(a.id), sql_type_name(b.id));
    return a;
}

struct sql_type logic_unify(struct analysis *an, expr_list values)
{
    struct sql_type type = TYPE_NULL;

    for (size_t i = 0; i < values.count; i++) {
        values.at[i] = logic_value(an, values.at[i]);
        type = common_type(an, type, values.at[i]->type);
    }
    for (size_t i = 0; i < values.count; i++) {
        if (values.at[i]->op == OP_NULL)
            values.at[i] = expr_null(an, type);
        else if (sql_type_is_number(type))
            values.at[i] = number_cast(an, values.at[i], type);
        else if (type.id == SQL_TYPE_DATETIME)
            values.at[i] = date_widen(an, values.at[i]);
    }
    return type;
}

static bool is_never_true(const struct expr *e)
{
    for (size_t i = 0; e->op == OP_AND && i < e->args.count; i++)
        if (expr_arg(e, i)->op == OP_NULL)
            return true;
    return e->op == OP_CONSTANT && !e->number;
}

/* conditions is empty for COALESCE. Results that are all midnights are chosen among as dates. */
static const struct expr *choose(struct analysis *an, enum op op, expr_list conditions,
                                 expr_list results)
{
    assert(results.count);
    struct sql_type type = logic_unify(an, results);
    bool dates = type.id == SQL_TYPE_DATETIME && date_narrow_all(an, results);
    const struct expr *last = results.at[results.count - 1];
    expr_list args = {0};

    for (size_t i = 0; i + 1 < results.count; i++) {
        const struct expr *test = op == OP_CASE ? conditions.at[i] : results.at[i];
        if (test->op == OP_NULL || (op == OP_CASE && is_never_true(test)))
            continue;
        if (test->op == OP_CONSTANT) {
            last = results.at[i];
            break;
        }
        if (op == OP_CASE)
            LIST_ADD(an, args, test);
        LIST_ADD(an, args, results.at[i]);
    }
    if (args.count) {
        LIST_ADD(an, args, last);
        last = expr_call(an, op, dates ? TYPE_DATE : type, args);
    }
    return dates ? date_widen(an, last) : last;
}

const struct expr *logic_case(struct analysis *an, expr_list args)
{
    expr_list conditions = {0}, results = {0};

    for (size_t i = 0; i + 1 < args.count; i += 2) {
        LIST_ADD(an, conditions, logic_condition(an, args.at[i]));
        LIST_ADD(an, results, args.at[i + 1]);
    }
    LIST_ADD(an, results, args.at[args.count - 1]);
    return choose(an, OP_CASE, conditions, results);
}

const struct expr *logic_if(struct analysis *an, const struct expr *condition,
                            const struct expr *then, const struct expr *otherwise)
{
    expr_list args = expr_pair(an, condition, then);
    LIST_ADD(an, args, otherwise ? otherwise : expr_null(an, then->type));
    return logic_case(an, args);
}

const struct expr *logic_coalesce(struct analysis *an, expr_list args)
{
    expr_list results = {0};
    for (size_t i = 0; i < args.count; i++)
        LIST_ADD(an, results, args.at[i]);
    return choose(an, OP_COALESCE, (expr_list){0}, results);
}

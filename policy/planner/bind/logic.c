#include "policy/planner/bind/logic.h"

#include "policy/planner/bind/block.h"
#include "policy/planner/bind/number.h"

#include <assert.h>
#include <string.h>

const struct expr *logic_value(struct analysis *an, const struct expr *e)
{
    if (!expr_is(e, SQL_TYPE_BOOLEAN))
        return e;

    expr_list results = expr_pair(an, expr_integer(an, 1), expr_integer(an, 0));
    LIST_ADD(an, results, expr_null(an, TYPE_BIGINT));
    return logic_choose(an, OP_CASE, TYPE_BIGINT, expr_pair(an, e, logic_not(an, e)), results);
}

const struct expr *logic_plain(struct analysis *an, const struct expr *e)
{
    return expr_is_widened(e) ? expr_arg(e, 0) : logic_value(an, e);
}

const struct expr *logic_not(struct analysis *an, const struct expr *e)
{
    static const enum op opposite[] = {[OP_EQ] = OP_NE, [OP_NE] = OP_EQ, [OP_LT] = OP_GE,
                                       [OP_GE] = OP_LT, [OP_GT] = OP_LE, [OP_LE] = OP_GT};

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
        const struct expr *term = terms.at[i];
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

static bool is_never_true(const struct expr *e)
{
    for (size_t i = 0; e->op == OP_AND && i < e->args.count; i++)
        if (expr_arg(e, i)->op == OP_NULL)
            return true;
    return e->op == OP_CONSTANT && !e->number;
}

const struct expr *logic_choose(struct analysis *an, enum op op, struct sql_type type,
                                expr_list conditions, expr_list results)
{
    assert(results.count);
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
    if (!args.count)
        return last;
    LIST_ADD(an, args, last);
    return expr_call(an, op, type, args);
}

static bool holds(enum op op, int sign)
{
    return op == OP_NE   ? sign != 0
           : op == OP_LT ? sign < 0
           : op == OP_LE ? sign <= 0
           : op == OP_GT ? sign > 0
           : op == OP_GE ? sign >= 0
                         : sign == 0;
}

enum op logic_mirrored(enum op op)
{
    return op == OP_LT   ? OP_GT
           : op == OP_GT ? OP_LT
           : op == OP_LE ? OP_GE
           : op == OP_GE ? OP_LE
                         : op;
}

static int compare_constants(struct analysis *an, const struct expr *a, const struct expr *b)
{
    if (expr_is(a, SQL_TYPE_STRING))
        return strcmp(a->text, b->text);
    if (sql_type_is_number(a->type))
        return number_compare(an, a, b);
    return (a->number > b->number) - (a->number < b->number);
}

bool logic_constants_pass(struct analysis *an, enum op op, const struct expr *a,
                          const struct expr *b)
{
    analysis_spend(an, 1);
    return holds(op, compare_constants(an, a, b));
}

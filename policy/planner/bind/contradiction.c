#include "policy/planner/bind/contradiction.h"

#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/logic.h"

/* Longer lists are not compared with each other. */
#define MOST_PAIRED ((size_t)32)

static bool tests_constants(const struct expr *e)
{
    return e->op == OP_IN || (op_is_comparison(e->op) && expr_arg(e, 1)->op == OP_CONSTANT);
}

static bool admits(struct analysis *an, const struct expr *test, const struct expr *value)
{
    for (size_t i = 1; i < test->args.count; i++)
        if (logic_constants_pass(an, test->op == OP_IN ? OP_EQ : test->op, value,
                                 expr_arg(test, i)))
            return true;
    return false;
}

/* Whether no value passes both tests of one expression. */
static bool exclude(struct analysis *an, const struct expr *a, const struct expr *b)
{
    if (a->op == OP_IS_NULL)
        return tests_constants(b);
    if (!tests_constants(a) || !tests_constants(b))
        return false;
    if ((a->op == OP_EQ || a->op == OP_IN) &&
        a->args.count * b->args.count <= MOST_PAIRED * MOST_PAIRED) {
        for (size_t i = 1; i < a->args.count; i++)
            if (admits(an, b, expr_arg(a, i)))
                return false;
        return true;
    }
    if ((a->op != OP_GT && a->op != OP_GE) || (b->op != OP_LT && b->op != OP_LE))
        return false;
    return logic_constants_pass(an, a->op == OP_GE && b->op == OP_LE ? OP_GT : OP_GE,
                                expr_arg(a, 1), expr_arg(b, 1));
}

/* Whether an integer cannot reach the values that a test admits. */
static bool is_out_of_bounds(struct analysis *an, const struct expr *test)
{
    if (!tests_constants(test) || test->op == OP_NE ||
        !expr_is(expr_arg(test, 0), SQL_TYPE_INTEGER))
        return false;

    struct bounds bounds = bounds_of(an, expr_arg(test, 0));
    for (size_t i = 1; i < test->args.count; i++) {
        int128 value = expr_arg(test, i)->number;
        bool reached = test->op == OP_LT   ? bounds.low < value
                       : test->op == OP_LE ? bounds.low <= value
                       : test->op == OP_GT ? bounds.high > value
                       : test->op == OP_GE ? bounds.high >= value
                                           : bounds.low <= value && value <= bounds.high;
        if (reached || !expr_is(expr_arg(test, i), SQL_TYPE_INTEGER))
            return false;
    }
    return true;
}

static bool never_holds(struct analysis *an, const struct expr *e)
{
    if (e->op == OP_AND)
        return conditions_contradict(an, e->args);
    for (size_t i = 0; e->op == OP_OR && i < e->args.count; i++)
        if (!never_holds(an, expr_arg(e, i)))
            return false;
    return e->op == OP_OR || e->op == OP_NULL || is_out_of_bounds(an, e) ||
           ((e->op == OP_LT || e->op == OP_GT || e->op == OP_NE) &&
            expr_equal(expr_arg(e, 0), expr_arg(e, 1)));
}

bool conditions_contradict(struct analysis *an, expr_list conditions)
{
    size_t paired = conditions.count <= MOST_PAIRED ? conditions.count : 0;

    for (size_t i = 0; i < conditions.count; i++) {
        const struct expr *a = conditions.at[i];
        if (never_holds(an, a))
            return true;
        for (size_t j = 0; a->args.count && j < paired; j++) {
            const struct expr *b = conditions.at[j];
            if (i != j && b->args.count &&
                ((a->op == OP_NOT && expr_equal(expr_arg(a, 0), b)) ||
                 (expr_equal(expr_arg(a, 0), expr_arg(b, 0)) && exclude(an, a, b))))
                return true;
        }
    }
    return false;
}

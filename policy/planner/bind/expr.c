#include "policy/planner/bind/expr.h"

#include <glib.h>
#include <math.h>
#include <string.h>

static bool commutes(const struct expr *e)
{
    return e->op == OP_ADD || e->op == OP_MULTIPLY || e->op == OP_EQ || e->op == OP_NE;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 29);
}

const struct expr *expr_make(struct analysis *an, struct expr given)
{
    struct expr *node = NEW(an, struct expr);
    uint64_t args = 0;

    *node = given;
    node->size = node->depth = 1;
    node->rounded |= node->op == OP_DIVIDE || expr_is(node, SQL_TYPE_DOUBLE);
    node->wide |= node->op == OP_ABS && expr_is(node, SQL_TYPE_INTEGER);
    node->has_column = node->relation;
    node->has_aggregate = op_is_aggregate(node->op);
    node->has_window = node->op == OP_WINDOW;
    for (size_t i = 0; i < node->args.count; i++) {
        const struct expr *arg = node->args.at[i];
        node->size += arg->size;
        node->depth = MAX(node->depth, arg->depth + 1);
        node->rounded |= arg->rounded && sql_type_is_number(node->type);
        node->wide |= arg->wide && expr_is(node, SQL_TYPE_INTEGER);
        node->has_column |= arg->has_column;
        node->has_aggregate |= arg->has_aggregate;
        node->has_window |= arg->has_window;
        args = commutes(node) ? args + arg->hash : mix(args, arg->hash);
    }
    expr_check_limits(an, node->size, node->depth);
    node->hash = mix(mix(mix(node->op, args), (uint64_t)node->number + node->unit + node->column),
                     (uintptr_t)node->relation + (node->text ? g_str_hash(node->text) : 0));
    return node;
}

expr_list expr_pair(struct analysis *an, const struct expr *first, const struct expr *second)
{
    expr_list list = {0};
    LIST_ADD(an, list, first);
    if (second)
        LIST_ADD(an, list, second);
    return list;
}

const struct expr *expr_call(struct analysis *an, enum op op, struct sql_type type, expr_list args)
{
    return expr_make(an, (struct expr){.op = op, .type = type, .args = args});
}

const struct expr *expr_op(struct analysis *an, enum op op, struct sql_type type,
                           const struct expr *first, const struct expr *second)
{
    return expr_call(an, op, type, expr_pair(an, first, second));
}

const struct expr *expr_null(struct analysis *an, struct sql_type type)
{
    return expr_make(an, (struct expr){.op = OP_NULL, .type = type});
}

const struct expr *expr_exact(struct analysis *an, struct sql_type type, int128 number)
{
    return expr_make(an, (struct expr){.op = OP_CONSTANT, .type = type, .number = number});
}

const struct expr *expr_integer(struct analysis *an, int128 value)
{
    if (value <= INT64_MIN || value > INT64_MAX)
        analysis_fail(an, FAULT_TYPE, "a constant does not fit in a BIGINT");
    bool small = value > INT32_MIN && value <= INT32_MAX;
    return expr_exact(an, (struct sql_type){SQL_TYPE_INTEGER, small ? 4 : 8, 0}, value);
}

const struct expr *expr_boolean(struct analysis *an, bool value)
{
    return expr_exact(an, TYPE_BOOLEAN, value);
}

const struct expr *expr_double(struct analysis *an, double value)
{
    if (!isfinite(value))
        analysis_fail(an, FAULT_TYPE, "a constant does not fit in a DOUBLE");
    return expr_make(an, (struct expr){.op = OP_CONSTANT, .type = TYPE_DOUBLE, .real = value});
}

const struct expr *expr_string(struct analysis *an, const char *text)
{
    analysis_spend(an, strlen(text) / 16);
    return expr_make(an, (struct expr){.op = OP_CONSTANT, .type = TYPE_STRING, .text = text});
}

const struct expr *expr_map(struct analysis *an, const struct expr *e,
                            const struct expr *(*map)(void *context, const struct expr *arg),
                            void *context)
{
    struct expr node = *e;
    bool changed = false;

    analysis_spend(an, 1 + e->args.count);
    for (size_t i = 0; i < e->args.count; i++) {
        const struct expr *arg = map(context, e->args.at[i]);
        if (!arg)
            return NULL;
        if (arg != e->args.at[i] && !changed) {
            node.args.at = memcpy(NEW_ARRAY(an, const struct expr *, e->args.count), e->args.at,
                                  e->args.count * sizeof *e->args.at);
            node.definition = NULL;
            changed = true;
        }
        if (changed)
            node.args.at[i] = arg;
    }
    return changed ? expr_make(an, node) : e;
}

bool expr_equal(const struct expr *a, const struct expr *b)
{
    if (a == b)
        return true;
    if (a->hash != b->hash || a->op != b->op || a->type.id != b->type.id ||
        a->type.scale != b->type.scale || a->args.count != b->args.count ||
        a->number != b->number || a->real != b->real || g_strcmp0(a->text, b->text) != 0 ||
        a->unit != b->unit || a->relation != b->relation || a->column != b->column ||
        a->window != b->window || (a->op == OP_CAST && a->type.precision != b->type.precision))
        return false;
    bool swapped = commutes(a) && expr_arg(a, 0)->hash != expr_arg(b, 0)->hash;
    for (size_t i = 0; i < a->args.count; i++)
        if (!expr_equal(expr_arg(a, i), expr_arg(b, swapped ? 1 - i : i)))
            return false;
    return true;
}

int expr_find(expr_list list, const struct expr *e)
{
    for (size_t i = 0; i < list.count; i++)
        if (expr_equal(list.at[i], e))
            return (int)i;
    return -1;
}

bool expr_is_strict(const struct expr *e)
{
    if (e->op == OP_COLUMN || e->op == OP_NULL)
        return true;
    if (e->op == OP_AND || e->op == OP_OR || e->op == OP_SAME || e->op == OP_IS_NULL ||
        e->op == OP_CASE || e->op == OP_COALESCE)
        return false;
    for (size_t i = 0; i < e->args.count; i++)
        if (expr_is_strict(expr_arg(e, i)))
            return true;
    return false;
}

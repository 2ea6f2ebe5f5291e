/* Expressions: literals, names, calls and subqueries. */
#include "policy/planner/bind/binder.h"

#include "policy/planner/bind/aggregate.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/number.h"

#include <glib.h>
#include <string.h>

bool syntax_any(const struct syntax *node, bool (*test)(const struct syntax *node))
{
    if (!node)
        return false;
    if (test(node))
        return true;
    for (size_t i = 0; i < node->args.count; i++) {
        /* CASE x WHEN ... shares x among its conditions; the first is enough to look at. */
        const struct syntax *arg = node->args.at[i];
        if (i && arg->kind == SYNTAX_CALL && strcmp(arg->text, "case =") == 0)
            arg = arg->args.at[1];
        if (syntax_any(arg, test))
            return true;
    }
    for (size_t i = 0; node->window && i < node->window->partition.count; i++)
        if (syntax_any(node->window->partition.at[i], test))
            return true;
    for (size_t i = 0; node->window && i < node->window->order.count; i++)
        if (syntax_any(node->window->order.at[i].key, test))
            return true;
    return false;
}

static const struct expr *bind_number(const struct binder *b, const char *text)
{
    const struct expr *number = number_parse(b->an, text);

    /* With an exponent, it is a decimal to StarRocks and a double to MySQL. */
    if (!number || (b->context->functions.portable && strpbrk(text, "eE")))
        analysis_fail(b->an, FAULT_TYPE, "the engines could read the number %.64s differently",
                      text);
    return number;
}

static const struct expr *bind_parameter(const struct binder *b, size_t position)
{
    struct analysis *an = b->an;

    if (position >= b->context->parameter_count)
        analysis_fail(an, FAULT_SYNTAX, "a ? has no value");
    const struct sql_parameter *parameter = &b->context->parameters[position];
    if (parameter->type == SQL_TYPE_NULL)
        return expr_null(an, (struct sql_type){SQL_TYPE_NULL, 0, 0});
    if (parameter->type == SQL_TYPE_OTHER ||
        !g_utf8_validate_len(parameter->text, parameter->len, NULL))
        analysis_fail(an, FAULT_TYPE, "parameter %zu is not a number, a date or text",
                      position + 1);

    const char *text = analysis_copy(an, parameter->text, parameter->len);
    switch (parameter->type) {
    case SQL_TYPE_STRING:
        return expr_string(an, text);
    case SQL_TYPE_DATE:
        return date_day(an, expr_string(an, text));
    case SQL_TYPE_DATETIME:
        return date_widen(an, expr_string(an, text));
    case SQL_TYPE_DOUBLE:
        return expr_double(an, g_ascii_strtod(text, NULL));
    case SQL_TYPE_FLOAT:
        analysis_fail(an, FAULT_TYPE, "parameter %zu is a FLOAT; bind a DOUBLE", position + 1);
    default:
        if (parameter->type == SQL_TYPE_DECIMAL && !strpbrk(text, ".eE"))
            text = analysis_printf(an, "%s.", text);
        return bind_number(b, text);
    }
}

/* In StarRocks a renamed column keeps its table's name, so that after `SELECT t.b AS a`, ORDER BY
 * may take t.a for b. */
static void refuse_renamed_column(struct select *s, const struct syntax_name *name,
                                  struct field *column)
{
    const char *last = name->parts[name->count - 1];

    for (size_t i = 0; i < s->items.count; i++) {
        struct field *item = s->items.at[i];
        if (item->item && item->item->kind == SYNTAX_NAME && item->item->name.count > 1 &&
            strcasecmp(item->name, last) == 0 &&
            !expr_equal(field_ungrouped(item), field_value(s->binder, column)))
            analysis_fail(s->binder->an, FAULT_NAME,
                          "%.128s is both a column and an alias; rename the alias", last);
    }
}

static const struct expr *bind_name(const struct scope *scope, const struct syntax_name *name,
                                    bool whole_key)
{
    struct binder *b = scope->select->binder;
    bool sees_aliases = scope->aliases != ALIASES_UNSEEN && name->count == 1;
    struct field *alias = sees_aliases ? field_find(b, scope->select->items, name) : NULL;

    if (alias && whole_key)
        return field_ungrouped(alias);

    struct field *column = field_find(b, scope->fields, name);
    if (scope->aliases == ALIASES_FIRST && name->count > 1 && column)
        refuse_renamed_column(scope->select, name, column);
    /* Inside an ORDER BY expression StarRocks takes the alias and MySQL the column; a setting turns
     * GROUP BY and HAVING round. */
    bool in_doubt = scope->aliases == ALIASES_FIRST || b->context->session->group_by_alias;
    if (alias && column && in_doubt && !expr_equal(field_ungrouped(alias), field_value(b, column)))
        analysis_fail(b->an, FAULT_NAME, "%.128s is both a column and an alias; rename the alias",
                      name->parts[0]);
    if (!alias && !column)
        analysis_fail(b->an, FAULT_NAME, "the name %.128s is unknown",
                      name->parts[name->count - 1]);
    return column ? field_value(b, column) : field_ungrouped(alias);
}

static void bind_all(const struct scope *scope, syntax_list nodes, expr_list *list)
{
    for (size_t i = 0; i < nodes.count; i++)
        LIST_ADD(scope->select->binder->an, *list, bind_expression(scope, nodes.at[i]));
}

static const struct expr *bind_window(const struct scope *scope, const struct syntax *call)
{
    const struct binder *b = scope->select->binder;
    const struct syntax_window *window = call->window;
    struct scope inside = *scope;
    expr_list args = {0}, keys = {0};

    inside.aliases = scope->aliases == ALIASES_UNSEEN ? ALIASES_UNSEEN : ALIASES_FIRST;
    bind_all(&inside, call->args, &args);
    bind_all(&inside, window->partition, &keys);
    for (size_t i = 0; i < window->order.count; i++) {
        const struct syntax_order *order = &window->order.at[i];
        if (order->nulls == NULLS_DEFAULT ? b->context->nulls_sort_high
                                          : (order->nulls == NULLS_FIRST) == order->descending)
            analysis_fail(b->an, FAULT_SYNTAX, "Kylin always sorts NULLs low in a window");
        LIST_ADD(b->an, keys, bind_expression(&inside, order->key));
    }
    if (call->distinct || b->context->functions.portable)
        analysis_fail(b->an, FAULT_FUNCTION, "this window function has no equal Kylin form");
    return aggregate_window(b->an, call->text, args, keys, window);
}

static const struct expr *bind_interval(const struct scope *scope, struct interval_call call)
{
    const struct binder *b = scope->select->binder;
    const struct syntax *amount = call.interval->args.at[0], *unit_name = call.interval->args.at[1];
    enum unit unit;

    if (b->context->functions.portable || unit_name->kind != SYNTAX_STRING ||
        !date_unit_named(unit_name->text, &unit))
        analysis_fail(b->an, FAULT_FUNCTION, "this INTERVAL has no equal Kylin form");
    const struct expr *count = amount->kind == SYNTAX_STRING ? bind_number(b, amount->text)
                                                             : bind_expression(scope, amount);
    return date_add(b->an, unit, bind_expression(scope, call.date),
                    number_times(b->an, number_whole(b->an, count), call.sign));
}

/* MySQL compares any other text than a column's by the connection's collation, which by default
 * ignores case and trailing spaces. */
static void refuse_collated(const struct binder *b, const struct expr *result, expr_list args)
{
    bool text = expr_is(result, SQL_TYPE_STRING), column = false;

    for (size_t i = 0; i < args.count; i++) {
        text |= expr_is(args.at[i], SQL_TYPE_STRING) && expr_is(result, SQL_TYPE_BOOLEAN);
        column |= args.at[i]->op == OP_COLUMN || op_is_aggregate(args.at[i]->op);
    }
    if (!b->context->session->starrocks && text && !op_is_aggregate(result->op) &&
        (!column || expr_is(result, SQL_TYPE_STRING)))
        analysis_fail(b->an, FAULT_FUNCTION, "computed text is translated for StarRocks only");
}

static const struct expr *bind_call(const struct scope *scope, const struct syntax *call)
{
    const struct binder *b = scope->select->binder;
    struct interval_call interval = function_interval(call);
    struct scope inside = *scope;

    if (call->window)
        return bind_window(scope, call);
    if (interval.date)
        return bind_interval(scope, interval);
    if (function_kind(call->text) == FUNCTION_AGGREGATE) {
        inside.aliases = ALIASES_UNSEEN;
        inside.joins_subqueries = NULL;
    }

    expr_list args = bind_arguments(&inside, call);
    const struct expr *result =
        function_call(b->an, &b->context->functions, call->text, args, call->distinct);
    refuse_collated(b, result, args);
    return result;
}

/* Joins a subquery of one column to the block, and returns that column. */
static const struct expr *join_subquery(const struct scope *scope, const struct syntax_query *query,
                                        bool distinct)
{
    struct binder *b = scope->select->binder;

    if (!scope->joins_subqueries)
        analysis_fail(b->an, FAULT_SYNTAX, "turnout has no Kylin form for a subquery there");
    struct bound inner = bind_seal(b, bind_query(b, query, scope->select->ctes));
    if (inner.fields.count != 1)
        analysis_fail(b->an, FAULT_SYNTAX, "a subquery has more than one column");

    const struct expr *value = field_value(b, inner.fields.at[0]);
    if (distinct) {
        inner.block = block_group(b->an, inner.block, expr_pair(b->an, value, NULL));
        value = block_lift(b->an, inner.block, value);
    }
    LIST_ADD(b->an, scope->joins_subqueries->relations, inner.block->relations.at[0]);
    return value;
}

static const struct expr *bind_subquery(const struct scope *scope, const struct syntax *node)
{
    const struct syntax_query *query = node->query;

    if (node->args.count || query->set != SET_NONE || query->group.count || query->having ||
        query->limit >= 0 || !bind_has_aggregate(query))
        analysis_fail(scope->select->binder->an, FAULT_SYNTAX,
                      "a subquery is taken only as one total, or as a plain IN filter");
    return join_subquery(scope, query, false);
}

static const struct expr *bind_node(const struct scope *scope, const struct syntax *node)
{
    const struct binder *b = scope->select->binder;

    switch (node->kind) {
    case SYNTAX_NAME:
        return bind_name(scope, &node->name, false);
    case SYNTAX_NULL:
        return expr_null(b->an, (struct sql_type){SQL_TYPE_NULL, 0, 0});
    case SYNTAX_BOOLEAN:
        return expr_boolean(b->an, node->text[0] == '1');
    case SYNTAX_NUMBER:
        return bind_number(b, node->text);
    case SYNTAX_STRING:
        return expr_string(b->an, node->text);
    case SYNTAX_PARAMETER:
        return bind_parameter(b, node->parameter);
    case SYNTAX_CALL:
        return bind_call(scope, node);
    case SYNTAX_SUBQUERY:
        return bind_subquery(scope, node);
    default:
        analysis_fail(b->an, FAULT_PARSE, "a * stands inside an expression");
    }
}

const struct expr *bind_expression(const struct scope *scope, const struct syntax *node)
{
    struct binder *b = scope->select->binder;

    /* A name can lead on into the expressions of a derived table, and those into the next. */
    if (++b->depth > EXPR_MAX_DEPTH)
        analysis_fail(b->an, FAULT_COMPLEX, "an expression nests more than %d deep",
                      EXPR_MAX_DEPTH);
    const struct expr *e = bind_node(scope, node);
    b->depth--;
    return e;
}

const struct expr *bind_order_key(const struct scope *scope, const struct syntax *key)
{
    return key->kind == SYNTAX_NAME ? bind_name(scope, &key->name, true)
                                    : bind_expression(scope, key);
}

void bind_filter(const struct scope *scope, const struct syntax *condition)
{
    struct analysis *an = scope->select->binder->an;
    struct block *block = scope->joins_subqueries;
    const struct expr *e;

    if (condition->kind == SYNTAX_CALL && strcmp(condition->text, "and") == 0) {
        for (size_t i = 0; i < condition->args.count; i++)
            bind_filter(scope, condition->args.at[i]);
        return;
    }
    if (condition->kind == SYNTAX_SUBQUERY && condition->args.count) {
        const struct expr *value = bind_expression(scope, condition->args.at[0]);
        const struct expr *item = join_subquery(scope, condition->query, true);
        /* A conversion could make two distinct items equal, and the join would then repeat rows. */
        if (value->type.id != item->type.id || !item->has_column)
            analysis_fail(an, FAULT_TYPE, "an IN subquery gives another type than it is asked for");
        e = logic_compare(an, OP_EQ, value, item);
    } else {
        e = logic_condition(an, bind_expression(scope, condition));
    }
    if (block == scope->select->groups)
        e = block_lift(an, block, e);
    if (e->has_aggregate || e->has_window)
        analysis_fail(an, FAULT_SYNTAX, "a filter has an aggregate or window function in it");
    conditions_add(an, &block->filter, e);
}

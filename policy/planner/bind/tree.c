#include "policy/planner/bind/tree.h"

#include "policy/planner/bind/functions.h"

#include <glib.h>
#include <stdarg.h>
#include <string.h>

static unsigned own_traits(const struct node *node)
{
    switch (node->kind) {
    case NODE_LITERAL:
        return node->literal == SYNTAX_PARAMETER ? HAS_PARAMETER : 0;
    case NODE_CONSTANT:
        return 0;
    case NODE_SUBQUERY:
        return HAS_SUBQUERY;
    case NODE_CALL:
        break;
    default:
        return HAS_NAME;
    }
    if (node->window)
        return HAS_WINDOW;
    enum function_kind kind = function_kind(node->text);
    return kind == FUNCTION_AGGREGATE ? HAS_AGGREGATE
           : kind == FUNCTION_UNKNOWN ? HAS_UNKNOWN_CALL
                                      : 0;
}

struct node *node_make(struct analysis *an, struct node node)
{
    struct node *made = NEW(an, struct node);

    node.has = own_traits(&node);
    node.size = node.depth = 1;
    for (size_t i = 0; i < node.args.count; i++) {
        node.has |= node.args.at[i]->has;
        node.size += node.args.at[i]->size;
        node.depth = MAX(node.depth, node.args.at[i]->depth + 1);
    }
    expr_check_limits(an, node.size, node.depth);
    *made = node;
    return made;
}

struct node *node_literal(struct analysis *an, enum syntax_kind kind, const char *text)
{
    return node_make(an, (struct node){.kind = NODE_LITERAL, .literal = kind, .text = text});
}

struct node *node_column(struct analysis *an, struct from *from, size_t column)
{
    return node_make(an, (struct node){.kind = NODE_COLUMN, .from = from, .column = column});
}

struct node *node_unresolved(struct analysis *an, enum fault fault, const char *format, ...)
{
    struct error why;
    va_list args;

    va_start(args, format);
    error_vset(&why, format, args);
    va_end(args);
    const char *text = analysis_copy(an, why.text, strlen(why.text));
    return node_make(an, (struct node){.kind = NODE_UNRESOLVED, .fault = fault, .text = text});
}

struct node *node_call(struct analysis *an, const char *name, struct node *a, struct node *b,
                       struct node *c)
{
    struct node call = {.kind = NODE_CALL, .text = name}, *args[] = {a, b, c};

    for (size_t i = 0; i < COUNT_OF(args) && args[i]; i++)
        LIST_ADD(an, call.args, args[i]);
    return node_make(an, call);
}

static struct node *as_operator(struct analysis *an, struct node *call)
{
    char *symbol = analysis_copy(an, call->text, strlen(call->text));

    for (char *c = symbol; *c; c++)
        *c = g_ascii_toupper(*c);
    call->notation.symbol = symbol;
    return call;
}

struct node *node_operator(struct analysis *an, const char *name, struct node *a, struct node *b)
{
    return as_operator(an, node_call(an, name, a, b, NULL));
}

struct node *node_cast(struct analysis *an, struct node *value, const char *type)
{
    struct node *name = node_literal(an, SYNTAX_STRING, type);

    name->notation.keyword = true;
    return node_call(an, "cast", value, name, NULL);
}

struct node *node_join(struct analysis *an, const char *and_or, node_list terms)
{
    if (terms.count < 2)
        return terms.count ? terms.at[0] : NULL;
    return as_operator(
        an, node_make(an, (struct node){.kind = NODE_CALL, .text = and_or, .args = terms}));
}

void node_add_terms(struct analysis *an, node_list *terms, struct node *condition)
{
    if (condition && node_is(condition, "and") && condition->notation.symbol)
        for (size_t i = 0; i < condition->args.count; i++)
            node_add_terms(an, terms, condition->args.at[i]);
    else if (condition)
        LIST_ADD(an, *terms, condition);
}

struct node *node_map(struct analysis *an, struct node *node, node_mapper *map, void *context)
{
    struct node copy = *node;
    bool changed = false;

    copy.args = (node_list){0};
    analysis_spend(an, 1);
    for (size_t i = 0; i < node->args.count; i++) {
        LIST_ADD(an, copy.args, map(context, node->args.at[i]));
        changed |= copy.args.at[i] != node->args.at[i];
    }
    copy.value = NULL;
    copy.view = NULL;
    copy.opaque = false;
    return changed ? node_make(an, copy) : node;
}

static bool same_text(const struct node *a, const struct node *b)
{
    if (a->kind == NODE_FOREIGN || (a->notation.keyword && b->notation.keyword))
        return g_ascii_strcasecmp(a->text, b->text) == 0;
    return g_strcmp0(a->text, b->text) == 0;
}

bool node_equal(struct analysis *an, const struct node *a, const struct node *b)
{
    analysis_spend(an, 1);
    if (a == b)
        return true;
    if (a->kind != b->kind || a->size != b->size || a->args.count != b->args.count ||
        a->literal != b->literal || a->column != b->column || a->from != b->from ||
        a->query != b->query || a->window != b->window || a->distinct != b->distinct ||
        a->kind == NODE_UNRESOLVED || g_strcmp0(a->notation.symbol, b->notation.symbol) != 0 ||
        !same_text(a, b) || (a->kind == NODE_CONSTANT && !expr_equal(a->value, b->value)))
        return false;
    for (size_t i = 0; i < a->args.count; i++)
        if (!node_equal(an, a->args.at[i], b->args.at[i]))
            return false;
    return true;
}

bool node_is(const struct node *node, const char *name)
{
    return node->kind == NODE_CALL && !node->window && strcmp(node->text, name) == 0;
}

bool node_is_one_of(const struct node *node, const char *const *names)
{
    return node->kind == NODE_CALL && !node->window && !node->distinct &&
           g_strv_contains(names, node->text);
}

bool node_is_aggregate(const struct node *node)
{
    return node->has & HAS_AGGREGATE && own_traits(node) == HAS_AGGREGATE;
}

void node_refuse(struct analysis *an, const struct node *node)
{
    analysis_fail(an, node->fault, "%s", node->text);
}

struct from *from_join(struct analysis *an, enum join_kind join, struct from *left,
                       struct from *right, struct node *on)
{
    struct from *from = NEW(an, struct from);

    *from = (struct from){.join = join, .left = left, .right = right, .on = on};
    return from;
}

bool from_is_open(const struct from *from)
{
    for (size_t i = 0; from->query && i < from->query->items.count; i++)
        if (from->query->items.at[i]->value->kind == NODE_STAR)
            return true;
    return !from->query && !from->table;
}

unsigned query_has(const struct query *query)
{
    unsigned has = query->having ? query->having->has : 0;

    for (size_t i = 0; !query->set && i < query->items.count; i++)
        has |= query->items.at[i]->value->has;
    for (size_t i = 0; i < query->order.count; i++)
        has |= query->order.at[i].key->has;
    return has;
}

size_t query_position(const struct query *query, const struct node *key)
{
    guint64 position;

    return key->literal == SYNTAX_NUMBER && query->items.count &&
                   g_ascii_string_to_unsigned(key->text, 10, 1, query->items.count, &position, NULL)
               ? position - 1
               : SIZE_MAX;
}

static void list_from(struct analysis *an, struct from *from, from_list *tables, node_list *ons)
{
    if (from && from->left) {
        list_from(an, from->left, tables, ons);
        list_from(an, from->right, tables, ons);
        if (ons && from->on)
            LIST_ADD(an, *ons, from->on);
    } else if (from && tables) {
        LIST_ADD(an, *tables, from);
    }
}

from_list query_tables(struct analysis *an, const struct query *query)
{
    from_list tables = {0};

    list_from(an, query->from, &tables, NULL);
    return tables;
}

node_list query_expressions(struct analysis *an, const struct query *query)
{
    node_list all = {0};

    for (size_t i = 0; !query->set && i < query->items.count; i++)
        LIST_ADD(an, all, query->items.at[i]->value);
    list_from(an, query->from, NULL, &all);
    if (query->where)
        LIST_ADD(an, all, query->where);
    for (size_t i = 0; i < query->group.count; i++)
        LIST_ADD(an, all, query->group.at[i]);
    if (query->having)
        LIST_ADD(an, all, query->having);
    for (size_t i = 0; i < query->order.count; i++)
        LIST_ADD(an, all, query->order.at[i].key);
    return all;
}

static void list_subqueries(struct analysis *an, node_list nodes, query_list *queries)
{
    analysis_spend(an, nodes.count);
    for (size_t i = 0; i < nodes.count; i++) {
        if (nodes.at[i]->query)
            LIST_ADD(an, *queries, nodes.at[i]->query);
        if (nodes.at[i]->has & HAS_SUBQUERY)
            list_subqueries(an, nodes.at[i]->args, queries);
    }
}

query_list query_children(struct analysis *an, const struct query *query)
{
    from_list tables = query_tables(an, query);
    query_list children = {0};

    if (query->set) {
        LIST_ADD(an, children, query->left);
        LIST_ADD(an, children, query->right);
    }
    list_subqueries(an, query_expressions(an, query), &children);
    for (size_t i = 0; i < tables.count; i++)
        if (tables.at[i]->query)
            LIST_ADD(an, children, tables.at[i]->query);
    return children;
}

bool query_list_has(struct analysis *an, query_list list, const struct query *query)
{
    analysis_spend(an, list.count);
    for (size_t i = 0; i < list.count; i++)
        if (list.at[i] == query)
            return true;
    return false;
}

void query_walk(struct analysis *an, struct query *root,
                void (*visit)(void *context, struct query *query), void *context)
{
    query_list all = {0};

    LIST_ADD(an, all, root);
    for (size_t next = 0; next < all.count; next++) {
        visit(context, all.at[next]);
        query_list children = query_children(an, all.at[next]);
        for (size_t i = 0; i < children.count; i++)
            if (!query_list_has(an, all, children.at[i]))
                LIST_ADD(an, all, children.at[i]);
    }
}

static struct node *map_optional(struct node *node, node_mapper *map, void *context)
{
    return node && map ? map(context, node) : node;
}

struct query *query_map(struct analysis *an, const struct query *query, node_mapper *map,
                        void *context)
{
    struct query *copy = NEW(an, struct query);

    *copy = *query;
    copy->items.count = copy->group.count = copy->order.count = 0;
    for (size_t i = 0; i < query->items.count; i++) {
        struct item *item = NEW(an, struct item);
        *item = *query->items.at[i];
        item->value = map_optional(item->value, map, context);
        LIST_ADD(an, copy->items, item);
    }
    copy->where = map_optional(query->where, map, context);
    for (size_t i = 0; i < query->group.count; i++)
        LIST_ADD(an, copy->group, map_optional(query->group.at[i], map, context));
    copy->having = map_optional(query->having, map, context);
    for (size_t i = 0; i < query->order.count; i++) {
        struct sort_key key = query->order.at[i];
        key.key = map_optional(key.key, map, context);
        LIST_ADD(an, copy->order, key);
    }
    return copy;
}

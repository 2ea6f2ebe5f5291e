/* SELECT and UNION: the select list, grouping, DISTINCT, ORDER BY and LIMIT. */
#include "policy/planner/bind/binder.h"

#include "policy/planner/bind/date.h"
#include "policy/planner/bind/logic.h"

#include <stdlib.h>

bool bind_is_aggregate(const struct syntax *node)
{
    return node->kind == SYNTAX_CALL && !node->window &&
           function_kind(node->text) == FUNCTION_AGGREGATE;
}

static bool is_window(const struct syntax *node)
{
    return node->window;
}

/* An item with one of these changes the query's rows even if nothing uses it: an unknown function
 * could be an aggregate, and a subquery is a join. */
static bool must_be_bound(const struct syntax *node)
{
    return node->kind == SYNTAX_SUBQUERY || (node->kind == SYNTAX_CALL && !node->window &&
                                             function_kind(node->text) == FUNCTION_UNKNOWN);
}

static bool query_has(const struct syntax_query *query, bool (*test)(const struct syntax *node))
{
    for (size_t i = 0; i < query->items.count; i++)
        if (syntax_any(query->items.at[i].value, test))
            return true;
    for (size_t i = 0; i < query->order.count; i++)
        if (syntax_any(query->order.at[i].key, test))
            return true;
    return syntax_any(query->having, test);
}

bool bind_has_aggregate(const struct syntax_query *query)
{
    return query_has(query, bind_is_aggregate);
}

static void add_item(struct select *s, const char *name, const struct syntax *value,
                     struct field *inner)
{
    struct analysis *an = s->binder->an;
    struct field *item = NEW(an, struct field);

    if (s->items.count == BIND_MAX_COLUMNS)
        analysis_fail(an, FAULT_COMPLEX, "a query has more than %d columns", BIND_MAX_COLUMNS);
    *item = (struct field){.name = name, .select = s, .item = value, .inner = inner};
    LIST_ADD(an, s->items, item);
}

static void add_star(struct select *s, const struct syntax_name *table)
{
    size_t before = s->items.count;

    if (s->has_using && !table->count)
        analysis_fail(s->binder->an, FAULT_SYNTAX,
                      "releases of StarRocks differ on the columns of * over USING");
    for (size_t i = 0; i < s->source.count; i++)
        if (field_is_in(s->source.at[i], table, table->count))
            add_item(s, s->source.at[i]->name, NULL, s->source.at[i]);
    if (s->items.count == before)
        analysis_fail(s->binder->an, FAULT_NAME, "the table in front of .* is unknown");
}

static void add_items(struct select *s, const struct syntax_query *query)
{
    for (size_t i = 0; i < query->items.count; i++) {
        const struct syntax *value = query->items.at[i].value;
        const char *name = query->items.at[i].alias;
        if (!name && value->kind == SYNTAX_NAME)
            name = value->name.parts[value->name.count - 1];
        if (value->kind == SYNTAX_STAR)
            add_star(s, &value->name);
        else
            add_item(s, name, value, NULL);
    }
}

/* A key of GROUP BY or ORDER BY, which may be the position of an item. */
static const struct expr *bind_key(const struct scope *scope, const struct syntax *key)
{
    struct select *s = scope->select;
    struct analysis *an = s->binder->an;

    if (key->kind == SYNTAX_NUMBER) {
        char *end;
        unsigned long position = strtoul(key->text, &end, 10);
        if (*end || position < 1 || position > s->items.count)
            analysis_fail(an, FAULT_NAME, "position %.32s is not in the select list", key->text);
        return field_ungrouped(s->items.at[position - 1]);
    }
    const struct expr *e =
        scope->aliases == ALIASES_FIRST ? bind_order_key(scope, key) : bind_expression(scope, key);
    /* StarRocks may take +1, a parameter, or an alias of a number for a position too. */
    if (e->op == OP_CONSTANT && expr_is(e, SQL_TYPE_INTEGER) && key->kind != SYNTAX_NAME)
        analysis_fail(an, FAULT_SYNTAX, "a computed number stands where a position could");
    return e;
}

static void bind_groups(struct select *s, const struct syntax_query *query)
{
    struct scope scope = {s, s->source, ALIASES_LAST, NULL};
    expr_list keys = {0};

    for (size_t i = 0; i < query->group.count; i++)
        LIST_ADD(s->binder->an, keys, bind_key(&scope, query->group.at[i]));
    s->groups = block_group(s->binder->an, s->rows, keys);
    scope.joins_subqueries = s->groups;
    if (query->having)
        bind_filter(&scope, query->having);
}

/* Groups by every column. */
static struct bound make_distinct(struct binder *b, struct bound rows)
{
    expr_list keys = {0};
    struct bound result = {0};

    for (size_t i = 0; i < rows.fields.count; i++)
        LIST_ADD(b->an, keys, field_value(b, rows.fields.at[i]));
    result.block = block_group(b->an, rows.block, keys);
    for (size_t i = 0; i < rows.fields.count; i++) {
        struct field *field = field_over(b->an, rows.fields.at[i], NULL);
        field->value = block_lift(b->an, result.block, keys.at[i]);
        LIST_ADD(b->an, result.fields, field);
    }
    return result;
}

static struct bound finish(struct select *s, const struct syntax_query *query, bool distinct)
{
    struct binder *b = s->binder;
    struct scope scope = {s, s->source, ALIASES_FIRST, NULL};
    struct bound result = {s->groups ? s->groups : s->rows, s->items, query_has(query, is_window)};

    if (distinct)
        result = make_distinct(b, result);
    for (size_t i = 0; i < query->order.count; i++) {
        const struct syntax_order *written = &query->order.at[i];
        struct order order = {bind_key(&scope, written->key), written->descending,
                              written->nulls == NULLS_FIRST};
        if (written->nulls == NULLS_DEFAULT)
            order.nulls_first = order.descending == b->context->nulls_sort_high;
        if (s->groups)
            order.key = block_lift(b->an, s->groups, order.key);
        if (distinct)
            order.key = block_lift(b->an, result.block, order.key);
        order.key = logic_plain(b->an, order.key);
        if (order.key->has_column || order.key->has_window)
            LIST_ADD(b->an, result.block->order, order);
    }
    if (query->limit == 0)
        analysis_fail(b->an, FAULT_SYNTAX, "with LIMIT 0 there is nothing to read");
    if (query->offset && !query->order.count)
        analysis_fail(b->an, FAULT_SYNTAX, "without ORDER BY, each engine would skip other rows");
    result.block->limit = query->limit;
    result.block->offset = query->offset;
    return result;
}

static struct bound bind_select(struct select *s, const struct syntax_query *query)
{
    struct binder *b = s->binder;

    s->rows = block_new(b->an);
    if (query->from)
        s->source = bind_from(s, query->from);
    if (query->where)
        bind_filter(&(struct scope){s, s->source, ALIASES_UNSEEN, s->rows}, query->where);
    add_items(s, query);
    if (query->group.count || bind_has_aggregate(query))
        bind_groups(s, query);
    else if (query->having)
        analysis_fail(b->an, FAULT_SYNTAX, "HAVING stands without an aggregate; use WHERE");
    for (size_t i = 0; i < s->items.count; i++)
        if (syntax_any(s->items.at[i]->item, must_be_bound))
            field_value(b, s->items.at[i]);
    /* Without FROM, the one row is that of the subqueries, which are totals. */
    if (!s->rows->relations.count || (!query->from && query->where))
        analysis_fail(b->an, FAULT_TABLE, "a query reads no table");
    return finish(s, query, query->distinct);
}

typedef LIST(struct bound) bound_list;

/* The operands of a run of UNIONs, as far as duplicates may be left in them. */
static void bind_branches(struct select *s, const struct syntax_query *query, bool distinct,
                          bound_list *branches)
{
    const struct syntax_query *sides[] = {query->left, query->right};

    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const struct syntax_query *side = sides[i];
        if ((side->set == SET_UNION_ALL || (side->set == SET_UNION && distinct)) &&
            side->limit < 0 && !side->ctes.count) {
            bind_branches(s, side, distinct, branches);
            continue;
        }
        struct bound branch = bind_query(s->binder, side, s->ctes);
        if (branch.block->limit >= 0)
            branch = bind_seal(s->binder, branch);
        branch.block->order.count = 0;
        LIST_ADD(s->binder->an, *branches, branch);
    }
}

/* Gives every branch its next output, and returns how to read it from above. */
static const struct expr *unite_column(struct binder *b, bound_list branches,
                                       const struct relation *united)
{
    size_t column = united->block->outputs.count;
    expr_list values = {0};

    for (size_t i = 0; i < branches.count; i++)
        LIST_ADD(b->an, values, field_value(b, branches.at[i].fields.at[column]));
    struct expr sample = {.op = OP_NULL, .type = logic_unify(b->an, values)};
    bool widened = sample.type.id == SQL_TYPE_DATETIME && date_narrow_all(b->an, values);
    for (size_t i = 0; i < branches.count; i++) {
        LIST_ADD(b->an, branches.at[i].block->outputs, values.at[i]);
        sample.rounded |= values.at[i]->rounded;
    }
    sample.type = widened ? TYPE_DATE : sample.type;
    LIST_ADD(b->an, united->block->outputs, expr_make(b->an, sample));
    const struct expr *value = relation_column(b->an, united, column);
    return widened ? date_widen(b->an, value) : value;
}

static struct bound bind_union(struct select *s, const struct syntax_query *query)
{
    struct binder *b = s->binder;
    struct block *all = block_new(b->an);
    bound_list branches = {0};

    if (query->set == SET_OTHER || (query->set == SET_UNION && b->context->functions.portable))
        analysis_fail(b->an, FAULT_SYNTAX, "turnout has no Kylin form for this set operation");
    bind_branches(s, query, query->set == SET_UNION, &branches);
    field_list first = branches.at[0].fields;
    for (size_t i = 0; i < branches.count; i++) {
        if (branches.at[i].fields.count != first.count)
            analysis_fail(b->an, FAULT_SYNTAX, "the sides of a UNION differ in their columns");
        LIST_ADD(b->an, all->branches, branches.at[i].block);
    }
    s->rows = block_over(b->an, all);
    for (size_t i = 0; i < first.count; i++) {
        struct field *field = field_over(b->an, first.at[i], NULL);
        field->value = unite_column(b, branches, s->rows->relations.at[0]);
        if (b->context->functions.portable && expr_is(field->value, SQL_TYPE_STRING))
            analysis_fail(b->an, FAULT_TYPE, "text in a UNION is translated for StarRocks only");
        LIST_ADD(b->an, s->source, field);
        add_item(s, field->name, NULL, field);
    }
    return finish(s, query, query->set == SET_UNION);
}

struct bound bind_query(struct binder *b, const struct syntax_query *query,
                        const struct cte_scope *ctes)
{
    struct select *s = NEW(b->an, struct select);

    if (++b->queries > BIND_MAX_QUERIES)
        analysis_fail(b->an, FAULT_COMPLEX, "the statement has more than %d queries in it",
                      BIND_MAX_QUERIES);
    *s = (struct select){.binder = b, .ctes = ctes};
    for (size_t i = 0; i < query->ctes.count; i++) {
        struct cte_scope *scope = NEW(b->an, struct cte_scope);
        *scope = (struct cte_scope){&query->ctes.at[i], s->ctes};
        s->ctes = scope;
    }
    return query->set == SET_NONE ? bind_select(s, query) : bind_union(s, query);
}

struct bound bind_seal(struct binder *b, struct bound inner)
{
    struct bound outer = {.block = block_over(b->an, inner.block)};

    /* StarRocks drops the order of a derived table that has no LIMIT. */
    if (inner.block->limit < 0)
        inner.block->order.count = 0;
    for (size_t i = 0; i < inner.fields.count; i++)
        LIST_ADD(b->an, outer.fields,
                 field_over(b->an, inner.fields.at[i], outer.block->relations.at[0]));
    return outer;
}

struct block *bind_statement(struct analysis *an, const struct bind_context *context,
                             const struct syntax_query *query)
{
    struct binder b = {.an = an, .context = context};
    struct bound top = bind_query(&b, query, NULL);

    for (size_t i = 0; i < top.fields.count; i++)
        LIST_ADD(an, top.block->outputs, field_value(&b, top.fields.at[i]));
    return top.block;
}

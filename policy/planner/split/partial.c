#include "policy/planner/split/partial.h"

#include "policy/planner/split/grain.h"

#include <stdlib.h>
#include <string.h>

struct maker {
    struct analysis *an;
    const struct syntax_query *query;
    struct scope scope;
    field_list aliases; /* one for each item */
    struct grain grain;
    struct partial *partial;
    bool groups_are_keys; /* so far, each key of GROUP BY is one key of the aggregate */
};

static void list_aliases(struct maker *m)
{
    for (size_t i = 0; i < m->query->items.count; i++) {
        const struct syntax_item *item = &m->query->items.at[i];
        const struct syntax_name *name = &item->value->name;
        struct field *alias = NEW(m->an, struct field);
        bool implied = !item->alias && item->value->kind == SYNTAX_NAME;
        *alias = (struct field){.name = implied ? name->parts[name->count - 1] : item->alias,
                                .item = item->value};
        LIST_ADD(m->an, m->aliases, alias);
    }
}

static const struct field *find_column(const struct maker *m, const struct syntax *node)
{
    return node->kind == SYNTAX_NAME
               ? field_find(m->scope.select->binder, m->scope.fields, &node->name)
               : NULL;
}

/* The item that goes by the last part of this name, or NULL. */
static const struct syntax *find_item(const struct maker *m, const struct syntax *node)
{
    if (node->kind != SYNTAX_NAME)
        return NULL;
    struct syntax_name last = {{node->name.parts[node->name.count - 1]}, 1};
    for (size_t i = 0; i < m->aliases.count; i++)
        if (field_find(m->scope.select->binder, (field_list){&m->aliases.at[i], 1}, &last))
            return m->aliases.at[i]->item;
    return NULL;
}

/* Where StarRocks may take a name for an alias, it must not be another column's too. In ORDER BY,
 * an aggregate's arguments are always columns. */
static void refuse_shadowed(const struct maker *m, const struct syntax *node, bool ordering)
{
    const struct syntax *item = find_item(m, node);
    const struct syntax_window *window = node->window;

    analysis_spend(m->an, 1);
    if (item && (node->name.count == 1 || item->kind == SYNTAX_NAME) && find_column(m, node) &&
        find_column(m, node) != find_column(m, item))
        analysis_fail(m->an, FAULT_NAME, "a name is both a column and an alias");
    if (ordering && node->kind == SYNTAX_CALL && !window &&
        function_kind(node->text) == FUNCTION_AGGREGATE)
        return;
    for (size_t i = 0; i < node->args.count; i++)
        refuse_shadowed(m, node->args.at[i], ordering);
    for (size_t i = 0; window && i < window->partition.count; i++)
        refuse_shadowed(m, window->partition.at[i], ordering);
    for (size_t i = 0; window && i < window->order.count; i++)
        refuse_shadowed(m, window->order.at[i].key, ordering);
}

static void add_group(struct maker *m, const struct syntax *node, edit_list *edits)
{
    struct span span = span_of(m->grain.rewrite->spans, node);
    size_t before = edits->count;

    grain_edit(&m->grain, &m->scope, node, GRAIN_OF_GROUPING, edits);
    for (size_t i = before; i < edits->count; i++) {
        const struct edit *edit = &edits->at[i];
        m->groups_are_keys &= edit->span.first == span.first && edit->span.last == span.last &&
                              strncmp(edit->text, REWRITE_PREFIX, strlen(REWRITE_PREFIX)) == 0;
    }
}

/* The items that a key of GROUP BY reads by their aliases are grouped too. */
static void add_aliased_groups(struct maker *m, const struct syntax *node, bool whole)
{
    const struct syntax *item = node->name.count == 1 ? find_item(m, node) : NULL;

    analysis_spend(m->an, 1);
    if (item && !find_column(m, node)) {
        add_group(m, item, &(edit_list){0});
        m->groups_are_keys &= whole;
    }
    for (size_t i = 0; i < node->args.count; i++)
        add_aliased_groups(m, node->args.at[i], false);
}

static void edit_groups(struct maker *m, bool by_every_item)
{
    const struct syntax_query *query = m->query;

    for (size_t i = 0; by_every_item && i < query->items.count; i++)
        add_group(m, query->items.at[i].value, &(edit_list){0});
    for (size_t i = 0; i < query->group.count; i++) {
        const struct syntax *key = query->group.at[i];
        size_t position = key->kind == SYNTAX_NUMBER ? strtoul(key->text, NULL, 10) : 0;
        if (m->scope.select->binder->context->session->group_by_alias)
            refuse_shadowed(m, key, false);
        if (position && position <= query->items.count)
            add_group(m, query->items.at[position - 1].value, &(edit_list){0});
        add_aliased_groups(m, key, true);
        add_group(m, key, &m->partial->edits);
    }
}

static void edit_item(struct maker *m, const struct syntax_item *item, const char *name)
{
    const struct spans *spans = m->grain.rewrite->spans;
    edit_list *edits = &m->partial->edits;
    size_t before = edits->count;

    grain_edit(&m->grain, &m->scope, item->value, GRAIN_OF_GROUPS, edits);
    if (item->alias || !name || edits->count == before)
        return;
    struct edit *edit = &edits->at[before];
    edit->span = span_with_brackets(spans, edit->span);
    edit->text = analysis_printf(m->an, "%s AS %s", edit->text, rewrite_quote(m->an, name));
}

static void edit_results(struct maker *m)
{
    const struct syntax_query *query = m->query;
    edit_list *edits = &m->partial->edits;

    for (size_t i = 0; i < m->aliases.count; i++)
        edit_item(m, &query->items.at[i], m->aliases.at[i]->name);
    if (query->having && m->scope.select->binder->context->session->group_by_alias)
        refuse_shadowed(m, query->having, false);
    if (query->having)
        grain_edit(&m->grain, &m->scope, query->having, GRAIN_OF_GROUPS, edits);
    for (size_t i = 0; i < query->order.count; i++) {
        const struct syntax *key = query->order.at[i].key;
        if (key->name.count == 1 && find_item(m, key))
            continue;
        refuse_shadowed(m, key, true);
        grain_edit(&m->grain, &m->scope, key, GRAIN_OF_GROUPS, edits);
    }
}

static bool is_plain(const struct expr *e)
{
    if (e->op == OP_CONSTANT)
        return !expr_is(e, SQL_TYPE_STRING);
    for (size_t i = 0; i < e->args.count; i++)
        if (!is_plain(expr_arg(e, i)))
            return false;
    return e->op <= OP_IN;
}

/* The condition over the tables, or NULL if it is StarRocks' to apply. */
static const char *push_down(struct maker *m, const struct flat_condition *c)
{
    struct grain *g = &m->grain;

    if (!c->node)
        return analysis_printf(m->an, "%s = %s", grain_field_over_tables(g, c->left),
                               grain_field_over_tables(g, c->right));
    const struct expr *e = grain_bind(&c->scope, c->node);
    if (!e || !e->has_column || e->has_aggregate || e->has_window || (g->plain && !is_plain(e)))
        return NULL;
    m->partial->filtered |= e->op != OP_EQ || !expr_arg(e, 1)->has_column;
    return analysis_printf(m->an, "(%s)", grain_over_tables(g, &c->scope, c->node));
}

static const char *keep_above(struct maker *m, const struct flat_condition *c)
{
    if (!c->node)
        analysis_fail(m->an, FAULT_SYNTAX, "a foreign source is joined with USING");
    return analysis_printf(m->an, "(%s)", grain_text(&m->grain, &c->scope, c->node, GRAIN_OF_ROWS));
}

static const char *table_name(struct maker *m, const struct relation *relation)
{
    const struct source_table *table = relation->table;

    return analysis_printf(m->an, "%s.%s.%s AS %s", rewrite_quote(m->an, table->catalog),
                           rewrite_quote(m->an, table->database), rewrite_quote(m->an, table->name),
                           grain_table_alias(m->an, m->grain.flat, relation));
}

static const char *quote_all(struct analysis *an, const char *const *names, size_t count,
                             const char *separator)
{
    name_list quoted = {0};

    for (size_t i = 0; i < count; i++)
        LIST_ADD(an, quoted, rewrite_quote(an, names[i]));
    return rewrite_join(an, quoted, separator);
}

static const char *foreign_name(struct maker *m, const struct syntax_from *from)
{
    const struct rewrite *r = m->grain.rewrite;
    name_list columns = from->column_names;
    const char *text = from->query
                           ? rewrite_copy(r, span_of_derived(r->spans, from), (edit_list){0})
                           : quote_all(m->an, from->table.parts, from->table.count, ".");

    if (from->alias)
        text = analysis_printf(m->an, "%s AS %s", text, rewrite_quote(m->an, from->alias));
    return columns.count ? analysis_printf(m->an, "%s (%s)", text,
                                           quote_all(m->an, columns.at, columns.count, ", "))
                         : text;
}

static const char *join(struct maker *m, const struct flat_source *source, const char *name)
{
    name_list on = {0};

    for (size_t i = 0; i < source->on.count; i++) {
        const char *condition = (source->relation ? push_down : keep_above)(m, &source->on.at[i]);
        if (!condition)
            analysis_fail(m->an, FAULT_SYNTAX, "a LEFT JOIN is not one that a model could have");
        LIST_ADD(m->an, on, condition);
    }
    return source->left ? analysis_printf(m->an, " LEFT JOIN %s ON %s", name,
                                          rewrite_join(m->an, on, " AND "))
                        : analysis_printf(m->an, " CROSS JOIN %s", name);
}

/* Shares the sources and conditions out between the aggregate and the SELECT above it. Returns the
 * aggregate's tables, with no joins. */
static const char *share_rows(struct maker *m)
{
    const struct flat *flat = m->grain.flat;
    name_list names = {0}, below = {0}, above = {0}, filter = {0};

    for (size_t i = 0; i < flat->sources.count; i++) {
        const struct flat_source *source = flat->sources.at[i];
        if (!source->relation) {
            LIST_ADD(m->an, above, join(m, source, foreign_name(m, source->from)));
            continue;
        }
        if (source->left && !names.count)
            analysis_fail(m->an, FAULT_SYNTAX,
                          "the model's tables are the optional side of a join");
        LIST_ADD(m->an, names, table_name(m, source->relation));
        LIST_ADD(m->an, below, below.count ? join(m, source, names.at[below.count]) : names.at[0]);
    }
    for (size_t i = 0; i < flat->filter.count; i++) {
        const char *pushed = push_down(m, &flat->filter.at[i]);
        if (pushed)
            LIST_ADD(m->an, m->partial->conditions, pushed);
        else
            LIST_ADD(m->an, filter, keep_above(m, &flat->filter.at[i]));
    }
    m->partial->tables = rewrite_join(m->an, below, "");
    m->partial->remainder =
        analysis_printf(m->an, "%s%s%s", rewrite_join(m->an, above, ""),
                        filter.count ? " WHERE " : "", rewrite_join(m->an, filter, " AND "));
    return rewrite_join(m->an, names, " CROSS JOIN ");
}

static void describe_aggregate(struct maker *m, const char *unjoined)
{
    struct partial *p = m->partial;
    name_list positions = {0};

    if (!m->grain.columns.count)
        grain_row_count(&m->grain);
    for (size_t i = 0; i < m->grain.columns.count; i++) {
        const struct grain_column *column = &m->grain.columns.at[i];
        LIST_ADD(m->an, p->columns, analysis_printf(m->an, "%s AS " GRAIN_COLUMN, column->text, i));
        if (!column->key)
            continue;
        LIST_ADD(m->an, p->keys, column->key);
        LIST_ADD(m->an, positions, analysis_printf(m->an, "%zu", i + 1));
        m->groups_are_keys &= column->grouped;
    }
    /* With no keys, an aggregate gives a row even where there are no rows. */
    p->grouping = positions.count
                      ? analysis_printf(m->an, "GROUP BY %s", rewrite_join(m->an, positions, ", "))
                      : "HAVING COUNT(*) > 0";
    p->types_sql = analysis_printf(m->an, "SELECT %s FROM %s %s LIMIT 0",
                                   rewrite_join(m->an, p->columns, ", "), unjoined, p->grouping);
}

struct partial *partial_make(const struct rewrite *rewrite, const struct flat *flat,
                             const struct syntax_query *select, struct partial_style style)
{
    struct maker m = {
        .an = rewrite->an,
        .query = select,
        .scope = {.select = flat->select, .fields = flat->select->source},
        .grain = {.rewrite = rewrite,
                  .flat = flat,
                  .plain = style.plain,
                  .whole_groups = style.whole_groups && !flat->has_foreign},
        .partial = NEW(rewrite->an, struct partial),
        .groups_are_keys = true,
    };

    m.partial->flat = flat;
    list_aliases(&m);
    edit_groups(&m, !select->group.count && !bind_has_aggregate(select));
    edit_results(&m);
    describe_aggregate(&m, share_rows(&m));
    m.partial->whole_groups = m.grain.took_whole;
    if (m.grain.took_whole && !m.groups_are_keys)
        analysis_fail(m.an, FAULT_FUNCTION, "distinct counts of finer groups do not add up");
    return m.partial;
}

const char *partial_sql(struct analysis *an, const struct partial *p, const char *condition)
{
    name_list conditions = {0};

    for (size_t i = 0; i < p->conditions.count; i++)
        LIST_ADD(an, conditions, p->conditions.at[i]);
    if (condition)
        LIST_ADD(an, conditions, condition);
    return analysis_printf(an, "SELECT %s FROM %s%s%s %s", rewrite_join(an, p->columns, ", "),
                           p->tables, conditions.count ? " WHERE " : "",
                           rewrite_join(an, conditions, " AND "), p->grouping);
}

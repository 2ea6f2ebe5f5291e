/* FROM: tables, derived tables and joins. */
#include "policy/planner/bind/binder.h"

#include "policy/planner/bind/logic.h"

#include <string.h>

static field_list concatenate(struct analysis *an, field_list a, field_list b)
{
    field_list all = {LIST_ROOM(an, all, a.count + b.count), a.count + b.count};

    if (a.count)
        memcpy(all.at, a.at, a.count * sizeof *a.at);
    if (b.count)
        memcpy(all.at + a.count, b.at, b.count * sizeof *b.at);
    return all;
}

static field_list bind_table(struct select *s, const struct syntax_from *from, bool left)
{
    struct analysis *an = s->binder->an;
    const struct bind_context *context = s->binder->context;
    const struct syntax_name *name = &from->table;
    const char *table = name->parts[name->count - 1];
    const char *database =
        name->count > 1 ? name->parts[name->count - 2] : context->session->database;
    const char *catalog = name->count > 2 ? name->parts[0] : context->session->catalog;
    struct relation *relation = NEW(an, struct relation);
    field_list fields = {0};

    if (!*database)
        analysis_fail(an, FAULT_TABLE, "no database is selected, so table %.128s is unknown",
                      table);
    relation->table = sources_find_table(context->sources, catalog, database, table);
    relation->left = left;
    const char *unread =
        relation->table ? NULL : sources_why_unread(context->sources, catalog, database, table);
    if (unread)
        analysis_fail(an, FAULT_MODEL, "the models on this table are not used: %s", unread);
    if (!relation->table)
        analysis_fail(an, FAULT_TABLE, "no Kylin model reads table %.128s.%.128s.%.128s", catalog,
                      database, table);
    if (relation->table->access_problem)
        analysis_fail(an, FAULT_ACCESS, "%s", relation->table->access_problem);
    LIST_ADD(an, s->rows->relations, relation);
    struct field *all = NEW_ARRAY(an, struct field, relation->table->column_count);
    fields.count = relation->table->column_count;
    fields.at = LIST_ROOM(an, fields, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct field *field = fields.at[i] = &all[i];
        field->qualifiers[0] = from->alias ? from->alias : table;
        field->qualifiers[1] = database;
        field->qualifiers[2] = catalog;
        field->name = relation->table->columns[i].name;
        field->name_key = relation->table->name_keys[i];
        field->relation = relation;
        field->column = i;
    }
    return fields;
}

static bool can_merge(struct bound inner, bool left)
{
    const struct block *block = inner.block;
    if (inner.has_window || block->limit >= 0)
        return false;
    return !left || (block->relations.count == 1 && block->relations.at[0]->table);
}

static field_list bind_derived(struct select *s, struct bound inner, const char *alias,
                               name_list names, bool left)
{
    struct analysis *an = s->binder->an;
    field_list fields = {0};

    if (!can_merge(inner, left))
        inner = bind_seal(s->binder, inner);
    if (names.count && names.count != inner.fields.count)
        analysis_fail(an, FAULT_NAME, "a column list does not fit its query");
    for (size_t i = 0; i < inner.block->relations.count; i++)
        LIST_ADD(an, s->rows->relations, inner.block->relations.at[i]);

    struct relation *first = inner.block->relations.at[0];
    first->left = left;
    for (size_t i = 0; i < inner.block->filter.count; i++)
        conditions_add(an, left ? &first->on : &s->rows->filter, inner.block->filter.at[i]);
    for (size_t i = 0; i < inner.fields.count; i++) {
        struct field *field = field_over(an, inner.fields.at[i], NULL);
        field->qualifiers[0] = alias;
        field->name = names.count ? names.at[i] : field->name;
        field->null_extended = left;
        LIST_ADD(an, fields, field);
    }
    return fields;
}

static field_list bind_primary(struct select *s, const struct syntax_from *from, bool left)
{
    if (from->left && left)
        analysis_fail(s->binder->an, FAULT_SYNTAX, "an outer join has a join as its optional side");
    if (from->left)
        return bind_from(s, from);
    if (from->query)
        return bind_derived(s, bind_query(s->binder, from->query, s->ctes), from->alias,
                            from->column_names, left);
    for (const struct cte_scope *at = s->ctes; at && from->table.count == 1; at = at->outer) {
        const struct syntax_cte *cte = at->cte;
        if (strcmp(cte->name, from->table.parts[0]) == 0)
            return bind_derived(s, bind_query(s->binder, cte->query, at->outer),
                                from->alias ? from->alias : cte->name, cte->column_names, left);
        /* StarRocks tells these apart, and MySQL does not. */
        if (strcasecmp(cte->name, from->table.parts[0]) == 0)
            analysis_fail(s->binder->an, FAULT_NAME, "the name %.128s is ambiguous", cte->name);
    }
    return bind_table(s, from, left);
}

static void bind_using(struct select *s, const struct syntax_from *join, field_list left,
                       field_list right, expr_list *conditions)
{
    struct binder *b = s->binder;

    for (size_t i = 0; i < join->using.count; i++) {
        struct syntax_name name = {{join->using.at[i]}, 1};
        struct field *x = field_find(b, left, &name), *y = field_find(b, right, &name);
        if (!x || !y)
            analysis_fail(b->an, FAULT_NAME, "the USING column %.128s is unknown", name.parts[0]);
        conditions_add(b->an, conditions,
                       logic_compare(b->an, OP_EQ, field_value(b, x), field_value(b, y)));
        (join->join == JOIN_RIGHT ? x : y)->needs_qualifier = true;
        s->has_using = true;
    }
}

field_list bind_from(struct select *s, const struct syntax_from *from)
{
    struct analysis *an = s->binder->an;
    field_list left, right;

    if (!from->left)
        return bind_primary(s, from, false);
    if (from->join == JOIN_FULL)
        analysis_fail(an, FAULT_SYNTAX, "a model has no FULL JOIN");
    if (from->join == JOIN_RIGHT) {
        right = bind_primary(s, from->right, false);
        left = bind_primary(s, from->left, true);
    } else {
        left = bind_primary(s, from->left, false);
        right = bind_primary(s, from->right, from->join == JOIN_LEFT);
    }
    field_list all = concatenate(an, left, right);

    struct relation *last = s->rows->relations.at[s->rows->relations.count - 1];
    expr_list *conditions = from->join == JOIN_INNER ? &s->rows->filter : &last->on;
    if (from->on) {
        struct scope scope = {s, all, ALIASES_UNSEEN, NULL};
        conditions_add(an, conditions, logic_condition(an, bind_expression(&scope, from->on)));
    }
    bind_using(s, from, left, right, conditions);
    return all;
}

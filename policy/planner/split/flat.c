#include "policy/planner/split/flat.h"

#include "policy/planner/split/scalars.h"

#include <glib.h>
#include <string.h>

struct flattening {
    struct binder *binder;
    struct flat *flat;
    const struct source_table *fact; /* NULL while it is being looked for */
    int depth;                       /* of derived tables */
};

static field_list add_from(struct flattening *f, struct select *s, const struct syntax_from *from,
                           bool left);

const struct cte_scope *flat_ctes(struct analysis *an, const struct syntax_query *query,
                                  const struct cte_scope *outer)
{
    for (size_t i = 0; i < query->ctes.count; i++) {
        struct cte_scope *scope = NEW(an, struct cte_scope);
        *scope = (struct cte_scope){&query->ctes.at[i], outer};
        outer = scope;
    }
    return outer;
}

const struct cte_scope *flat_find_cte(struct analysis *an, const struct syntax_from *from,
                                      const struct cte_scope *ctes)
{
    for (; ctes && from->table.count == 1; ctes = ctes->outer) {
        analysis_spend(an, 1);
        if (strcmp(ctes->cte->name, from->table.parts[0]) == 0)
            return ctes;
        if (strcasecmp(ctes->cte->name, from->table.parts[0]) == 0)
            analysis_fail(an, FAULT_NAME, "the name %.128s is ambiguous", ctes->cte->name);
    }
    return NULL;
}

const struct source_table *flat_find_table(const struct bind_context *context,
                                           const struct syntax_from *from)
{
    const struct syntax_name *name = &from->table;

    if (!name->count)
        return NULL;
    return sources_find_table(
        context->sources, name->count > 2 ? name->parts[0] : context->session->catalog,
        name->count > 1 ? name->parts[name->count - 2] : context->session->database,
        name->parts[name->count - 1]);
}

const struct field *flat_origin(struct analysis *an, const struct field *field)
{
    bool null_extended = false;

    for (; field->inner; field = field->inner)
        null_extended |= field->null_extended;
    if (null_extended && field->item)
        analysis_fail(an, FAULT_SYNTAX,
                      "a derived table on the right of a LEFT JOIN computes a column");
    return field;
}

static bool is_modelled_with(const struct source_table *fact, const struct source_table *table)
{
    for (size_t i = 0; i < fact->model_count; i++)
        for (size_t t = 0; !fact->models[i]->problem && t < fact->models[i]->model->table_count;
             t++)
            if (fact->models[i]->tables[t] == table)
                return true;
    return false;
}

static void add_conditions(flat_conditions *to, const struct scope *scope,
                           const struct syntax *node)
{
    if (node->kind != SYNTAX_CALL || strcmp(node->text, "and") != 0)
        LIST_ADD(scope->select->binder->an, *to,
                 ((struct flat_condition){.node = node, .scope = *scope}));
    else
        for (size_t i = 0; i < node->args.count; i++)
            add_conditions(to, scope, node->args.at[i]);
}

static struct flat_source *add_source(struct flattening *f, const struct syntax_from *from,
                                      bool left)
{
    struct flat_source *source = NEW(f->binder->an, struct flat_source);

    *source = (struct flat_source){.from = from, .left = left};
    LIST_ADD(f->binder->an, f->flat->sources, source);
    return source;
}

static field_list add_table(struct flattening *f, const struct syntax_from *from,
                            const struct source_table *table, bool left)
{
    struct analysis *an = f->binder->an;
    struct relation *relation = NEW(an, struct relation);
    field_list fields = {0};

    *relation = (struct relation){.table = table, .left = left};
    add_source(f, from, left)->relation = relation;
    for (size_t i = 0; i < table->column_count; i++) {
        struct field *field = NEW(an, struct field);
        *field = (struct field){.qualifiers = {from->alias ? from->alias : table->name,
                                               table->database, table->catalog},
                                .name = table->columns[i].name,
                                .relation = relation,
                                .column = i};
        LIST_ADD(an, fields, field);
    }
    return fields;
}

static bool is_opaque(const struct syntax *node)
{
    return node->kind == SYNTAX_SUBQUERY ||
           (node->kind == SYNTAX_CALL && (node->window || !scalar_is_pure(node->text)));
}

static void require_plain(struct analysis *an, const struct syntax *node)
{
    if (syntax_any(node, is_opaque))
        analysis_fail(an, FAULT_SYNTAX, "a derived table does more than pick and compute");
}

static void add_item(struct select *s, const struct syntax_item *item)
{
    struct analysis *an = s->binder->an;
    const struct syntax *value = item->value;
    const struct syntax_name *name = &value->name;

    if (value->kind == SYNTAX_STAR) {
        if (s->has_using && !name->count)
            analysis_fail(an, FAULT_SYNTAX, "releases differ on the columns of * over USING");
        analysis_spend(an, s->source.count);
        for (size_t i = 0; i < s->source.count; i++)
            if (field_is_in(s->source.at[i], name, name->count))
                LIST_ADD(an, s->items, field_over(an, s->source.at[i], NULL));
        return;
    }
    struct field *field = NEW(an, struct field);
    require_plain(an, value);
    if (value->kind != SYNTAX_NAME)
        *field = (struct field){.select = s, .item = value};
    else if (!(field->inner = field_find(s->binder, s->source, name)))
        analysis_fail(an, FAULT_NAME, "a derived table reads an unknown column");
    field->name = item->alias || !field->inner ? item->alias : field->inner->name;
    LIST_ADD(an, s->items, field);
}

struct opening {
    struct flattening *flattening;
    const struct syntax_query *query;
    const struct cte_scope *ctes;
    const char *alias;
    name_list names;
    bool left;
    field_list fields;
};

static void open_derived(void *arg)
{
    struct opening *o = arg;
    struct flattening inside = *o->flattening;
    struct analysis *an = inside.binder->an;
    const struct syntax_query *query = o->query;
    struct select *s = NEW(an, struct select);

    inside.depth++;
    if (++inside.binder->queries > BIND_MAX_QUERIES || query->set || query->distinct ||
        query->group.count || query->having || query->limit >= 0 || !query->from ||
        bind_has_aggregate(query))
        analysis_fail(an, FAULT_SYNTAX, "a derived table does more than pick and compute");
    *s = (struct select){.binder = inside.binder, .ctes = flat_ctes(an, query, o->ctes)};
    s->source = add_from(&inside, s, query->from, o->left);
    require_plain(an, query->where);
    if (query->where)
        add_conditions(o->left ? &inside.flat->sources.at[inside.flat->sources.count - 1]->on
                               : &inside.flat->filter,
                       &(struct scope){.select = s, .fields = s->source}, query->where);
    for (size_t i = 0; i < query->items.count; i++)
        add_item(s, &query->items.at[i]);
    if (o->names.count && o->names.count != s->items.count)
        analysis_fail(an, FAULT_NAME, "a column list does not fit its query");
    for (size_t i = 0; i < s->items.count; i++) {
        struct field *field = field_over(an, s->items.at[i], NULL);
        field->qualifiers[0] = o->alias;
        field->name = o->names.count ? o->names.at[i] : field->name;
        field->null_extended = o->left;
        LIST_ADD(an, o->fields, field);
    }
}

static field_list add_primary(struct flattening *f, struct select *s,
                              const struct syntax_from *from, bool left)
{
    struct analysis *an = f->binder->an;
    const struct cte_scope *cte = flat_find_cte(an, from, s->ctes);
    const struct source_table *table = cte ? NULL : flat_find_table(f->binder->context, from);
    struct opening o = {f, from->query, s->ctes, from->alias, from->column_names, left, {0}};
    size_t sources = f->flat->sources.count, conditions = f->flat->filter.count;

    if (table && !table->access_problem && (!f->fact || is_modelled_with(f->fact, table)))
        return add_table(f, from, table, left);
    if (cte) {
        o.query = cte->cte->query;
        o.ctes = cte->outer;
        o.alias = from->alias ? from->alias : cte->cte->name;
        o.names = cte->cte->column_names;
    }
    if (o.query && analysis_try(an, open_derived, &o))
        return o.fields;
    /* Out of its own query, such a source's names could mean something else. */
    if (f->depth)
        analysis_fail(an, FAULT_TABLE, "a derived table reads a table that no model has");
    f->flat->sources.count = sources;
    f->flat->filter.count = conditions;
    f->flat->has_foreign = true;
    add_source(f, from, left);
    return (field_list){0};
}

static void add_using(struct select *s, const struct syntax_from *join, field_list left,
                      field_list right, flat_conditions *to)
{
    for (size_t i = 0; i < join->using.count; i++) {
        struct syntax_name name = {{join->using.at[i]}, 1};
        struct flat_condition pair = {.left = field_find(s->binder, left, &name),
                                      .right = field_find(s->binder, right, &name)};
        if (!pair.left || !pair.right)
            analysis_fail(s->binder->an, FAULT_NAME, "a USING column is not a model's");
        (join->join == JOIN_RIGHT ? pair.left : pair.right)->needs_qualifier = true;
        s->has_using = true;
        LIST_ADD(s->binder->an, *to, pair);
    }
}

static field_list add_from(struct flattening *f, struct select *s, const struct syntax_from *from,
                           bool left)
{
    struct analysis *an = f->binder->an;
    field_list sides[2], all = {0};

    if (!from->left)
        return add_primary(f, s, from, left);
    if (left || from->join == JOIN_FULL)
        analysis_fail(an, FAULT_SYNTAX, "the joins cannot be taken one after the other");
    if (from->join == JOIN_RIGHT) {
        sides[1] = add_from(f, s, from->right, false);
        sides[0] = add_from(f, s, from->left, true);
    } else {
        sides[0] = add_from(f, s, from->left, false);
        sides[1] = add_from(f, s, from->right, from->join == JOIN_LEFT);
    }
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < sides[side].count; i++)
            LIST_ADD(an, all, sides[side].at[i]);

    flat_conditions *to = from->join == JOIN_INNER
                              ? &f->flat->filter
                              : &f->flat->sources.at[f->flat->sources.count - 1]->on;
    if (f->depth)
        require_plain(an, from->on);
    if (from->on)
        add_conditions(to, &(struct scope){.select = s, .fields = all}, from->on);
    add_using(s, from, sides[0], sides[1], to);
    return all;
}

static struct flat *flatten(struct binder *b, const struct syntax_query *query,
                            const struct cte_scope *ctes, const struct source_table *fact)
{
    struct flat *flat = NEW(b->an, struct flat);
    struct select *s = flat->select = NEW(b->an, struct select);

    *s = (struct select){.binder = b, .ctes = ctes};
    flat->fact = fact;
    s->source = add_from(&(struct flattening){b, flat, fact, 0}, s, query->from, false);
    if (query->where)
        add_conditions(&flat->filter, &(struct scope){.select = s, .fields = s->source},
                       query->where);
    return flat;
}

struct flat *flat_make(struct binder *b, const struct syntax_query *select,
                       const struct cte_scope *ctes)
{
    struct flat *flat = flatten(b, select, ctes, NULL);
    size_t known = 0, most = 0;

    /* The fact table is the one whose models have the most of the others. */
    for (size_t i = 0; i < flat->sources.count; i++) {
        const struct relation *fact = flat->sources.at[i]->relation;
        size_t count = 0;
        known += fact != NULL;
        for (size_t j = 0; fact && !fact->left && j < flat->sources.count; j++) {
            const struct relation *other = flat->sources.at[j]->relation;
            analysis_spend(b->an, fact->table->model_count);
            count += other && is_modelled_with(fact->table, other->table);
        }
        if (fact && count > most) {
            flat->fact = fact->table;
            most = count;
        }
    }
    return !flat->fact || most == known ? flat : flatten(b, select, ctes, flat->fact);
}

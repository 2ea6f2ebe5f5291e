#include "policy/planner/bind/lower.h"

#include "common/civil.h"
#include "policy/planner/bind/choice.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/grouping.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/lower_call.h"
#include "policy/planner/bind/predicate.h"

#include <glib.h>

struct lowering {
    struct analysis *an;
    const struct bind_context *context;
    int queries, depth;
};

/* A column of a lowered query. Its value is worked out when it is first asked for, so a column that
 * nothing uses costs nothing and cannot fail the analysis. */
struct field {
    /* An item of select, or inner as it is read from above: through relation, or merged. */
    struct select *select;
    struct node *item;
    struct field *inner;
    const struct relation *relation;
    bool null_extended; /* merged from the right side of a LEFT JOIN */

    const struct expr *value;
    const struct expr *ungrouped; /* an item's value over the rows, aggregates still in it */
};

typedef LIST(struct field *) field_list;

/* A table of FROM, with its relation, or a derived table, with its fields. */
struct input {
    const struct from *from;
    const struct relation *relation;
    field_list fields;
};

/* One SELECT while it is lowered. A CTE is lowered anew each time that it is read. */
struct select {
    struct lowering *l;
    LIST(struct input) inputs;
    field_list items;
    struct block *rows;   /* FROM and WHERE */
    struct block *groups; /* the block above rows, once that is grouped */
};

/* The fields' values are expressions over the block, which has no outputs yet. */
struct lowered {
    struct block *block;
    field_list fields;
    bool has_window;
};

/* Where an expression stands. */
struct place {
    struct select *select;
    struct block *joins_subqueries; /* NULL where a subquery is not taken */
    bool in_aggregate;
};

static struct lowered lower_any(struct lowering *l, const struct query *query);
static const struct expr *lower_expression(struct place place, struct node *node);

static struct field *new_field(struct analysis *an, struct field field)
{
    struct field *made = NEW(an, struct field);

    *made = field;
    return made;
}

static const struct expr *field_ungrouped(struct field *item)
{
    struct select *s = item->select;

    if (!item->ungrouped)
        item->ungrouped =
            lower_expression((struct place){s, s->groups ? s->groups : s->rows, false}, item->item);
    return item->ungrouped;
}

static const struct expr *field_value(struct analysis *an, struct field *field)
{
    if (field->value)
        return field->value;

    const struct expr *value =
        field->select ? field_ungrouped(field) : field_value(an, field->inner);
    if (field->select && field->select->groups)
        value = block_lift(an, field->select->groups, value);
    if (field->relation)
        value = relation_export(an, field->relation, value);
    if (field->null_extended && !expr_is_strict(value))
        analysis_fail(an, FAULT_SYNTAX,
                      "a derived table on the right of a LEFT JOIN computes a value from NULL");
    return field->value = value;
}

/* Puts a derived table around a query, so that nothing above can be mixed into it. */
static struct lowered seal(struct analysis *an, struct lowered inner)
{
    struct lowered outer = {.block = block_over(an, inner.block)};

    /* StarRocks drops the order of a derived table that has no LIMIT. */
    if (inner.block->limit < 0)
        inner.block->order.count = 0;
    for (size_t i = 0; i < inner.fields.count; i++)
        LIST_ADD(an, outer.fields,
                 new_field(an, (struct field){.inner = inner.fields.at[i],
                                              .relation = outer.block->relations.at[0]}));
    return outer;
}

/* Joins a subquery of one column to the block, and returns that column. */
static const struct expr *join_subquery(struct place place, const struct query *query,
                                        bool distinct)
{
    struct analysis *an = place.select->l->an;

    if (!place.joins_subqueries)
        analysis_fail(an, FAULT_SYNTAX, "turnout has no Kylin form for a subquery there");
    struct lowered inner = seal(an, lower_any(place.select->l, query));
    if (inner.fields.count != 1)
        analysis_fail(an, FAULT_SYNTAX, "a subquery has more than one column");

    const struct expr *value = field_value(an, inner.fields.at[0]);
    if (distinct) {
        inner.block = block_group(an, inner.block, expr_pair(an, value, NULL));
        value = block_lift(an, inner.block, value);
    }
    LIST_ADD(an, place.joins_subqueries->relations, inner.block->relations.at[0]);
    return value;
}

static const struct expr *lower_column(struct select *s, const struct node *node)
{
    struct analysis *an = s->l->an;

    analysis_spend(an, s->inputs.count);
    for (size_t i = 0; node->kind == NODE_COLUMN && i < s->inputs.count; i++) {
        const struct input *input = &s->inputs.at[i];
        if (input->from == node->from)
            return input->relation ? relation_column(an, input->relation, node->column)
                                   : field_value(an, input->fields.at[node->column]);
    }
    analysis_fail(an, FAULT_NAME, "a subquery reads a column of the query around it");
}

static const struct expr *lower_operand(const struct operands *o, struct node *node)
{
    return lower_expression(*(struct place *)o->arg, node);
}

static const struct expr *lower_node(struct place place, struct node *node)
{
    struct lowering *l = place.select->l;
    const struct query *query = node->query;

    switch (node->kind) {
    case NODE_LITERAL:
        return lower_literal(l->an, l->context, node);
    case NODE_CONSTANT:
        return node->value;
    case NODE_ITEM:
        if (place.in_aggregate)
            analysis_fail(l->an, FAULT_NAME, "an aggregate reads the alias %.128s",
                          node->item->name);
        return field_ungrouped(place.select->items.at[node->column]);
    case NODE_CALL:
        if (node_is_aggregate(node))
            place = (struct place){place.select, NULL, true};
        return lower_call(&(struct operands){l->an, l->context, lower_operand, &place}, node);
    case NODE_SUBQUERY:
        if (node->args.count || query->set || query->group.count || query->having ||
            query->limit >= 0 || !(query_has(query) & HAS_AGGREGATE))
            analysis_fail(l->an, FAULT_SYNTAX,
                          "a subquery is taken only as one total, or as a plain IN filter");
        return join_subquery(place, query, false);
    case NODE_UNRESOLVED: {
        const struct expr *e = node->args.count ? lower_expression(place, node->args.at[0]) : NULL;
        if (!e || !expr_equal(e, lower_expression(place, node->args.at[1])))
            node_refuse(l->an, node);
        return e;
    }
    default:
        return lower_column(place.select, node);
    }
}

static const struct expr *lower_expression(struct place place, struct node *node)
{
    struct lowering *l = place.select->l;

    /* A name can lead on into the expressions of a derived table, and those into the next. */
    expr_check_limits(l->an, 0, (size_t)++l->depth);
    const struct expr *e = lower_node(place, node);
    l->depth--;
    return e;
}

/* Adds a WHERE or HAVING to the filter of place.joins_subqueries. */
static void lower_filter(struct place place, struct node *condition)
{
    struct analysis *an = place.select->l->an;
    struct block *block = place.joins_subqueries;
    node_list terms = {0};

    node_add_terms(an, &terms, condition);
    for (size_t i = 0; i < terms.count; i++) {
        struct node *term = terms.at[i];
        bool in = term->kind == NODE_SUBQUERY && term->args.count;
        const struct expr *e = lower_expression(place, in ? term->args.at[0] : term);
        const struct expr *item = in ? join_subquery(place, term->query, true) : NULL;

        /* A conversion could make two distinct items equal, and the join would then repeat rows. */
        if (item && (e->type.id != item->type.id || !item->has_column))
            analysis_fail(an, FAULT_TYPE, "an IN subquery gives another type than it is asked for");
        e = item ? predicate_compare(an, OP_EQ, e, item) : predicate_from_value(an, e);
        if (block == place.select->groups)
            e = block_lift(an, block, e);
        if (e->has_aggregate || e->has_window)
            analysis_fail(an, FAULT_SYNTAX, "a filter has an aggregate or window function in it");
        conditions_add(an, &block->filter, e);
    }
}

static _Noreturn void refuse_table(const struct lowering *l, const struct from *from)
{
    struct syntax_name full = bind_full_name(l->context->session, from->name);
    const char *catalog = full.parts[0], *database = full.parts[1], *table = full.parts[2];
    const char *unread = sources_why_unread(l->context->sources, catalog, database, table);

    if (!*database)
        analysis_fail(l->an, FAULT_TABLE, "no database is selected, so table %.128s is unknown",
                      table);
    if (unread)
        analysis_fail(l->an, FAULT_MODEL, "the models on this table are not used: %s", unread);
    analysis_fail(l->an, FAULT_TABLE, "no Kylin model reads table %.128s.%.128s.%.128s", catalog,
                  database, table);
}

static void lower_table(struct select *s, const struct from *from, bool left)
{
    struct analysis *an = s->l->an;
    struct relation *relation = NEW(an, struct relation);

    if (!from->table)
        refuse_table(s->l, from);
    if (from->table->access_problem)
        analysis_fail(an, FAULT_ACCESS, "%s", from->table->access_problem);
    *relation = (struct relation){.table = from->table, .left = left};
    LIST_ADD(an, s->rows->relations, relation);
    LIST_ADD(an, s->inputs, ((struct input){.from = from, .relation = relation}));
}

static bool can_merge(struct lowered inner, bool left)
{
    const struct block *block = inner.block;

    if (inner.has_window || block->limit >= 0)
        return false;
    return !left || (block->relations.count == 1 && block->relations.at[0]->table);
}

static void lower_derived(struct select *s, const struct from *from, bool left)
{
    struct analysis *an = s->l->an;
    struct lowered inner = lower_any(s->l, from->query);
    struct input input = {.from = from};

    if (!can_merge(inner, left))
        inner = seal(an, inner);
    for (size_t i = 0; i < inner.block->relations.count; i++)
        LIST_ADD(an, s->rows->relations, inner.block->relations.at[i]);

    struct relation *first = inner.block->relations.at[0];
    first->left = left;
    for (size_t i = 0; i < inner.block->filter.count; i++)
        conditions_add(an, left ? &first->on : &s->rows->filter, inner.block->filter.at[i]);
    for (size_t i = 0; i < inner.fields.count; i++)
        LIST_ADD(an, input.fields,
                 new_field(an, (struct field){.inner = inner.fields.at[i], .null_extended = left}));
    LIST_ADD(an, s->inputs, input);
}

/* Adds the relations and conditions to s->rows. left says that it is the optional side of a join.
 */
static void lower_from(struct select *s, const struct from *from, bool left)
{
    struct analysis *an = s->l->an;
    bool swapped = from->join == JOIN_RIGHT;

    if (!from->left) {
        (from->query ? lower_derived : lower_table)(s, from, left);
        return;
    }
    if (left)
        analysis_fail(an, FAULT_SYNTAX, "an outer join has a join as its optional side");
    if (from->join == JOIN_FULL)
        analysis_fail(an, FAULT_SYNTAX, "a model has no FULL JOIN");
    lower_from(s, swapped ? from->right : from->left, false);
    lower_from(s, swapped ? from->left : from->right, from->join != JOIN_INNER);

    struct relation *last = s->rows->relations.at[s->rows->relations.count - 1];
    if (from->on)
        conditions_add(
            an, from->join == JOIN_INNER ? &s->rows->filter : &last->on,
            predicate_from_value(an, lower_expression((struct place){s, NULL, false}, from->on)));
}

/* A key of GROUP BY or ORDER BY, which may be the position of an item. */
static const struct expr *lower_key(struct select *s, const struct query *query, struct node *key)
{
    size_t position = query_position(query, key);

    if (position != SIZE_MAX)
        return field_ungrouped(s->items.at[position]);
    if (key->literal == SYNTAX_NUMBER)
        analysis_fail(s->l->an, FAULT_NAME, "position %.32s is not in the select list", key->text);

    const struct expr *e = lower_expression((struct place){s, NULL, false}, key);
    bool named = key->kind == NODE_COLUMN || key->kind == NODE_ITEM || key->kind == NODE_UNRESOLVED;
    /* StarRocks may take +1, a parameter, or an alias of a number for a position too. */
    if (e->op == OP_CONSTANT && expr_is(e, SQL_TYPE_INTEGER) && !named)
        analysis_fail(s->l->an, FAULT_SYNTAX, "a computed number stands where a position could");
    return e;
}

/* Groups by every column. */
static struct lowered make_distinct(struct analysis *an, struct lowered rows)
{
    expr_list keys = {0};
    struct lowered result = {0};

    for (size_t i = 0; i < rows.fields.count; i++)
        LIST_ADD(an, keys, field_value(an, rows.fields.at[i]));
    result.block = block_group(an, rows.block, keys);
    for (size_t i = 0; i < keys.count; i++)
        LIST_ADD(an, result.fields,
                 new_field(an, (struct field){.value = block_lift(an, result.block, keys.at[i])}));
    return result;
}

static struct lowered finish(struct select *s, const struct query *query, bool distinct)
{
    struct analysis *an = s->l->an;
    struct lowered result = {s->groups ? s->groups : s->rows, s->items,
                             query_has(query) & HAS_WINDOW};

    if (distinct)
        result = make_distinct(an, result);
    for (size_t i = 0; i < query->order.count; i++) {
        const struct sort_key *sort = &query->order.at[i];
        struct order order = {lower_key(s, query, sort->key), sort->descending,
                              sort->nulls == NULLS_FIRST};
        if (sort->nulls == NULLS_DEFAULT)
            order.nulls_first = order.descending == s->l->context->nulls_sort_high;
        if (s->groups)
            order.key = block_lift(an, s->groups, order.key);
        if (distinct)
            order.key = block_lift(an, result.block, order.key);
        order.key = logic_plain(an, order.key);
        if (order.key->has_column || order.key->has_window)
            LIST_ADD(an, result.block->order, order);
    }
    if (query->limit == 0)
        analysis_fail(an, FAULT_SYNTAX, "with LIMIT 0 there is nothing to read");
    if (query->offset && !query->order.count)
        analysis_fail(an, FAULT_SYNTAX, "without ORDER BY, each engine would skip other rows");
    result.block->limit = query->limit;
    result.block->offset = query->offset;
    return result;
}

static struct lowered lower_select(struct select *s, const struct query *query)
{
    struct analysis *an = s->l->an;
    expr_list keys = {0};

    s->rows = block_new(an);
    if (query->from)
        lower_from(s, query->from, false);
    if (query->unresolved)
        node_refuse(an, query->unresolved);
    lower_filter((struct place){s, s->rows, false}, query->where);
    for (size_t i = 0; i < query->items.count; i++)
        LIST_ADD(an, s->items,
                 new_field(an, (struct field){.select = s, .item = query->items.at[i]->value}));
    for (size_t i = 0; i < query->group.count; i++)
        LIST_ADD(an, keys, lower_key(s, query, query->group.at[i]));
    if (keys.count || query_has(query) & HAS_AGGREGATE)
        s->groups = block_group(an, s->rows, keys);
    else if (query->having)
        analysis_fail(an, FAULT_SYNTAX, "HAVING stands without an aggregate; use WHERE");
    lower_filter((struct place){s, s->groups, false}, query->having);
    /* These change the query's rows even if nothing uses them: an unknown function could be an
     * aggregate, and a subquery is a join. */
    for (size_t i = 0; i < s->items.count; i++)
        if (s->items.at[i]->item->has & (HAS_UNKNOWN_CALL | HAS_SUBQUERY))
            field_value(an, s->items.at[i]);
    /* Without FROM, the one row is that of the subqueries, which are totals. */
    if (!s->rows->relations.count || (!query->from && query->where))
        analysis_fail(an, FAULT_TABLE, "a query reads no table");
    return finish(s, query, query->distinct);
}

typedef LIST(struct lowered) branch_list;

/* The operands of a run of UNIONs, as far as duplicates may be left in them. */
static void lower_branches(struct lowering *l, const struct query *query, bool distinct,
                           branch_list *branches)
{
    const struct query *sides[] = {query->left, query->right};

    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const struct query *side = sides[i];
        if ((side->set == SET_UNION_ALL || (side->set == SET_UNION && distinct)) &&
            side->limit < 0) {
            lower_branches(l, side, distinct, branches);
            continue;
        }
        struct lowered branch = lower_any(l, side);
        if (branch.block->limit >= 0)
            branch = seal(l->an, branch);
        branch.block->order.count = 0;
        LIST_ADD(l->an, *branches, branch);
    }
}

/* Gives every branch its next output, and returns how to read it from above. */
static const struct expr *unite_column(struct analysis *an, branch_list branches,
                                       const struct relation *united)
{
    size_t column = united->block->outputs.count;
    expr_list values = {0};

    for (size_t i = 0; i < branches.count; i++)
        LIST_ADD(an, values, field_value(an, branches.at[i].fields.at[column]));

    struct expr sample = {.op = OP_NULL, .type = choice_unify(an, values)};
    bool widened = sample.type.id == SQL_TYPE_DATETIME && date_narrow_all(an, values);
    for (size_t i = 0; i < branches.count; i++) {
        LIST_ADD(an, branches.at[i].block->outputs, values.at[i]);
        sample.rounded |= values.at[i]->rounded;
    }
    sample.type = widened ? TYPE_DATE : sample.type;
    LIST_ADD(an, united->block->outputs, expr_make(an, sample));

    const struct expr *value = relation_column(an, united, column);
    return widened ? date_widen(an, value) : value;
}

static struct lowered lower_union(struct select *s, const struct query *query)
{
    struct analysis *an = s->l->an;
    bool portable = s->l->context->functions.portable;
    struct block *all = block_new(an);
    branch_list branches = {0};

    if (query->set != SET_UNION_ALL && (query->set != SET_UNION || portable))
        analysis_fail(an, FAULT_SYNTAX, "turnout has no Kylin form for this set operation");
    lower_branches(s->l, query, query->set == SET_UNION, &branches);
    for (size_t i = 0; i < branches.count; i++) {
        if (branches.at[i].fields.count != query->items.count)
            analysis_fail(an, FAULT_SYNTAX, "the sides of a UNION differ in their columns");
        LIST_ADD(an, all->branches, branches.at[i].block);
    }
    s->rows = block_over(an, all);
    for (size_t i = 0; i < query->items.count; i++) {
        const struct expr *value = unite_column(an, branches, s->rows->relations.at[0]);
        if (portable && expr_is(value, SQL_TYPE_STRING))
            analysis_fail(an, FAULT_TYPE, "text in a UNION is translated for StarRocks only");
        LIST_ADD(an, s->items, new_field(an, (struct field){.select = s, .ungrouped = value}));
    }
    return finish(s, query, query->set == SET_UNION);
}

static struct lowered lower_any(struct lowering *l, const struct query *query)
{
    struct select *s = NEW(l->an, struct select);

    if (++l->queries > BIND_MAX_QUERIES)
        analysis_fail(l->an, FAULT_COMPLEX, "the statement has more than %d queries in it",
                      BIND_MAX_QUERIES);
    s->l = l;
    return query->set ? lower_union(s, query) : lower_select(s, query);
}

struct block *lower_query(struct analysis *an, const struct bind_context *context,
                          const struct query *query)
{
    struct lowering l = {.an = an, .context = context};
    struct lowered top = lower_any(&l, query);

    for (size_t i = 0; i < top.fields.count; i++)
        LIST_ADD(an, top.block->outputs, field_value(an, top.fields.at[i]));
    return top.block;
}

/* Whether Kylin could take a time in e for a later one, because its calendar or its clocks skip it.
 * A bound that was written with a fraction may have been moved on to the next second. */
static bool has_skipped_time(struct analysis *an, const char *zone_name, const struct expr *e)
{
    bool timed = zone_name && expr_is(e, SQL_TYPE_DATETIME);

    analysis_spend(an, 1);
    for (size_t i = 0; i < e->args.count; i++)
        if (has_skipped_time(an, zone_name, expr_arg(e, i)))
            return true;
    if (e->op != OP_CONSTANT || !sql_type_is_temporal(e->type))
        return timed && expr_is_widened(e); /* some zones skip a midnight */

    int64_t time = (int64_t)e->number;
    struct zone *zone = timed ? zone_open(zone_name) : NULL;
    bool skipped = zone && (zone_skips(zone, time) || zone_skips(zone, time - 1));
    zone_free(zone);
    return skipped || civil_split(time).year < 1583;
}

/* Each step is looked at, since one such as HOUR() of a midnight leaves no trace in the result. */
static bool computes_skipped_time(struct analysis *an, const char *zone_name,
                                  const struct node *node)
{
    for (size_t i = 0; i < node->args.count; i++)
        if (computes_skipped_time(an, zone_name, node->args.at[i]))
            return true;
    return node->value && has_skipped_time(an, zone_name, node->value);
}

const struct expr *lower_computed(struct analysis *an, const struct catalog_model *model,
                                  const struct relation *const *relations,
                                  const struct syntax *written)
{
    static const struct session_state session = {.starrocks = true};
    static const struct bind_context context = {.session = &session, .functions.portable = true};
    struct node *node = bind_computed(an, model, relations, written);
    const struct expr *e = node_value(an, &context, node);

    return e && !computes_skipped_time(an, model->project->changing_zone, node) ? e : NULL;
}

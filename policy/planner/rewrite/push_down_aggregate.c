/* Takes a SELECT that aggregates apart into a partial aggregate over the model's tables, by more
 * keys if need be, and the same SELECT over that aggregate's rows. Other tables are joined above
 * it. The largest parts of each expression that are not opaque become its keys. */
#include "policy/planner/rewrite/rules.h"

#include "policy/planner/bind/aggregate.h"
#include "policy/planner/bind/lower_call.h"
#include "policy/planner/bind/optimizer.h"

#include <string.h>

enum phase {
    OF_ROWS,     /* any key may be added */
    OF_GROUPING, /* likewise, and GROUP BY reads it */
    OF_GROUPS,   /* only those keys may be read, and aggregates */
};

struct pushdown {
    struct analysis *an;
    struct rewriter *r;
    const struct query *query;
    from_list below; /* the model's tables */
    struct from *part;
    LIST(bool) grouped; /* for each column of the part: it is a key that GROUP BY reads */
    enum phase phase;
    bool may_take_whole, took_whole; /* distinct counts */
    bool groups_are_keys;            /* so far, each key of GROUP BY is one key of the part */
};

static struct node *lift(struct pushdown *p, struct node *node, enum phase phase);

static bool is_below(const struct pushdown *p, const struct from *from)
{
    for (size_t i = 0; i < p->below.count; i++)
        if (p->below.at[i] == from)
            return true;
    return false;
}

static bool reads_below_only(const struct pushdown *p, const struct node *node)
{
    analysis_spend(p->an, 1);
    for (size_t i = 0; node->has & HAS_NAME && i < node->args.count; i++)
        if (!reads_below_only(p, node->args.at[i]))
            return false;
    return node->kind != NODE_COLUMN || is_below(p, node->from);
}

/* NULL unless Kylin can compute the node from the model's tables. */
static const struct expr *value_below(const struct pushdown *p, struct node *node)
{
    return node_value(p->an, p->r->context, node) && reads_below_only(p, node) ? node->value : NULL;
}

static size_t find_column(const struct pushdown *p, const struct node *node)
{
    item_list items = p->part->query->items;
    size_t i = 0;

    while (i < items.count && !node_equal(p->an, items.at[i]->value, node))
        i++;
    return i;
}

static struct node *add_column(struct pushdown *p, struct node *node)
{
    size_t column = find_column(p, node);

    if (column == p->grouped.count) {
        struct item *item = NEW(p->an, struct item);
        *item = (struct item){.value = node, .label = analysis_printf(p->an, PART_COLUMN, column)};
        LIST_ADD(p->an, p->part->query->items, item);
        LIST_ADD(p->an, p->grouped, false);
    }
    return node_column(p->an, p->part, column);
}

static struct node *apply(const struct pushdown *p, const char *name, struct node *argument)
{
    return node_call(p->an, name, argument, NULL, NULL);
}

static struct node *zero(const struct pushdown *p)
{
    return node_literal(p->an, SYNTAX_NUMBER, "0");
}

static struct node *row_count(struct pushdown *p)
{
    return add_column(p, apply(p, "count", NULL));
}

/* StarRocks describes the part's columns without being given the parameters. The test of a
 * `CASE x WHEN y` cannot be written by itself. */
static bool may_be_column(const struct pushdown *p, struct node *node)
{
    return !(node->has & (HAS_PARAMETER | HAS_WINDOW)) && !node_is(node, "case =") &&
           value_below(p, node);
}

/* The key that can stand for the whole of node, or NULL. */
static struct node *as_key(struct pushdown *p, struct node *node, enum phase phase)
{
    if ((node->kind != NODE_COLUMN && p->r->options.plain) || node->has & HAS_AGGREGATE ||
        !may_be_column(p, node) || !node->value->has_column)
        return NULL;
    /* Where both engines compute a key, a rounded one could put equal rows in two groups.
     * Arithmetic that StarRocks may rewrite stays in its statement. */
    if (node->kind != NODE_COLUMN &&
        (node->value->rounded || optimizer_may_rewrite(p->an, node->value)))
        return NULL;

    size_t column = find_column(p, node);
    if (phase == OF_GROUPS && (column == p->grouped.count || !p->grouped.at[column]))
        return NULL;
    struct node *key = add_column(p, node);
    p->grouped.at[column] |= phase == OF_GROUPING;
    return key;
}

/* The partial aggregate that Kylin can give for `name(argument)`, or NULL. */
static struct node *as_aggregate(struct pushdown *p, const char *name, struct node *argument)
{
    struct node *call = apply(p, name, argument);

    return may_be_column(p, call) ? add_column(p, call) : NULL;
}

static struct node *total_of(struct pushdown *p, const char *name, struct node *node);

static bool is_choice(const struct node *node)
{
    return (node_is(node, "case") && node->notation.symbol) ||
           (node_is(node, "if") && node->args.count == 3);
}

enum {
    SCALE_NONE = -1,
    SCALE_UNKNOWN = -2,
};

/* The one scale of the decimals that node can give, and of those before it. Sums of decimals have
 * 38 digits, so StarRocks makes a choice between sums of different scales a DOUBLE. */
static int sole_scale(const struct pushdown *p, struct node *node, int before)
{
    const struct expr *e = node_value(p->an, p->r->context, node);

    if (!e && is_choice(node)) {
        for (size_t i = 0; i < node->args.count; i++)
            if (!case_is_condition(i, node->args.count))
                before = sole_scale(p, node->args.at[i], before);
        return before;
    }
    bool decimal = e && expr_is(e, SQL_TYPE_DECIMAL);
    if (e && !decimal && !expr_is(e, SQL_TYPE_STRING))
        return before;
    if (before != SCALE_NONE && !(decimal && e->type.scale == before))
        analysis_fail(p->an, FAULT_TYPE, "sums of decimals could differ in scale");
    return decimal ? e->type.scale : SCALE_UNKNOWN;
}

static struct node *total_of_choice(struct pushdown *p, const char *name, struct node *choice)
{
    struct node total = {.kind = NODE_CALL, .text = choice->text, .notation = choice->notation};
    int scale = SCALE_NONE;

    for (size_t i = 0; i < choice->args.count; i++) {
        struct node *arg = choice->args.at[i];
        if (case_is_condition(i, choice->args.count)) {
            arg = lift(p, arg, OF_ROWS);
        } else if (arg->literal != SYNTAX_NULL) {
            scale = strcmp(name, "sum") == 0 ? sole_scale(p, arg, scale) : scale;
            arg = total_of(p, name, arg);
        }
        LIST_ADD(p->an, total.args, arg);
    }
    return node_make(p->an, total);
}

/* Whether the node is known to be a DOUBLE whose sum rounds. The types of other tables' columns,
 * and of functions that only StarRocks has, are not known. */
static bool sum_rounds(const struct pushdown *p, struct node *node)
{
    static const char *const arithmetic[] = {"+", "-", "*", "/", NULL};
    const struct expr *e = node_value(p->an, p->r->context, node);

    for (size_t i = 0; !e && node_is_one_of(node, arithmetic) && i < node->args.count; i++)
        if (sum_rounds(p, node->args.at[i]))
            return true;
    return e && aggregate_sum_rounds(e);
}

/* The "sum" or "count" of node within one row of the part. */
static struct node *total_of(struct pushdown *p, const char *name, struct node *node)
{
    struct node *total = as_aggregate(p, name, node);
    bool sum = strcmp(name, "sum") == 0;

    if (total)
        return total;
    if (is_choice(node))
        return total_of_choice(p, name, node);
    if (sum && sum_rounds(p, node))
        analysis_fail(p->an, FAULT_TYPE,
                      "a product would round otherwise than the sum of a DOUBLE");
    /* A measure times something that is the same throughout a group, such as a joined rate. */
    for (size_t side = 0; sum && node_is(node, "*") && node->args.count == 2 && side < 2; side++) {
        const struct expr *e = value_below(p, node->args.at[side]);
        if (e && e->has_column && (total = as_aggregate(p, name, node->args.at[side])))
            return node_operator(p->an, "*", total, lift(p, node->args.at[1 - side], OF_ROWS));
    }

    struct node *value = lift(p, node, OF_ROWS), *rows = row_count(p);
    return sum ? node_operator(p->an, "*", value, rows)
               : node_call(p->an, "if", node_operator(p->an, "is null", value, NULL), zero(p),
                           rows);
}

static struct node *count_of(const struct pushdown *p, struct node *partial_count)
{
    return node_call(p->an, "coalesce", apply(p, "sum", partial_count), zero(p), NULL);
}

static struct node *lift_argument(void *context, struct node *node)
{
    struct pushdown *p = context;

    return lift(p, node, p->phase);
}

static struct node *lift_arguments(struct pushdown *p, struct node *node, enum phase phase)
{
    enum phase outer = p->phase;

    p->phase = phase;
    node = node_map(p->an, node, lift_argument, p);
    p->phase = outer;
    return node;
}

/* StarRocks types and rounds this quotient as it does the average. NULL if Kylin cannot give it. */
static struct node *average_of(struct pushdown *p, struct node *argument)
{
    const struct expr *e = value_below(p, argument);
    bool wraps = e && aggregate_sum_may_wrap(e);
    struct node *sum =
        as_aggregate(p, "sum", wraps ? node_cast(p->an, argument, "DOUBLE") : argument);
    struct node *count = sum ? as_aggregate(p, "count", argument) : NULL;

    return count ? node_operator(p->an, "/", apply(p, "sum", sum), apply(p, "sum", count)) : NULL;
}

/* An aggregate that does not care how often a value occurs can always be taken over keys. */
static struct node *combine(struct pushdown *p, struct node *call)
{
    struct node *argument = call->args.count == 1 ? call->args.at[0] : NULL, *result;
    const char *name = call->text;

    if ((call->distinct && node_is(call, "count")) || node_is(call, "multi_distinct_count") ||
        node_is(call, "approx_count_distinct") || node_is(call, "ndv")) {
        if (!p->may_take_whole || !may_be_column(p, call))
            return lift_arguments(p, call, OF_ROWS);
        p->took_whole = true;
        return count_of(p, add_column(p, call));
    }
    if (argument && (node_is(call, "min") || node_is(call, "max")))
        return (result = as_aggregate(p, name, argument)) ? apply(p, name, result)
                                                          : lift_arguments(p, call, OF_ROWS);
    if (call->distinct && (node_is(call, "sum") || node_is(call, "avg")))
        return lift_arguments(p, call, OF_ROWS);
    if (node_is(call, "count") && call->args.count < 2)
        return count_of(p, argument ? total_of(p, name, argument) : row_count(p));
    if (node_is(call, "sum") && argument)
        return apply(p, name, total_of(p, name, argument));
    if (node_is(call, "avg") && argument && (result = average_of(p, argument)))
        return result;
    analysis_fail(p->an, FAULT_FUNCTION, "%.64s cannot be put together from parts", name);
}

/* Whatever takes an aggregate as an argument is no aggregate, and runs once for a whole group. */
static bool may_apply_to_groups(const struct node *call, enum phase phase)
{
    if (call->window || call->has & HAS_AGGREGATE)
        return phase == OF_GROUPS;
    return function_kind(call->text) == FUNCTION_SCALAR;
}

/* The node as an expression over the part's rows, and the tables that are joined to them. */
static struct node *lift(struct pushdown *p, struct node *node, enum phase phase)
{
    if (node->kind == NODE_STAR || (node->kind == NODE_CALL && !may_apply_to_groups(node, phase)))
        analysis_fail(p->an, FAULT_FUNCTION, "an expression cannot be applied to groups of rows");

    struct node *whole = node_is_aggregate(node) ? combine(p, node) : as_key(p, node, phase);
    if (!whole && node->kind == NODE_COLUMN && is_below(p, node->from))
        analysis_fail(p->an, FAULT_NAME, "a column cannot be read from groups of rows");
    return whole ? whole : lift_arguments(p, node, phase);
}

static struct node *lift_group(struct pushdown *p, struct node *key);

/* The items that a key of GROUP BY reads by their aliases are grouped too. */
static void group_aliased(struct pushdown *p, const struct node *node, bool whole)
{
    analysis_spend(p->an, 1);
    if (node->kind == NODE_ITEM) {
        lift_group(p, p->query->items.at[node->column]->value);
        p->groups_are_keys &= whole;
    }
    for (size_t i = 0; i < node->args.count; i++)
        group_aliased(p, node->args.at[i], false);
}

static struct node *lift_group(struct pushdown *p, struct node *key)
{
    group_aliased(p, key, true);

    struct node *lifted = lift(p, key, OF_GROUPING);
    p->groups_are_keys &= lifted == key || lifted->from == p->part;
    return lifted;
}

static void lift_clauses(struct pushdown *p, struct query *query)
{
    bool by_every_item = !query->group.count && !(query_has(query) & HAS_AGGREGATE);

    for (size_t i = 0; by_every_item && i < query->items.count; i++)
        lift_group(p, query->items.at[i]->value);
    for (size_t i = 0; i < query->group.count; i++) {
        size_t position = query_position(query, query->group.at[i]);
        if (position != SIZE_MAX)
            lift_group(p, query->items.at[position]->value);
        query->group.at[i] = lift_group(p, query->group.at[i]);
    }
    for (size_t i = 0; i < query->items.count; i++)
        query->items.at[i]->value = lift(p, query->items.at[i]->value, OF_GROUPS);
    query->having = query->having ? lift(p, query->having, OF_GROUPS) : NULL;
    for (size_t i = 0; i < query->order.count; i++)
        query->order.at[i].key = lift(p, query->order.at[i].key, OF_GROUPS);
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

/* Returns the terms of a condition that go into the part, and lifts the others into *above. */
static struct node *share_condition(struct pushdown *p, struct node *condition, struct node **above)
{
    node_list terms = {0}, pushed = {0}, kept = {0};

    node_add_terms(p->an, &terms, condition);
    for (size_t i = 0; i < terms.count; i++) {
        const struct expr *e = value_below(p, terms.at[i]);
        if (e && e->has_column && !e->has_aggregate && !e->has_window &&
            (!p->r->options.plain || is_plain(e)))
            LIST_ADD(p->an, pushed, terms.at[i]);
        else
            LIST_ADD(p->an, kept, lift(p, terms.at[i], OF_ROWS));
    }
    *above = node_join(p->an, "and", kept);
    return node_join(p->an, "and", pushed);
}

/* Shares a run of joins out between the part and *above. */
static void share_tables(struct pushdown *p, struct from *from, struct from **above)
{
    struct from *table = from->left ? from->right : from, **below = &p->part->query->from;
    struct node *kept;

    if (from->left)
        share_tables(p, from->left, above);
    if (!is_below(p, table)) {
        kept = from->on ? lift(p, from->on, OF_ROWS) : NULL;
        *above = from_join(p->an, from->join, *above, table, kept);
        return;
    }
    struct node *on = share_condition(p, from->on, &kept);
    if (kept || table->correlated || (from->join == JOIN_LEFT && !*below))
        analysis_fail(p->an, FAULT_SYNTAX, "a table of the model is needed row by row");
    *below = *below ? from_join(p->an, from->join, *below, table, on) : table;
}

static void group_part(struct pushdown *p)
{
    struct query *part = p->part->query;

    if (!part->items.count)
        row_count(p);
    for (size_t i = 0; i < part->items.count; i++) {
        if (part->items.at[i]->value->has & HAS_AGGREGATE)
            continue;
        LIST_ADD(p->an, part->group,
                 node_literal(p->an, SYNTAX_NUMBER, analysis_printf(p->an, "%zu", i + 1)));
        p->groups_are_keys &= p->grouped.at[i];
    }
    /* With no keys, an aggregate gives a row even where there are no rows. */
    if (!part->group.count)
        part->having = node_operator(p->an, ">", apply(p, "count", NULL), zero(p));
}

void push_down_aggregate(struct rewriter *r, struct query *query)
{
    from_list tables = query_tables(r->an, query);
    struct pushdown p = {.an = r->an, .r = r, .query = query, .groups_are_keys = true};
    struct from *above = p.part = NEW(r->an, struct from);

    *p.part = (struct from){.query = NEW(r->an, struct query), .number = -1};
    p.part->query->limit = -1;
    for (size_t i = 0; i < tables.count; i++)
        if (rule_is_modelled(r->fact, tables.at[i]))
            LIST_ADD(r->an, p.below, tables.at[i]);
    p.may_take_whole = r->options.whole_groups && p.below.count == tables.count;

    lift_clauses(&p, query);
    share_tables(&p, query->from, &above);
    query->from = above;
    p.part->query->where = share_condition(&p, query->where, &query->where);
    group_part(&p);
    if (p.took_whole && !p.groups_are_keys)
        analysis_fail(r->an, FAULT_FUNCTION, "distinct counts of finer groups do not add up");
    r->result.part = p.part;
    r->result.whole_groups = p.took_whole;
}

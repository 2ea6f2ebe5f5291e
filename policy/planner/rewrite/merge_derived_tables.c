/* Opens up the derived tables that only pick, join and compute, and chooses the fact table. The
 * FROM clause becomes a run of CROSS and LEFT joins, and WHERE gets the conditions of the inner
 * joins. */
#include "policy/planner/rewrite/rules.h"

struct input {
    struct from *from;
    bool left;
    node_list on; /* of a LEFT JOIN */
};

struct merge {
    struct analysis *an;
    const struct source_table *fact; /* NULL while it is being looked for */
    LIST(struct input) inputs, merged;
    node_list filter;
    size_t depth;
};

struct opening {
    struct merge *merge;
    struct from *derived;
    bool left;
};

static void add_from(struct merge *m, struct from *from, bool left, bool nested);

static node_list *conditions_of(struct merge *m, bool left)
{
    return left ? &m->inputs.at[m->inputs.count - 1].on : &m->filter;
}

static void open_derived(void *arg)
{
    const struct opening *o = arg;
    struct merge *m = o->merge;
    const struct query *query = o->derived->query;
    node_list expressions = query_expressions(m->an, query);
    unsigned has = 0;

    for (size_t i = 0; i < expressions.count; i++)
        has |= expressions.at[i]->has;
    if (query->set || query->distinct || query->group.count || query->having || query->limit >= 0 ||
        !query->from || query->unresolved || o->derived->correlated ||
        has & ~(unsigned)(HAS_NAME | HAS_PARAMETER))
        analysis_fail(m->an, FAULT_SYNTAX, "a derived table does more than pick and compute");
    add_from(m, query->from, o->left, true);
    node_add_terms(m->an, conditions_of(m, o->left), query->where);
    LIST_ADD(m->an, m->merged, ((struct input){.from = o->derived, .left = o->left}));
}

static void add_table(struct merge *m, struct from *from, bool left, bool nested)
{
    struct merge before = *m;
    bool repeated = false;

    if (from->query && analysis_try(m->an, open_derived, &(struct opening){m, from, left}))
        return;
    *m = before;
    analysis_spend(m->an, 1 + m->inputs.count);
    for (size_t i = 0; i < m->inputs.count; i++)
        repeated |= m->inputs.at[i].from == from;
    /* Among other tables, the bare names of a foreign one could mean something else. The two
     * readers of one CTE could not be told apart. */
    if (nested && (repeated || !rule_is_modelled(m->fact, from)))
        analysis_fail(m->an, FAULT_TABLE, "a derived table reads what the model does not have");
    LIST_ADD(m->an, m->inputs, ((struct input){.from = from, .left = left}));
}

static void add_from(struct merge *m, struct from *from, bool left, bool nested)
{
    bool swapped = from->join == JOIN_RIGHT, outer = from->join != JOIN_INNER;

    if (!from->left) {
        add_table(m, from, left, nested);
        return;
    }
    if (left || from->join == JOIN_FULL)
        analysis_fail(m->an, FAULT_SYNTAX, "the joins cannot be taken one after the other");
    expr_check_limits(m->an, 0, ++m->depth);
    add_from(m, swapped ? from->right : from->left, false, nested);
    add_from(m, swapped ? from->left : from->right, outer, nested);
    m->depth--;
    node_add_terms(m->an, conditions_of(m, outer), from->on);
}

static struct merge flatten(struct analysis *an, const struct query *query,
                            const struct source_table *fact)
{
    struct merge m = {.an = an, .fact = fact};

    add_from(&m, query->from, false, false);
    node_add_terms(an, &m.filter, query->where);
    return m;
}

/* The one whose models have the most of the other tables. */
static const struct source_table *choose_fact(const struct merge *m)
{
    const struct source_table *best = NULL;
    size_t most = 0;

    for (size_t i = 0; i < m->inputs.count; i++) {
        const struct input *fact = &m->inputs.at[i];
        bool may_be = !fact->left && rule_is_modelled(NULL, fact->from);
        size_t count = 0;

        for (size_t j = 0; may_be && j < m->inputs.count; j++) {
            analysis_spend(m->an, 1 + fact->from->table->model_count);
            count += rule_is_modelled(fact->from->table, m->inputs.at[j].from);
        }
        if (count > most) {
            best = fact->from->table;
            most = count;
        }
    }
    if (!best)
        analysis_fail(m->an, FAULT_TABLE, "the query reads no fact table");
    return best;
}

static bool is_signed_literal(const struct node *node)
{
    while (node->args.count == 1 && (node_is(node, "+") || node_is(node, "-")))
        node = node->args.at[0];
    return node->kind == NODE_LITERAL;
}

/* Puts the items of the merged tables in place of their columns. */
static struct node *substitute(void *context, struct node *node)
{
    struct merge *m = context;
    const struct input *merged = NULL;

    for (size_t i = 0; node->kind == NODE_COLUMN && i < m->merged.count; i++)
        merged = m->merged.at[i].from == node->from ? &m->merged.at[i] : merged;
    analysis_spend(m->an, 1 + m->merged.count);
    expr_check_limits(m->an, 0, ++m->depth);
    node = merged ? substitute(m, node->from->query->items.at[node->column]->value)
                  : node_map(m->an, node, substitute, m);
    m->depth--;
    if (merged && merged->left && node->kind != NODE_COLUMN)
        analysis_fail(m->an, FAULT_SYNTAX,
                      "a derived table on the right of a LEFT JOIN computes a column");
    /* Alone, a number would be a position to GROUP BY and ORDER BY. */
    return merged && is_signed_literal(node) ? node_call(m->an, "coalesce", node, NULL, NULL)
                                             : node;
}

void merge_derived_tables(struct rewriter *r, struct query *query)
{
    struct merge m = flatten(r->an, query, NULL);

    r->fact = choose_fact(&m);
    m = flatten(r->an, query, r->fact);
    query->from = m.inputs.at[0].from;
    for (size_t i = 1; i < m.inputs.count; i++) {
        const struct input *input = &m.inputs.at[i];
        struct node *on = node_join(r->an, "and", input->on);
        query->from = from_join(r->an, input->left ? JOIN_LEFT : JOIN_INNER, query->from,
                                input->from, on ? substitute(&m, on) : NULL);
    }
    query->where = node_join(r->an, "and", m.filter);
    *query = *query_map(r->an, query, substitute, &m);
}

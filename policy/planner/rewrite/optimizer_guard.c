#include "policy/planner/rewrite/optimizer_guard.h"

#include "policy/planner/bind/lower_call.h"
#include "policy/planner/bind/optimizer.h"

/* What StarRocks' optimiser sees of a node once it has looked through the aliases in it. */
struct optimizer_view {
    const struct expr *expr; /* with placeholders for what is opaque; NULL if all of it is */
    bool rewritable;         /* it ends in arithmetic that a comparison could change */
    bool aliased;            /* such arithmetic stands behind one of its names */
    bool aggregated;         /* no condition on it is pushed down */
    bool objected;           /* the model says that this very call is rewritten */
};

struct guard {
    struct analysis *an;
    const struct bind_context *context;
    size_t depth;
};

/* What is opaque has no known type, so it is tried as each type whose arithmetic is moved. So is an
 * operand that only Kylin cannot compute with. */
struct guess {
    struct guard *guard;
    const struct node *call;
    bool date, every_operand;
    const struct expr *result;
};

static const struct optimizer_view *view_of(struct guard *g, struct node *node);

static bool is_constant(const struct node *node)
{
    return !(node->has & (HAS_NAME | HAS_AGGREGATE | HAS_WINDOW | HAS_SUBQUERY));
}

static const struct expr *guess_operand(const struct operands *o, struct node *node)
{
    static const struct source_column columns[] = {{"", {SQL_TYPE_DOUBLE, 0, 0}, true, false},
                                                   {"", {SQL_TYPE_DATE, 0, 0}, true, false}};
    static const struct source_table table = {.columns = columns};
    static const struct relation placeholders = {.table = &table};
    const struct guess *guess = o->arg;
    const struct expr *known = view_of(guess->guard, node)->expr;

    if (known && (is_constant(node) || !guess->every_operand))
        return known;
    if (is_constant(node))
        return guess->date ? expr_integer(o->an, 1) : expr_double(o->an, 1);
    return relation_column(o->an, &placeholders, guess->date);
}

static void try_guess(void *arg)
{
    struct guess *guess = arg;
    struct guard *g = guess->guard;

    guess->result =
        lower_call(&(struct operands){g->an, g->context, guess_operand, guess}, guess->call);
}

static void view_call(struct guard *g, const struct node *call, struct optimizer_view *view)
{
    for (int i = 0; i < 4 && !view->expr; i++) {
        struct guess guess = {g, call, i % 2, i >= 2, NULL};
        if (!analysis_try(g->an, try_guess, &guess))
            view->objected |= g->an->fault == FAULT_OPTIMIZER || g->an->fault == FAULT_CALENDAR;
        view->expr = guess.result;
    }
}

/* StarRocks pushes a condition down to each branch of a set operation, so the worst one counts. */
static const struct optimizer_view *view_of_column(struct guard *g, const struct query *query,
                                                   size_t column)
{
    static const struct optimizer_view unknown;

    if (!query->set)
        return column < query->items.count ? view_of(g, query->items.at[column]->value) : &unknown;

    const struct optimizer_view *left = view_of_column(g, query->left, column);
    const struct optimizer_view *right = view_of_column(g, query->right, column);
    return right->rewritable || (!left->rewritable && left->aggregated) ? right : left;
}

static const struct optimizer_view *view_of(struct guard *g, struct node *node)
{
    if (node->view)
        return node->view;

    struct optimizer_view *view = NEW(g->an, struct optimizer_view);
    bool named = node->item || (node->kind == NODE_COLUMN && node->from->query);

    expr_check_limits(g->an, 0, ++g->depth);
    if (named)
        *view = node->item ? *view_of(g, node->item->value)
                           : *view_of_column(g, node->from->query, node->column);
    view->aliased = view->rewritable;
    view->aggregated |= (node->has & (HAS_AGGREGATE | HAS_WINDOW)) != 0;
    for (size_t i = 0; i < node->args.count; i++) {
        view->aliased |= view_of(g, node->args.at[i])->aliased;
        view->aggregated |= view_of(g, node->args.at[i])->aggregated;
    }
    if (!named && !view->aggregated) {
        view->expr = node_value(g->an, g->context, node);
        if (node->kind == NODE_CALL && !is_constant(node))
            view_call(g, node, view);
        /* Only its lowered form ends in a quotient. */
        if (node_is(node, "round") && view->expr && expr_is(view->expr, SQL_TYPE_DOUBLE))
            view->expr = NULL;
        view->rewritable = view->expr && optimizer_may_rewrite(g->an, view->expr);
    }
    g->depth--;
    return node->view = view;
}

static bool depends_on_pushdown(struct guard *g, struct node *node, bool in_having)
{
    static const char *const equalities[] = {"=", "<=>", NULL};
    static const char *const comparisons[] = {
        "=", "<>", "<", "<=", ">", ">=", "<=>", "in", "between", "case =", "nullif", NULL};
    const struct optimizer_view *view = view_of(g, node);
    bool in_subquery = node->query && node->args.count, constant = false, aliased = false;
    bool rewritable = in_subquery && view_of_column(g, node->query, 0)->rewritable;

    for (size_t i = 0; i < node->args.count; i++) {
        const struct optimizer_view *operand = view_of(g, node->args.at[i]);
        constant |= is_constant(node->args.at[i]);
        rewritable |= operand->rewritable;
        aliased |= operand->rewritable && operand->aliased;
    }
    /* Such an operand never becomes a key, so it meets its constant in the split as well. */
    if (constant && node_is_one_of(node, comparisons))
        return rewritable ? aliased || in_having : view->objected;
    /* Each side of an equality gets the bounds of the other. */
    if (in_subquery || node_is_one_of(node, equalities))
        return rewritable;
    return node->kind == NODE_CALL && !node_is_one_of(node, comparisons) && aliased &&
           view->objected;
}

static void check(struct guard *g, struct node *node, bool in_having)
{
    analysis_spend(g->an, 1);
    if (depends_on_pushdown(g, node, in_having))
        analysis_fail(g->an, FAULT_OPTIMIZER, "StarRocks could rewrite arithmetic across an alias");
    for (size_t i = 0; i < node->args.count; i++)
        check(g, node->args.at[i], in_having && !node_is_aggregate(node));
}

static void check_query(void *context, struct query *query)
{
    struct guard *g = context;
    node_list expressions = query_expressions(g->an, query);

    for (size_t i = 0; i < expressions.count; i++)
        check(g, expressions.at[i], expressions.at[i] == query->having);
}

void optimizer_guard_split(struct analysis *an, const struct bind_context *context,
                           struct query *root)
{
    query_walk(an, root, check_query, &(struct guard){.an = an, .context = context});
}

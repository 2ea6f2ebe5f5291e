#include "policy/planner/match/regroup.h"

#include "policy/planner/bind/aggregate.h"
#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/choice.h"
#include "policy/planner/bind/grouping.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/predicate.h"
#include "policy/planner/match/index.h"

struct regrouping {
    struct analysis *an;
    const struct match *match;
    const struct block *original;
    struct block *inner;
    struct relation *groups; /* the inner block, as the outer one reads it */
    bool single_counts;      /* take a distinct count from the one inner group of each outer one */
    struct sql_type wide;    /* while under a cast that must keep a sum of BIGINTs from wrapping */
    bool widening;
};

static bool reads(const struct expr *e, bool table)
{
    if (e->op == OP_COLUMN)
        return (e->relation->table != NULL) == table;
    for (size_t i = 0; i < e->args.count; i++)
        if (reads(expr_arg(e, i), table))
            return true;
    return false;
}

static bool reads_only_tables(const struct expr *e)
{
    return !reads(e, false);
}

/* e as the outer block computes it, from new keys of the inner one. */
static const struct expr *by_keys(void *context, const struct expr *e)
{
    struct regrouping *r = context;

    analysis_spend(r->an, e->size + r->inner->keys.count);
    if (!reads(e, true))
        return e;
    if (!reads_only_tables(e))
        return expr_map(r->an, e, by_keys, r);
    const struct expr *key = logic_plain(r->an, e);
    if (expr_find(r->inner->keys, key) < 0)
        LIST_ADD(r->an, r->inner->keys, key);
    return relation_export(r->an, r->groups, e);
}

static const struct expr *with_argument(struct analysis *an, enum op op, const struct expr *arg)
{
    struct sql_type type = op == OP_SUM     ? aggregate_sum_type(arg->type)
                           : op == OP_COUNT ? TYPE_BIGINT
                                            : arg->type;
    return expr_op(an, op, type, arg, NULL);
}

/* Whether the inner block can compute the aggregate as it stands. */
static bool is_direct(const struct regrouping *r, const struct expr *aggregate)
{
    if (!reads_only_tables(aggregate) || (aggregate->args.count && !aggregate->has_column))
        return false;
    return !r->match || index_stores(r->match, aggregate);
}

static const struct expr *row_count(const struct regrouping *r)
{
    return relation_export(r->an, r->groups, aggregate_count_rows(r->an));
}

static const struct expr *partial(struct regrouping *r, enum op op, const struct expr *e);

/* Whether partial() would find a stored sum somewhere in e. */
static bool has_stored_sum(const struct regrouping *r, const struct expr *e)
{
    if (sql_type_is_number(e->type) && is_direct(r, with_argument(r->an, OP_SUM, e)))
        return true;
    for (size_t i = 0; i < e->args.count; i++)
        if ((e->op == OP_ADD || e->op == OP_SUBTRACT || e->op == OP_MULTIPLY || e->op == OP_CAST) &&
            has_stored_sum(r, expr_arg(e, i)))
            return true;
    return false;
}

static const struct expr *widened(const struct regrouping *r, const struct expr *e)
{
    return r->widening && expr_is(e, SQL_TYPE_INTEGER) ? number_cast(r->an, e, r->wide) : e;
}

/* The cast goes down to the stored sums, and index_fits() sees that they have not wrapped. */
static const struct expr *partial_cast(struct regrouping *r, const struct expr *cast)
{
    struct regrouping under = *r;
    struct sql_type type = aggregate_sum_type(cast->type);

    if (aggregate_sum_may_wrap(expr_arg(cast, 0))) {
        under.widening = r->inner->widens_sums = true;
        under.wide = type;
    }
    return number_cast(r->an, partial(&under, OP_SUM, expr_arg(cast, 0)), type);
}

/* NULL if e's sum cannot be put together from the sums of its operands. */
static const struct expr *partial_sum(struct regrouping *r, const struct expr *e)
{
    struct analysis *an = r->an;

    if (!e->args.count)
        return NULL;
    const struct expr *a = expr_arg(e, 0), *b = e->args.count == 2 ? expr_arg(e, 1) : NULL;
    if (e->op == OP_CAST && aggregate_cast_widens(e))
        return partial_cast(r, e);
    if (e->op == OP_COALESCE && b && b->op == OP_CONSTANT && !b->number && b->real == 0)
        return choice_coalesce(an, expr_pair(an, partial(r, OP_SUM, a), b));
    if (!b || aggregate_sum_rounds(e) || !has_stored_sum(r, e))
        return NULL;
    /* A row with one NULL operand would count in one sum and not in the other. */
    if ((e->op == OP_ADD || e->op == OP_SUBTRACT) && !expr_nullable(a) && !expr_nullable(b))
        return number_binary(an, e->op, partial(r, OP_SUM, a), partial(r, OP_SUM, b));
    if (e->op != OP_MULTIPLY)
        return NULL;
    bool first =
        has_stored_sum(r, a) && !(has_stored_sum(r, b) && r->match && index_stores(r->match, a));
    return number_binary(an, OP_MULTIPLY, partial(r, OP_SUM, first ? a : b),
                         by_keys(r, first ? b : a));
}

/* Whether the model has so many rows that a sum which is taken not to wrap round could. */
static bool outgrows(const struct regrouping *r, const struct expr *e)
{
    double size = r->match && expr_is(e, SQL_TYPE_INTEGER) ? bounds_size(r->an, e) : 0;

    return size > 0 && size <= AGGREGATE_SHORT_SUMMAND && !r->widening &&
           size * catalog_model_rows(r->match->model) >= 0x1p63;
}

/* Leaves it to the inner block, so that a miss names the measure that is lacking. */
static const struct expr *only_stored(struct regrouping *r, const struct expr *sum)
{
    if (!reads_only_tables(sum) || !sum->has_column)
        analysis_fail(r->an, FAULT_TYPE,
                      "this sum could differ if it were put together from groups");
    return relation_export(r->an, r->groups, sum);
}

/* SUM, COUNT, MIN or MAX of e within one inner group, as an expression for the outer block. */
static const struct expr *partial(struct regrouping *r, enum op op, const struct expr *e)
{
    struct analysis *an = r->an;
    const struct expr *whole = with_argument(an, op, e), *sum;

    if (e->op == OP_NULL)
        return expr_null(an, whole->type);
    if (op == OP_COUNT && !expr_nullable(e))
        return row_count(r);
    if (is_direct(r, whole))
        return widened(r, relation_export(an, r->groups, whole));
    if (op == OP_SUM && outgrows(r, e))
        return only_stored(r, whole);
    if (e->op == OP_CASE) {
        expr_list args = {0};
        for (size_t i = 0; i < e->args.count; i++) {
            bool condition = case_is_condition(i, e->args.count);
            LIST_ADD(an, args,
                     condition ? by_keys(r, expr_arg(e, i)) : partial(r, op, expr_arg(e, i)));
        }
        return choice_case(an, args);
    }
    if (op == OP_SUM && (sum = partial_sum(r, e)))
        return sum;
    if (op == OP_SUM && aggregate_sum_rounds(e))
        return only_stored(r, whole);

    const struct expr *value = by_keys(r, e);
    if (op == OP_SUM)
        return number_binary(an, OP_MULTIPLY, widened(r, value), row_count(r));
    if (op == OP_COUNT)
        return choice_if(an, logic_is_null(an, value), expr_integer(an, 0), row_count(r));
    return value;
}

static const struct expr *total_count(struct analysis *an, const struct expr *partial_count)
{
    return choice_coalesce(
        an, expr_pair(an, with_argument(an, OP_SUM, partial_count), expr_integer(an, 0)));
}

/* The aggregate as an expression over aggregates of the outer block. */
static const struct expr *in_two_steps(struct regrouping *r, const struct expr *aggregate)
{
    struct analysis *an = r->an;
    enum op op = aggregate->op;

    if (op == OP_COUNT)
        return total_count(an, aggregate->args.count ? partial(r, op, expr_arg(aggregate, 0))
                                                     : row_count(r));
    if (op == OP_SUM || op == OP_MIN || op == OP_MAX)
        return with_argument(an, op, partial(r, op, expr_arg(aggregate, 0)));
    if (op == OP_PERCENTILE)
        analysis_fail(an, FAULT_FUNCTION, "percentiles of groups cannot be put together");
    if (r->single_counts && is_direct(r, aggregate)) {
        const struct expr *count =
            with_argument(an, OP_MAX, relation_export(an, r->groups, aggregate));
        return choice_coalesce(an, expr_pair(an, count, expr_integer(an, 0)));
    }
    expr_list args = {0};
    for (size_t i = 0; i < aggregate->args.count; i++)
        LIST_ADD(an, args, by_keys(r, expr_arg(aggregate, i)));
    return aggregate_distinct(an, OP_COUNT_DISTINCT, args);
}

/* Shares the relations and conditions out between the inner block and the one above it. */
static struct block *split_rows(struct regrouping *r)
{
    struct analysis *an = r->an;
    struct block *outer = block_over(an, r->inner);

    r->groups = outer->relations.at[0];
    r->inner->grouped = true;
    for (size_t i = 0; i < r->original->relations.count; i++) {
        struct relation *relation = r->original->relations.at[i];
        if (relation->table) {
            for (size_t j = 0; j < relation->on.count; j++)
                if (!reads_only_tables(relation->on.at[j]))
                    analysis_fail(an, FAULT_SYNTAX, "a table is LEFT joined to a derived table");
            LIST_ADD(an, r->inner->relations, relation);
        } else {
            LIST_ADD(an, outer->relations, relation);
        }
    }
    for (size_t i = 0; i < r->original->filter.count; i++) {
        const struct expr *condition = r->original->filter.at[i];
        if (reads_only_tables(condition))
            LIST_ADD(an, r->inner->filter, condition);
        else
            LIST_ADD(an, outer->filter, by_keys(r, condition));
    }
    return outer;
}

/* Whether each outer group holds just one inner group. */
static bool keys_are_shared(const struct regrouping *r)
{
    for (size_t i = 0; i < r->inner->keys.count; i++)
        if (expr_find(r->original->keys, r->inner->keys.at[i]) < 0)
            return false;
    return true;
}

/* NULL if single_counts was tried and does not hold. */
static struct block *attempt(struct regrouping *r)
{
    struct analysis *an = r->an;
    const struct block *original = r->original;
    struct block *outer = split_rows(r);
    expr_list keys = {0}, outputs = {0};
    LIST(expr_list) ons = {0};

    for (size_t i = 1; i < outer->relations.count; i++) {
        expr_list on = {0};
        for (size_t j = 0; j < outer->relations.at[i]->on.count; j++)
            LIST_ADD(an, on, by_keys(r, outer->relations.at[i]->on.at[j]));
        LIST_ADD(an, ons, on);
    }
    for (size_t i = 0; i < original->keys.count; i++)
        LIST_ADD(an, keys, by_keys(r, original->keys.at[i]));
    for (size_t i = 0; i < original->outputs.count; i++) {
        const struct expr *e = original->outputs.at[i];
        LIST_ADD(an, outputs, op_is_aggregate(e->op) ? in_two_steps(r, e) : by_keys(r, e));
    }
    if (r->single_counts && !keys_are_shared(r))
        return NULL;
    for (size_t i = 0; i < ons.count; i++)
        outer->relations.at[i + 1]->on = ons.at[i];
    /* With no keys, the inner block gives a row even where there are no rows to group. */
    if (!r->inner->keys.count)
        LIST_ADD(an, outer->filter,
                 predicate_compare(an, OP_GT, row_count(r), expr_integer(an, 0)));

    struct block *top = block_group(an, outer, keys);
    for (size_t i = 0; i < outputs.count; i++)
        LIST_ADD(an, top->outputs, logic_plain(an, block_lift(an, top, outputs.at[i])));
    return top;
}

struct block *regroup(struct analysis *an, const struct block *block, const struct match *match,
                      struct block **inner)
{
    struct regrouping r = {an, match, block, block_new(an), .single_counts = true};
    struct block *top = attempt(&r);

    if (!top) {
        r = (struct regrouping){an, match, block, block_new(an), .single_counts = false};
        top = attempt(&r);
    }
    *inner = r.inner;
    return top;
}

#include "policy/planner/match/index.h"

#include "policy/catalog/freshness_state.h"
#include "policy/planner/bind/aggregate.h"
#include "policy/planner/match/segment_pruning.h"

#include <assert.h>

struct check {
    const struct cover_context *context;
    const struct match *match;
    const struct catalog_index *index;
    struct fit *fit;
    const struct expr *lacking; /* the last column that was not found */
    /* The first thing that the index lacks. It is put into words only at the end. */
    enum reason reason;
    const struct expr *culprit;
};

static bool has_equivalent(const struct check *c, int column)
{
    analysis_spend(c->match->an, c->index->dimension_count);
    for (size_t i = 0; c->match->model->table_count > 1 && i < c->index->dimension_count; i++)
        if (match_equivalent(c->match, column, c->index->dimensions[i]))
            return true;
    return false;
}

/* Whether Kylin would look for the column in its table's snapshot, if the table has one. */
static bool is_derivable(const struct check *c, int column)
{
    int t = c->match->model->columns[column].table;
    const struct catalog_table *table = &c->match->model->tables[t];

    for (size_t i = 0; i < table->key_count; i++)
        if (!catalog_has_dimension(c->index, table->keys[i].foreign) ||
            (table->keys[i].primary == column && !table->left && table->flattened))
            return false;
    return t != 0;
}

static const struct expr *computed_column(const struct match *m, int at, const struct expr *e)
{
    const struct catalog_column *column = &m->model->columns[at];
    return expr_make(m->an, (struct expr){.op = OP_COMPUTED,
                                          .type = e->type,
                                          .text = column->name,
                                          .relation = m->relations[column->table],
                                          .definition = e});
}

static bool has_column(struct check *c, const struct expr *e)
{
    const struct catalog_model *model = c->match->model;
    int column = match_column(c->match, e);

    if (column < 0 || (e->op == OP_COLUMN && !match_type_fits(model, column, e->type)))
        return false;
    if (catalog_has_dimension(c->index, column))
        return true;

    int t = model->columns[column].table;
    if (!is_derivable(c, column)) {
        bool found = has_equivalent(c, column);
        c->fit->substituted |= (uint64_t)found << t;
        return found;
    }
    if (e->op == OP_COMPUTED || !model->tables[t].has_snapshot || model->tables[t].to_many)
        return false;
    c->fit->derived |= UINT64_C(1) << t;
    return true;
}

static bool has_computed_dimension(const struct check *c)
{
    for (size_t i = 0; i < c->index->dimension_count; i++)
        if (c->match->model->columns[c->index->dimensions[i]].expression)
            return true;
    return false;
}

/* e over the index's dimensions, or NULL. */
static const struct expr *over_dimensions(void *context, const struct expr *e)
{
    struct check *c = context;

    if (!e->has_column)
        return e;
    if (e->op == OP_COLUMN || e->op == OP_COMPUTED) {
        c->lacking = e;
        return has_column(c, e) ? e : NULL;
    }
    int computed = has_computed_dimension(c) ? match_computed(c->match, e) : -1;
    if (computed >= 0 && catalog_has_dimension(c->index, computed))
        return computed_column(c->match, computed, e);
    const struct expr *direct = expr_map(c->match->an, e, over_dimensions, c);
    return direct || !e->definition ? direct : over_dimensions(c, e->definition);
}

static const struct expr *lack(struct check *c, enum reason reason, const struct expr *culprit)
{
    if (!c->fit->lacks++) {
        c->reason = reason;
        c->culprit = culprit;
    }
    return culprit;
}

static const struct expr *dimension(struct check *c, const struct expr *e)
{
    const struct expr *covered = over_dimensions(c, e);
    return covered ? covered : lack(c, REASON_MISSING_DIMENSION, c->lacking);
}

/* The model's column that a measure would have for this argument, or -1. */
static int measured_column(const struct match *m, const struct expr *arg)
{
    if (arg->op != OP_COLUMN && arg->op != OP_COMPUTED)
        return match_computed(m, arg);
    int column = match_column(m, arg);
    return column < 0 || arg->op == OP_COMPUTED || match_type_fits(m->model, column, arg->type)
               ? column
               : -1;
}

static bool measure_reads(const struct catalog_measure *measure, int column)
{
    for (size_t i = 0; i < measure->column_count; i++)
        if (measure->columns[i] == column)
            return true;
    return false;
}

static size_t column_arguments(const struct expr *aggregate)
{
    return aggregate->op == OP_PERCENTILE ? 1 : aggregate->args.count;
}

static bool measure_is(const struct match *m, const struct catalog_measure *measure,
                       enum catalog_function function, const struct expr *aggregate)
{
    size_t count = column_arguments(aggregate);

    if (measure->function != function || measure->column_count != count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!measure_reads(measure, measured_column(m, expr_arg(aggregate, i))) ||
            expr_find(aggregate->args, expr_arg(aggregate, i)) != (int)i)
            return false;
    /* Kylin never compares types, and would serve cents from a sum that was stored as whole units.
     */
    bool typed = function == CATALOG_SUM || function == CATALOG_MIN || function == CATALOG_MAX;
    if (!typed || !sql_type_is_number(aggregate->type))
        return true;
    if (aggregate->type.id == SQL_TYPE_INTEGER)
        return measure->type.id == SQL_TYPE_INTEGER &&
               (function != CATALOG_SUM || measure->type.precision == 8);
    return measure->type.id == aggregate->type.id && measure->type.scale >= aggregate->type.scale;
}

static enum catalog_function function_of(const struct expr *aggregate)
{
    switch (aggregate->op) {
    case OP_COUNT:
        return aggregate->args.count ? CATALOG_COUNT : CATALOG_COUNT_ALL;
    case OP_SUM:
        return CATALOG_SUM;
    case OP_MIN:
        return CATALOG_MIN;
    case OP_MAX:
        return CATALOG_MAX;
    case OP_PERCENTILE:
        return CATALOG_PERCENTILE;
    default:
        return CATALOG_DISTINCT_EXACT;
    }
}

static bool has_measure(const struct match *m, const struct catalog_index *index,
                        enum catalog_function function, const struct expr *aggregate)
{
    analysis_spend(m->an, index->measure_count);
    for (size_t i = 0; i < index->measure_count; i++)
        if (measure_is(m, &m->model->measures[index->measures[i]], function, aggregate))
            return true;
    return false;
}

/* Kylin takes an estimate for any distinct count, even where the index could count exactly. */
static bool has_estimate(const struct match *m, const struct catalog_index *index,
                         const struct expr *aggregate)
{
    return function_of(aggregate) == CATALOG_DISTINCT_EXACT &&
           has_measure(m, index, CATALOG_DISTINCT_APPROX, aggregate);
}

bool index_stores(const struct match *m, const struct expr *e)
{
    bool aggregate = op_is_aggregate(e->op);
    int column = aggregate ? -1 : match_column(m, e);

    for (size_t i = 0; i < m->model->index_count; i++) {
        const struct catalog_index *index = &m->model->indexes[i];
        if (aggregate ? has_measure(m, index, function_of(e), e) || has_estimate(m, index, e)
                      : column >= 0 && !index->detail && catalog_has_dimension(index, column))
            return true;
    }
    return false;
}

static const struct expr *measured_argument(void *context, const struct expr *arg)
{
    const struct match *m = ((struct check *)context)->match;
    int computed = match_computed(m, arg);
    return computed >= 0 ? computed_column(m, computed, arg) : arg;
}

static const struct expr *dimension_argument(void *context, const struct expr *arg)
{
    const struct expr *covered = over_dimensions(context, arg);
    return covered && (covered->op == OP_COLUMN || covered->op == OP_COMPUTED) ? covered : NULL;
}

static const struct expr *measure(struct check *c, const struct expr *aggregate)
{
    const struct match *m = c->match;
    enum catalog_function function = function_of(aggregate);
    bool distinct = function == CATALOG_DISTINCT_EXACT;
    bool estimate = has_estimate(m, c->index, aggregate);

    if (estimate && aggregate->op == OP_COUNT_DISTINCT && !m->model_options.approximate)
        return lack(c, REASON_APPROXIMATE_MEASURE, aggregate);
    if (function == CATALOG_COUNT && m->model->project->count_column_as_star)
        return lack(c, REASON_APPROXIMATE_MEASURE, aggregate);
    if (estimate || has_measure(m, c->index, function, aggregate))
        return expr_map(m->an, aggregate, measured_argument, c);

    /* Of several dimensions, Kylin would count only the first. */
    const struct expr *covered = (distinct && aggregate->args.count == 1) ||
                                         function == CATALOG_MIN || function == CATALOG_MAX
                                     ? expr_map(m->an, aggregate, dimension_argument, c)
                                     : NULL;
    return covered ? covered : lack(c, REASON_MISSING_MEASURE, aggregate);
}

/* A TOP_N measure answers the largest sums of its column, approximately, in place of a SUM. */
static void check_top_n(struct check *c)
{
    const struct match *m = c->match;
    const struct expr *sum = NULL;

    if (!c->context->has_limit || !m->block->keys.count || m->model_options.approximate)
        return;
    for (size_t i = 0; i < m->block->outputs.count; i++) {
        const struct expr *output = m->block->outputs.at[i];
        if (output->has_aggregate && (sum || output->op != OP_SUM))
            return;
        sum = output->has_aggregate ? output : sum;
    }
    for (size_t i = 0; sum && i < c->index->measure_count; i++) {
        const struct catalog_measure *top = &m->model->measures[c->index->measures[i]];
        bool ranks = false;
        for (size_t k = 0; k < m->block->keys.count; k++)
            ranks |= measure_reads(top, measured_column(m, m->block->keys.at[k]));
        if (top->function == CATALOG_TOP_N && ranks &&
            measure_reads(top, measured_column(m, expr_arg(sum, 0))))
            lack(c, REASON_APPROXIMATE_MEASURE, sum);
    }
}

static expr_list cover_all(struct check *c, expr_list list)
{
    expr_list covered = {0};

    for (size_t i = 0; i < list.count; i++)
        LIST_ADD(c->match->an, covered,
                 op_is_aggregate(list.at[i]->op) ? measure(c, list.at[i])
                                                 : dimension(c, list.at[i]));
    return covered;
}

static void cover_block(struct check *c)
{
    const struct block *block = c->match->block;
    struct block *covered = &c->fit->block;

    covered->keys = cover_all(c, block->keys);
    covered->filter = cover_all(c, c->match->filter);
    covered->outputs = cover_all(c, block->outputs);
    covered->order.count = 0;
    for (size_t i = 0; i < block->order.count; i++) {
        struct order order = block->order.at[i];
        order.key = dimension(c, order.key);
        LIST_ADD(c->match->an, covered->order, order);
    }
    if (block->grouped)
        check_top_n(c);
}

static bool explain_lack(const struct check *c, struct verdict *verdict)
{
    struct analysis *an = c->match->an;
    const struct catalog_model *model = c->match->model;
    const struct expr *e = c->culprit;
    long long id = c->index->id;

    assert(e);
    if (c->reason == REASON_MISSING_DIMENSION) {
        int column = match_column(c->match, e);
        if (column >= 0 && e->op == OP_COLUMN && !match_type_fits(model, column, e->type))
            return verdict_miss(verdict, REASON_UNSUPPORTED_TYPE,
                                "column %s has another type in model %s than in StarRocks; reload "
                                "the table in Kylin",
                                expr_describe(an, e), model->name);
        return verdict_miss(verdict, c->reason, "index %lld of model %s lacks %s %s", id,
                            model->name, c->index->detail ? "column" : "dimension",
                            expr_describe(an, e));
    }
    bool distinct = function_of(e) == CATALOG_DISTINCT_EXACT;
    const char *name =
        analysis_printf(an, "%s(%s%s)", aggregate_name(e->op), distinct ? "DISTINCT " : "",
                        e->args.count ? expr_describe(an, expr_arg(e, 0)) : "*");
    if (c->reason == REASON_MISSING_MEASURE)
        return verdict_miss(verdict, c->reason, "index %lld of model %s lacks measure %s", id,
                            model->name, name);
    if (e->op == OP_COUNT)
        return verdict_miss(verdict, c->reason,
                            "project %s may answer %s with COUNT(*); turn off "
                            "kylin.query.replace-count-column-with-count-star",
                            model->project->name, name);
    return verdict_miss(verdict, c->reason,
                        "index %lld of model %s would estimate %s; build an index without the %s "
                        "measure, or set allow_approximate for the model",
                        id, model->name, name, distinct ? "hllc" : "TOP_N");
}

/* A normalized table was not joined at build time, and is joined now only if a column is read. */
static bool check_normalized(const struct check *c, struct verdict *verdict)
{
    const struct catalog_model *model = c->match->model;

    for (size_t t = 1; t < model->table_count; t++) {
        const struct catalog_table *table = &model->tables[t];
        if (c->match->relations[t] && !table->flattened && !(c->fit->derived >> t & 1))
            return verdict_miss(
                verdict, REASON_JOIN_MISMATCH,
                "model %s does not precompute its join to %s, and the query reads no "
                "column of it",
                model->name, c->match->relations[t]->table->name);
    }
    return true;
}

/* Whether one of these reads the computed column, or is the sum, that has outgrown its type. */
static bool reads_overflow(const struct match *m, expr_list list,
                           const struct freshness_fault *fault)
{
    analysis_spend(m->an, list.count);
    for (size_t i = 0; i < list.count; i++) {
        const struct expr *e = list.at[i];
        bool sums = fault->scope == FRESHNESS_SUMS;
        if (e->op == (sums ? OP_SUM : OP_COMPUTED) &&
            match_column(m, sums ? expr_arg(e, 0) : e) == fault->which)
            return true;
        if (!sums && reads_overflow(m, e->args, fault))
            return true;
    }
    return false;
}

/* Keeps the block off the columns that the freshness check found to outgrow Kylin's types. */
static bool check_overflow(const struct check *c, struct verdict *verdict)
{
    const struct match *m = c->match;
    const struct freshness_state *state = m->source->freshness;
    const struct range_set *range = &c->fit->need.range;
    const struct block *block = &c->fit->block;

    for (size_t i = 0; i < state->fault_count; i++) {
        const struct freshness_fault *fault = &state->faults[i];
        if (fault->scope < FRESHNESS_COMPUTES ||
            !(range_set_overlaps(range, fault->range) || (range->null && fault->null)))
            continue;
        if (fault->scope == FRESHNESS_WIDENS && block->widens_sums)
            return verdict_miss(verdict, fault->reason,
                                "it is not known yet whether model %s has a sum of BIGINTs that "
                                "has wrapped round",
                                m->model->name);
        if (fault->scope == FRESHNESS_WIDENS)
            continue;
        bool found = reads_overflow(m, block->outputs, fault) ||
                     reads_overflow(m, block->keys, fault) ||
                     reads_overflow(m, block->filter, fault);
        for (size_t j = 0; j < block->order.count; j++)
            found |= reads_overflow(m, (expr_list){&block->order.at[j].key, 1}, fault);
        if (found)
            return verdict_miss(verdict, fault->reason, "%s", fault->detail);
    }
    return true;
}

static bool check_segments(const struct check *c, struct verdict *verdict)
{
    const struct match *m = c->match;
    const struct catalog_model *model = m->model;
    struct freshness_need need = {pruning_range(m, m->filter, model->partition_column, true),
                                  m->joined,
                                  c->fit->derived,
                                  pruning_parts(m),
                                  true,
                                  m->model_options.freshness,
                                  m->model_options.max_staleness,
                                  m->model_options.unversioned};
    struct range_set read =
        model->project->prunes_segments
            ? pruning_range(m, c->fit->block.filter, model->partition_column, false)
            : range_set_all();
    bool any = false;

    const struct cover_limits *limits = &c->context->limits;
    if (limits->range)
        need.range = range_set_intersect(&need.range, limits->range);
    c->fit->need = need;
    if (limits->any_segments)
        read = (struct range_set){0};
    analysis_spend(m->an, model->segment_count);
    for (size_t i = 0; i < model->segment_count; i++) {
        const struct catalog_segment *segment = &model->segments[i];
        any |= range_set_overlaps(&need.range, segment->range);
        if (!c->index->built[i] && range_set_overlaps(&read, segment->range))
            return verdict_miss(verdict, REASON_INDEX_NOT_BUILT,
                                "index %lld of model %s is not built in segment %s",
                                (long long)c->index->id, model->name, segment->name);
    }
    if (!check_overflow(c, verdict))
        return false;
    if (!any)
        return verdict_miss(verdict, REASON_RANGE_NOT_BUILT,
                            "model %s has no segment in the query's range", model->name);
    if (limits->any_segments)
        need.range = read;
    return freshness_check(m->source, &need, c->context->writes, c->context->now, verdict);
}

bool index_fits(const struct cover_context *context, const struct match *match,
                const struct catalog_index *index, struct fit *fit, struct verdict *verdict)
{
    struct check c = {.context = context, .match = match, .index = index, .fit = fit};

    *fit = (struct fit){.match = match, .index = index, .block = *match->block};
    if (match->model->filter)
        return verdict_miss(
            verdict, REASON_MODEL_FILTERED,
            "model %s has a filter condition, so it lacks some of the source's rows",
            match->model->name);
    if (index->detail && match->block->grouped)
        return verdict_miss(verdict, REASON_NO_AGGREGATE_INDEX, "model %s has no aggregate index",
                            match->model->name);
    if (!index->detail && !match->block->grouped)
        return verdict_miss(verdict, REASON_NOT_AGGREGATED,
                            "the query reads single rows, and model %s has no table index",
                            match->model->name);
    cover_block(&c);
    if (fit->lacks)
        return explain_lack(&c, verdict);
    return check_normalized(&c, verdict) && check_segments(&c, verdict) &&
           quarantine_set_admits(context->quarantined, match->model, index->id, verdict);
}

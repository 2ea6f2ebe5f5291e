#include "policy/planner/split/cut.h"

#include "common/civil.h"
#include "policy/catalog/partition_format.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/date_text.h"
#include "policy/planner/split/grain.h"

#include <glib.h>
#include <string.h>

struct cutting {
    struct cutter *cutter;
    struct analysis *an;
    const struct partial *partial;
    struct cut *cut;

    /* What the aggregate would read if every segment were good. */
    const struct plan_read *read;
    const struct catalog_model *model;
    const struct relation *fact;
    size_t column; /* the partition column, in fact->table */
    struct partition_format partition_format;
};

/* NULL unless one index is proved to answer. */
static struct plan *plan_for(struct cutting *c, const char *condition, struct cover_limits limits)
{
    struct cutter *cutter = c->cutter;
    struct resolved sql = rewrite_resolve(c->an, partial_sql(c->an, c->partial, condition));
    struct plan_request request = *cutter->request;
    struct session_state session = *request.session;
    struct sql_parameter *parameters = NEW_ARRAY(c->an, struct sql_parameter, sql.parameters.count);

    for (size_t i = 0; i < sql.parameters.count; i++)
        parameters[i] = request.parameters[sql.parameters.at[i]];
    session.select_limit = request.split_rows + 1;
    request.sql = sql.pieces.at[0];
    request.sql_len = strlen(request.sql);
    request.parameters = parameters;
    request.parameter_count = sql.parameters.count;
    request.session = &session;
    request.split_rows = 0;
    request.list_candidates = false;
    request.limits = limits;

    struct plan *plan = cutter->plan_count < CUT_MAX_PLANS ? plan_make(&request) : NULL;
    if (!plan)
        analysis_fail(c->an, FAULT_COMPLEX, "the statement has too many parts");
    cutter->plans[cutter->plan_count++] = plan;
    cutter->verdict = plan->verdict;
    return plan->verdict.reason == REASON_COVERED && plan->read_count == 1 ? plan : NULL;
}

static struct range segment_range(const struct cutting *c, size_t i)
{
    return partition_format_cut(&c->partition_format, c->model->segments[i].range);
}

static void add_range(struct range_set *set, struct range range)
{
    struct range_set one = range_set_of(range.start, range.end);
    *set = range_set_union(set, &one);
}

/* The segments, and the gaps around them, in which the query could touch a doubtful row. With an
 * index, also the segments that lack it. */
static struct range_set find_rest(const struct cutting *c, const struct catalog_index *index)
{
    const struct range_set *need = &c->read->need.range;
    struct range_set doubts = freshness_doubts(c->read->source, &c->read->need);
    struct range_set rest = {.null = doubts.null && need->null};
    struct range gap = {INT64_MIN, INT64_MAX};

    doubts = range_set_intersect(&doubts, need);
    for (size_t i = 0; i < c->model->segment_count; i++) {
        struct range segment = segment_range(c, i);
        analysis_spend(c->an, RANGE_SET_MAX);
        if (range_set_overlaps(&doubts, (struct range){gap.start, segment.start}))
            add_range(&rest, (struct range){gap.start, segment.start});
        if (range_set_overlaps(index && !index->built[i] ? need : &doubts, segment))
            add_range(&rest, segment);
        gap.start = segment.end;
    }
    if (range_set_overlaps(&doubts, gap))
        add_range(&rest, gap);
    return rest;
}

static void join_closest(struct range_set *rest)
{
    while (rest->count > CUT_MAX_RANGES) {
        const struct range *r = rest->ranges;
        size_t closest = 0;
        for (size_t i = 1; i + 1 < rest->count; i++)
            if (r[i + 1].start - r[i].end < r[closest + 1].start - r[closest].end)
                closest = i;
        add_range(rest, (struct range){r[closest].end, r[closest + 1].start});
    }
}

/* Whether e has one value throughout each `unit` of the partition column, and has it nowhere else.
 */
static bool tells_the_time(const struct cutting *c, const struct expr *e, enum unit *unit)
{
    if (e->op == OP_COLUMN)
        return e->relation == c->fact && e->column == c->column;
    if (e->op == OP_FOUR_DIGIT_YEAR)
        return tells_the_time(c, expr_arg(e, 0), unit);
    if (e->args.count != 1 || !sql_type_is_temporal(expr_arg(e, 0)->type))
        return false;

    enum unit own = UNIT_DAY;
    if (e->op == OP_TRUNCATE || (e->op == OP_PART && e->unit == UNIT_YEAR))
        own = MIN(e->unit, UNIT_DAY);
    else if (e->op == OP_FORMAT && date_format_sorts(e->text))
        own = strstr(e->text, "%d") ? UNIT_DAY : strstr(e->text, "%m") ? UNIT_MONTH : UNIT_YEAR;
    else if (e->op != OP_CAST || !sql_type_is_temporal(e->type))
        return false;
    /* The month of a week's Monday is not the month of its other days. */
    if (own == UNIT_WEEK && *unit < UNIT_WEEK)
        return false;
    *unit = MIN(*unit, own);
    return tells_the_time(c, expr_arg(e, 0), unit);
}

static int64_t align(const struct cutting *c, int64_t time, enum unit unit, bool up)
{
    if (time == INT64_MIN || time == INT64_MAX || unit == UNIT_SECOND)
        return time;
    const struct expr *e = date_truncate(c->an, unit, expr_exact(c->an, TYPE_DATETIME, time));
    if (up && e->number != time)
        e = date_add(c->an, unit, e, expr_integer(c->an, 1));
    if (e->op != OP_CONSTANT)
        analysis_fail(c->an, FAULT_TYPE, "a segment lies at the end of the calendar");
    return (int64_t)e->number;
}

/* Widens the rest until no group has rows on both sides. False if no key can see to that. */
static bool keep_groups_whole(const struct cutting *c, struct range_set *rest)
{
    struct range_set widened = {.null = rest->null};
    int finest = -1;

    for (size_t i = 0; i < c->partial->keys.count; i++) {
        enum unit unit = UNIT_SECOND;
        if (tells_the_time(c, c->partial->keys.at[i], &unit))
            finest = MAX(finest, (int)unit);
    }
    for (size_t i = 0; finest >= 0 && i < rest->count; i++)
        add_range(&widened, (struct range){align(c, rest->ranges[i].start, finest, false),
                                           align(c, rest->ranges[i].end, finest, true)});
    *rest = widened;
    return finest >= 0;
}

static const char *bound(const struct cutting *c, const char *op, int64_t time)
{
    struct buf literal = {.limit = PARTITION_TEXT_SIZE};
    char text[PARTITION_TEXT_SIZE + 1];

    partition_format_add_literal(&c->partition_format, time, &literal);
    bool failed = literal.failed;
    g_strlcpy(text, failed ? "" : literal.data, sizeof text);
    buf_free(&literal);
    if (failed)
        analysis_fail(c->an, FAULT_COMPLEX, "there is no memory for the bounds of the split");
    return analysis_printf(c->an, "%s %s %s",
                           grain_table_column(c->an, c->partial->flat, c->fact, c->column), op,
                           text);
}

static const char *null_test(const struct cutting *c, const char *test)
{
    return analysis_printf(c->an, "%s %s",
                           grain_table_column(c->an, c->partial->flat, c->fact, c->column), test);
}

static const char *condition_for(const struct cutting *c, struct range range, bool inside)
{
    name_list bounds = {0};

    if (range.start != INT64_MIN)
        LIST_ADD(c->an, bounds, bound(c, inside ? ">=" : "<", range.start));
    if (range.end != INT64_MAX)
        LIST_ADD(c->an, bounds, bound(c, inside ? "<" : ">=", range.end));
    return analysis_printf(c->an, "(%s)", rewrite_join(c->an, bounds, inside ? " AND " : " OR "));
}

static struct range_set complement(const struct range_set *set)
{
    struct range_set others = {0};
    int64_t start = INT64_MIN;

    for (size_t i = 0; i < set->count; i++) {
        add_range(&others, (struct range){start, set->ranges[i].start});
        start = set->ranges[i].end;
    }
    add_range(&others, (struct range){start, INT64_MAX});
    return others;
}

static name_list in_words(const struct cutting *c, const struct range_set *set)
{
    const char *column = c->fact->table->columns[c->column].name;
    char when[PARTITION_TEXT_SIZE];
    name_list words = {0};

    for (size_t i = 0; i < set->count; i++)
        LIST_ADD(c->an, words,
                 analysis_printf(c->an, "%s %s", column,
                                 partition_format_describe(set->ranges[i], when)));
    if (set->null)
        LIST_ADD(c->an, words, analysis_printf(c->an, "%s that is NULL", column));
    return words;
}

static bool take_plan(const struct cutting *c, struct plan *plan, bool unfiltered)
{
    const struct plan_read *read = &plan->reads[0];
    const struct catalog_model *model = read->source->model;
    bool *needed = NEW_ARRAY(c->an, bool, model->segment_count);

    for (size_t i = 0; i < model->segment_count; i++)
        needed[i] = unfiltered || range_set_overlaps(&read->need.range, model->segments[i].range);
    c->cut->part = (struct split_part){plan, c->partial->types_sql, {model, needed, unfiltered}};
    return read->model_options.split;
}

/* Without the partition column an index cannot be filtered, but its segments end where they end. */
static bool only_gaps(const struct cutting *c, const struct range_set *rest)
{
    for (size_t i = 0; i < c->model->segment_count; i++)
        if (range_set_overlaps(rest, segment_range(c, i)) &&
            range_set_overlaps(&c->read->need.range, segment_range(c, i)))
            return false;
    return true;
}

static bool try_rest(struct cutting *c, struct range_set rest)
{
    struct cut *cut = c->cut;
    name_list outside = {0};

    join_closest(&rest);
    if ((!rest.count && !rest.null) || (c->partial->whole_groups && !keep_groups_whole(c, &rest)))
        return false;
    struct range_set *kylin = NEW(c->an, struct range_set);
    *kylin = complement(&rest);
    if (!kylin->count)
        return false;

    *cut = (struct cut){.starrocks_ranges = in_words(c, &rest)};
    for (size_t i = 0; i < rest.count; i++) {
        LIST_ADD(c->an, outside, condition_for(c, rest.ranges[i], false));
        LIST_ADD(c->an, cut->rest, condition_for(c, rest.ranges[i], true));
    }
    if (rest.null)
        LIST_ADD(c->an, cut->rest, null_test(c, "IS NULL"));
    struct range_set read = range_set_intersect(kylin, &c->read->need.range);
    cut->kylin_ranges = in_words(c, read.count <= kylin->count ? &read : kylin);

    struct cover_limits limits = {.model = c->read->source};
    const char *filter =
        outside.count ? rewrite_join(c->an, outside, " AND ") : null_test(c, "IS NOT NULL");
    struct plan *plan = read.count ? plan_for(c, filter, limits) : NULL;
    if (plan)
        return take_plan(c, plan, false);
    limits.range = kylin;
    plan = read.count && only_gaps(c, &rest) ? plan_for(c, NULL, limits) : NULL;
    return plan && take_plan(c, plan, true);
}

/* False unless the fact table is read once, and has a partition column that sorts by time. */
static bool find_partition_format(struct cutting *c)
{
    const struct source_table *table = c->read->source->tables[0];
    const struct flat *flat = c->partial->flat;
    size_t found = 0;

    for (size_t i = 0; i < flat->sources.count; i++)
        if (flat->sources.at[i]->relation && flat->sources.at[i]->relation->table == table) {
            c->fact = flat->sources.at[i]->relation;
            found++;
        }
    for (size_t i = 0; found == 1 && c->model->partition_column >= 0 && i < table->column_count;
         i++)
        if (catalog_find_column(c->model, 0, table->columns[i].name) ==
            c->model->partition_column) {
            c->column = i;
            return partition_format_init(&c->partition_format, table->columns[i].type.id,
                                         c->model->partition_format);
        }
    return false;
}

static bool cut_rows(struct cutting *c)
{
    struct plan *database_info = plan_for(c, NULL, (struct cover_limits){.any_segments = true});
    const struct catalog_index *index = NULL;

    if (!database_info)
        return false;
    c->read = &database_info->reads[0];
    c->model = c->read->source->model;
    if (!c->read->model_options.split || !find_partition_format(c))
        return false;
    for (size_t i = 0; i < c->model->index_count; i++)
        if (c->model->indexes[i].id == c->read->index)
            index = &c->model->indexes[i];
    struct range_set doubtful = find_rest(c, NULL), lacking = find_rest(c, index);
    if (try_rest(c, doubtful))
        return true;
    return (lacking.count != doubtful.count ||
            memcmp(lacking.ranges, doubtful.ranges, lacking.count * sizeof *lacking.ranges) != 0) &&
           try_rest(c, lacking);
}

/* Kylin knows how many values a column has only once its table has been sampled. */
static bool seems_small(const struct cutting *c)
{
    const struct source_model *source = c->cut->part.plan->reads[0].source;
    const struct catalog_model *model = source->model;

    for (size_t i = 0; !c->partial->filtered && i < c->partial->keys.count; i++) {
        const struct expr *key = c->partial->keys.at[i];
        for (size_t t = 0; key->op == OP_COLUMN && t < model->table_count; t++) {
            const char *name = key->relation->table->columns[key->column].name;
            int column = source->tables[t] == key->relation->table
                             ? catalog_find_column(model, (int)t, name)
                             : -1;
            if (column >= 0 && model->columns[column].cardinality > c->cutter->request->split_rows)
                return verdict_miss(&c->cutter->verdict, REASON_SPLIT_TOO_LARGE,
                                    "StarRocks would need a row from Kylin for each of about %lld "
                                    "values of %s, which is past split.max_rows",
                                    (long long)model->columns[column].cardinality, name);
        }
    }
    return true;
}

bool cut_make(struct cutter *cutter, const struct partial *partial, struct cut *cut)
{
    struct cutting c = {.cutter = cutter, .an = cutter->an, .partial = partial, .cut = cut};
    struct plan *whole = plan_for(&c, NULL, (struct cover_limits){0});
    enum reason reason = cutter->verdict.reason;

    *cut = (struct cut){0};
    if (whole)
        return take_plan(&c, whole, false) && seems_small(&c);
    return (reason == REASON_RANGE_NOT_BUILT || reason == REASON_SOURCE_CHANGED ||
            reason == REASON_FRESHNESS_UNKNOWN || reason == REASON_INDEX_NOT_BUILT) &&
           cut_rows(&c) && seems_small(&c);
}

#include "policy/planner/range_split.h"

#include "policy/catalog/partition_format.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/date_format.h"
#include "policy/planner/bind/lower_call.h"

#include <glib.h>
#include <string.h>

struct range_split {
    struct planner *planner;
    struct analysis *an;
    const struct rewritten *rewritten;
    const struct query *aggregate;
    expr_list keys;
    struct part *part;
    node_list rest; /* a condition for each range that StarRocks reads */
    struct verdict *verdict;

    /* What the aggregate would read if every segment were good. */
    const struct plan_read *read;
    const struct catalog_model *model;
    struct node *column; /* the partition column */
    struct partition_format format;
};

/* condition may be NULL. */
static struct query *filtered(const struct range_split *c, struct node *condition)
{
    struct query *query = NEW(c->an, struct query);
    node_list terms = {0};

    *query = *c->aggregate;
    node_add_terms(c->an, &terms, query->where);
    node_add_terms(c->an, &terms, condition);
    query->where = node_join(c->an, "and", terms);
    return query;
}

/* NULL unless one index is proved to answer. */
static struct plan *plan_for(struct range_split *c, struct node *condition,
                             struct cover_limits limits)
{
    struct kylin_plan *p = NEW(c->an, struct kylin_plan);

    c->part->query = filtered(c, condition);
    bool covered =
        kylin_plan_make(p, c->planner, c->part->query, c->planner->request->split_rows + 1, limits);
    *c->verdict = p->plan.verdict;
    return covered && p->plan.read_count == 1 ? &p->plan : NULL;
}

static struct range segment_range(const struct range_split *c, size_t i)
{
    return partition_format_cut(&c->format, c->model->segments[i].range);
}

static void add_range(struct range_set *set, struct range range)
{
    struct range_set one = range_set_of(range.start, range.end);
    *set = range_set_union(set, &one);
}

/* The segments, and the gaps around them, in which the query could touch a doubtful row. With an
 * index, also the segments that lack it. */
static struct range_set find_rest(const struct range_split *c, const struct catalog_index *index)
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
    while (rest->count > RANGE_SPLIT_MAX_RANGES) {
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
static bool is_time_grain(const struct range_split *c, const struct expr *e, enum unit *unit)
{
    if (e->op == OP_COLUMN)
        return expr_equal(e, c->column->value);
    if (e->op == OP_FOUR_DIGIT_YEAR)
        return is_time_grain(c, expr_arg(e, 0), unit);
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
    return is_time_grain(c, expr_arg(e, 0), unit);
}

static int64_t align(const struct range_split *c, int64_t time, enum unit unit, bool up)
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
static bool keep_groups_whole(const struct range_split *c, struct range_set *rest)
{
    struct range_set widened = {.null = rest->null};
    int finest = -1;

    for (size_t i = 0; i < c->keys.count; i++) {
        enum unit unit = UNIT_SECOND;
        if (is_time_grain(c, c->keys.at[i], &unit))
            finest = MAX(finest, (int)unit);
    }
    for (size_t i = 0; finest >= 0 && i < rest->count; i++)
        add_range(&widened, (struct range){align(c, rest->ranges[i].start, finest, false),
                                           align(c, rest->ranges[i].end, finest, true)});
    *rest = widened;
    return finest >= 0;
}

static struct node *bound(const struct range_split *c, const char *op, int64_t time)
{
    struct buf literal = {.limit = PARTITION_TEXT_SIZE};
    char text[PARTITION_TEXT_SIZE + 1];

    partition_format_add_literal(&c->format, time, &literal);
    bool quoted = literal.data[0] == '\'';
    size_t len = g_strlcpy(text, literal.data + quoted, sizeof text) - quoted;
    bool failed = literal.failed;
    buf_free(&literal);
    if (failed)
        analysis_fail(c->an, FAULT_TYPE, "the partition format is too long");
    return node_operator(c->an, op, c->column,
                         node_literal(c->an, quoted ? SYNTAX_STRING : SYNTAX_NUMBER,
                                      analysis_copy(c->an, text, len)));
}

static struct node *condition_for(const struct range_split *c, struct range range, bool inside)
{
    node_list bounds = {0};

    if (range.start != INT64_MIN)
        LIST_ADD(c->an, bounds, bound(c, inside ? ">=" : "<", range.start));
    if (range.end != INT64_MAX)
        LIST_ADD(c->an, bounds, bound(c, inside ? "<" : ">=", range.end));
    return node_join(c->an, inside ? "and" : "or", bounds);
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

static name_list in_words(const struct range_split *c, const struct range_set *set)
{
    const char *column = c->column->from->table->columns[c->column->column].name;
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

static bool take_plan(const struct range_split *c, struct plan *plan, bool unfiltered)
{
    c->part->result = (struct split_part){.plan = plan, .unfiltered = unfiltered};
    return plan->reads[0].model_options.split;
}

/* Without the partition column an index cannot be filtered, but its segments end where they end. */
static bool only_gaps(const struct range_split *c, const struct range_set *rest)
{
    for (size_t i = 0; i < c->model->segment_count; i++)
        if (range_set_overlaps(rest, segment_range(c, i)) &&
            range_set_overlaps(&c->read->need.range, segment_range(c, i)))
            return false;
    return true;
}

static bool try_rest(struct range_split *c, struct range_set rest)
{
    struct node *is_null = node_operator(c->an, "is null", c->column, NULL);
    node_list outside = {0};

    join_closest(&rest);
    if ((!rest.count && !rest.null) || (c->rewritten->whole_groups && !keep_groups_whole(c, &rest)))
        return false;
    struct range_set *kylin = NEW(c->an, struct range_set);
    *kylin = complement(&rest);
    struct range_set read = range_set_intersect(kylin, &c->read->need.range);
    if (!read.count)
        return false;

    c->rest.count = 0;
    for (size_t i = 0; i < rest.count; i++) {
        LIST_ADD(c->an, outside, condition_for(c, rest.ranges[i], false));
        LIST_ADD(c->an, c->rest, condition_for(c, rest.ranges[i], true));
    }
    if (rest.null)
        LIST_ADD(c->an, c->rest, is_null);
    if (!outside.count)
        LIST_ADD(c->an, outside, node_operator(c->an, "not", is_null, NULL));
    c->part->starrocks_ranges = in_words(c, &rest);
    c->part->kylin_ranges = in_words(c, read.count <= kylin->count ? &read : kylin);

    struct cover_limits limits = {.model = c->read->source};
    struct plan *plan = plan_for(c, node_join(c->an, "and", outside), limits);
    if (plan)
        return take_plan(c, plan, false);
    limits.range = kylin;
    plan = only_gaps(c, &rest) ? plan_for(c, NULL, limits) : NULL;
    return plan && take_plan(c, plan, true);
}

/* False unless the fact table is read once, and has a partition column that sorts by time. */
static bool find_partition_column(struct range_split *c)
{
    const struct source_table *table = c->read->source->tables[0];
    from_list tables = query_tables(c->an, c->aggregate);
    struct from *fact = NULL;
    size_t found = 0;

    for (size_t i = 0; i < tables.count; i++)
        if (tables.at[i]->table == table) {
            fact = tables.at[i];
            found++;
        }
    for (size_t i = 0; found == 1 && c->model->partition_column >= 0 && i < table->column_count;
         i++)
        if (catalog_find_column(c->model, 0, table->columns[i].name) ==
            c->model->partition_column) {
            c->column = node_column(c->an, fact, i);
            return partition_format_init(&c->format, table->columns[i].type.id,
                                         c->model->partition_format) &&
                   node_value(c->an, &c->planner->binding, c->column);
        }
    return false;
}

static bool split_rows_by_range(struct range_split *c)
{
    struct plan *unchecked = plan_for(c, NULL, (struct cover_limits){.any_segments = true});
    const struct catalog_index *index = NULL;

    if (!unchecked)
        return false;
    c->read = &unchecked->reads[0];
    c->model = c->read->source->model;
    if (!c->read->model_options.split || !find_partition_column(c))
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

/* Whether some condition is more than a join. */
static bool has_filter(const struct range_split *c)
{
    node_list terms = {0};

    node_add_terms(c->an, &terms, c->aggregate->where);
    for (size_t i = 0; i < terms.count; i++)
        if (terms.at[i]->value->op != OP_EQ || !expr_arg(terms.at[i]->value, 1)->has_column)
            return true;
    return false;
}

/* Kylin knows how many values a column has only once its table has been sampled. */
static bool seems_small(const struct range_split *c)
{
    const struct source_model *source = c->part->result.plan->reads[0].source;
    const struct catalog_model *model = source->model;
    bool any_value = !has_filter(c);

    for (size_t i = 0; any_value && i < c->keys.count; i++) {
        const struct expr *key = c->keys.at[i];
        for (size_t t = 0; key->op == OP_COLUMN && t < model->table_count; t++) {
            const char *name = key->relation->table->columns[key->column].name;
            int column = source->tables[t] == key->relation->table
                             ? catalog_find_column(model, (int)t, name)
                             : -1;
            if (column >= 0 && model->columns[column].cardinality > c->planner->request->split_rows)
                return verdict_miss(c->verdict, REASON_SPLIT_TOO_LARGE,
                                    "StarRocks would need a row from Kylin for each of about %lld "
                                    "values of %s, which is past split.max_rows",
                                    (long long)model->columns[column].cardinality, name);
        }
    }
    return true;
}

/* StarRocks prunes partitions by plain bounds, and not reliably by an OR of them. */
static void unite_ranges(const struct range_split *c)
{
    struct query *all = c->part->query;

    all->from_kylin = true;
    for (size_t i = 0; i < c->rest.count; i++) {
        struct query *left = all;
        all = NEW(c->an, struct query);
        *all = (struct query){.set = SET_UNION_ALL,
                              .left = left,
                              .right = filtered(c, c->rest.at[i]),
                              .items = left->items,
                              .limit = -1};
    }
    c->rewritten->part->query = all;
}

bool range_split_may_help(enum reason reason)
{
    return reason == REASON_RANGE_NOT_BUILT || reason == REASON_SOURCE_CHANGED ||
           reason == REASON_FRESHNESS_UNKNOWN || reason == REASON_INDEX_NOT_BUILT;
}

bool range_split_plan(struct planner *planner, const struct rewritten *rewritten, struct part *part,
                      struct verdict *verdict)
{
    const struct query *aggregate = rewritten->part->query;
    struct range_split c = {planner,   &planner->an, rewritten,
                            aggregate, .part = part, .verdict = verdict};

    *part = (struct part){0};
    for (size_t i = 0; i < aggregate->items.count; i++)
        if (!(aggregate->items.at[i]->value->has & HAS_AGGREGATE))
            LIST_ADD(c.an, c.keys, aggregate->items.at[i]->value->value);

    struct plan *whole = plan_for(&c, NULL, (struct cover_limits){0});
    if (!(whole ? take_plan(&c, whole, false)
                : range_split_may_help(verdict->reason) && split_rows_by_range(&c)) ||
        !seems_small(&c))
        return false;
    unite_ranges(&c);
    return true;
}

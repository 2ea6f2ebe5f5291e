#include "policy/advice/build_steps.h"

#include "common/civil.h"

#include <string.h>

enum {
    MAX_RANGES = 64 /* of each kind */
};

enum rank {
    RANK_UNDECLARED,
    RANK_PRIMARY_KEY,
    RANK_FOREIGN_KEY,
    RANK_PLAIN,
};

static void add(GArray *list, enum build_step_kind kind, int which, struct range range)
{
    g_array_append_vals(list, &(struct build_step){kind, which, range}, 1);
}

static enum rank rank_of(const struct catalog_model *model, int column)
{
    enum rank rank = model->columns[column].dimension ? RANK_PLAIN : RANK_UNDECLARED;

    for (size_t t = 1; t < model->table_count; t++) {
        for (size_t k = 0; k < model->tables[t].key_count; k++) {
            if (model->tables[t].keys[k].primary == column)
                rank = MIN(rank, RANK_PRIMARY_KEY);
            if (model->tables[t].keys[k].foreign == column)
                rank = MIN(rank, RANK_FOREIGN_KEY);
        }
    }
    return rank;
}

static void add_index(GArray *list, const struct catalog_model *model)
{
    for (enum rank rank = RANK_UNDECLARED; rank <= RANK_PLAIN; rank++)
        for (int i = 0; i < (int)model->column_count; i++)
            if (model->tables[model->columns[i].table].flattened && rank_of(model, i) == rank)
                add(list, STEP_DIMENSION, i, (struct range){0});
    for (int i = 0; i < (int)model->measure_count; i++)
        if (model->measures[i].function != CATALOG_OTHER &&
            model->measures[i].function != CATALOG_TOP_N)
            add(list, STEP_MEASURE, i, (struct range){0});
}

static int64_t start_of(int64_t time, int years_later, bool keep_month, bool keep_day)
{
    struct civil c = civil_split(time);
    int64_t start = INT64_MAX;

    civil_join(&(struct civil){.year = c.year + years_later,
                               .month = keep_month ? c.month : 1,
                               .day = keep_day ? c.day : 1},
               &start);
    return start;
}

/* From the first to the last source row that lies in the range and in no segment. Empty if there is
 * none, or if the check could not tell where they are. */
static struct range unbuilt_rows(const struct freshness_state *state, struct range range)
{
    struct range hull = {INT64_MAX, INT64_MIN};

    for (size_t i = 0; i < state->fault_count; i++) {
        const struct freshness_fault *fault = &state->faults[i];
        struct range both = {MAX(range.start, fault->range.start),
                             MIN(range.end, fault->range.end)};
        if (fault->reason == REASON_RANGE_NOT_BUILT && fault->scope == FRESHNESS_ANY_QUERY &&
            both.start < both.end && both.start >= CIVIL_MIN && both.end <= CIVIL_MAX)
            hull = (struct range){MIN(hull.start, both.start), MAX(hull.end, both.end)};
    }
    return hull;
}

/* Segments join up with their neighbours, and none is longer than its calendar year. */
static void fill_gap(GArray *list, size_t limit, const struct freshness_state *state,
                     struct range gap, int64_t latest)
{
    struct range rows = unbuilt_rows(state, gap);

    if (rows.start >= rows.end)
        return;
    if (gap.start == INT64_MIN)
        gap.start = civil_floor(rows.start, US_PER_DAY);
    if (gap.end == INT64_MAX)
        gap.end = civil_floor(rows.end + US_PER_DAY - 1, US_PER_DAY);
    /* Kylin takes no time before 1970, in any zone. */
    gap = (struct range){MAX(gap.start, US_PER_DAY), MIN(gap.end, latest)};
    while (gap.start < gap.end && list->len < limit) {
        struct range piece = {gap.start, MIN(gap.end, start_of(gap.start, 1, false, false))};
        rows = unbuilt_rows(state, piece);
        if (rows.start < rows.end)
            add(list, STEP_BUILD, 0, piece);
        gap.start = piece.end;
    }
}

static void add_builds(GArray *list, const struct source_model *source, int64_t civil_now)
{
    const struct catalog_model *model = source->model;
    const char *format = model->partition_format ? model->partition_format : "MMdd";
    int64_t latest = start_of(civil_now, 0, strstr(format, "MM"), strstr(format, "dd"));
    int64_t built_to = INT64_MIN;
    size_t limit = list->len + MAX_RANGES;

    for (size_t i = 0; model->partition_column >= 0 && i <= model->segment_count; i++) {
        struct range next = i < model->segment_count ? model->segments[i].range
                                                     : (struct range){INT64_MAX, INT64_MAX};
        if (built_to < next.start)
            fill_gap(list, limit, source->freshness, (struct range){built_to, next.start}, latest);
        built_to = next.end;
    }
}

/* A snapshot's age is left out: whether a refresh renews it depends on a setting of Kylin's. */
static bool is_stale(const struct freshness_fault *fault)
{
    return fault->reason == REASON_SOURCE_CHANGED && fault->scope != FRESHNESS_DERIVES;
}

bool build_steps_refreshes(const struct build_step *step, const struct freshness_fault *fault)
{
    return step->kind == STEP_REFRESH && is_stale(fault) &&
           step->range.start <= fault->range.start && fault->range.end <= step->range.end;
}

static int by_start(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Where many segments are stale, neighbours are taken together. */
static void add_refreshes(GArray *list, const struct freshness_state *state)
{
    g_autoptr(GArray) stale = g_array_new(FALSE, FALSE, sizeof(struct range));

    for (size_t i = 0; i < state->fault_count; i++)
        if (is_stale(&state->faults[i]))
            g_array_append_vals(stale, &state->faults[i].range, 1);
    g_array_sort(stale, by_start);

    const struct range *ranges = (const struct range *)stale->data;
    for (size_t i = 0, each = stale->len / MAX_RANGES + 1; i < stale->len;) {
        struct range hull = ranges[i];
        for (size_t taken = 0; i < stale->len && (taken < each || ranges[i].start < hull.end);
             taken++, i++)
            hull.end = MAX(hull.end, ranges[i].end);
        add(list, STEP_REFRESH, 0, hull);
    }
}

struct build_steps *build_steps_new(const struct source_model *source, int64_t civil_now)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct build_step));
    struct build_steps *steps = g_new0(struct build_steps, 1);

    add_index(list, source->model);
    steps->index_count = list->len;
    add(list, STEP_COMPLETE, 0, (struct range){0});
    if (source->freshness) {
        add_builds(list, source, civil_now);
        add_refreshes(list, source->freshness);
    }
    steps->source = source;
    steps->count = list->len;
    steps->at = (struct build_step *)g_array_free(list, FALSE);
    return steps;
}

void build_steps_free(struct build_steps *steps)
{
    g_free(steps->at);
    g_free(steps);
}

#include "router/verify/audit.h"

#include "router/verify/model_sql.h"

#include <string.h>

static bool is_named(const char *wanted, const char *name)
{
    return !wanted || g_ascii_strcasecmp(wanted, name) == 0;
}

static bool wants_segment(const struct audit_filter *filter, const struct catalog_segment *segment)
{
    return (is_named(filter->segment, segment->name) || is_named(filter->segment, segment->id)) &&
           filter->range.start < segment->range.end && segment->range.start < filter->range.end;
}

/* Whether the step compares this index. */
static bool takes(const struct audit_step *step, const struct audit_filter *filter,
                  const struct catalog_index *index)
{
    const struct catalog_model *model = step->source->model;
    bool by_segment =
        model->segment_count == 1 || index->detail || model_sql_can_filter(model, index);

    if (filter->index >= 0 && filter->index != index->id)
        return false;
    return step->segment ? by_segment && index->built[step->segment - model->segments]
                         : !by_segment;
}

static bool takes_any(const struct audit_step *step, const struct audit_filter *filter)
{
    for (size_t i = 0; i < step->source->model->index_count; i++)
        if (takes(step, filter, &step->source->model->indexes[i]))
            return true;
    return false;
}

static void add_steps(GArray *steps, const struct source_model *source,
                      const struct audit_filter *filter)
{
    struct audit_step whole = {source, NULL};
    size_t wanted = 0;

    if (totals_obstacle(source)) {
        g_array_append_val(steps, whole);
        return;
    }
    for (size_t i = 0; i < source->model->segment_count; i++) {
        struct audit_step step = {source, &source->model->segments[i]};
        if (!wants_segment(filter, step.segment))
            continue;
        wanted++;
        if (filter->index < 0 || takes_any(&step, filter))
            g_array_append_val(steps, step);
    }
    if (wanted == source->model->segment_count && takes_any(&whole, filter))
        g_array_append_val(steps, whole);
}

GArray *audit_steps(const struct sources *sources, const struct audit_filter *filter)
{
    GArray *steps = g_array_new(false, false, sizeof(struct audit_step));

    for (size_t i = 0; i < sources_model_count(sources); i++) {
        const struct source_model *source = sources_model_at(sources, i);
        if (is_named(filter->project, source->model->project->name) &&
            is_named(filter->model, source->model->name))
            add_steps(steps, source, filter);
    }
    return steps;
}

static void clear_index(void *data)
{
    totals_finding_clear(&((struct audit_index *)data)->finding);
}

static struct audit_result new_result(enum audit_status status)
{
    struct audit_result result = {.status = status,
                                  .source_rows = -1,
                                  .built_rows = -1,
                                  .indexes = g_array_new(false, false, sizeof(struct audit_index))};

    g_array_set_clear_func(result.indexes, clear_index);
    return result;
}

void audit_result_clear(struct audit_result *result)
{
    g_clear_pointer(&result->indexes, g_array_unref);
}

static void compare(struct engines *engines, const struct audit_step *step,
                    const struct audit_filter *filter, const struct totals *totals, int64_t timeout,
                    struct audit_result *result)
{
    static const enum audit_status statuses[] = {[TOTALS_SAME] = AUDIT_SAME,
                                                 [TOTALS_DIFFERENT] = AUDIT_DIFFERENT,
                                                 [TOTALS_UNREACHED] = AUDIT_SAME,
                                                 [TOTALS_FAILED] = AUDIT_FAILED};
    const struct catalog_model *model = step->source->model;
    bool compared = false;

    result->source_rows = (int64_t)totals_rows(totals);
    result->built_rows = step->segment ? step->segment->source_rows : -1;
    for (size_t i = 0; i < model->index_count; i++) {
        if (!takes(step, filter, &model->indexes[i]))
            continue;
        struct audit_index index = {
            model->indexes[i].id,
            totals_check(totals, &model->indexes[i], engines->sync_client, timeout)};
        result->status = MAX(result->status, statuses[index.finding.outcome]);
        compared |= index.finding.outcome != TOTALS_UNREACHED;
        g_array_append_val(result->indexes, index);
    }
    if (result->built_rows >= 0 && result->built_rows != result->source_rows) {
        result->status = AUDIT_DIFFERENT;
        error_set(&result->detail, "the build read %lld rows, and the source has %lld",
                  (long long)result->built_rows, (long long)result->source_rows);
    } else if (result->built_rows < 0 && !compared) {
        result->status = AUDIT_SKIPPED;
    }
}

static struct audit_result read_once(struct engines *engines, const struct audit_step *step,
                                     const struct audit_filter *filter, int64_t timeout)
{
    const struct catalog_model *model = step->source->model;
    bool *chosen = step->segment ? g_new0(bool, model->segment_count) : NULL;
    struct audit_result result = new_result(AUDIT_SAME);
    struct error err;

    if (chosen)
        chosen[step->segment - model->segments] = true;
    struct connection *conn = engines_connect(engines, NULL, 1, timeout, &err);
    struct totals *totals = conn ? totals_read(step->source, chosen, conn, timeout, &err) : NULL;
    connection_free(conn);
    if (totals) {
        compare(engines, step, filter, totals, timeout, &result);
    } else {
        result.status = AUDIT_FAILED;
        result.detail = err;
    }
    totals_free(totals);
    g_free(chosen);
    return result;
}

static bool results_agree(const struct audit_result *a, const struct audit_result *b)
{
    bool agree = a->source_rows == b->source_rows && a->indexes->len == b->indexes->len;

    for (unsigned i = 0; agree && i < a->indexes->len; i++) {
        const struct totals_finding *x = &g_array_index(a->indexes, struct audit_index, i).finding;
        const struct totals_finding *y = &g_array_index(b->indexes, struct audit_index, i).finding;
        agree = x->outcome == TOTALS_FAILED || y->outcome == TOTALS_FAILED ||
                totals_findings_agree(x, y);
    }
    return agree;
}

struct audit_result audit_run(struct engines *engines, const struct audit_step *step,
                              const struct audit_filter *filter, int64_t timeout)
{
    const struct source_model *source = step->source;
    const char *obstacle = totals_obstacle(source);

    if (obstacle) {
        /* A model that is set aside answers nothing, but one whose table is missing should. */
        struct audit_result result =
            new_result(source->problem && !source->model->problem ? AUDIT_FAILED : AUDIT_SKIPPED);
        error_set(&result.detail, "%s", obstacle);
        return result;
    }

    struct audit_result first = read_once(engines, step, filter, timeout);
    if (first.status != AUDIT_DIFFERENT)
        return first;
    struct audit_result second = read_once(engines, step, filter, timeout);
    if (second.status == AUDIT_DIFFERENT && !results_agree(&first, &second))
        error_set(&second.detail, "%s%sthe totals changed between two readings", second.detail.text,
                  second.detail.text[0] ? "; " : "");
    audit_result_clear(&first);
    return second;
}

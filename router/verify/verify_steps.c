#include "router/verify/verify_steps.h"

#include "router/verify/model_sql.h"

static bool is_named(const char *wanted, const char *name)
{
    return !wanted || g_ascii_strcasecmp(wanted, name) == 0;
}

static bool wants_segment(const struct verify_filter *filter, const struct catalog_segment *segment)
{
    return (is_named(filter->segment, segment->name) || is_named(filter->segment, segment->id)) &&
           filter->range.start < segment->range.end && segment->range.start < filter->range.end;
}

/* Whether the step compares this index. */
static bool takes(const struct verify_step *step, const struct verify_filter *filter,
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

static bool takes_any(const struct verify_step *step, const struct verify_filter *filter)
{
    for (size_t i = 0; i < step->source->model->index_count; i++)
        if (takes(step, filter, &step->source->model->indexes[i]))
            return true;
    return false;
}

static void add_steps(GArray *steps, const struct source_model *source,
                      const struct verify_filter *filter)
{
    struct verify_step whole = {source, NULL};
    size_t wanted = 0;

    if (index_totals_obstacle(source)) {
        g_array_append_val(steps, whole);
        return;
    }
    for (size_t i = 0; i < source->model->segment_count; i++) {
        struct verify_step step = {source, &source->model->segments[i]};
        if (!wants_segment(filter, step.segment))
            continue;
        wanted++;
        if (filter->index < 0 || takes_any(&step, filter))
            g_array_append_val(steps, step);
    }
    if (wanted == source->model->segment_count && takes_any(&whole, filter))
        g_array_append_val(steps, whole);
}

GArray *verify_steps_list(const struct sources *sources, const struct verify_filter *filter)
{
    GArray *steps = g_array_new(false, false, sizeof(struct verify_step));

    for (size_t i = 0; i < sources_model_count(sources); i++) {
        const struct source_model *source = sources_model_at(sources, i);
        if (is_named(filter->project, source->model->project->name) &&
            is_named(filter->model, source->model->name))
            add_steps(steps, source, filter);
    }
    return steps;
}

static struct verify_result read_once(struct engine_client *client, const struct verify_step *step,
                                      const struct verify_filter *filter, int64_t timeout)
{
    static const enum verify_status statuses[] = {[TOTALS_SAME] = VERIFY_SAME,
                                                  [TOTALS_DIFFERENT] = VERIFY_DIFFERENT,
                                                  [TOTALS_UNREACHED] = VERIFY_SAME,
                                                  [TOTALS_FAILED] = VERIFY_FAILED};
    const struct catalog_model *model = step->source->model;
    bool *chosen = step->segment ? g_new0(bool, model->segment_count) : NULL;
    bool compared = false;
    struct error err;

    if (chosen)
        chosen[step->segment - model->segments] = true;
    struct verify_result result = {
        .built_rows = step->segment ? step->segment->source_rows : -1,
        .totals = index_totals_read(client, step->source, chosen, timeout, &err)};
    g_free(chosen);
    if (!result.totals)
        return (struct verify_result){VERIFY_FAILED, err, -1, NULL};
    for (size_t i = 0; i < model->index_count; i++) {
        const struct catalog_index *index = &model->indexes[i];
        if (!takes(step, filter, index))
            continue;
        enum totals_outcome outcome =
            index_totals_compare(client, result.totals, index, timeout)->outcome;
        result.status = MAX(result.status, statuses[outcome]);
        compared |= outcome != TOTALS_UNREACHED;
    }
    if (result.built_rows >= 0 && result.built_rows != result.totals->source_rows) {
        result.status = VERIFY_DIFFERENT;
        error_set(&result.detail, "the build read %lld rows, and the source has %lld",
                  (long long)result.built_rows, (long long)result.totals->source_rows);
    } else if (result.built_rows < 0 && !compared) {
        result.status = VERIFY_SKIPPED;
    }
    return result;
}

struct verify_result verify_step_run(struct engine_client *client, const struct verify_step *step,
                                     const struct verify_filter *filter, int64_t timeout)
{
    const struct source_model *source = step->source;
    const char *obstacle = index_totals_obstacle(source);

    if (obstacle) {
        /* A model that is set aside answers nothing, but one whose table is missing should. */
        struct verify_result result = {
            .status = source->problem && !source->model->problem ? VERIFY_FAILED : VERIFY_SKIPPED,
            .built_rows = -1};
        error_set(&result.detail, "%s", obstacle);
        return result;
    }

    struct verify_result first = read_once(client, step, filter, timeout);
    if (first.status != VERIFY_DIFFERENT)
        return first;
    struct verify_result second = read_once(client, step, filter, timeout);
    if (second.status == VERIFY_DIFFERENT && !index_totals_agree(first.totals, second.totals))
        error_set(&second.detail, "%s%sthe totals changed between two readings", second.detail.text,
                  second.detail.text[0] ? "; " : "");
    index_totals_free(first.totals);
    return second;
}

#include "policy/advice/build_steps.h"

#include <string.h>

static void *keep(struct forecast *f, size_t count, size_t size)
{
    void *block = g_malloc0_n(count + 1, size);

    g_ptr_array_add(f->memory, block);
    return block;
}

static const bool *all_true(struct forecast *f, size_t count)
{
    return memset(keep(f, count, sizeof(bool)), true, count);
}

/* Returns where each of the real model's segments is now. */
static const size_t *add_segments(struct forecast *f, const struct build_steps *steps,
                                  const bool *chosen)
{
    const struct catalog_model *real = steps->source->model;
    struct catalog_segment *segments =
        keep(f, real->segment_count + steps->count - steps->index_count, sizeof *segments);
    size_t *places = keep(f, real->segment_count, sizeof *places), count = 0, old = 0;

    for (size_t i = steps->index_count; i <= steps->count; i++) {
        bool last = i == steps->count;
        if (!last && (!chosen[i] || steps->at[i].kind != STEP_BUILD))
            continue;
        for (; old < real->segment_count &&
               (last || real->segments[old].range.start < steps->at[i].range.start);
             old++) {
            places[old] = count;
            segments[count++] = real->segments[old];
        }
        if (!last)
            segments[count++] = (struct catalog_segment){.id = "",
                                                         .name = "(proposed)",
                                                         .range = steps->at[i].range,
                                                         .has_part = all_true(f, real->part_count)};
    }
    f->model.segments = segments;
    f->model.segment_count = count;
    return places;
}

/* The positions of the chosen steps of one kind, ascending. `always` is in too, unless it is -1. */
static const int *positions(struct forecast *f, const struct build_steps *steps, const bool *chosen,
                            enum build_step_kind kind, size_t limit, int always, size_t *count)
{
    bool *in = keep(f, limit, sizeof *in);
    int *out = keep(f, limit, sizeof *out);

    for (size_t i = 0; i < steps->index_count; i++)
        if (chosen[i] && steps->at[i].kind == kind)
            in[steps->at[i].which] = true;
    for (int i = 0; i < (int)limit; i++)
        if (in[i] || i == always)
            out[(*count)++] = i;
    return out;
}

static struct catalog_index new_index(struct forecast *f, const struct build_steps *steps,
                                      const bool *chosen)
{
    const struct catalog_model *m = &f->model;
    struct catalog_index index = {.id = FORECAST_INDEX_ID};
    int count_all = -1; /* Kylin adds it to every index */

    for (int i = 0; i < (int)m->measure_count; i++)
        if (m->measures[i].function == CATALOG_COUNT_ALL)
            count_all = i;
    index.dimensions =
        positions(f, steps, chosen, STEP_DIMENSION, m->column_count, -1, &index.dimension_count);
    index.measures = positions(f, steps, chosen, STEP_MEASURE, m->measure_count, count_all,
                               &index.measure_count);
    return index;
}

static void add_indexes(struct forecast *f, const struct build_steps *steps, const bool *chosen,
                        const size_t *places)
{
    const struct catalog_model *real = steps->source->model;
    struct catalog_index *indexes = keep(f, real->index_count + 1, sizeof *indexes);
    const bool *everywhere = all_true(f, f->model.segment_count);

    for (size_t i = 0; i < real->index_count; i++) {
        indexes[i] = real->indexes[i];
        if (chosen[steps->index_count] || !memchr(indexes[i].built, false, real->segment_count)) {
            indexes[i].built = everywhere;
        } else if (f->model.segment_count > real->segment_count) {
            bool *built = (bool *)all_true(f, f->model.segment_count);
            for (size_t s = 0; s < real->segment_count; s++)
                built[places[s]] = indexes[i].built[s];
            indexes[i].built = built;
        }
    }
    if (memchr(chosen, true, steps->index_count)) {
        indexes[f->model.index_count] = new_index(f, steps, chosen);
        indexes[f->model.index_count++].built = everywhere;
    }
    f->model.indexes = indexes;
}

/* Adds what is left of a fault after the chosen steps. */
static void add_remains(GArray *faults, struct freshness_fault fault,
                        const struct build_steps *steps, const bool *chosen)
{
    bool unbuilt = fault.reason == REASON_RANGE_NOT_BUILT && fault.scope == FRESHNESS_ANY_QUERY;

    for (size_t i = steps->index_count; i < steps->count; i++) {
        const struct build_step *step = &steps->at[i];
        if (chosen[i] && build_steps_refreshes(step, &fault))
            return;
        if (!chosen[i] || !unbuilt || step->kind != STEP_BUILD ||
            MAX(step->range.start, fault.range.start) >= MIN(step->range.end, fault.range.end))
            continue;
        struct freshness_fault before = fault;
        before.range.end = step->range.start;
        if (before.range.start < before.range.end)
            g_array_append_val(faults, before);
        fault.range.start = MIN(step->range.end, fault.range.end);
    }
    if (fault.range.start < fault.range.end || fault.null)
        g_array_append_val(faults, fault);
}

void forecast_make(struct forecast *f, const struct build_steps *steps, const bool *chosen)
{
    const struct freshness_state *state = steps->source->freshness;

    *f = (struct forecast){.source = *steps->source,
                           .model = *steps->source->model,
                           .memory = g_ptr_array_new_with_free_func(g_free)};
    f->source.model = &f->model;
    add_indexes(f, steps, chosen, add_segments(f, steps, chosen));
    if (!state)
        return;

    GArray *faults = g_array_new(FALSE, FALSE, sizeof *state->faults);
    for (size_t i = 0; i < state->fault_count; i++)
        add_remains(faults, state->faults[i], steps, chosen);
    f->freshness = *state;
    f->freshness.fault_count = faults->len;
    f->freshness.faults = (const struct freshness_fault *)g_array_free(faults, FALSE);
    g_ptr_array_add(f->memory, (void *)f->freshness.faults);
    f->source.freshness = &f->freshness;
}

void forecast_clear(struct forecast *forecast)
{
    g_ptr_array_unref(forecast->memory);
}

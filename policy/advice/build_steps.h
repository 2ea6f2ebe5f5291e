/* Everything that could be built for one model, and the model as it would be after some of it. */
#pragma once

#include "policy/catalog/freshness_state.h"
#include "policy/catalog/source.h"

#include <glib.h>

enum build_step_kind {
    STEP_DIMENSION, /* of one new aggregate index */
    STEP_MEASURE,   /* of that index */
    STEP_COMPLETE,  /* build each index in the segments that lack it */
    STEP_BUILD,     /* a new segment */
    STEP_REFRESH,   /* the stale segments of a range */
};

struct build_step {
    enum build_step_kind kind;
    int which; /* in model->columns or model->measures */
    struct range range;
};

/* Those that are best done without come first: for a dimension, that the model does not declare it
 * or that it is a join key, which has many values. Ranges of one kind are in order. */
struct build_steps {
    const struct source_model *source;
    struct build_step *at;
    size_t count;
    size_t index_count; /* the dimensions and measures, which are at the start */
};

/* No segment reaches past civil_now, since it would be stale at once. */
struct build_steps *build_steps_new(const struct source_model *source, int64_t civil_now);
void build_steps_free(struct build_steps *steps);

/* Whether refreshing the segments that it overlaps is the remedy for a fault. */
bool build_steps_refreshes(const struct build_step *step, const struct freshness_fault *fault);

#define FORECAST_INDEX_ID INT64_MAX /* of the new index */

/* A model that exists only to be planned against. It borrows from the real one. */
struct forecast {
    struct source_model source;

    /* Private. */
    struct catalog_model model;
    struct freshness_state freshness;
    GPtrArray *memory;
};

/* chosen has a flag for each step. Do not move the forecast before forecast_clear(). */
void forecast_make(struct forecast *out, const struct build_steps *steps, const bool *chosen);
void forecast_clear(struct forecast *forecast);

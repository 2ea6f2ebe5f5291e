/* The steps of `turnout verify`, each of which compares a segment's indexes with the source. */
#pragma once

#include "router/verify/index_totals.h"

struct verify_filter {
    const char *project, *model, *segment; /* in any case; a segment's name or id; NULL for all */
    struct range range;                    /* segments that overlap it */
    int64_t index;                         /* -1 for all */
};

enum verify_status {
    VERIFY_SAME,
    VERIFY_SKIPPED, /* there is nothing that could be compared */
    VERIFY_FAILED,  /* an engine did not answer */
    VERIFY_DIFFERENT,
    VERIFY_STATUS_COUNT,
};

/* One scan of the source, and what it is compared with. */
struct verify_step {
    const struct source_model *source;
    /* NULL for the model as a whole: it has an obstacle, or indexes without the partition column.
     */
    const struct catalog_segment *segment;
};

struct verify_result {
    enum verify_status status;
    struct error detail;
    int64_t built_rows;          /* -1 if unknown */
    struct index_totals *totals; /* for index_totals_free(); NULL if the source was not read */
};

/* A new array of struct verify_step, which borrows from the sources. */
GArray *verify_steps_list(const struct sources *sources, const struct verify_filter *filter);

/* A difference is reported only if a second reading repeats it. */
struct verify_result verify_step_run(struct engine_client *client, const struct verify_step *step,
                                     const struct verify_filter *filter, int64_t timeout);

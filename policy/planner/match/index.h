/* Whether one index gives a block's exact answer. */
#pragma once

#include "policy/planner/match/limits.h"
#include "policy/planner/match/match.h"

#include "policy/catalog/quarantine_set.h"

/* What the answer depends on besides the catalog. */
struct cover_context {
    const struct sources *sources;
    const struct writes *writes;
    struct quarantine_set *quarantined;
    struct model_options_hook rules;
    struct cover_limits limits;
    struct candidate_parts *parts; /* gets every index's verdict, unless NULL */
    int64_t now;                   /* steady time */
    bool has_limit;                /* the statement has a LIMIT of its own, somewhere */
};

struct fit {
    const struct match *match;
    const struct catalog_index *index;
    /* The block as this index reads it: computed columns stand for their definitions, and the
     * filter lacks the conditions of the joins. */
    struct block block;
    uint64_t derived;     /* the model's tables that Kylin will read from snapshots */
    uint64_t substituted; /* those with a join key that it reads from the other side's */
    struct freshness_need need;
    size_t lacks; /* for a miss: how many dimensions and measures the index lacks */
};

/* Fills fit either way, and the verdict for a miss. */
bool index_fits(const struct cover_context *context, const struct match *match,
                const struct catalog_index *index, struct fit *fit, struct verdict *verdict);

/* Whether some index of the match's model stores e: an aggregate as a measure, exact or not, or a
 * column as a dimension. */
bool index_stores(const struct match *match, const struct expr *e);

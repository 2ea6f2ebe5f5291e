/* How much of a model can be used, as the Indexes view and the metrics tell it. */
#pragma once

#include "policy/catalog/freshness_state.h"
#include "policy/catalog/quarantine_set.h"
#include "policy/catalog/source.h"
#include "policy/rules/ruleset.h"

#include <glib.h>

enum model_state {
    MODEL_READY,
    MODEL_PARTIAL, /* some range or index cannot be used */
    MODEL_UNCHECKED,
    MODEL_UNUSABLE,
    MODEL_UNVERSIONED, /* not used until some staleness is allowed */
    MODEL_STATE_COUNT,
};

enum gap_kind {
    GAP_HOLE,
    GAP_STALE,
    GAP_UNCHECKED,
    GAP_OTHER,
    GAP_KIND_COUNT,
};

extern const char *const model_state_names[MODEL_STATE_COUNT],
    *const gap_kind_names[GAP_KIND_COUNT];

struct model_health {
    enum model_state state;
    int64_t check_age; /* of the oldest evidence; -1 if nothing is checked */
    size_t gaps[GAP_KIND_COUNT], gap_count, quarantined;
};

/* now is steady time. */
struct model_health model_health_of(const struct source_model *source,
                                    struct quarantine_set *quarantined,
                                    const struct ruleset *ruleset, int64_t now);

/* For one of the model's tables, under the model's settings. */
bool model_check_is_overdue(const struct freshness_state *state, size_t table, int64_t now);

/* Why no query can use the model, or NULL. */
const char *model_problem_of(const struct source_model *source);

/* Whether nothing but a table without versions keeps the whole model off Kylin. */
bool model_needs_staleness(const struct source_model *source, const struct ruleset *ruleset);

/* For such a model, a sentence that names the table. The caller calls g_free(). */
char *model_describe_unversioned(const struct source_model *source);

struct gap {
    enum gap_kind kind;
    struct range range;
    enum reason reason;
    const char *detail; /* lives as long as the source */
};

/* A new array of struct gap. The unbuilt rows between two segments make one hole. */
GArray *model_gaps_of(const struct source_model *source);

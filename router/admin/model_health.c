#include "router/admin/model_health.h"

#include "policy/rules/evaluate.h"

const char *const model_state_names[] = {"ready", "partial", "unchecked", "unusable",
                                         "unversioned"};
const char *const gap_kind_names[] = {"hole", "stale", "unchecked", "other"};

/* GAP_KIND_COUNT for a fault that only says what the model's joins mean. */
static enum gap_kind gap_kind_of(const struct freshness_fault *fault)
{
    switch (fault->reason) {
    case REASON_RANGE_NOT_BUILT:
        return GAP_HOLE;
    case REASON_SOURCE_CHANGED:
        return GAP_STALE;
    case REASON_FRESHNESS_UNKNOWN:
        return GAP_UNCHECKED;
    case REASON_JOIN_MISMATCH:
        return GAP_KIND_COUNT;
    default:
        return GAP_OTHER;
    }
}

static bool has_segment_in(const struct catalog_model *model, struct range range)
{
    for (size_t i = 0; i < model->segment_count; i++)
        if (model->segments[i].range.start < range.end &&
            range.start < model->segments[i].range.end)
            return true;
    return false;
}

/* False if the two are not parts of one hole. */
static bool widen(const struct catalog_model *model, struct gap *hole, const struct gap *next)
{
    struct range both = {MIN(hole->range.start, next->range.start),
                         MAX(hole->range.end, next->range.end)};

    if (hole->kind != GAP_HOLE || next->kind != GAP_HOLE || has_segment_in(model, both))
        return false;
    hole->range = both;
    hole->detail = "the fact table has rows in this range, and no segment holds them";
    return true;
}

GArray *model_gaps_of(const struct source_model *source)
{
    const struct freshness_state *state = source->problem ? NULL : source->freshness;
    GArray *gaps = g_array_new(FALSE, FALSE, sizeof(struct gap));

    for (size_t i = 0; state && state->mode != FRESHNESS_TRUST && i < state->fault_count; i++) {
        const struct freshness_fault *fault = &state->faults[i];
        struct gap gap = {gap_kind_of(fault), fault->range, fault->reason, fault->detail};
        if (gap.kind == GAP_KIND_COUNT)
            continue;
        if (gap.range.start >= gap.range.end) /* only NULL, which has no place on a timeline */
            gap = (struct gap){GAP_OTHER, {INT64_MIN, INT64_MAX}, gap.reason, gap.detail};
        if (!gaps->len ||
            !widen(source->model, &g_array_index(gaps, struct gap, gaps->len - 1), &gap))
            g_array_append_val(gaps, gap);
    }
    return gaps;
}

static int64_t longest_age(const struct freshness_state *state)
{
    return MAX(state->lifetime, state->max_staleness);
}

/* Nothing but its check vouches for a table without versions, so that must be within the staleness.
 */
bool model_check_is_overdue(const struct freshness_state *state, size_t table, int64_t now)
{
    bool unconfirmed = state->unversioned >> table & 1 && state->max_staleness;

    return now - state->checked_at[table] >
           (unconfirmed ? state->max_staleness : longest_age(state));
}

struct model_health model_health_of(const struct source_model *source,
                                    struct quarantine_set *quarantined,
                                    const struct ruleset *ruleset, int64_t now)
{
    const struct catalog_model *model = source->model;
    const struct freshness_state *state = source->problem ? NULL : source->freshness;
    struct model_health health = {.check_age = -1};
    struct verdict unused;
    bool overdue = false;

    for (size_t i = 0; i < model->index_count; i++)
        health.quarantined +=
            !quarantine_set_admits(quarantined, model, model->indexes[i].id, &unused);
    if (state && state->mode != FRESHNESS_TRUST) {
        health.check_age = now - state->confirmed_at;
        overdue = health.check_age > longest_age(state);
        for (size_t t = 0; t < model->table_count; t++) {
            health.check_age = MAX(health.check_age, now - state->checked_at[t]);
            overdue |= model_check_is_overdue(state, t, now);
        }
    }
    g_autoptr(GArray) gaps = model_gaps_of(source);
    health.gap_count = gaps->len;
    for (unsigned i = 0; i < gaps->len; i++)
        health.gaps[g_array_index(gaps, struct gap, i).kind]++;
    health.state = model_problem_of(source)                          ? MODEL_UNUSABLE
                   : state && model_needs_staleness(source, ruleset) ? MODEL_UNVERSIONED
                   : overdue                                         ? MODEL_UNCHECKED
                   : health.gap_count || health.quarantined          ? MODEL_PARTIAL
                                                                     : MODEL_READY;
    return health;
}

const char *model_problem_of(const struct source_model *source)
{
    if (source->problem)
        return source->problem;
    if (source->model->filter)
        return "it has a filter condition, so it lacks some of the source's rows";
    if (source->tables[0]->access_problem)
        return source->tables[0]->access_problem;
    return source->model->index_count ? NULL : "it has no index";
}

bool model_needs_staleness(const struct source_model *source, const struct ruleset *ruleset)
{
    return !model_problem_of(source) && freshness_state_needs_staleness(source->freshness) &&
           !rules_may_allow_unversioned(ruleset, source->model);
}

char *model_describe_unversioned(const struct source_model *source)
{
    const struct source_table *table =
        source->tables[__builtin_ctzll(source->freshness->unversioned)];

    return g_strdup_printf("table %s.%s has no versions, so turnout cannot confirm that an answer "
                           "from this model is current",
                           table->database, table->name);
}

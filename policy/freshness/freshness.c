#include "policy/freshness/freshness.h"

#include "common/clock.h"
#include "common/escape.h"
#include "policy/freshness/writes.h"

static bool has(uint64_t tables, size_t table)
{
    return tables >> table & 1;
}

enum freshness_mode freshness_mode_of(const struct source_model *model)
{
    return model->freshness->mode;
}

/* YAML reads a JSON string. A bare `null` would be no text. */
static void add_yaml_text(struct buf *out, const char *text)
{
    if (g_regex_match_simple("^(?!null$)[a-z0-9_]+$", text, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        buf_adds(out, text);
    else
        escape_json(out, text, strlen(text));
}

char *freshness_staleness_line(const struct catalog_model *model)
{
    struct buf line = {.limit = SIZE_MAX / 2};

    buf_adds(&line, "- {project: ");
    add_yaml_text(&line, model->project->name);
    buf_adds(&line, ", name: ");
    add_yaml_text(&line, model->name);
    buf_adds(&line, ", max_staleness: 5m}");
    char *text = g_strdup(buf_text(&line));
    buf_free(&line);
    return text;
}

static enum freshness_mode mode_for(const struct source_model *model,
                                    const struct freshness_need *need)
{
    return need->has_options ? need->mode : model->freshness->mode;
}

/* A strict check stops at a changed segment, without looking for sub-partitions that it lacks. */
static bool is_excused(const struct source_model *model, const struct freshness_fault *fault,
                       enum freshness_mode mode)
{
    return mode == FRESHNESS_TRUST ||
           (mode == FRESHNESS_TOLERATE && fault->reason == REASON_SOURCE_CHANGED &&
            !model->model->part_column_count);
}

static bool is_in_range(const struct freshness_fault *fault, const struct freshness_need *need)
{
    return (fault->null && (range_is_all(fault->range) || need->range.null)) ||
           range_set_overlaps(&need->range, fault->range);
}

static bool is_in_scope(const struct freshness_fault *fault, const struct freshness_need *need)
{
    size_t which = (size_t)fault->which;

    switch (fault->scope) {
    case FRESHNESS_ANY_QUERY:
        break;
    case FRESHNESS_JOINS:
        return has(need->joined | need->derived, which);
    case FRESHNESS_OMITS:
        return !has(need->joined | need->derived, which);
    case FRESHNESS_DERIVES:
        return has(need->derived, which);
    case FRESHNESS_READS_PART:
        return !need->parts || need->parts[which];
    case FRESHNESS_NAMES_PART:
        return need->parts && need->parts[which];
    case FRESHNESS_OTHER_PARTS:
        return !need->parts;
    case FRESHNESS_COMPUTES:
    case FRESHNESS_SUMS:
    case FRESHNESS_WIDENS:
        return false;
    }
    return true;
}

bool freshness_may_name(const struct freshness_need *need, size_t table)
{
    return has(1 | need->joined, table);
}

bool freshness_miss_discreetly(const struct source_model *model, enum reason reason,
                               struct verdict *verdict)
{
    const char *what = reason == REASON_LOOKUP_NOT_UNIQUE ? "has or had repeated keys"
                       : reason == REASON_SOURCE_CHANGED  ? "has changed since the build"
                       : reason == REASON_JOIN_MISMATCH   ? "removes rows from the model"
                                                          : "has no recent check";
    return verdict_miss(verdict, reason,
                        "model %s joins a table that the query leaves out, and that table %s; "
                        "turnout's log has the model's state",
                        model->model->name, what);
}

static bool report(const struct source_model *model, const struct freshness_need *need,
                   const struct freshness_fault *fault, struct verdict *verdict)
{
    bool of_table = fault->scope != FRESHNESS_READS_PART && fault->scope != FRESHNESS_NAMES_PART;

    if (of_table && !freshness_may_name(need, (size_t)fault->which))
        return freshness_miss_discreetly(model, fault->reason, verdict);
    return verdict_miss(verdict, fault->reason, "%s", fault->detail);
}

static int64_t staleness_for(const struct source_model *model, const struct freshness_need *need)
{
    return need->has_options ? need->max_staleness : model->freshness->max_staleness;
}

static bool check_versioned(const struct source_model *model, const struct freshness_need *need,
                            struct verdict *verdict)
{
    uint64_t unversioned = model->freshness->unversioned;
    struct error subject;

    if (!unversioned || (staleness_for(model, need) && (!need->has_options || need->unversioned)))
        return true;
    size_t table = (size_t)__builtin_ctzll(unversioned);
    g_autofree char *line = freshness_staleness_line(model->model);
    if (freshness_may_name(need, table))
        error_set(&subject, "table %s.%s", model->tables[table]->database,
                  model->tables[table]->name);
    else
        error_set(&subject, "a table that the query leaves out");
    if (model->freshness->max_staleness)
        return verdict_miss(verdict, REASON_UNVERSIONED,
                            "%s has no versions, and a rule or turnout_max_staleness forbids stale "
                            "answers from model %s",
                            subject.text, model->model->name);
    return verdict_miss(verdict, REASON_UNVERSIONED,
                        "%s has no versions; to accept stale answers, add under `models`: %s",
                        subject.text, line);
}

/* Versions are confirmed for each answer, so there an old check only shows that it has stopped. */
static bool check_age(const struct source_model *model, const struct freshness_need *need,
                      int64_t now, struct verdict *verdict)
{
    const struct freshness_state *state = model->freshness;
    int64_t staleness = staleness_for(model, need), lifetime = MAX(state->lifetime, staleness);

    if (now - state->confirmed_at > lifetime)
        return verdict_miss(verdict, REASON_FRESHNESS_UNKNOWN,
                            "Kylin last confirmed the segments of model %s %.1f s ago, which is "
                            "too long; check that Kylin is up",
                            model->model->name,
                            (double)(now - state->confirmed_at) / US_PER_SECOND);
    for (size_t i = 0; i < model->model->table_count; i++) {
        int64_t limit = has(state->unversioned, i) ? staleness : lifetime;
        if (now - state->checked_at[i] <= limit)
            continue;
        if (!freshness_may_name(need, i))
            return freshness_miss_discreetly(model, REASON_FRESHNESS_UNKNOWN, verdict);
        return verdict_miss(verdict, REASON_FRESHNESS_UNKNOWN,
                            "table %s.%s of model %s was last checked %.1f s ago, which is %s: %s",
                            model->tables[i]->database, model->tables[i]->name, model->model->name,
                            (double)(now - state->checked_at[i]) / US_PER_SECOND,
                            limit == staleness ? "past max_staleness" : "too long",
                            state->trouble[i] ? state->trouble[i]
                                              : "raise max_staleness if checks take this long");
    }
    return true;
}

static struct writes_status writes_to(const struct source_model *model, const struct writes *writes,
                                      size_t table)
{
    const struct source_table *source = model->tables[table];

    return writes_status(writes, source->catalog, source->database,
                         has(model->freshness->views, table) ? NULL : source->name);
}

/* A table with versions is not judged here: a write only calls for a confirmation. */
static bool check_writes(const struct source_model *model, const struct freshness_need *need,
                         const struct writes *writes, struct verdict *verdict)
{
    const struct freshness_state *state = model->freshness;

    for (size_t i = 0; i < model->model->table_count; i++) {
        const struct source_table *table = model->tables[i];
        if (!has(freshness_tables(need) & state->unversioned, i))
            continue;
        struct writes_status status = writes_to(model, writes, i);
        if (status.active)
            return verdict_miss(verdict, REASON_SOURCE_CHANGED,
                                "a write to table %s.%s of model %s is running or not committed",
                                table->database, table->name, model->model->name);
        if (status.ended_at && status.ended_at >= state->checked_at[i])
            return verdict_miss(verdict, REASON_SOURCE_CHANGED,
                                "table %s.%s of model %s was just written, and has not been "
                                "checked again yet",
                                table->database, table->name, model->model->name);
    }
    return true;
}

int64_t freshness_evidence_since(const struct source_model *model,
                                 const struct freshness_need *need, const struct writes *writes,
                                 size_t table, int64_t arrived)
{
    int64_t since = arrived - need->max_staleness;

    if (!need->max_staleness || need->mode != FRESHNESS_STRICT)
        return since;
    struct writes_status status = writes_to(model, writes, table);
    return status.active ? arrived : CLAMP(status.ended_at + 1, since, arrived);
}

bool freshness_check(const struct source_model *model, const struct freshness_need *need,
                     const struct writes *writes, int64_t now, struct verdict *verdict)
{
    const struct freshness_state *state = model->freshness;
    enum freshness_mode mode = mode_for(model, need);

    if (model->problem)
        return verdict_miss(verdict, REASON_MODEL_UNUSABLE, "%s", model->problem);
    if (mode == FRESHNESS_TRUST)
        return true;
    if (mode < state->mode)
        return verdict_miss(verdict, REASON_FRESHNESS_UNKNOWN,
                            "a rule asks for stricter freshness than model %s is checked for; "
                            "change the model's `freshness` in the settings",
                            model->model->name);
    if (!check_versioned(model, need, verdict) || !check_age(model, need, now, verdict))
        return false;

    /* What is known says more than what is not, so it is reported first. */
    const struct freshness_fault *unknown = NULL;
    for (size_t i = 0; i < state->fault_count; i++) {
        const struct freshness_fault *fault = &state->faults[i];
        if (!is_in_range(fault, need) || !is_in_scope(fault, need) ||
            is_excused(model, fault, mode))
            continue;
        if (fault->reason != REASON_FRESHNESS_UNKNOWN)
            return report(model, need, fault, verdict);
        unknown = unknown ? unknown : fault;
    }
    if (mode == FRESHNESS_STRICT && writes && !check_writes(model, need, writes, verdict))
        return false;
    return !unknown || report(model, need, unknown, verdict);
}

struct range_set freshness_doubts(const struct source_model *model,
                                  const struct freshness_need *need)
{
    struct range_set doubts = {0};

    for (size_t i = 0; i < model->freshness->fault_count; i++) {
        const struct freshness_fault *fault = &model->freshness->faults[i];
        struct range_set one = range_set_of(fault->range.start, fault->range.end);
        one.null = fault->null;
        if (is_in_scope(fault, need) && !is_excused(model, fault, mode_for(model, need)))
            doubts = range_set_union(&doubts, &one);
    }
    return doubts;
}

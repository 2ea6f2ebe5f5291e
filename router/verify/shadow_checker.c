/* A difference is first put to the self-check, since an operation may be at fault. Otherwise it
 * quarantines an index, but only if it shows twice, and if a freshness check that began after the
 * first time finds the source unchanged. A difference that two right answers could have is not
 * believed; the index's totals are compared in its place. */
#include "router/verify/shadow_checker.h"

#include "common/clock.h"
#include "parser/sql/mask.h"
#include "policy/freshness/changes.h"
#include "router/runtime/problems.h"
#include "router/verify/quarantine.h"
#include "router/verify/self_check.h"

#include <string.h>

#define FRESHNESS_POLL (50 * US_PER_MS)
#define LONGEST_FRESHNESS_WAIT (10 * US_PER_MINUTE)
#define PASSED_LIFETIME US_PER_HOUR

struct sample_check {
    struct shadow_checker *checker;
    const struct shadow_case *sample;
    const struct plan *plan;
    const struct settings_shadow *limits;
    struct error why; /* for the log */

    struct replay replay;
    struct tolerance tolerance;
    struct result_set *reference; /* StarRocks' latest answer */
};

static bool ask_starrocks(struct sample_check *t)
{
    const struct shadow_case *sample = t->sample;
    struct engine_client *client = t->checker->client;
    struct starrocks_request request = {.sql = buf_text(&t->replay.sql),
                                        .session = sample->origin.query.session,
                                        .max_rows = t->limits->max_rows + 1,
                                        .timeout = t->limits->timeout};
    rows_auto_t *rows = engine_client_ask_starrocks(client, &request, &t->why);

    /* Its message may quote the statement. */
    if (client->refusal &&
        (sample->origin.masked || mask_is_needed(t->replay.sql.data, t->replay.sql.len)))
        error_set(&t->why, "StarRocks refused the query with error %u", client->refusal);
    if (!rows)
        return false;
    result_set_free(t->reference);
    t->reference = sample->columns ? result_set_from_rows(sample->columns, sample->width, rows)
                                   : result_set_for_plan(t->plan, rows);
    error_set(&t->why, "StarRocks' answer has other columns");
    return t->reference != NULL;
}

/* The caller calls result_set_free(). */
static struct result_set *ask_kylin(struct sample_check *t)
{
    struct verdict verdict;
    struct result_set *answer = engine_client_ask_plan(
        t->checker->client, t->plan, t->reference, t->sample->origin.query.session, NULL, &verdict);

    if (!answer)
        error_set(&t->why, "%s", reason_summary(verdict.reason));
    return answer;
}

static struct comparison compare(const struct sample_check *t, const struct result_set *answer)
{
    struct reference reference = {t->reference, t->reference->height <= (size_t)t->limits->max_rows,
                                  t->replay.limit, t->replay.offset};

    return compare_answers(answer, &reference, &t->tolerance);
}

enum source_change {
    SOURCE_UNCHANGED,
    SOURCE_CHANGED,
    SOURCE_UNKNOWN,
};

/* A model that has not changed keeps its address. */
static enum source_change change_in(const struct sources *sources, const struct writes *writes,
                                    const struct plan_read *read, int64_t since)
{
    const struct source_model *now = NULL;
    struct verdict verdict;

    for (size_t i = 0; i < sources_model_count(sources); i++)
        if (sources_model_at(sources, i)->model == read->source->model)
            now = sources_model_at(sources, i);
    if (!now)
        return SOURCE_CHANGED;
    if (!freshness_check(now, &read->need, writes, clock_steady_us(), &verdict))
        return verdict.reason == REASON_FRESHNESS_UNKNOWN ? SOURCE_UNKNOWN : SOURCE_CHANGED;

    int64_t oldest = now->freshness->confirmed_at;
    for (size_t i = 0; i < now->model->table_count; i++) {
        const struct source_version *version = &now->tables[i]->version;
        /* The check passes a change that was undone, and StarRocks may have answered in between. */
        if (freshness_tables(&read->need) >> i & 1 && version->versioned &&
            !changes_spare(read->source, &read->need, i, version, &verdict))
            return SOURCE_CHANGED;
        oldest = MIN(oldest, now->freshness->checked_at[i]);
    }
    return oldest > since ? SOURCE_UNCHANGED : SOURCE_UNKNOWN;
}

/* Waits for checks that begin after this call. SHADOW_WRONG if they find nothing changed. */
static enum shadow_outcome await_checks(struct sample_check *t, const struct plan_read *reads,
                                        size_t count)
{
    const struct accelerator *a = t->checker->client->accelerator;
    int64_t since = clock_steady_us();
    int64_t deadline = since + MIN(2 * a->monitor_config.lifetime, LONGEST_FRESHNESS_WAIT);

    kylin_loader_refresh(a->loader);
    while (!t->checker->client->interrupted && clock_steady_us() < deadline) {
        struct sources *sources = monitor_sources(a->monitor);
        bool changed = false, unknown = false;
        for (size_t i = 0; i < count; i++) {
            enum source_change source_change = change_in(sources, a->writes, &reads[i], since);
            changed |= source_change == SOURCE_CHANGED;
            unknown |= source_change == SOURCE_UNKNOWN;
        }
        sources_unref(sources);
        if (changed || !unknown)
            return changed ? SHADOW_CHANGED : SHADOW_WRONG;
        g_usleep(FRESHNESS_POLL);
    }
    error_set(&t->why, "no freshness check came in time to confirm a difference");
    return SHADOW_FAILED;
}

/* For each of the model's segments, whether the answer rests on it. The caller calls g_free(). */
static bool *segments_of(const struct plan_read *read)
{
    const struct catalog_model *model = read->source->model;
    bool *chosen = g_new(bool, model->segment_count);

    for (size_t i = 0; i < model->segment_count; i++)
        chosen[i] = range_set_overlaps(&read->need.range, model->segments[i].range);
    return chosen;
}

static void quarantine_index(struct sample_check *t, const struct plan_read *read,
                             const char *detail, json_t *evidence)
{
    quarantine_add(t->checker->quarantine, &(struct quarantine_finding){
                                               read->source->model, read->index, detail, evidence});
}

/* Totals read all of each segment, through every join of the build. */
static enum shadow_outcome
await_checks_of_totals(struct sample_check *t, const struct plan_read *read, const bool *segments)
{
    const struct catalog_model *model = read->source->model;
    bool *parts = g_new(bool, model->part_count + 1);
    struct plan_read wider = {.source = read->source, .need = {.joined = 1, .parts = parts}};

    memset(parts, true, model->part_count);
    for (size_t i = 1; i < model->table_count; i++)
        wider.need.joined |= (uint64_t)model->tables[i].flattened << i;
    for (size_t i = 0; i < model->segment_count; i++) {
        struct range_set one =
            range_set_of(model->segments[i].range.start, model->segments[i].range.end);
        if (segments[i])
            wider.need.range = range_set_union(&wider.need.range, &one);
    }
    enum shadow_outcome outcome = await_checks(t, &wider, 1);
    g_free(parts);
    return outcome;
}

/* The index's totals, for index_totals_free(). NULL if an engine did not answer. */
static struct index_totals *read_totals(struct sample_check *t, const struct plan_read *read,
                                        const bool *segments)
{
    const struct catalog_model *model = read->source->model;
    struct engine_client *client = t->checker->client;
    struct index_totals *totals =
        index_totals_read(client, read->source, segments, t->limits->timeout, &t->why);

    for (size_t i = 0; totals && i < model->index_count; i++)
        if (model->indexes[i].id == read->index)
            t->why = index_totals_compare(client, totals, &model->indexes[i], 0)->detail;
    if (totals && (!totals->finding_count || totals->findings->outcome == TOTALS_FAILED))
        g_clear_pointer(&totals, index_totals_free);
    return totals;
}

static char *passed_key(const struct plan_read *read, const bool *segments)
{
    const struct catalog_model *model = read->source->model;
    g_autoptr(GString) text = g_string_new(model->uuid);

    g_string_append_printf(text, " %lld", (long long)read->index);
    for (size_t i = 0; i < model->segment_count; i++)
        if (segments[i])
            g_string_append_printf(text, " %s", model->segments[i].id);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

static enum shadow_outcome try_totals(struct sample_check *t, const struct plan_read *read)
{
    g_autofree bool *segments = segments_of(read);
    g_autofree char *key = passed_key(read, segments);

    if (g_hash_table_contains(t->checker->passed, key) || index_totals_obstacle(read->source))
        return SHADOW_INCONCLUSIVE;
    struct index_totals *first = read_totals(t, read, segments);
    if (!first)
        return SHADOW_FAILED;
    enum shadow_outcome outcome = SHADOW_INCONCLUSIVE;
    if (first->findings->outcome == TOTALS_DIFFERENT)
        outcome = await_checks_of_totals(t, read, segments);
    else
        g_hash_table_add(t->checker->passed, g_steal_pointer(&key));

    struct index_totals *again = outcome == SHADOW_WRONG ? read_totals(t, read, segments) : NULL;
    if (again && index_totals_agree(first, again)) {
        json_auto_t *evidence = quarantine_evidence_of_totals(&t->sample->origin, again);
        quarantine_index(t, read, again->findings->detail.text, evidence);
    } else if (outcome == SHADOW_WRONG) {
        outcome = again ? SHADOW_INCONCLUSIVE : SHADOW_FAILED;
    }
    index_totals_free(first);
    index_totals_free(again);
    return outcome;
}

static enum shadow_outcome try_every_total(struct sample_check *t)
{
    enum shadow_outcome worst = SHADOW_INCONCLUSIVE;

    for (size_t i = 0; i < t->plan->read_count; i++) {
        enum shadow_outcome outcome = try_totals(t, &t->plan->reads[i]);
        if (worst != SHADOW_WRONG && outcome != SHADOW_INCONCLUSIVE)
            worst = outcome;
    }
    return worst;
}

static enum shadow_outcome confirm(struct sample_check *t)
{
    const struct plan *plan = t->plan;
    enum shadow_outcome outcome = await_checks(t, plan->reads, plan->read_count);

    if (outcome != SHADOW_WRONG)
        return outcome;
    struct result_set *answer = ask_starrocks(t) ? ask_kylin(t) : NULL;
    if (!answer)
        return SHADOW_FAILED;
    struct comparison comparison = compare(t, answer);
    bool wrong = comparison.agreement == AGREEMENT_DIFFERENT;
    for (size_t i = 0; i < plan->read_count; i++)
        wrong &= result_set_reads(answer, plan->reads[i].source->model, plan->reads[i].index);

    /* Of several indexes, all are held unless their totals show which is at fault. */
    if (wrong && (plan->read_count == 1 || try_every_total(t) != SHADOW_WRONG)) {
        json_auto_t *evidence = quarantine_evidence_of_answer(&t->sample->origin, plan->kylin_sql,
                                                              answer, t->reference, &comparison);
        for (size_t i = 0; i < plan->read_count; i++)
            quarantine_index(t, &plan->reads[i], "its answer to a query differs from StarRocks'",
                             evidence);
    }
    result_set_free(answer);
    return wrong ? SHADOW_WRONG : SHADOW_INCONCLUSIVE;
}

static enum agreement compare_within_tolerance(struct sample_check *t,
                                               const struct result_set *answer)
{
    t->tolerance = tolerance_of(t->plan, answer->width);
    t->tolerance.rows_open |= t->replay.inner_limit;
    return compare(t, answer).agreement;
}

static enum shadow_outcome follow_up(struct sample_check *t, enum agreement agreement)
{
    return agreement == AGREEMENT_SAME       ? SHADOW_SAME
           : agreement == AGREEMENT_DOUBTFUL ? try_every_total(t)
                                             : confirm(t);
}

static void clear_check(struct sample_check *t)
{
    result_set_free(t->reference);
    tolerance_clear(&t->tolerance);
    buf_free(&t->replay.sql);
}

/* A part is a covered query of its own. Its rows were not kept, so Kylin is asked for them again.
 */
static enum shadow_outcome check_part(struct sample_check *t, const struct split_part *part)
{
    /* Kylin's SQL then has no filter, and stands for the rows of its segments alone. */
    if (part->unfiltered || !replay_write(&t->sample->origin.query, &t->replay, &t->why))
        return try_every_total(t);
    t->replay.limit = -1; /* in place of the probe's 0 */
    if (!ask_starrocks(t))
        return SHADOW_FAILED;
    if (t->reference->height > (size_t)t->limits->max_rows)
        return try_every_total(t);

    struct result_set *answer = ask_kylin(t);
    if (!answer)
        return SHADOW_FAILED;
    enum agreement agreement = compare_within_tolerance(t, answer);
    result_set_free(answer);
    return follow_up(t, agreement);
}

static enum shadow_outcome try_part(struct sample_check *whole, const struct split_part *part)
{
    const struct plan *plan = part->plan;
    struct shadow_case sample = {.origin = whole->sample->origin};
    struct sample_check t = {
        .checker = whole->checker, .sample = &sample, .plan = plan, .limits = whole->limits};

    sample.origin.query =
        (struct replay_query){plan->probe_sql,       plan->probe_sql_len,         plan->parameters,
                              plan->parameter_count, sample.origin.query.session, plan->now_unix};
    enum shadow_outcome outcome = check_part(&t, part);
    if (outcome == SHADOW_FAILED)
        whole->why = t.why;
    clear_check(&t);
    return outcome;
}

/* if_sound is the outcome if Kylin's parts are all right. */
static enum shadow_outcome try_parts(struct sample_check *t, enum shadow_outcome if_sound)
{
    enum shadow_outcome worst = if_sound;

    for (size_t i = 0; i < t->plan->split->part_count && worst != SHADOW_WRONG; i++) {
        enum shadow_outcome outcome = try_part(t, &t->plan->split->parts[i]);
        if (outcome != SHADOW_SAME && (outcome != SHADOW_INCONCLUSIVE || worst == SHADOW_SAME))
            worst = outcome;
    }
    return worst;
}

/* Whether one of the plan's operations differs between the engines. It then stays off Kylin. */
static bool is_operation_at_fault(const struct sample_check *t)
{
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, t->plan->kylin_sql, -1);

    if (!t->plan->families || g_hash_table_contains(t->checker->passed, key))
        return false;
    if (self_check_finds_difference(t->checker->self_check, t->plan->families))
        return true;
    g_hash_table_add(t->checker->passed, g_steal_pointer(&key));
    return false;
}

static enum shadow_outcome check_answer(struct sample_check *t, const struct result_set *answer)
{
    if (!replay_write(&t->sample->origin.query, &t->replay, &t->why))
        return SHADOW_EXEMPT;
    if (t->replay.offset > t->limits->max_rows - (int64_t)answer->height)
        return SHADOW_TOO_LARGE;
    /* A split may read tables beside its models', which are closed to turnout's account. */
    if (!ask_starrocks(t))
        return t->sample->split && t->checker->client->refusal ? try_parts(t, SHADOW_SAME)
                                                               : SHADOW_FAILED;

    enum agreement agreement = compare_within_tolerance(t, answer);
    if (agreement != AGREEMENT_SAME && is_operation_at_fault(t))
        return SHADOW_WRONG;
    return t->sample->split && agreement != AGREEMENT_SAME ? try_parts(t, SHADOW_INCONCLUSIVE)
                                                           : follow_up(t, agreement);
}

static bool reads_held_index(const struct shadow_checker *checker, const struct plan *plan)
{
    struct verdict verdict;

    for (size_t i = 0; i < plan->read_count; i++)
        if (!quarantine_set_admits(quarantine_indexes(checker->quarantine),
                                   plan->reads[i].source->model, plan->reads[i].index, &verdict))
            return true;
    return false;
}

enum shadow_outcome shadow_checker_run(struct shadow_checker *checker,
                                       const struct shadow_case *sample,
                                       const struct settings_shadow *limits)
{
    struct sample_check t = {.checker = checker,
                             .sample = sample,
                             .plan = sample->plan,
                             .limits = limits,
                             .why = {"the answer's rows cannot be read"}};

    if (reads_held_index(checker, sample->plan))
        return SHADOW_EXEMPT;
    if (clock_steady_us() - checker->passed_since > PASSED_LIFETIME) {
        g_hash_table_remove_all(checker->passed);
        checker->passed_since = clock_steady_us();
    }

    struct result_set *answer =
        result_set_from_packets(sample->columns, sample->width, sample->packets, sample->binary);
    enum shadow_outcome outcome = answer ? check_answer(&t, answer) : SHADOW_FAILED;
    bool notable = outcome == SHADOW_INCONCLUSIVE || outcome == SHADOW_FAILED;
    if (!checker->client->interrupted)
        log_event(notable ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG, "answer checked",
                  LOG_TEXT("query_id", sample->origin.query_id),
                  LOG_TEXT("outcome", shadow_outcome_code(outcome)),
                  LOG_TEXT("model", sample->plan->model), LOG_NUMBER("index", sample->plan->index),
                  LOG_TEXT("detail", outcome == SHADOW_FAILED ? t.why.text : NULL));
    if (outcome != SHADOW_EXEMPT && outcome != SHADOW_TOO_LARGE && !checker->client->interrupted)
        problems_note(checker->client->accelerator->problems, PROBLEM_SHADOW, "",
                      outcome == SHADOW_FAILED ? t.why.text : NULL);
    result_set_free(answer);
    clear_check(&t);
    return outcome;
}

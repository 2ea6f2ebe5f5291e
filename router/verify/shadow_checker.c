/* A difference is first put to the self-check, since an operation may be at fault. Otherwise it
 * quarantines an index, but only if it shows twice, and if a freshness check that began after the
 * first time finds the source unchanged. A difference that two right answers could have is not
 * believed; the index's totals are compared in its place. */
#include "router/verify/shadow_checker.h"

#include "common/clock.h"
#include "parser/sql/mask.h"
#include "policy/catalog/freshness_state.h"
#include "router/runtime/accelerator.h"
#include "router/runtime/problems.h"
#include "router/verify/quarantine.h"
#include "router/verify/self_check.h"

#include <string.h>

#define FRESHNESS_POLL (50 * US_PER_MS)
#define LONGEST_FRESHNESS_WAIT (10 * US_PER_MINUTE)
#define PASSED_LIFETIME US_PER_HOUR

struct shadow_checker {
    struct accelerator *accelerator;
    struct quarantine *quarantine;
    struct self_check *self_check;
    struct sync_client *sync_client;
    atomic_bool stopping;
    /* The indexes whose totals over some segments were right, and the statements whose operations
     * were, so that ties cost one scan. */
    GHashTable *passed;
    int64_t passed_since;

    GMutex lock;
    struct connection *conn; /* of the statement that is running */
};

struct sample_check {
    struct shadow_checker *checker;
    const struct shadow_case *sample;
    const struct plan *plan;
    const struct settings_shadow *limits;
    int64_t spent;
    struct error why; /* for the log */

    const struct kylin_column *columns; /* NULL until StarRocks has described a split's part */
    struct kylin_column *own_columns;
    size_t width;
    struct replay replay;
    struct tolerance tolerance;
    struct rows *rows; /* StarRocks' latest answer */
    struct grid *reference;
    bool refused; /* StarRocks answered with an error instead */
};

struct shadow_checker *shadow_checker_new(struct accelerator *accelerator,
                                          struct quarantine *quarantine,
                                          struct self_check *self_check)
{
    struct shadow_checker *checker = g_new0(struct shadow_checker, 1);

    checker->accelerator = accelerator;
    checker->quarantine = quarantine;
    checker->self_check = self_check;
    checker->passed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_mutex_init(&checker->lock);
    checker->sync_client = sync_client_new(accelerator->cluster, &checker->stopping);
    if (checker->sync_client)
        return checker;
    shadow_checker_free(checker);
    return NULL;
}

void shadow_checker_free(struct shadow_checker *checker)
{
    if (!checker)
        return;
    sync_client_free(checker->sync_client);
    g_hash_table_unref(checker->passed);
    g_mutex_clear(&checker->lock);
    g_free(checker);
}

void shadow_checker_interrupt(struct shadow_checker *checker)
{
    g_mutex_lock(&checker->lock);
    checker->stopping = true;
    if (checker->conn)
        connection_interrupt(checker->conn);
    g_mutex_unlock(&checker->lock);
}

/* Each statement gets a connection of its own, so that no session's state outlasts it. Call
 * disconnect() after a failure too. */
static struct connection *connect_as(struct sample_check *t, const struct session_state *session)
{
    struct shadow_checker *checker = t->checker;

    t->spent -= clock_steady_us();
    error_set(&t->why, "no connection to StarRocks can be made now");
    g_mutex_lock(&checker->lock);
    if (!checker->stopping)
        checker->conn = accelerator_connect(checker->accelerator);
    g_mutex_unlock(&checker->lock);
    return checker->conn && replay_enter(checker->conn, session, t->limits->max_rows + 1,
                                         t->limits->timeout, &t->why)
               ? checker->conn
               : NULL;
}

static void disconnect(struct sample_check *t)
{
    g_mutex_lock(&t->checker->lock);
    struct connection *conn = g_steal_pointer(&t->checker->conn);
    g_mutex_unlock(&t->checker->lock);
    connection_free(conn);
    t->spent += clock_steady_us();
}

static bool ask_starrocks(struct sample_check *t)
{
    struct connection *conn = connect_as(t, t->sample->origin.query->session);

    g_clear_pointer(&t->reference, grid_free);
    rows_free(t->rows);
    t->rows =
        conn ? connection_query(conn, buf_text(&t->replay.sql), t->limits->timeout, &t->why) : NULL;
    t->refused = conn && connection_was_refused(conn);
    /* Its message may quote the statement. */
    if (t->refused &&
        (t->sample->origin.masked || mask_is_needed(t->replay.sql.data, t->replay.sql.len)))
        error_set(&t->why, "StarRocks refused the query with error %u", connection_refusal(conn));
    disconnect(t);
    if (!t->rows)
        return false;
    if (!t->columns)
        t->columns = t->own_columns = grid_columns_of(t->rows, t->plan);
    t->reference = t->columns ? grid_from_rows(t->columns, t->width, t->rows) : NULL;
    error_set(&t->why, "StarRocks' answer has other columns");
    return t->reference != NULL;
}

static struct comparison compare(const struct sample_check *t, const struct grid *answer)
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
    for (size_t i = 0; i < now->model->table_count; i++)
        oldest = MIN(oldest, now->freshness->checked_at[i]);
    return oldest > since ? SOURCE_UNCHANGED : SOURCE_UNKNOWN;
}

/* Waits for checks that begin after this call. SHADOW_WRONG if they find nothing changed. */
static enum shadow_outcome await_checks(struct sample_check *t, const struct plan_read *reads,
                                        size_t count)
{
    const struct accelerator *a = t->checker->accelerator;
    int64_t since = clock_steady_us();
    int64_t deadline = since + MIN(2 * a->monitor_config.max_staleness, LONGEST_FRESHNESS_WAIT);

    kylin_loader_refresh(a->loader);
    while (!t->checker->stopping && clock_steady_us() < deadline) {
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
    g_autofree bool *segments = segments_of(read);

    quarantine_add(
        t->checker->quarantine,
        &(struct quarantine_finding){read->source->model, read->index, segments, detail, evidence});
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

struct totals_run {
    struct totals *totals;
    struct totals_finding finding;
};

static struct totals_run run_totals(struct sample_check *t, const struct plan_read *read,
                                    const bool *segments)
{
    const struct catalog_model *model = read->source->model;
    struct connection *conn = connect_as(t, NULL);
    struct totals_run totals_run = {
        conn ? totals_read(read->source, segments, conn, t->limits->timeout, &t->why) : NULL,
        {.outcome = TOTALS_FAILED}};

    disconnect(t);
    for (size_t i = 0; totals_run.totals && i < model->index_count; i++) {
        if (model->indexes[i].id != read->index)
            continue;
        totals_run.finding =
            totals_check(totals_run.totals, &model->indexes[i], t->checker->sync_client, 0);
        t->why = totals_run.finding.detail;
    }
    return totals_run;
}

static void clear_totals_run(struct totals_run *totals_run)
{
    totals_finding_clear(&totals_run->finding);
    totals_free(totals_run->totals);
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
    enum shadow_outcome outcome = SHADOW_INCONCLUSIVE;
    struct totals_run again = {0};

    if (g_hash_table_contains(t->checker->passed, key) || totals_obstacle(read->source))
        return outcome;
    struct totals_run first = run_totals(t, read, segments);
    if (first.finding.outcome == TOTALS_DIFFERENT)
        outcome = await_checks_of_totals(t, read, segments);
    else if (first.finding.outcome == TOTALS_FAILED)
        outcome = SHADOW_FAILED;
    else
        g_hash_table_add(t->checker->passed, g_steal_pointer(&key));

    if (outcome == SHADOW_WRONG) {
        again = run_totals(t, read, segments);
        if (again.finding.outcome == TOTALS_FAILED)
            outcome = SHADOW_FAILED;
        else if (!totals_findings_agree(&first.finding, &again.finding))
            outcome = SHADOW_INCONCLUSIVE;
    }
    if (outcome == SHADOW_WRONG) {
        json_t *evidence = evidence_of_totals(&t->sample->origin, again.totals, &again.finding);
        quarantine_index(t, read, again.finding.detail.text, evidence);
        json_decref(evidence);
    }
    clear_totals_run(&first);
    clear_totals_run(&again);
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

/* The caller calls sync_reply_clear() either way. */
static bool ask_kylin(struct sample_check *t, struct sync_reply *reply)
{
    struct kylin_request request = {.project = t->plan->project,
                                    .sql = t->plan->kylin_sql,
                                    .columns = t->columns,
                                    .column_count = t->width,
                                    .spelling.starrocks =
                                        t->sample->origin.query->session->starrocks};

    if (sync_client_query(t->checker->sync_client, &request, reply))
        return true;
    error_set(&t->why, "%s", reason_summary(reply->verdict.reason));
    return false;
}

static enum shadow_outcome ask_kylin_again(struct sample_check *t)
{
    const struct plan *plan = t->plan;
    struct sync_reply reply;

    if (!ask_kylin(t, &reply)) {
        sync_reply_clear(&reply);
        return SHADOW_FAILED;
    }
    struct comparison comparison = compare(t, reply.grid);
    bool wrong = comparison.agreement == AGREEMENT_DIFFERENT;
    for (size_t i = 0; i < plan->read_count; i++)
        wrong &= sync_reply_reads(&reply, plan->reads[i].source->model, plan->reads[i].index);

    /* Of several indexes, all are held unless their totals show which is at fault. */
    if (wrong && (plan->read_count == 1 || try_every_total(t) != SHADOW_WRONG)) {
        json_t *evidence = evidence_of_answer(&t->sample->origin, plan->kylin_sql, reply.grid,
                                              t->reference, rows_columns(t->rows), &comparison);
        for (size_t i = 0; i < plan->read_count; i++)
            quarantine_index(t, &plan->reads[i], "its answer to a query differs from StarRocks'",
                             evidence);
        json_decref(evidence);
    }
    sync_reply_clear(&reply);
    return wrong ? SHADOW_WRONG : SHADOW_INCONCLUSIVE;
}

static enum shadow_outcome confirm(struct sample_check *t)
{
    enum shadow_outcome outcome = await_checks(t, t->plan->reads, t->plan->read_count);

    if (outcome != SHADOW_WRONG)
        return outcome;
    if (!ask_starrocks(t))
        return SHADOW_FAILED;
    return ask_kylin_again(t);
}

static enum agreement compare_within_tolerance(struct sample_check *t, const struct grid *answer)
{
    t->tolerance = tolerance_of(t->plan, t->width);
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
    grid_free(t->reference);
    rows_free(t->rows);
    g_free(t->own_columns);
    tolerance_clear(&t->tolerance);
    buf_free(&t->replay.sql);
}

/* A part is a covered query of its own. Its rows were not kept, so Kylin is asked for them again.
 */
static enum shadow_outcome check_part(struct sample_check *t, const struct split_part *part)
{
    struct sync_reply reply;

    /* Kylin's SQL then has no filter, and stands for the rows of its segments alone. */
    if (part->segments.exact || !replay_write(t->sample->origin.query, &t->replay, &t->why))
        return try_every_total(t);
    t->replay.limit = -1; /* in place of the probe's 0 */
    if (!ask_starrocks(t))
        return SHADOW_FAILED;
    if (t->reference->height > (size_t)t->limits->max_rows)
        return try_every_total(t);

    bool answered = ask_kylin(t, &reply);
    enum agreement agreement =
        answered ? compare_within_tolerance(t, reply.grid) : AGREEMENT_DOUBTFUL;
    sync_reply_clear(&reply);
    return answered ? follow_up(t, agreement) : SHADOW_FAILED;
}

static enum shadow_outcome try_part(struct sample_check *whole, const struct split_part *part)
{
    const struct plan *plan = part->plan;
    struct shadow_case sample = {.origin = whole->sample->origin};
    struct replay_query query = {
        plan->probe_sql,       plan->probe_sql_len,          plan->parameters,
        plan->parameter_count, sample.origin.query->session, plan->now_unix};
    struct sample_check t = {.checker = whole->checker,
                             .sample = &sample,
                             .plan = plan,
                             .limits = whole->limits,
                             .width = plan->column_count};

    sample.origin.query = &query;
    enum shadow_outcome outcome = check_part(&t, part);
    whole->spent += t.spent;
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

static enum shadow_outcome check_answer(struct sample_check *t, const struct grid *answer)
{
    if (!replay_write(t->sample->origin.query, &t->replay, &t->why))
        return SHADOW_EXEMPT;
    if (t->replay.offset > t->limits->max_rows - (int64_t)answer->height)
        return SHADOW_TOO_LARGE;
    /* A split may read tables beside its models', which are closed to turnout's account. */
    if (!ask_starrocks(t))
        return t->sample->split && t->refused ? try_parts(t, SHADOW_SAME) : SHADOW_FAILED;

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
                                       const struct settings_shadow *limits, int64_t *starrocks_us)
{
    struct sample_check t = {.checker = checker,
                             .sample = sample,
                             .plan = sample->plan,
                             .limits = limits,
                             .columns = sample->columns,
                             .width = sample->width,
                             .why = {"the answer's rows cannot be read"}};

    if (reads_held_index(checker, sample->plan))
        return SHADOW_EXEMPT;
    if (clock_steady_us() - checker->passed_since > PASSED_LIFETIME) {
        g_hash_table_remove_all(checker->passed);
        checker->passed_since = clock_steady_us();
    }

    struct grid *answer =
        grid_from_packets(sample->columns, sample->width, sample->packets, sample->binary);
    enum shadow_outcome outcome = answer ? check_answer(&t, answer) : SHADOW_FAILED;
    bool notable = outcome == SHADOW_INCONCLUSIVE || outcome == SHADOW_FAILED;
    if (!checker->stopping)
        log_event(notable ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG, "answer checked",
                  LOG_TEXT("query_id", sample->origin.query_id),
                  LOG_TEXT("outcome", shadow_outcome_code(outcome)),
                  LOG_TEXT("model", sample->plan->model), LOG_NUMBER("index", sample->plan->index),
                  LOG_TEXT("detail", outcome == SHADOW_FAILED ? t.why.text : NULL));
    if (outcome != SHADOW_EXEMPT && outcome != SHADOW_TOO_LARGE && !checker->stopping)
        problems_note(checker->accelerator->problems, PROBLEM_SHADOW, "",
                      outcome == SHADOW_FAILED ? t.why.text : NULL);
    *starrocks_us += t.spent;
    grid_free(answer);
    clear_check(&t);
    return outcome;
}

/* Every label's values come from a table in the program, the settings or the policy, never from a
 * client or from Kylin. */
#include "router/admin/metrics.h"

#include "common/clock.h"
#include "router/admin/model_health.h"
#include "router/verify/shadow.h"

#include <glib.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <time.h>

struct writer {
    struct buf *out;
    const char *name; /* of the family that is being written */
};

/* A name that ends in _total is a counter's. */
static void family(struct writer *w, const char *name, const char *help)
{
    w->name = name;
    buf_addf(w->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
             g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void add_value(struct buf *out, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    buf_addf(out, " %s\n", g_ascii_formatd(text, sizeof text, "%.16g", value));
}

static void series(struct writer *w, const char *label, const char *text, uint64_t value)
{
    buf_addf(w->out, "%s{%s=\"", w->name, label);
    for (const char *c = text; *c; c++) {
        if (*c == '\\' || *c == '"' || *c == '\n')
            buf_addc(w->out, '\\');
        buf_add(w->out, *c == '\n' ? "n" : c, 1);
    }
    buf_addf(w->out, "\"} %" PRIu64 "\n", value);
}

static void single(struct writer *w, const char *name, uint64_t value, const char *help)
{
    family(w, name, help);
    buf_addf(w->out, "%s %" PRIu64 "\n", name, value);
}

static void seconds(struct writer *w, const char *name, int64_t us, const char *help)
{
    family(w, name, help);
    buf_adds(w->out, name);
    add_value(w->out, (double)us / US_PER_SECOND);
}

static enum history_engine usual_engine(enum reason reason)
{
    switch (reason) {
    case REASON_COVERED:
        return HISTORY_ENGINE_KYLIN;
    case REASON_SPLIT_RANGE:
    case REASON_SPLIT_FINISH:
        return HISTORY_ENGINE_SPLIT;
    case REASON_LOCAL_COMMAND:
    case REASON_CANCELLED:
    case REASON_REFUSED:
    case REASON_GUARD_REFUSED:
    case REASON_QUEUE_FULL:
    case REASON_QUEUE_TIMEOUT:
        return HISTORY_ENGINE_NONE;
    default:
        return HISTORY_ENGINE_STARROCKS;
    }
}

static void write_statements(struct writer *w, const struct history_stats *stats)
{
    /* Kylin was asked, or would have been if it had been well. */
    static const enum reason fallbacks[] = {
        REASON_KYLIN_UNAVAILABLE, REASON_KYLIN_TIMEOUT,         REASON_KYLIN_ERROR,
        REASON_KYLIN_NO_INDEX,    REASON_KYLIN_BAD_REPLY,       REASON_KYLIN_UNSAFE_INDEX,
        REASON_CELL_MISMATCH,     REASON_KYLIN_REPLY_TOO_LARGE, REASON_SEGMENTS_CHANGED,
        REASON_SPLIT_TOO_LARGE,   REASON_SPLIT_FAILED,          REASON_BREAKER_OPEN,
        REASON_MEMORY_FULL,
    };

    family(w, "turnout_statements_total", "Statements, by the engine that answered and why.");
    for (enum history_engine engine = 0; engine < HISTORY_ENGINE_COUNT; engine++) {
        for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
            /* A series that starts at 1 hides its first event from rate(), so the usual pairs
             * are there from the start. */
            uint64_t count = stats->statements[engine][reason];
            if (count > 0 || engine == usual_engine(reason))
                buf_addf(w->out, "%s{engine=\"%s\",reason=\"%s\"} %" PRIu64 "\n", w->name,
                         history_engine_name(engine), reason_code(reason), count);
        }
    }
    family(w, "turnout_fallbacks_total", "Queries planned for Kylin that StarRocks had to answer.");
    for (size_t i = 0; i < COUNT_OF(fallbacks); i++)
        series(w, "reason", reason_code(fallbacks[i]),
               stats->statements[HISTORY_ENGINE_STARROCKS][fallbacks[i]]);
    single(w, "turnout_statements_running", stats->running, "Statements that are under way.");
    single(w, "turnout_login_failures_total", stats->failed_logins,
           "Logins and sign-ins that failed.");
}

static void write_latency(struct buf *out, const struct history_stats *stats)
{
    const char *name = "turnout_statement_duration_seconds";

    buf_addf(out, "# HELP %s From a statement's arrival to the end of its reply.\n", name);
    buf_addf(out, "# TYPE %s histogram\n", name);
    for (enum history_engine e = 0; e < HISTORY_ENGINE_COUNT; e++) {
        const char *engine = history_engine_name(e);
        uint64_t count = 0;
        for (size_t i = 0; i <= HISTORY_LATENCY_BOUNDS; i++) {
            char bound[G_ASCII_DTOSTR_BUF_SIZE] = "+Inf";
            if (i < HISTORY_LATENCY_BOUNDS)
                g_ascii_formatd(bound, sizeof bound, "%g",
                                (double)history_latency_bounds[i] / US_PER_SECOND);
            count += stats->latency[e].buckets[i];
            buf_addf(out, "%s_bucket{engine=\"%s\",le=\"%s\"} %" PRIu64 "\n", name, engine, bound,
                     count);
        }
        buf_addf(out, "%s_sum{engine=\"%s\"}", name, engine);
        add_value(out, (double)stats->latency[e].sum_us / US_PER_SECOND);
        buf_addf(out, "%s_count{engine=\"%s\"} %" PRIu64 "\n", name, engine, count);
    }
}

static void write_descriptors(struct writer *w)
{
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    struct rlimit limit;
    uint64_t count = 0;

    if (!folder || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    while (g_dir_read_name(folder))
        count++;
    single(w, "process_open_fds", count, "Open files and sockets.");
    single(w, "process_max_fds", limit.rlim_cur, "The most that may be open.");
}

static void write_process(struct writer *w, const struct admin_parts *parts, const struct status *s)
{
    family(w, "turnout_build_info", "The running version.");
    series(w, "version", TURNOUT_VERSION, 1);
    seconds(w, "process_start_time_seconds", parts->started_at, "When turnout started.");
    seconds(w, "process_cpu_seconds_total", clock() * (US_PER_SECOND / CLOCKS_PER_SEC),
            "User and system time.");
    single(w, "process_resident_memory_bytes", s->memory_bytes, "Memory in use.");
    write_descriptors(w);
    single(w, "turnout_ready", s->ready, "1 if a new client would be served.");
    single(w, "turnout_client_connections", s->connections, "Open client connections.");
    single(w, "turnout_client_connections_limit",
           (uint64_t)parts->settings->clients.max_connections,
           "The setting clients.max_connections.");
    single(w, "turnout_log_dropped_lines_total", log_dropped_lines(), "Log lines that were lost.");
}

static void write_memory(struct writer *w, struct memory_budget *budget)
{
    static const char *const uses[MEMORY_USE_COUNT] = {"statements", "prepared", "replies",
                                                       "caches"};
    struct memory_stats stats = memory_budget_stats(budget);

    family(w, "turnout_memory_bytes", "What is charged to the memory budget.");
    for (enum memory_use use = 0; use < MEMORY_USE_COUNT; use++)
        series(w, "use", uses[use], stats.bytes[use]);
    single(w, "turnout_memory_limit_bytes", stats.limit, "The setting memory.max_size.");
    family(w, "turnout_memory_refusals_total", "Times that the budget had no room.");
    series(w, "what", "statement", stats.refusals[MEMORY_REQUIRED]);
    series(w, "what", "kylin", stats.refusals[MEMORY_OPTIONAL]);
    single(w, "turnout_memory_disconnects_total", stats.disconnects,
           "Slow clients that were closed because others needed their memory.");
}

static void write_problems(struct writer *w, const GArray *problems)
{
    uint64_t counts[PROBLEM_CHECK_COUNT] = {0};

    for (unsigned i = 0; i < problems->len; i++)
        counts[g_array_index(problems, struct problem, i).check]++;
    family(w, "turnout_problems", "Subjects for which a check fails or cannot run.");
    for (enum problem_check check = 0; check < PROBLEM_CHECK_COUNT; check++)
        series(w, "check", problem_check_code(check), counts[check]);
}

static void write_starrocks(struct writer *w, const struct status *s)
{
    single(w, "turnout_starrocks_up", s->starrocks_ready,
           "1 if a frontend would take a new client.");
    family(w, "turnout_starrocks_frontend_up", "1 if the frontend answers.");
    for (size_t i = 0; i < s->frontend_count; i++)
        series(w, "frontend", s->frontends[i].name, s->frontends[i].up);
    family(w, "turnout_starrocks_frontend_connections",
           "Clients that are relayed to the frontend.");
    for (size_t i = 0; i < s->frontend_count; i++)
        series(w, "frontend", s->frontends[i].name, s->frontends[i].connections);
}

static void write_kylin(struct writer *w, const struct admin_parts *parts, const struct status *s)
{
    single(w, "turnout_kylin_nodes_up", s->kylin_nodes_up, "Kylin nodes that get queries.");
    family(w, "turnout_kylin_node_up", "1 if the node gets queries.");
    for (size_t i = 0; i < s->node_count; i++)
        series(w, "node", s->nodes[i].url, s->nodes[i].up);
    single(w, "turnout_kylin_breaker_open", s->breaker.state != BREAKER_CLOSED,
           "1 while the circuit breaker keeps queries from Kylin.");
    single(w, "turnout_kylin_breaker_openings_total", s->breaker.openings,
           "Times that the circuit breaker has opened.");
    single(w, "turnout_kylin_user_breakers_open", s->user_breakers.open,
           "Users whose queries are kept from Kylin because it misses their time limits.");
    single(w, "turnout_kylin_user_breaker_openings_total", s->user_breakers.openings,
           "Times that a user's own breaker has opened.");
    single(w, "turnout_kylin_models", s->kylin_models, "Models in the loaded Kylin catalog.");
    seconds(w, "turnout_kylin_catalog_age_seconds",
            s->loader.confirmed_at ? clock_steady_us() - s->loader.confirmed_at
                                   : clock_unix_us() - parts->started_at,
            "Since Kylin's models were last read, or since the start if they never were.");
}

static void write_models(struct writer *w, const struct admin_parts *parts)
{
    struct sources *sources = accelerator_sources(parts->accelerator);
    struct quarantine_set *quarantined = quarantine_indexes(parts->quarantine);
    struct ruleset *ruleset = policy_store_current(parts->policy_runtime->store);
    uint64_t models[MODEL_STATE_COUNT] = {0}, gaps[GAP_KIND_COUNT] = {0};
    int64_t now = clock_steady_us(), check_age = 0;

    for (size_t i = 0; sources && i < sources_model_count(sources); i++) {
        struct model_health health =
            model_health_of(sources_model_at(sources, i), quarantined, ruleset, now);
        models[health.state]++;
        if (health.state == MODEL_UNUSABLE || health.state == MODEL_UNVERSIONED)
            continue;
        check_age = MAX(check_age, health.check_age);
        for (int kind = 0; kind < GAP_KIND_COUNT; kind++)
            gaps[kind] += health.gaps[kind];
    }
    sources_unref(sources);
    ruleset_unref(ruleset);

    family(w, "turnout_models", "Models, by how much of them can be used.");
    for (int state = 0; state < MODEL_STATE_COUNT; state++)
        series(w, "state", model_state_names[state], models[state]);
    family(w, "turnout_model_gaps", "Ranges of usable models for which Kylin is not used.");
    for (int kind = 0; kind < GAP_KIND_COUNT; kind++)
        series(w, "kind", gap_kind_names[kind], gaps[kind]);
    seconds(w, "turnout_freshness_age_seconds", check_age,
            "The age of the oldest freshness check of a usable model.");
    seconds(w, "turnout_freshness_max_staleness_seconds", parts->settings->freshness.max_staleness,
            "The setting freshness.max_staleness.");
    seconds(w, "turnout_freshness_lifetime_seconds", parts->accelerator->monitor_config.lifetime,
            "The age at which a freshness check or the catalog is overdue.");
    struct monitor *monitor = parts->accelerator->monitor;
    single(w, "turnout_version_checks_total",
           monitor ? versions_count(monitor_versions(monitor)) : 0,
           "Readings of a table's version that were made to confirm answers.");
}

static void write_cache(struct writer *w, const struct answers_stats *a)
{
    family(w, "turnout_cache_lookups_total", "Queries for Kylin, by where their answer came from.");
    series(w, "outcome", "hit", a->hits);
    series(w, "outcome", "coalesced", a->joins);
    series(w, "outcome", "miss", a->misses);
    single(w, "turnout_cache_answers", a->count, "Answers in the cache.");
    single(w, "turnout_cache_bytes", a->bytes, "The size of those answers.");
    single(w, "turnout_cache_evictions_total", a->evictions,
           "Answers that were dropped to stay within cache.max_size or memory.max_size.");
}

static void write_quarantine(struct writer *w, const struct quarantine_stats *q)
{
    single(w, "turnout_quarantined_indexes", q->held, "Indexes that are in quarantine.");
    single(w, "turnout_quarantines_total", q->added, "Indexes that were put in quarantine.");
    family(w, "turnout_quarantines_ended_total", "Quarantines that have ended.");
    series(w, "cause", "rebuilt", q->lifted);
    series(w, "cause", "released", q->released);
    single(w, "turnout_quarantine_unreadable", q->unreadable,
           "1 if the list of quarantines cannot be read, so that no index is used.");
}

static void write_shadow(struct writer *w, struct shadow *shadow)
{
    struct shadow_stats stats;

    shadow_stats(shadow, &stats);
    family(w, "turnout_shadow_samples_total", "Answers of Kylin's that were drawn for checking.");
    for (enum shadow_outcome outcome = 0; outcome < SHADOW_OUTCOME_COUNT; outcome++)
        series(w, "outcome", shadow_outcome_code(outcome), stats.samples[outcome]);
    single(w, "turnout_shadow_waiting_samples", stats.waiting, "Answers waiting to be checked.");
    seconds(w, "turnout_shadow_starrocks_seconds_total", stats.starrocks_us,
            "StarRocks' time spent on checking answers.");
}

static void write_policy(struct writer *w, struct policy_runtime *runtime, const struct status *s)
{
#define QUEUES(metric, member, help)                                                               \
    family(w, metric, help);                                                                       \
    for (size_t i = 0; i < s->queue_count; i++)                                                    \
    series(w, "queue", s->queues[i].name, (uint64_t)s->queues[i].member)

    QUEUES("turnout_queue_running", running, "Statements that hold a place.");
    QUEUES("turnout_queue_running_limit", max_running, "The most that may; 0 for no limit.");
    QUEUES("turnout_queue_waiting", waiting, "Statements that wait for a place.");
    QUEUES("turnout_queue_admitted_total", admitted, "Statements that got a place.");
    QUEUES("turnout_queue_refused_total", refused, "Statements that found the queue full.");
    QUEUES("turnout_queue_timed_out_total", timed_out, "Statements that waited too long.");
#undef QUEUES

    single(w, "turnout_policy_version", (uint64_t)s->policy_version, "The version in force.");
    single(w, "turnout_policy_rejections_total", policy_store_rejections(runtime->store),
           "Files and changes that were refused as invalid.");
    family(w, "turnout_policy_events_total",
           "Statements that met a guard or were ended by a limit.");
    for (enum policy_event event = 0; event < POLICY_EVENT_COUNT; event++)
        series(w, "event", policy_event_name(event), runtime->events[event]);
}

static void write_history(struct writer *w, const struct history_stats *h)
{
    single(w, "turnout_history_queue_records", h->queued, "Records waiting for the disk.");
    single(w, "turnout_history_queue_bytes", h->queued_bytes, "The size of those records.");
    single(w, "turnout_history_written_records_total", h->written, "Records stored.");
    single(w, "turnout_history_dropped_records_total", h->dropped,
           "Records that were lost: the gap in the audit.");
    single(w, "turnout_history_failing", h->failing, "1 if the last write to the history failed.");
    single(w, "turnout_history_refusing", h->refusing,
           "1 if statements are refused or held back for that reason.");
    if (!h->ship.enabled)
        return;
    single(w, "turnout_history_shipped_records_total", h->ship.shipped,
           "Records loaded into StarRocks.");
    single(w, "turnout_history_unshipped_records", h->ship.pending, "Records waiting for that.");
    single(w, "turnout_history_lost_unshipped_records_total", h->ship.lost,
           "Records that history.max_size deleted before they were shipped.");
    single(w, "turnout_history_ship_failing", h->ship.failing, "1 if the last load failed.");
    seconds(w, "turnout_history_ship_last_success_timestamp_seconds", h->ship.last_success,
            "When a load last succeeded; 0 for never.");
}

void metrics_write(const struct admin_parts *parts, const struct status *status, struct buf *out)
{
    struct writer w = {.out = out};

    write_process(&w, parts, status);
    write_memory(&w, parts->memory);
    write_problems(&w, status->problems);
    write_statements(&w, &status->history);
    write_latency(out, &status->history);
    write_starrocks(&w, status);
    if (parts->accelerator->cluster) {
        write_kylin(&w, parts, status);
        write_models(&w, parts);
        write_cache(&w, &status->answers);
        write_quarantine(&w, &status->quarantine);
        write_shadow(&w, parts->shadow);
    }
    write_policy(&w, parts->policy_runtime, status);
    write_history(&w, &status->history);
}

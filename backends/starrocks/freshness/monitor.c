/* The monitor's thread never waits for StarRocks. In each round it judges every model by the
 * answers at hand, asks the workers for what is missing or old, and publishes a snapshot. */
#include "backends/starrocks/freshness/monitor.h"

#include "backends/starrocks/freshness/findings.h"
#include "common/background.h"
#include "common/log.h"
#include "policy/catalog/source_builder.h"

#include <stdatomic.h>

#define MIN_REST (10 * US_PER_MS)

enum {
    METADATA_WORKERS = 3,
    SCAN_WORKERS = 4,
    MAX_BUSY_TABLES = 100000, /* in each pool; further ones are asked for in later rounds */
    REST_PER_WORK = 4,        /* so that rounds take a fifth of a core at most */
};

struct model_memory {
    int64_t seen_at;
    char *logged; /* the finding that the log last showed */
};

struct input {
    struct catalog *catalog;
    int64_t confirmed_at, kylin_ahead;
};

struct monitor {
    const struct monitor_config *config;
    struct writes *writes;
    struct workers *readers, *scanners;
    struct versions *versions;
    struct tables *tables;
    struct scans *scans;
    struct findings *findings;
    GMutex round_lock;    /* held during a round, and while findings are stored between two */
    GHashTable *memories; /* by project and model */
    struct background thread;
    atomic_bool ready;

    GMutex lock; /* held only to read or set what follows */
    struct input input;
    struct sources *sources;
    GHashTable *outdated; /* by source_table_key(): the steady time at which it was found so */
};

static void wake(void *context)
{
    background_wake(&((struct monitor *)context)->thread);
}

static void free_memory(void *data)
{
    struct model_memory *memory = data;

    g_free(memory->logged);
    g_free(memory);
}

static struct model_memory *recall(struct monitor *monitor, const struct catalog_model *model)
{
    g_autofree char *key = g_strjoin("/", model->project->name, model->uuid, NULL);
    struct model_memory *memory = g_hash_table_lookup(monitor->memories, key);

    if (!memory) {
        memory = g_new0(struct model_memory, 1);
        g_hash_table_insert(monitor->memories, g_strdup(key), memory);
    }
    memory->seen_at = clock_steady_us();
    findings_keep(monitor->findings, model);
    return memory;
}

static gboolean is_long_gone(void *key, void *memory, void *unused)
{
    (void)key, (void)unused;
    return clock_steady_us() - ((struct model_memory *)memory)->seen_at > MEMORY_SPAN;
}

static struct monitor_model find_settings(const struct monitor_config *config,
                                          const struct catalog_model *model)
{
    for (size_t i = 0; i < config->model_count; i++) {
        const struct monitor_model *m = &config->models[i];
        if ((!m->project || g_ascii_strcasecmp(m->project, model->project->name) == 0) &&
            (!m->name || g_ascii_strcasecmp(m->name, model->name) == 0))
            return *m;
    }
    return (struct monitor_model){.freshness = FRESHNESS_STRICT,
                                  .max_staleness = config->max_staleness};
}

static bool is_outdated(struct monitor *monitor, const struct source_table *table, int64_t read_at)
{
    g_autofree char *key = source_table_key(table);

    g_mutex_lock(&monitor->lock);
    const int64_t *found_at = g_hash_table_lookup(monitor->outdated, key);
    bool outdated = found_at && *found_at > read_at;
    if (!outdated)
        g_hash_table_remove(monitor->outdated, key);
    g_mutex_unlock(&monitor->lock);
    return outdated;
}

static const struct source_table *add_table(struct sources *sources, const struct table_view *view)
{
    const struct table_info *table_info = view->table_info;
    g_autofree struct source_column *columns =
        g_new(struct source_column, table_info->column_count);

    if (table_info->has_clock)
        sources_note_clock(sources, table_info->clock_ahead, table_info->began_at);
    for (size_t i = 0; i < table_info->column_count; i++)
        columns[i] = table_info->columns[i].source;
    return sources_add_table(
        sources,
        &(struct source_table){
            .catalog = view->catalog,
            .database = view->database,
            .name = view->name,
            .columns = columns,
            .column_count = table_info->column_count,
            .version = table_info->version->source,
            .access_problem = *view->access_problem.text ? view->access_problem.text : NULL,
        });
}

/* Logs a model's first finding whenever it changes. */
static void log_finding(struct model_memory *memory, const struct source_model *model,
                        const char *problem)
{
    const char *finding = problem;

    for (size_t i = 0; !finding && i < model->model->table_count; i++)
        finding = model->tables[i]->access_problem;
    bool usable = !finding;
    for (size_t i = 0; !finding && i < model->freshness->fault_count; i++)
        if (model->freshness->faults[i].reason != REASON_JOIN_MISMATCH)
            finding = model->freshness->faults[i].detail;
    if (g_strcmp0(memory->logged, finding ? finding : "") == 0)
        return;
    g_free(memory->logged);
    memory->logged = g_strdup(finding ? finding : "");
    log_event(usable ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
              !usable   ? "model is not used"
              : finding ? "model is used only in part"
                        : "model is in use",
              LOG_TEXT("project", model->model->project->name),
              LOG_TEXT("model", model->model->name), LOG_TEXT("detail", finding));
}

/* Returns false while the model waits for an answer. */
static bool add_model(struct monitor *monitor, const struct input *input,
                      const struct catalog_model *model, struct sources *sources)
{
    const struct monitor_config *config = monitor->config;
    struct monitor_model settings = find_settings(config, model);
    struct model_memory *memory = recall(monitor, model);
    const struct source_table *found[CATALOG_MAX_MODEL_TABLES] = {0};
    struct check_table tables[CATALOG_MAX_MODEL_TABLES];
    struct freshness_state state = {.mode = settings.freshness,
                                    .max_staleness = settings.max_staleness,
                                    .lifetime = config->lifetime,
                                    .confirmed_at = input->confirmed_at};
    const char *problem = model->problem, *cause = model->problem;
    struct error text, without_names;
    bool settled = true;

    for (size_t i = 0; i < model->table_count; i++) {
        struct table_view view;
        if (tables_ask(monitor->tables, model->project->name, &model->tables[i], &view)) {
            found[i] = add_table(sources, &view);
            tables[i] = (struct check_table){found[i], view.table_info, view.view, view.read_again};
            *view.read_again |= is_outdated(monitor, found[i], view.table_info->began_at);
            state.trouble[i] = view.trouble;
            state.unversioned |= (uint64_t)!view.table_info->versioned << i;
        } else if (view.database) {
            sources_add_unread(sources, view.catalog, view.database, model->tables[i].name, i == 0,
                               view.problem.text);
        }
        if (!found[i] && !problem) {
            error_set(&text, "model %s is not used: %s", model->name, view.problem.text);
            cause = text.text;
            state.trouble[i] = view.database && !view.waiting ? cause : NULL;
            /* Whoever may read the fact table is shown the problem. */
            error_set(&without_names,
                      "model %s is not used, because turnout cannot find or read a table that it "
                      "joins; the log says which",
                      model->name);
            problem = i == 0 ? cause : without_names.text;
        }
        settled &= !view.waiting;
    }
    if (!problem && settings.freshness != FRESHNESS_TRUST) {
        struct check_input check = {model,
                                    tables,
                                    monitor->scans,
                                    monitor->writes,
                                    input->kylin_ahead + config->clock_skew,
                                    config->max_checksum_values,
                                    config->snapshot_time,
                                    input->catalog};
        settled = findings_check_model(monitor->findings, &check, &state);
    }

    state.judged_at = clock_steady_us();

    const struct source_model *added = sources_add_model(
        sources, &(struct source_model){.model = model,
                                        .problem = problem,
                                        .tables = found,
                                        .allow_approximate = settings.allow_approximate,
                                        .freshness = &state});
    if (settled)
        log_finding(memory, added, cause);
    return settled;
}

/* Returns the steady time of the next round, unless something wakes the monitor before. */
static int64_t run_round(struct monitor *monitor, const struct input *input)
{
    struct sources *sources = sources_new(input->catalog);
    bool settled = true;

    findings_begin_round(monitor->findings, input->kylin_ahead);
    for (size_t i = 0; i < catalog_model_count(input->catalog); i++)
        settled &= add_model(monitor, input, catalog_model_at(input->catalog, i), sources);
    if (!findings_end_round(monitor->findings, settled)) {
        sources_unref(sources);
        return 0;
    }

    g_mutex_lock(&monitor->lock);
    struct sources *old = monitor->sources;
    monitor->sources = sources;
    g_mutex_unlock(&monitor->lock);
    sources_unref(old);
    if (settled)
        monitor->ready = true;

    g_hash_table_foreach_remove(monitor->memories, is_long_gone, NULL);
    int64_t next = clock_steady_us() + monitor->config->interval;
    int64_t readings = tables_end_round(monitor->tables), scans = scans_end_round(monitor->scans);
    next = MIN(next, readings);
    return MIN(next, scans);
}

/* Time spent waiting for a core is no reason to rest. */
static int64_t thread_cpu_us(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * US_PER_SECOND + used.tv_nsec / 1000;
}

static int64_t run_latest_round(struct monitor *monitor)
{
    g_mutex_lock(&monitor->lock);
    struct input input = monitor->input;
    if (input.catalog)
        catalog_ref(input.catalog);
    g_mutex_unlock(&monitor->lock);
    int64_t next = input.catalog ? run_round(monitor, &input) : INT64_MAX;
    catalog_unref(input.catalog);
    return next;
}

static void *run(void *arg)
{
    struct monitor *monitor = arg;
    int64_t next = 0;

    while (background_wait(&monitor->thread, next - clock_steady_us())) {
        int64_t cpu_before = thread_cpu_us();

        g_mutex_lock(&monitor->round_lock);
        next = run_latest_round(monitor);
        g_mutex_unlock(&monitor->round_lock);

        int64_t rest = REST_PER_WORK * (thread_cpu_us() - cpu_before);
        background_rest(&monitor->thread, MAX(MIN_REST, rest));
    }
    return NULL;
}

struct monitor *monitor_start(const struct monitor_config *config, struct writes *writes,
                              struct error *err)
{
    struct monitor *monitor = g_new0(struct monitor, 1);

    monitor->config = config;
    monitor->writes = writes;
    monitor->memories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_memory);
    monitor->outdated = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_mutex_init(&monitor->lock);

    monitor->readers =
        workers_start(&config->connection, METADATA_WORKERS, MAX_BUSY_TABLES, wake, monitor);
    monitor->scanners =
        workers_start(&config->connection, SCAN_WORKERS, MAX_BUSY_TABLES, wake, monitor);
    monitor->versions = versions_start(&config->connection);
    if (!monitor->readers || !monitor->scanners || !monitor->versions) {
        error_set(err, "cannot start the freshness checks: out of threads or file descriptors");
        goto fail;
    }
    monitor->tables = tables_new(config, monitor->readers, writes);
    monitor->scans =
        scans_new(monitor->scanners, config->interval, config->lifetime, config->scan_timeout);
    monitor->findings =
        findings_new(config->data_dir, config->interval, monitor->tables, monitor->scans);
    if (!background_start(&monitor->thread, "freshness", run, monitor, err))
        goto fail;
    writes_listen(writes, wake, monitor);
    return monitor;

fail:
    monitor_stop(monitor);
    return NULL;
}

void monitor_stop(struct monitor *monitor)
{
    if (!monitor)
        return;
    writes_listen(monitor->writes, NULL, NULL);
    background_join(&monitor->thread);
    if (monitor->findings)
        monitor_store_findings(monitor, false);
    findings_free(monitor->findings);
    scans_free(monitor->scans);
    tables_free(monitor->tables);
    workers_stop(monitor->scanners);
    workers_stop(monitor->readers);
    versions_stop(monitor->versions);
    g_hash_table_unref(monitor->memories);
    g_hash_table_unref(monitor->outdated);
    sources_unref(monitor->sources);
    catalog_unref(monitor->input.catalog);
    g_mutex_clear(&monitor->lock);
    g_free(monitor);
}

bool monitor_store_findings(struct monitor *monitor, bool on)
{
    g_mutex_lock(&monitor->round_lock);
    if (!on) /* to take in the last writes */
        run_latest_round(monitor);
    findings_set_writing(monitor->findings, on);
    bool stored = !findings_are_unsaved(monitor->findings);
    g_mutex_unlock(&monitor->round_lock);
    wake(monitor);
    return stored;
}

bool monitor_findings_problem(struct monitor *monitor, struct error *cause)
{
    return findings_problem(monitor->findings, cause);
}

void monitor_reconnect(struct monitor *monitor, const struct connection_config *config)
{
    workers_reconfigure(monitor->readers, config);
    workers_reconfigure(monitor->scanners, config);
    versions_reconnect(monitor->versions, config);
}

void monitor_set_catalog(struct monitor *monitor, struct catalog *catalog, int64_t confirmed_at,
                         int64_t kylin_ahead)
{
    g_mutex_lock(&monitor->lock);
    struct catalog *old = monitor->input.catalog;
    monitor->input = (struct input){catalog_ref(catalog), confirmed_at, kylin_ahead};
    g_mutex_unlock(&monitor->lock);
    catalog_unref(old);
    wake(monitor);
}

struct sources *monitor_sources(struct monitor *monitor)
{
    g_mutex_lock(&monitor->lock);
    struct sources *sources = monitor->sources ? sources_ref(monitor->sources) : NULL;
    g_mutex_unlock(&monitor->lock);
    return sources;
}

struct versions *monitor_versions(struct monitor *monitor)
{
    return monitor->versions;
}

void monitor_recheck(struct monitor *monitor, const struct source_table *table)
{
    char *key = source_table_key(table);
    int64_t now = clock_steady_us();

    g_mutex_lock(&monitor->lock);
    bool news = !g_hash_table_contains(monitor->outdated, key);
    if (news)
        g_hash_table_insert(monitor->outdated, g_steal_pointer(&key), g_memdup2(&now, sizeof now));
    g_mutex_unlock(&monitor->lock);
    g_free(key);
    if (news)
        wake(monitor);
}

bool monitor_is_ready(struct monitor *monitor)
{
    return monitor->ready;
}

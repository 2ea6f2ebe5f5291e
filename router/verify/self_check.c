#include "router/verify/self_check.h"

#include "common/clock.h"
#include "common/log.h"
#include "router/runtime/problems.h"
#include "router/verify/engine_versions.h"

#define TICK (100 * US_PER_MS)
#define FIRST_RETRY US_PER_SECOND
#define LONGEST_RETRY US_PER_MINUTE
/* A fault can be mended by a setting that needs no restart. */
#define RETRY_OF_DIFFERENCE US_PER_HOUR

struct self_check {
    struct engine_client *client; /* interrupting it stops the thread */
    struct budget *budget;
    struct budget *own_budget; /* the same rate, less only what the self-check spends */
    GThread *thread;
    atomic_bool ready;
    _Atomic family_set barred;
    _Atomic int64_t lifted_at;

    GMutex lock;
    GCond changed;
    struct settings_shadow limits;
    /* A family is shown by its difference if it has one, and otherwise by its latest attempt. */
    struct family_finding shown[FAMILY_COUNT];
    family_set unproven, differing;
    family_set requested, running; /* by self_check_finds_difference() */

    /* The thread's own. */
    struct engine_versions versions;
    int64_t timeout;
    family_set due;
    int64_t retry_at, retry_delay, differed_at;
};

static void charge_budgets(struct self_check *check)
{
    budget_spend(check->budget, check->client->starrocks_us);
    budget_spend(check->own_budget, check->client->starrocks_us);
    check->client->starrocks_us = 0;
}

/* Queries wait for an unproven family, so the samples' debt does not hold it up. */
static bool may_go_on(void *arg)
{
    struct self_check *check = arg;
    int64_t now = clock_steady_us();

    charge_budgets(check);
    return !check->client->interrupted &&
           (budget_claim(check->budget, now) ||
            (check->unproven && budget_allows(check->own_budget, now)));
}

/* With the lock held. */
static void note_problems(struct self_check *check)
{
    g_autoptr(GHashTable) differing = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) unchecked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        struct family_finding *shown = &check->shown[family];
        char *codes = shown->state == FAMILY_STATE_FAILED || shown->state == FAMILY_STATE_UNTRIED
                          ? family_findings_alike(check->shown, family)
                          : NULL;
        if (codes)
            g_hash_table_insert(unchecked, codes, shown->detail.text);
        if (shown->state == FAMILY_STATE_DIFFERS)
            g_hash_table_insert(differing, (void *)family_code(family), shown->detail.text);
    }
    if (check->limits.self_check && check->versions.trouble.text[0])
        g_hash_table_insert(unchecked, g_strdup("version"), check->versions.trouble.text);
    problems_note_all(check->client->accelerator->problems, PROBLEM_OPERATIONS, differing);
    problems_note_all(check->client->accelerator->problems, PROBLEM_SELF_CHECK, unchecked);
}

/* With the lock held. */
static void publish(struct self_check *check)
{
    family_set barred = check->limits.self_check ? check->unproven | check->differing : 0;

    if (check->barred & ~barred)
        check->lifted_at = clock_steady_us();
    check->barred = barred;
    note_problems(check);
    g_cond_broadcast(&check->changed);
}

/* With the lock held. A difference stands until its family passes. */
static void start_over(struct self_check *check)
{
    check->unproven = EVERY_FAMILY;
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        if (!(check->differing & family_bit(family)))
            check->shown[family] = (struct family_finding){0};
}

/* With the lock held. */
static void take_finding(struct self_check *check, enum family family,
                         const struct family_finding *found)
{
    static const struct family_finding over_budget = {
        FAMILY_STATE_FAILED, {"it waits for time, as shadow.time_per_hour is spent"}};
    family_set bit = family_bit(family);

    if (found->state == FAMILY_STATE_PENDING)
        found = &over_budget;
    bool conclusive = found->state != FAMILY_STATE_FAILED && found->state != FAMILY_STATE_UNTRIED;
    if (found->state == FAMILY_STATE_DIFFERS && !(check->differing & bit))
        log_event(LOG_LEVEL_ERROR, "operations differ between the engines, and stay off Kylin",
                  LOG_TEXT("family", family_code(family)), LOG_TEXT("detail", found->detail.text));
    if (found->state == FAMILY_STATE_PASSED && (check->differing & bit))
        log_event(LOG_LEVEL_INFO, "operations no longer differ, and return to Kylin",
                  LOG_TEXT("family", family_code(family)));

    if (conclusive) {
        check->due &= ~bit;
        check->unproven &= ~bit;
        check->differing &= ~bit;
    }
    if (found->state == FAMILY_STATE_DIFFERS) {
        check->differing |= bit;
        check->differed_at = clock_steady_us();
    }
    if (conclusive || !(check->differing & bit))
        check->shown[family] = *found;
}

/* A round can take a minute, and queries need not wait for the families that they do not use. */
static void on_passed(void *arg, enum family family, const struct family_finding *found)
{
    struct self_check *check = arg;

    g_mutex_lock(&check->lock);
    take_finding(check, family, found);
    publish(check);
    g_mutex_unlock(&check->lock);
}

static void run_round(struct self_check *check, struct sources *sources, family_set wanted)
{
    struct family_finding found[FAMILY_COUNT];

    check->client->starrocks_us = 0; /* reading the versions is not charged */
    family_runner_run(&(struct family_runner){.client = check->client,
                                              .sources = sources,
                                              .starrocks = !check->versions.mysql,
                                              .comment = "/* turnout self-check */ ",
                                              .timeout = check->timeout,
                                              .nodes = check->versions.nodes,
                                              .node_count = check->versions.node_count,
                                              .wanted = wanted,
                                              .barred = check->differing,
                                              .may_go_on = may_go_on,
                                              .passed = on_passed,
                                              .arg = check},
                      found);
    charge_budgets(check);
    engine_versions_forget_absent(&check->versions);

    g_mutex_lock(&check->lock);
    check->due |= wanted;
    for (enum family family = 0; !check->client->interrupted && family < FAMILY_COUNT; family++)
        if (wanted & family_bit(family))
            take_finding(check, family, &found[family]);
    g_mutex_unlock(&check->lock);

    check->retry_delay = check->due ? CLAMP(2 * check->retry_delay, FIRST_RETRY, LONGEST_RETRY) : 0;
    check->retry_at = clock_steady_us() + check->retry_delay;
}

/* The project of some model that queries could be given to, or NULL. */
static const char *project_in_use(const struct sources *sources)
{
    for (size_t i = 0; sources && i < sources_model_count(sources); i++)
        if (model_is_queryable(sources_model_at(sources, i)))
            return sources_model_at(sources, i)->model->project->name;
    return NULL;
}

static void follow_versions(struct self_check *check, const char *project)
{
    enum engine_versions_change change =
        engine_versions_poll(&check->versions, check->client, project);

    if (change != ENGINE_VERSIONS_SAME)
        check->due = EVERY_FAMILY;
    if (change != ENGINE_VERSIONS_NEW)
        return;
    check->retry_at = check->retry_delay = 0;
    g_mutex_lock(&check->lock);
    start_over(check);
    publish(check);
    g_mutex_unlock(&check->lock);
}

static void take_turn(struct self_check *check, family_set requested)
{
    bool loaded = monitor_is_ready(check->client->accelerator->monitor);
    struct sources *sources = monitor_sources(check->client->accelerator->monitor);
    const char *project = project_in_use(sources);

    if (project)
        follow_versions(check, project);
    if (clock_steady_us() - check->differed_at > RETRY_OF_DIFFERENCE)
        check->due |= check->differing;

    family_set wanted = requested | (clock_steady_us() >= check->retry_at ? check->due : 0);
    bool possible = project && check->versions.reached && check->versions.node_count;
    if (possible && wanted)
        run_round(check, sources, wanted);
    if (!possible || !check->due)
        budget_release(check->budget);
    sources_unref(sources);

    g_mutex_lock(&check->lock);
    publish(check);
    g_mutex_unlock(&check->lock);
    if (loaded && (wanted || !check->due || !possible))
        check->ready = true;
}

static void *run(void *arg)
{
    struct self_check *check = arg;

    g_mutex_lock(&check->lock);
    while (!check->client->interrupted) {
        check->running = check->requested;
        check->requested = 0;
        check->timeout = check->limits.timeout;
        if (check->limits.self_check) {
            family_set requested = check->running;
            g_mutex_unlock(&check->lock);
            take_turn(check, requested);
            g_mutex_lock(&check->lock);
        } else {
            check->differing = 0;
            check->due = EVERY_FAMILY;
            check->ready = true;
            start_over(check);
            budget_release(check->budget);
            publish(check);
        }
        check->running = 0;
        g_cond_broadcast(&check->changed);
        if (!check->requested && !check->client->interrupted)
            g_cond_wait_until(&check->changed, &check->lock, g_get_monotonic_time() + TICK);
    }
    g_mutex_unlock(&check->lock);
    return NULL;
}

struct self_check *self_check_start(const struct settings *settings,
                                    struct accelerator *accelerator, struct budget *budget,
                                    struct error *err)
{
    struct self_check *check = g_new0(struct self_check, 1);
    g_autoptr(GError) failure = NULL;

    check->budget = budget;
    check->own_budget = budget_new(settings->shadow.time_per_hour, clock_steady_us());
    check->limits = settings->shadow;
    check->unproven = check->due = EVERY_FAMILY;
    check->barred = check->limits.self_check ? EVERY_FAMILY : 0;
    check->ready = !check->limits.self_check;
    g_mutex_init(&check->lock);
    g_cond_init(&check->changed);

    check->client = engine_client_new(accelerator);
    if (check->client)
        check->thread = g_thread_try_new("self-check", run, check, &failure);
    if (check->thread)
        return check;
    error_set(err, "cannot start the self-check: %s",
              failure ? failure->message : "out of file descriptors");
    self_check_free(check);
    return NULL;
}

void self_check_stop(struct self_check *check)
{
    if (!check || !check->thread)
        return;
    engine_client_interrupt(check->client);
    g_mutex_lock(&check->lock);
    g_cond_broadcast(&check->changed);
    g_mutex_unlock(&check->lock);
    g_thread_join(g_steal_pointer(&check->thread));
}

void self_check_free(struct self_check *check)
{
    if (!check)
        return;
    self_check_stop(check);
    engine_client_free(check->client);
    budget_free(check->own_budget);
    g_cond_clear(&check->changed);
    g_mutex_clear(&check->lock);
    g_free(check);
}

void self_check_reload(struct self_check *check, const struct settings *newer)
{
    budget_set_rate(check->own_budget, newer->shadow.time_per_hour);
    g_mutex_lock(&check->lock);
    check->limits = newer->shadow;
    g_cond_broadcast(&check->changed);
    g_mutex_unlock(&check->lock);
}

family_set self_check_barred(const struct self_check *check)
{
    return check ? check->barred : 0;
}

int64_t self_check_lifted_at(const struct self_check *check)
{
    return check ? check->lifted_at : 0;
}

bool self_check_is_ready(const struct self_check *check)
{
    return !check || check->ready;
}

bool self_check_finds_difference(struct self_check *check, family_set families)
{
    g_mutex_lock(&check->lock);
    if (check->limits.self_check && !(check->differing & families)) {
        check->requested |= families;
        g_cond_broadcast(&check->changed);
        while (!check->client->interrupted && ((check->requested | check->running) & families))
            g_cond_wait(&check->changed, &check->lock);
    }
    bool differs = check->differing & families;
    g_mutex_unlock(&check->lock);
    return differs;
}

void self_check_status(struct self_check *check, struct self_check_status *status)
{
    g_mutex_lock(&check->lock);
    status->enabled = check->limits.self_check;
    status->barred = check->barred;
    memcpy(status->families, check->shown, sizeof status->families);
    g_mutex_unlock(&check->lock);
}

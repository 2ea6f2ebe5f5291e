#include "router/runtime/policy_runtime.h"

#include "backends/starrocks/metadata/table_cache.h"
#include "policy/rules/adaptive.h"
#include "router/runtime/accelerator.h"
#include "router/runtime/held_records.h"
#include "router/runtime/problems.h"

enum {
    MAX_USER_BREAKERS = 10000,
};

static void on_policy(void *arg, const struct ruleset *ruleset)
{
    const struct policy_runtime *policy_runtime = arg;

    admission_configure(policy_runtime->admission, ruleset->queues, ruleset->queue_count);
}

static void on_file_checked(void *arg, const char *failure)
{
    const struct policy_runtime *policy_runtime = arg;

    problems_note(policy_runtime->problems, PROBLEM_POLICY, "", failure);
}

static void free_breaker(void *breaker)
{
    g_mutex_clear(&((struct breaker *)breaker)->lock);
    g_free(breaker);
}

struct breaker *policy_runtime_user_breaker(struct policy_runtime *policy_runtime, const char *user,
                                            bool create)
{
    g_mutex_lock(&policy_runtime->users_lock);
    struct breaker *breaker = g_hash_table_lookup(policy_runtime->user_breakers, user);
    if (!breaker && create &&
        g_hash_table_size(policy_runtime->user_breakers) < MAX_USER_BREAKERS) {
        breaker = g_new0(struct breaker, 1);
        g_mutex_init(&breaker->lock);
        g_hash_table_insert(policy_runtime->user_breakers, g_strdup(user), breaker);
    }
    g_mutex_unlock(&policy_runtime->users_lock);
    return breaker;
}

struct user_breakers_status policy_runtime_user_breakers(struct policy_runtime *policy_runtime)
{
    struct user_breakers_status all = {0};
    GHashTableIter iter;

    g_mutex_lock(&policy_runtime->users_lock);
    g_hash_table_iter_init(&iter, policy_runtime->user_breakers);
    for (void *breaker; g_hash_table_iter_next(&iter, NULL, &breaker);) {
        struct breaker_status one = breaker_status(breaker);
        all.open += one.state != BREAKER_CLOSED;
        all.openings += one.openings;
    }
    g_mutex_unlock(&policy_runtime->users_lock);
    return all;
}

struct policy_runtime *policy_runtime_start(const struct settings *settings,
                                            struct history *history, struct problems *problems,
                                            struct error *err)
{
    struct policy_runtime *policy_runtime = g_new0(struct policy_runtime, 1);
    struct connection_frontend frontends[SETTINGS_MAX_FRONTENDS];
    struct connection_config config = connection_config_of(&settings->starrocks, frontends);

    g_mutex_init(&policy_runtime->breaker.lock);
    g_mutex_init(&policy_runtime->users_lock);
    policy_runtime->user_breakers =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_breaker);
    policy_runtime->admission = admission_new();
    policy_runtime->adaptive = adaptive_new();
    policy_runtime->problems = problems;
    policy_runtime->store = policy_store_open(
        settings, history, (struct policy_observer){on_policy, on_file_checked, policy_runtime},
        err);
    if (policy_runtime->store && config.user)
        policy_runtime->tables = table_cache_start(&config, err);
    if (policy_runtime->tables)
        policy_runtime->held = held_records_start(history, policy_runtime->tables, err);
    if (policy_runtime->store && (policy_runtime->held || !config.user))
        return policy_runtime;
    policy_runtime_stop(policy_runtime);
    return NULL;
}

bool policy_runtime_reload(struct policy_runtime *policy_runtime, const struct settings *settings,
                           struct error *err)
{
    struct connection_frontend frontends[SETTINGS_MAX_FRONTENDS];
    struct connection_config config = connection_config_of(&settings->starrocks, frontends);

    if (policy_runtime->tables && config.user)
        table_cache_reconnect(policy_runtime->tables, &config);
    return policy_store_reload(policy_runtime->store, err);
}

void policy_runtime_stop(struct policy_runtime *policy_runtime)
{
    if (!policy_runtime)
        return;
    held_records_stop(policy_runtime->held);
    table_cache_stop(policy_runtime->tables);
    policy_store_close(policy_runtime->store);
    adaptive_free(policy_runtime->adaptive);
    admission_free(policy_runtime->admission);
    g_hash_table_unref(policy_runtime->user_breakers);
    g_mutex_clear(&policy_runtime->users_lock);
    g_mutex_clear(&policy_runtime->breaker.lock);
    g_free(policy_runtime);
}

const char *policy_event_name(enum policy_event event)
{
    static const char *const names[] = {"jni_guard", "wide_guard", "time_limit", "row_limit"};

    return names[event];
}

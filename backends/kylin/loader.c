#include "backends/kylin/loader.h"

#include "backends/kylin/catalog_sync.h"
#include "backends/kylin/health.h"
#include "common/background.h"
#include "common/clock.h"
#include "common/log.h"

#include <glib.h>
#include <string.h>

/* The least rest between two rounds, however often they are asked for. */
#define LOAD_REST (500 * US_PER_MS)
#define HEALTH_REST (50 * US_PER_MS)

struct kylin_loader {
    struct kylin_cluster *cluster;
    struct kylin_fetcher *load_fetcher, *health_fetcher;
    struct background load_thread, health_thread;

    GMutex lock;
    GCond changed;
    struct catalog *catalog;
    struct kylin_loader_status status;

    GMutex listeners_lock; /* held while they run */
    GHookList listeners;
};

static void *check_health(void *arg)
{
    struct kylin_loader *loader = arg;
    struct kylin_lease lease;
    uint64_t wakeups = 0;
    bool loading = false;

    do {
        for (size_t i = 0; kylin_lease_at(loader->cluster, i, &lease); i++) {
            if (kylin_health_check(loader->health_fetcher, &lease)) {
                kylin_loader_refresh(loader);
                loading = true;
            }
            kylin_lease_release(&lease);
        }
        /* With every node down, the first load reports why. */
        if (!loading)
            kylin_loader_refresh(loader);
        loading = true;
        if (background_rest(&loader->health_thread, HEALTH_REST))
            kylin_cluster_sleep(loader->cluster, &wakeups,
                                kylin_cluster_limits(loader->cluster).health_interval);
    } while (!background_is_stopping(&loader->health_thread));
    return NULL;
}

static bool same_models(const struct catalog *a, const struct catalog *b)
{
    if (!a || catalog_model_count(a) != catalog_model_count(b))
        return false;
    for (size_t i = 0; i < catalog_model_count(a); i++)
        if (catalog_model_at(a, i) != catalog_model_at(b, i))
            return false;
    return true;
}

/* Only the loading thread writes the catalog and the status, so it reads them without the lock. */
static void publish(struct kylin_loader *loader, const struct kylin_findings *found, int64_t began)
{
    struct kylin_loader_status *status = &loader->status;
    bool changed = found->catalog && !same_models(loader->catalog, found->catalog);
    struct catalog *unused = changed ? loader->catalog : found->catalog;

    if (changed)
        log_event(LOG_LEVEL_INFO, "loaded Kylin's catalog",
                  LOG_NUMBER("models", catalog_model_count(found->catalog)));
    if (!found->catalog && strcmp(found->trouble.text, status->trouble.text) != 0)
        log_warning("cannot load Kylin's catalog: %s", found->trouble.text);
    if (found->catalog && found->warning.text[0] &&
        strcmp(found->warning.text, status->warning.text) != 0)
        log_warning("%s", found->warning.text);

    g_mutex_lock(&loader->lock);
    if (changed)
        loader->catalog = found->catalog;
    if (found->catalog) {
        status->confirmed_at = began;
        status->clock_ahead = found->clock_ahead;
        memcpy(status->time_zone, found->time_zone, sizeof status->time_zone);
        status->warning = found->warning;
    }
    status->generation += changed;
    status->attempts++;
    status->trouble = found->trouble;
    g_cond_broadcast(&loader->changed);
    g_mutex_unlock(&loader->lock);
    catalog_unref(unused);

    g_mutex_lock(&loader->listeners_lock);
    g_hook_list_invoke(&loader->listeners, false);
    g_mutex_unlock(&loader->listeners_lock);
}

static void *load_catalogs(void *arg)
{
    struct kylin_loader *loader = arg;
    struct kylin_catalog_sync *catalog_sync = kylin_catalog_sync_new();
    int64_t wait = US_PER_DAY; /* for the health thread's first word */

    while (background_wait(&loader->load_thread, wait)) {
        struct kylin_findings found = {0};
        struct kylin_lease lease;
        int64_t began = clock_steady_us();

        if (kylin_lease_take(loader->cluster, NULL, false, &lease, &found.trouble)) {
            found = kylin_catalog_sync_run(catalog_sync, loader->load_fetcher, &lease);
            kylin_lease_release(&lease);
            if (!found.catalog)
                kylin_cluster_wake(loader->cluster);
        }
        if (kylin_fetcher_is_stopped(loader->load_fetcher)) {
            catalog_unref(found.catalog);
            break;
        }
        publish(loader, &found, began);

        int64_t interval = kylin_cluster_limits(loader->cluster).refresh_interval;
        background_rest(&loader->load_thread, MIN(interval, LOAD_REST));
        wait = MAX(0, interval - LOAD_REST);
    }
    kylin_catalog_sync_free(catalog_sync);
    return NULL;
}

struct kylin_loader *kylin_loader_start(struct kylin_cluster *cluster, struct error *err)
{
    struct kylin_loader *loader = g_new0(struct kylin_loader, 1);

    g_mutex_init(&loader->lock);
    g_mutex_init(&loader->listeners_lock);
    g_cond_init(&loader->changed);
    g_hook_list_init(&loader->listeners, sizeof(GHook));
    loader->cluster = cluster;
    loader->load_fetcher = kylin_fetcher_new();
    loader->health_fetcher = kylin_fetcher_new();
    if (background_start(&loader->load_thread, "kylin-catalog", load_catalogs, loader, err) &&
        background_start(&loader->health_thread, "kylin-health", check_health, loader, err))
        return loader;
    kylin_loader_stop(loader);
    return NULL;
}

static void join(struct background *thread, struct kylin_fetcher *fetcher)
{
    kylin_fetcher_stop(fetcher);
    background_join(thread);
    kylin_fetcher_free(fetcher);
}

void kylin_loader_stop(struct kylin_loader *loader)
{
    if (!loader)
        return;
    background_stop(&loader->health_thread);
    background_stop(&loader->load_thread);
    kylin_cluster_wake(loader->cluster);

    join(&loader->health_thread, loader->health_fetcher);
    join(&loader->load_thread, loader->load_fetcher);
    catalog_unref(loader->catalog);
    g_hook_list_clear(&loader->listeners);
    g_mutex_clear(&loader->lock);
    g_mutex_clear(&loader->listeners_lock);
    g_cond_clear(&loader->changed);
    g_free(loader);
}

struct catalog *kylin_loader_catalog(struct kylin_loader *loader,
                                     struct kylin_loader_status *status)
{
    g_mutex_lock(&loader->lock);
    struct catalog *catalog = loader->catalog ? catalog_ref(loader->catalog) : NULL;
    if (status)
        *status = loader->status;
    g_mutex_unlock(&loader->lock);
    return catalog;
}

void kylin_loader_refresh(struct kylin_loader *loader)
{
    background_wake(&loader->load_thread);
}

bool kylin_loader_wait(struct kylin_loader *loader, int64_t timeout)
{
    int64_t until = g_get_monotonic_time() + timeout;

    g_mutex_lock(&loader->lock);
    while (loader->status.attempts == 0 &&
           g_cond_wait_until(&loader->changed, &loader->lock, until))
        continue;
    bool ended = loader->status.attempts > 0;
    g_mutex_unlock(&loader->lock);
    return ended;
}

void kylin_loader_subscribe(struct kylin_loader *loader, kylin_loader_listener *listener, void *arg)
{
    g_mutex_lock(&loader->listeners_lock);
    GHook *hook = g_hook_alloc(&loader->listeners);
    hook->func = listener;
    hook->data = arg;
    g_hook_append(&loader->listeners, hook);
    g_mutex_unlock(&loader->listeners_lock);
}

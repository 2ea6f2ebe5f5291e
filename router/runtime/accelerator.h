/* The background parts that routing to Kylin needs, started from the settings and joined up: the
 * loader's catalogs flow to the monitor, which checks them against StarRocks. */
#pragma once

#include "backends/kylin/loader.h"
#include "backends/starrocks/freshness/monitor.h"
#include "router/config/settings.h"

#include <pthread.h>

/* Start with zeroes. It must not move while it runs. */
struct accelerator {
    struct kylin_cluster *cluster;
    struct kylin_loader *loader;
    struct writes *writes;
    struct monitor *monitor;
    struct problems *problems; /* the program's; NULL in a one-off command */

    /* Private. */
    const struct settings *settings;
    struct monitor_config monitor_config;
    struct connection_frontend frontends[SETTINGS_MAX_FRONTENDS];
    const char **projects;
    pthread_mutex_t passing; /* keeps catalogs in order on their way to the monitor */
    int64_t passed_at;
    struct connection *pattern; /* has the latest way to StarRocks; guarded by `passing` */
};

/* Returns at once, whether the engines are up or not. The settings name a Kylin node, and outlive
 * the accelerator. Call accelerator_stop() after a failure too. */
bool accelerator_start(struct accelerator *a, const struct settings *settings, struct error *err);
void accelerator_stop(struct accelerator *a); /* accepts one that never started */

/* Takes over the `kylin` section of newer settings and the way to StarRocks, and keeps nothing of
 * them. */
bool accelerator_reload(struct accelerator *a, const struct settings *newer, struct error *err);

/* The current snapshot, for sources_unref(). NULL without Kylin, and before its models are in. */
struct sources *accelerator_sources(const struct accelerator *a);

/* How this account reaches StarRocks. The caller adds the frontends. */
struct connection_config connection_config_for(const struct settings_starrocks *starrocks,
                                               const char *user, const char *password);

/* For turnout's own connections. The result points into frontends, which has room for them all;
 * those that drain are tried last. */
struct connection_config connection_config_of(const struct settings_starrocks *starrocks,
                                              struct connection_frontend *frontends);
/* A connection as the service account, for the caller to free. From any thread. NULL if out of file
 * descriptors. */
struct connection *accelerator_connect(struct accelerator *a);

#include "router/verify/engines.h"

#include "common/clock.h"
#include "router/verify/replay.h"

#include <signal.h>

#define POLL (20 * US_PER_MS)

bool engines_start(struct engines *engines, const struct settings *settings, bool checked,
                   struct error *err)
{
    static const struct log_config quiet = {.level = LOG_LEVEL_ERROR, .file = "/dev/null"};
    static const struct monitor_model trust_all = {.freshness = FRESHNESS_TRUST};

    *engines = (struct engines){.settings = *settings};
    if (!checked) {
        engines->settings.models = &trust_all;
        engines->settings.model_count = 1;
    }
    signal(SIGPIPE, SIG_IGN);
    if (!log_start(&quiet, err) ||
        !accelerator_start(&engines->accelerator, &engines->settings, err))
        return false;
    engines->sync_client = sync_client_new(engines->accelerator.cluster, NULL);
    error_set(err, "out of file descriptors");
    return engines->sync_client != NULL;
}

void engines_stop(struct engines *engines)
{
    sync_client_free(engines->sync_client);
    accelerator_stop(&engines->accelerator);
    log_stop();
}

struct catalog *engines_await_catalog(struct engines *engines, struct kylin_loader_status *status)
{
    /* Every request has a time limit, so the load ends. */
    while (!kylin_loader_wait(engines->accelerator.loader, US_PER_MINUTE))
        continue;
    return kylin_loader_catalog(engines->accelerator.loader, status);
}

struct sources *engines_await_sources(struct engines *engines, int64_t timeout)
{
    int64_t deadline = clock_steady_us() + timeout;

    while (!monitor_is_ready(engines->accelerator.monitor) && clock_steady_us() < deadline)
        g_usleep(POLL);
    return monitor_sources(engines->accelerator.monitor);
}

struct connection *engines_connect(struct engines *engines, const struct session_state *session,
                                   int64_t max_rows, int64_t timeout, struct error *err)
{
    struct connection *conn = accelerator_connect(&engines->accelerator);

    error_set(err, "too many files are open");
    if (conn && replay_enter(conn, session, max_rows, timeout, err))
        return conn;
    connection_free(conn);
    return NULL;
}

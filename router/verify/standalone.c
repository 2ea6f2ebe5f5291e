#include "router/verify/standalone.h"

#include "backends/starrocks/freshness/findings_file.h"
#include "common/clock.h"

#include <glib.h>
#include <signal.h>
#include <unistd.h>

#define POLL (20 * US_PER_MS)

bool standalone_start(struct standalone *s, const struct settings *settings, bool checked,
                      struct error *err)
{
    static const struct log_config quiet = {.level = LOG_LEVEL_ERROR, .file = "/dev/null"};
    static const struct monitor_model trust_all = {.freshness = FRESHNESS_TRUST};

    *s = (struct standalone){.settings = *settings};
    /* The server's findings may be closed to the user who runs the command. */
    g_autofree char *findings = g_build_filename(settings->data_dir, FINDINGS_FILE_NAME, NULL);
    if (access(findings, R_OK) != 0)
        s->settings.data_dir = NULL;
    if (!checked) {
        s->settings.models = &trust_all;
        s->settings.model_count = 1;
    }
    signal(SIGPIPE, SIG_IGN);
    if (!log_start(&quiet, err) || !accelerator_start(&s->accelerator, &s->settings, err))
        return false;
    s->client = engine_client_new(&s->accelerator);
    error_set(err, "out of file descriptors");
    return s->client != NULL;
}

void standalone_stop(struct standalone *s)
{
    sources_unref(s->sources);
    catalog_unref(s->catalog);
    engine_client_free(s->client);
    accelerator_stop(&s->accelerator);
    log_stop();
}

bool standalone_await_catalog(struct standalone *s)
{
    /* Every request has a time limit, so the load ends. */
    while (!kylin_loader_wait(s->accelerator.loader, US_PER_MINUTE))
        continue;
    s->catalog = kylin_loader_catalog(s->accelerator.loader, &s->loader);
    return s->catalog != NULL;
}

bool standalone_await_sources(struct standalone *s, int64_t timeout)
{
    int64_t deadline = clock_steady_us() + timeout;

    while (!monitor_is_ready(s->accelerator.monitor) && clock_steady_us() < deadline)
        g_usleep(POLL);
    s->sources = monitor_sources(s->accelerator.monitor);
    return s->sources != NULL;
}

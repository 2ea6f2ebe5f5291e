#include "router/runtime/accelerator.h"

#include "common/clock.h"

#include <glib.h>

/* The result points into urls. A draining node is one that the cluster is not told of. */
static struct kylin_config kylin_config_of(const struct accelerator *a,
                                           const struct settings_kylin *kylin,
                                           const char *urls[KYLIN_MAX_NODES])
{
    size_t count = 0;

    for (size_t i = 0; i < kylin->node_count; i++) {
        if (!kylin->nodes[i].drain)
            urls[count++] = kylin->nodes[i].url;
    }
    return (struct kylin_config){
        .urls = urls,
        .url_count = count,
        .user = kylin->user,
        .password = kylin->password,
        .projects = a->projects,
        .project_count = a->settings->database_count,
        .time_zone = kylin->time_zone,
        .ca_file = kylin->tls.ca_file,
        .tls_skip_verify = !kylin->tls.verify,
        .connect_timeout = kylin->connect_timeout,
        .query_timeout = kylin->timeout,
        .metadata_timeout = kylin->catalog_timeout,
        .refresh_interval = kylin->catalog_refresh,
        .health_interval = kylin->health_interval,
        .max_result_bytes = (size_t)kylin->max_reply_size,
        .max_queries = (size_t)kylin->max_queries,
        .max_models = (size_t)kylin->max_models,
        .max_indexes = (size_t)kylin->max_indexes,
        .max_segments = (size_t)kylin->max_segments,
    };
}

struct connection_config connection_config_for(const struct settings_starrocks *starrocks,
                                               const char *user, const char *password)
{
    return (struct connection_config){
        .user = user,
        .password = password,
        .tls = !starrocks->tls.enabled ? CONNECTION_TLS_OFF
               : starrocks->tls.verify ? CONNECTION_TLS_VERIFIED
                                       : CONNECTION_TLS_UNVERIFIED,
        .ca_file = starrocks->tls.ca_file,
        .connect_timeout = starrocks->connect_timeout,
        .proxy_header = starrocks->send_proxy_protocol,
    };
}

struct connection_config connection_config_of(const struct settings_starrocks *starrocks,
                                              struct connection_frontend *frontends)
{
    size_t count = 0;

    for (int draining = 0; draining <= 1; draining++) {
        for (size_t i = 0; i < starrocks->frontend_count; i++) {
            const struct settings_frontend *frontend = &starrocks->frontends[i];
            if (frontend->drain == draining)
                frontends[count++] = (struct connection_frontend){
                    .host = frontend->address.host, .port = (uint16_t)frontend->address.port};
        }
    }
    struct connection_config config = connection_config_for(
        starrocks, starrocks->user, starrocks->password ? starrocks->password : "");
    config.frontends = frontends;
    config.frontend_count = count;
    return config;
}

/* A check that is not renewed shows that something is wrong, even where each answer is confirmed.
 */
static int64_t check_lifetime(const struct settings *s)
{
    int64_t period = MAX(s->freshness.interval, s->kylin.catalog_refresh);

    return s->freshness.max_staleness > period ? s->freshness.max_staleness
                                               : MAX(US_PER_MINUTE, 3 * period);
}

static struct monitor_config monitor_config_of(const struct settings *s,
                                               struct connection_frontend *frontends)
{
    return (struct monitor_config){
        .connection = connection_config_of(&s->starrocks, frontends),
        .mappings = s->databases,
        .mapping_count = s->database_count,
        .models = s->models,
        .model_count = s->model_count,
        .vouched = s->vouched_tables,
        .vouched_count = s->vouched_table_count,
        .interval = s->freshness.interval,
        .lifetime = check_lifetime(s),
        .max_staleness = s->freshness.max_staleness,
        .scan_timeout = s->freshness.scan_timeout,
        .clock_skew = s->freshness.clock_skew,
        .snapshot_time = s->freshness.snapshot_time,
        .data_dir = s->data_dir,
        .max_checksum_values = s->freshness.max_checksum_values,
    };
}

static void pass_catalog_on(void *arg)
{
    struct accelerator *a = arg;
    struct kylin_loader_status status;

    pthread_mutex_lock(&a->passing);
    struct catalog *catalog = kylin_loader_catalog(a->loader, &status);
    if (catalog && status.confirmed_at != a->passed_at) {
        monitor_set_catalog(a->monitor, catalog, status.confirmed_at, status.clock_ahead);
        a->passed_at = status.confirmed_at;
    }
    pthread_mutex_unlock(&a->passing);
    catalog_unref(catalog);
}

bool accelerator_start(struct accelerator *a, const struct settings *settings, struct error *err)
{
    const char *urls[KYLIN_MAX_NODES];

    *a = (struct accelerator){
        .settings = settings,
        .writes = writes_new(),
        .projects = g_new(const char *, settings->database_count),
        .passing = PTHREAD_MUTEX_INITIALIZER,
    };
    for (size_t i = 0; i < settings->database_count; i++)
        a->projects[i] = settings->databases[i].kylin_project;
    a->monitor_config = monitor_config_of(settings, a->frontends);
    a->pattern = connection_new(&a->monitor_config.connection);
    if (!a->pattern) {
        error_set(err, "out of file descriptors");
        return false;
    }
    struct kylin_config config = kylin_config_of(a, &settings->kylin, urls);
    a->cluster = kylin_cluster_new(&config, err);
    a->monitor = a->cluster ? monitor_start(&a->monitor_config, a->writes, err) : NULL;
    a->loader = a->monitor ? kylin_loader_start(a->cluster, err) : NULL;
    if (!a->loader)
        return false;
    kylin_loader_subscribe(a->loader, pass_catalog_on, a);
    pass_catalog_on(a); /* the first load may be over already */
    return true;
}

void accelerator_stop(struct accelerator *a)
{
    kylin_loader_stop(a->loader);
    monitor_stop(a->monitor);
    kylin_cluster_free(a->cluster);
    connection_free(a->pattern);
    writes_free(a->writes);
    g_free(a->projects);
    *a = (struct accelerator){0};
}

bool accelerator_reload(struct accelerator *a, const struct settings *newer, struct error *err)
{
    const char *urls[KYLIN_MAX_NODES];
    struct kylin_config config = kylin_config_of(a, &newer->kylin, urls);
    struct connection_frontend frontends[SETTINGS_MAX_FRONTENDS];
    struct connection_config connection = connection_config_of(&newer->starrocks, frontends);

    monitor_reconnect(a->monitor, &connection);
    pthread_mutex_lock(&a->passing);
    connection_reconfigure(a->pattern, &connection);
    pthread_mutex_unlock(&a->passing);
    return kylin_cluster_reconfigure(a->cluster, &config, err);
}

struct connection *accelerator_connect(struct accelerator *a)
{
    pthread_mutex_lock(&a->passing);
    struct connection *conn = connection_new_like(a->pattern);
    pthread_mutex_unlock(&a->passing);
    return conn;
}

struct sources *accelerator_sources(const struct accelerator *a)
{
    return a->monitor ? monitor_sources(a->monitor) : NULL;
}

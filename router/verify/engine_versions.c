#include "router/verify/engine_versions.h"

#include "backends/kylin/version.h"
#include "backends/starrocks/metadata/database_info.h"
#include "common/clock.h"
#include "common/log.h"

#include <mysqld_error.h>

struct engine {
    char *release; /* NULL until it has been read */
    int64_t asked_at;
    struct error trouble;

    /* For a Kylin node. */
    uint64_t session;
    bool listed, up;
};

struct engine_versions {
    struct accelerator *accelerator;
    struct kylin_fetcher *fetcher;
    struct engine starrocks;
    GHashTable *nodes; /* of struct engine, by URL */
    struct engine_versions_view view;

    GMutex lock;
    bool interrupted;
    struct connection *conn; /* while StarRocks is asked */
};

static void free_engine(void *data)
{
    struct engine *engine = data;

    g_free(engine->release);
    g_free(engine);
}

struct engine_versions *engine_versions_new(struct accelerator *accelerator)
{
    struct engine_versions *versions = g_new0(struct engine_versions, 1);

    versions->accelerator = accelerator;
    versions->fetcher = kylin_fetcher_new();
    versions->nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_engine);
    g_mutex_init(&versions->lock);
    return versions;
}

void engine_versions_free(struct engine_versions *versions)
{
    if (!versions)
        return;
    kylin_fetcher_free(versions->fetcher);
    g_hash_table_unref(versions->nodes);
    g_free(versions->starrocks.release);
    g_mutex_clear(&versions->lock);
    g_free(versions);
}

void engine_versions_interrupt(struct engine_versions *versions)
{
    kylin_fetcher_stop(versions->fetcher);
    g_mutex_lock(&versions->lock);
    versions->interrupted = true;
    if (versions->conn)
        connection_interrupt(versions->conn);
    g_mutex_unlock(&versions->lock);
}

/* Takes the release, which is NULL if it could not be read. True if it is another than before. */
static bool note_release(struct engine *engine, const char *name, char *release)
{
    bool changed = release && g_strcmp0(release, engine->release) != 0;

    engine->asked_at = clock_steady_us();
    if (!release)
        return false;
    if (changed)
        log_info("%s runs version %s", name, release);
    engine->trouble.text[0] = '\0';
    g_free(engine->release);
    engine->release = release;
    return changed;
}

/* The frontend's own release: current_version() is that of any one backend, and those are upgraded
 * first. Only StarRocks has a dialect. */
static char *read_starrocks(struct engine_versions *versions, struct connection *conn,
                            struct error *err)
{
    struct rows *rows =
        connection_query(conn, "SELECT @@version_comment, @@sql_dialect", METADATA_TIMEOUT, err);
    bool mysql = connection_refusal(conn) == ER_UNKNOWN_SYSTEM_VARIABLE;

    if (mysql)
        rows = connection_query(conn, "SELECT version()", METADATA_TIMEOUT, err);
    char *release = rows ? g_strdup(rows_at(rows, 0, 0)) : NULL;
    if (release) {
        versions->view.reached = true;
        versions->view.mysql = mysql;
    } else {
        error_set(err, "StarRocks does not tell its version: %s", rows ? "no row" : err->text);
    }
    rows_free(rows);
    return release;
}

static bool poll_starrocks(struct engine_versions *versions)
{
    struct engine *engine = &versions->starrocks;

    g_mutex_lock(&versions->lock);
    struct connection *conn = versions->conn =
        versions->interrupted ? NULL : accelerator_connect(versions->accelerator);
    g_mutex_unlock(&versions->lock);
    error_set(&engine->trouble, "no connection to StarRocks can be made now");
    char *release = conn ? read_starrocks(versions, conn, &engine->trouble) : NULL;

    g_mutex_lock(&versions->lock);
    versions->conn = NULL;
    g_mutex_unlock(&versions->lock);
    connection_free(conn);
    return note_release(engine, "StarRocks", release);
}

static enum engine_versions_change poll_node(struct engine_versions *versions,
                                             const struct kylin_node_status *node,
                                             const char *project, int64_t interval)
{
    struct engine *engine = g_hash_table_lookup(versions->nodes, node->url);
    enum engine_versions_change change = !engine ? ENGINE_VERSIONS_NEW
                                         : engine->session != node->session
                                             ? ENGINE_VERSIONS_RESTARTED
                                             : ENGINE_VERSIONS_SAME;

    if (!engine) {
        engine = g_new0(struct engine, 1);
        g_hash_table_insert(versions->nodes, g_strdup(node->url), engine);
    }
    engine->session = node->session;
    engine->listed = engine->up = true;
    if (change != ENGINE_VERSIONS_SAME || clock_steady_us() - engine->asked_at >= interval) {
        g_autofree char *name = g_strconcat("Kylin at ", node->url, NULL);
        char *release = kylin_version_read(versions->fetcher, versions->accelerator->cluster,
                                           node->url, project, &engine->trouble);
        if (note_release(engine, name, release))
            change = ENGINE_VERSIONS_NEW;
    }
    if (engine->trouble.text[0])
        error_set(&versions->view.trouble, "Kylin does not tell its version: %s",
                  engine->trouble.text);
    return change;
}

static void mark_unlisted(void *url, void *data, void *arg)
{
    struct engine *engine = data;

    (void)url, (void)arg;
    engine->listed = engine->up = false;
}

static gboolean is_unlisted(void *url, void *engine, void *arg)
{
    (void)url, (void)arg;
    return !((struct engine *)engine)->listed;
}

static gboolean is_absent(void *url, void *engine, void *arg)
{
    (void)url, (void)arg;
    return !((struct engine *)engine)->up;
}

enum engine_versions_change engine_versions_poll(struct engine_versions *versions,
                                                 const char *project)
{
    int64_t interval = kylin_cluster_limits(versions->accelerator->cluster).refresh_interval;
    struct engine_versions_view *view = &versions->view;
    struct engine *starrocks = &versions->starrocks;
    bool due = !starrocks->asked_at || clock_steady_us() - starrocks->asked_at >= interval;
    enum engine_versions_change change =
        due && poll_starrocks(versions) ? ENGINE_VERSIONS_NEW : ENGINE_VERSIONS_SAME;
    size_t count = kylin_cluster_nodes(versions->accelerator->cluster, view->nodes);

    view->trouble = starrocks->trouble;
    view->node_count = 0;
    g_hash_table_foreach(versions->nodes, mark_unlisted, NULL);
    for (size_t i = 0; i < count; i++) {
        struct engine *known = g_hash_table_lookup(versions->nodes, view->nodes[i].url);
        if (known)
            known->listed = true;
        if (!view->nodes[i].up)
            continue;
        enum engine_versions_change of_node =
            poll_node(versions, &view->nodes[i], project, interval);
        change = MAX(change, of_node);
        view->nodes[view->node_count++] = view->nodes[i];
    }
    /* The node that has left may be the one that differed. */
    if (g_hash_table_foreach_remove(versions->nodes, is_unlisted, NULL))
        change = MAX(change, ENGINE_VERSIONS_RESTARTED);
    return change;
}

const struct engine_versions_view *engine_versions_view(const struct engine_versions *versions)
{
    return &versions->view;
}

void engine_versions_forget_absent(struct engine_versions *versions)
{
    g_hash_table_foreach_remove(versions->nodes, is_absent, NULL);
}

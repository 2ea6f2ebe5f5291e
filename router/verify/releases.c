#include "router/verify/releases.h"

#include "backends/kylin/version.h"
#include "backends/starrocks/survey.h"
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

struct releases {
    struct accelerator *accelerator;
    struct kylin_fetcher *fetcher;
    struct engine starrocks;
    GHashTable *nodes; /* of struct engine, by URL */
    struct releases_view view;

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

struct releases *releases_new(struct accelerator *accelerator)
{
    struct kylin_fetcher *fetcher = kylin_fetcher_new();
    struct releases *releases = fetcher ? g_new0(struct releases, 1) : NULL;

    if (!releases)
        return NULL;
    releases->accelerator = accelerator;
    releases->fetcher = fetcher;
    releases->nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_engine);
    g_mutex_init(&releases->lock);
    return releases;
}

void releases_free(struct releases *releases)
{
    if (!releases)
        return;
    kylin_fetcher_free(releases->fetcher);
    g_hash_table_unref(releases->nodes);
    g_free(releases->starrocks.release);
    g_mutex_clear(&releases->lock);
    g_free(releases);
}

void releases_interrupt(struct releases *releases)
{
    kylin_fetcher_stop(releases->fetcher);
    g_mutex_lock(&releases->lock);
    releases->interrupted = true;
    if (releases->conn)
        connection_interrupt(releases->conn);
    g_mutex_unlock(&releases->lock);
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
static char *read_starrocks(struct releases *releases, struct connection *conn, struct error *err)
{
    struct rows *rows =
        connection_query(conn, "SELECT @@version_comment, @@sql_dialect", METADATA_TIMEOUT, err);
    bool mysql = connection_refusal(conn) == ER_UNKNOWN_SYSTEM_VARIABLE;

    if (mysql)
        rows = connection_query(conn, "SELECT version()", METADATA_TIMEOUT, err);
    char *release = rows ? g_strdup(rows_at(rows, 0, 0)) : NULL;
    if (release) {
        releases->view.reached = true;
        releases->view.mysql = mysql;
    } else {
        error_set(err, "StarRocks does not tell its version: %s", rows ? "no row" : err->text);
    }
    rows_free(rows);
    return release;
}

static bool poll_starrocks(struct releases *releases)
{
    struct engine *engine = &releases->starrocks;

    g_mutex_lock(&releases->lock);
    struct connection *conn = releases->conn =
        releases->interrupted ? NULL : accelerator_connect(releases->accelerator);
    g_mutex_unlock(&releases->lock);
    error_set(&engine->trouble, "no connection to StarRocks can be made now");
    char *release = conn ? read_starrocks(releases, conn, &engine->trouble) : NULL;

    g_mutex_lock(&releases->lock);
    releases->conn = NULL;
    g_mutex_unlock(&releases->lock);
    connection_free(conn);
    return note_release(engine, "StarRocks", release);
}

static enum releases_change poll_node(struct releases *releases,
                                      const struct kylin_node_status *node, const char *project,
                                      int64_t interval)
{
    struct engine *engine = g_hash_table_lookup(releases->nodes, node->url);
    enum releases_change change = !engine                            ? RELEASES_NEW
                                  : engine->session != node->session ? RELEASES_RESTARTED
                                                                     : RELEASES_SAME;

    if (!engine) {
        engine = g_new0(struct engine, 1);
        g_hash_table_insert(releases->nodes, g_strdup(node->url), engine);
    }
    engine->session = node->session;
    engine->listed = engine->up = true;
    if (change != RELEASES_SAME || clock_steady_us() - engine->asked_at >= interval) {
        g_autofree char *name = g_strconcat("Kylin at ", node->url, NULL);
        char *release = kylin_version_read(releases->fetcher, releases->accelerator->cluster,
                                           node->url, project, &engine->trouble);
        if (note_release(engine, name, release))
            change = RELEASES_NEW;
    }
    if (engine->trouble.text[0])
        error_set(&releases->view.trouble, "Kylin does not tell its version: %s",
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

enum releases_change releases_poll(struct releases *releases, const char *project)
{
    int64_t interval = kylin_cluster_limits(releases->accelerator->cluster).refresh_interval;
    struct releases_view *view = &releases->view;
    struct engine *starrocks = &releases->starrocks;
    bool due = !starrocks->asked_at || clock_steady_us() - starrocks->asked_at >= interval;
    enum releases_change change = due && poll_starrocks(releases) ? RELEASES_NEW : RELEASES_SAME;
    size_t count = kylin_cluster_nodes(releases->accelerator->cluster, view->nodes);

    view->trouble = starrocks->trouble;
    view->node_count = 0;
    g_hash_table_foreach(releases->nodes, mark_unlisted, NULL);
    for (size_t i = 0; i < count; i++) {
        struct engine *known = g_hash_table_lookup(releases->nodes, view->nodes[i].url);
        if (known)
            known->listed = true;
        if (!view->nodes[i].up)
            continue;
        enum releases_change of_node = poll_node(releases, &view->nodes[i], project, interval);
        change = MAX(change, of_node);
        view->nodes[view->node_count++] = view->nodes[i];
    }
    /* The node that has left may be the one that differed. */
    if (g_hash_table_foreach_remove(releases->nodes, is_unlisted, NULL))
        change = MAX(change, RELEASES_RESTARTED);
    return change;
}

const struct releases_view *releases_view(const struct releases *releases)
{
    return &releases->view;
}

void releases_forget_absent(struct releases *releases)
{
    g_hash_table_foreach_remove(releases->nodes, is_absent, NULL);
}

#include "router/verify/engine_versions.h"

#include "backends/kylin/version.h"
#include "backends/starrocks/metadata/database_info.h"
#include "common/clock.h"
#include "common/log.h"

#include <mysqld_error.h>

static bool is_due(const struct engine_version *engine, const struct engine_client *client)
{
    int64_t interval = kylin_cluster_limits(client->accelerator->cluster).refresh_interval;

    return !engine->asked_at || clock_steady_us() - engine->asked_at >= interval;
}

/* The release is NULL if it could not be read. True if it is another than before. */
static bool note_release(struct engine_version *engine, const char *name, const char *release)
{
    engine->asked_at = clock_steady_us();
    if (release)
        engine->trouble.text[0] = '\0';
    if (!release || strncmp(release, engine->release, sizeof engine->release - 1) == 0)
        return false;
    log_info("%s runs version %s", name, release);
    g_strlcpy(engine->release, release, sizeof engine->release);
    return true;
}

/* The frontend's own release: current_version() is that of any one backend, and those are upgraded
 * first. Only StarRocks has a dialect. */
static bool poll_starrocks(struct engine_versions *versions, struct engine_client *client)
{
    struct starrocks_request request = {.sql = "SELECT @@version_comment, @@sql_dialect",
                                        .timeout = METADATA_TIMEOUT,
                                        .keep_connection = true};
    struct error *err = &versions->starrocks.trouble;
    rows_auto_t *rows = engine_client_ask_starrocks(client, &request, err);
    bool mysql = client->refusal == ER_UNKNOWN_SYSTEM_VARIABLE;

    request.sql = "SELECT version()";
    if (mysql)
        rows = engine_client_ask_starrocks(client, &request, err);
    engine_client_disconnect(client);

    const char *release = rows ? rows_at(rows, 0, 0) : NULL;
    if (release) {
        versions->reached = true;
        versions->mysql = mysql;
    } else {
        error_set(err, "StarRocks does not tell its version: %s", rows ? "no row" : err->text);
    }
    return note_release(&versions->starrocks, "StarRocks", release);
}

static bool poll_node(struct engine_version *node, struct engine_client *client,
                      const char *project)
{
    g_autofree char *name = g_strconcat("Kylin at ", node->url, NULL);
    g_autofree char *release = kylin_version_read(client->fetcher, client->accelerator->cluster,
                                                  node->url, project, &node->trouble);

    return note_release(node, name, release);
}

static const struct engine_version *find_node(const struct engine_versions *versions,
                                              const char *url)
{
    for (size_t i = 0; i < versions->known_count; i++)
        if (strcmp(versions->known[i].url, url) == 0)
            return &versions->known[i];
    return NULL;
}

enum engine_versions_change engine_versions_poll(struct engine_versions *versions,
                                                 struct engine_client *client, const char *project)
{
    bool is_new = is_due(&versions->starrocks, client) && poll_starrocks(versions, client);
    size_t count = kylin_cluster_nodes(client->accelerator->cluster, versions->nodes);
    struct engine_version listed[KYLIN_MAX_NODES];
    size_t listed_count = 0, still_known = 0;
    bool restarted = false;

    versions->trouble = versions->starrocks.trouble;
    versions->node_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct kylin_node_status *status = &versions->nodes[i];
        const struct engine_version *known = find_node(versions, status->url);
        if (!known && !status->up)
            continue;
        struct engine_version *node = &listed[listed_count++];
        *node = known ? *known : (struct engine_version){0};
        g_strlcpy(node->url, status->url, sizeof node->url);
        node->up = status->up;
        still_known += known != NULL;
        if (!node->up)
            continue;
        is_new |= !known;
        restarted |= node->session != status->session;
        if (node->session != status->session || is_due(node, client))
            is_new |= poll_node(node, client, project);
        node->session = status->session;
        if (node->trouble.text[0])
            error_set(&versions->trouble, "Kylin does not tell its version: %s",
                      node->trouble.text);
        versions->nodes[versions->node_count++] = *status;
    }
    /* The node that has left may be the one that differed. */
    restarted |= still_known < versions->known_count;
    memcpy(versions->known, listed, listed_count * sizeof *listed);
    versions->known_count = listed_count;
    return is_new      ? ENGINE_VERSIONS_NEW
           : restarted ? ENGINE_VERSIONS_RESTARTED
                       : ENGINE_VERSIONS_SAME;
}

void engine_versions_forget_absent(struct engine_versions *versions)
{
    for (size_t i = versions->known_count; i-- > 0;)
        if (!versions->known[i].up)
            versions->known[i] = versions->known[--versions->known_count];
}

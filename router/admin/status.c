#include "router/admin/status.h"

#include "router/admin/model_problems.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

static uint64_t resident_bytes(void)
{
    g_autofree char *sizes = NULL;
    const char *second =
        g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL) ? strchr(sizes, ' ') : NULL;

    return second ? g_ascii_strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

static void read_server(struct server_slot *slot, struct status *status)
{
    const struct shared *shared = server_slot_hold(slot);

    status->stopping = !shared || slot->stopping;
    if (shared) {
        status->starrocks_ready = frontends_ready(shared->frontends);
        status->connections = workers_load(shared);
        status->answers = answers_stats(shared->answers);
        status->frontend_count = frontends_status(shared->frontends, status->frontends);
    }
    server_slot_release(slot);
}

static void read_kylin(const struct admin_parts *parts, struct status *status)
{
    const struct accelerator *a = parts->accelerator;
    bool checked = monitor_is_ready(a->monitor) && self_check_is_ready(parts->self_check);
    struct catalog *catalog = kylin_loader_catalog(a->loader, &status->loader);

    status->node_count = kylin_cluster_nodes(a->cluster, status->nodes);
    for (size_t i = 0; i < status->node_count; i++)
        status->kylin_nodes_up += status->nodes[i].up;
    status->kylin_models = catalog ? catalog_model_count(catalog) : 0;
    status->kylin_state = !status->kylin_nodes_up ? "down" : catalog && checked ? "up" : "loading";
    catalog_unref(catalog);
}

struct status *status_read(const struct admin_parts *parts)
{
    struct status *status = g_new0(struct status, 1);

    status->memory_bytes = resident_bytes();
    status->kylin_state = "not_configured";
    read_server(parts->slot, status);
    status->full = status->connections >= (uint64_t)parts->settings->clients.max_connections;
    status->policy_version = policy_store_number(parts->policy_runtime->store);
    status->queue_count = admission_status(parts->policy_runtime->admission, status->queues);
    status->breaker = breaker_status(&parts->policy_runtime->breaker);
    status->user_breakers = policy_runtime_user_breakers(parts->policy_runtime);
    if (parts->accelerator->cluster) {
        read_kylin(parts, status);
        quarantine_stats(parts->quarantine, &status->quarantine);
        self_check_status(parts->self_check, &status->self_check);
        model_problems_note(parts->accelerator, parts->policy_runtime->store);
    }
    status->problems = problems_list(parts->problems);
    history_stats(parts->history, &status->history);

    /* Without Kylin every answer is still right, so it has no say. */
    status->ready =
        !status->stopping && !status->full && status->starrocks_ready && !status->history.refusing;
    return status;
}

void status_free(struct status *status)
{
    g_array_unref(status->problems);
    g_free(status);
}

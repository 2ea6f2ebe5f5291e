/* The state of the program at one moment, for /readyz, /api/status and /metrics. Reading it waits
 * for no disk and no engine. */
#pragma once

#include "backends/starrocks/relay/frontends.h"
#include "router/admin/parts.h"
#include "router/cache/answers.h"
#include "router/runtime/policy_runtime.h"
#include "router/runtime/problems.h"
#include "router/verify/quarantine.h"
#include "router/verify/self_check.h"

/* Large: keep it off the stack. */
struct status {
    bool ready, stopping, full;
    uint64_t connections, memory_bytes;
    GArray *problems; /* of struct problem */

    bool starrocks_ready; /* some frontend would take a new client */
    struct frontend_status frontends[FRONTENDS_MAX];
    size_t frontend_count;

    const char *kylin_state; /* not_configured, down, loading or up */
    struct kylin_node_status nodes[KYLIN_MAX_NODES];
    size_t node_count;
    uint64_t kylin_nodes_up, kylin_models;
    struct kylin_loader_status loader;

    struct quarantine_stats quarantine;
    struct self_check_status self_check;
    struct answers_stats answers;

    int64_t policy_version;
    struct queue_status queues[QUEUE_MAX];
    size_t queue_count;
    struct breaker_status breaker;
    struct user_breakers_status user_breakers;

    struct history_stats history;
};

struct status *status_read(const struct admin_parts *parts);
void status_free(struct status *status);

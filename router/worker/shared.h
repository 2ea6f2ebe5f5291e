/* What all the workers of a server have in common. */
#pragma once

#include "backends/starrocks/relay/frontends.h"
#include "common/memory_budget.h"
#include "router/cache/probe_cache.h"
#include "router/cache/split_backoff.h"
#include "router/config/settings.h"
#include "router/worker/registry.h"

/* All are borrowed, and outlive the server. */
struct server_parts {
    const struct settings *settings;
    struct history *history;
    struct policy_runtime *policy_runtime;
    struct problems *problems;
    struct memory_budget *memory;
    struct writes *writes; /* this and the rest are NULL when no Kylin is configured */
    struct monitor *monitor;
    struct kylin_cluster *kylin;
    struct kylin_loader *loader;
    struct quarantine_set *quarantined;
    struct self_check *self_check;
    struct shadow *shadow;
};

struct shared {
    struct server_parts parts;
    struct worker **workers;
    size_t worker_count;
    struct frontends *frontends;
    struct probe_cache *probes;
    struct answers *answers;
    struct thread_pool *lookups;                /* of the domains in accounts */
    struct thread_pool *large_work, *huge_work; /* see router/execute/offload.h */
    struct registry registry;
    struct split_backoff split_backoff;
    _Atomic uint64_t last_client_id;
    uint32_t greeting_id_offset; /* random, so that two routers do not hand out the same ids */

    struct sha2_key *sha2_key; /* if a client without TLS can get a link with it */

    GMutex tls_lock;
    SSL_CTX *tls; /* towards clients; NULL if that is off */
};

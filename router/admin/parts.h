/* The rest of the program, as the admin listener sees it. */
#pragma once

#include "router/runtime/accelerator.h"
#include "router/worker/worker.h"

#include <stdatomic.h>

/* The server stops before the listener does, so that /readyz can tell of the stop. */
struct server_slot {
    pthread_rwlock_t lock;
    const struct shared *shared;
    atomic_bool stopping; /* the server still serves, but balancers should leave it */
};

/* All are borrowed, and outlive the listener. */
struct admin_parts {
    const struct settings *settings; /* as at the start */
    struct history *history;
    struct policy_runtime *policy_runtime;
    struct problems *problems;
    struct memory_budget *memory;
    const struct accelerator *accelerator; /* its members are NULL without Kylin */
    struct quarantine *quarantine;         /* this and the next three are NULL without Kylin */
    struct self_check *self_check;
    struct shadow *shadow;
    struct builds *builds;
    struct server_slot *slot;
    int64_t started_at; /* Unix time */
};

/* NULL once the stop has begun. Either way, call server_slot_release() soon: the stop waits. */
static inline const struct shared *server_slot_hold(struct server_slot *slot)
{
    pthread_rwlock_rdlock(&slot->lock);
    return slot->shared;
}

static inline void server_slot_release(struct server_slot *slot)
{
    pthread_rwlock_unlock(&slot->lock);
}

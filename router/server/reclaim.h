/* The thread that shrinks the caches when the memory budget is exceeded, and gives freed memory
 * back to the system. */
#pragma once

#include "common/background.h"
#include "router/worker/shared.h"

/* Starts as zeros. */
struct reclaim {
    struct background thread;
    const struct shared *shared;
    struct memory_charge probes;
};

/* For memory_budget_new(). It may be called before the start and after the stop. */
void reclaim_wake(void *reclaim);

/* The workers and the caches must be there from the start to the stop. */
bool reclaim_start(struct reclaim *reclaim, const struct shared *shared, struct error *err);
void reclaim_stop(struct reclaim *reclaim);

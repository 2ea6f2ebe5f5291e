#include "router/server/reclaim.h"

#include "common/clock.h"
#include "common/memory.h"
#include "router/cache/answers.h"
#include "router/worker/worker.h"

#define INTERVAL US_PER_SECOND
#define PAUSE (10 * US_PER_MS)

enum {
    SLICE = 4 << 20,            /* of the answers, dropped while the cache is locked */
    WORTH_RETURNING = 16 << 20, /* since doing so holds up the other threads' allocations */
};

void reclaim_wake(void *reclaim)
{
    background_wake(&((struct reclaim *)reclaim)->thread);
}

/* The answers go first, as each of their bytes serves the fewest queries. */
static void shrink_caches(struct reclaim *reclaim)
{
    const struct shared *shared = reclaim->shared;
    struct memory_budget *budget = shared->parts.memory;
    size_t excess;

    memory_charge_set(&reclaim->probes, probe_cache_trim(shared->probes, 0));
    while ((excess = memory_budget_excess(budget)) &&
           answers_trim(shared->answers, MIN(excess, SLICE)))
        continue;
    memory_charge_set(&reclaim->probes, probe_cache_trim(shared->probes, excess));
    for (size_t i = 0; i < shared->worker_count && memory_budget_excess(budget); i++)
        worker_shrink(shared->workers[i]);
}

static void *run(void *arg)
{
    struct reclaim *reclaim = arg;
    int64_t next_return = 0;

    do {
        shrink_caches(reclaim);
        if (clock_steady_us() >= next_return &&
            memory_budget_has_released(reclaim->shared->parts.memory, WORTH_RETURNING)) {
            memory_give_back();
            next_return = clock_steady_us() + INTERVAL;
        }
    } while (background_rest(&reclaim->thread, PAUSE) &&
             background_wait(&reclaim->thread, INTERVAL));
    return NULL;
}

bool reclaim_start(struct reclaim *reclaim, const struct shared *shared, struct error *err)
{
    reclaim->shared = shared;
    reclaim->probes = memory_charge_for_cache(shared->parts.memory);
    return background_start(&reclaim->thread, "memory", run, reclaim, err);
}

void reclaim_stop(struct reclaim *reclaim)
{
    background_join(&reclaim->thread);
    memory_charge_close(&reclaim->probes);
}

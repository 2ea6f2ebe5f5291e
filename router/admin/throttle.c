#include "router/admin/throttle.h"

#include <glib.h>
#include <string.h>
#include <xxhash.h>

void throttle_init(struct throttle *throttle, int64_t burst, int64_t interval)
{
    *throttle = (struct throttle){.burst = burst, .interval = interval, .seed = g_random_int()};
}

static _Atomic int64_t *slot_of(struct throttle *throttle, const char *key)
{
    return &throttle->paid_off_at[XXH64(key, strlen(key), throttle->seed) % THROTTLE_SLOTS];
}

int64_t throttle_charge(struct throttle *throttle, const char *key, int64_t now)
{
    _Atomic int64_t *slot = slot_of(throttle, key);
    int64_t paid_off_at = *slot, debt, wait;

    do {
        debt = MAX(paid_off_at - now, 0) + throttle->interval;
        wait = MAX(debt - throttle->burst * throttle->interval, 0);
    } while (!wait && !atomic_compare_exchange_weak(slot, &paid_off_at, now + debt));
    return wait;
}

void throttle_refund(struct throttle *throttle, const char *key)
{
    *slot_of(throttle, key) -= throttle->interval;
}

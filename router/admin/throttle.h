/* Limits the rate of guesses. Each key may fail a few times at once, and then once an interval.
 * Keys share a fixed number of slots, so no flood of them takes memory or resets another's count.
 * Safe from any thread. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    THROTTLE_SLOTS = 4096
};

struct throttle {
    int64_t burst, interval;
    uint64_t seed;
    _Atomic int64_t paid_off_at[THROTTLE_SLOTS]; /* steady time */
};

void throttle_init(struct throttle *throttle, int64_t burst, int64_t interval);

/* Counts an attempt before its outcome is known, so that parallel ones count too, and returns 0.
 * Past the limit, counts nothing and returns how long to wait. */
int64_t throttle_charge(struct throttle *throttle, const char *key, int64_t now);

/* Takes back one attempt, which was no wrong guess. */
void throttle_refund(struct throttle *throttle, const char *key);

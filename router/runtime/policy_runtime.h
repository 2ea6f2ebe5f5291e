/* All that the workers share in order to apply the policy. */
#pragma once

#include "policy/rules/admission.h"
#include "policy/rules/breaker.h"
#include "router/config/policy_store.h"

enum policy_event {
    POLICY_EVENT_JNI_GUARD, /* a statement met the guard, whatever its action */
    POLICY_EVENT_WIDE_GUARD,
    POLICY_EVENT_TIME_LIMIT, /* one was ended by it */
    POLICY_EVENT_ROW_LIMIT,
    POLICY_EVENT_COUNT,
};

/* For a status page: admission_status(), breaker_status(), policy_store_number(), the events, and
 * *ruleset->hits[i] for each rule of policy_store_current(). Spills, refusals and adaptive moves
 * are counted by their reason, as all statements are. */
struct policy_runtime {
    struct policy_store *store;
    struct admission *admission;
    struct problems *problems;
    struct breaker breaker;
    GMutex users_lock;
    GHashTable *user_breakers; /* see policy_runtime_user_breaker() */
    struct adaptive *adaptive;
    struct table_cache *tables; /* NULL without a StarRocks account, and the guards are then off */
    struct held_records *held;  /* likewise */
    _Atomic uint64_t events[POLICY_EVENT_COUNT];
};

/* Borrows all three. On failure, returns NULL and fills err. */
struct policy_runtime *policy_runtime_start(const struct settings *settings,
                                            struct history *history, struct problems *problems,
                                            struct error *err);
void policy_runtime_stop(
    struct policy_runtime *policy_runtime); /* after the workers; accepts NULL */

/* Reads the policy file again, and takes the frontends and the account from newer settings. */
bool policy_runtime_reload(struct policy_runtime *policy_runtime, const struct settings *settings,
                           struct error *err);

/* The breaker that counts one user's time limits, from any thread. It lives as long as the runtime.
 * NULL if the user has none and create is false, or if too many users have one. */
struct breaker *policy_runtime_user_breaker(struct policy_runtime *policy_runtime, const char *user,
                                            bool create);

struct user_breakers_status {
    uint64_t open, openings;
};

/* Of all users together. */
struct user_breakers_status policy_runtime_user_breakers(struct policy_runtime *policy_runtime);

/* jni_guard, wide_guard, time_limit, row_limit */
const char *policy_event_name(enum policy_event event);

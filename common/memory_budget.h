/* One limit on the memory that grows with what clients send and engines reply. Holders say how much
 * they have, each in a charge on the account of a user. Safe from any thread, but a charge belongs
 * to one at a time.
 *
 * Caches never stand in the way of a charge: they have what is left, and shrink afterwards. A user
 * may hold only a share of what the other users leave, so there is always room for the next. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MEMORY_UNCOUNTED = 16 << 10, /* a smaller charge counts as nothing, unless it is a cache's */
    MEMORY_SMALL = 256 << 10,    /* a charge up to this is never refused, and takes no lock */
};

enum memory_use {
    MEMORY_STATEMENTS,
    MEMORY_PREPARED,
    MEMORY_REPLIES,
    MEMORY_CACHES,
    MEMORY_USE_COUNT,
};

/* What a refusal costs the client. */
enum memory_need {
    MEMORY_OPTIONAL, /* only speed; the user's share is a half */
    MEMORY_REQUIRED, /* an error; the share is three quarters */
    MEMORY_NEED_COUNT,
};

struct memory_budget;
struct memory_account;

/* on_excess is called when the caches must shrink, from any thread and with any lock held, and then
 * not again until after the next memory_budget_excess(). */
struct memory_budget *memory_budget_new(size_t limit, void (*on_excess)(void *arg), void *arg);
void memory_budget_free(struct memory_budget *budget); /* after every charge; accepts NULL */
void memory_budget_set_limit(struct memory_budget *budget, size_t limit);

/* How much the caches must give up. */
size_t memory_budget_excess(struct memory_budget *budget);

/* Whether charges have given up this much, all told, since it last returned true. */
bool memory_budget_has_released(struct memory_budget *budget, size_t bytes);

struct memory_stats {
    uint64_t limit, bytes[MEMORY_USE_COUNT], refusals[MEMORY_NEED_COUNT], disconnects;
};

struct memory_stats memory_budget_stats(struct memory_budget *budget);
void memory_budget_count_disconnect(struct memory_budget *budget);

/* A charge without an account, such as a zeroed one, counts nothing and is never refused. */
struct memory_charge {
    struct memory_account *account; /* lives as long as it has a charge */
    enum memory_use use;
    size_t bytes;
};

/* Each returns an empty charge: for a user, on an account that may be NULL, or for a cache. */
struct memory_charge memory_charge_for(struct memory_budget *budget, const char *user,
                                       enum memory_use use);
struct memory_charge memory_charge_on(struct memory_account *account, enum memory_use use);
struct memory_charge memory_charge_for_cache(struct memory_budget *budget);
void memory_charge_close(struct memory_charge *charge); /* leaves it zeroed */

/* Sets the size, of memory that is held already. */
void memory_charge_set(struct memory_charge *charge, size_t bytes);

/* Sets the size if there is room. Otherwise leaves it, and fills err unless that is NULL. */
bool memory_charge_try(struct memory_charge *charge, size_t bytes, enum memory_need need,
                       struct error *err);

/* Hands the charge to another account, which may be NULL for MEMORY_CACHES. The total stays. */
void memory_charge_move(struct memory_charge *charge, struct memory_account *account,
                        enum memory_use use);

/* Each refusal asks the user who holds most to give up as much as was refused. True if this one has
 * been asked since that steady time, for such a need, and has not yet done so. */
bool memory_account_owes(struct memory_account *account, enum memory_need need, int64_t since);

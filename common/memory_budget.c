#include "common/memory_budget.h"

#include "common/clock.h"

#include <assert.h>
#include <glib.h>
#include <stdatomic.h>

struct memory_account {
    struct memory_budget *budget;
    atomic_size_t held, charges;
    struct demand {
        int64_t time;
        size_t may_keep;
    } demands[MEMORY_NEED_COUNT]; /* under the budget's lock */
};

struct memory_budget {
    atomic_size_t limit, total, released, bytes[MEMORY_USE_COUNT];
    _Atomic uint64_t refusals[MEMORY_NEED_COUNT], disconnects;
    atomic_bool excess_told;
    void (*on_excess)(void *arg);
    void *arg;
    struct memory_account caches;

    GMutex lock;       /* also makes a large charge's check and its growth one step */
    GHashTable *users; /* their accounts, by name */
};

struct memory_budget *memory_budget_new(size_t limit, void (*on_excess)(void *arg), void *arg)
{
    struct memory_budget *budget = g_new(struct memory_budget, 1);

    *budget = (struct memory_budget){
        .limit = limit,
        .on_excess = on_excess,
        .arg = arg,
        .caches.budget = budget,
        .users = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    g_mutex_init(&budget->lock);
    return budget;
}

void memory_budget_free(struct memory_budget *budget)
{
    if (!budget)
        return;
    g_hash_table_destroy(budget->users);
    g_mutex_clear(&budget->lock);
    g_free(budget);
}

static size_t excess_of(const struct memory_budget *budget)
{
    size_t total = budget->total, limit = budget->limit, caches = budget->bytes[MEMORY_CACHES];

    return total > limit ? MIN(total - limit, caches) : 0;
}

static void tell_of_excess(struct memory_budget *budget)
{
    if (excess_of(budget) && !atomic_exchange(&budget->excess_told, true))
        budget->on_excess(budget->arg);
}

void memory_budget_set_limit(struct memory_budget *budget, size_t limit)
{
    budget->limit = limit;
    tell_of_excess(budget);
}

size_t memory_budget_excess(struct memory_budget *budget)
{
    budget->excess_told = false;
    return excess_of(budget);
}

bool memory_budget_has_released(struct memory_budget *budget, size_t bytes)
{
    return budget->released >= bytes && atomic_exchange(&budget->released, 0);
}

struct memory_stats memory_budget_stats(struct memory_budget *budget)
{
    struct memory_stats stats = {.limit = budget->limit, .disconnects = budget->disconnects};

    for (enum memory_use use = 0; use < MEMORY_USE_COUNT; use++)
        stats.bytes[use] = budget->bytes[use];
    for (enum memory_need need = 0; need < MEMORY_NEED_COUNT; need++)
        stats.refusals[need] = budget->refusals[need];
    return stats;
}

void memory_budget_count_disconnect(struct memory_budget *budget)
{
    budget->disconnects++;
}

static gboolean is_unused(void *name, void *account, void *unused)
{
    (void)name, (void)unused;
    return !((struct memory_account *)account)->charges;
}

struct memory_charge memory_charge_for(struct memory_budget *budget, const char *user,
                                       enum memory_use use)
{
    g_mutex_lock(&budget->lock);
    struct memory_account *account = g_hash_table_lookup(budget->users, user);
    if (!account) {
        g_hash_table_foreach_remove(budget->users, is_unused, NULL);
        account = g_new0(struct memory_account, 1);
        account->budget = budget;
        g_hash_table_insert(budget->users, g_strdup(user), account);
    }
    struct memory_charge charge = memory_charge_on(account, use);
    g_mutex_unlock(&budget->lock);
    return charge;
}

struct memory_charge memory_charge_on(struct memory_account *account, enum memory_use use)
{
    if (account)
        account->charges++;
    return (struct memory_charge){account, use, 0};
}

struct memory_charge memory_charge_for_cache(struct memory_budget *budget)
{
    return memory_charge_on(&budget->caches, MEMORY_CACHES);
}

void memory_charge_close(struct memory_charge *charge)
{
    memory_charge_set(charge, 0);
    if (charge->account)
        charge->account->charges--;
    *charge = (struct memory_charge){0};
}

void memory_charge_set(struct memory_charge *charge, size_t bytes)
{
    if (bytes < MEMORY_UNCOUNTED && charge->use != MEMORY_CACHES)
        bytes = 0;
    if (bytes == charge->bytes || !charge->account)
        return;
    struct memory_budget *budget = charge->account->budget;
    size_t change = bytes - charge->bytes; /* wraps around for a decrease, as the sums then do */

    budget->total += change;
    charge->account->held += change;
    budget->bytes[charge->use] += change;
    if (bytes > charge->bytes)
        tell_of_excess(budget);
    else
        budget->released += charge->bytes - bytes;
    charge->bytes = bytes;
}

/* With the lock held. Returns what all users hold together. */
static size_t survey(struct memory_budget *budget, struct memory_account **largest)
{
    GHashTableIter iter;
    size_t held = 0;

    g_hash_table_iter_init(&iter, budget->users);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        struct memory_account *account = value;
        held += account->held;
        if (account->held > (*largest)->held)
            *largest = account;
    }
    return held;
}

static size_t less(size_t from, size_t amount)
{
    return from - MIN(from, amount);
}

static size_t share_of(size_t bytes, enum memory_need need)
{
    return bytes / 4 * (need == MEMORY_REQUIRED ? 3 : 2);
}

/* The most that the charge could be. */
static size_t room_for(const struct memory_charge *charge, enum memory_need need)
{
    const struct memory_budget *budget = charge->account->budget;
    size_t own = charge->account->held;
    size_t others = less(budget->total, budget->caches.held + own);

    return less(share_of(less(budget->limit, others), need), less(own, charge->bytes));
}

/* With the lock held. */
static void refuse(const struct memory_charge *charge, size_t bytes, enum memory_need need,
                   struct error *err)
{
    struct memory_budget *budget = charge->account->budget;
    struct memory_account *largest = charge->account;
    size_t own = largest->held, held = survey(budget, &largest);
    /* The refused charge is about to be given up, which helps nobody. */
    size_t kept = less(largest->held, largest == charge->account ? charge->bytes : 0);

    budget->refusals[need]++;
    /* Nobody pays for what would not fit if it were alone. */
    if (bytes <= share_of(budget->limit, need))
        largest->demands[need] = (struct demand){clock_steady_us(), less(kept, bytes)};
    if (err)
        error_set(err,
                  "it needs %zu KB or more, and the user's share of memory.max_size (%zu KB) has "
                  "room for %zu KB; the user holds %zu KB besides, and other users %zu KB",
                  bytes >> 10, budget->limit >> 10, room_for(charge, need) >> 10,
                  less(own, charge->bytes) >> 10, less(held, own) >> 10);
}

bool memory_charge_try(struct memory_charge *charge, size_t bytes, enum memory_need need,
                       struct error *err)
{
    if (bytes <= MAX(charge->bytes, MEMORY_SMALL) || !charge->account) {
        memory_charge_set(charge, bytes);
        return true;
    }
    struct memory_budget *budget = charge->account->budget;

    g_mutex_lock(&budget->lock);
    bool fits = bytes <= room_for(charge, need);
    if (fits)
        memory_charge_set(charge, bytes);
    else
        refuse(charge, bytes, need, err);
    g_mutex_unlock(&budget->lock);
    return fits;
}

void memory_charge_move(struct memory_charge *charge, struct memory_account *account,
                        enum memory_use use)
{
    struct memory_account *old = charge->account;

    if (!old)
        return;
    struct memory_budget *budget = old->budget;
    struct memory_charge moved =
        memory_charge_on(use == MEMORY_CACHES ? &budget->caches : account, use);

    assert(moved.account);
    moved.bytes = charge->bytes;
    moved.account->held += moved.bytes;
    budget->bytes[use] += moved.bytes;
    budget->bytes[charge->use] -= moved.bytes;
    old->held -= moved.bytes;
    old->charges--;
    *charge = moved;
    tell_of_excess(budget);
}

bool memory_account_owes(struct memory_account *account, enum memory_need need, int64_t since)
{
    g_mutex_lock(&account->budget->lock);
    struct demand demand = account->demands[need];
    g_mutex_unlock(&account->budget->lock);
    return demand.time && demand.time >= since && account->held > demand.may_keep;
}

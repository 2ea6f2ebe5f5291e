/* What a name stands for, and what the guards need to know of a table, asked of StarRocks in the
 * background as turnout's own account. Statements that wait for the same name share one reading,
 * and users take turns. Every function is safe from any thread, and only table_cache_stop() and
 * table_cache_expand() wait. */
#pragma once

#include "backends/starrocks/metadata/connection.h"
#include "policy/rules/expansion.h"
#include "policy/rules/guard.h"

#include <glib.h>

enum {
    TABLE_CACHE_MAX_TABLES = 10000, /* past that, the least recently used are forgotten */
    TABLE_CACHE_MAX_PENDING = 256,  /* look-ups of one user */
    TABLE_CACHE_MAX_USERS = 1024,   /* with look-ups pending */
    TABLE_CACHE_PATIENCE_MS = 3000,
};

/* Zero it, and set the first two fields. */
struct table_waiter {
    /* Runs once, when a look-up that it waits for ends, on any thread and under the lock. */
    void (*wake)(void *arg);
    void *arg;
    GList node;
    GQueue *queue;
};

/* One pass over the names of a statement. */
struct table_pass {
    struct table_cache *cache;
    const char *user; /* whose turn its look-ups take; NULL for turnout's own */
    int64_t since;    /* the steady time of the statement's arrival */
    /* Every name needs a reading that began since then. Otherwise the last one will do, unless
     * table_cache_forget() came after it. */
    bool exact;
    bool impatient;              /* it waits for nothing more */
    struct table_waiter *waiter; /* may be NULL */
    unsigned lacking;            /* counts the names whose reading is under way */
};

/* Copies config, and connects when first needed. On failure, returns NULL and fills err. */
struct table_cache *table_cache_start(const struct connection_config *config, struct error *err);
void table_cache_stop(struct table_cache *cache); /* accepts NULL */
void table_cache_reconnect(struct table_cache *cache, const struct connection_config *config);

/* In all of these, the use's name is known in full. */

/* Fills the facts with the best that is known, which may be only a suspicion. Returns false if
 * better is on its way and worth waiting for; the waiter, if any, is then woken. A look-up is worth
 * waiting for during its first TABLE_CACHE_PATIENCE_MS. */
bool table_cache_get(struct table_cache *cache, const char *user, const struct statement_use *use,
                     struct table_facts *facts, struct table_waiter *waiter);

/* The look_up of an expansion, with a struct table_pass. If table_pass_waits() afterwards, the
 * results were only guesses, and the waiter is woken for another pass. */
struct definition table_cache_define(void *pass, const struct statement_use *use);

static inline bool table_pass_waits(const struct table_pass *pass)
{
    return pass->lacking && !pass->impatient;
}

void table_cache_stop_waiting(struct table_cache *cache, struct table_waiter *waiter);

/* Repeats the pass until it lacks nothing, or until the steady deadline. */
void table_cache_expand(struct table_pass pass, const struct statement *statement, int64_t deadline,
                        struct expansion *expansion);

/* For a table whose definition may have changed. */
void table_cache_forget(struct table_cache *cache, const struct statement_use *use);

/* Adds the name as SQL spells it. MySQL has no catalogs. */
void table_name_add(struct buf *sql, const struct statement_use *use, bool mysql);

/* What the guards need to know of a table, asked of StarRocks in the background as turnout's own
 * account. Every function is safe from any thread, and only table_cache_stop() waits. */
#pragma once

#include "backends/starrocks/metadata/database_info.h"
#include "policy/rules/guard.h"

#include <glib.h>

enum {
    TABLE_CACHE_MAX_TABLES = 10000, /* past that, the least recently used are forgotten */
    TABLE_CACHE_MAX_PENDING = 256,
    TABLE_CACHE_PATIENCE_MS = 3000,
};

/* Zero it, and set the first two fields. */
struct table_waiter {
    /* Runs once, when some look-up ends, on any thread and under the lock. */
    void (*wake)(void *arg);
    void *arg;
    GList node;
};

struct table_cache;

/* Copies config, and connects when first needed. On failure, returns NULL and fills err. */
struct table_cache *table_cache_start(const struct connection_config *config, struct error *err);
void table_cache_stop(struct table_cache *cache); /* accepts NULL */
void table_cache_reconnect(struct table_cache *cache, const struct connection_config *config);

/* Fills the facts with the best that is known, which may be only a suspicion. Returns false if
 * better is on its way and worth waiting for; the waiter, if any, is then woken. A look-up is worth
 * waiting for during its first TABLE_CACHE_PATIENCE_MS. */
bool table_cache_get(struct table_cache *cache, struct table_name name, struct table_facts *facts,
                     struct table_waiter *waiter);
void table_cache_stop_waiting(struct table_cache *cache, struct table_waiter *waiter);

/* For a table whose definition may have changed. */
void table_cache_forget(struct table_cache *cache, struct table_name name);

/* Adds the name as SQL spells it. */
void table_name_add(struct buf *sql, struct table_name name);

#include "backends/starrocks/metadata/table_cache.h"

#include "backends/starrocks/metadata/workers.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/lru.h"

#include <string.h>

enum {
    READERS = 2, /* so that one slow metastore does not hold up every other */
    MAX_SQL = 8 * STATEMENT_MAX_NAME,
    ER_UNKNOWN_CATALOG = 5078,
    ER_UNKNOWN_DATABASE = 5501,
    ER_UNKNOWN_TABLE = 5502,
    ER_NO_SUCH_TABLE = 1146,
};

static const int64_t lifetime = 5 * US_PER_MINUTE, retry_after = 5 * US_PER_SECOND,
                     timeout = 30 * US_PER_SECOND, warning_interval = US_PER_MINUTE;

/* Counted: the cache and a reader can each hold it. */
struct entry {
    struct table_cache *cache;
    char *key; /* its name, as SQL spells it */
    char *catalog, *table;
    struct table_facts facts;
    bool known;    /* the facts are StarRocks' word, however old */
    bool pending;  /* a reader has it or will take it */
    bool outdated; /* the definition may have changed since it was asked for */
    int64_t asked_at, expires_at;
};

struct table_cache {
    struct workers *readers;
    GMutex lock;
    bool stopping;
    struct lru *entries; /* by key */
    GQueue waiters;
    int64_t warned_at;
};

void table_name_add(struct buf *sql, struct table_name name)
{
    if (name.catalog) {
        connection_add_name(sql, name.catalog);
        buf_addc(sql, '.');
    }
    connection_add_name(sql, name.database);
    buf_addc(sql, '.');
    connection_add_name(sql, name.table);
}

static void entry_clear(void *arg)
{
    struct entry *entry = arg;

    g_free(entry->key);
    g_free(entry->catalog);
    g_free(entry->table);
}

static void entry_unref(void *entry)
{
    g_atomic_rc_box_release_full(entry, entry_clear);
}

static bool is_external(const char *catalog)
{
    return catalog && strcmp(catalog, "default_catalog") != 0;
}

static struct table_facts first_guess(const char *catalog, const char *table)
{
    return table_facts_of_catalog(is_external(catalog) ? NULL : "Internal", table);
}

static bool read_catalog(struct connection *connection, const struct entry *entry,
                         struct table_facts *facts, struct error *err)
{
    rows_auto_t *rows = connection_query(connection, "SHOW CATALOGS", timeout, err);
    const char *type = NULL;

    for (size_t i = 0; rows && i < rows_count(rows) && !type; i++)
        if (g_strcmp0(rows_get(rows, i, "Catalog"), entry->catalog) == 0)
            type = rows_get(rows, i, "Type");
    *facts = table_facts_of_catalog(type, entry->table);
    return rows;
}

static bool read_definition(struct connection *connection, const struct entry *entry,
                            struct table_facts *facts, struct error *err)
{
    g_autofree char *sql = g_strconcat("SHOW CREATE TABLE ", entry->key, NULL);
    rows_auto_t *rows = connection_query(connection, sql, timeout, err);

    if (rows && rows_count(rows) && rows_at(rows, 0, 1))
        table_facts_read_definition(facts, rows_at(rows, 0, 1));
    return rows;
}

/* A name that a user has mistyped is no news for the operator. */
static void warn(struct connection *connection, const struct entry *entry, const struct error *err)
{
    unsigned code = connection_refusal(connection);
    int64_t now = clock_steady_us(), *last = &entry->cache->warned_at;

    if (code == ER_UNKNOWN_CATALOG || code == ER_UNKNOWN_DATABASE || code == ER_UNKNOWN_TABLE ||
        code == ER_NO_SUCH_TABLE || strstr(err->text, " is not found") || entry->cache->stopping ||
        (*last && now - *last < warning_interval))
        return;
    *last = now;
    log_event(LOG_LEVEL_WARNING,
              "the guards cannot read a table's definition; starrocks.user needs SELECT on it",
              LOG_TEXT("table", entry->key), LOG_TEXT("cause", err->text));
}

static void look_up(void *arg, struct connection *connection)
{
    struct entry *entry = arg;
    struct table_cache *cache = entry->cache;
    struct table_facts facts = first_guess(entry->catalog, entry->table);
    struct error err;

    g_mutex_lock(&cache->lock);
    entry->outdated = false;
    g_mutex_unlock(&cache->lock);
    bool ok = !is_external(entry->catalog) || read_catalog(connection, entry, &facts, &err);
    g_mutex_lock(&cache->lock);
    if (!entry->known)
        entry->facts = facts;
    g_mutex_unlock(&cache->lock);
    ok = ok && read_definition(connection, entry, &facts, &err);
    g_mutex_lock(&cache->lock);

    if (ok)
        entry->facts = facts;
    else
        warn(connection, entry, &err);
    entry->known = (entry->known || ok) && !entry->outdated;
    entry->expires_at = entry->outdated ? 0 : clock_steady_us() + (ok ? lifetime : retry_after);
    entry->pending = false;
    for (GList *node; (node = g_queue_pop_head_link(&cache->waiters));) {
        struct table_waiter *waiter = node->data;
        node->data = NULL;
        waiter->wake(waiter->arg);
    }
    g_mutex_unlock(&cache->lock);
}

struct table_cache *table_cache_start(const struct connection_config *config, struct error *err)
{
    struct table_cache *cache = g_new0(struct table_cache, 1);

    g_mutex_init(&cache->lock);
    cache->entries = lru_new(TABLE_CACHE_MAX_TABLES, entry_unref);
    cache->readers = workers_start(config, READERS, READERS + TABLE_CACHE_MAX_PENDING, NULL, NULL);
    if (!cache->readers) {
        error_set(err, "cannot start the guards: out of threads or file descriptors");
        table_cache_stop(cache);
        return NULL;
    }
    table_cache_reconnect(cache, config);
    return cache;
}

void table_cache_reconnect(struct table_cache *cache, const struct connection_config *config)
{
    workers_reconfigure(cache->readers, config);
}

void table_cache_stop(struct table_cache *cache)
{
    if (!cache)
        return;
    g_mutex_lock(&cache->lock);
    cache->stopping = true;
    g_mutex_unlock(&cache->lock);
    workers_stop(cache->readers);
    lru_free(cache->entries);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}

static struct entry *add(struct table_cache *cache, const char *key, struct table_name name)
{
    struct entry *entry = g_atomic_rc_box_new(struct entry);

    *entry = (struct entry){.cache = cache,
                            .key = g_strdup(key),
                            .catalog = g_strdup(name.catalog),
                            .table = g_strdup(name.table),
                            .facts = first_guess(name.catalog, name.table)};
    lru_put(cache->entries, entry->key, strlen(key), entry, 1);
    return entry;
}

bool table_cache_get(struct table_cache *cache, struct table_name name, struct table_facts *facts,
                     struct table_waiter *waiter)
{
    buf_auto_t key = {.limit = MAX_SQL};
    int64_t now = clock_steady_us();

    table_name_add(&key, name);
    if (key.failed) {
        *facts = first_guess(name.catalog, name.table);
        return true;
    }
    g_mutex_lock(&cache->lock);
    struct entry *entry = lru_get(cache->entries, key.data, key.len);
    if (!entry)
        entry = add(cache, key.data, name);
    if (!entry->pending && now >= entry->expires_at) {
        struct job *job = workers_submit(cache->readers, entry->key, look_up,
                                         g_atomic_rc_box_acquire(entry), entry_unref);
        entry->pending = job;
        entry->asked_at = now;
        job_release(job);
    }
    bool settled = entry->known || !entry->pending ||
                   now - entry->asked_at >= TABLE_CACHE_PATIENCE_MS * US_PER_MS;
    if (!settled && waiter && !waiter->node.data) {
        waiter->node.data = waiter;
        g_queue_push_tail_link(&cache->waiters, &waiter->node);
    }
    *facts = entry->facts;
    g_mutex_unlock(&cache->lock);
    return settled;
}

void table_cache_stop_waiting(struct table_cache *cache, struct table_waiter *waiter)
{
    g_mutex_lock(&cache->lock);
    if (waiter->node.data)
        g_queue_unlink(&cache->waiters, &waiter->node);
    waiter->node.data = NULL;
    g_mutex_unlock(&cache->lock);
}

void table_cache_forget(struct table_cache *cache, struct table_name name)
{
    buf_auto_t key = {.limit = MAX_SQL};

    table_name_add(&key, name);
    g_mutex_lock(&cache->lock);
    struct entry *entry = key.failed ? NULL : lru_peek(cache->entries, key.data, key.len);
    if (entry) {
        entry->known = false;
        entry->outdated = true;
        entry->expires_at = 0;
    }
    g_mutex_unlock(&cache->lock);
}

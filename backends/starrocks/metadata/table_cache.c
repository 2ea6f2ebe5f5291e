#include "backends/starrocks/metadata/table_cache.h"

#include "backends/starrocks/metadata/workers.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/lru.h"

#include <string.h>

enum {
    READERS = 3,      /* of each kind */
    LANES = 2,        /* the readers that one user can occupy */
    UNCHANGED = 1,    /* a time before any change that turnout knows of */
    MAX_LACKING = 16, /* of one pass, so that a text with many names holds up no other */
    MAX_SQL = 8 * STATEMENT_MAX_NAME,
    VIEW_WEIGHT = 4,
    BYTES_PER_WEIGHT = 1024,
};

static const int64_t retry_after = 5 * US_PER_SECOND, timeout = 30 * US_PER_SECOND,
                     patience = TABLE_CACHE_PATIENCE_MS * US_PER_MS,
                     warning_interval = US_PER_MINUTE;

/* A name in use is read again in the background after its lifetime. */
static const int64_t lifetime = 5 * US_PER_SECOND, external_table_lifetime = 5 * US_PER_MINUTE;

enum outcome {
    ANSWERED,
    REFUSED,
    UNREACHED,
};

/* Counted: the cache and a reader can each hold it. Times are steady ones. */
struct entry {
    struct table_cache *cache;
    char *key;                 /* its name, as StarRocks spells it */
    struct statement_use name; /* owns the three parts */
    struct table_facts facts;
    struct definition definition;
    bool known;           /* the facts are StarRocks' word, however old */
    enum outcome outcome; /* of the last reading */
    int64_t read_at;      /* that reading saw every change made before this */
    int64_t changed_at, expires_at;

    enum {
        IDLE,
        QUEUED,
        READING
    } state;
    int64_t asked_at, wanted; /* the second is the latest read_at that anybody needs */
    GQueue waiters;
};

/* One user's pending look-ups, of one kind. It exists while there are any. */
struct asker {
    char *user;
    GHashTable *queued; /* the set of entries for which it has a request waiting */
    unsigned load[LANES];
};

/* Several users can each have one for an entry. The first whose turn comes reads it. */
struct request {
    struct entry *entry;
    struct asker *asker;
    size_t lane;
};

struct table_cache {
    struct workers *readers[2]; /* the second has external catalogs, whose metastores can be slow */
    GHashTable *askers[2];      /* by user */
    GMutex lock;
    bool stopping;
    struct lru *entries; /* by key */
    int64_t warned_at;
};

/* What a reader has found. */
struct reading {
    struct table_facts facts;
    struct definition definition;
    struct definition_source source;
    int64_t read_at;
    struct error err;
};

void table_name_add(struct buf *sql, const struct statement_use *use, bool mysql)
{
    if (!mysql) {
        connection_add_name(sql, use->catalog);
        buf_addc(sql, '.');
    }
    connection_add_name(sql, use->database);
    buf_addc(sql, '.');
    connection_add_name(sql, use->table);
}

static void entry_clear(void *arg)
{
    struct entry *entry = arg;

    definition_clear(&entry->definition);
    g_free(entry->key);
    g_free((char *)entry->name.catalog);
    g_free((char *)entry->name.database);
    g_free((char *)entry->name.table);
}

static void entry_unref(void *entry)
{
    g_atomic_rc_box_release_full(entry, entry_clear);
}

static bool is_external(const struct entry *entry)
{
    return definition_is_external(entry->name.catalog);
}

static struct table_facts first_guess(const struct statement_use *use)
{
    return table_facts_of_catalog(definition_is_external(use->catalog) ? NULL : "Internal",
                                  use->table);
}

static bool read_catalog(struct connection *connection, struct entry *entry, struct reading *r)
{
    rows_auto_t *rows = connection_query(connection, "SHOW CATALOGS", timeout, &r->err);
    const char *type = NULL;

    for (size_t i = 0; rows && i < rows_count(rows) && !type; i++)
        if (g_strcmp0(rows_get(rows, i, "Catalog"), entry->name.catalog) == 0)
            type = rows_get(rows, i, "Type");
    r->facts = table_facts_of_catalog(type, entry->name.table);
    r->source.hive =
        type && (!g_ascii_strcasecmp(type, "hive") || !g_ascii_strcasecmp(type, "unified"));
    g_mutex_lock(&entry->cache->lock);
    if (!entry->known)
        entry->facts = r->facts;
    g_mutex_unlock(&entry->cache->lock);
    return rows;
}

static bool read_definition(struct connection *connection, const struct entry *entry,
                            struct reading *r)
{
    buf_auto_t sql = {.limit = 2 * (size_t)MAX_SQL};

    buf_adds(&sql, "SHOW CREATE TABLE ");
    table_name_add(&sql, &entry->name, r->source.mysql);
    /* A reading that has no change to catch up with does not depend on the leader. */
    rows_auto_t *rows =
        r->read_at == UNCHANGED
            ? connection_query(connection, buf_text(&sql), timeout, &r->err)
            : connection_query_since(connection, buf_text(&sql), &r->read_at, timeout, &r->err);
    const char *text = rows ? rows_at(rows, 0, 1) : NULL;

    if (!rows)
        r->definition = definition_of_error(connection_refusal(connection), r->err.text);
    else if (text)
        r->definition = definition_read(text, strlen(text), r->source);
    if (text && r->definition.kind != DEFINITION_VIEW)
        table_facts_read_definition(&r->facts, text);
    else if (text)
        r->facts = (struct table_facts){0}; /* the guards meet what lies beneath it */
    return rows;
}

static void warn(const struct entry *entry, const struct error *err)
{
    int64_t now = clock_steady_us(), *last = &entry->cache->warned_at;

    if (entry->cache->stopping || (*last && now - *last < warning_interval))
        return;
    *last = now;
    log_event(LOG_LEVEL_WARNING,
              "cannot read the definition of a table or view; starrocks.user needs SELECT on it",
              LOG_TEXT("table", entry->key), LOG_TEXT("cause", err->text));
}

/* A view takes the room of several tables. */
static void weigh(struct entry *entry)
{
    struct lru *entries = entry->cache->entries;
    const struct definition_view *view = entry->definition.view;
    size_t len = strlen(entry->key);

    if (lru_peek(entries, entry->key, len) == entry)
        lru_put(entries, entry->key, len, lru_take(entries, entry->key, len),
                view ? VIEW_WEIGHT + strlen(view->text) / BYTES_PER_WEIGHT : 1);
}

/* Called, and returns, with the lock held. */
static void look_up(struct entry *entry, struct connection *connection)
{
    struct table_cache *cache = entry->cache;
    struct reading r = {.facts = first_guess(&entry->name),
                        .source.place = {entry->name.catalog, entry->name.database}};

    entry->state = READING;
    r.read_at = entry->wanted;
    g_mutex_unlock(&cache->lock);
    bool ok = connection_open(connection, &r.err);
    r.source.mysql = !connection_is_starrocks(connection);
    ok = ok && (!is_external(entry) || read_catalog(connection, entry, &r)) &&
         read_definition(connection, entry, &r);

    g_mutex_lock(&cache->lock);
    entry->outcome = ok || r.definition.kind == DEFINITION_MISSING ? ANSWERED
                     : connection_was_refused(connection)          ? REFUSED
                                                                   : UNREACHED;
    if (entry->outcome != ANSWERED)
        warn(entry, &r.err);
    if (entry->outcome != UNREACHED) {
        definition_clear(&entry->definition);
        entry->definition = r.definition;
        weigh(entry);
    }
    if (ok)
        entry->facts = r.facts;
    entry->known |= ok;
    entry->read_at = r.read_at;
    bool lasts = is_external(entry) && r.definition.kind == DEFINITION_TABLE;
    entry->expires_at = clock_steady_us() + (!ok     ? retry_after
                                             : lasts ? external_table_lifetime
                                                     : lifetime);
    entry->state = IDLE;
    for (GList *node; (node = g_queue_pop_head_link(&entry->waiters));) {
        struct table_waiter *waiter = node->data;
        waiter->queue = NULL;
        waiter->wake(waiter->arg);
    }
}

static void free_asker(void *arg)
{
    struct asker *asker = arg;

    g_hash_table_unref(asker->queued);
    g_free(asker->user);
    g_free(asker);
}

static void free_request(void *arg)
{
    struct request *request = arg;

    entry_unref(request->entry);
    g_free(request);
}

static void drop_if_idle(GHashTable *askers, const struct asker *asker)
{
    if (!asker->load[0] && !asker->load[1])
        g_hash_table_remove(askers, asker->user);
}

static void serve(void *arg, struct connection *connection)
{
    const struct request *request = arg;
    struct entry *entry = request->entry;
    struct table_cache *cache = entry->cache;

    g_mutex_lock(&cache->lock);
    g_hash_table_remove(request->asker->queued, entry);
    if (entry->state == QUEUED)
        look_up(entry, connection);
    request->asker->load[request->lane]--;
    drop_if_idle(cache->askers[is_external(entry)], request->asker);
    g_mutex_unlock(&cache->lock);
}

/* Queues the entry in the shorter of the user's lanes. False if there is no room. */
static bool submit(struct entry *entry, struct asker *asker)
{
    if (g_hash_table_size(asker->queued) >= TABLE_CACHE_MAX_PENDING)
        return false;
    size_t lane = asker->load[1] < asker->load[0];
    g_autofree char *name = g_strdup_printf("%zu %s", lane, asker->user);
    struct request request = {g_atomic_rc_box_acquire(entry), asker, lane};
    struct job *job = workers_submit(entry->cache->readers[is_external(entry)], name, serve,
                                     g_memdup2(&request, sizeof request), free_request);

    if (!job)
        return false;
    job_release(job);
    asker->load[lane]++;
    g_hash_table_add(asker->queued, entry);
    return true;
}

/* Has the entry read no later than in this user's turn. */
static void ask(struct entry *entry, const char *user, int64_t now)
{
    GHashTable *askers = entry->cache->askers[is_external(entry)];
    struct asker *asker = g_hash_table_lookup(askers, user);

    if (!asker) {
        asker = g_new(struct asker, 1);
        *asker = (struct asker){.user = g_strdup(user), .queued = g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(askers, asker->user, asker);
    }
    if (g_hash_table_contains(asker->queued, entry) ? entry->state == IDLE : submit(entry, asker)) {
        entry->state = QUEUED;
        entry->asked_at = now;
    }
    drop_if_idle(askers, asker);
}

struct table_cache *table_cache_start(const struct connection_config *config, struct error *err)
{
    struct table_cache *cache = g_new0(struct table_cache, 1);

    g_mutex_init(&cache->lock);
    cache->entries = lru_new(TABLE_CACHE_MAX_TABLES, entry_unref);
    for (size_t i = 0; i < COUNT_OF(cache->readers); i++) {
        cache->askers[i] = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_asker);
        cache->readers[i] =
            workers_start(config, READERS, (size_t)LANES * TABLE_CACHE_MAX_USERS, NULL, NULL);
        if (!cache->readers[i]) {
            error_set(err, "cannot start the guards: out of threads or file descriptors");
            table_cache_stop(cache);
            return NULL;
        }
    }
    table_cache_reconnect(cache, config);
    return cache;
}

void table_cache_reconnect(struct table_cache *cache, const struct connection_config *config)
{
    for (size_t i = 0; i < COUNT_OF(cache->readers); i++)
        workers_reconfigure(cache->readers[i], config);
}

void table_cache_stop(struct table_cache *cache)
{
    if (!cache)
        return;
    g_mutex_lock(&cache->lock);
    cache->stopping = true;
    g_mutex_unlock(&cache->lock);
    for (size_t i = 0; i < COUNT_OF(cache->readers); i++) {
        workers_stop(cache->readers[i]);
        g_clear_pointer(&cache->askers[i], g_hash_table_unref);
    }
    lru_free(cache->entries);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}

/* Takes the lock, even if it returns NULL. */
static struct entry *lock_entry(struct table_cache *cache, const struct statement_use *use,
                                bool create)
{
    buf_auto_t key = {.limit = MAX_SQL};

    table_name_add(&key, use, false);
    g_mutex_lock(&cache->lock);
    struct entry *entry = key.failed ? NULL : lru_get(cache->entries, key.data, key.len);
    if (entry || key.failed || !create)
        return entry;
    entry = g_atomic_rc_box_new(struct entry);
    *entry = (struct entry){.cache = cache,
                            .key = g_strdup(key.data),
                            .name = {.catalog = g_strdup(use->catalog),
                                     .database = g_strdup(use->database),
                                     .table = g_strdup(use->table)},
                            .facts = first_guess(use),
                            .changed_at = UNCHANGED};
    lru_put(cache->entries, entry->key, key.len, entry, 1);
    return entry;
}

/* Has the name read, if its last reading is from before `needed` or has expired. Returns whether a
 * reading is under way that is still worth waiting for. */
static bool refresh(struct entry *entry, const char *user, int64_t needed)
{
    int64_t now = clock_steady_us();
    bool stale = entry->read_at < needed && entry->outcome != UNREACHED;

    if (entry->state == IDLE)
        entry->wanted = needed;
    if (entry->state != READING && (stale || now >= entry->expires_at))
        ask(entry, user ? user : "", now);
    entry->wanted = MAX(entry->wanted, needed);
    return entry->state != IDLE && now - entry->asked_at < patience;
}

static void enlist(struct entry *entry, struct table_waiter *waiter)
{
    if (!waiter || waiter->queue)
        return;
    waiter->node.data = waiter;
    waiter->queue = &entry->waiters;
    g_queue_push_tail_link(waiter->queue, &waiter->node);
}

bool table_cache_get(struct table_cache *cache, const char *user, const struct statement_use *use,
                     struct table_facts *facts, struct table_waiter *waiter)
{
    struct entry *entry = lock_entry(cache, use, true);
    bool waits =
        entry && refresh(entry, user, entry->changed_at) && entry->read_at < entry->changed_at;

    if (waits)
        enlist(entry, waiter);
    *facts = entry ? entry->facts : first_guess(use);
    g_mutex_unlock(&cache->lock);
    return !waits;
}

struct definition table_cache_define(void *arg, const struct statement_use *use)
{
    struct table_pass *pass = arg;
    bool may_ask = pass->lacking < MAX_LACKING;
    struct entry *entry = lock_entry(pass->cache, use, may_ask);
    struct definition definition = {0};

    if (entry) {
        int64_t needed = pass->exact ? MAX(entry->changed_at, pass->since) : entry->changed_at;
        bool current = entry->read_at >= needed;
        bool coming = may_ask && refresh(entry, pass->user, needed) && !current;
        pass->lacking += coming;
        if (coming && !pass->impatient)
            enlist(entry, pass->waiter);
        /* While the pass waits, an old definition lets the names beneath it be read meanwhile. */
        if (!pass->exact || table_pass_waits(pass) || (current && entry->outcome == ANSWERED))
            definition = definition_copy(entry->definition);
    }
    g_mutex_unlock(&pass->cache->lock);
    return definition;
}

void table_cache_stop_waiting(struct table_cache *cache, struct table_waiter *waiter)
{
    g_mutex_lock(&cache->lock);
    if (waiter->queue)
        g_queue_unlink(waiter->queue, &waiter->node);
    waiter->queue = NULL;
    g_mutex_unlock(&cache->lock);
}

static void wake_thread(void *queue)
{
    g_async_queue_push(queue, queue);
}

void table_cache_expand(struct table_pass pass, const struct statement *statement, int64_t deadline,
                        struct expansion *expansion)
{
    g_autoptr(GAsyncQueue) woken = g_async_queue_new();
    struct table_waiter waiter = {.wake = wake_thread, .arg = woken};

    for (pass.waiter = &waiter;; g_async_queue_timeout_pop(woken, (guint64)patience / 4)) {
        pass.lacking = 0;
        pass.impatient = clock_steady_us() >= deadline;
        expansion_make(expansion, &(struct expansion_request){.statement = statement,
                                                              .look_up = table_cache_define,
                                                              .arg = &pass});
        if (!table_pass_waits(&pass))
            break;
    }
    table_cache_stop_waiting(pass.cache, &waiter);
}

void table_cache_forget(struct table_cache *cache, const struct statement_use *use)
{
    struct entry *entry = lock_entry(cache, use, false);

    if (entry) {
        entry->changed_at = clock_steady_us();
        entry->expires_at = 0;
    }
    g_mutex_unlock(&cache->lock);
}

#include "backends/starrocks/freshness/versions.h"

#include "backends/starrocks/metadata/workers.h"
#include "common/lru.h"

#include <stdatomic.h>
#include <string.h>

enum {
    READERS = 8,
    MAX_TABLES = 10000, /* past that, the least recently used are forgotten */
    /* Listing this many takes about as long as reading the journal's id. */
    MANY_PARTITIONS = 200,
    /* In a busy cluster the id always moves. Once it has done so this often in a row, it is read
     * for only two of every JOURNAL_CYCLE readings. */
    JOURNAL_MOVES = 4,
    JOURNAL_CYCLE = 16,
};

/* Counted: the cache has a reference, and so has each job. */
struct table {
    struct versions *versions;
    char *key;
    struct table_name name;

    /* Under the lock. */
    struct versions_reading last;
    int64_t reading_since; /* when the latest reading began, though it may not have ended */
    bool queued;           /* a later one waits for its turn */
    int64_t awaited_since; /* while one runs or waits, when the last ended or the first was asked */
    bool slow;             /* the last took too long */
    GQueue waiters;        /* only while a reading runs or waits */

    /* For the one job that runs. */
    int64_t journal;   /* the journal's id just before last.version was read; 0 if unknown */
    unsigned listings; /* since the journal last spared one */
};

struct versions {
    struct workers *readers;
    GMutex lock;
    struct lru *tables;
    _Atomic uint64_t count;
};

static void clear_table(void *data)
{
    struct table *table = data;

    table_version_unref(table->last.version);
    g_free((char *)table->name.catalog);
    g_free((char *)table->name.database);
    g_free((char *)table->name.table);
    g_free(table->key);
}

static void unref_table(void *table)
{
    g_atomic_rc_box_release_full(table, clear_table);
}

/* StarRocks writes its journal and changes a table under one lock, for which a list of the
 * partitions waits. So while the journal stands still, the list is still true. */
static struct table_version *read_version(struct table *table, struct connection *conn,
                                          struct error *err)
{
    struct table_version *known = table->last.version;
    bool large =
        known && !known->source.external && known->source.partition_count > MANY_PARTITIONS;
    bool busy = table->listings >= JOURNAL_MOVES && table->listings % JOURNAL_CYCLE > 1;
    int64_t journal = large && !busy ? table_version_read_journal(conn) : 0;

    if (journal && journal == table->journal) {
        table->listings = 0;
        return table_version_ref(known);
    }
    table->listings += large;
    table->journal = journal;
    return table_version_read(conn, table->name, g_str_equal(table->name.catalog, DEFAULT_CATALOG),
                              err);
}

static void run_reading(void *data, struct connection *conn)
{
    struct table *table = data;
    struct versions *versions = table->versions;
    struct versions_reading reading = {0};

    g_mutex_lock(&versions->lock);
    table->queued = false;
    table->reading_since = reading.began_at = clock_steady_us();
    g_mutex_unlock(&versions->lock);
    reading.version = read_version(table, conn, &reading.err);
    versions->count++;

    g_mutex_lock(&versions->lock);
    struct table_version *old = table->last.version;
    int64_t now = clock_steady_us();
    table->last = reading;
    table->slow = now - reading.began_at > VERSIONS_PATIENCE;
    table->awaited_since = table->queued ? now : 0;
    for (GList *link; (link = g_queue_pop_head_link(&table->waiters));) {
        struct versions_waiter *waiter = link->data;
        waiter->queue = NULL;
        waiter->wake(waiter->arg);
    }
    g_mutex_unlock(&versions->lock);
    table_version_unref(old);
}

struct versions *versions_start(const struct connection_config *config)
{
    struct versions *versions = g_new0(struct versions, 1);

    g_mutex_init(&versions->lock);
    versions->tables = lru_new(MAX_TABLES, unref_table);
    versions->readers = workers_start(config, READERS, MAX_TABLES, NULL, NULL);
    if (!versions->readers)
        g_clear_pointer(&versions, versions_stop);
    return versions;
}

void versions_stop(struct versions *versions)
{
    if (!versions)
        return;
    workers_stop(versions->readers);
    lru_free(versions->tables);
    g_mutex_clear(&versions->lock);
    g_free(versions);
}

void versions_reconnect(struct versions *versions, const struct connection_config *config)
{
    workers_reconfigure(versions->readers, config);
}

static struct table *find_table(struct versions *versions, const struct source_table *source)
{
    g_autofree char *key = source_table_key(source);
    struct table *table = lru_get(versions->tables, key, strlen(key));

    if (table)
        return table;
    table = g_atomic_rc_box_new0(struct table);
    table->versions = versions;
    table->key = g_steal_pointer(&key);
    table->name = (struct table_name){g_strdup(source->catalog), g_strdup(source->database),
                                      g_strdup(source->name)};
    lru_put(versions->tables, table->key, strlen(table->key), table, 1);
    return table;
}

static void leave(struct versions_waiter *waiter)
{
    if (waiter->queue)
        g_queue_unlink(g_steal_pointer(&waiter->queue), &waiter->link);
}

/* Returns why the reading is not worth waiting for, or NULL. */
static const char *await_reading(struct table *table, struct versions_question question)
{
    bool running = table->reading_since > table->last.began_at;
    int64_t now = clock_steady_us();

    if (!table->queued && !(running && table->reading_since >= question.since)) {
        struct job *job = workers_submit(table->versions->readers, table->key, run_reading,
                                         g_atomic_rc_box_acquire(table), unref_table);
        if (!job)
            return "too many tables wait to be read";
        table->queued = true;
        job_release(job);
    }
    if (!table->awaited_since)
        table->awaited_since = now;
    if (table->slow || now - table->awaited_since > VERSIONS_PATIENCE)
        return "StarRocks is too slow to give the versions";
    if (question.waiter) {
        leave(question.waiter);
        question.waiter->link = (GList){.data = question.waiter};
        question.waiter->queue = &table->waiters;
        g_queue_push_tail_link(&table->waiters, &question.waiter->link);
    }
    return NULL;
}

bool versions_get(struct versions *versions, struct versions_question question,
                  struct versions_reading *reading)
{
    g_mutex_lock(&versions->lock);
    struct table *table = find_table(versions, question.table);
    const struct versions_reading *last = &table->last;
    bool known = last->began_at &&
                 last->began_at >= (last->version ? question.since : question.failed_since);

    const char *trouble = known ? NULL : await_reading(table, question);
    if (known) {
        *reading = *last;
        reading->version = last->version ? table_version_ref(last->version) : NULL;
    } else if (trouble) {
        *reading = (struct versions_reading){0};
        error_set(&reading->err, "%s", trouble);
    }
    g_mutex_unlock(&versions->lock);
    return known || trouble;
}

void versions_stop_waiting(struct versions *versions, struct versions_waiter *waiter)
{
    g_mutex_lock(&versions->lock);
    leave(waiter);
    g_mutex_unlock(&versions->lock);
}

uint64_t versions_count(struct versions *versions)
{
    return versions->count;
}

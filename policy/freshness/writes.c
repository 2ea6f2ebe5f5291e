#include "policy/freshness/writes.h"

#include "common/clock.h"
#include "common/lru.h"

#include <glib.h>
#include <pthread.h>

struct entry {
    struct writes *writes;
    char *name;
    unsigned holders;
    bool watched;
    int64_t ended_at;
};

struct writes {
    pthread_mutex_t lock;
    GHashTable *entries;
    struct lru *idle;     /* the entries that have no holder and are not watched */
    struct entry unknown; /* writes that may have gone to any table */
    struct entry any;     /* all writes */
    int64_t forgotten_at; /* the newest end among the entries that were dropped */
    void (*settled)(void *context);
    void *context;
};

struct writes_held {
    struct entry *entries[WRITES_MAX_HELD];
    size_t count;
    bool unknown;
};

static guint hash_name(const void *key)
{
    guint hash = 0;

    for (const char *c = key; *c; c++)
        hash = hash * 31 + (unsigned char)g_ascii_tolower(*c);
    return hash;
}

static gboolean same_name(const void *a, const void *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

static void free_entry(void *data)
{
    struct entry *entry = data;
    g_free(entry->name);
    g_free(entry);
}

static void forget(void *data)
{
    struct entry *entry = data;

    entry->writes->forgotten_at = entry->ended_at;
    g_hash_table_remove(entry->writes->entries, entry->name);
}

struct writes *writes_new(void)
{
    struct writes *writes = g_new0(struct writes, 1);

    pthread_mutex_init(&writes->lock, NULL);
    writes->entries = g_hash_table_new_full(hash_name, same_name, NULL, free_entry);
    writes->idle = lru_new(WRITES_MAX_TABLES, forget);
    return writes;
}

void writes_free(struct writes *writes)
{
    if (!writes)
        return;
    lru_free(writes->idle);
    g_hash_table_unref(writes->entries);
    pthread_mutex_destroy(&writes->lock);
    g_free(writes);
}

/* Finds or makes an entry, which the caller then holds or watches. */
static struct entry *claim(struct writes *writes, const char *name)
{
    struct entry *entry = g_hash_table_lookup(writes->entries, name);

    if (!entry) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){writes, g_strdup(name), .ended_at = writes->forgotten_at};
        g_hash_table_insert(writes->entries, entry->name, entry);
    }
    lru_take(writes->idle, entry->name, strlen(entry->name));
    return entry;
}

static void hold(struct writes *writes, struct writes_held **holder, const char *table)
{
    struct writes_held *held = *holder;

    for (size_t i = 0; held && table && i < held->count; i++)
        if (same_name(held->entries[i]->name, table))
            return;

    pthread_mutex_lock(&writes->lock);
    if (!held) {
        held = *holder = g_new0(struct writes_held, 1);
        writes->any.holders++;
    }
    if (table && held->count < WRITES_MAX_HELD) {
        struct entry *entry = held->entries[held->count++] = claim(writes, table);
        entry->holders++;
    } else if (!held->unknown) {
        held->unknown = true;
        writes->unknown.holders++;
    }
    pthread_mutex_unlock(&writes->lock);
}

void writes_note(struct writes *writes, struct writes_held **held,
                 const struct statement *statement)
{
    if (!statement || statement->effects & STATEMENT_WRITES_ANY)
        hold(writes, held, NULL);
    for (size_t i = 0;
         statement && statement->effects & STATEMENT_WRITES && i < statement->use_count; i++)
        if (statement->uses[i].written)
            hold(writes, held, statement->uses[i].table);
}

static void release(struct entry *entry, int64_t now)
{
    entry->holders--;
    entry->ended_at = now;
}

void writes_settle(struct writes *writes, struct writes_held **held)
{
    if (!*held)
        return;

    pthread_mutex_lock(&writes->lock);
    int64_t now = clock_steady_us();
    release(&writes->any, now);
    if ((*held)->unknown)
        release(&writes->unknown, now);
    for (size_t i = 0; i < (*held)->count; i++) {
        struct entry *entry = (*held)->entries[i];
        release(entry, now);
        if (!entry->holders && !entry->watched)
            lru_put(writes->idle, entry->name, strlen(entry->name), entry, 1);
    }
    if (writes->settled)
        writes->settled(writes->context);
    pthread_mutex_unlock(&writes->lock);
    g_clear_pointer(held, g_free);
}

struct writes_status writes_status(const struct writes *writes, const char *catalog,
                                   const char *database, const char *table)
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&writes->lock;
    (void)catalog;
    (void)database;

    pthread_mutex_lock(lock);
    const struct entry *entry = table ? g_hash_table_lookup(writes->entries, table) : &writes->any;
    struct writes_status status = {
        .active = writes->unknown.holders || (entry && entry->holders),
        .ended_at = MAX(writes->unknown.ended_at, entry ? entry->ended_at : writes->forgotten_at),
    };
    pthread_mutex_unlock(lock);
    return status;
}

void writes_watch(struct writes *writes, const char *catalog, const char *database,
                  const char *table)
{
    (void)catalog;
    (void)database;
    pthread_mutex_lock(&writes->lock);
    claim(writes, table)->watched = true;
    pthread_mutex_unlock(&writes->lock);
}

void writes_listen(struct writes *writes, void (*settled)(void *context), void *context)
{
    pthread_mutex_lock(&writes->lock);
    writes->settled = settled;
    writes->context = context;
    pthread_mutex_unlock(&writes->lock);
}

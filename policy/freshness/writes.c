#include "policy/freshness/writes.h"

#include "common/clock.h"
#include "common/lru.h"

#include <glib.h>
#include <pthread.h>

/* A NULL part stands for every name. */
struct name {
    const char *catalog, *database, *table;
};

enum {
    NAME_FORMS = 8, /* a name with each choice of its parts left out */
};

struct entry {
    struct name name;
    struct writes *writes;
    unsigned holders;
    bool watched;
    int64_t ended_at;
};

struct writes {
    pthread_mutex_t lock;
    GHashTable *entries;
    struct lru *idle;     /* the entries that have no holder and are not watched */
    struct entry any;     /* all writes */
    int64_t forgotten_at; /* the newest end among the entries that were dropped */
    void (*notify)(void *context);
    void *context;
};

struct writes_held {
    struct entry *entries[WRITES_MAX_HELD + 1]; /* the one past the limit is for every table */
    size_t count;
    size_t earlier; /* how many there were before the last statement */
};

static guint hash_part(guint hash, const char *part)
{
    for (const char *c = part; c && *c; c++)
        hash = hash * 31 + (unsigned char)g_ascii_tolower(*c);
    return hash * 31;
}

static guint hash_name(const void *key)
{
    const struct name *name = key;

    return hash_part(hash_part(hash_part(0, name->catalog), name->database), name->table);
}

static bool same_part(const char *a, const char *b)
{
    return a && b ? g_ascii_strcasecmp(a, b) == 0 : a == b;
}

static gboolean same_name(const void *first, const void *second)
{
    const struct name *a = first, *b = second;

    return same_part(a->table, b->table) && same_part(a->database, b->database) &&
           same_part(a->catalog, b->catalog);
}

static struct name form_of(struct name name, unsigned form)
{
    return (struct name){form & 1 ? NULL : name.catalog, form & 2 ? NULL : name.database,
                         form & 4 ? NULL : name.table};
}

static void free_entry(void *data)
{
    struct entry *entry = data;

    g_free((char *)entry->name.catalog);
    g_free((char *)entry->name.database);
    g_free((char *)entry->name.table);
    g_free(entry);
}

static void forget(void *data)
{
    struct entry *entry = data;

    entry->writes->forgotten_at = MAX(entry->writes->forgotten_at, entry->ended_at);
    g_hash_table_remove(entry->writes->entries, &entry->name);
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
static struct entry *claim(struct writes *writes, struct name name)
{
    struct entry *entry = g_hash_table_lookup(writes->entries, &name);

    if (!entry) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){
            .name = {g_strdup(name.catalog), g_strdup(name.database), g_strdup(name.table)},
            .writes = writes,
            .ended_at = writes->forgotten_at,
        };
        g_hash_table_insert(writes->entries, &entry->name, entry);
    }
    lru_take(writes->idle, &entry->name, sizeof entry->name);
    return entry;
}

static void hold(struct writes *writes, struct writes_held **holder, struct name name)
{
    struct writes_held *held = *holder;

    if (held && held->count > WRITES_MAX_HELD)
        return;
    for (size_t i = 0; held && i < held->count; i++)
        if (same_name(&held->entries[i]->name, &name))
            return;

    pthread_mutex_lock(&writes->lock);
    if (!held) {
        held = *holder = g_new0(struct writes_held, 1);
        writes->any.holders++;
    }
    struct entry *entry = claim(writes, held->count < WRITES_MAX_HELD ? name : (struct name){0});
    held->entries[held->count++] = entry;
    if (!entry->holders++ && writes->notify)
        writes->notify(writes->context);
    pthread_mutex_unlock(&writes->lock);
}

/* A server may fold or convert letters outside ASCII. */
static const char *part_if(bool sure, const char *part)
{
    return sure && part && *part && g_str_is_ascii(part) ? part : NULL;
}

void writes_note(struct writes *writes, struct writes_held **held,
                 const struct statement *statement)
{
    if (*held)
        (*held)->earlier = (*held)->count;
    if (!statement || statement->effects & STATEMENT_WRITES_ANY)
        hold(writes, held, (struct name){0});
    for (size_t i = 0;
         statement && statement->effects & STATEMENT_WRITES && i < statement->use_count; i++) {
        const struct statement_use *use = &statement->uses[i];
        if (use->written)
            hold(writes, held,
                 (struct name){part_if(use->sure_catalog, use->catalog),
                               part_if(use->sure_database, use->database), use->table});
    }
}

static void release(struct entry *entry, int64_t ended_at)
{
    entry->holders--;
    entry->ended_at = MAX(entry->ended_at, ended_at);
}

/* Lets go of all but the first `kept` entries. */
static void shorten(struct writes *writes, struct writes_held **holder, size_t kept, bool written)
{
    struct writes_held *held = *holder;

    pthread_mutex_lock(&writes->lock);
    int64_t ended_at = written ? clock_steady_us() : 0;
    while (held->count > kept) {
        struct entry *entry = held->entries[--held->count];
        release(entry, ended_at);
        if (entry->holders || entry->watched)
            continue;
        if (entry->ended_at > writes->forgotten_at)
            lru_put(writes->idle, &entry->name, sizeof entry->name, entry, 1);
        else
            forget(entry);
    }
    if (!kept) {
        release(&writes->any, ended_at);
        g_clear_pointer(holder, g_free);
    }
    if (written && writes->notify)
        writes->notify(writes->context);
    pthread_mutex_unlock(&writes->lock);
}

void writes_withdraw(struct writes *writes, struct writes_held **held)
{
    if (*held)
        shorten(writes, held, (*held)->earlier, false);
}

void writes_settle(struct writes *writes, struct writes_held **held)
{
    if (*held)
        shorten(writes, held, 0, true);
}

bool writes_need_place(const struct writes *writes, const struct statement *statement)
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&writes->lock;
    bool needs = false;

    for (size_t i = 0; !needs && i < statement->use_count; i++) {
        const struct statement_use *use = &statement->uses[i];
        if (!use->written || (use->sure_catalog && use->sure_database))
            continue;
        pthread_mutex_lock(lock);
        const struct entry *entry =
            g_hash_table_lookup(writes->entries, &(struct name){.table = use->table});
        needs = entry && entry->watched;
        pthread_mutex_unlock(lock);
    }
    return needs;
}

struct writes_status writes_status(const struct writes *writes, const char *catalog,
                                   const char *database, const char *table)
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&writes->lock;
    struct writes_status status = {0};

    pthread_mutex_lock(lock);
    if (!table)
        status = (struct writes_status){writes->any.holders, writes->any.ended_at};
    for (unsigned form = 0; table && form < NAME_FORMS; form++) {
        struct name name = form_of((struct name){catalog, database, table}, form);
        const struct entry *entry = g_hash_table_lookup(writes->entries, &name);
        status.active |= entry && entry->holders;
        status.ended_at = MAX(status.ended_at, entry ? entry->ended_at : writes->forgotten_at);
    }
    pthread_mutex_unlock(lock);
    return status;
}

void writes_watch(struct writes *writes, const char *catalog, const char *database,
                  const char *table)
{
    pthread_mutex_lock(&writes->lock);
    for (unsigned form = 0; form < NAME_FORMS; form++)
        claim(writes, form_of((struct name){catalog, database, table}, form))->watched = true;
    pthread_mutex_unlock(&writes->lock);
}

void writes_listen(struct writes *writes, void (*notify)(void *context), void *context)
{
    pthread_mutex_lock(&writes->lock);
    writes->notify = notify;
    writes->context = context;
    pthread_mutex_unlock(&writes->lock);
}

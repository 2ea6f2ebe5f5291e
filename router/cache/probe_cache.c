#include "router/cache/probe_cache.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct entry {
    struct wire_span key; /* first, so that a key alone can be looked up */
    struct wire_span definitions;
    int64_t time;
    GList age;
    uint8_t bytes[];
};

struct probe_cache {
    int64_t lifetime;
    GMutex lock;
    GHashTable *entries;
    GQueue oldest_first;
    size_t bytes, changes;
    uint64_t epoch;
    int64_t settled_at;
};

static guint hash_key(const void *key)
{
    const struct wire_span *span = key;
    return (guint)XXH3_64bits(span->data, span->len);
}

static gboolean keys_equal(const void *left, const void *right)
{
    const struct wire_span *a = left, *b = right;
    return a->len == b->len && memcmp(a->data, b->data, a->len) == 0;
}

static size_t size_of(struct wire_span key, struct wire_span definitions)
{
    return sizeof(struct entry) + key.len + definitions.len;
}

static void evict(struct probe_cache *cache, struct entry *entry)
{
    cache->bytes -= size_of(entry->key, entry->definitions);
    g_queue_unlink(&cache->oldest_first, &entry->age);
    g_hash_table_remove(cache->entries, entry);
}

static void shrink_to(struct probe_cache *cache, size_t bytes)
{
    while (cache->bytes > bytes)
        evict(cache, g_queue_peek_head(&cache->oldest_first));
}

struct probe_cache *probe_cache_new(int64_t lifetime)
{
    struct probe_cache *cache = calloc(1, sizeof *cache);

    if (!cache)
        return NULL;
    cache->lifetime = lifetime;
    cache->entries = g_hash_table_new_full(hash_key, keys_equal, free, NULL);
    g_mutex_init(&cache->lock);
    return cache;
}

void probe_cache_free(struct probe_cache *cache)
{
    if (!cache)
        return;
    g_hash_table_destroy(cache->entries);
    g_mutex_clear(&cache->lock);
    free(cache);
}

void probe_cache_begin_change(struct probe_cache *cache)
{
    g_mutex_lock(&cache->lock);
    cache->changes++;
    shrink_to(cache, 0);
    g_mutex_unlock(&cache->lock);
}

void probe_cache_end_change(struct probe_cache *cache, int64_t settled_at)
{
    g_mutex_lock(&cache->lock);
    cache->changes--;
    cache->epoch++;
    cache->settled_at = MAX(cache->settled_at, settled_at);
    g_mutex_unlock(&cache->lock);
}

struct probe_stamp probe_cache_stamp(struct probe_cache *cache, int64_t now)
{
    g_mutex_lock(&cache->lock);
    struct probe_stamp stamp = {cache->epoch, now};
    g_mutex_unlock(&cache->lock);
    return stamp;
}

static bool is_undisturbed(const struct probe_cache *cache, struct probe_stamp stamp)
{
    return !cache->changes && stamp.epoch == cache->epoch && stamp.time >= cache->settled_at;
}

bool probe_cache_is_current(struct probe_cache *cache, struct probe_stamp stamp, int64_t now)
{
    g_mutex_lock(&cache->lock);
    bool current = is_undisturbed(cache, stamp) && now - stamp.time < cache->lifetime;
    g_mutex_unlock(&cache->lock);
    return current;
}

int64_t probe_cache_current_since(struct probe_cache *cache, int64_t now)
{
    g_mutex_lock(&cache->lock);
    int64_t since = cache->changes ? now : MAX(cache->settled_at, now - cache->lifetime);
    g_mutex_unlock(&cache->lock);
    return MIN(since, now);
}

void probe_cache_put(struct probe_cache *cache, struct wire_span key, struct wire_span definitions,
                     struct probe_stamp stamp)
{
    size_t size = size_of(key, definitions);
    struct entry *entry = size <= PROBE_CACHE_MAX_ENTRY ? malloc(size) : NULL;

    if (!entry)
        return;
    *entry = (struct entry){.key = {entry->bytes, key.len},
                            .definitions = {entry->bytes + key.len, definitions.len},
                            .time = stamp.time,
                            .age.data = entry};
    memcpy(entry->bytes, key.data, key.len);
    memcpy(entry->bytes + key.len, definitions.data, definitions.len);

    g_mutex_lock(&cache->lock);
    if (is_undisturbed(cache, stamp)) {
        struct entry *old = g_hash_table_lookup(cache->entries, &key);
        if (old)
            evict(cache, old);
        shrink_to(cache, PROBE_CACHE_MAX_BYTES - size);
        cache->bytes += size;
        g_queue_push_tail_link(&cache->oldest_first, &entry->age);
        g_hash_table_add(cache->entries, entry);
    } else {
        free(entry);
    }
    g_mutex_unlock(&cache->lock);
}

bool probe_cache_get(struct probe_cache *cache, struct wire_span key, int64_t now,
                     struct buf *definitions)
{
    g_mutex_lock(&cache->lock);
    const struct entry *entry = g_hash_table_lookup(cache->entries, &key);
    bool hit = entry && now - entry->time < cache->lifetime;
    if (hit)
        buf_add(definitions, entry->definitions.data, entry->definitions.len);
    g_mutex_unlock(&cache->lock);
    return hit && !definitions->failed;
}

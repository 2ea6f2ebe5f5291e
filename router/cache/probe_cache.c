#include "router/cache/probe_cache.h"

#include "common/lru.h"

#include <glib.h>
#include <string.h>

struct entry {
    int64_t time;
    size_t len;      /* of the definitions */
    uint8_t bytes[]; /* the key, then those */
};

struct probe_cache {
    int64_t lifetime;
    GMutex lock;
    struct lru *entries;
    size_t changes;
    uint64_t epoch;
    int64_t settled_at;
};

struct probe_cache *probe_cache_new(int64_t lifetime)
{
    struct probe_cache *cache = g_new0(struct probe_cache, 1);

    cache->lifetime = lifetime;
    cache->entries = lru_new(PROBE_CACHE_MAX_BYTES, g_free);
    g_mutex_init(&cache->lock);
    return cache;
}

void probe_cache_free(struct probe_cache *cache)
{
    if (!cache)
        return;
    lru_free(cache->entries);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}

size_t probe_cache_trim(struct probe_cache *cache, size_t bytes)
{
    g_mutex_lock(&cache->lock);
    lru_trim(cache->entries, bytes);
    size_t left = lru_weight(cache->entries);
    g_mutex_unlock(&cache->lock);
    return left;
}

void probe_cache_begin_change(struct probe_cache *cache)
{
    g_mutex_lock(&cache->lock);
    cache->changes++;
    lru_clear(cache->entries);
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
    size_t size = sizeof(struct entry) + key.len + definitions.len;

    if (size > PROBE_CACHE_MAX_ENTRY)
        return;
    struct entry *entry = g_malloc(size);
    *entry = (struct entry){stamp.time, definitions.len};
    memcpy(entry->bytes, key.data, key.len);
    memcpy(entry->bytes + key.len, definitions.data, definitions.len);

    g_mutex_lock(&cache->lock);
    if (is_undisturbed(cache, stamp))
        lru_put(cache->entries, entry->bytes, key.len, entry, size);
    else
        g_free(entry);
    g_mutex_unlock(&cache->lock);
}

bool probe_cache_get(struct probe_cache *cache, struct wire_span key, int64_t now,
                     struct buf *definitions)
{
    g_mutex_lock(&cache->lock);
    /* A use does not lengthen its life, so the oldest are the least useful. */
    const struct entry *entry = lru_peek(cache->entries, key.data, key.len);
    bool hit = entry && now - entry->time < cache->lifetime;
    if (hit)
        buf_add(definitions, entry->bytes + key.len, entry->len);
    g_mutex_unlock(&cache->lock);
    return hit && !definitions->failed;
}

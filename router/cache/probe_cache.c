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
    int64_t changed_at;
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
    g_mutex_unlock(&cache->lock);
}

void probe_cache_end_change(struct probe_cache *cache, bool changed, int64_t now)
{
    g_mutex_lock(&cache->lock);
    cache->changes--;
    if (changed)
        cache->changed_at = MAX(cache->changed_at, now);
    g_mutex_unlock(&cache->lock);
}

int64_t probe_cache_current_since(struct probe_cache *cache, int64_t arrived)
{
    if (!cache->lifetime)
        return arrived;
    g_mutex_lock(&cache->lock);
    int64_t since =
        cache->changes ? arrived : MAX(cache->changed_at + 1, arrived - cache->lifetime);
    g_mutex_unlock(&cache->lock);
    return MIN(since, arrived);
}

void probe_cache_put(struct probe_cache *cache, struct wire_span key, struct wire_span definitions,
                     int64_t asked_at)
{
    size_t size = sizeof(struct entry) + key.len + definitions.len;

    if (size > PROBE_CACHE_MAX_ENTRY)
        return;
    struct entry *entry = g_malloc(size);
    *entry = (struct entry){asked_at, definitions.len};
    memcpy(entry->bytes, key.data, key.len);
    memcpy(entry->bytes + key.len, definitions.data, definitions.len);

    g_mutex_lock(&cache->lock);
    lru_put(cache->entries, entry->bytes, key.len, entry, size);
    g_mutex_unlock(&cache->lock);
}

bool probe_cache_get(struct probe_cache *cache, struct wire_span key, struct buf *definitions,
                     int64_t *asked_at)
{
    g_mutex_lock(&cache->lock);
    const struct entry *entry = lru_get(cache->entries, key.data, key.len);
    if (entry) {
        buf_add(definitions, entry->bytes + key.len, entry->len);
        *asked_at = entry->time;
    }
    g_mutex_unlock(&cache->lock);
    return entry && !definitions->failed;
}

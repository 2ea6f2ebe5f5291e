/* The probes that have passed lately, with the column definitions that each returned. Keys are
 * compared byte for byte. Safe from any thread. */
#pragma once

#include "parser/wire/packet.h"

enum {
    PROBE_CACHE_MAX_BYTES = 32 << 20, /* past it, the oldest entries go */
    PROBE_CACHE_MAX_ENTRY = 256 << 10,
};

struct probe_cache;

/* Times are steady. */
struct probe_cache *probe_cache_new(int64_t lifetime);
void probe_cache_free(struct probe_cache *cache); /* accepts NULL */

/* Drops the oldest entries until this many bytes have gone, and returns how many are left. */
size_t probe_cache_trim(struct probe_cache *cache, size_t bytes);

/* Bracket a statement that may change privileges or columns. In between the cache is empty, and no
 * probe that overlaps the statement, or starts before settled_at, is kept. */
void probe_cache_begin_change(struct probe_cache *cache);
void probe_cache_end_change(struct probe_cache *cache, int64_t settled_at);

/* A moment at which something was asked of StarRocks. Take it before asking. */
struct probe_stamp {
    uint64_t epoch;
    int64_t time;
};

struct probe_stamp probe_cache_stamp(struct probe_cache *cache, int64_t now);

/* Whether an answer from that moment still holds. */
bool probe_cache_is_current(struct probe_cache *cache, struct probe_stamp stamp, int64_t now);

/* The time from which on answers still hold; now, while none does. */
int64_t probe_cache_current_since(struct probe_cache *cache, int64_t now);

/* Copies both; does nothing if the stamp is from before a change, or they are too large. */
void probe_cache_put(struct probe_cache *cache, struct wire_span key, struct wire_span definitions,
                     struct probe_stamp stamp);

/* Appends the definitions on a hit. */
bool probe_cache_get(struct probe_cache *cache, struct wire_span key, int64_t now,
                     struct buf *definitions);

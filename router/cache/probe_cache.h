/* The probes that have passed, with the column definitions that each returned. Keys are compared
 * byte for byte. Times are steady. Safe from any thread. */
#pragma once

#include "parser/wire/packet.h"

enum {
    PROBE_CACHE_MAX_BYTES = 32 << 20, /* past it, the least recently used go */
    PROBE_CACHE_MAX_ENTRY = 256 << 10,
};

struct probe_cache;

struct probe_cache *probe_cache_new(int64_t lifetime);
void probe_cache_free(struct probe_cache *cache); /* accepts NULL */

/* Drops the oldest entries until this many bytes have gone, and returns how many are left. */
size_t probe_cache_trim(struct probe_cache *cache, size_t bytes);

/* Bracket a statement that may change privileges or columns. In between, nothing from earlier
 * holds. Afterwards it holds again if the statement is known to have changed nothing. */
void probe_cache_begin_change(struct probe_cache *cache);
void probe_cache_end_change(struct probe_cache *cache, bool changed, int64_t now);

/* For a statement that arrived at this time: the earliest at which StarRocks may have been asked
 * about its permissions. */
int64_t probe_cache_current_since(struct probe_cache *cache, int64_t arrived);

/* Copies both; does nothing if they are too large. */
void probe_cache_put(struct probe_cache *cache, struct wire_span key, struct wire_span definitions,
                     int64_t asked_at);

/* Appends the definitions and sets *asked_at, however long ago that was. False if there are none.
 */
bool probe_cache_get(struct probe_cache *cache, struct wire_span key, struct buf *definitions,
                     int64_t *asked_at);

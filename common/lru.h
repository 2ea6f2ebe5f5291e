/* The container of every cache: values under keys of bytes, each with a weight (its size, or 1).
 * Past the limit on their total weight, the least recently used go. It takes no lock. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct lru;

/* free_value gets every value that leaves other than by lru_take(), and must not call back. */
struct lru *lru_new(size_t max_weight, GDestroyNotify free_value);
void lru_free(struct lru *lru); /* accepts NULL */

/* Takes the value, in place of any with that key, and returns how many others had to go. The key
 * is not copied: keep it in the value. A value that alone is too heavy is freed at once. */
size_t lru_put(struct lru *lru, const void *key, size_t len, void *value, size_t weight);

/* These return NULL if there is no such key. Only lru_get() counts as a use. */
void *lru_get(struct lru *lru, const void *key, size_t len);
void *lru_peek(const struct lru *lru, const void *key, size_t len);
void *lru_take(struct lru *lru, const void *key, size_t len);

void lru_remove(struct lru *lru, const void *key, size_t len);
void lru_clear(struct lru *lru);

/* Drops the least recently used until this much weight has gone, and returns how many that were. */
size_t lru_trim(struct lru *lru, size_t weight);

/* Asks about every value, the most recently used first. */
void lru_remove_if(struct lru *lru, bool (*must_go)(void *value, void *arg), void *arg);

size_t lru_count(const struct lru *lru);
size_t lru_weight(const struct lru *lru);

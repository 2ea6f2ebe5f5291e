#include "common/lru.h"

#include <string.h>
#include <xxhash.h>

struct entry {
    GList link; /* first, so that a link is its entry; its data is the value */
    const void *key;
    size_t len, weight;
};

struct lru {
    GHashTable *entries;
    GQueue by_use; /* the most recent first */
    size_t weight, max_weight;
    GDestroyNotify free_value;
};

static guint hash_entry(const void *data)
{
    const struct entry *entry = data;
    return (guint)XXH3_64bits(entry->key, entry->len);
}

static gboolean have_same_key(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a == b || (a->len == b->len && memcmp(a->key, b->key, a->len) == 0);
}

static struct entry *find(const struct lru *lru, const void *key, size_t len)
{
    return g_hash_table_lookup(lru->entries, &(struct entry){.key = key, .len = len});
}

static void *take(struct lru *lru, GList *link)
{
    void *value = link->data;

    lru->weight -= ((struct entry *)link)->weight;
    g_queue_unlink(&lru->by_use, link);
    g_hash_table_remove(lru->entries, link);
    return value;
}

struct lru *lru_new(size_t max_weight, GDestroyNotify free_value)
{
    struct lru *lru = g_new(struct lru, 1);

    *lru = (struct lru){.entries = g_hash_table_new_full(hash_entry, have_same_key, g_free, NULL),
                        .max_weight = max_weight,
                        .free_value = free_value};
    return lru;
}

void lru_free(struct lru *lru)
{
    if (!lru)
        return;
    lru_clear(lru);
    g_hash_table_unref(lru->entries);
    g_free(lru);
}

size_t lru_put(struct lru *lru, const void *key, size_t len, void *value, size_t weight)
{
    size_t evicted = 0;

    lru_remove(lru, key, len);
    if (weight > lru->max_weight) {
        lru->free_value(value);
        return 0;
    }
    for (; weight > lru->max_weight - lru->weight; evicted++)
        lru->free_value(take(lru, lru->by_use.tail));
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){{.data = value}, key, len, weight};
    g_hash_table_add(lru->entries, entry);
    g_queue_push_head_link(&lru->by_use, &entry->link);
    lru->weight += weight;
    return evicted;
}

void *lru_get(struct lru *lru, const void *key, size_t len)
{
    struct entry *entry = find(lru, key, len);

    if (!entry)
        return NULL;
    g_queue_unlink(&lru->by_use, &entry->link);
    g_queue_push_head_link(&lru->by_use, &entry->link);
    return entry->link.data;
}

void *lru_peek(const struct lru *lru, const void *key, size_t len)
{
    const struct entry *entry = find(lru, key, len);
    return entry ? entry->link.data : NULL;
}

void *lru_take(struct lru *lru, const void *key, size_t len)
{
    struct entry *entry = find(lru, key, len);
    return entry ? take(lru, &entry->link) : NULL;
}

void lru_remove(struct lru *lru, const void *key, size_t len)
{
    void *value = lru_take(lru, key, len);

    if (value)
        lru->free_value(value);
}

void lru_clear(struct lru *lru)
{
    while (lru->by_use.tail)
        lru->free_value(take(lru, lru->by_use.tail));
}

size_t lru_trim(struct lru *lru, size_t weight)
{
    size_t target = lru->weight - MIN(lru->weight, weight), count = 0;

    for (; lru->weight > target; count++)
        lru->free_value(take(lru, lru->by_use.tail));
    return count;
}

void lru_remove_if(struct lru *lru, bool (*must_go)(void *value, void *arg), void *arg)
{
    for (GList *link = lru->by_use.head, *next; link; link = next) {
        next = link->next;
        if (must_go(link->data, arg))
            lru->free_value(take(lru, link));
    }
}

size_t lru_count(const struct lru *lru)
{
    return lru->by_use.length;
}

size_t lru_weight(const struct lru *lru)
{
    return lru->weight;
}

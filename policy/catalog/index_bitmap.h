/* Finds, among all the indexes of a catalog, those that may hold some columns. It goes by hashes of
 * the columns' names alone, so it lets too many through, and never too few. */
#pragma once

#include "policy/catalog/catalog.h"

/* What an index can do with a column; each makes another feature of the same name. */
enum index_bitmap_use {
    INDEX_BITMAP_STORES,    /* as a dimension, a key joined to one, or within a computed one */
    INDEX_BITMAP_GROUPS,    /* that, or it can be derived from a snapshot */
    INDEX_BITMAP_SUMS,      /* a SUM measure reads it */
    INDEX_BITMAP_READS,     /* any of those, or any other measure */
    INDEX_BITMAP_HAS_FACT,  /* the name is that of a table */
    INDEX_BITMAP_HAS_ROWS,  /* these two go with an empty name: a table index, */
    INDEX_BITMAP_HAS_TOTALS /* and an aggregate one */
};

struct index_bitmap_entry {
    uint32_t model, index; /* positions in the catalog and in the model */
};

struct index_bitmap {
    /* The smallest index first, then by fewest dimensions, then in the catalog's order. */
    struct index_bitmap_entry *entries;
    size_t count, words;
    uint32_t *first, *places; /* a model's index i is entries[places[first[model] + i]] */
    uint64_t *bits;
};

struct index_bitmap *index_bitmap_new(const struct catalog *catalog);
void index_bitmap_free(struct index_bitmap *index_bitmap); /* accepts NULL */

/* A bit for each entry, in index_bitmap->words words. Ignores the case of name. */
const uint64_t *index_bitmap_feature(const struct index_bitmap *index_bitmap,
                                     enum index_bitmap_use use, const char *name);

/* The catalog's own, which is made when it is first asked for. From any thread. */
const struct index_bitmap *catalog_index_bitmap(struct catalog *catalog);

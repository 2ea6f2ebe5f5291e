#include "policy/catalog/index_bitmap.h"

#include "parser/sql/lexer.h"

#include <glib.h>
#include <stdlib.h>

enum {
    FEATURE_BITS = 11,
};

struct marking {
    struct index_bitmap *bitmap;
    const struct catalog_model *model;
    uint32_t *names; /* hashed, for each column */
    GArray *inputs;  /* the same for every name in the definition of any computed column */
    size_t place;
};

static uint32_t hash_name(const char *name)
{
    uint32_t hash = 0;

    for (; *name; name++)
        hash = hash * 31 + ((unsigned char)*name | ' ');
    return hash;
}

static uint64_t *bits_of(const struct index_bitmap *bitmap, enum index_bitmap_use use,
                         uint32_t name)
{
    uint32_t feature = (name * 8 + use) * UINT32_C(0x9e3779b1) >> (32 - FEATURE_BITS);
    return bitmap->bits + feature * bitmap->words;
}

const uint64_t *index_bitmap_feature(const struct index_bitmap *bitmap, enum index_bitmap_use use,
                                     const char *name)
{
    return bits_of(bitmap, use, hash_name(name));
}

static void mark(const struct marking *m, enum index_bitmap_use use, uint32_t name)
{
    bits_of(m->bitmap, use, name)[m->place / 64] |= UINT64_C(1) << m->place % 64;
    if (use == INDEX_BITMAP_STORES)
        mark(m, INDEX_BITMAP_GROUPS, name);
    else if (use == INDEX_BITMAP_GROUPS || use == INDEX_BITMAP_SUMS)
        mark(m, INDEX_BITMAP_READS, name);
}

static void mark_column(const struct marking *m, enum index_bitmap_use use, int column)
{
    mark(m, use, m->names[column]);
    for (guint i = 0; m->model->columns[column].expression && i < m->inputs->len; i++)
        mark(m, use, g_array_index(m->inputs, uint32_t, i));
}

static void mark_join(const struct marking *m, const struct catalog_index *index, int t)
{
    const struct catalog_table *table = &m->model->tables[t];
    bool derivable = table->has_snapshot;

    for (const struct catalog_key *key = table->keys; key < table->keys + table->key_count; key++) {
        bool foreign = catalog_has_dimension(index, key->foreign);
        if (foreign || catalog_has_dimension(index, key->primary))
            mark_column(m, INDEX_BITMAP_STORES, foreign ? key->primary : key->foreign);
        derivable &= foreign;
    }
    for (size_t i = 0; derivable && i < m->model->column_count; i++)
        if (m->model->columns[i].table == t)
            mark(m, INDEX_BITMAP_GROUPS, m->names[i]);
}

static void mark_index(const struct marking *m, const struct catalog_index *index)
{
    mark(m, INDEX_BITMAP_HAS_FACT, hash_name(m->model->tables[0].name));
    mark(m, index->detail ? INDEX_BITMAP_HAS_ROWS : INDEX_BITMAP_HAS_TOTALS, hash_name(""));
    for (size_t i = 0; i < index->dimension_count; i++)
        mark_column(m, INDEX_BITMAP_STORES, index->dimensions[i]);
    for (size_t t = 1; t < m->model->table_count; t++)
        mark_join(m, index, (int)t);
    for (size_t i = 0; i < index->measure_count; i++) {
        const struct catalog_measure *measure = &m->model->measures[index->measures[i]];
        for (size_t c = 0; c < measure->column_count; c++)
            mark_column(m,
                        measure->function == CATALOG_SUM ? INDEX_BITMAP_SUMS : INDEX_BITMAP_READS,
                        measure->columns[c]);
    }
}

static void add_inputs(GArray *inputs, const char *definition)
{
    struct lexer lexer = lexer_start(definition, strlen(definition));
    char *value = g_malloc(strlen(definition) + 1);

    for (struct token t; (t = lexer_next_code(&lexer)).kind != TOKEN_END;) {
        token_value(t, value);
        uint32_t name = hash_name(value);
        guint seen = 0;
        while (seen < inputs->len && g_array_index(inputs, uint32_t, seen) != name)
            seen++;
        if (seen == inputs->len && t.kind != TOKEN_SYMBOL && t.kind != TOKEN_NUMBER)
            g_array_append_val(inputs, name);
    }
    g_free(value);
}

static void mark_model(struct index_bitmap *bitmap, const struct catalog_model *model,
                       const uint32_t *places)
{
    uint32_t *names = g_new0(uint32_t, model->column_count);
    g_autoptr(GArray) inputs = g_array_new(false, false, sizeof(uint32_t));

    for (size_t i = 0; i < model->column_count; i++) {
        names[i] = hash_name(model->columns[i].name);
        if (model->columns[i].expression)
            add_inputs(inputs, model->columns[i].expression);
    }
    for (size_t i = 0; i < model->index_count; i++)
        mark_index(&(struct marking){bitmap, model, names, inputs, places[i]}, &model->indexes[i]);
    g_free(names);
}

static int smallest_first(const void *left, const void *right, void *catalog)
{
    const struct index_bitmap_entry *x = left, *y = right;
    const struct catalog_index *a = &catalog_model_at(catalog, x->model)->indexes[x->index];
    const struct catalog_index *b = &catalog_model_at(catalog, y->model)->indexes[y->index];

    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? -1 : 1;
    if (a->dimension_count != b->dimension_count)
        return a->dimension_count < b->dimension_count ? -1 : 1;
    if (x->model != y->model)
        return x->model < y->model ? -1 : 1;
    return (x->index > y->index) - (x->index < y->index);
}

struct index_bitmap *index_bitmap_new(const struct catalog *catalog)
{
    struct index_bitmap *bitmap = g_new0(struct index_bitmap, 1);
    uint32_t models = (uint32_t)catalog_model_count(catalog);

    bitmap->first = g_new0(uint32_t, models + 1);
    for (uint32_t m = 0; m < models; m++) {
        const struct catalog_model *model = catalog_model_at(catalog, m);
        bitmap->first[m + 1] =
            bitmap->first[m] + (model->problem ? 0 : (uint32_t)model->index_count);
    }
    bitmap->count = bitmap->first[models];
    bitmap->words = bitmap->count / 64 + 1;
    bitmap->entries = g_new(struct index_bitmap_entry, bitmap->count + 1);
    bitmap->places = g_new0(uint32_t, bitmap->count + 1);
    bitmap->bits = g_new0(uint64_t, bitmap->words << FEATURE_BITS);

    for (uint32_t m = 0; m < models; m++)
        for (uint32_t at = bitmap->first[m]; at < bitmap->first[m + 1]; at++)
            bitmap->entries[at] = (struct index_bitmap_entry){m, at - bitmap->first[m]};
    qsort_r(bitmap->entries, bitmap->count, sizeof *bitmap->entries, smallest_first,
            (void *)catalog);
    for (uint32_t i = 0; i < bitmap->count; i++)
        bitmap->places[bitmap->first[bitmap->entries[i].model] + bitmap->entries[i].index] = i;
    for (uint32_t m = 0; m < models; m++)
        if (bitmap->first[m] < bitmap->first[m + 1])
            mark_model(bitmap, catalog_model_at(catalog, m), bitmap->places + bitmap->first[m]);
    return bitmap;
}

void index_bitmap_free(struct index_bitmap *bitmap)
{
    if (!bitmap)
        return;
    g_free(bitmap->entries);
    g_free(bitmap->first);
    g_free(bitmap->places);
    g_free(bitmap->bits);
    g_free(bitmap);
}

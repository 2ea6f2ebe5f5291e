/* The lifetimes of catalogs and models. */
#include "policy/catalog/catalog_draft.h"

#include "common/clock.h"
#include "common/utf8.h"
#include "policy/catalog/index_bitmap.h"

#include <glib.h>
#include <stdatomic.h>
#include <strings.h>
#include <xxhash.h>

enum {
    MODEL_MAX_BYTES = 64 * 1024 * 1024
};

/* It lives in its own arena. */
struct counted_model {
    struct catalog_model model;
    struct arena *arena;
    atomic_size_t refs;
};

struct catalog {
    atomic_size_t refs;
    struct index_bitmap *index_bitmap;
    size_t count;
    const struct catalog_model *models[];
};

struct catalog_model *draft_model_new(struct arena **arena)
{
    *arena = arena_new(MODEL_MAX_BYTES);
    struct counted_model *counted = arena_alloc(*arena, sizeof *counted);

    counted->arena = *arena;
    counted->model.partition_column = -1;
    counted->model.loaded_at = clock_steady_us();
    atomic_init(&counted->refs, 1);
    return &counted->model;
}

const struct catalog_model *catalog_model_ref(const struct catalog_model *model)
{
    atomic_fetch_add(&((struct counted_model *)model)->refs, 1);
    return model;
}

void catalog_model_unref(const struct catalog_model *model)
{
    struct counted_model *counted = (struct counted_model *)model;
    if (counted && atomic_fetch_sub(&counted->refs, 1) == 1)
        arena_free(counted->arena);
}

struct catalog *catalog_new(const struct catalog_model *const *models, size_t count)
{
    struct catalog *cat = g_malloc(sizeof *cat + count * sizeof *cat->models);

    atomic_init(&cat->refs, 1);
    cat->count = count;
    cat->index_bitmap = NULL;
    for (size_t i = 0; i < count; i++)
        cat->models[i] = catalog_model_ref(models[i]);
    return cat;
}

struct catalog *catalog_ref(struct catalog *cat)
{
    atomic_fetch_add(&cat->refs, 1);
    return cat;
}

void catalog_unref(struct catalog *cat)
{
    if (!cat || atomic_fetch_sub(&cat->refs, 1) != 1)
        return;
    for (size_t i = 0; i < cat->count; i++)
        catalog_model_unref(cat->models[i]);
    index_bitmap_free(cat->index_bitmap);
    g_free(cat);
}

const struct index_bitmap *catalog_index_bitmap(struct catalog *cat)
{
    if (g_once_init_enter(&cat->index_bitmap))
        g_once_init_leave(&cat->index_bitmap, index_bitmap_new(cat));
    return cat->index_bitmap;
}

size_t catalog_model_count(const struct catalog *cat)
{
    return cat->count;
}

const struct catalog_model *catalog_model_at(const struct catalog *cat, size_t i)
{
    return cat->models[i];
}

uint64_t catalog_model_stamp(const struct catalog_model *model)
{
    return XXH3_64bits_withSeed(model->uuid, strlen(model->uuid), (uint64_t)model->loaded_at);
}

static size_t first_slot(int table, uint32_t key)
{
    return (key + (uint32_t)table) * UINT32_C(0x9e3779b1) >> 12;
}

void draft_column_slots(struct draft *d)
{
    struct catalog_model *model = d->model;
    size_t mask = ((size_t)2 << g_bit_storage(model->column_count)) - 1;
    uint32_t *slots = draft_array(d, mask + 1, sizeof *slots);

    for (uint32_t i = 0; i < model->column_count; i++) {
        size_t at = first_slot(model->columns[i].table, utf8_name_key(model->columns[i].name));
        while (slots[at & mask])
            at++;
        slots[at & mask] = i + 1;
    }
    model->column_slots = slots;
    model->column_slot_mask = mask;
}

int catalog_find_column(const struct catalog_model *model, int table, const char *name)
{
    return catalog_find_keyed(model, table, name, utf8_name_key(name));
}

int catalog_find_keyed(const struct catalog_model *model, int table, const char *name, uint32_t key)
{
    for (size_t at = first_slot(table, key); model->column_count; at++) {
        int i = (int)model->column_slots[at & model->column_slot_mask] - 1;
        if (i < 0 ||
            (model->columns[i].table == table && strcasecmp(model->columns[i].name, name) == 0))
            return i;
    }
    return -1;
}

double catalog_model_rows(const struct catalog_model *model)
{
    double rows = 0;

    for (size_t i = 0; i < model->segment_count; i++)
        rows += (double)MAX(model->segments[i].source_rows, 0);
    return rows;
}

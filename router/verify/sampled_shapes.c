#include "router/verify/sampled_shapes.h"

#include <glib.h>

/* An empty slot holds zero. */
static uint64_t mark_of(uint64_t shape)
{
    return shape | 1;
}

static _Atomic uint64_t *find(struct sampled_shapes *shapes, uint64_t shape, uint64_t mark)
{
    _Atomic uint64_t *bucket = shapes->slots[shape % SAMPLED_SHAPES_BUCKETS];

    for (size_t i = 0; i < SAMPLED_SHAPES_PER_BUCKET; i++)
        if (bucket[i] == mark)
            return &bucket[i];
    return NULL;
}

bool sampled_shapes_has(struct sampled_shapes *shapes, uint64_t shape)
{
    return find(shapes, shape, mark_of(shape)) != NULL;
}

bool sampled_shapes_add(struct sampled_shapes *shapes, uint64_t shape)
{
    if (sampled_shapes_has(shapes, shape))
        return false;

    _Atomic uint64_t *slot = find(shapes, shape, 0);
    if (!slot)
        slot = &shapes->slots[shape % SAMPLED_SHAPES_BUCKETS]
                             [g_random_int_range(0, SAMPLED_SHAPES_PER_BUCKET)];
    *slot = mark_of(shape);
    return true;
}

void sampled_shapes_remove(struct sampled_shapes *shapes, uint64_t shape)
{
    _Atomic uint64_t *slot = find(shapes, shape, mark_of(shape));

    if (slot)
        *slot = 0;
}

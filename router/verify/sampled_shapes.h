/* The shapes of query that have had an answer sampled, or have one waiting. Safe from any thread,
 * with no lock: a race costs one more sample. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SAMPLED_SHAPES_BUCKETS = 8192,
    SAMPLED_SHAPES_PER_BUCKET = 8, /* past that, a new shape takes an old one's place */
};

/* Start with zeroes. A shape is a hash. */
struct sampled_shapes {
    _Atomic uint64_t slots[SAMPLED_SHAPES_BUCKETS][SAMPLED_SHAPES_PER_BUCKET];
};

bool sampled_shapes_has(struct sampled_shapes *shapes, uint64_t shape);

/* False if it was there already. */
bool sampled_shapes_add(struct sampled_shapes *shapes, uint64_t shape);

void sampled_shapes_remove(struct sampled_shapes *shapes, uint64_t shape);

/* Reads new records back, and adds them to the blocks and the totals. It keeps nothing between
 * calls, so a crash or a failed commit leaves nothing to repair. */
#pragma once

#include "router/history/schema.h"

enum {
    DIGEST_MAX_SHAPES = 1000
};

/* Within the caller's transaction, digests up to max_records, and returns true if that may not be
 * all. A period with half as many shapes again as max_shapes keeps only that many, the heaviest. */
bool digest_step(struct db *db, int64_t max_records, int64_t max_shapes);

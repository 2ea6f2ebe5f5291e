/* Deletes what is too old, or too much. */
#pragma once

#include "router/history/schema.h"

/* Within the caller's transaction, deletes about max_records at most, and returns true if that was
 * not all. *horizon starts at 0, and is kept between calls: totals that end before it are deleted.
 */
bool retention_step(struct db *db, const struct history_config *config, int64_t max_records,
                    int64_t *horizon);

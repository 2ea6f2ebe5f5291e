/* Putting blocks together: filters, grouping, and reading one block from the one above it. */
#pragma once

#include "policy/planner/bind/block.h"

/* Makes e an output of the derived table, unless it is one, and returns how to read it from above.
 */
const struct expr *relation_export(struct analysis *an, const struct relation *relation,
                                   const struct expr *e);

/* Adds a condition to a list of them, one entry for each term of an AND. */
void conditions_add(struct analysis *an, expr_list *conditions, const struct expr *condition);

/* Groups a block by these keys, and returns a new block over it. */
struct block *block_group(struct analysis *an, struct block *block, expr_list keys);

/* Rewrites e, an expression over the rows of the grouped block under `above`, into one for above.
 * Fails if it reads a column that is neither grouped nor aggregated. */
const struct expr *block_lift(struct analysis *an, const struct block *above, const struct expr *e);

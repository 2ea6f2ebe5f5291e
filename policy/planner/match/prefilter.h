/* What the index bitmap says of each index for one block. It only rules indexes out: those that it
 * leaves must still be proved by index_fits(). */
#pragma once

#include "policy/planner/bind/block.h"

struct prefilter;

/* NULL if the sources have no index bitmap. */
struct prefilter *prefilter_new(struct analysis *an, const struct sources *sources,
                                const struct block *block);

/* Start with the fact table set, and the rest zero. */
struct prefilter_cursor {
    const struct source_table *fact;
    bool stored_only; /* pass over indexes that would have to derive a column; may be set midway */
    size_t place;
    const struct source_model *source;
    const struct catalog_index *index;
};

/* Moves to the fact table's next index that may lack nothing, the smallest first. */
bool prefilter_next(const struct prefilter *prefilter, struct prefilter_cursor *cursor);

/* These two are for a model that is not set aside, and the position of one of its indexes. */

/* The index lacks at least this many dimensions and measures. */
size_t prefilter_lacks(struct prefilter *prefilter, const struct source_model *source,
                       size_t index);

/* False if grouping a second time cannot help either. */
bool prefilter_may_regroup(struct prefilter *prefilter, const struct source_model *source,
                           size_t index);

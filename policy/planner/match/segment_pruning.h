/* Which rows a filter can let through, as far as segments are concerned. */
#pragma once

#include "policy/planner/match/match.h"

/* The values that a column of the model can have in rows that pass the conditions. With by_keys, a
 * condition on a key that is joined to the column counts too; Kylin itself does not go that far. */
struct range_set pruning_range(const struct match *match, expr_list conditions, int column,
                               bool by_keys);

/* For each of a multi-partition model's parts, whether rows of it can pass the filter. NULL unless
 * the filter names only defined parts. */
const bool *pruning_parts(const struct match *match);

/* The bounds of the model's table t, over the rows that Kylin holds and that pass the filter. There
 * is a place for each column, and those of dates and times are set. NULL if it has none of them. */
const struct bounds *pruning_bounds(const struct match *match, size_t t);

/* Aggregating in two steps, where no index can do it in one. */
#pragma once

#include "policy/planner/match/match.h"

/* Rewrites a grouped block so that an inner block groups its tables more finely, by the columns
 * that the rest needs, and an outer one adds up those groups. *inner is then the only block of the
 * result that reads these tables. The result has the outputs of the original, which is left
 * unchanged.
 *
 * With a NULL match, this puts the grouping beneath the joins to derived tables, as in a top-N
 * filter. Otherwise it computes the aggregates that the model does not store from those that it
 * does: SUM(CASE WHEN dimension ...), SUM(dimension), COUNT(DISTINCT YEAR(dimension)). */
struct block *regroup(struct analysis *an, const struct block *block, const struct match *match,
                      struct block **inner);

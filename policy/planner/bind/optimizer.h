/* Rewrites by which StarRocks' optimiser changes what an expression means. Whether it applies one
 * depends on its plan, so an expression whose value would change is left to StarRocks: the
 * checks fail with FAULT_OPTIMIZER, or with FAULT_CALENDAR for a bound that is moved too far. */
#pragma once

#include "policy/planner/bind/expr.h"

/* StarRocks turns `x + c < k` into `x < k - c`, for months and for doubles too, and `x / c < k`
 * into `x < k * c`. Fails the analysis unless `e op bound` means the same afterwards. */
void optimizer_check_comparison(struct analysis *an, enum op op, const struct expr *e,
                                const struct expr *bound);

/* Whether e ends in arithmetic that makes a comparison with some bound mean something else. */
bool optimizer_may_rewrite(struct analysis *an, const struct expr *e);

/* For each side of an equality that has no constant: StarRocks gives each the bounds of the other.
 * Fails the analysis unless e would pass with any bound. */
void optimizer_check_key(struct analysis *an, const struct expr *e);

/* Whether e adds a constant number of months to a day that could be past the end of the month that
 * it lands in. StarRocks merges two such additions into one, which can give a later day. */
bool optimizer_may_move_months(const struct expr *e);

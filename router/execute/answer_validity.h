/* How long an answer of Kylin's stands. A plan has just proved its indexes right for the query, so
 * what is left to prove is that the answer was read from those very segments. */
#pragma once

#include "policy/planner/plan.h"
#include "router/worker/shared.h"

/* The earliest steady time at which the answer to plan->reads may have been asked for. */
int64_t answer_valid_since(const struct shared *shared, const struct plan *plan, int64_t now);

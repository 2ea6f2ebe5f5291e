/* Plans a query for both engines: each aggregate that reads a model's tables is replaced by the
 * same aggregate over Kylin's partial rows, and over those of StarRocks for what Kylin lacks. */
#pragma once

#include "policy/planner/bind/bind.h"
#include "policy/planner/plan.h"

/* Whether a split could answer a query that Kylin alone misses for this reason. */
bool split_may_help(enum reason reason);

/* NULL if there is no split. verdict comes in as the reason why Kylin alone cannot answer, and is
 * replaced if there is more to say. The result lives in the arena, but for its parts' plans: call
 * split_free(). */
struct split *split_make(struct analysis *an, const struct plan_request *request,
                         const struct bind_context *context, const struct syntax_query *query,
                         struct verdict *verdict);
void split_free(struct split *split); /* accepts NULL */

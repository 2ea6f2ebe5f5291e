/* StarRocks rewrites some arithmetic with a constant when it meets a comparison or a further
 * addition, as bind/optimizer.h models. Within one expression, it does so in a split too. Across an
 * alias or GROUP BY, it does only if it can push the condition down to a table, and Kylin's rows
 * are no table. */
#pragma once

#include "policy/planner/bind/bind.h"

/* Fails the analysis if a split could gain or lose such a rewrite. */
void optimizer_guard_split(struct analysis *an, const struct bind_context *context,
                           struct query *root);

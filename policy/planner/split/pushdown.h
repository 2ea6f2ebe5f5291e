/* StarRocks rewrites some arithmetic with a constant when it meets a comparison or a further
 * addition (policy/planner/bind/optimizer.h). Within one expression, it does so in a split too.
 * Across an alias or GROUP BY, it does only if it can push the condition down to a table, and
 * Kylin's rows are no table. */
#pragma once

#include "parser/sql/syntax.h"

/* Fails the analysis if such a rewrite could cross an alias or GROUP BY. */
void pushdown_check(struct analysis *an, const struct syntax_query *query);

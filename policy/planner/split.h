/* The second outcome of a plan. Where Kylin cannot answer the whole tree, each SELECT that
 * aggregates a model's tables is rewritten to have a part that Kylin can answer, and StarRocks gets
 * the rest of the tree around those parts' rows. */
#pragma once

#include "policy/planner/kylin_plan.h"

/* Whether a split could answer a query that Kylin alone misses for this reason. */
bool split_may_help(enum reason reason);

/* Turns a plan that missed into a split, if there is one; otherwise its verdict is replaced only if
 * there is more to say. Changes the tree, and never fails the analysis. */
void split_make(struct kylin_plan *whole, struct planner *planner, struct query *root);

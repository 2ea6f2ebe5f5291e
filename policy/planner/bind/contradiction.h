/* Filters that no row passes. Calcite sees through them and answers without reading an index, which
 * is a reply that turnout does not accept, so it is quicker not to ask. */
#pragma once

#include "policy/planner/bind/expr.h"

/* True only if the conditions can never all hold. It does not find every such case. */
bool conditions_contradict(struct analysis *an, expr_list conditions);

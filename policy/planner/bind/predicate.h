/* Comparisons, and the conversions that StarRocks applies to their operands. */
#pragma once

#include "policy/planner/bind/expr.h"

/* e where a condition is due: an integer holds if it is not 0. */
const struct expr *predicate_from_value(struct analysis *an, const struct expr *e);

/* op is OP_EQ to OP_SAME. A comparison of a constant with a function that never falls as its date
 * rises, such as YEAR(d), becomes a range of the date, so that segments can be told from it. */
const struct expr *predicate_compare(struct analysis *an, enum op op, const struct expr *a,
                                     const struct expr *b);

/* These convert all their operands to one type first, unlike a plain comparison. */
const struct expr *predicate_in(struct analysis *an, expr_list value_and_items);
const struct expr *predicate_between(struct analysis *an, expr_list value_low_high);

/* Conditions, comparisons and choices. */
#pragma once

#include "policy/planner/bind/expr.h"

/* e where a condition is due: an integer holds if it is not 0. */
const struct expr *logic_condition(struct analysis *an, const struct expr *e);

/* e where a value is due: a condition becomes 1, 0 or NULL. */
const struct expr *logic_value(struct analysis *an, const struct expr *e);

/* e where it is grouped, ordered, counted or handed to the next block: a value, and without a
 * widening to DATETIME, which changes none of those and would depend on Kylin's time zone. */
const struct expr *logic_plain(struct analysis *an, const struct expr *e);

const struct expr *logic_not(struct analysis *an, const struct expr *e);
const struct expr *logic_join(struct analysis *an, enum op and_or, expr_list terms);
const struct expr *logic_is_null(struct analysis *an, const struct expr *e);

/* op is OP_EQ to OP_SAME. A comparison of a constant with a function that never falls as its date
 * rises, such as YEAR(d), becomes a range of the date, so that segments can be told from it. */
const struct expr *logic_compare(struct analysis *an, enum op op, const struct expr *a,
                                 const struct expr *b);

/* The comparison that says the same of its operands the other way round. */
enum op logic_mirrored(enum op op);

/* Whether `a op b` holds, for two constants of types that need no conversion. */
bool logic_constants_pass(struct analysis *an, enum op op, const struct expr *a,
                          const struct expr *b);

/* These convert all their operands to one type first, unlike a plain comparison. */
const struct expr *logic_in(struct analysis *an, expr_list value_and_items);
const struct expr *logic_between(struct analysis *an, expr_list value_low_high);

/* Converts values, in place, to the type that they share as results of a CASE or UNION. */
struct sql_type logic_unify(struct analysis *an, expr_list values);

/* condition, result, ..., else */
const struct expr *logic_case(struct analysis *an, expr_list args);

/* otherwise may be NULL, for SQL's NULL. */
const struct expr *logic_if(struct analysis *an, const struct expr *condition,
                            const struct expr *then, const struct expr *otherwise);
const struct expr *logic_coalesce(struct analysis *an, expr_list args);

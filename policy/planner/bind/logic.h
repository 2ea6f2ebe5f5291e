/* Three-valued logic, on operands that need no conversion. predicate.h and choice.h convert. */
#pragma once

#include "policy/planner/bind/expr.h"

/* e where a value is due: a condition becomes 1, 0 or NULL. */
const struct expr *logic_value(struct analysis *an, const struct expr *e);

/* e where it is grouped, ordered, counted or handed to the next block: a value, and without a
 * widening to DATETIME, which changes none of those and would depend on Kylin's time zone. */
const struct expr *logic_plain(struct analysis *an, const struct expr *e);

/* Their operands are conditions: see predicate_from_value(). */
const struct expr *logic_not(struct analysis *an, const struct expr *e);
const struct expr *logic_join(struct analysis *an, enum op and_or, expr_list terms);

const struct expr *logic_is_null(struct analysis *an, const struct expr *e);

/* The comparison that says the same of its operands the other way round. */
enum op logic_mirrored(enum op op);

/* Whether `a op b` holds, for two constants of types that need no conversion. */
bool logic_constants_pass(struct analysis *an, enum op op, const struct expr *a,
                          const struct expr *b);

/* An OP_CASE with one result more than conditions, or an OP_COALESCE with no conditions, less the
 * branches that are never taken. The results already fit the type: see choice.h. */
const struct expr *logic_choose(struct analysis *an, enum op op, struct sql_type type,
                                expr_list conditions, expr_list results);

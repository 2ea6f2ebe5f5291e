/* CASE, IF and COALESCE, whose results are converted to one type. */
#pragma once

#include "policy/planner/bind/expr.h"

/* Converts values, in place, to the type that they share as results of a CASE or UNION. */
struct sql_type choice_unify(struct analysis *an, expr_list values);

/* condition, result, ..., else */
const struct expr *choice_case(struct analysis *an, expr_list args);

/* otherwise may be NULL, for SQL's NULL. */
const struct expr *choice_if(struct analysis *an, const struct expr *condition,
                             const struct expr *then, const struct expr *otherwise);
const struct expr *choice_coalesce(struct analysis *an, expr_list args);

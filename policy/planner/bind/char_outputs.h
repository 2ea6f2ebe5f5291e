/* StarRocks defines a result column as CHAR(n) if its plan hands the table's column on untouched,
 * and otherwise as a VARCHAR, which is all that the probe shows. Only its optimiser knows which,
 * unless the column is a key of a grouping that computes an aggregate. */
#pragma once

#include "policy/planner/bind/block.h"

/* False, and a verdict, if the probe may define one of the query's columns wrongly. */
bool char_outputs_match_probe(struct analysis *an, const struct block *top,
                              struct verdict *verdict);

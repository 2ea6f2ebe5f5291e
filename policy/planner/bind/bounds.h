/* What values an integer or a date can take, by interval arithmetic. */
#pragma once

#include "policy/planner/bind/block.h"

/* Every value of e other than NULL lies within these. e is an integer, a date or a datetime. */
struct bounds bounds_of(struct analysis *an, const struct expr *e);
struct bounds bounds_of_type(struct sql_type type);

static inline bool bounds_within(struct bounds b, int128 low, int128 high)
{
    return b.low >= low && b.high <= high;
}

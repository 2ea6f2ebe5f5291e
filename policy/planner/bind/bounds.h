/* What values an integer or a date can take, by interval arithmetic. */
#pragma once

#include "policy/planner/bind/block.h"

/* No count is taken to be greater. kylin_sql_write() fails a query in which one could be. */
#define BOUNDS_MOST_ROWS INT64_C(9999999999999)

/* Every value of e other than NULL lies within these. e is an integer, a date or a datetime. */
struct bounds bounds_of(struct analysis *an, const struct expr *e);
struct bounds bounds_of_type(struct sql_type type);

/* Whether e is an integer whose own operation could wrap round. */
bool bounds_may_wrap(struct analysis *an, const struct expr *e);

/* No absolute value of e, which is a number of any type, is greater. It may be infinite. */
double bounds_size(struct analysis *an, const struct expr *e);

static inline bool bounds_within(struct bounds b, int128 low, int128 high)
{
    return b.low >= low && b.high <= high;
}

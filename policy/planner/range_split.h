/* Plans the part of a split. If Kylin lacks some of its rows, they are divided along the partition
 * column into those that Kylin is proved to have and the rest, which StarRocks aggregates itself.
 */
#pragma once

#include "policy/planner/kylin_plan.h"
#include "policy/planner/rewrite/rewrite.h"

enum {
    RANGE_SPLIT_MAX_RANGES = 4, /* that StarRocks reads; the closest of more are joined */
};

struct part {
    struct query *query; /* what Kylin is asked */
    struct split_part result;
    name_list kylin_ranges, starrocks_ranges; /* in words; none if Kylin has every row */
};

/* Whether a miss for this reason means that Kylin lacks only some of the rows. */
bool range_split_may_help(enum reason reason);

/* Makes rewritten->part a UNION ALL of Kylin's query and one for each range of the rest. False,
 * with the verdict of the last plan that was tried, if Kylin can answer for none of the rows. */
bool range_split_plan(struct planner *planner, const struct rewritten *rewritten, struct part *part,
                      struct verdict *verdict);

/* Keeps a block off the columns that the freshness check found to outgrow Kylin's types. */
#pragma once

#include "policy/planner/match/match.h"

/* block is the match's as an index reads it, and range the partition values that it can touch. */
bool overflow_check(const struct match *match, const struct block *block,
                    const struct range_set *range, struct verdict *verdict);

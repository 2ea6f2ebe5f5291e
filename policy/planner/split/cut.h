/* Cuts a partial aggregate's rows, along the partition column, into those that Kylin is proved to
 * have and the rest. */
#pragma once

#include "policy/planner/plan.h"
#include "policy/planner/split/partial.h"

enum {
    CUT_MAX_RANGES = 4, /* that StarRocks reads; the closest of more are joined */
    CUT_MAX_PLANS = 32, /* for one statement */
};

/* What the cuts of one statement share. */
struct cutter {
    struct analysis *an;
    const struct plan_request *request;
    struct plan *plans[CUT_MAX_PLANS]; /* all that were made; the owner frees them */
    size_t plan_count;
    struct verdict verdict; /* of the last of them */
};

struct cut {
    struct split_part part;
    name_list rest; /* a condition for each range that StarRocks reads; none if Kylin has it all */
    name_list kylin_ranges, starrocks_ranges; /* in words */
};

/* False, with cutter->verdict, if Kylin can answer for none of the rows. */
bool cut_make(struct cutter *cutter, const struct partial *partial, struct cut *cut);

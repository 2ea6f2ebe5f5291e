/* Narrows what a plan has to prove, for the parts of a split query. All zero for any other. */
#pragma once

#include "policy/catalog/source.h"

struct cover_limits {
    const struct source_model *model; /* the only one that may answer */
    /* The partition values that Kylin answers for. Those of its segments must all be among them. */
    const struct range_set *range;
    /* Take every segment for built and fresh, to learn what the query needs. Never run the plan. */
    bool any_segments;
};

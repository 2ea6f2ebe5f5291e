/* The plan for one query of the tree that Kylin is to answer whole: the statement itself, or a part
 * of a split. It is lowered, matched to indexes and printed. */
#pragma once

#include "policy/planner/bind/bind.h"
#include "policy/planner/match/cover.h"
#include "policy/planner/plan.h"

/* What all the plans of one statement share, its budget of memory and work included. */
struct planner {
    struct analysis an;
    /* Only while the plan is made. */
    const struct plan_request *request;
    struct bind_context binding;
};

/* Every struct plan is the start of one of these, which has what plan_accept() needs. */
struct kylin_plan {
    struct plan plan;
    struct analysis *an;
    struct cover_context context;
    covered_list blocks;
    struct plan_read *reads;
    bool mistyped; /* the probe could give other column definitions than the query itself */
};

/* Fills a plan that is zeroed but for context.parts, and never fails the analysis. limit is for a
 * query with no LIMIT of its own, or -1. True if the verdict is REASON_COVERED. */
bool kylin_plan_make(struct kylin_plan *plan, struct planner *planner, const struct query *query,
                     int64_t limit, struct cover_limits limits);

/* The verdict for an analysis that has failed. */
struct verdict kylin_plan_fault(const struct analysis *an);

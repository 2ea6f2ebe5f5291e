/* Plans for tests. */
#pragma once

#include "policy/planner/plan.h"

/* A fresh StarRocks connection to this database, in UTC. */
struct session_state support_session(const char *database);

/* Plans at 2024-02-29 23:30:00 UTC. The caller calls plan_free(). */
struct plan *support_plan(struct sources *sources, const struct session_state *session,
                          const char *sql);

struct route_case {
    const char *sql;
    enum reason reason;
    const char *text; /* part of Kylin's SQL if covered, and otherwise of the detail; or NULL */
};

/* Prints the cases that are routed otherwise, and then fails the running test. */
void support_expect_routes(struct sources *sources, const struct session_state *session,
                           const struct route_case *cases, size_t count);

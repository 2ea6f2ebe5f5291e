/* Asks route_decide() about a statement that has no connection, as one with StarRocks' default
 * settings would send it. Nothing runs, and every check that only StarRocks could make passes. */
#pragma once

#include "policy/route/route.h"

#include <jansson.h>

/* All is borrowed, and only request.sql is required. Do not move it before simulate_clear(). */
struct simulation {
    struct plan_request request; /* the text, and as for route_plan(), but with the sources */
    const char *catalog, *database;
    struct rule_facts caller;
    const struct ruleset *ruleset; /* NULL allows everything but a split */
    bool lacks_kylin;

    /* May block. NULL turns the guards off. */
    void (*look_up_table)(const struct simulation *simulation, const struct statement_use *use,
                          struct table_facts *facts);
    void *arg;
    struct expansion views; /* of `statement`; simulate_clear() clears it */

    /* For a statement of the history, what its text cannot tell. */
    bool overridden;         /* its connection asked for StarRocks */
    enum reason obstacle;    /* that its connection put in the way; REASON_COVERED for none */
    struct plan *known_plan; /* stands in for a plan of the text */

    /* Set by simulate_start(), which also completes the request and the caller. */
    struct statement statement;
    struct session_state session;
};

void simulate_start(struct simulation *simulation);
void simulate_clear(struct simulation *simulation);

/* Takes the bound values as the history keeps them, or NULL. It may cost a plan. */
void simulate_bind(struct simulation *simulation, const json_t *values);

/* Fills the route. Returns the plan, for plan_free(), if it has made one. */
struct plan *simulate_route(const struct simulation *simulation, struct route *route);

/* A statement to be planned away from any connection: as one with StarRocks' default settings would
 * send it, and with no probe of permissions. */
#pragma once

#include "policy/planner/plan.h"

#include <jansson.h>

/* Borrows its strings. Do not move it before offline_request_clear(). */
struct offline_request {
    struct plan_request request;

    /* Private. */
    struct session_state session;
    struct sql_parameter *parameters;
};

/* base has the sources, the time and so on. catalog and database may be NULL, and so may values:
 * the bound values as the history keeps them. */
void offline_request_make(struct offline_request *offline, const struct plan_request *base,
                          const char *sql, const char *catalog, const char *database,
                          const json_t *values);
void offline_request_clear(struct offline_request *offline);

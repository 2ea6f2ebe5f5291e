/* Advice from the history: what to build, and what nobody uses. It blocks: keep it off the event
 * loops. */
#pragma once

#include "policy/planner/plan.h"

#include <jansson.h>

#define ADVISOR_DEFAULT_SINCE "7d"

enum {
    ADVISOR_DEFAULT_PROPOSALS = 10,
    ADVISOR_MAX_PROPOSALS = 50,
};

struct advisor_request {
    const char *history_path;
    struct sources *sources;
    struct quarantine_set *quarantined; /* may be NULL */
    const char *time_zone;              /* Kylin's */
    int64_t since;                      /* Unix time */
    int64_t limit;                      /* of proposals */
    bool (*give_up)(void *arg);         /* may be NULL; true ends the work with what is known */
    void *arg;
};

/* An Advice of openapi.json. On failure, returns NULL and fills err. */
json_t *advisor_run(const struct advisor_request *request, struct error *err);

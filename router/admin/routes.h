/* What the files of handlers, *_api.c, offer to the dispatcher. */
#pragma once

#include "router/admin/api.h"

extern const struct api_route advisor_routes[], explain_routes[], history_routes[],
    indexes_routes[], policy_routes[], session_routes[], status_routes[];

/* Sets the caller from a Bearer token or a cookie. With neither, answers and returns false. */
bool session_identify(struct api_call *call);

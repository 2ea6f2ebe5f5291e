/* Policies for tests, in JSON in which ' stands for ". */
#pragma once

#include "router/config/policy_read.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <string.h>

static inline struct ruleset *try_policy(const char *text, struct policy_problem *problem)
{
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');

    return policy_read(json, strlen(json), problem);
}

/* A mistake ends the program. The caller calls ruleset_unref(). */
static inline struct ruleset *policy_of(const char *text)
{
    struct policy_problem problem;
    struct ruleset *ruleset = try_policy(text, &problem);

    if (!ruleset)
        g_error("%s: %s: %s", text, problem.path, problem.cause.text);
    return ruleset;
}

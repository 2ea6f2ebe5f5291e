/* Reads the text of policy.json. Does no I/O. */
#pragma once

#include "policy/rules/ruleset.h"

enum {
    POLICY_MAX_BYTES = 1 << 20,
};

struct policy_problem {
    int line, column; /* from 1; 0 if it is not at one place in the text */
    char path[256];   /* `rules[2].match.user[0]`; empty for the whole document */
    struct error cause;
};

/* The policy that holds when there is no file. */
extern const char policy_default_text[];

/* The caller calls ruleset_unref(). On failure, returns NULL and fills the problem. */
struct ruleset *policy_read(const char *text, size_t len, struct policy_problem *problem);

/* Sets err to `file:line:column: path: cause`, safe for a terminal. */
void policy_problem_describe(const struct policy_problem *problem, const char *file,
                             struct error *err);

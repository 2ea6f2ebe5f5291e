/* The values of turnout's own session variables, to and from the text that clients write. */
#pragma once

#include "policy/route/route.h"

/* Carries out the statement's assignments. After a failure, some of them may have been made. */
bool variables_set(struct route_variables *variables, const struct statement *statement,
                   struct error *err);

struct variable_texts {
    char of[STATEMENT_VARIABLE_COUNT][24];
};

/* Each text sets its variable to the same value again. */
struct variable_texts variables_print(const struct route_variables *variables);

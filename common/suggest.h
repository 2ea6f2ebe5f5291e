/* Finds the name that a mistyped one was meant to be. Start with {.typed = text}. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    const char *best; /* NULL while no candidate is close enough */
    size_t distance;
};

void suggest_consider(struct suggestion *s, const char *candidate);

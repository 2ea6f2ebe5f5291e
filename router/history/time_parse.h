/* Times as people type them into a search. */
#pragma once

#include "router/history/totals.h"

/* Reads `2026-01-31`, `2026-01-31T10:42[:07[.5]]` and `10:42[:07]` (the last time that a clock
 * showed it), each in UTC unless an offset follows; `now`; and an age, such as `90s`, `15m`, `2h`
 * or `7d`. The period is as long as the last unit written; an age or `now` is an instant. `name`
 * is what the error calls the value. */
bool time_parse(const char *name, const char *text, int64_t now, struct period *out,
                struct error *err);

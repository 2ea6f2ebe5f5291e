/* The time that StarRocks may spend on verification. It accrues steadily, up to one hour's worth,
 * and work that has begun is finished on credit. Safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Times are microseconds, and `now` is steady time. */
struct budget;

/* It starts full. */
struct budget *budget_new(int64_t per_hour, int64_t now);
void budget_free(struct budget *budget); /* accepts NULL */

void budget_set_rate(struct budget *budget, int64_t per_hour);

/* False while there is no credit, or while it is reserved. */
bool budget_allows(struct budget *budget, int64_t now);

/* For the work that comes first. If there is no credit, whatever accrues is reserved until a later
 * call succeeds, or until budget_release(). */
bool budget_claim(struct budget *budget, int64_t now);
void budget_release(struct budget *budget);

void budget_spend(struct budget *budget, int64_t time);
int64_t budget_spent(struct budget *budget); /* since the start */

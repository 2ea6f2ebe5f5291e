/* The indexes that gave a wrong answer, and so must not be read. Safe from any thread. */
#pragma once

#include "common/reason.h"
#include "policy/catalog/catalog.h"

struct quarantine_set;

struct quarantine_set *quarantine_set_new(void);
void quarantine_set_free(struct quarantine_set *set); /* accepts NULL */

void quarantine_set_add(struct quarantine_set *set, const char *model_uuid, int64_t index);
void quarantine_set_remove(struct quarantine_set *set, const char *model_uuid, int64_t index);

/* While the list of quarantined indexes is unknown, every index counts as one. */
void quarantine_set_hold_all(struct quarantine_set *set, bool hold);

/* The steady time at which an index last left the set, or 0. Accepts NULL. */
int64_t quarantine_set_released_at(const struct quarantine_set *set);

/* False, and a verdict, if the index is in the set. Takes no lock while that is empty or NULL. */
bool quarantine_set_admits(struct quarantine_set *set, const struct catalog_model *model,
                           int64_t index, struct verdict *verdict);

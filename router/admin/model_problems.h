/* Finds the problems of the catalog and its models in the latest snapshots. */
#pragma once

#include "router/runtime/accelerator.h"

struct policy_store;

/* Brings the checks `catalog`, `project`, `freshness`, `unversioned` and `access_control` of
 * a->problems up to date. Waits for no engine; safe from any thread. */
void model_problems_note(const struct accelerator *a, struct policy_store *policy);

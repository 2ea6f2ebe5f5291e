/* Finds the problems of the catalog and its models in the latest snapshots. */
#pragma once

#include "router/runtime/accelerator.h"

/* Brings the checks `catalog`, `project`, `freshness` and `access_control` of a->problems up to
 * date. Waits for no engine; safe from any thread. */
void model_problems_note(const struct accelerator *a);

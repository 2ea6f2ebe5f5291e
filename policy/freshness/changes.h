/* Compares a table's present version with the one that a model was checked against. */
#pragma once

#include "policy/freshness/freshness.h"

/* Whether nothing that the query needs of model->tables[table] differs in `now`, as far as the
 * need's mode cares. Otherwise fills the verdict. */
bool changes_spare(const struct source_model *model, const struct freshness_need *need,
                   size_t table, const struct source_version *now, struct verdict *verdict);

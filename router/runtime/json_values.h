/* Values as the API's JSON spells them. Each returns a new reference. */
#pragma once

#include "policy/catalog/catalog.h"

#include <jansson.h>

json_t *value_text(const char *text); /* null if NULL or empty; repairs what is not UTF-8 */
json_t *value_time(int64_t unix_us);  /* null for 0 */
json_t *value_integer_if(bool known, int64_t number);

/* One end of a range of partition values: null if there is no bound. */
json_t *value_bound(int64_t civil);

/* Names as Kylin's API has them: ALIAS.COLUMN for dimensions. */
json_t *value_dimensions(const struct catalog_model *model, const struct catalog_index *index);
json_t *value_measures(const struct catalog_model *model, const struct catalog_index *index);

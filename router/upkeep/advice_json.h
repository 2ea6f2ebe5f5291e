/* Proposals as the API shows them, with the requests of Kylin 5's public API that carry them out.
 */
#pragma once

#include "common/zone.h"
#include "policy/advice/advice.h"

#include <jansson.h>

/* A Proposal of openapi.json, without its fingerprints. Equal requests give an equal id. zone is
 * Kylin's. */
json_t *advice_json_proposal(const struct proposal *proposal, const struct zone *zone);

/* An entry of Advice.unused. */
json_t *advice_json_unused(const struct catalog_model *model, const struct catalog_index *index);

/* The segments in which a quarantined index may hold wrong data, followed from catalog to catalog.
 * They are the `segments` of a quarantine's entry. */
#pragma once

#include "policy/catalog/catalog.h"

#include <jansson.h>

/* A new array of all the model's segments: what spoiled one may have spoiled any. */
json_t *suspect_segments_new(const struct catalog_model *model);

/* Whether an array that was read from a file is one that this module could have written. */
bool suspect_segments_are_valid(const json_t *suspects);

/* Brings the array up to date with a newer model, which is not set aside. True if it changed.
 * A segment that the array lacks is added, unless it was built after the Unix time `since`. */
bool suspect_segments_follow(json_t *suspects, const struct catalog_model *model, int64_t index,
                             int64_t since);

/* Whether none of the suspect data is left, and some has been built anew. */
bool suspect_segments_are_cleared(const json_t *suspects);

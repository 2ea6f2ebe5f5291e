/* Makes catalogs from Kylin's REST replies. Each model is built alone and counted by reference, so
 * that catalogs share the models that have not changed. */
#pragma once

#include "common/error.h"
#include "common/zone.h"
#include "policy/catalog/catalog.h"

#include <jansson.h>

/* Everything is borrowed. Lists are the JSON arrays found in the replies, pages joined. */
struct catalog_input {
    const json_t *project;  /* an entry of /projects */
    const json_t *tables;   /* the project's /tables, as an object whose keys are DB.TABLE */
    const json_t *model;    /* an entry of /models */
    const json_t *indexes;  /* the model's indexes */
    const json_t *segments; /* the model's segments */
    /* An object: for the id of each segment, the ids of the indexes that are built in it. */
    const json_t *built;
    const json_t *parts;     /* the same, with the entries of its list of sub-partitions */
    const struct zone *zone; /* Kylin's */
    const char *problem;     /* if set, the model is set aside for this reason */
};

/* Input that cannot be used gives a model with `problem` set. The
 * caller calls catalog_model_unref(). */
const struct catalog_model *catalog_model_build(const struct catalog_input *input);
const struct catalog_model *catalog_model_ref(const struct catalog_model *model); /* any thread */
void catalog_model_unref(const struct catalog_model *model);                      /* accepts NULL */

/* Whether an entry of /models is worth fetching indexes and segments for. If not, says why. */
bool catalog_model_is_served(const json_t *model, struct error *why);

/* Whether queries read the segment, given as an entry of a model's segments. */
bool catalog_segment_is_read(const json_t *segment);

/* Files an entry of /tables under its DB.TABLE. False if it has no usable name. */
bool catalog_tables_add(json_t *tables, json_t *table);

/* Takes a reference to each model. The caller calls catalog_unref(). */
struct catalog *catalog_new(const struct catalog_model *const *models, size_t count);

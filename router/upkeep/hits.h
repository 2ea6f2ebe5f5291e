/* How often each index has answered, by the history. It blocks: keep it off the event loops. */
#pragma once

#include "common/error.h"
#include "policy/catalog/catalog.h"

#include <jansson.h>

struct hits {
    int64_t since;  /* Unix time: the start of the period, or of the history if that is later */
    json_t *counts; /* private */
};

/* since is Unix time. On failure, returns NULL and fills err. */
struct hits *hits_read(const char *history_path, int64_t since, struct error *err);
void hits_free(struct hits *hits);

/* The history does not name the project, so models of one name share their counts. */
int64_t hits_of_index(const struct hits *hits, const struct catalog_model *model, int64_t index);
int64_t hits_of_model(const struct hits *hits, const struct catalog_model *model);

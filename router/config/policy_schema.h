/* Checks a document against policy.schema.json, and finds a path's place in its text. */
#pragma once

#include "router/config/policy_read.h"

#include <jansson.h>

/* Fills in the defaults that the schema states. On failure, fills the problem's path and cause. */
bool policy_schema_apply(json_t *document, struct policy_problem *problem);

/* Reads a duration that the schema has passed. */
int64_t policy_schema_duration(const json_t *value);

/* Sets the line and column of the problem's path, or of as much of it as the text has. */
void policy_schema_locate(const char *text, size_t len, struct policy_problem *problem);

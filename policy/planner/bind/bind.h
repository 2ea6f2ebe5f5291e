/* From a query as written to the query tree: resolves names as StarRocks does, merges derived
 * tables into the query that reads them, and leaves out the columns that nothing uses. */
#pragma once

#include "parser/sql/parameter.h"
#include "policy/planner/bind/block.h"
#include "policy/planner/bind/functions.h"
#include "policy/planner/session.h"

enum {
    BIND_MAX_QUERIES = 256, /* SELECTs in a statement, a CTE counted each time that it is read */
    BIND_MAX_COLUMNS = 4096,
};

struct bind_context {
    const struct session_state *session;
    const struct sources *sources;
    const struct sql_parameter *parameters;
    size_t parameter_count;
    struct function_context functions;
    bool nulls_sort_high;
};

struct block *bind_statement(struct analysis *an, const struct bind_context *context,
                             const struct syntax_query *query);

/* Reads the definition of a computed column, whose names are ALIAS.COLUMN of the model.
 * relations[i] stands for table i of the model, or is NULL. */
const struct expr *bind_computed(struct analysis *an, const struct catalog_model *model,
                                 const struct relation *const *relations,
                                 const struct syntax *written);

/* A definition as bind_computed() takes it, from any thread. NULL if it cannot be read. */
const struct syntax *bind_parse_computed(struct arena *arena, const char *definition);

/* From a statement as it was written to the tree: every name is resolved, once, as StarRocks does.
 * What has no sure meaning becomes a node that says so, and fails only whoever needs it. */
#pragma once

#include "parser/sql/parameter.h"
#include "policy/planner/bind/functions.h"
#include "policy/planner/bind/session.h"
#include "policy/planner/bind/tree.h"

enum {
    BIND_MAX_QUERIES = 256, /* SELECTs in a statement, a CTE counted each time that it is lowered */
    BIND_MAX_COLUMNS = 4096,
};

/* What gives a statement its meaning, besides its text. */
struct bind_context {
    const struct session_state *session;
    const struct sources *sources;
    const struct sql_parameter *parameters;
    size_t parameter_count;
    struct function_context functions;
    bool nulls_sort_high;
};

struct bound_statement {
    struct query *root;
    const struct node *unknown; /* the first name that nothing in sight has, or NULL */
};

struct bound_statement bind_statement(struct analysis *an, const struct bind_context *context,
                                      const struct syntax_query *query);

/* An expression whose names are ALIAS.COLUMN of a model. relations[i] stands for table i of the
 * model in what node_value() makes of it, or is NULL. */
struct node *bind_computed(struct analysis *an, const struct catalog_model *model,
                           const struct relation *const *relations, const struct syntax *written);

/* A table's name with the connection's catalog and database filled in. */
struct syntax_name bind_full_name(const struct session_state *session, struct syntax_name name);

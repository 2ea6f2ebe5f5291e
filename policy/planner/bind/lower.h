/* From a query of the tree to blocks, the form in which Kylin is asked. Derived tables are merged
 * into the query that reads them, and the columns that nothing uses are left out. */
#pragma once

#include "policy/planner/bind/bind.h"

/* Fails the analysis if the query needs anything opaque. The tree is left unchanged. */
struct block *lower_query(struct analysis *an, const struct bind_context *context,
                          const struct query *query);

/* The definition of a computed column, as bind_computed() takes it. NULL if it is opaque. */
const struct expr *lower_computed(struct analysis *an, const struct catalog_model *model,
                                  const struct relation *const *relations,
                                  const struct syntax *written);

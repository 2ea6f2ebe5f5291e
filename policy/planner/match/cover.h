/* Finds an index for every block of a query that reads tables. */
#pragma once

#include "policy/planner/match/index.h"

/* A block that reads tables, and the index that is proved to answer it. */
struct covered {
    const struct fit *fit;
    struct block asked; /* as Kylin is asked for it, with the joins' conditions in its filter */
};

typedef LIST(struct covered) covered_list;

/* On success, rewrites the tree for Kylin and lists its blocks that read tables, in the order of
 * the SQL. All their models are in one project. Sets context->has_limit. */
bool cover_query(struct analysis *an, struct cover_context *context, struct block *top,
                 covered_list *blocks, struct verdict *verdict);

/* Whether this index, which Kylin may have chosen instead, is proved to answer the block too. If
 * so, fit says what the answer rests on. */
bool cover_accepts(struct analysis *an, const struct cover_context *context,
                   const struct covered *block, const char *model_uuid, int64_t index_id,
                   const struct source_model **source, struct fit *fit, struct verdict *verdict);

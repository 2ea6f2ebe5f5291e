/* Tries every index of every model on the blocks of a query, and keeps each verdict. */
#pragma once

#include "policy/planner/match/candidate.h"
#include "policy/planner/match/index.h"

/* The blocks read tables and nothing else, and are left unchanged. */
struct candidate_parts candidates_list(struct analysis *an, const struct cover_context *context,
                                       struct block *const *blocks, size_t count);

/* Tries every index of every model on a block, and keeps each verdict. */
#pragma once

#include "policy/planner/match/candidate.h"
#include "policy/planner/match/index.h"

/* The block reads tables and nothing else, and is left unchanged. */
struct candidate_part candidates_list(struct analysis *an, const struct cover_context *context,
                                      const struct block *block);

/* The search for one block's index, or else for the miss that is nearest to a hit. The index bitmap
 * only shortens it: the outcome is that of trying every index. */
#pragma once

#include "policy/planner/match/index.h"

enum {
    SEARCH_MOST_PROGRESS = 100
};

typedef LIST(const struct source_model *) model_list;

struct miss {
    struct verdict verdict;
    size_t rank; /* up to SEARCH_MOST_PROGRESS */
};

/* Fill in the first group, and leave the rest zero. */
struct search {
    struct analysis *an;
    const struct cover_context *context;
    struct block *block;

    struct fit *best;
    struct block *top, *inner; /* the block in two steps, if best is for the inner one */
    struct miss closest;

    struct prefilter *prefilter;
    struct matched *matched;
};

bool search_project(struct search *s, const char *project);

/* The models whose fact table the block reads. */
model_list search_models(struct analysis *an, const struct block *block);

/* match_joins(), for a model that may be used at all. */
const struct match *search_match(struct analysis *an, const struct cover_context *context,
                                 const struct block *block, const struct source_model *source,
                                 struct verdict *verdict);

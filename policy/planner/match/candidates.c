#include "policy/planner/match/candidates.h"

#include "policy/planner/match/regroup.h"
#include "policy/planner/match/search.h"

#include <stdlib.h>
#include <string.h>

struct listing {
    struct analysis *an;
    const struct cover_context *context;
    const struct block *block;
    LIST(struct candidate) found;
    const struct match *match, *inner; /* of one model; inner is the first of two steps, or NULL */
};

static void add(struct listing *l, const struct source_model *source,
                const struct catalog_index *index, const struct verdict *verdict, size_t lacks)
{
    const char *detail = analysis_copy(l->an, verdict->detail.text, strlen(verdict->detail.text));
    LIST_ADD(l->an, l->found, ((struct candidate){source, index, verdict->reason, detail, lacks}));
}

static void match_in_two_steps(void *arg)
{
    struct listing *l = arg;
    struct block *inner;

    regroup(l->an, l->block, l->match, &inner);
    l->inner = match_for(l->match, inner);
}

static void try_index(struct listing *l, const struct catalog_index *index)
{
    struct verdict verdict, second;
    struct fit fit, inner = {.lacks = 1};

    if (index_fits(l->context, l->match, index, &fit, &verdict)) {
        verdict_miss(&verdict, REASON_COVERED, "the index answers it");
    } else if (l->inner && index_fits(l->context, l->inner, index, &inner, &second)) {
        verdict_miss(&verdict, REASON_COVERED, "the index answers it, grouped a second time");
        fit.lacks = 0;
    } else if (fit.lacks && !inner.lacks) {
        verdict = second;
        fit.lacks = 0;
    }
    add(l, l->match->source, index, &verdict, fit.lacks);
}

static void try_model(struct listing *l, const struct source_model *source)
{
    const struct catalog_model *model = source->model;
    struct verdict verdict;

    l->inner = NULL;
    l->match = search_match(l->an, l->context, l->block, source, &verdict);
    if (!l->match) {
        add(l, source, NULL, &verdict, 0);
        return;
    }
    if (l->block->grouped)
        analysis_try(l->an, match_in_two_steps, l);
    for (size_t i = 0; i < model->index_count; i++)
        try_index(l, &model->indexes[i]);
}

static size_t distance(const struct candidate *c)
{
    if (!c->index)
        return SIZE_MAX;
    if (c->reason == REASON_MODEL_FILTERED || c->reason == REASON_NOT_AGGREGATED ||
        c->reason == REASON_NO_AGGREGATE_INDEX)
        return SIZE_MAX - 1;
    return c->reason == REASON_COVERED ? 0 : 1 + c->lacks;
}

static int nearest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    if (distance(a) != distance(b))
        return distance(a) < distance(b) ? -1 : 1;
    if (a->source != b->source || !a->index || !b->index)
        return strcmp(a->source->model->name, b->source->model->name);
    return (a->index->id > b->index->id) - (a->index->id < b->index->id);
}

struct candidate_part candidates_list(struct analysis *an, const struct cover_context *context,
                                      const struct block *block)
{
    struct listing l = {.an = an, .context = context, .block = block};
    table_list tables = block_tables(an, block);
    model_list models = search_models(an, block);

    for (size_t i = 0; i < models.count; i++)
        try_model(&l, models.at[i]);
    if (l.found.count)
        qsort(l.found.at, l.found.count, sizeof *l.found.at, nearest_first);
    return (struct candidate_part){tables.at, tables.count, l.found.at, l.found.count};
}

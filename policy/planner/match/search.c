#include "policy/planner/match/search.h"

#include "policy/planner/match/prefilter.h"
#include "policy/planner/match/regroup.h"

#include <glib.h>
#include <string.h>

enum {
    UNFIT_KIND_PROGRESS = 3,
};

/* A model's joins are matched at most once, and only if one of its indexes is worth a try. */
struct matched {
    const struct match *match;
    bool tried;
};

/* How far a model came: the further, the less a person has to change. */
static size_t progress(enum reason reason, size_t lacks)
{
    switch (reason) {
    case REASON_NO_MODEL:
        return 0;
    case REASON_JOIN_MISMATCH:
        return 1;
    case REASON_MODEL_UNUSABLE:
        return 2;
    case REASON_MODEL_FILTERED:
    case REASON_NOT_AGGREGATED:
    case REASON_NO_AGGREGATE_INDEX:
        return UNFIT_KIND_PROGRESS;
    case REASON_INDEX_NOT_BUILT:
        return SEARCH_MOST_PROGRESS - 1;
    default:
        return SEARCH_MOST_PROGRESS - 4 * MIN(lacks, 20) + (reason == REASON_APPROXIMATE_MEASURE);
    }
}

static void note_miss(struct miss *closest, const struct verdict *verdict, size_t lacks)
{
    if (progress(verdict->reason, lacks) > closest->rank)
        *closest = (struct miss){*verdict, progress(verdict->reason, lacks)};
}

/* Roughly Kylin's own preference, so that the index we name is the one that it uses. */
static bool is_better(const struct fit *a, const struct fit *b)
{
    if (!a->derived != !b->derived)
        return !a->derived;
    if (a->index->bytes != b->index->bytes)
        return a->index->bytes < b->index->bytes;
    return a->index->dimension_count < b->index->dimension_count;
}

/* top is NULL unless the match is for the inner block of two. closest may be NULL. */
static void try_index(struct search *s, const struct match *match,
                      const struct catalog_index *index, struct block *top, struct miss *closest)
{
    struct verdict verdict;
    struct fit fit;

    if (!index_fits(s->context, match, index, &fit, &verdict)) {
        /* Nobody wrote the inner block, so what it lacks would be bad advice. */
        if (closest && (!top || !fit.lacks))
            note_miss(closest, &verdict, fit.lacks);
    } else if (!s->best || is_better(&fit, s->best)) {
        s->best = NEW(s->an, struct fit);
        *s->best = fit;
        s->top = top;
        s->inner = top ? (struct block *)match->block : NULL;
    }
}

model_list search_models(struct analysis *an, const struct block *block)
{
    table_list tables = block_tables(an, block);
    model_list models = {0};

    for (size_t i = 0; i < tables.count; i++)
        for (size_t m = 0; m < tables.at[i]->model_count; m++)
            LIST_ADD(an, models, tables.at[i]->models[m]);
    return models;
}

const struct match *search_match(struct analysis *an, const struct cover_context *context,
                                 const struct block *block, const struct source_model *source,
                                 struct verdict *verdict)
{
    if (context->limits.model && context->limits.model != source)
        verdict_miss(verdict, REASON_JOIN_MISMATCH,
                     "the query was split along the segments of model %s",
                     context->limits.model->model->name);
    else if (source->problem)
        verdict_miss(verdict, REASON_MODEL_UNUSABLE, "model %s is set aside: %s",
                     source->model->name, source->problem);
    else if (!source->model->index_count)
        verdict_miss(verdict, REASON_MODEL_UNUSABLE, "model %s has no built index",
                     source->model->name);
    else
        return match_joins(an, block, source, context->rules, verdict);
    return NULL;
}

/* closest may be NULL. */
static const struct match *match_once(struct search *s, const struct source_model *source,
                                      struct miss *closest)
{
    struct matched *known = &s->matched[source->position];
    struct verdict verdict;

    if (known->match || (known->tried && !closest))
        return known->match;
    *known = (struct matched){search_match(s->an, s->context, s->block, source, &verdict), true};
    if (!known->match && closest)
        note_miss(closest, &verdict, 0);
    return known->match;
}

static bool is_in(const struct source_model *source, const char *project)
{
    return strcmp(source->model->project->name, project) == 0;
}

/* They come in order of preference, so only an index that derives columns can still be beaten. */
static void try_prefiltered(struct search *s, const struct source_table *fact, const char *project)
{
    const struct fit *before = s->best;

    for (struct prefilter_cursor at = {.fact = fact}; prefilter_next(s->prefilter, &at);) {
        const struct match *match =
            is_in(at.source, project) ? match_once(s, at.source, NULL) : NULL;
        if (match)
            try_index(s, match, at.index, NULL, NULL);
        if (s->best != before && !s->best->derived)
            return;
        at.stored_only = s->best != before;
    }
}

static bool has_measure(const struct catalog_model *model, enum catalog_function function)
{
    for (size_t i = 0; i < model->measure_count; i++)
        if (model->measures[i].function == function)
            return true;
    return false;
}

/* False if no index of the model can miss with REASON_APPROXIMATE_MEASURE. */
static bool may_estimate(const struct search *s, const struct catalog_model *model)
{
    for (size_t i = 0; i < s->block->outputs.count; i++) {
        enum op op = s->block->outputs.at[i]->op;
        if ((op == OP_COUNT && model->project->count_column_as_star) ||
            (op == OP_COUNT_DISTINCT && has_measure(model, CATALOG_DISTINCT_APPROX)) ||
            (op == OP_SUM && s->context->has_limit && has_measure(model, CATALOG_TOP_N)))
            return true;
    }
    return false;
}

/* For an index that is known to miss. */
static bool may_come_closer(struct search *s, const struct source_model *source, size_t index,
                            bool estimates)
{
    if (source->model->filter || source->model->indexes[index].detail == s->block->grouped)
        return UNFIT_KIND_PROGRESS > s->closest.rank;
    size_t lacks = prefilter_lacks(s->prefilter, source, index);
    return progress(estimates ? REASON_APPROXIMATE_MEASURE : REASON_MISSING_DIMENSION, lacks) -
               (estimates && !lacks) >
           s->closest.rank;
}

/* With a prefilter, every index is known to miss, and this only finds the one that comes closest.
 */
static void try_model(struct search *s, const struct source_model *source, struct miss *unmatched)
{
    const struct catalog_model *model = source->model;
    bool estimates = may_estimate(s, model);

    if (source->problem || !model->index_count) {
        match_once(s, source, unmatched);
        return;
    }
    for (size_t i = 0; i < model->index_count; i++) {
        if (s->prefilter && !may_come_closer(s, source, i, estimates))
            continue;
        const struct match *match = match_once(s, source, unmatched);
        if (!match)
            return;
        try_index(s, match, &model->indexes[i], NULL, &s->closest);
    }
}

struct second_try {
    struct search *search;
    const struct source_model *source;
};

static void try_in_two_steps(void *arg)
{
    struct search *s = ((struct second_try *)arg)->search;
    const struct source_model *source = ((struct second_try *)arg)->source;
    const struct match *match = NULL;
    struct block *inner, *top = NULL;

    for (size_t i = 0; !source->problem && i < source->model->index_count; i++) {
        if (s->prefilter && !prefilter_may_regroup(s->prefilter, source, i))
            continue;
        if (!top) {
            if (!(match = match_once(s, source, NULL)))
                return;
            top = regroup(s->an, s->block, match, &inner);
            match = match_for(match, inner);
        }
        try_index(s, match, &source->model->indexes[i], top, &s->closest);
    }
}

bool search_project(struct search *s, const char *project)
{
    const struct block *block = s->block;
    table_list tables = block_tables(s->an, block);

    s->matched = NEW_ARRAY(s->an, struct matched, sources_model_count(s->context->sources));
    s->prefilter = prefilter_new(s->an, s->context->sources, block);
    for (size_t i = 0; s->prefilter && i < tables.count; i++)
        if (tables.at[i]->model_count)
            try_prefiltered(s, tables.at[i], project);
    if (s->best)
        return true;

    model_list models = search_models(s->an, block);
    struct miss unmatched = {0};
    verdict_miss(&unmatched.verdict, REASON_NO_MODEL, "no model%s has %s as its fact table",
                 models.count ? " in the project of the query's other parts" : "",
                 block->relations.at[0]->table->name);
    for (size_t i = 0; i < models.count; i++)
        if (is_in(models.at[i], project))
            try_model(s, models.at[i], &unmatched);
    if (unmatched.rank >= s->closest.rank)
        s->closest = unmatched;
    for (size_t i = 0; !s->best && block->grouped && i < models.count; i++)
        if (is_in(models.at[i], project))
            analysis_try(s->an, try_in_two_steps, &(struct second_try){s, models.at[i]});
    return s->best;
}

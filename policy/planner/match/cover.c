#include "policy/planner/match/cover.h"

#include "policy/planner/bind/aggregate.h"
#include "policy/planner/bind/contradiction.h"
#include "policy/planner/match/candidates.h"
#include "policy/planner/match/regroup.h"
#include "policy/planner/match/search.h"
#include "policy/planner/match/segment_pruning.h"

#include <assert.h>
#include <string.h>

typedef LIST(struct block *) block_list;

static bool reads_derived_tables(const struct block *block)
{
    for (size_t i = 0; i < block->relations.count; i++)
        if (block->relations.at[i]->block)
            return true;
    return false;
}

/* What is done to a block's rows further up. */
enum above {
    ABOVE_PLAIN,
    ABOVE_GROUPED,
    ABOVE_LIMITED_THEN_GROUPED,
};

/* Whether some condition does more than join two derived tables. */
static bool has_filter(const struct block *block)
{
    for (size_t i = 0; i < block->filter.count; i++)
        if (!block_join_of(block, block->filter.at[i]))
            return true;
    return false;
}

/* Lists the blocks that read tables, after making sure that they read nothing else. */
static void collect(struct analysis *an, struct cover_context *context, struct block *block,
                    enum above above, bool filtered, block_list *found)
{
    struct block *inner;

    context->has_limit |= block->limit >= 0;
    if (block_reads_tables(block) && reads_derived_tables(block)) {
        if (!block->grouped)
            analysis_fail(an, FAULT_SYNTAX, "single rows of a table are joined to a derived table");
        *block = *regroup(an, block, NULL, &inner);
    }
    if (block->grouped)
        above = ABOVE_GROUPED;
    else if (above == ABOVE_GROUPED && block->limit >= 0)
        above = ABOVE_LIMITED_THEN_GROUPED;
    if (above == ABOVE_LIMITED_THEN_GROUPED && block_reads_tables(block))
        analysis_fail(an, FAULT_SYNTAX, "a LIMIT cuts single rows before they are aggregated");
    if (filtered && block_reads_other_rows(block))
        analysis_fail(an, FAULT_SYNTAX,
                      "Kylin would apply an outer filter beneath a window or a LIMIT");
    filtered |= has_filter(block);
    if (conditions_contradict(an, block->filter))
        analysis_fail(an, FAULT_SYNTAX, "a condition is never true, so there is nothing to read");
    /* SQL has no select list of no columns. */
    if (!block->outputs.count)
        LIST_ADD(an, block->outputs,
                 block->keys.count ? block->keys.at[0]
                 : block->grouped  ? aggregate_count_rows(an)
                                   : expr_integer(an, 1));
    if (block_reads_tables(block))
        LIST_ADD(an, *found, block);
    for (size_t i = 0; i < block->branches.count; i++)
        collect(an, context, block->branches.at[i], above, filtered, found);
    for (size_t i = 0; i < block->relations.count; i++)
        if (block->relations.at[i]->block)
            collect(an, context, block->relations.at[i]->block, above, filtered, found);
}

/* Puts the block that the index reads in place, with its relations in the model's order. */
static struct covered apply(struct search *s)
{
    const struct match *m = s->best->match;
    struct covered covered = {s->best, s->best->block};
    struct block *target = s->top ? s->inner : s->block;

    covered.asked.filter = (expr_list){0};
    for (size_t i = 0; i < s->best->block.filter.count; i++)
        LIST_ADD(s->an, covered.asked.filter, s->best->block.filter.at[i]);
    for (size_t i = 0; i < target->filter.count; i++)
        if (expr_find(m->filter, target->filter.at[i]) < 0)
            LIST_ADD(s->an, covered.asked.filter, target->filter.at[i]);

    *target = s->best->block;
    target->relations.count = 0;
    for (size_t t = 0; t < m->model->table_count; t++) {
        struct relation *relation = (struct relation *)m->relations[t];
        if (!relation)
            continue;
        relation->model = m->model;
        relation->model_table = (int)t;
        relation->bounds = pruning_bounds(m, t);
        LIST_ADD(s->an, target->relations, relation);
    }
    if (s->top) {
        if (!target->outputs.count)
            LIST_ADD(s->an, target->outputs, target->keys.at[0]);
        *s->block = *s->top;
    }
    return covered;
}

static name_list projects_for(struct analysis *an, const struct block *block)
{
    name_list names = {0};

    for (size_t i = 0; i < block->relations.count; i++) {
        const struct source_table *table = block->relations.at[i]->table;
        for (size_t p = 0; p < table->project_count; p++)
            names_add_once(an, &names, table->projects[p]);
    }
    if (!names.count)
        LIST_ADD(an, names, "");
    return names;
}

bool cover_query(struct analysis *an, struct cover_context *context, struct block *top,
                 covered_list *blocks, struct verdict *verdict)
{
    block_list found = {0};
    struct candidate_parts listed = {0};
    size_t furthest = 0;

    collect(an, context, top, ABOVE_PLAIN, false, &found);
    for (size_t i = 0; context->parts && i < found.count; i++)
        LIST_ADD(an, listed, candidates_list(an, context, found.at[i]));
    if (context->parts)
        *context->parts = listed;
    assert(found.count);
    name_list projects = projects_for(an, found.at[0]);
    struct search *searches = NEW_ARRAY(an, struct search, found.count);
    for (size_t p = 0; p < projects.count; p++) {
        size_t done = 0;
        for (; done < found.count; done++) {
            searches[done] = (struct search){.an = an, .context = context, .block = found.at[done]};
            if (!search_project(&searches[done], projects.at[p]))
                break;
        }
        if (done == found.count) {
            for (size_t i = 0; i < found.count; i++)
                LIST_ADD(an, *blocks, apply(&searches[i]));
            return true;
        }
        size_t rank = done * (SEARCH_MOST_PROGRESS + 1) + searches[done].closest.rank;
        if (p == 0 || rank > furthest) {
            *verdict = searches[done].closest.verdict;
            furthest = rank;
        }
    }
    return false;
}

bool cover_accepts(struct analysis *an, const struct cover_context *context,
                   const struct covered *block, const char *model_uuid, int64_t index_id,
                   const struct source_model **source, struct fit *fit, struct verdict *verdict)
{
    const struct match *planned = block->fit->match;
    bool as_planned = strcmp(planned->model->uuid, model_uuid) == 0;
    model_list models = as_planned ? (model_list){0} : search_models(an, &block->asked);

    *source = as_planned ? planned->source : NULL;
    for (size_t i = 0; i < models.count; i++)
        if (strcmp(models.at[i]->model->uuid, model_uuid) == 0 &&
            strcmp(models.at[i]->model->project->name, planned->model->project->name) == 0)
            *source = models.at[i];
    if (!*source)
        return verdict_miss(verdict, REASON_NO_MODEL,
                            "turnout knows no such model of these tables");
    *fit = *block->fit;
    if (*source == planned->source && index_id == block->fit->index->id)
        return quarantine_set_admits(context->quarantined, planned->model, index_id, verdict);

    const struct match *match = search_match(an, context, &block->asked, *source, verdict);
    for (size_t i = 0; match && i < match->model->index_count; i++)
        if (match->model->indexes[i].id == index_id)
            return index_fits(context, match, &match->model->indexes[i], fit, verdict);
    return match && verdict_miss(verdict, REASON_NO_MODEL, "turnout does not know that index yet");
}

/* Checks the indexes that Kylin chose by the proof that the plan passed. */
#include "policy/planner/kylin_plan.h"

#include <glib.h>

struct acceptance {
    struct kylin_plan *plan;
    const struct plan_realization *realizations;
    size_t count;
    struct verdict *verdict;
    bool accepted;
};

/* Whether Kylin's own matching also rules an index out for this reason. */
static bool kylin_sees(enum reason reason)
{
    return reason == REASON_NO_MODEL || reason == REASON_JOIN_MISMATCH ||
           reason == REASON_MISSING_DIMENSION || reason == REASON_MISSING_MEASURE ||
           reason == REASON_NOT_AGGREGATED || reason == REASON_NO_AGGREGATE_INDEX ||
           reason == REASON_INDEX_NOT_BUILT;
}

/* Kylin names each table with a column that the index lacks as a snapshot, also where it reads the
 * other key of an INNER join instead. */
static bool expects_snapshot(struct analysis *an, const struct fit *fit, const char *name)
{
    const struct catalog_model *model = fit->match->model;

    for (size_t t = 0; t < model->table_count; t++) {
        const struct catalog_table *table = &model->tables[t];
        if ((fit->derived | fit->substituted) >> t & 1 &&
            !g_ascii_strcasecmp(analysis_printf(an, "%s.%s", table->database, table->name), name))
            return true;
    }
    return false;
}

/* Kylin lists its indexes in the order of the query's parts. Nothing promises that order, so each
 * index must also be either safe or impossible for every other part. */
static bool check_index(struct acceptance *a, const struct plan_realization *used, size_t part,
                        struct fit *own)
{
    struct kylin_plan *p = a->plan;
    const struct source_model *source;
    struct verdict why;
    struct fit other;
    bool safe = cover_accepts(p->an, &p->context, &p->blocks.at[part], used->model_uuid,
                              used->index, &source, own, &why);

    for (size_t b = 0; safe && b < p->blocks.count; b++)
        safe = b == part ||
               cover_accepts(p->an, &p->context, &p->blocks.at[b], used->model_uuid, used->index,
                             &source, &other, &why) ||
               kylin_sees(why.reason);
    if (!safe)
        verdict_miss(a->verdict, REASON_KYLIN_UNSAFE_INDEX,
                     "Kylin answered from index %lld of model %s: %s", (long long)used->index,
                     source ? source->model->name : used->model_uuid, why.detail.text);
    return safe;
}

static void check_realizations(void *arg)
{
    struct acceptance *a = arg;
    struct kylin_plan *p = a->plan;
    struct fit fit = {0};
    size_t part = 0;

    for (size_t r = 0; r < a->count; r++) {
        const struct plan_realization *used = &a->realizations[r];
        if (used->index != PLAN_SNAPSHOT) {
            if (!check_index(a, used, part, &fit))
                return;
            const struct source_model *source = fit.match->source;
            p->reads[part++] = (struct plan_read){source, used->index, fit.need,
                                                  model_options_for(p->context.rules, source)};
        } else if (!fit.match || !expects_snapshot(p->an, &fit, used->model_uuid)) {
            verdict_miss(a->verdict, REASON_KYLIN_UNSAFE_INDEX,
                         "Kylin answered from the snapshot of %s, which was not checked",
                         used->model_uuid);
            return;
        }
    }
    p->plan.model = p->reads[0].source->model->name;
    p->plan.index = p->reads[0].index;
    if (p->blocks.count == 1)
        error_set(&p->plan.verdict.detail, "index %lld of model %s covers the query",
                  (long long)p->plan.index, p->plan.model);
    a->accepted = true;
}

/* Whether some part gives a row even if it reads none. */
static bool has_total(const struct block *block)
{
    bool found = block->grouped && !block->keys.count;

    for (size_t i = 0; i < block->branches.count; i++)
        found |= has_total(block->branches.at[i]);
    for (size_t i = 0; i < block->relations.count; i++)
        found |= block->relations.at[i]->block && has_total(block->relations.at[i]->block);
    return found || (!block->branches.count && !block->relations.count);
}

bool plan_accept(struct plan *plan, const struct plan_realization *realizations, size_t count,
                 struct verdict *verdict)
{
    struct acceptance a = {(struct kylin_plan *)plan, realizations, count, verdict, false};
    size_t indexes = 0;

    if (!count && !has_total(plan->tree))
        return true;
    for (size_t i = 0; i < count; i++)
        indexes += realizations[i].index != PLAN_SNAPSHOT;
    if (!indexes || indexes != a.plan->blocks.count)
        return verdict_miss(verdict, REASON_KYLIN_UNSAFE_INDEX,
                            "Kylin read %zu indexes where the query needs %zu", indexes,
                            a.plan->blocks.count);
    if (!analysis_try(a.plan->an, check_realizations, &a))
        *verdict = kylin_plan_fault(a.plan->an);
    return a.accepted;
}

bool plan_accept_part(struct plan *plan, size_t part, const struct plan_realization *realizations,
                      size_t count, struct verdict *verdict)
{
    const struct split_part *parts = plan->split->parts;
    const struct catalog_model *planned = parts[part].plan->reads[0].source->model;

    if (!plan_accept(parts[part].plan, realizations, count, verdict))
        return false;
    const struct catalog_model *model = parts[part].plan->reads[0].source->model;
    if (model != planned)
        return verdict_miss(verdict, REASON_KYLIN_UNSAFE_INDEX,
                            "Kylin answered from model %s, and the query was split for model %s",
                            model->name, planned->name);
    ((struct kylin_plan *)plan)->reads[part] = parts[part].plan->reads[0];
    plan->index = parts[0].plan->index;
    return true;
}

#include "policy/planner/kylin_plan.h"

#include "policy/planner/bind/char_outputs.h"
#include "policy/planner/bind/lower.h"
#include "policy/planner/emit/kylin_sql.h"

struct making {
    struct kylin_plan *plan;
    const struct planner *planner;
    const struct query *query;
    int64_t limit;
};

struct verdict kylin_plan_fault(const struct analysis *an)
{
    static const enum reason reasons[] = {
        [FAULT_PARSE] = REASON_PARSE_ERROR,         [FAULT_COMPLEX] = REASON_TOO_COMPLEX,
        [FAULT_NAME] = REASON_UNRESOLVED_NAME,      [FAULT_TABLE] = REASON_NO_MODEL,
        [FAULT_MODEL] = REASON_MODEL_UNUSABLE,      [FAULT_ACCESS] = REASON_ACCESS_CONTROL,
        [FAULT_SYNTAX] = REASON_UNSUPPORTED_SYNTAX, [FAULT_FUNCTION] = REASON_UNSUPPORTED_FUNCTION,
        [FAULT_TYPE] = REASON_UNSUPPORTED_TYPE,     [FAULT_BARRED] = REASON_SELF_CHECK_FAILED,
        [FAULT_CALENDAR] = REASON_UNSUPPORTED_TYPE, [FAULT_OPTIMIZER] = REASON_UNSUPPORTED_FUNCTION,
    };
    return (struct verdict){reasons[an->fault], an->detail};
}

static void describe_cover(struct kylin_plan *p, const struct planner *planner, struct block *top)
{
    const struct fit *first = p->blocks.at[0].fit;
    struct plan_column *columns = NEW_ARRAY(p->an, struct plan_column, top->outputs.count);
    name_list models = {0};

    p->plan.reads = p->reads = NEW_ARRAY(p->an, struct plan_read, p->blocks.count);
    p->plan.read_count = p->blocks.count;
    for (size_t i = 0; i < p->blocks.count; i++) {
        const struct fit *fit = p->blocks.at[i].fit;
        p->reads[i] = (struct plan_read){fit->match->source, fit->index->id, fit->need,
                                         fit->match->model_options};
        names_add_once(p->an, &models, fit->match->model->name);
    }
    for (size_t i = 0; i < top->outputs.count; i++)
        columns[i] = (struct plan_column){top->outputs.at[i]->type, top->outputs.at[i]->rounded};
    p->plan.columns = columns;
    p->plan.column_count = top->outputs.count;
    p->plan.tree = top;
    p->plan.now_unix = planner->request->now_unix;
    struct kylin_sql sql = kylin_sql_write(p->an, top, models, planner->binding.functions.zone,
                                           planner->request->barred_families);
    p->plan.kylin_sql = sql.text;
    p->plan.families = sql.families;
    p->plan.project = first->match->model->project->name;
    p->plan.model = first->match->model->name;
    p->plan.index = first->index->id;
    p->plan.verdict.reason = REASON_COVERED;
    if (p->blocks.count == 1)
        error_set(&p->plan.verdict.detail, "index %lld of model %s covers the query",
                  (long long)p->plan.index, p->plan.model);
    else
        error_set(&p->plan.verdict.detail,
                  "indexes cover all %zu parts of the query, the first by index %lld of model %s",
                  p->blocks.count, (long long)p->plan.index, p->plan.model);
}

static void make(void *arg)
{
    const struct making *m = arg;
    struct kylin_plan *p = m->plan;
    struct block *top = lower_query(p->an, &m->planner->binding, m->query);

    p->mistyped = m->planner->binding.session->starrocks &&
                  !char_outputs_match_probe(p->an, top, &p->plan.verdict);
    if (top->limit < 0)
        top->limit = m->limit;
    if (!p->mistyped && cover_query(p->an, &p->context, top, &p->blocks, &p->plan.verdict))
        describe_cover(p, m->planner, top);
}

bool kylin_plan_make(struct kylin_plan *p, struct planner *planner, const struct query *query,
                     int64_t limit, struct cover_limits limits)
{
    const struct plan_request *request = planner->request;

    p->an = &planner->an;
    p->context = (struct cover_context){.sources = request->sources,
                                        .writes = request->writes,
                                        .quarantined = request->quarantined,
                                        .rules = request->rules,
                                        .limits = limits,
                                        .parts = p->context.parts,
                                        .now = request->now_steady};
    if (!analysis_try(p->an, make, &(struct making){p, planner, query, limit}))
        p->plan.verdict = kylin_plan_fault(p->an);
    return p->plan.verdict.reason == REASON_COVERED;
}

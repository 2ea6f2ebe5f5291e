#include "policy/planner/plan.h"

#include "parser/sql/probe.h"
#include "policy/planner/bind/bind.h"
#include "policy/planner/bind/char_outputs.h"
#include "policy/planner/emit/kylin_sql.h"
#include "policy/planner/match/cover.h"
#include "policy/planner/session.h"
#include "policy/planner/split/split.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    PLAN_MAX_BYTES = 64 * 1024 * 1024,
    PLAN_MAX_STEPS = 20 * 1000 * 1000,
    PLAN_MAX_SPLIT_STEPS = 2 * 1000 * 1000,
};

struct plan_cache {
    struct shapes *shapes;
    /* The last that was used. While it is open, opening it again reads no file. */
    struct zone *zone;
};

/* A plan, and what plan_accept() needs of the work behind it. */
struct planner {
    struct plan plan;
    atomic_int extra_holders;
    struct analysis an;
    struct sources *sources;
    struct cover_context context;
    covered_list blocks;
    struct plan_read *reads;
    struct split *split;
    struct shape *shape; /* may hold text that the tree points to */

    /* Only while the plan is made. */
    const struct plan_request *request;
    struct zone *zone;
    const struct syntax_query *query; /* NULL unless it parsed */
    struct bind_context binding;
};

struct plan_cache *plan_cache_new(size_t max_bytes)
{
    struct plan_cache *cache = g_new0(struct plan_cache, 1);

    cache->shapes = shapes_new(max_bytes);
    return cache;
}

void plan_cache_free(struct plan_cache *cache)
{
    if (!cache)
        return;
    shapes_free(cache->shapes);
    zone_free(cache->zone);
    g_free(cache);
}

struct shapes_stats plan_cache_stats(const struct plan_cache *cache)
{
    return shapes_stats(cache->shapes);
}

static void fail_with(const struct analysis *an, struct verdict *verdict)
{
    static const enum reason reasons[] = {
        [FAULT_PARSE] = REASON_PARSE_ERROR,         [FAULT_COMPLEX] = REASON_TOO_COMPLEX,
        [FAULT_NAME] = REASON_UNRESOLVED_NAME,      [FAULT_TABLE] = REASON_NO_MODEL,
        [FAULT_MODEL] = REASON_MODEL_UNUSABLE,      [FAULT_ACCESS] = REASON_ACCESS_CONTROL,
        [FAULT_SYNTAX] = REASON_UNSUPPORTED_SYNTAX, [FAULT_FUNCTION] = REASON_UNSUPPORTED_FUNCTION,
        [FAULT_TYPE] = REASON_UNSUPPORTED_TYPE,     [FAULT_BARRED] = REASON_SELF_CHECK_FAILED,
    };
    *verdict = (struct verdict){reasons[an->fault], an->detail};
}

static void describe_columns(struct planner *p, const struct block *top)
{
    struct plan_column *columns = NEW_ARRAY(&p->an, struct plan_column, top->outputs.count);

    for (size_t i = 0; i < top->outputs.count; i++)
        columns[i] = (struct plan_column){top->outputs.at[i]->type, top->outputs.at[i]->rounded};
    p->plan.columns = columns;
    p->plan.column_count = top->outputs.count;
}

static void keep_parameters(struct planner *p)
{
    size_t count = p->request->parameter_count;
    struct sql_parameter *copies = NEW_ARRAY(&p->an, struct sql_parameter, count);

    for (size_t i = 0; i < count; i++) {
        copies[i] = p->request->parameters[i];
        char *text = NEW_ARRAY(&p->an, char, copies[i].len + 1);
        copies[i].text = copies[i].len ? memcpy(text, copies[i].text, copies[i].len) : text;
    }
    p->plan.parameters = copies;
    p->plan.parameter_count = count;
}

static void describe_cover(struct planner *p, struct block *top)
{
    const struct fit *first = p->blocks.at[0].fit;
    name_list models = {0};

    p->plan.reads = p->reads = NEW_ARRAY(&p->an, struct plan_read, p->blocks.count);
    p->plan.read_count = p->blocks.count;
    for (size_t i = 0; i < p->blocks.count; i++) {
        const struct fit *fit = p->blocks.at[i].fit;
        const char *name = fit->match->model->name;
        size_t seen = 0;
        p->reads[i] = (struct plan_read){fit->match->source, fit->index->id, fit->need,
                                         fit->match->model_options};
        while (seen < models.count && models.at[seen] != name)
            seen++;
        if (seen == models.count)
            LIST_ADD(&p->an, models, name);
    }
    describe_columns(p, top);
    keep_parameters(p);
    p->plan.tree = top;
    p->plan.now_unix = p->request->now_unix;
    struct kylin_sql sql =
        kylin_sql_write(&p->an, top, models, p->zone, p->request->barred_families);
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
    struct planner *p = arg;
    struct analysis *an = &p->an;
    const struct plan_request *request = p->request;
    const struct session_state *session = request->session;
    struct session_modes modes;

    if (!session_is_routable(session, &modes, &p->plan.verdict))
        return;

    struct syntax_dialect dialect = {.pipes_concatenate = modes.pipes_concatenate,
                                     .mysql = !session->starrocks};
    const struct syntax_query *query =
        request->cache ? shapes_parse(request->cache->shapes, an, request->sql, request->sql_len,
                                      dialect, &p->shape)
                       : syntax_parse(an, request->sql, request->sql_len, dialect);
    struct probe_text probe =
        probe_text_make(an, query, request->parameters, request->parameter_count);
    p->plan.probe_sql = probe.sql;
    p->plan.probe_sql_len = probe.sql_len;
    p->plan.probe_key = probe.key;
    p->plan.probe_key_len = probe.key_len;

    p->zone = zone_open(session->time_zone);
    p->query = query;
    p->binding = (struct bind_context){
        .session = session,
        .sources = p->sources,
        .parameters = request->parameters,
        .parameter_count = request->parameter_count,
        .functions = {p->zone, session->time_zone, request->now_unix, !session->starrocks},
        .nulls_sort_high = modes.nulls_sort_high,
    };
    struct block *top = bind_statement(an, &p->binding, query);
    if (session->starrocks && !char_outputs_match_probe(an, top, &p->plan.verdict)) {
        p->query = NULL; /* a split would get the probe's definitions too */
        return;
    }
    if (top->limit < 0)
        top->limit = session->select_limit;
    if (cover_query(an, &p->context, top, &p->blocks, &p->plan.verdict))
        describe_cover(p, top);
}

static void try_split(struct planner *p)
{
    const struct plan_request *request = p->request;
    struct plan *plan = &p->plan;

    if (!p->query || !request->split_rows || !request->session->starrocks ||
        !split_may_help(plan->verdict.reason))
        return;
    p->an.steps_left = PLAN_MAX_SPLIT_STEPS;
    p->reads = arena_array(p->an.arena, SPLIT_MAX_PARTS, sizeof *p->reads);
    p->split = p->reads ? split_make(&p->an, request, &p->binding, p->query, &plan->verdict) : NULL;
    if (!p->split)
        return;

    const struct plan *first = p->split->parts[0].plan;
    plan->split = p->split;
    plan->project = first->project;
    plan->kylin_sql = p->split->kylin_sql;
    plan->model = first->model;
    plan->index = first->index;
    plan->columns = NULL;
    plan->column_count = 0;
    plan->tree = NULL;
    plan->now_unix = request->now_unix;
    plan->reads = p->reads;
    plan->read_count = p->split->part_count;
    for (size_t i = 0; i < plan->read_count; i++) {
        p->reads[i] = p->split->parts[i].plan->reads[0];
        plan->families |= p->split->parts[i].plan->families;
    }
}

struct plan *plan_make(const struct plan_request *request)
{
    struct planner *p = calloc(1, sizeof *p);

    if (!p)
        return NULL;
    p->an = (struct analysis){.arena = arena_new(PLAN_MAX_BYTES), .steps_left = PLAN_MAX_STEPS};
    if (!p->an.arena) {
        free(p);
        return NULL;
    }
    p->sources = sources_ref(request->sources);
    p->context = (struct cover_context){.sources = p->sources,
                                        .writes = request->writes,
                                        .quarantined = request->quarantined,
                                        .rules = request->rules,
                                        .limits = request->limits,
                                        .now = request->now_steady};
    p->context.parts = request->list_candidates ? &p->plan.parts : NULL;
    p->request = request;
    if (!analysis_try(&p->an, make, p))
        fail_with(&p->an, &p->plan.verdict);
    try_split(p);
    shape_return(p->shape);
    if (request->cache && p->zone) {
        zone_free(request->cache->zone);
        request->cache->zone = p->zone;
    } else {
        zone_free(p->zone);
    }
    p->zone = NULL;
    p->request = NULL;
    return &p->plan;
}

struct plan *plan_ref(struct plan *plan)
{
    ((struct planner *)plan)->extra_holders++;
    return plan;
}

void plan_free(struct plan *plan)
{
    struct planner *p = (struct planner *)plan;

    if (!p || p->extra_holders-- > 0)
        return;
    split_free(p->split);
    shape_unref(p->shape);
    sources_unref(p->sources);
    arena_free(p->an.arena);
    free(p);
}

struct acceptance {
    struct planner *planner;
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
    struct planner *p = a->planner;
    const struct source_model *source;
    struct verdict why;
    struct fit other;
    bool safe = cover_accepts(&p->an, &p->context, &p->blocks.at[part], used->model_uuid,
                              used->index, &source, own, &why);

    for (size_t b = 0; safe && b < p->blocks.count; b++)
        safe = b == part ||
               cover_accepts(&p->an, &p->context, &p->blocks.at[b], used->model_uuid, used->index,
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
    struct planner *p = a->planner;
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
        } else if (!fit.match || !expects_snapshot(&p->an, &fit, used->model_uuid)) {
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
    struct acceptance a = {(struct planner *)plan, realizations, count, verdict, false};
    size_t indexes = 0;

    if (!count && !has_total(plan->tree))
        return true;
    for (size_t i = 0; i < count; i++)
        indexes += realizations[i].index != PLAN_SNAPSHOT;
    if (!indexes || indexes != a.planner->blocks.count)
        return verdict_miss(verdict, REASON_KYLIN_UNSAFE_INDEX,
                            "Kylin read %zu indexes where the query needs %zu", indexes,
                            a.planner->blocks.count);
    if (!analysis_try(&a.planner->an, check_realizations, &a))
        fail_with(&a.planner->an, verdict);
    return a.accepted;
}

bool plan_accept_part(struct plan *plan, size_t part, const struct plan_realization *realizations,
                      size_t count, struct verdict *verdict)
{
    const struct split_part *parts = plan->split->parts;

    if (!plan_accept(parts[part].plan, realizations, count, verdict))
        return false;
    const struct catalog_model *model = parts[part].plan->reads[0].source->model;
    if (model != parts[part].roster.model)
        return verdict_miss(verdict, REASON_KYLIN_UNSAFE_INDEX,
                            "Kylin answered from model %s, and the query was split for model %s",
                            model->name, parts[part].roster.model->name);
    ((struct planner *)plan)->reads[part] = parts[part].plan->reads[0];
    plan->index = parts[0].plan->index;
    return true;
}

#include "policy/planner/plan.h"

#include "parser/sql/probe.h"
#include "policy/planner/rewrite/rewrite.h"
#include "policy/planner/split.h"

#include <glib.h>
#include <stdatomic.h>

/* For a statement with all its parts, and the check of Kylin's replies. */
enum {
    PLAN_MAX_BYTES = 64 * 1024 * 1024,
    PLAN_MAX_STEPS = 20 * 1000 * 1000,
    PLAN_QUICK_STEPS = 1000 * 1000,
};

struct plan_cache {
    struct shapes *shapes;
    /* The last that was used. While it is open, opening it again reads no file. */
    struct zone *zone;
};

struct statement_plan {
    struct kylin_plan whole;
    struct planner planner;
    atomic_int extra_holders;
    struct sources *sources;
    struct shape *shape; /* may hold text that the tree points to */
    struct zone *zone;   /* only while the plan is made */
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

static const struct sql_parameter *copy_parameters(struct analysis *an,
                                                   const struct plan_request *request)
{
    struct sql_parameter *copies = NEW_ARRAY(an, struct sql_parameter, request->parameter_count);

    for (size_t i = 0; i < request->parameter_count; i++) {
        copies[i] = request->parameters[i];
        copies[i].text = analysis_copy(an, copies[i].text, copies[i].len);
    }
    return copies;
}

static const struct syntax_query *parse(struct statement_plan *p, struct session_modes modes)
{
    struct analysis *an = &p->planner.an;
    const struct plan_request *request = p->planner.request;
    struct plan *plan = &p->whole.plan;
    struct syntax_dialect dialect = {.pipes_concatenate = modes.pipes_concatenate,
                                     .mysql = !request->session->starrocks};
    const struct syntax_query *query =
        request->cache ? shapes_parse(request->cache->shapes, an, request->sql, request->sql_len,
                                      dialect, &p->shape)
                       : syntax_parse(an, request->sql, request->sql_len, dialect);
    struct probe_text probe =
        probe_text_make(an, query, request->parameters, request->parameter_count);

    plan->probe_sql = probe.sql;
    plan->probe_sql_len = probe.sql_len;
    plan->probe_key = probe.key;
    plan->probe_key_len = probe.key_len;
    return query;
}

static void make(void *arg)
{
    struct statement_plan *p = arg;
    struct analysis *an = &p->planner.an;
    const struct plan_request *request = p->planner.request;
    const struct session_state *session = request->session;
    struct plan *plan = &p->whole.plan;
    struct session_modes modes;

    if (!session_is_routable(session, &modes, &plan->verdict))
        return;
    const struct syntax_query *query = parse(p, modes);
    p->zone = zone_open(session->time_zone);
    p->planner.binding = (struct bind_context){
        .session = session,
        .sources = p->sources,
        .parameters = plan->parameters = copy_parameters(an, request),
        .parameter_count = plan->parameter_count = request->parameter_count,
        .functions = {p->zone, session->time_zone, request->now_unix, !session->starrocks},
        .nulls_sort_high = modes.nulls_sort_high,
    };

    struct bound_statement statement = bind_statement(an, &p->planner.binding, query);
    rewrite_statement(an, &p->planner.binding, statement.root);
    p->whole.context.parts = request->list_candidates ? &plan->parts : NULL;
    if (kylin_plan_make(&p->whole, &p->planner, statement.root, session->select_limit,
                        request->limits) ||
        p->whole.mistyped || !split_may_help(plan->verdict.reason))
        return;
    if (statement.unknown)
        node_refuse(an, statement.unknown);
    if (request->split_rows && session->starrocks)
        split_make(&p->whole, &p->planner, statement.root);
}

struct plan *plan_make(const struct plan_request *request)
{
    struct statement_plan *p = g_new0(struct statement_plan, 1);
    long held_back = request->quick ? PLAN_MAX_STEPS - PLAN_QUICK_STEPS : 0;

    p->planner.an = (struct analysis){.arena = arena_new(PLAN_MAX_BYTES),
                                      .steps_left = PLAN_MAX_STEPS - held_back,
                                      .memory_is_work = request->quick};
    p->planner.request = request;
    p->sources = sources_ref(request->sources);
    if (!analysis_try(&p->planner.an, make, p))
        p->whole.plan.verdict = kylin_plan_fault(&p->planner.an);
    shape_return(p->shape);
    if (request->cache && p->zone) {
        zone_free(request->cache->zone);
        request->cache->zone = p->zone;
    } else {
        zone_free(p->zone);
    }
    if (request->quick && p->planner.an.steps_left < 0) {
        plan_free(&p->whole.plan);
        return NULL;
    }
    p->planner.an.steps_left += held_back;
    p->planner.an.memory_is_work = false;
    return &p->whole.plan;
}

size_t plan_size(const struct plan *plan)
{
    const struct statement_plan *p = (const struct statement_plan *)plan;

    return sizeof *p + arena_used(p->planner.an.arena) + shape_size(p->shape);
}

struct plan *plan_ref(struct plan *plan)
{
    ((struct statement_plan *)plan)->extra_holders++;
    return plan;
}

void plan_free(struct plan *plan)
{
    struct statement_plan *p = (struct statement_plan *)plan;

    if (!p || p->extra_holders-- > 0)
        return;
    shape_unref(p->shape);
    sources_unref(p->sources);
    arena_free(p->planner.an.arena);
    g_free(p);
}

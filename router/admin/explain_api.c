#include "common/clock.h"
#include "common/input.h"
#include "router/admin/offline_route.h"
#include "router/admin/routes.h"
#include "router/runtime/json_values.h"
#include "router/runtime/policy_runtime.h"

#include <string.h>

enum {
    MAX_CANDIDATES = 200 /* of one part */
};

static json_t *describe_candidate(const struct candidate *c)
{
    const struct catalog_model *model = c->source->model;

    return json_pack("{ss,ss,so,ss,so,so,so}", "project", model->project->name, "model",
                     model->name, "index", value_integer_if(c->index, c->index ? c->index->id : 0),
                     "reason", reason_code(c->reason), "detail", value_text(c->detail),
                     "dimensions", c->index ? value_dimensions(model, c->index) : json_array(),
                     "measures", c->index ? value_measures(model, c->index) : json_array());
}

static json_t *describe_parts(const struct plan *plan)
{
    json_t *parts = json_array();

    for (size_t p = 0; plan && p < plan->parts.count; p++) {
        const struct candidate_part *part = &plan->parts.at[p];
        size_t shown = MIN(part->candidate_count, MAX_CANDIDATES);
        json_t *tables = json_array(), *candidates = json_array();

        for (size_t i = 0; i < part->table_count; i++)
            json_array_append_new(
                tables, json_sprintf("%s.%s", part->tables[i]->database, part->tables[i]->name));
        for (size_t i = 0; i < shown; i++)
            json_array_append_new(candidates, describe_candidate(&part->candidates[i]));
        json_array_append_new(parts,
                              json_pack("{so,so,sI}", "tables", tables, "candidates", candidates,
                                        "omitted", (json_int_t)(part->candidate_count - shown)));
    }
    return parts;
}

static json_t *describe_ranges(struct split_ranges ranges)
{
    json_t *list = json_array();

    for (size_t i = 0; i < ranges.count; i++)
        json_array_append_new(list, value_text(ranges.at[i]));
    return list;
}

/* Takes over parts. */
static json_t *describe(const struct route *route, json_t *parts)
{
    const struct plan *plan =
        route->engine == ROUTE_KYLIN || route->engine == ROUTE_SPLIT ? route->facts.plan : NULL;
    const struct split *split = plan ? plan->split : NULL;

    return json_pack(
        "{ss,ss,so,so,so,so,so,so,so,so,so}", "engine", route_engine_name(route->engine), "reason",
        reason_code(route->verdict.reason), "detail", value_text(route->verdict.detail.text),
        "rule", value_text(route_rule_name(route)), "queue", value_text(route_queue_name(route)),
        "model", value_text(plan ? plan->model : NULL), "index",
        value_integer_if(plan, plan ? plan->index : 0), "kylin_sql",
        value_text(split  ? split->kylin_sql
                   : plan ? plan->kylin_sql
                          : NULL),
        "starrocks_sql", value_text(split ? split->starrocks_sql : NULL), "ranges",
        split ? json_pack("{so,so}", "kylin", describe_ranges(split->kylin_ranges), "starrocks",
                          describe_ranges(split->starrocks_ranges))
              : json_null(),
        "parts", parts);
}

/* Fills in what was left out or empty. */
static void assume(struct simulation *s, const struct api_call *call)
{
    const struct settings *settings = call->parts->settings;
    bool has_catalog = s->catalog && *s->catalog;

    if ((!s->database || !*s->database) && !has_catalog && settings->database_count) {
        s->catalog = settings->databases[0].catalog;
        s->database = settings->databases[0].database;
    } else if (!has_catalog) {
        s->catalog = NULL;
    }
    s->caller.user = s->caller.user && *s->caller.user ? s->caller.user : call->who.name;
    s->caller.time = clock_unix_us();

    /* People paste what they have copied from an editor or a client. */
    s->request.sql += input_mark_length(s->request.sql, strlen(s->request.sql));
}

static void answer(struct api_call *call, struct simulation *simulation)
{
    struct ruleset *ruleset = policy_store_current(call->parts->policy_runtime->store);
    struct plan_request request = simulation->request;
    struct route route;

    simulation->ruleset = ruleset;
    struct plan *plan = simulate_route(simulation, &route);

    /* Apart, since listing spends the planner's budget and could change the route. */
    request.list_candidates = true;
    request.split_rows = 0;
    struct plan *listing = request.sources ? route_plan(&route, request) : NULL;
    api_send_json(call, API_OK, describe(&route, describe_parts(listing)));
    plan_free(listing);
    plan_free(plan);
    ruleset_unref(ruleset);
}

static void explain(struct api_call *call)
{
    struct simulation s = {0};
    struct sockaddr_storage address;

    if (!api_unpack(call, "{ss,s?s,s?s,s?s,s?s!}", "sql", &s.request.sql, "catalog", &s.catalog,
                    "database", &s.database, "user", &s.caller.user, "application",
                    &s.caller.application))
        return;
    assume(&s, call);
    s.request.sources = accelerator_sources(call->parts->accelerator);
    offline_route_start(&s, call->parts, call->client, &address, clock_steady_us());
    if (s.request.sql[strspn(s.request.sql, " \t\r\n;")])
        answer(call, &s);
    else
        api_fail(call, API_BAD_REQUEST, "sql holds no statement");
    simulate_clear(&s);
    sources_unref(s.request.sources);
}

const struct api_route explain_routes[] = {
    {"POST", "/api/explain", API_VIEWER, explain, NULL, API_POOL},
    {0},
};

#include "common/clock.h"
#include "router/admin/assets.h"
#include "router/admin/metrics.h"
#include "router/admin/routes.h"
#include "router/runtime/json_values.h"

static void get_health(struct api_call *call)
{
    api_send_text(call, "text/plain", "ok\n");
}

static void get_readiness(struct api_call *call)
{
    struct status *s = status_read(call->parts);

    api_send_json(call, s->ready ? API_OK : API_UNAVAILABLE,
                  json_pack("{sb,sb,sb,ss,ss,ss}", "ready", s->ready, "stopping", s->stopping,
                            "full", s->full, "starrocks", s->starrocks_ready ? "up" : "down",
                            "kylin", s->kylin_state, "history",
                            s->history.failing ? "failing" : "up"));
    status_free(s);
}

static void get_metrics(struct api_call *call)
{
    struct status *status = status_read(call->parts);

    metrics_write(call->parts, status, &call->reply);
    api_send(call, API_OK, METRICS_CONTENT_TYPE);
    status_free(status);
}

static json_t *describe_starrocks(const struct status *s)
{
    json_t *frontends = json_array();

    for (size_t i = 0; i < s->frontend_count; i++) {
        const struct frontend_status *f = &s->frontends[i];
        json_array_append_new(
            frontends, json_pack("{so,sb,sb,sI,so}", "address", value_text(f->name), "up", f->up,
                                 "draining", f->draining, "connections", (json_int_t)f->connections,
                                 "error", value_text(f->trouble.text)));
    }
    return json_pack("{sb,so}", "ready", s->starrocks_ready, "frontends", frontends);
}

static json_t *describe_kylin(const struct status *s)
{
    const struct kylin_loader_status *loader = &s->loader;
    json_t *nodes = json_array();

    for (size_t i = 0; i < s->node_count; i++) {
        const struct kylin_node_status *n = &s->nodes[i];
        json_array_append_new(nodes, json_pack("{so,sb,sI,sI,so}", "url", value_text(n->url), "up",
                                               n->up, "running", (json_int_t)n->running, "queries",
                                               (json_int_t)n->queries, "error",
                                               value_text(n->trouble.text)));
    }
    return json_pack(
        "{ss,ss,so,s{sI,so,so,so}}", "state", s->kylin_state, "breaker",
        breaker_state_name(s->breaker.state), "nodes", nodes, "catalog", "models",
        (json_int_t)s->kylin_models, "age_us",
        value_integer_if(loader->confirmed_at, clock_steady_us() - loader->confirmed_at), "error",
        value_text(loader->trouble.text), "warning", value_text(loader->warning.text));
}

static json_t *describe_queues(const struct status *s)
{
    json_t *queues = json_array();

    for (size_t i = 0; i < s->queue_count; i++) {
        const struct queue_status *q = &s->queues[i];
        json_array_append_new(
            queues, json_pack("{ss,sI,sI,sI,sI,sI,sI}", "name", q->name, "running",
                              (json_int_t)q->running, "limit", (json_int_t)q->max_running,
                              "limit_per_user", (json_int_t)q->max_running_per_user, "waiting",
                              (json_int_t)q->waiting, "max_waiting", (json_int_t)q->max_waiting,
                              "refused", (json_int_t)q->refused + (json_int_t)q->timed_out));
    }
    return queues;
}

static json_t *describe_history(const struct history_stats *h)
{
    const struct ship_stats *ship = &h->ship;

    return json_pack(
        "{sb,sI,sI,sI,so?}", "failing", h->failing, "queued", (json_int_t)h->queued, "written",
        (json_int_t)h->written, "dropped", (json_int_t)h->dropped, "shipping",
        ship->enabled
            ? json_pack("{sb,sI,sI,so}", "failing", ship->failing, "pending",
                        (json_int_t)ship->pending, "shipped", (json_int_t)ship->shipped, "error",
                        value_text(ship->failing ? "the log has the cause" : NULL))
            : NULL);
}

static json_t *describe_problems(const GArray *problems)
{
    json_t *items = json_array();

    for (unsigned i = 0; i < problems->len; i++) {
        const struct problem *p = &g_array_index(problems, struct problem, i);
        json_array_append_new(
            items, json_pack("{ss,ss,so,so,so}", "check", problem_check_code(p->check), "summary",
                             problem_check_summary(p->check), "subject", value_text(p->subject),
                             "detail", value_text(p->detail.text), "since", value_time(p->since)));
    }
    return items;
}

static json_t *describe_self_check(const struct self_check_status *s)
{
    json_t *items = json_array();

    for (enum family family = 0; s->enabled && family < FAMILY_COUNT; family++)
        json_array_append_new(items,
                              json_pack("{ss,ss,ss,sb,so}", "family", family_code(family),
                                        "summary", family_summary(family), "state",
                                        family_state_code(s->families[family].state), "barred",
                                        (s->barred & family_bit(family)) != 0, "detail",
                                        value_text(s->families[family].detail.text)));
    return items;
}

static void get_status(struct api_call *call)
{
    const struct admin_parts *parts = call->parts;
    struct status *s = status_read(parts);

    api_send_json(
        call, API_OK,
        json_pack("{ss,so,so,sb,sb,sI,sI,sI,sI,sI,so,so,so,so,so,so}", "version", TURNOUT_VERSION,
                  "time", value_time(clock_unix_us()), "started_at", value_time(parts->started_at),
                  "ready", s->ready, "stopping", s->stopping, "connections",
                  (json_int_t)s->connections, "max_connections",
                  (json_int_t)parts->settings->clients.max_connections, "memory_bytes",
                  (json_int_t)s->memory_bytes, "policy_version", (json_int_t)s->policy_version,
                  "quarantines", (json_int_t)s->quarantine.held, "problems",
                  describe_problems(s->problems), "self_check", describe_self_check(&s->self_check),
                  "starrocks", describe_starrocks(s), "kylin", describe_kylin(s), "queues",
                  describe_queues(s), "history", describe_history(&s->history)));
    status_free(s);
}

static void get_description(struct api_call *call)
{
    assets_send(call, &api_assets[0]);
}

static void get_reasons(struct api_call *call)
{
    json_t *items = json_array();

    for (int reason = 0; reason < REASON_COUNT; reason++)
        json_array_append_new(items, json_pack("{ss,ss}", "code", reason_code(reason), "summary",
                                               reason_summary(reason)));
    api_send_json(call, API_OK, json_pack("{so}", "items", items));
}

const struct api_route status_routes[] = {
    {"GET", "/healthz", API_ANYONE, get_health, NULL, API_LOOP},
    {"GET", "/readyz", API_ANYONE, get_readiness, NULL, API_LOOP},
    {"GET", "/metrics", API_ANYONE, get_metrics, NULL, API_LOOP},
    {"GET", "/api/openapi.json", API_ANYONE, get_description, NULL, API_LOOP},
    {"GET", "/api/status", API_VIEWER, get_status, NULL, API_LOOP},
    {"GET", "/api/reasons", API_VIEWER, get_reasons, NULL, API_LOOP},
    {0},
};

#include "router/connection/routing.h"

#include "backends/starrocks/freshness/monitor.h"
#include "router/connection/finish.h"
#include "router/connection/kill.h"
#include "router/connection/local.h"
#include "router/connection/name_scope.h"
#include "router/connection/prepared.h"
#include "router/connection/sample.h"
#include "router/execute/answer.h"
#include "router/execute/blacklist_check.h"
#include "router/execute/combine.h"
#include "router/execute/confirm.h"
#include "router/execute/feedback.h"
#include "router/execute/footprint.h"
#include "router/execute/guards.h"
#include "router/execute/limit.h"
#include "router/execute/offload.h"
#include "router/execute/probe.h"
#include "router/execute/queue.h"
#include "router/execute/relay.h"
#include "router/execute/views.h"
#include "router/runtime/policy_runtime.h"
#include "router/verify/self_check.h"

static bool fetch_sources(struct channel *ch)
{
    struct route *route = &ch->command.route;

    sources_unref(route->facts.sources);
    route->facts.sources = monitor_sources(ch->shared->parts.monitor);
    route_learn(route, FACT_SOURCES);
    return true;
}

static void on_session(struct channel *ch)
{
    const struct session_reading *reading = ch->session.reading;
    struct route *route = &ch->command.route;

    if (reading) {
        route->facts.session = &reading->state;
        route->facts.ascii_only = reading->ascii_only;
        route->facts.prepared_otherwise = !prepared_means_the_same(client_of(ch));
    }
    route_learn(route, FACT_SESSION);
}

static bool fetch_session(struct channel *ch)
{
    session_read(ch, on_session);
    return true;
}

struct planning {
    struct route *route;
    struct plan_request request;
    struct plan *plan;
    struct frontend *frontend;
    bool prepared;
    struct blacklist_memo memo;
};

/* The blacklist seldom changes, so searching the text now spares the loop that too. */
static void plan_elsewhere(void *arg)
{
    struct planning *planning = arg;
    const struct route_input *in = &planning->route->in;
    struct blacklist *list = frontend_blacklist(planning->frontend, 0);

    planning->plan = route_plan(planning->route, planning->request);
    if (list && planning->plan->probe_sql)
        blacklist_objection(list, in->statement->sql, in->statement->len, planning->prepared,
                            &planning->memo, &(struct error){0});
    blacklist_unref(list);
}

static void take_plan(struct channel *ch, const struct planning *planning)
{
    struct route *route = &ch->command.route;

    route->facts.plan = planning->plan;
    blacklist_memo_clear(&ch->command.blacklist_memo);
    ch->command.blacklist_memo = planning->memo;
    ch->command.plan_us = clock_steady_us() - planning->request.now_steady;
    worker_charge_plans(ch->worker);
    if (footprint_allows_kylin(ch))
        route_learn(route, FACT_PLAN);
    else
        g_clear_pointer(&route->facts.plan, plan_free);
}

static void on_planned(struct channel *ch, void *planning, bool done)
{
    if (done)
        take_plan(ch, planning);
    g_free(planning);
}

static bool fetch_plan(struct channel *ch)
{
    const struct server_parts *parts = &ch->shared->parts;
    struct route *route = &ch->command.route;
    struct plan_request request = {
        .writes = parts->writes,
        .quarantined = parts->quarantined,
        .barred_families = self_check_barred(parts->self_check),
        .split_rows = parts->settings->split.max_rows,
        .now_steady = clock_steady_us(),
        .now_unix = sources_now(route->facts.sources),
        .cache = ch->worker->plans,
        .quick = true,
    };
    struct planning planning = {route, request, .frontend = ch->link.frontend,
                                .prepared = ch->command.execution != NULL};

    if (ch->command.sql_len < OFFLOAD_MIN_BYTES)
        planning.plan = route_plan(route, request);
    if (planning.plan) {
        take_plan(ch, &planning);
        return true;
    }
    planning.request.quick = false;
    planning.request.cache = NULL; /* it is the worker's */
    offload(ch, plan_elsewhere, on_planned, g_memdup2(&planning, sizeof planning));
    return true;
}

/* Each is called until the route has the fact, and returns false while it waits. */
static bool (*const fetchers[FACT_COUNT])(struct channel *) = {
    [FACT_SCOPE] = name_scope_fetch,
    [FACT_SOURCES] = fetch_sources,
    [FACT_VIEWS] = views_fetch,
    [FACT_RECENT_VIEWS] = views_fetch_recent,
    [FACT_QUEUE_PLACE] = queue_fetch_place,
    [FACT_LIMITS] = limit_start,
    [FACT_SESSION] = fetch_session,
    [FACT_PLAN] = fetch_plan,
    [FACT_SPLIT_BACKOFF] = combine_fetch_backoff,
    [FACT_PROBE] = probe_fetch,
    [FACT_BLACKLIST] = blacklist_check_fetch,
    [FACT_CACHED_ANSWER] = answer_fetch_cached,
    [FACT_CACHED_TABLES] = guards_fetch_cached_tables,
    [FACT_ADAPTIVE] = feedback_fetch_choice,
    [FACT_BREAKER] = feedback_fetch_breaker,
    [FACT_SHARED_ANSWER] = answer_fetch_shared,
    [FACT_BREAKER_AGAIN] = feedback_fetch_breaker_again,
    [FACT_ANSWER] = answer_fetch,
    [FACT_SPLIT_PARTS] = combine_fetch_parts,
    [FACT_PERMISSION] = confirm_fetch_permission,
    [FACT_VERSIONS] = confirm_fetch_versions,
    [FACT_RELEASE] = feedback_release,
    [FACT_TABLES] = guards_fetch_tables,
    [FACT_ACCESS] = guards_fetch_access,
};

static enum client_event start_answer(struct client *c)
{
    struct channel *ch = &c->channel;
    struct command *cmd = &ch->command;
    struct answer *answer = answer_compose(ch);

    answers_start_reading(ch->shared->answers, answer, ch->memory.account, &cmd->reader);
    sample_offer_answer(c, answer);
    feedback_release(ch);
    limit_lift(ch);
    if (!cmd->limit.rows || cmd->rows <= (uint64_t)cmd->limit.rows)
        return EVENT_ANSWER;
    limit_blame(ch);
    cmd->rows = 0;
    channel_send_error(ch);
    return EVENT_FINISH;
}

/* If StarRocks has refused the probe, the error has its code, on which drivers act. */
static void blame_kylin(struct channel *ch)
{
    const struct route *route = &ch->command.route;
    const struct rule *rule = route->engine_rule;
    const char *code = reason_code(route->verdict.reason), *detail = route->verdict.detail.text;
    const struct wire_reply *reply = &ch->link.reply;
    struct wire_error *error = &ch->command.error;

    if (rule && rule->engine == RULE_REQUIRE_KYLIN)
        channel_set_error(error, ERROR_POLICY,
                          "the rule '%s' requires Kylin, which cannot answer (%s): %s", rule->name,
                          code, detail);
    else
        channel_set_error(error, ERROR_REFUSED, "Kylin cannot answer (%s): %s", code, detail);
    if (route->verdict.reason == REASON_PROBE_FAILED && reply->failed) {
        error->code = reply->error.code;
        memcpy(error->state, reply->error.state, sizeof error->state);
    }
}

static void refuse(struct channel *ch)
{
    struct command *cmd = &ch->command;
    enum reason reason = cmd->route.verdict.reason;
    const char *detail = cmd->route.verdict.detail.text;

    if (cmd->limit.expired) {
        limit_blame(ch);
    } else if (reason == REASON_CANCELLED) {
        channel_set_error(&cmd->error, ERROR_INTERRUPTED, "the query was killed");
    } else if (cmd->route.denied) {
        cmd->engine = HISTORY_ENGINE_STARROCKS;
        cmd->error = ch->link.reply.error;
    } else if (reason == REASON_REFUSED || reason == REASON_GUARD_REFUSED) {
        channel_set_error(&cmd->error, ERROR_POLICY, "%s", detail);
    } else if (reason == REASON_QUEUE_FULL || reason == REASON_QUEUE_TIMEOUT) {
        channel_set_error(&cmd->error, ERROR_QUEUE, "%s", detail);
    } else {
        blame_kylin(ch);
    }
    channel_send_error(ch);
}

static enum client_event carry_out(struct client *c)
{
    struct channel *ch = &c->channel;
    const struct route *route = &ch->command.route;
    const struct statement *statement = &ch->command.statement;

    if (route->in.purpose == ROUTE_TO_EXPLAIN && !route->facts.cancelled)
        return local_explain_route(c);
    if (route->engine == ROUTE_KYLIN)
        return start_answer(c);
    if (route->engine == ROUTE_REFUSED) {
        refuse(ch);
        return EVENT_FINISH;
    }
    if (route->in.purpose == ROUTE_TO_PREPARE && !prepared_admit(c))
        return EVENT_FINISH;
    if (statement->asks_id)
        c->entry.asked_id = true;
    if (statement->variables.mixed)
        buf_add(command_rewrite(&ch->command), statement->sql, statement->len);
    guards_report(ch);
    relay_start(ch, combine_argument(&ch->command));
    return EVENT_RELAY;
}

/* A question to StarRocks can show that it is not the kind of server that it seemed to be. */
static struct route_session describe_session(const struct channel *ch)
{
    const struct session *session = &ch->session;
    const struct execution *execution = ch->command.execution;

    return (struct route_session){
        .variables = session->variables,
        .mysql = session->mysql,
        .in_transaction = session_in_transaction(session),
        .wants_cursor =
            execution && execution->wire.flags && session->mysql, /* StarRocks opens none */
        .temporary = session->temporary,
        .any_temporary = session->any_temporary,
    };
}

/* A confirmation can fail while Kylin is still at work, or after it has answered. */
static enum route_fact decide(struct channel *ch)
{
    if (ch->command.route.facts.failure.reason != REASON_COVERED) {
        answer_abandon(ch);
        combine_abandon(ch);
    }
    return route_decide(&ch->command.route);
}

bool routing_step(struct client *c)
{
    struct channel *ch = &c->channel;
    struct route *route = &ch->command.route;

    route->in.session = describe_session(ch);
    for (enum route_fact fact; (fact = decide(ch));) {
        if (!fetchers[fact](ch))
            return false;
        if (ch->resume || ch->command.offload)
            return true;
    }
    if (!views_start_for_record(ch))
        return false;
    if (route->engine != ROUTE_KYLIN && kill_may_have_missed(c))
        return false;

    enum client_event event = carry_out(c);
    if (event == EVENT_FINISH)
        finish_command(c);
    else
        client_advance(c, event);
    return true;
}

void routing_start(struct client *c)
{
    const struct server_parts *parts = &c->channel.shared->parts;
    struct command *cmd = &c->channel.command;
    struct route_input *in = &cmd->route.in;

    *in = (struct route_input){
        .purpose = cmd->code == WIRE_COM_STMT_PREPARE ? ROUTE_TO_PREPARE
                   : cmd->statement.explain           ? ROUTE_TO_EXPLAIN
                                                      : ROUTE_TO_RUN,
        .statement = &cmd->statement,
        .caller = {.user = c->channel.user,
                   .application = c->application,
                   .client = &c->endpoints.source.any,
                   .time = cmd->arrived_unix},
        .ruleset = c->ruleset,
        .has_kylin = parts->monitor != NULL,
        .has_guards = parts->policy_runtime->tables != NULL,
    };
    in->parameters = command_parameters(cmd, &in->parameter_count);
}

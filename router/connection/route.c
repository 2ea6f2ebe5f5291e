#include "router/connection/route.h"

#include "backends/starrocks/freshness/monitor.h"
#include "router/connection/blacklist_check.h"
#include "router/connection/cancel.h"
#include "router/connection/client.h"
#include "router/connection/engine_choice.h"
#include "router/connection/guards.h"
#include "router/connection/local.h"
#include "router/connection/prepared.h"
#include "router/execute/combine.h"
#include "router/execute/limit.h"
#include "router/execute/probe.h"
#include "router/verify/self_check.h"

#include <string.h>

static void refuse(struct client *c)
{
    const struct verdict *verdict = &c->command.verdict;
    struct wire_error *error = &c->command.error, refusal = c->link.reply.error;
    bool denied = verdict->reason == REASON_PROBE_FAILED && c->link.reply.failed;
    const struct rule *rule = c->command.passage.engine_rule;

    if (rule && rule->engine == RULE_REQUIRE_KYLIN)
        client_set_error(error, ERROR_POLICY,
                         "the rule '%s' requires Kylin, which cannot answer (%s): %s", rule->name,
                         reason_code(verdict->reason), verdict->detail.text);
    else
        client_set_error(error, ERROR_REFUSED, "Kylin cannot answer (%s): %s",
                         reason_code(verdict->reason), verdict->detail.text);
    if (denied) {
        error->code = refusal.code;
        memcpy(error->state, refusal.state, sizeof error->state);
    }
    command_reply_error(c);
}

void route_miss(struct client *c)
{
    struct command *cmd = &c->command;

    engine_choice_leave_kylin(c);
    if (!cmd->verdict.detail.text[0])
        g_strlcpy(cmd->verdict.detail.text, reason_summary(cmd->verdict.reason),
                  sizeof cmd->verdict.detail.text);
    /* StarRocks may be running a KILL for this statement, which it has not seen yet. */
    cmd->held = !cmd->cancelled && cmd->sources && cancel_is_pending(c);
    if (cmd->held)
        return;

    if (cmd->passage.expired) {
        limit_refuse(c);
    } else if (cmd->cancelled) {
        verdict_miss(&cmd->verdict, REASON_CANCELLED, "%s", reason_summary(REASON_CANCELLED));
        command_refuse(c, ERROR_INTERRUPTED, "the query was killed");
    } else if (cmd->purpose == COMMAND_ROUTE_EXPLAIN) {
        if (cmd->verdict.reason == REASON_COVERED)
            local_explain_route(c);
        else
            guards_explain(c);
    } else if (cmd->purpose == COMMAND_ROUTE_TO_KYLIN) {
        refuse(c);
    } else {
        command_relay(c);
    }
}

static void miss(struct client *c, enum reason reason, const char *detail)
{
    c->command.verdict.reason = reason;
    g_strlcpy(c->command.verdict.detail.text, detail, sizeof c->command.verdict.detail.text);
    route_miss(c);
}

static void after_probe(struct client *c)
{
    struct command *cmd = &c->command;

    cmd->probe_us = clock_steady_us() - cmd->phase_start;
    if (cmd->probe_passed)
        cmd->verdict = cmd->plan->verdict;
    if (!cmd->probe_passed || !plan_uses_kylin(cmd->plan) || cmd->cancelled)
        route_miss(c);
    else
        blacklist_check(c, engine_choice_covered);
}

static bool is_readable(const char *text, size_t len, bool ascii_only)
{
    for (size_t i = 0; i < len; i++)
        if (text[i] & 0x80)
            return !ascii_only && g_utf8_validate_len(text + i, len - i, NULL);
    return true;
}

static bool is_request_readable(const struct plan_request *request, bool ascii_only)
{
    for (size_t i = 0; i < request->parameter_count; i++)
        if (!is_readable(request->parameters[i].text, request->parameters[i].len, ascii_only))
            return false;
    return is_readable(request->sql, request->sql_len, ascii_only);
}

static bool needs_kylin_alone(const struct command *cmd)
{
    const struct rule *rule = cmd->passage.engine_rule;

    return cmd->route == STATEMENT_ROUTE_KYLIN || (rule && rule->engine == RULE_REQUIRE_KYLIN);
}

static void make_plan(struct client *c)
{
    struct command *cmd = &c->command;
    const struct session_reading *reading = c->session.reading;

    if (cmd->cancelled) { /* StarRocks has had the KILL, and would let a probe run */
        route_miss(c);
        return;
    }
    if (!reading) {
        miss(c, REASON_SESSION_STATE, "the connection's state cannot be read from StarRocks");
        return;
    }
    struct plan_request request = {
        .sql = cmd->query,
        .sql_len = cmd->query_len,
        .session = &reading->state,
        .sources = cmd->sources,
        .writes = c->shared->parts.writes,
        .rules = engine_choice_model_options(c),
        .quarantined = c->shared->parts.quarantined,
        .barred_families = self_check_barred(c->shared->parts.self_check),
        .split_rows = needs_kylin_alone(cmd) ? 0 : c->shared->parts.settings->split.max_rows,
        .now_steady = clock_steady_us(),
        .now_unix = sources_now(cmd->sources),
        .cache = c->worker->plans,
    };
    request.parameters = prepared_parameters(c, &request.parameter_count);
    if (!is_request_readable(&request, reading->ascii_only)) {
        miss(c, REASON_SESSION_STATE, "the statement has text that may not be UTF-8");
        return;
    }
    if (!prepared_means_the_same(c)) {
        miss(c, REASON_SESSION_STATE,
             "the statement may have been prepared under another database or sql_mode");
        return;
    }
    cmd->plan = plan_make(&request);
    cmd->phase_start = clock_steady_us();
    cmd->plan_us = cmd->phase_start - request.now_steady;
    if (!cmd->plan) {
        miss(c, REASON_TOO_COMPLEX, "there is not enough memory to analyse the statement");
        return;
    }

    combine_recall(c);

    /* A verdict that the client is about to hear must wait for the probe. */
    bool heard = cmd->purpose != COMMAND_ROUTE_FREELY && cmd->plan->probe_sql;
    if (heard || plan_uses_kylin(cmd->plan)) {
        probe_start(c, after_probe);
    } else {
        cmd->verdict = cmd->plan->verdict;
        route_miss(c);
    }
}

/* Why turnout must not even ask StarRocks anything before this query, or NULL. */
static const char *session_obstacle(const struct client *c)
{
    const struct command *cmd = &c->command;

    if (session_in_transaction(&c->session))
        return "a transaction is open";
    if (session_may_read_temporary(&c->session, &cmd->statement))
        return "the query may read a temporary table";
    if (cmd->statement.uses_diagnostics)
        return "the query asks about the previous statement, or counts rows for the next";
    if (prepared_wants_cursor(c))
        return "the client asked for a cursor";
    return NULL;
}

static void consider_query(struct client *c)
{
    struct command *cmd = &c->command;
    struct sources *sources = monitor_sources(c->shared->parts.monitor);

    if (!sources) {
        miss(c, REASON_CATALOG_UNAVAILABLE, "");
        return;
    }
    /* The short cut would tell a client which tables have models. */
    if (cmd->purpose == COMMAND_ROUTE_FREELY &&
        !plan_is_candidate(sources, cmd->query, cmd->query_len)) {
        sources_unref(sources);
        miss(c, REASON_NO_MODEL, "");
        return;
    }
    cmd->sources = sources;
    const char *obstacle = session_obstacle(c);
    if (obstacle)
        miss(c, REASON_SESSION_STATE, obstacle);
    else
        session_read(c, make_plan);
}

static void choose_route(struct client *c)
{
    struct command *cmd = &c->command;
    const struct statement *statement = &cmd->statement;

    cmd->route = statement->route ? statement->route : c->session.route;
    if (cmd->purpose == COMMAND_ROUTE_FREELY && cmd->route == STATEMENT_ROUTE_KYLIN &&
        statement->queries_tables)
        cmd->purpose = COMMAND_ROUTE_TO_KYLIN;
    if (!engine_choice_before_plan(c, statement->kind == STATEMENT_QUERY))
        return;

    if (statement->kind == STATEMENT_SEVERAL)
        miss(c, REASON_MULTI_STATEMENT, "");
    else if (statement->kind != STATEMENT_QUERY)
        miss(c, REASON_NOT_A_QUERY, "");
    else if (cmd->route == STATEMENT_ROUTE_STARROCKS)
        miss(c, REASON_OVERRIDE, "");
    else if (!c->shared->parts.monitor)
        miss(c, REASON_KYLIN_NOT_CONFIGURED, "");
    else
        consider_query(c);
}

void route_start(struct client *c)
{
    struct command *cmd = &c->command;
    bool explain = cmd->statement.explain;

    if (!record_admit(c))
        return;
    cmd->query = cmd->statement.sql;
    cmd->query_len = cmd->statement.len;
    if (explain)
        cmd->purpose = COMMAND_ROUTE_EXPLAIN;
    enforcement_start(c, choose_route);
}

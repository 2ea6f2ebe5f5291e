#include "router/execute/probe.h"

#include <string.h>

/* Each part has its length before it, so no two states share a key. */
static void make_key(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct plan *plan = cmd->route.facts.plan;
    struct wire_span state = ch->session.reading->row;
    struct buf *key = &cmd->probe.key;

    key->limit = PROBE_CACHE_MAX_ENTRY;
    wire_put_string(key, ch->user, strlen(ch->user));
    wire_put_string(key, state.data, state.len);
    wire_put_string(key, plan->probe_key, plan->probe_key_len);
    if (cmd->execution) /* a bound value can decide a column's type and length */
        command_put_execute(cmd, 0, key);
}

static bool check_reply(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct plan *plan = cmd->route.facts.plan;
    const struct link *link = &ch->link;
    struct wire_result result;

    if (link->reply.failed)
        return command_fail(cmd, REASON_PROBE_FAILED, "StarRocks says: %s",
                            link->reply.error.message);
    if (link->reply.rows || !channel_result(ch, &result))
        return command_fail(cmd, REASON_PROBE_FAILED,
                            "StarRocks did not answer the probe with an empty result");
    if (!plan_uses_kylin(plan))
        return true;
    if (!plan->split && result.column_count != plan->column_count)
        return command_fail(cmd, REASON_PROBE_FAILED,
                            "StarRocks gives the query %zu columns, and turnout %zu",
                            result.column_count, plan->column_count);

    /* The key is as old as the reading in it. */
    bool current =
        ch->session.asked_at >= probe_cache_current_since(ch->shared->probes, clock_steady_us());
    if (!cmd->probe.key.failed)
        probe_cache_put(ch->shared->probes, wire_span_of(&cmd->probe.key), result.definitions,
                        current ? cmd->probe.began_at : 0);

    struct buf *own = &cmd->probe.definitions;
    if (!route_knows(&cmd->route, FACT_PROBE))
        buf_add(own, result.definitions.data, result.definitions.len);
    return (own->len == result.definitions.len &&
            memcmp(own->data, result.definitions.data, own->len) == 0) ||
           command_fail(cmd, REASON_PROBE_FAILED,
                        "the query's columns have changed since its last probe");
}

static void conclude(struct command *cmd, bool passed)
{
    if (!cmd->probe.beside_kylin) /* the phases of a record do not overlap */
        cmd->probe_us += clock_steady_us() - cmd->probe.began_at;
    cmd->probe.passed = passed;
    if (passed)
        route_learn(&cmd->route, FACT_PROBE);
}

static void on_result(struct channel *ch)
{
    bool passed = check_reply(ch);

    if (passed)
        ch->session.has_diagnostics = ch->session.mysql && ch->link.reply.warned;
    conclude(&ch->command, passed);
}

static void on_executed(struct channel *ch)
{
    channel_close_statement(ch, ch->command.probe.statement_id);
    on_result(ch);
}

/* Preparing checks no privilege in StarRocks, and may type the columns otherwise. */
static void on_prepared(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct wire_reply *reply = &ch->link.reply;
    struct buf execute = {.limit = SIZE_MAX / 2};

    if (reply->failed) {
        on_result(ch);
    } else if (reply->parameter_count != cmd->route.in.parameter_count) {
        channel_close_statement(ch, reply->statement_id);
        conclude(cmd, command_fail(cmd, REASON_PROBE_FAILED,
                                   "the probe cannot take the statement's parameters"));
    } else {
        cmd->probe.statement_id = reply->statement_id;
        command_put_execute(cmd, reply->statement_id, &execute);
        channel_ask(ch, WIRE_COM_STMT_EXECUTE, wire_span_of(&execute), on_executed);
        buf_free(&execute);
    }
}

static void send_probe(struct channel *ch)
{
    const struct plan *plan = ch->command.route.facts.plan;
    struct wire_span sql = {(const uint8_t *)plan->probe_sql, plan->probe_sql_len};

    if (ch->command.execution)
        channel_ask(ch, WIRE_COM_STMT_PREPARE, sql, on_prepared);
    else
        channel_ask(ch, WIRE_COM_QUERY, sql, on_result);
}

static void on_synced(struct channel *ch)
{
    if (ch->link.reply.failed)
        on_result(ch);
    else if (!ch->command.route.facts.cancelled)
        send_probe(ch);
}

/* A follower frontend may not have heard of a REVOKE yet. */
static void start_probe(struct channel *ch)
{
    ch->command.probe.began_at = clock_steady_us();
    ch->command.probe.beside_kylin = ch->command.on_kylin;
    if (!ch->command.route.facts.session->starrocks)
        send_probe(ch);
    else if (frontend_sync_hangs(ch->link.frontend))
        command_fail(&ch->command, REASON_FRESHNESS_UNKNOWN,
                     "the connection's frontend does not catch up with StarRocks' leader");
    else
        channel_query(ch, "SYNC", on_synced);
}

/* False unless the user has passed it before. */
static bool recall(struct channel *ch)
{
    struct command *cmd = &ch->command;
    int64_t asked_at;

    make_key(ch);
    if (cmd->probe.key.failed || !probe_cache_get(ch->shared->probes, wire_span_of(&cmd->probe.key),
                                                  &cmd->probe.definitions, &asked_at))
        return false;
    /* Running the probe clears an earlier statement's warnings, as the query would have. */
    cmd->probe.passed = !ch->session.has_diagnostics &&
                        asked_at >= probe_cache_current_since(ch->shared->probes, cmd->arrived);
    if (cmd->probe.passed)
        command_note_evidence(cmd, asked_at);
    return true;
}

bool probe_fetch(struct channel *ch)
{
    struct command *cmd = &ch->command;

    cmd->probe.definitions.limit = LINK_MAX_COLLECTED;
    if (plan_uses_kylin(cmd->route.facts.plan) && recall(ch) &&
        (cmd->probe.passed || !route_tells_reason(&cmd->route))) {
        route_learn(&cmd->route, FACT_PROBE);
        return true;
    }
    buf_clear(&cmd->probe.definitions);
    start_probe(ch);
    return true;
}

bool probe_has_passed(struct channel *ch)
{
    if (!ch->command.probe.passed)
        start_probe(ch);
    return ch->command.probe.passed;
}

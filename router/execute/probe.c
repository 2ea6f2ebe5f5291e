#include "router/execute/probe.h"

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

    buf_add(&cmd->probe.definitions, result.definitions.data, result.definitions.len);
    if (!cmd->probe.key.failed)
        probe_cache_put(ch->shared->probes, wire_span_of(&cmd->probe.key), result.definitions,
                        cmd->probe.stamp);
    return true;
}

static void conclude(struct command *cmd, bool passed)
{
    cmd->probe_us = clock_steady_us() - cmd->probe.stamp.time;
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

static bool has_passed_lately(struct channel *ch)
{
    struct command *cmd = &ch->command;

    make_key(ch);
    /* Running the probe clears an earlier statement's warnings, as the query would have. */
    return !cmd->probe.key.failed && !ch->session.has_diagnostics &&
           probe_cache_get(ch->shared->probes, wire_span_of(&cmd->probe.key), cmd->probe.stamp.time,
                           &cmd->probe.definitions);
}

bool probe_fetch(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct plan *plan = cmd->route.facts.plan;
    struct wire_span sql = {(const uint8_t *)plan->probe_sql, plan->probe_sql_len};

    cmd->probe.definitions.limit = LINK_MAX_COLLECTED;
    /* The key is as old as the reading in it, so a change since then voids both. */
    cmd->probe.stamp = (struct probe_stamp){ch->session.asked.epoch, clock_steady_us()};
    if (plan_uses_kylin(plan) && has_passed_lately(ch))
        conclude(cmd, true);
    else if (cmd->execution)
        channel_ask(ch, WIRE_COM_STMT_PREPARE, sql, on_prepared);
    else
        channel_ask(ch, WIRE_COM_QUERY, sql, on_result);
    return true;
}

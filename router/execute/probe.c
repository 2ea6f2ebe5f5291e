#include "router/execute/probe.h"

#include "parser/wire/result.h"
#include "router/connection/client.h"
#include "router/connection/prepared.h"

#include <string.h>

static bool is_covered(const struct command *cmd)
{
    return plan_uses_kylin(cmd->plan);
}

/* Each part has its length before it, so no two states share a key. */
static void make_key(struct client *c)
{
    struct command *cmd = &c->command;
    struct wire_span state = c->session.reading->row;
    struct buf *key = &cmd->probe_key;

    key->limit = PROBE_CACHE_MAX_ENTRY;
    wire_put_string(key, c->user, strlen(c->user));
    wire_put_string(key, state.data, state.len);
    wire_put_string(key, cmd->plan->probe_key, cmd->plan->probe_key_len);
    if (cmd->execution) /* a bound value can decide a column's type and length */
        prepared_put_execute(c, 0, key);
}

static bool check_reply(struct client *c)
{
    struct command *cmd = &c->command;
    const struct link *link = &c->link;
    struct wire_result result;

    if (link->reply.failed)
        return verdict_miss(&cmd->verdict, REASON_PROBE_FAILED, "StarRocks says: %s",
                            link->reply.error.message);
    if (link->reply.rows || link->collected.failed ||
        !wire_parse_result(wire_span_of(&link->collected), link->deprecate_eof, &result))
        return verdict_miss(&cmd->verdict, REASON_PROBE_FAILED,
                            "StarRocks did not answer the probe with an empty result");
    if (!is_covered(cmd))
        return true;
    if (!cmd->plan->split && result.column_count != cmd->plan->column_count)
        return verdict_miss(&cmd->verdict, REASON_PROBE_FAILED,
                            "StarRocks gives the query %zu columns, and turnout %zu",
                            result.column_count, cmd->plan->column_count);

    buf_add(&cmd->definitions, result.definitions.data, result.definitions.len);
    if (cmd->definitions.failed)
        return verdict_miss(&cmd->verdict, REASON_PROBE_FAILED, "out of memory");
    if (!cmd->probe_key.failed)
        probe_cache_put(c->shared->probes, wire_span_of(&cmd->probe_key), result.definitions,
                        cmd->probe_stamp);
    return true;
}

static void on_result(struct client *c)
{
    c->command.probe_passed = check_reply(c);
    if (c->command.probe_passed)
        c->session.has_diagnostics = c->session.mysql && c->link.reply.warned;
    c->command.after_probe(c);
}

static void close_statement(struct client *c)
{
    uint32_t id = GUINT32_TO_LE(c->command.probe_statement);

    link_tell(&c->link, WIRE_COM_STMT_CLOSE, (struct wire_span){(const uint8_t *)&id, sizeof id});
}

static void on_executed(struct client *c)
{
    close_statement(c);
    on_result(c);
}

/* Preparing checks no privilege in StarRocks, and may type the columns otherwise. */
static void on_prepared(struct client *c)
{
    struct command *cmd = &c->command;
    struct buf execute = {.limit = SIZE_MAX / 2};
    size_t count;

    if (c->link.reply.failed) {
        on_result(c);
        return;
    }
    cmd->probe_statement = c->link.reply.statement_id;
    prepared_parameters(c, &count);
    prepared_put_execute(c, cmd->probe_statement, &execute);
    if (count == c->link.reply.parameter_count && !execute.failed) {
        client_ask(c, WIRE_COM_STMT_EXECUTE, wire_span_of(&execute), WIRE_SHAPE_RESULTS,
                   on_executed);
    } else {
        close_statement(c);
        verdict_miss(&cmd->verdict, REASON_PROBE_FAILED,
                     "the probe cannot take the statement's parameters");
        cmd->after_probe(c);
    }
    buf_free(&execute);
}

void probe_start(struct client *c, void (*then)(struct client *))
{
    struct command *cmd = &c->command;
    struct wire_span sql = {(const uint8_t *)cmd->plan->probe_sql, cmd->plan->probe_sql_len};
    int64_t now = clock_steady_us();

    cmd->after_probe = then;
    cmd->definitions.limit = LINK_MAX_COLLECTED;
    if (is_covered(cmd)) {
        make_key(c);
        /* Running the probe clears an earlier statement's warnings, as the query would have. */
        cmd->probe_passed = !cmd->probe_key.failed && !c->session.has_diagnostics &&
                            probe_cache_get(c->shared->probes, wire_span_of(&cmd->probe_key), now,
                                            &cmd->definitions);
    }
    /* The key is as old as the reading in it, so a change since then voids both. */
    cmd->probe_stamp = (struct probe_stamp){c->session.asked.epoch, now};
    if (cmd->probe_passed)
        then(c);
    else if (cmd->execution)
        client_ask(c, WIRE_COM_STMT_PREPARE, sql, WIRE_SHAPE_PREPARED, on_prepared);
    else
        client_ask(c, WIRE_COM_QUERY, sql, WIRE_SHAPE_RESULTS, on_result);
}

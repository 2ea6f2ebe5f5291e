#include "router/connection/command.h"

#include "router/connection/cancel.h"
#include "router/connection/client.h"
#include "router/connection/guards.h"
#include "router/connection/local.h"
#include "router/connection/login.h"
#include "router/connection/prepared.h"
#include "router/connection/record.h"
#include "router/connection/route.h"
#include "router/execute/combine.h"

#include <event2/buffer.h>
#include <string.h>

static enum wire_shape shape_of(enum wire_command code)
{
    switch (code) {
    case WIRE_COM_STMT_PREPARE:
        return WIRE_SHAPE_PREPARED;
    case WIRE_COM_FIELD_LIST:
    case WIRE_COM_STMT_FETCH:
        return WIRE_SHAPE_LIST;
    case WIRE_COM_STATISTICS:
        return WIRE_SHAPE_TEXT;
    default:
        return WIRE_SHAPE_RESULTS;
    }
}

struct buf *command_rewrite(struct client *c)
{
    c->command.rewritten = true;
    c->command.rewrite.limit = SIZE_MAX / 2;
    return &c->command.rewrite;
}

void command_relay(struct client *c)
{
    struct command *cmd = &c->command;

    if (cmd->rewrite.failed) {
        command_refuse(c, ERROR_OUT_OF_MEMORY, "out of memory");
        return;
    }
    if (cmd->passage.must_stop_at_relay) {
        guards_relay(c);
        return;
    }
    session_before_relay(c);
    cmd->relayed = true;
    cmd->engine = HISTORY_ENGINE_STARROCKS;
    cmd->phase_start = cmd->query ? clock_steady_us() : cmd->arrived;
    c->state = CLIENT_RELAYING;
    if (!cmd->rewritten && cmd->message.len < WIRE_HEADER + WIRE_FULL)
        link_pass(&c->link, wire_span_of(&cmd->message), shape_of(cmd->code));
    else
        link_send(&c->link, cmd->code, cmd->rewritten ? wire_span_of(&cmd->rewrite) : cmd->argument,
                  shape_of(cmd->code), c->seq);
}

void command_reply(struct client *c, struct wire_writer *w)
{
    client_send(c, w);
    command_finish(c);
}

void command_reply_ok(struct client *c)
{
    struct wire_writer w = client_writer(c);

    wire_write_ok(&w, c->session.status);
    command_reply(c, &w);
}

void command_reply_error(struct client *c)
{
    const struct wire_error *error = &c->command.error;
    struct wire_writer w = client_writer(c);

    wire_write_error(&w, error->code, error->state, error->message);
    command_reply(c, &w);
}

static void take_outcome(struct client *c)
{
    struct command *cmd = &c->command;
    const struct wire_reply *reply = &c->link.reply;

    if (reply->failed)
        cmd->error = reply->error;
    cmd->rows = reply->rows + reply->affected_rows;
    cmd->bytes += reply->bytes;
    session_after_relay(c);
}

static void release(struct command *cmd)
{
    kylin_query_cancel(cmd->kylin_query);
    if (cmd->answer)
        evbuffer_free(cmd->answer);
    statement_clear(&cmd->statement);
    plan_free(cmd->plan);
    sources_unref(cmd->sources);
    buf_free(&cmd->message);
    buf_free(&cmd->rewrite);
    buf_free(&cmd->probe_key);
    buf_free(&cmd->definitions);
    memset(cmd, 0, sizeof *cmd);
}

void command_finish(struct client *c)
{
    struct command *cmd = &c->command;

    if (cmd->relayed)
        take_outcome(c);
    enforcement_before_record(c);
    if (cmd->sql || cmd->error.code)
        record_command(c);
    enforcement_finish(c);
    answer_finish(c);
    combine_finish(c);
    prepared_finish(c);
    cancel_finish(c);
    release(cmd);
    c->seq = 0;
    c->state = CLIENT_IDLE;
}

static void take_text(struct command *cmd, enum history_kind kind)
{
    cmd->kind = kind;
    cmd->sql = (const char *)cmd->argument.data;
    cmd->sql_len = cmd->argument.len;
}

static void run_text(struct client *c)
{
    struct command *cmd = &c->command;

    take_text(cmd, HISTORY_KIND_QUERY);
    enforcement_scan(c);
    switch (cmd->statement.kind) {
    case STATEMENT_KILL:
        cancel_start(c);
        break;
    case STATEMENT_SHOW_LAST_ROUTE:
        local_show_last_route(c);
        break;
    case STATEMENT_SET_ROUTE:
        local_set_route(c);
        break;
    default:
        if (!cancel_tell_id(c))
            route_start(c);
    }
}

/* Gives a command that is not SQL a text for the history. */
static void describe(struct client *c, const char *name, bool with_argument)
{
    struct command *cmd = &c->command;
    struct buf *text = &cmd->rewrite;

    text->limit = HISTORY_TEXT_LIMIT;
    buf_adds(text, name);
    if (with_argument)
        buf_addf(text, " %.*s", (int)MIN(cmd->argument.len, HISTORY_TEXT_LIMIT / 2),
                 (const char *)cmd->argument.data);
    cmd->kind = HISTORY_KIND_COMMAND;
    cmd->sql = text->data;
    cmd->sql_len = text->len;
}

static void describe_kill(struct client *c)
{
    struct wire_reader r = wire_reader_of(c->command.argument);
    g_autofree char *text = g_strdup_printf("COM_PROCESS_KILL %u", (unsigned)wire_get_int(&r, 4));

    describe(c, text, false);
    c->command.kind = HISTORY_KIND_CANCEL;
}

static void change_user(struct client *c)
{
    struct buf message = c->command.message;
    struct wire_span argument = c->command.argument;
    uint8_t seq = c->seq;

    c->command.message = (struct buf){0};
    describe(c, "COM_CHANGE_USER", false);
    command_finish(c);
    c->seq = seq;
    login_change_user(c, argument);
    buf_free(&message);
}

static void dispatch(struct client *c)
{
    struct command *cmd = &c->command;

    switch (cmd->code) {
    case WIRE_COM_QUERY:
        run_text(c);
        break;
    case WIRE_COM_STMT_PREPARE:
        take_text(cmd, HISTORY_KIND_PREPARE);
        enforcement_scan(c);
        enforcement_start(c, prepared_prepare);
        break;
    case WIRE_COM_STMT_EXECUTE:
        prepared_execute(c);
        break;
    case WIRE_COM_STMT_LONG_DATA:
        prepared_add_long_data(c);
        break;
    case WIRE_COM_STMT_RESET:
        prepared_reset(c);
        break;
    case WIRE_COM_STMT_CLOSE:
        prepared_close(c);
        break;
    case WIRE_COM_QUIT:
        command_finish(c);
        client_close(c);
        break;
    case WIRE_COM_CHANGE_USER:
        change_user(c);
        break;
    case WIRE_COM_INIT_DB:
        describe(c, "USE", true);
        cmd->statement = (struct statement){.effects = STATEMENT_CHANGES_SESSION, .moves = true};
        command_relay(c);
        break;
    case WIRE_COM_RESET_CONNECTION:
        describe(c, "COM_RESET_CONNECTION", false);
        cmd->statement = (struct statement){.effects = STATEMENT_CHANGES_SESSION, .moves = true};
        command_relay(c);
        break;
    case WIRE_COM_FIELD_LIST:
        describe(c, "COM_FIELD_LIST", true);
        command_relay(c);
        break;
    case WIRE_COM_PROCESS_KILL:
        describe_kill(c);
        command_relay(c);
        break;
    case WIRE_COM_PING:
    case WIRE_COM_STATISTICS:
    case WIRE_COM_PROCESS_INFO:
    case WIRE_COM_SET_OPTION:
    case WIRE_COM_STMT_FETCH:
        command_relay(c);
        break;
    default: /* its reply has a form that turnout could not follow */
        command_refuse(c, ERROR_UNKNOWN_COMMAND, "command %u is not supported", cmd->code);
    }
}

static void begin(struct client *c, struct wire_span message, size_t payload_len)
{
    struct command *cmd = &c->command;

    cmd->message.limit = WIRE_HEADER + payload_len;
    buf_add(&cmd->message, message.data, WIRE_HEADER);
    wire_join(message, &cmd->message);
    stream_consume(&c->stream, message.len);

    c->entry.serial++;
    c->state = CLIENT_WAITING;
    cmd->active = true;
    cmd->arrived = clock_steady_us();
    cmd->arrived_unix = clock_unix_us();
    cmd->verdict.reason = REASON_NOT_A_QUERY;
    if (cmd->message.failed) {
        client_fail(c, ERROR_OUT_OF_MEMORY, "out of memory");
        return;
    }
    struct wire_reader r = wire_reader_of(wire_span_of(&cmd->message));
    wire_get_bytes(&r, WIRE_HEADER);
    cmd->code = (enum wire_command)wire_get_int(&r, 1);
    cmd->argument = wire_get_bytes(&r, wire_left(&r));
    dispatch(c);
}

bool command_read(struct client *c)
{
    const struct server_parts *parts = &c->shared->parts;
    struct wire_span in = {stream_input(&c->stream), stream_input_len(&c->stream)};
    struct wire_frame frame;

    c->command.deferred = false;
    if (!in.len || c->enforcement.kills || stream_unsent(&c->stream) ||
        stream_unsent(&c->link.stream))
        return false;
    enum wire_read read = wire_measure(in, 0, &frame);
    if (read == WIRE_READ_BAD) {
        c->seq = frame.next_seq;
        client_fail(c, ERROR_OUT_OF_ORDER, "a packet is out of order");
    } else if (frame.payload_len > (size_t)parts->settings->clients.max_packet_size) {
        c->seq = 0;
        c->command.skip_more = true;
        c->state = CLIENT_SKIPPING;
    } else if (read == WIRE_READ_MORE) {
        stream_want(&c->stream, MAX(frame.size, STREAM_BLOCK));
        return false;
    } else if (history_is_full(parts->history)) {
        c->command.deferred = true;
        return false;
    } else {
        c->seq = frame.next_seq;
        begin(c, (struct wire_span){in.data, frame.size}, frame.payload_len);
    }
    return true;
}

bool command_skip(struct client *c)
{
    struct command *cmd = &c->command;
    size_t available = stream_input_len(&c->stream);

    if (cmd->skip_left) {
        size_t len = MIN(cmd->skip_left, available);
        stream_consume(&c->stream, len);
        cmd->skip_left -= len;
        return len > 0;
    }
    if (!cmd->skip_more) {
        client_fail(c, ERROR_PACKET_TOO_LARGE, "the packet is larger than clients.max_packet_size");
        return true;
    }
    if (available < WIRE_HEADER)
        return false;
    size_t len = wire_payload_len(stream_input(&c->stream));
    cmd->skip_left = WIRE_HEADER + len;
    cmd->skip_more = len == WIRE_FULL;
    c->seq++;
    return true;
}

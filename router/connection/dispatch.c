#include "router/connection/dispatch.h"

#include "router/connection/disconnect.h"
#include "router/connection/finish.h"
#include "router/connection/kill.h"
#include "router/connection/local.h"
#include "router/connection/login.h"
#include "router/connection/name_scope.h"
#include "router/connection/prepared.h"
#include "router/connection/record.h"
#include "router/connection/routing.h"
#include "router/execute/footprint.h"
#include "router/execute/relay.h"

static void take_text(struct client *c, enum history_kind kind)
{
    struct command *cmd = &c->channel.command;

    cmd->kind = kind;
    cmd->sql = (const char *)cmd->argument.data;
    cmd->sql_len = cmd->argument.len;
    name_scope_scan(c);
}

static enum client_event start_text(struct client *c)
{
    const struct statement *statement = &c->channel.command.statement;

    if (statement->explain)
        return EVENT_ROUTE;
    if (statement->kind == STATEMENT_KILL)
        return kill_start(c);
    if (statement->kind == STATEMENT_SHOW_LAST_ROUTE)
        return local_show_last_route(c);
    if (statement->kind == STATEMENT_SET_VARIABLES || statement->variables.mixed)
        return local_set_variables(c);
    if (statement->kind == STATEMENT_SELECT_VARIABLES)
        return local_select_variables(c);
    if (statement->kind == STATEMENT_SHOW_VARIABLES)
        return local_show_variables(c);
    return statement->id_column && c->entry.hides_backend_id ? local_tell_id(c) : EVENT_ROUTE;
}

/* Gives a command that is not SQL a text for the history. */
static void describe(struct command *cmd, const char *name, bool with_argument)
{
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

static void describe_kill(struct command *cmd)
{
    struct wire_reader r = wire_reader_of(cmd->argument);
    g_autofree char *text = g_strdup_printf("COM_PROCESS_KILL %u", (unsigned)wire_get_int(&r, 4));

    describe(cmd, text, false);
    cmd->kind = HISTORY_KIND_CANCEL;
}

/* Returns what is to happen next. For EVENT_FINISH, any reply has been written. */
static enum client_event start(struct client *c)
{
    struct command *cmd = &c->channel.command;

    switch (cmd->code) {
    case WIRE_COM_QUERY:
        take_text(c, HISTORY_KIND_QUERY);
        return cmd->offload ? EVENT_SCAN : start_text(c);
    case WIRE_COM_STMT_PREPARE:
        take_text(c, HISTORY_KIND_PREPARE);
        return EVENT_ROUTE;
    case WIRE_COM_STMT_EXECUTE:
        return prepared_execute(c);
    case WIRE_COM_STMT_LONG_DATA:
        return prepared_add_long_data(c);
    case WIRE_COM_STMT_RESET:
        return prepared_reset(c);
    case WIRE_COM_STMT_CLOSE:
        return prepared_close(c);
    case WIRE_COM_QUIT:
        return EVENT_CLOSE;
    case WIRE_COM_CHANGE_USER:
        describe(cmd, "COM_CHANGE_USER", false);
        return EVENT_CONNECT;
    case WIRE_COM_INIT_DB:
        describe(cmd, "USE", true);
        cmd->statement = (struct statement){.effects = STATEMENT_CHANGES_SESSION, .moves = true};
        return EVENT_RELAY;
    case WIRE_COM_RESET_CONNECTION:
        describe(cmd, "COM_RESET_CONNECTION", false);
        cmd->statement = (struct statement){.effects = STATEMENT_CHANGES_SESSION, .moves = true};
        return EVENT_RELAY;
    case WIRE_COM_FIELD_LIST:
        describe(cmd, "COM_FIELD_LIST", true);
        return EVENT_RELAY;
    case WIRE_COM_PROCESS_KILL:
        describe_kill(cmd);
        return EVENT_RELAY;
    case WIRE_COM_PING:
    case WIRE_COM_STATISTICS:
    case WIRE_COM_PROCESS_INFO:
    case WIRE_COM_SET_OPTION:
    case WIRE_COM_STMT_FETCH:
        return EVENT_RELAY;
    default: /* its reply has a form that turnout could not follow */
        channel_refuse(&c->channel, ERROR_UNKNOWN_COMMAND, "command %u is not supported",
                       cmd->code);
        return EVENT_FINISH;
    }
}

static void change_user(struct client *c)
{
    struct channel *ch = &c->channel;
    struct buf message = ch->command.message;
    struct wire_span argument = ch->command.argument;
    uint8_t seq = ch->seq;

    ch->command.message = (struct buf){0};
    finish_command(c);
    ch->seq = seq;
    login_change_user(c, argument);
    buf_free(&message);
}

static void note_shortage(struct command *cmd, const char *why)
{
    verdict_miss(&cmd->route.verdict, REASON_MEMORY_FULL,
                 "there is no memory for the statement: %s", why);
    channel_set_error(&cmd->error, ERROR_OUT_OF_MEMORY, "%s", cmd->route.verdict.detail.text);
}

/* What the scan found, and bound values with their long data, can be far larger than the message.
 */
static bool admit_size(struct channel *ch)
{
    struct error why;

    if (footprint_try(ch, MEMORY_REQUIRED, &why))
        return true;
    note_shortage(&ch->command, why.text);
    channel_send_error(ch);
    return false;
}

static void dispatch(struct client *c, enum client_event event)
{
    if (c->channel.command.offload)
        event = EVENT_SCAN;
    if (event == EVENT_ROUTE && c->channel.command.code != WIRE_COM_STMT_PREPARE &&
        !record_admit(c))
        event = EVENT_FINISH;
    if (event == EVENT_ROUTE && !admit_size(&c->channel))
        event = EVENT_FINISH;
    switch (event) {
    case EVENT_CONNECT:
        change_user(c);
        return;
    case EVENT_CLOSE:
        finish_command(c);
        disconnect(c);
        return;
    case EVENT_FINISH:
        finish_command(c);
        return;
    case EVENT_ROUTE:
        routing_start(c);
        break;
    case EVENT_RELAY:
        relay_start(&c->channel, NULL);
        break;
    default:
        break;
    }
    client_advance(c, event);
}

static void open_command(struct client *c)
{
    struct command *cmd = &c->channel.command;

    c->entry.serial++;
    cmd->active = true;
    cmd->arrived = clock_steady_us();
    cmd->arrived_unix = clock_unix_us();
    cmd->route.verdict.reason = REASON_NOT_A_QUERY;
}

static void begin(struct client *c, struct wire_span message, size_t payload_len)
{
    struct command *cmd = &c->channel.command;

    cmd->message.limit = WIRE_HEADER + payload_len;
    buf_add(&cmd->message, message.data, WIRE_HEADER);
    wire_join(message, &cmd->message);
    stream_consume(&c->channel.stream, message.len);

    open_command(c);

    struct wire_reader r = wire_reader_of(wire_span_of(&cmd->message));
    wire_get_bytes(&r, WIRE_HEADER);
    cmd->code = (enum wire_command)wire_get_int(&r, 1);
    cmd->argument = wire_get_bytes(&r, wire_left(&r));
    dispatch(c, start(c));
}

void dispatch_scanned(struct client *c)
{
    struct command *cmd = &c->channel.command;

    if (cmd->route.facts.cancelled) {
        cmd->route.verdict.reason = REASON_CANCELLED;
        channel_refuse(&c->channel, ERROR_INTERRUPTED, "the query was killed");
        finish_command(c);
        return;
    }
    client_advance(c, EVENT_RESUME);
    dispatch(c, cmd->code == WIRE_COM_QUERY ? start_text(c) : EVENT_ROUTE);
}

/* in is the start of the command. shortage is NULL if that is past clients.max_packet_size. */
static void start_skipping(struct client *c, struct wire_span in, const char *shortage)
{
    struct wire_reader r = wire_reader_of(in);

    wire_get_bytes(&r, WIRE_HEADER);
    enum wire_command code = (enum wire_command)wire_get_int(&r, 1);
    if (shortage && (code == WIRE_COM_STMT_EXECUTE || code == WIRE_COM_STMT_LONG_DATA))
        prepared_skip(c, code, wire_get_bytes(&r, wire_left(&r)));
    c->skipped = (struct skipped){.more = true, .code = code, .shortage = g_strdup(shortage)};
    c->channel.seq = 0;
    client_advance(c, EVENT_SKIP);
}

bool dispatch_read(struct client *c)
{
    struct channel *ch = &c->channel;
    const struct server_parts *parts = &ch->shared->parts;
    struct wire_span in = {stream_input(&ch->stream), stream_input_len(&ch->stream)};
    struct wire_frame frame;
    struct error why;

    c->deferred = false;
    if (!in.len || ch->kills || stream_unsent(&ch->stream) || stream_unsent(&ch->link.stream))
        return false;
    enum wire_read read = wire_measure(in, 0, &frame);
    /* The buffer doubles as the message arrives. A whole one is copied, for the command and then
     * for the link, and each copy is made while the one before it is still there. */
    size_t size = read == WIRE_READ_MORE ? MIN(frame.size, 2 * in.len) : 2 * frame.size;
    if (read == WIRE_READ_BAD) {
        ch->seq = frame.next_seq;
        disconnect_because(c, ERROR_OUT_OF_ORDER, "a packet is out of order");
    } else if (frame.payload_len > (size_t)parts->settings->clients.max_packet_size) {
        start_skipping(c, in, NULL);
    } else if (!memory_charge_try(&ch->memory, size, MEMORY_REQUIRED, &why)) {
        start_skipping(c, in, why.text);
    } else if (read == WIRE_READ_MORE) {
        stream_want(&ch->stream, MAX(size, STREAM_BLOCK));
        return false;
    } else if (history_is_full(parts->history)) {
        c->deferred = true;
        return false;
    } else {
        ch->seq = frame.next_seq;
        begin(c, (struct wire_span){in.data, frame.size}, frame.payload_len);
    }
    return true;
}

/* The connection goes on only after a command whose failure leaves it in a known state. */
static void refuse_skipped(struct client *c)
{
    struct channel *ch = &c->channel;
    enum wire_command code = c->skipped.code;
    g_autofree char *shortage = g_steal_pointer(&c->skipped.shortage);
    const char *name = code == WIRE_COM_QUERY          ? "COM_QUERY"
                       : code == WIRE_COM_STMT_PREPARE ? "COM_STMT_PREPARE"
                       : code == WIRE_COM_STMT_EXECUTE ? "COM_STMT_EXECUTE"
                                                       : NULL;

    if (!shortage ||
        c->skipped.size > (size_t)ch->shared->parts.settings->clients.max_packet_size) {
        disconnect_because(c, ERROR_PACKET_TOO_LARGE,
                           "the packet is larger than clients.max_packet_size");
    } else if (name) {
        open_command(c);
        describe(&ch->command, name, false);
        note_shortage(&ch->command, shortage);
        channel_send_error(ch);
        finish_command(c);
    } else if (code == WIRE_COM_STMT_LONG_DATA) { /* it has no reply */
        finish_command(c);
    } else {
        disconnect_because(c, ERROR_OUT_OF_MEMORY, "there is no memory for the command: %s",
                           shortage);
    }
}

bool dispatch_skip(struct client *c)
{
    struct stream *stream = &c->channel.stream;
    size_t available = stream_input_len(stream);

    if (c->skipped.left) {
        size_t len = MIN(c->skipped.left, available);
        stream_consume(stream, len);
        c->skipped.left -= len;
        return len > 0;
    }
    if (!c->skipped.more) {
        refuse_skipped(c);
        return true;
    }
    if (available < WIRE_HEADER)
        return false;
    size_t len = wire_payload_len(stream_input(stream));
    c->skipped.left = WIRE_HEADER + len;
    c->skipped.more = len == WIRE_FULL;
    c->skipped.size += len;
    c->channel.seq++;
    return true;
}

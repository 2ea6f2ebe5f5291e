#include "router/execute/channel.h"

#include <event2/event.h>

enum {
    MAX_OWN_REPLY = LINK_MAX_COLLECTED + (4 << 20)
};

struct wire_writer channel_writer(const struct channel *ch)
{
    return (struct wire_writer){
        .out.limit = MAX_OWN_REPLY, .seq = ch->seq, .deprecate_eof = ch->link.deprecate_eof};
}

void channel_send(struct channel *ch, struct wire_writer *w)
{
    if (w->out.failed)
        stream_fail(&ch->stream, "turnout's own reply is too large");
    stream_write(&ch->stream, w->out.data, w->out.len);
    ch->command.bytes += w->out.len;
    ch->seq = w->seq;
    buf_free(&w->out);
}

void channel_send_ok(struct channel *ch)
{
    struct wire_writer w = channel_writer(ch);

    wire_write_ok(&w, ch->session.status);
    channel_send(ch, &w);
}

void channel_send_error(struct channel *ch)
{
    const struct wire_error *error = &ch->command.error;
    struct wire_writer w = channel_writer(ch);

    wire_write_error(&w, error->code, error->state, error->message);
    channel_send(ch, &w);
}

static const char *state_of(enum client_error code)
{
    switch (code) {
    case ERROR_ACCESS_DENIED:
        return "28000";
    case ERROR_BAD_HANDSHAKE:
    case ERROR_UNKNOWN_COMMAND:
    case ERROR_SHUTDOWN:
    case ERROR_PACKET_TOO_LARGE:
    case ERROR_OUT_OF_ORDER:
    case ERROR_CONNECTION_LOST:
    case ERROR_TIMEOUT:
        return "08S01";
    case ERROR_BAD_VALUE:
    case ERROR_TOO_MANY_STATEMENTS:
        return "42000";
    case ERROR_INTERRUPTED:
        return "70100";
    default:
        return "HY000";
    }
}

void channel_set_error(struct wire_error *error, enum client_error code, const char *format, ...)
{
    struct error text;
    va_list args;

    va_start(args, format);
    error_vset(&text, format, args);
    va_end(args);
    error_set(&text, "turnout: %s", text.text);
    error->code = code;
    g_strlcpy(error->state, state_of(code), sizeof error->state);
    g_strlcpy(error->message, text.text, sizeof error->message);
}

void channel_ask(struct channel *ch, enum wire_command command, struct wire_span argument,
                 void (*resume)(struct channel *))
{
    link_send(&ch->link, command, argument, wire_shape_of(command), 1);
    ch->resume = resume;
    ch->command.paused = true;
}

void channel_query(struct channel *ch, const char *sql, void (*resume)(struct channel *))
{
    channel_ask(ch, WIRE_COM_QUERY, wire_span_text(sql), resume);
}

bool channel_result(const struct channel *ch, struct wire_result *result)
{
    const struct link *link = &ch->link;

    return !link->reply.failed && !link->collected.failed &&
           wire_parse_result(wire_span_of(&link->collected), link->deprecate_eof, result);
}

enum link_progress channel_collect(struct channel *ch)
{
    enum link_progress progress = link_collect(&ch->link);
    void (*resume)(struct channel *) = ch->resume;

    if (progress != LINK_DONE)
        return progress;
    ch->resume = NULL;
    session_note_reply(ch);
    resume(ch);
    if (!ch->resume)
        buf_free(&ch->link.collected);
    return LINK_DONE;
}

void channel_close_statement(struct channel *ch, uint32_t statement_id)
{
    uint32_t id = GUINT32_TO_LE(statement_id);

    link_tell(&ch->link, WIRE_COM_STMT_CLOSE, (struct wire_span){(const uint8_t *)&id, sizeof id});
}

static void on_timeout(evutil_socket_t fd, short what, void *ch)
{
    (void)fd, (void)what;
    channel_run(ch);
}

void channel_run_after(struct channel *ch, int64_t timeout)
{
    if (!ch->wait_timer)
        ch->wait_timer = evtimer_new(ch->worker->loop.base, on_timeout, ch);
    evtimer_add(ch->wait_timer,
                &((struct timeval){timeout / US_PER_SECOND, timeout % US_PER_SECOND}));
    ch->command.paused = true;
}

void channel_wait(struct channel *ch, int64_t timeout)
{
    channel_run_after(ch, timeout);
    if (!ch->command.waiting_since)
        ch->command.waiting_since = clock_steady_us();
}

void channel_end_wait(struct channel *ch)
{
    struct command *cmd = &ch->command;

    if (!cmd->waiting_since)
        return;
    cmd->waited += clock_steady_us() - cmd->waiting_since;
    cmd->waiting_since = 0;
    evtimer_del(ch->wait_timer);
}

void channel_run(struct channel *ch)
{
    ch->worker->handler->run(ch);
}

void channel_wake(void *channel)
{
    channel_post_receipt(channel_receipt(channel, NULL), NULL);
}

struct channel_receipt *channel_receipt(const struct channel *ch, worker_deliver *deliver)
{
    struct channel_receipt *receipt = g_new(struct channel_receipt, 1);

    receipt->mail = (struct worker_mail){ch->id, deliver};
    receipt->worker = ch->worker;
    return receipt;
}

void channel_post_receipt(void *arg, const char *trouble)
{
    struct channel_receipt *receipt = arg;

    g_strlcpy(receipt->trouble.text, trouble ? trouble : "", sizeof receipt->trouble.text);
    worker_post(receipt->worker, &receipt->mail);
}

#include "router/connection/client.h"

#include "router/connection/login.h"
#include "router/connection/prepared.h"
#include "router/connection/waiting.h"
#include "router/execute/answer.h"
#include "router/execute/combine.h"
#include "router/execute/limit.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_OWN_REPLY = LINK_MAX_COLLECTED + (4 << 20)
};

struct wire_writer client_writer(const struct client *c)
{
    return (struct wire_writer){
        .out.limit = MAX_OWN_REPLY, .seq = c->seq, .deprecate_eof = c->link.deprecate_eof};
}

void client_send(struct client *c, struct wire_writer *w)
{
    if (w->out.failed)
        stream_fail(&c->stream, "out of memory");
    stream_write(&c->stream, w->out.data, w->out.len);
    c->command.bytes += w->out.len;
    c->seq = w->seq;
    buf_free(&w->out);
}

void client_ask(struct client *c, enum wire_command command, struct wire_span argument,
                enum wire_shape shape, void (*resume)(struct client *))
{
    link_send(&c->link, command, argument, shape, 1);
    c->resume = resume;
    c->state = CLIENT_ASKING;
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

static PRINTF_LIKE(3, 0) void vset_error(struct wire_error *error, enum client_error code,
                                         const char *format, va_list args)
{
    struct error text;

    error_vset(&text, format, args);
    error_set(&text, "turnout: %s", text.text);
    error->code = code;
    g_strlcpy(error->state, state_of(code), sizeof error->state);
    g_strlcpy(error->message, text.text, sizeof error->message);
}

void client_set_error(struct wire_error *error, enum client_error code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vset_error(error, code, format, args);
    va_end(args);
}

static bool is_logging_in(const struct client *c)
{
    return c->state < CLIENT_IDLE;
}

static bool is_backend_busy(const struct client *c)
{
    return c->state == CLIENT_ASKING || c->state == CLIENT_RELAYING;
}

static void send_last_error(struct client *c, const struct wire_error *error)
{
    const struct wire_reply *reply = &c->link.reply;

    if (c->state == CLIENT_ANSWERING || c->state >= CLIENT_ABANDONED)
        return;
    if (c->state == CLIENT_RELAYING) {
        if (!wire_reply_between_messages(reply))
            return;
        c->seq = (uint8_t)(reply->seq + reply->seq_shift);
    }
    struct wire_writer w = client_writer(c);
    wire_write_error(&w, error->code, c->greeted ? error->state : "", error->message);
    client_send(c, &w);
}

void client_close(struct client *c)
{
    if (!is_logging_in(c) && c->link.frontend && wire_reply_done(&c->link.reply))
        link_tell(&c->link, WIRE_COM_QUIT, (struct wire_span){0});
    link_close(&c->link);
    session_close(c);
    registry_remove(&c->shared->registry, &c->entry);
    c->state = CLIENT_CLOSING;
}

void client_fail_with(struct client *c, const struct wire_error *error)
{
    bool running = is_backend_busy(c) && !c->link.stream.ended;

    send_last_error(c, error);
    c->command.error = *error;
    if (c->state == CLIENT_ASKING && c->command.query)
        verdict_miss(&c->command.verdict, REASON_CANCELLED,
                     "the connection ended before either engine had the query");
    /* StarRocks does not watch the socket while a statement runs. */
    if (running)
        frontend_kill(c->link.frontend, c->link.connection_id, false, NULL, NULL);
    if (c->login)
        record_failed_login(c, error);
    if (c->state == CLIENT_SKIPPING)
        record_unread(c);

    /* Kylin's answers must stay held off until a write can no longer take effect, and a place in a
     * queue stays taken until StarRocks has stopped. */
    if (running && c->state == CLIENT_RELAYING &&
        (session_is_changing_data(c) || waiting_holds_any(c))) {
        stream_close(&c->stream);
        c->state = CLIENT_ABANDONED;
        return;
    }
    if (c->command.active)
        command_finish(c);
    client_close(c);
}

void client_fail(struct client *c, enum client_error code, const char *format, ...)
{
    struct wire_error error;
    va_list args;

    va_start(args, format);
    vset_error(&error, code, format, args);
    va_end(args);
    log_event(c->stream.ended ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO, "connection closed",
              LOG_NUMBER("connection", c->id), LOG_TEXT("client", c->address),
              LOG_TEXT("cause", error.message));
    client_fail_with(c, &error);
}

void client_lose_link(struct client *c)
{
    client_fail(c, ERROR_CONNECTION_LOST, "lost the StarRocks frontend %s: %s",
                frontend_name(c->link.frontend), link_trouble(&c->link));
}

/* A server that speaks unasked is saying why it closes the connection. */
static bool check_quiet_link(struct client *c)
{
    struct wire_span in = {stream_input(&c->link.stream), stream_input_len(&c->link.stream)};
    struct wire_error error;

    if (!in.len && !c->link.stream.ended)
        return true;
    if (in.len > WIRE_HEADER && in.data[WIRE_HEADER] == WIRE_ERR) {
        size_t len = MIN(wire_payload_len(in.data), in.len - WIRE_HEADER);
        wire_parse_error((struct wire_span){in.data + WIRE_HEADER, len}, &error);
        client_fail_with(c, &error);
    } else if (in.len) {
        client_fail(c, ERROR_CONNECTION_LOST, "StarRocks sent a packet that nobody asked for");
    } else if (c->command.active) {
        client_lose_link(c);
    } else {
        client_close(c);
    }
    return false;
}

static bool step_idle(struct client *c)
{
    if (c->worker->draining && !session_in_transaction(&c->session)) {
        client_close(c);
        return true;
    }
    return !check_quiet_link(c) || (!c->recording.interrupts && command_read(c));
}

static bool step_waiting(struct client *c)
{
    return !check_quiet_link(c);
}

static bool step_asking(struct client *c)
{
    enum link_progress progress = link_collect(&c->link);

    if (progress == LINK_FAILED) {
        client_lose_link(c);
    } else if (progress == LINK_DONE) {
        c->state = CLIENT_WAITING;
        session_note_reply(c);
        c->resume(c);
        if (c->state != CLIENT_ASKING)
            buf_free(&c->link.collected);
    }
    return progress != LINK_WAITING;
}

static bool step_relaying(struct client *c)
{
    if (combine_is_holding(c))
        return combine_hold(c);

    enum link_progress progress =
        limit_is_set(c) ? limit_forward(c) : link_forward(&c->link, &c->stream);

    if (progress == LINK_FAILED)
        client_lose_link(c);
    else if (progress == LINK_DONE)
        command_finish(c);
    return progress != LINK_WAITING || c->stream.ended;
}

static bool step_abandoned(struct client *c)
{
    if (link_discard(&c->link) == LINK_WAITING)
        return false;
    command_finish(c);
    client_close(c);
    return true;
}

static bool step_closing(struct client *c)
{
    if (stream_unsent(&c->stream))
        return false;
    c->state = CLIENT_CLOSED;
    return true;
}

/* Each returns whether it got anywhere. */
static bool (*const steps[CLIENT_STATE_COUNT])(struct client *) = {
    [CLIENT_PROXY_HEADER] = login_read_proxy_header,
    [CLIENT_CONNECTING] = login_greet,
    [CLIENT_LOGIN] = login_read_request,
    [CLIENT_AUTH_BACKEND] = login_read_backend,
    [CLIENT_AUTH_CLIENT] = login_read_client,
    [CLIENT_IDLE] = step_idle,
    [CLIENT_SKIPPING] = command_skip,
    [CLIENT_ASKING] = step_asking,
    [CLIENT_WAITING] = step_waiting,
    [CLIENT_RELAYING] = step_relaying,
    [CLIENT_ANSWERING] = answer_send,
    [CLIENT_ABANDONED] = step_abandoned,
    [CLIENT_CLOSING] = step_closing,
};

static enum client_timer timer_needed(const struct client *c)
{
    if (is_logging_in(c))
        return c->state == CLIENT_CONNECTING ? CLIENT_TIMER_NONE : CLIENT_TIMER_LOGIN;
    if (stream_unsent(&c->stream) || c->state == CLIENT_SKIPPING)
        return CLIENT_TIMER_STALL;
    if (c->state != CLIENT_IDLE || !stream_input_len(&c->stream))
        return CLIENT_TIMER_NONE;
    return c->command.deferred ? CLIENT_TIMER_HISTORY : CLIENT_TIMER_STALL;
}

static void set_timer(struct client *c)
{
    const struct settings_clients *limits = &c->shared->parts.settings->clients;
    enum client_timer use = timer_needed(c);

    if (use == c->timer_use)
        return;
    int64_t delay = use == CLIENT_TIMER_LOGIN   ? limits->login_timeout
                    : use == CLIENT_TIMER_STALL ? limits->stall_timeout
                                                : HISTORY_RETRY_MS * US_PER_MS;
    if (use == CLIENT_TIMER_NONE)
        evtimer_del(c->timer);
    else
        evtimer_add(c->timer, &((struct timeval){delay / US_PER_SECOND, delay % US_PER_SECOND}));
    c->timer_use = use;
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
    struct client *c = arg;
    enum client_timer use = c->timer_use;
    (void)fd, (void)what;

    c->timer_use = CLIENT_TIMER_NONE;
    if (use == CLIENT_TIMER_LOGIN)
        client_fail(c, ERROR_TIMEOUT, "the login took too long (clients.login_timeout)");
    else if (use == CLIENT_TIMER_STALL && c->state != CLIENT_CLOSING)
        client_fail(c, ERROR_TIMEOUT, "the client has stalled (clients.stall_timeout)");
    if (use != CLIENT_TIMER_HISTORY && c->state == CLIENT_CLOSING)
        c->state = CLIENT_CLOSED;
    client_run(c);
}

static void client_free(struct client *c)
{
    worker_forget(c->worker, &c->id);
    stream_close(&c->stream);
    event_free(c->timer);
    record_close(c);
    login_free(c->login);
    prepared_clear(c);
    enforcement_close(c);
    last_route_clear(&c->last);
    g_free(c->user);
    g_free(c->application);
    free(c);
}

void client_run(struct client *c)
{
    while (c->state != CLIENT_CLOSED) {
        if (c->stream.ended && c->state == CLIENT_IDLE)
            client_close(c);
        else if (c->stream.ended && c->state < CLIENT_ABANDONED)
            client_fail(c, ERROR_INTERRUPTED, "the client has gone%s%s",
                        c->stream.error ? ": " : "", c->stream.error ? c->stream.error : "");
        if (!steps[c->state](c) && !record_pause(c)) {
            set_timer(c);
            return;
        }
    }
    client_free(c);
}

void client_notify(void *c)
{
    client_run(c);
}

static void on_client_event(void *arg)
{
    struct client *c = arg;

    if (c->timer_use == CLIENT_TIMER_STALL) { /* it has moved, so the wait starts over */
        evtimer_del(c->timer);
        c->timer_use = CLIENT_TIMER_NONE;
    }
    client_run(c);
}

void client_evict(struct client *c)
{
    if (c->state < CLIENT_ABANDONED)
        client_fail(c, ERROR_SHUTDOWN, "shutting down");
    if (c->command.active)
        command_finish(c);
    client_close(c);
    record_pause(c);
    client_free(c);
}

struct client *client_new(struct worker *worker, int fd)
{
    struct client *c = calloc(1, sizeof *c);
    socklen_t size = sizeof(union wire_address);

    if (!c || getpeername(fd, &c->endpoints.source.any, &(socklen_t){size}) != 0 ||
        getsockname(fd, &c->endpoints.destination.any, &(socklen_t){size}) != 0) {
        close(fd);
        free(c);
        return NULL;
    }
    c->worker = worker;
    c->shared = worker->shared;
    c->id = ++c->shared->last_client_id;
    if (!stream_open(&c->stream, &worker->loop, fd, on_client_event, c) || !record_open(c) ||
        !(c->timer = evtimer_new(worker->loop.base, on_timer, c))) {
        record_close(c);
        stream_close(&c->stream);
        free(c);
        return NULL;
    }
    login_start(c);
    return c;
}

#include "router/connection/machine.h"

#include "router/connection/disconnect.h"
#include "router/connection/dispatch.h"
#include "router/connection/finish.h"
#include "router/connection/holdings.h"
#include "router/connection/kill.h"
#include "router/connection/login.h"
#include "router/connection/name_scope.h"
#include "router/connection/prepared.h"
#include "router/connection/record.h"
#include "router/connection/routing.h"
#include "router/connection/sample.h"
#include "router/execute/answer.h"
#include "router/execute/combine.h"
#include "router/execute/limit.h"
#include "router/execute/offload.h"

#include <event2/event.h>
#include <unistd.h>

/* A server that speaks unasked is saying why it closes the connection. */
static bool check_quiet_link(struct client *c)
{
    const struct stream *from = &c->channel.link.stream;
    struct wire_span in = {stream_input(from), stream_input_len(from)};
    struct wire_error error;

    if (!in.len && !from->ended)
        return true;
    if (in.len > WIRE_HEADER && in.data[WIRE_HEADER] == WIRE_ERR) {
        size_t len = MIN(wire_payload_len(in.data), in.len - WIRE_HEADER);
        wire_parse_error((struct wire_span){in.data + WIRE_HEADER, len}, &error);
        disconnect_with(c, error);
    } else if (in.len) {
        disconnect_because(c, ERROR_CONNECTION_LOST,
                           "StarRocks sent a packet that nobody asked for");
    } else if (c->channel.command.active) {
        disconnect_lost_link(c);
    } else {
        disconnect(c);
    }
    return false;
}

/* Whether the link has got anywhere. */
static bool follow(struct client *c, enum link_progress progress)
{
    if (progress == LINK_FAILED)
        disconnect_lost_link(c);
    return progress != LINK_WAITING;
}

static bool step_idle(struct client *c)
{
    if (c->killed ||
        (c->channel.worker->draining && !session_in_transaction(&c->channel.session))) {
        disconnect(c);
        return true;
    }
    holdings_open(c);
    return !check_quiet_link(c) || dispatch_read(c);
}

static bool step_offloaded(struct client *c)
{
    struct channel *ch = &c->channel;
    enum offload_progress progress =
        offload_step(ch, ch->command.route.facts.cancelled || c->killed || ch->stream.ended ||
                             ch->link.stream.ended);

    if (progress == OFFLOAD_REFUSED)
        disconnect_because(c, ERROR_REFUSED, "too many large statements wait to be analysed");
    else if (progress == OFFLOAD_OVER && ch->stream.ended)
        verdict_miss(&ch->command.route.verdict, REASON_CANCELLED,
                     "the connection ended before either engine had the query");
    return progress != OFFLOAD_WAITING;
}

static bool step_scanning(struct client *c)
{
    if (check_quiet_link(c))
        dispatch_scanned(c);
    return true;
}

static bool step_routing(struct client *c)
{
    if (c->channel.resume)
        return follow(c, channel_collect(&c->channel));
    return !check_quiet_link(c) || routing_step(c);
}

static bool step_killing(struct client *c)
{
    if (c->channel.resume)
        return follow(c, channel_collect(&c->channel));
    if (!kill_is_answered(c))
        return !check_quiet_link(c);
    finish_command(c);
    return true;
}

static bool step_relaying(struct client *c)
{
    struct channel *ch = &c->channel;
    bool holding = combine_is_holding(&ch->command);
    enum link_progress progress =
        holding ? combine_hold(ch, sample_offer_split) : limit_forward(ch);

    if (progress == LINK_DONE && !holding)
        finish_command(c);
    else if (progress == LINK_DONE && !ch->command.relayed)
        client_advance(c, EVENT_ROUTE);
    return follow(c, progress) || ch->stream.ended;
}

static bool step_answering(struct client *c)
{
    if (answer_send(&c->channel) == LINK_WAITING)
        return c->channel.stream.ended;
    finish_command(c);
    return true;
}

static bool step_abandoned(struct client *c)
{
    if (link_discard(&c->channel.link) == LINK_WAITING)
        return false;
    finish_command(c);
    disconnect(c);
    return true;
}

static bool step_closing(struct client *c)
{
    if (stream_unsent(&c->channel.stream))
        return false;
    client_advance(c, EVENT_FLUSH);
    return true;
}

/* Each returns whether it got anywhere. */
static bool (*const steps[CLIENT_STATE_COUNT])(struct client *) = {
    [CLIENT_PROXY_HEADER] = login_read_proxy_header,
    [CLIENT_CONNECTING] = login_greet,
    [CLIENT_LOGIN] = login_read_request,
    [CLIENT_AUTH_BACKEND] = login_read_backend,
    [CLIENT_AUTH_CLIENT] = login_read_client,
    [CLIENT_AUTH_HOST] = login_check_host,
    [CLIENT_REFUSING] = login_refuse,
    [CLIENT_IDLE] = step_idle,
    [CLIENT_SKIPPING] = dispatch_skip,
    [CLIENT_SCANNING] = step_scanning,
    [CLIENT_ROUTING] = step_routing,
    [CLIENT_KILLING] = step_killing,
    [CLIENT_RELAYING] = step_relaying,
    [CLIENT_ANSWERING] = step_answering,
    [CLIENT_ABANDONED] = step_abandoned,
    [CLIENT_CLOSING] = step_closing,
};

static bool step(struct client *c)
{
    const struct stream *stream = &c->channel.stream;
    const struct command *cmd = &c->channel.command;

    if (c->state >= CLIENT_ABANDONED)
        return steps[c->state](c);
    if (cmd->offload)
        return step_offloaded(c);
    if (cmd->limit.unstoppable)
        disconnect_with(c, cmd->error);
    else if (stream->ended && c->state == CLIENT_IDLE)
        disconnect(c);
    else if (stream->ended)
        disconnect_because(c, ERROR_INTERRUPTED, "the client has gone%s%s",
                           stream->error ? ": " : "", stream->error ? stream->error : "");
    else if (steps[c->state](c))
        return true;
    else if (c->killed) /* a client that reads slowly could be long in coming to the link's end */
        disconnect_because(c, ERROR_INTERRUPTED, "the connection was killed");
    else
        return false;
    return true;
}

static enum client_timer timer_needed(const struct client *c)
{
    if (c->state == CLIENT_REFUSING)
        return CLIENT_TIMER_REFUSAL;
    if (c->state < CLIENT_IDLE)
        return c->state == CLIENT_CONNECTING ? CLIENT_TIMER_NONE : CLIENT_TIMER_LOGIN;
    if (stream_unsent(&c->channel.stream) || c->state == CLIENT_SKIPPING)
        return CLIENT_TIMER_STALL;
    if (c->state != CLIENT_IDLE || !stream_input_len(&c->channel.stream))
        return CLIENT_TIMER_NONE;
    return c->deferred ? CLIENT_TIMER_HISTORY : CLIENT_TIMER_STALL;
}

static void set_timer(struct client *c)
{
    const struct settings_clients *limits = &c->channel.shared->parts.settings->clients;
    enum client_timer use = timer_needed(c);

    if (use == c->timer_use)
        return;
    int64_t delay = use == CLIENT_TIMER_LOGIN     ? limits->login_timeout
                    : use == CLIENT_TIMER_REFUSAL ? MAX(c->refuse_at - clock_steady_us(), 0)
                    : use == CLIENT_TIMER_STALL   ? limits->stall_timeout
                                                  : HISTORY_RETRY_MS * US_PER_MS;
    if (use == CLIENT_TIMER_NONE)
        evtimer_del(c->timer);
    else
        evtimer_add(c->timer, &((struct timeval){delay / US_PER_SECOND, delay % US_PER_SECOND}));
    c->timer_use = use;
}

static void free_client(struct client *c)
{
    struct channel *ch = &c->channel;

    worker_forget(ch->worker, &ch->id);
    stream_close(&ch->stream);
    event_free(c->timer);
    g_clear_pointer(&ch->wait_timer, event_free);
    g_clear_pointer(&ch->limit_timer, event_free);
    record_close(c);
    login_free(c->login);
    prepared_clear(c);
    name_scope_close(c);
    holdings_close(c);
    g_free(c->skipped.shortage);
    ruleset_unref(c->ruleset);
    g_free(ch->user);
    g_free(c->application);
    g_free(c);
}

static void check_holdings(evutil_socket_t fd, short what, void *arg)
{
    struct client *c = arg;
    struct error cause;
    (void)fd, (void)what;

    if (holdings_are_forfeit(c, &cause)) {
        if (c->state != CLIENT_CLOSING)
            disconnect_because(c, ERROR_OUT_OF_MEMORY, "%s", cause.text);
        if (c->state == CLIENT_CLOSING)
            client_advance(c, EVENT_FLUSH);
    }
    channel_run(&c->channel);
}

static void run(void *client)
{
    struct client *c = client;

    while (c->state != CLIENT_CLOSED) {
        if (!step(c) && !record_pause(c)) {
            set_timer(c);
            holdings_update(c, check_holdings);
            return;
        }
    }
    free_client(c);
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
    struct client *c = arg;
    enum client_timer use = c->timer_use;
    (void)fd, (void)what;

    c->timer_use = CLIENT_TIMER_NONE;
    if (use == CLIENT_TIMER_LOGIN)
        disconnect_because(c, ERROR_TIMEOUT, "the login took too long (clients.login_timeout)");
    else if (use == CLIENT_TIMER_STALL && c->state != CLIENT_CLOSING)
        disconnect_because(c, ERROR_TIMEOUT, "the client has stalled (clients.stall_timeout)");
    if (use != CLIENT_TIMER_HISTORY && c->state == CLIENT_CLOSING)
        client_advance(c, EVENT_FLUSH);
    run(c);
}

static void on_client_event(void *arg)
{
    struct client *c = arg;

    if (c->timer_use == CLIENT_TIMER_STALL) { /* it has moved, so the wait starts over */
        evtimer_del(c->timer);
        c->timer_use = CLIENT_TIMER_NONE;
    }
    run(c);
}

static void evict(void *client)
{
    struct client *c = client;

    if (c->state < CLIENT_ABANDONED)
        disconnect_because(c, ERROR_SHUTDOWN, "shutting down");
    if (c->channel.command.active)
        finish_command(c);
    disconnect(c);
    record_pause(c);
    free_client(c);
}

static bool accept_client(struct worker *worker, int fd)
{
    struct wire_endpoints ends = {0};

    if (getpeername(fd, &ends.source.any, &(socklen_t){sizeof ends.source}) != 0 ||
        getsockname(fd, &ends.destination.any, &(socklen_t){sizeof ends.destination}) != 0) {
        close(fd);
        return false;
    }
    struct client *c = g_new(struct client, 1);
    struct channel *ch = &c->channel;
    *c = (struct client){
        .channel = {.id = ++worker->shared->last_client_id,
                    .worker = worker,
                    .shared = worker->shared},
        .state = CLIENT_PROXY_HEADER,
        .endpoints = ends,
    };
    if (!stream_open(&ch->stream, &worker->loop, fd, on_client_event, c)) {
        stream_close(&ch->stream);
        g_free(c);
        return false;
    }
    c->timer = evtimer_new(worker->loop.base, on_timer, c);
    record_open(c);
    worker_remember(worker, &ch->id, c);
    login_start(c);
    run(c);
    return true;
}

const struct worker_handler machine_handler = {accept_client, run, evict};

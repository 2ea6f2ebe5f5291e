#include "router/connection/disconnect.h"

#include "common/log.h"
#include "router/connection/finish.h"
#include "router/connection/record.h"
#include "router/execute/limit.h"
#include "router/execute/queue.h"

void disconnect_link(struct client *c)
{
    struct channel *ch = &c->channel;

    if (c->state >= CLIENT_IDLE && ch->link.frontend && wire_reply_done(&ch->link.reply))
        link_tell(&ch->link, WIRE_COM_QUIT, (struct wire_span){0});
    link_close(&ch->link);
    session_close(ch);
    registry_remove(&ch->shared->registry, &c->entry);
}

void disconnect(struct client *c)
{
    disconnect_link(c);
    client_advance(c, EVENT_CLOSE);
}

static void send_last_error(struct client *c, const struct wire_error *error)
{
    struct channel *ch = &c->channel;
    const struct wire_reply *reply = &ch->link.reply;

    if (c->state == CLIENT_ANSWERING || c->state >= CLIENT_ABANDONED)
        return;
    if (c->state == CLIENT_RELAYING) {
        if (!wire_reply_between_messages(reply))
            return;
        ch->seq = (uint8_t)(reply->seq + reply->seq_shift);
    }
    struct wire_writer w = channel_writer(ch);
    wire_write_error(&w, error->code, c->greeted ? error->state : "", error->message);
    channel_send(ch, &w);
}

/* Only if the frontend had the next word, or has hung up. StarRocks' error for a full frontend has
 * no code of its own. */
static void report_failed_login(const struct client *c, const struct wire_error *error)
{
    const struct link *link = &c->channel.link;

    if (!link->frontend || (c->state != CLIENT_AUTH_BACKEND && !link->stream.ended))
        return;
    bool full = error->code == ERROR_TOO_MANY_CONNECTIONS ||
                g_str_has_prefix(error->message, "Reach cluster-wide connection limit");
    frontend_report_login(link->frontend, full ? FRONTEND_LOGIN_REFUSED : FRONTEND_LOGIN_FAILED,
                          error->message);
}

void disconnect_with(struct client *c, struct wire_error error)
{
    struct channel *ch = &c->channel;
    struct command *cmd = &ch->command;
    bool running = (ch->resume || c->state == CLIENT_RELAYING) && !ch->link.stream.ended;

    send_last_error(c, &error);
    cmd->error = error;
    if ((ch->resume && c->state == CLIENT_ROUTING) || c->state == CLIENT_SCANNING)
        verdict_miss(&cmd->route.verdict, REASON_CANCELLED,
                     "the connection ended before either engine had the query");
    /* StarRocks does not watch the socket while a statement runs. */
    if (running)
        frontend_kill(ch->link.frontend, ch->link.connection_id, false, NULL, NULL);
    if (c->login) {
        report_failed_login(c, &error);
        record_failed_login(c, &error);
    }
    if (c->state == CLIENT_SKIPPING)
        record_unread(c);

    /* Kylin's answers must stay held off until a write can no longer take effect, and a place in a
     * queue stays taken until StarRocks has stopped. */
    if (running && c->state == CLIENT_RELAYING &&
        (session_is_changing_data(ch) || queue_holds_any(ch))) {
        stream_close(&ch->stream);
        limit_lift(ch);
        client_advance(c, EVENT_ABANDON);
        return;
    }
    if (cmd->active)
        finish_command(c);
    disconnect(c);
}

void disconnect_because(struct client *c, enum client_error code, const char *format, ...)
{
    struct wire_error error;
    struct error cause;
    va_list args;

    va_start(args, format);
    error_vset(&cause, format, args);
    va_end(args);
    channel_set_error(&error, code, "%s", cause.text);
    log_event(c->channel.stream.ended ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO, "connection closed",
              LOG_NUMBER("connection", c->channel.id), LOG_TEXT("client", c->address),
              LOG_TEXT("cause", error.message));
    disconnect_with(c, error);
}

void disconnect_lost_link(struct client *c)
{
    disconnect_because(c, ERROR_CONNECTION_LOST, "lost the StarRocks frontend %s: %s",
                       frontend_name(c->channel.link.frontend), link_trouble(&c->channel.link));
}

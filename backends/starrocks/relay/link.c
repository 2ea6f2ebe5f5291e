#include "backends/starrocks/relay/link.h"

#include "common/clock.h"

#include <errno.h>
#include <event2/event.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_GREETING = 1024,
    ER_CANNOT_REACH = 1429, /* MySQL's code for a server behind a server */
};

struct link_attempt {
    struct frontends *frontends;
    struct stream_loop *loop;
    const struct wire_endpoints *endpoints;
    void (*notify)(void *owner);
    void *owner;
    struct event *timer;
    uint64_t tried;
    struct frontend_addresses addresses;
    size_t next_address;
};

static void set_error(struct link *link, const char *frontend, const char *cause)
{
    struct wire_error *error = &link->reply.error;

    *error = (struct wire_error){.code = ER_CANNOT_REACH, .state = "HY000"};
    snprintf(error->message, sizeof error->message, "turnout: cannot reach StarRocks: %s%s%s",
             frontend, *frontend ? ": " : "", cause);
}

static void note_failure(struct link *link, const char *cause)
{
    set_error(link, frontend_name(link->frontend), cause);
    if (link->attempt->next_address == link->attempt->addresses.count)
        frontend_report(link->frontend, cause);
}

static bool dial(struct link *link)
{
    struct link_attempt *a = link->attempt;
    const struct frontends_config *config = frontends_config(a->frontends);
    const union wire_address *address = &a->addresses.items[a->next_address++];
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0) { /* our trouble, not the frontend's */
        set_error(link, "", strerrordesc_np(errno));
        return false;
    }
    if (connect(fd, &address->any, sizeof *address) != 0 && errno != EINPROGRESS) {
        note_failure(link, strerrordesc_np(errno));
        close(fd);
        return false;
    }
    if (!stream_open(&link->stream, a->loop, fd, a->notify, a->owner)) {
        set_error(link, "", "the connection cannot be watched");
        return false;
    }
    if (config->connection.proxy_header) {
        struct buf header = {.limit = WIRE_PROXY_MAX};
        wire_put_proxy(&header, a->endpoints);
        stream_write(&link->stream, header.data, header.len);
        buf_free(&header);
    }
    int64_t timeout = config->connection.connect_timeout;
    evtimer_add(a->timer, &((struct timeval){timeout / US_PER_SECOND, timeout % US_PER_SECOND}));
    return true;
}

/* Leaves link->frontend NULL when there is nothing left to try. */
static void try_next(struct link *link)
{
    struct link_attempt *a = link->attempt;

    stream_close(&link->stream);
    do {
        while (a->next_address == a->addresses.count) {
            frontend_release(link->frontend);
            link->frontend = frontends_acquire(a->frontends, &a->tried, &a->addresses);
            a->next_address = 0;
            if (!link->frontend)
                return;
            if (!a->addresses.count)
                note_failure(link, "its name does not resolve");
        }
    } while (!dial(link));
}

static void on_timeout(evutil_socket_t fd, short what, void *arg)
{
    struct link *link = arg;
    (void)fd, (void)what;

    stream_fail(&link->stream, "it did not greet in time");
    link->attempt->notify(link->attempt->owner);
}

static void end_attempt(struct link *link)
{
    if (link->attempt)
        event_free(link->attempt->timer);
    g_free(link->attempt);
    link->attempt = NULL;
}

void link_connect(struct link *link, struct frontends *frontends, struct stream_loop *loop,
                  const struct wire_endpoints *endpoints, void (*notify)(void *owner), void *owner)
{
    *link = (struct link){.collected.limit = LINK_MAX_COLLECTED};
    link->attempt = g_new(struct link_attempt, 1);
    *link->attempt = (struct link_attempt){.frontends = frontends,
                                           .loop = loop,
                                           .endpoints = endpoints,
                                           .notify = notify,
                                           .owner = owner,
                                           .timer = evtimer_new(loop->base, on_timeout, link)};
    set_error(link, "", "every frontend is draining");
    try_next(link);
}

static enum link_progress read_greeting(struct link *link, struct wire_greeting *greeting,
                                        size_t *size)
{
    struct wire_span in = {stream_input(&link->stream), stream_input_len(&link->stream)};
    struct wire_frame frame;
    enum wire_read read = wire_measure(in, 0, &frame);

    if (read == WIRE_READ_MORE && frame.size <= MAX_GREETING) {
        if (!link->stream.ended)
            return LINK_WAITING;
        note_failure(link, link_trouble(link));
        return LINK_FAILED;
    }
    if (read == WIRE_READ_OK && frame.payload_len) {
        struct wire_span payload = {in.data + WIRE_HEADER, frame.payload_len};
        *size = frame.size;
        if (payload.data[0] == WIRE_ERR) {
            wire_parse_error(payload, &link->reply.error);
            return LINK_FAILED;
        }
        if (wire_parse_greeting(payload, greeting))
            return LINK_DONE;
    }
    note_failure(link, "it does not speak the MySQL protocol");
    return LINK_FAILED;
}

enum link_progress link_greeted(struct link *link, struct wire_greeting *greeting, size_t *size)
{
    for (; link->frontend; try_next(link)) {
        enum link_progress progress = read_greeting(link, greeting, size);
        if (progress == LINK_DONE) {
            link->connection_id = greeting->connection_id;
            frontend_report(link->frontend, NULL);
            end_attempt(link);
        }
        if (progress != LINK_FAILED)
            return progress;
    }
    end_attempt(link);
    return LINK_FAILED;
}

void link_close(struct link *link)
{
    end_attempt(link);
    stream_close(&link->stream);
    frontend_release(link->frontend);
    link->frontend = NULL;
    buf_free(&link->collected);
}

void link_pass(struct link *link, struct wire_span packet, enum wire_shape shape)
{
    wire_reply_start(&link->reply, shape, link->deprecate_eof, 1, 1);
    stream_write(&link->stream, packet.data, packet.len);
}

/* Returns the sequence id that a reply would start with. */
static uint8_t write_command(struct link *link, enum wire_command command,
                             struct wire_span argument)
{
    struct wire_writer w = {.out.limit = SIZE_MAX / 2};

    wire_write_command(&w, command, argument.data, argument.len);
    stream_write(&link->stream, w.out.data, w.out.len);
    buf_free(&w.out);
    return w.seq;
}

void link_send(struct link *link, enum wire_command command, struct wire_span argument,
               enum wire_shape shape, uint8_t reply_seq)
{
    uint8_t seq = write_command(link, command, argument);

    buf_clear(&link->collected);
    wire_reply_start(&link->reply, shape, link->deprecate_eof, seq, reply_seq);
}

void link_tell(struct link *link, enum wire_command command, struct wire_span argument)
{
    write_command(link, command, argument);
}

static enum link_progress move_reply(struct link *link, struct stream *to, struct buf *into)
{
    uint8_t *data = stream_input(&link->stream);
    size_t len = wire_reply_feed(&link->reply, data, stream_input_len(&link->stream));

    if (len && to)
        stream_write(to, data, len);
    if (len && into)
        buf_add(into, data, len);
    if (len)
        stream_consume(&link->stream, len);
    if (wire_reply_done(&link->reply))
        return LINK_DONE;
    return link->stream.ended || link->reply.state == WIRE_REPLY_BROKEN ? LINK_FAILED
                                                                        : LINK_WAITING;
}

enum link_progress link_forward(struct link *link, struct stream *to)
{
    return stream_unsent(to) ? LINK_WAITING : move_reply(link, to, NULL);
}

enum link_progress link_collect(struct link *link)
{
    return move_reply(link, NULL, &link->collected);
}

enum link_progress link_discard(struct link *link)
{
    return move_reply(link, NULL, NULL);
}

const char *link_trouble(const struct link *link)
{
    if (link->reply.state == WIRE_REPLY_BROKEN)
        return "its reply breaks the protocol";
    return link->stream.error ? link->stream.error : "it closed the connection";
}

#include "common/stream.h"

#include <errno.h>
#include <event2/event.h>
#include <glib.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    KEEPALIVE_IDLE_S = 60,
    KEEPALIVE_INTERVAL_S = 10,
};

static void release(struct stream_loop *loop, struct stream_queue *q)
{
    if (q->capacity == STREAM_BLOCK && loop->spare_count < STREAM_SPARE_BLOCKS)
        loop->spare[loop->spare_count++] = q->data;
    else
        g_free(q->data);
    *q = (struct stream_queue){0};
}

void stream_loop_clear(struct stream_loop *loop)
{
    while (loop->spare_count)
        g_free(loop->spare[--loop->spare_count]);
}

/* Makes room for len more bytes. */
static void reserve(struct stream_loop *loop, struct stream_queue *q, size_t len)
{
    if (!q->data && loop->spare_count)
        *q = (struct stream_queue){loop->spare[--loop->spare_count], 0, 0, STREAM_BLOCK};
    if (q->data && q->capacity - q->tail < len && q->head) {
        memmove(q->data, q->data + q->head, q->tail - q->head);
        q->tail -= q->head;
        q->head = 0;
    }
    if (q->data && q->capacity - q->tail >= len)
        return;
    q->capacity = MAX(q->tail + len, STREAM_BLOCK);
    q->data = g_realloc(q->data, q->capacity);
}

static void drop(struct stream_loop *loop, struct stream_queue *q, size_t len)
{
    q->head += len;
    if (q->head == q->tail)
        release(loop, q);
}

static void watch(struct event *event, bool *watching, bool should)
{
    if (should != *watching)
        *watching = should ? event_add(event, NULL) == 0 : event_del(event) != 0;
}

static void update(struct stream *s)
{
    bool read = !s->ended && (s->handshaking || stream_input_len(s) < s->wanted);

    watch(s->readable, &s->reading, read);
    watch(s->writable, &s->writing,
          !s->ended && (s->tls_wants_write || (stream_unsent(s) > s->held && !s->handshaking)));
    /* The kernel cannot announce what OpenSSL has already taken from it. */
    if (read && s->ssl && SSL_pending(s->ssl))
        event_active(s->readable, EV_READ, 0);
}

void stream_fail(struct stream *s, const char *error)
{
    if (s->ended)
        return;
    s->ended = true;
    s->error = error;
    s->held = 0;
    release(s->loop, &s->out);
    update(s);
}

static size_t socket_result(struct stream *s, ssize_t result)
{
    if (result > 0)
        return (size_t)result;
    if (result == 0 || (errno != EAGAIN && errno != EINTR))
        stream_fail(s, result ? strerrordesc_np(errno) : NULL);
    return 0;
}

static size_t tls_result(struct stream *s, int result)
{
    if (result > 0)
        return (size_t)result;
    int cause = SSL_get_error(s->ssl, result);
    if (cause == SSL_ERROR_WANT_WRITE) {
        s->tls_wants_write = true;
    } else if (cause == SSL_ERROR_SSL) {
        long verified = SSL_get_verify_result(s->ssl);
        bool refused = verified != X509_V_OK && SSL_get_verify_mode(s->ssl) & SSL_VERIFY_PEER;
        const char *text = refused ? X509_verify_cert_error_string(verified)
                                   : ERR_reason_error_string(ERR_peek_error());
        stream_fail(s, text ? text : "TLS failed");
    } else if (cause != SSL_ERROR_WANT_READ) {
        stream_fail(s, NULL);
    }
    ERR_clear_error();
    return 0;
}

static size_t send_some(struct stream *s, const uint8_t *data, size_t len)
{
    if (!s->ssl)
        return socket_result(s, send(s->fd, data, len, MSG_NOSIGNAL));

    size_t sent = 0;
    ERR_clear_error(); /* libcurl shares the thread's queue */
    for (size_t part = 1; part && sent < len; sent += part)
        part = tls_result(s, SSL_write(s->ssl, data + sent, (int)MIN(len - sent, STREAM_BLOCK)));
    return sent;
}

static void flush(struct stream *s)
{
    size_t sent = send_some(s, s->out.data + s->out.head, stream_unsent(s) - s->held);

    if (!s->ended)
        drop(s->loop, &s->out, sent);
}

static void receive(struct stream *s)
{
    size_t have = stream_input_len(s);
    if (have >= s->wanted)
        return;
    size_t room = MIN(s->wanted - have, MAX(have, STREAM_BLOCK));
    if (s->in.capacity > have) /* grow only when full, so that the size doubles */
        room = MIN(room, s->in.capacity - have);
    reserve(s->loop, &s->in, room);
    uint8_t *to = s->in.data + s->in.tail;
    if (s->ssl) {
        ERR_clear_error();
        s->in.tail += tls_result(s, SSL_read(s->ssl, to, (int)MIN(room, STREAM_BLOCK)));
    } else {
        s->in.tail += socket_result(s, recv(s->fd, to, room, 0));
    }
    drop(s->loop, &s->in, 0);
}

static void handshake(struct stream *s)
{
    ERR_clear_error();
    s->handshaking = !tls_result(s, SSL_do_handshake(s->ssl));
}

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
    struct stream *s = arg;
    bool retry_tls = s->tls_wants_write || s->handshaking;
    (void)fd;

    s->tls_wants_write = false;
    if (s->handshaking && !s->ended)
        handshake(s);
    if (!s->handshaking && !s->ended && (what & EV_READ || retry_tls))
        receive(s);
    if (!s->handshaking && stream_unsent(s) > s->held && (what & EV_WRITE || retry_tls))
        flush(s);
    /* A full block is about to be consumed, as a rule, so the poll set is left alone this once. */
    if (!(what & EV_READ) || stream_input_len(s) < s->wanted || s->was_full || retry_tls)
        update(s);
    s->was_full = stream_input_len(s) >= s->wanted;
    s->notify(s->owner);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

bool stream_open(struct stream *s, struct stream_loop *loop, int fd, void (*notify)(void *owner),
                 void *owner)
{
    *s = (struct stream){
        .loop = loop, .fd = fd, .wanted = STREAM_BLOCK, .notify = notify, .owner = owner};
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    s->readable = event_new(loop->base, fd, EV_READ | EV_PERSIST, on_ready, s);
    s->writable = event_new(loop->base, fd, EV_WRITE | EV_PERSIST, on_ready, s);
    update(s);
    if (s->reading)
        return true;
    stream_close(s);
    return false;
}

void stream_close(struct stream *s)
{
    if (!s->loop)
        return;
    event_free(s->readable);
    event_free(s->writable);
    if (s->ssl && !s->ended && !s->handshaking)
        SSL_shutdown(s->ssl);
    SSL_free(s->ssl);
    close(s->fd);
    release(s->loop, &s->in);
    release(s->loop, &s->out);
    *s = (struct stream){0};
}

void stream_start_tls(struct stream *s, SSL *ssl)
{
    s->ssl = ssl;
    if (!ssl || !SSL_set_fd(ssl, s->fd)) {
        stream_fail(s, "TLS could not be started");
    } else if (stream_input_len(s) || stream_unsent(s)) {
        stream_fail(s, "bytes were sent in the clear after the request for TLS");
    } else if (!s->ended) {
        SSL_set_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                              SSL_MODE_RELEASE_BUFFERS);
        handshake(s);
        update(s);
    }
}

void stream_consume(struct stream *s, size_t len)
{
    drop(s->loop, &s->in, len);
    s->was_full &= !len;
    stream_want(s, STREAM_BLOCK);
}

void stream_want(struct stream *s, size_t len)
{
    s->wanted = len;
    update(s);
}

void stream_write(struct stream *s, const void *data, size_t len)
{
    if (s->ended || !len)
        return;
    size_t sent = stream_unsent(s) || s->handshaking || s->gated ? 0 : send_some(s, data, len);
    if (sent == len || s->ended)
        return;
    reserve(s->loop, &s->out, len - sent);
    memcpy(s->out.data + s->out.tail, (const uint8_t *)data + sent, len - sent);
    s->out.tail += len - sent;
    s->held += s->gated ? len : 0;
    update(s);
}

size_t stream_size(const struct stream *s)
{
    size_t in = MAX(s->in.capacity, s->wanted), out = s->out.capacity;

    return (in > STREAM_BLOCK ? in : 0) + (out > STREAM_BLOCK ? out : 0);
}

void stream_release(struct stream *s)
{
    s->held = 0;
    if (stream_unsent(s) && !s->handshaking)
        flush(s);
    update(s);
}

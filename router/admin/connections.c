#include "router/admin/connections.h"

#include "common/log.h"
#include "common/tls.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <glib.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>

struct connections {
    size_t limit;
    GQueue arrived; /* streams that libevent has yet to give a connection */
    struct event *adopt;
    GQueue idle, busy;

    GMutex tls_lock;
    SSL_CTX *tls;
};

/* libevent limits a request's headers and body, but not the line that gives a chunk's size, nor
 * the requests that wait behind the one being answered. It frees the connection at its next read or
 * write. */
static void limit_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *stream)
{
    if (!change->n_added || evbuffer_get_length(input) <= CONNECTIONS_MAX_UNREAD)
        return;
    if (change->orig_size <= CONNECTIONS_MAX_UNREAD)
        log_info("an admin connection is closed: more than %d bytes of its input are waiting",
                 CONNECTIONS_MAX_UNREAD);
    evutil_socket_t socket = bufferevent_getfd(stream);
    /* Without a reset, a peer that is blocked in sending would not notice. */
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    shutdown(socket, SHUT_RDWR);
}

static struct bufferevent *new_stream(struct event_base *base, void *arg)
{
    struct connections *set = arg;

    g_mutex_lock(&set->tls_lock);
    SSL *ssl = set->tls ? tls_accept(set->tls) : NULL;
    g_mutex_unlock(&set->tls_lock);

    struct bufferevent *stream =
        ssl ? bufferevent_openssl_socket_new(base, -1, ssl, BUFFEREVENT_SSL_ACCEPTING,
                                             BEV_OPT_CLOSE_ON_FREE)
            : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (stream) {
        evbuffer_add_cb(bufferevent_get_input(stream), limit_input, stream);
        bufferevent_incref(stream);
        g_queue_push_tail(&set->arrived, stream);
        event_active(set->adopt, 0, 0);
    }
    return stream;
}

static void forget(struct evhttp_connection *connection, void *arg)
{
    struct connections *set = arg;

    if (!g_queue_remove(&set->idle, connection))
        g_queue_remove(&set->busy, connection);
}

/* libevent 2.1 tells of a connection only with its first request. Until then, it shows only as the
 * argument of the stream's callbacks. */
static void adopt(evutil_socket_t fd, short what, void *arg)
{
    struct connections *set = arg;
    (void)fd, (void)what;

    for (struct bufferevent *stream; (stream = g_queue_pop_head(&set->arrived));) {
        void *connection = NULL;
        bufferevent_getcb(stream, NULL, NULL, NULL, &connection);
        evutil_socket_t socket = bufferevent_getfd(stream);
        bufferevent_decref(stream);
        if (!connection)
            continue;
        /* A reply leaves in several writes, and the last would wait for a delayed ACK. */
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        evhttp_connection_set_closecb(connection, forget, set);
        g_queue_push_tail(&set->idle, connection);
        if (set->idle.length + set->busy.length > set->limit)
            evhttp_connection_free(g_queue_pop_head(&set->idle));
    }
}

struct connections *connections_new(struct event_base *base, struct evhttp *http, size_t limit)
{
    struct connections *set = g_new0(struct connections, 1);

    set->limit = limit;
    set->adopt = event_new(base, -1, 0, adopt, set);
    g_mutex_init(&set->tls_lock);
    evhttp_set_bevcb(http, new_stream, set);
    return set;
}

void connections_free(struct connections *set)
{
    if (!set)
        return;
    adopt(-1, 0, set);
    event_free(set->adopt);
    SSL_CTX_free(set->tls);
    g_mutex_clear(&set->tls_lock);
    g_free(set);
}

void connections_set_tls(struct connections *set, SSL_CTX *context)
{
    g_mutex_lock(&set->tls_lock);
    SSL_CTX_free(set->tls);
    set->tls = context;
    g_mutex_unlock(&set->tls_lock);
}

void connections_set_busy(struct connections *set, struct evhttp_connection *connection, bool busy)
{
    if (g_queue_remove(busy ? &set->idle : &set->busy, connection))
        g_queue_push_tail(busy ? &set->busy : &set->idle, connection);
}

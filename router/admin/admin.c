#include "router/admin/admin.h"

#include "common/tls.h"
#include "router/admin/dispatch.h"

#include <errno.h>
#include <event2/listener.h>
#include <string.h>

enum {
    MAX_HEADER_BYTES = 64 << 10, /* other sites on the same host add their cookies */
    MAX_BODY_BYTES = 1 << 20,
    IDLE_SECONDS = 30,
};

_Static_assert(MAX_HEADER_BYTES + MAX_BODY_BYTES < CONNECTIONS_MAX_UNREAD, "a request must fit");

struct admin {
    struct admin_parts parts;
    struct access *access;
    struct event_base *base;
    struct evhttp *http;
    struct connections *connections;
    struct dispatch *dispatch;
    struct evconnlistener *listener; /* owned by http */
    GThread *thread;
};

static void resume_accepting(evutil_socket_t fd, short what, void *listener)
{
    (void)fd, (void)what;
    evconnlistener_enable(listener);
}

/* Out of file descriptors, the listener would stay readable and the loop would spin. */
static void pause_accepting(struct evconnlistener *listener, void *unused)
{
    (void)unused;
    log_warning("the admin listener cannot accept a connection: %s", strerror(errno));
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting,
                        listener, &(struct timeval){.tv_sec = 1}) == 0)
        evconnlistener_disable(listener);
}

static void *run_loop(void *base)
{
    event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY);
    return NULL;
}

/* TLS goes on or off only at a restart. */
static bool load_certificate(struct admin *admin, const struct settings *settings,
                             struct error *err)
{
    const struct settings_listener_tls *tls = &settings->admin.tls;

    if (!admin->parts.settings->admin.tls.certificate_file != !tls->certificate_file) {
        error_set(err, "admin.tls can be turned on or off only by a restart");
        return false;
    }
    if (!tls->certificate_file)
        return true;
    SSL_CTX *context = tls_server_context(tls->certificate_file, tls->key_file, err);
    if (context)
        connections_set_tls(admin->connections, context);
    return context;
}

static bool set_up(struct admin *admin, int socket)
{
    const struct settings *settings = admin->parts.settings;

    admin->access = access_new(settings);
    admin->base = event_base_new();
    if (!admin->base)
        return false;
    admin->listener = evconnlistener_new(admin->base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, socket);
    admin->http = evhttp_new(admin->base);
    admin->connections =
        connections_new(admin->base, admin->http, (size_t)settings->admin.max_connections);
    admin->dispatch = dispatch_new(admin->base, &admin->parts, admin->access, admin->connections);

    evhttp_set_max_headers_size(admin->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(admin->http, MAX_BODY_BYTES);
    /* So that a client that is still sending gets to read the refusal. */
    evhttp_set_flags(admin->http, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_allowed_methods(admin->http, UINT16_MAX);
    evhttp_set_timeout(admin->http, IDLE_SECONDS);
    evhttp_set_gencb(admin->http, dispatch_request, admin->dispatch);
    evhttp_bind_listener(admin->http, admin->listener);
    evconnlistener_set_error_cb(admin->listener, pause_accepting);
    return admin->dispatch;
}

struct admin *admin_start(const struct admin_parts *parts, int listener, struct error *err)
{
    const struct settings *settings = parts->settings;
    struct admin *admin = g_new0(struct admin, 1);
    char address[ADDRESS_TEXT_SIZE];

    admin->parts = *parts;
    error_set(err, "out of threads or file descriptors");
    if (set_up(admin, listener) && load_certificate(admin, settings, err))
        admin->thread = g_thread_try_new("admin", run_loop, admin->base, NULL);
    if (admin->thread)
        return admin;
    error_set(err, "cannot start the admin listener on %s: %s",
              address_format(&settings->admin.listen, address), err->text);
    admin_stop(admin);
    return NULL;
}

void admin_stop(struct admin *admin)
{
    if (!admin)
        return;
    if (admin->thread) {
        /* A loop that has not started yet would forget event_base_loopbreak(), but not this. */
        event_base_loopexit(admin->base, NULL);
        g_thread_join(admin->thread);
    }
    dispatch_free(admin->dispatch);
    if (admin->http)
        evhttp_free(admin->http);
    connections_free(admin->connections);
    if (admin->base)
        event_base_free(admin->base);
    access_free(admin->access);
    g_free(admin);
}

static void disable_listener(evutil_socket_t fd, short what, void *listener)
{
    (void)fd, (void)what;
    evconnlistener_disable(listener);
}

void admin_stop_accepting(struct admin *admin)
{
    event_base_once(admin->base, -1, EV_TIMEOUT, disable_listener, admin->listener, NULL);
}

bool admin_reload(struct admin *admin, const struct settings *settings, struct error *err)
{
    access_reload(admin->access, settings);
    return load_certificate(admin, settings, err);
}

#include "router/server/server.h"

#include "common/clock.h"
#include "common/thread_pool.h"
#include "common/tls.h"
#include "parser/wire/error_codes.h"
#include "router/cache/answers.h"
#include "router/connection/host_check.h"
#include "router/connection/machine.h"
#include "router/connection/sha2.h"
#include "router/execute/offload.h"
#include "router/history/query_ids.h"
#include "router/runtime/accelerator.h"
#include "router/worker/worker.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    ACCEPT_PAUSE_MS = 100, /* when descriptors or memory have run out */
};

#define COMPLAINT_INTERVAL (10 * US_PER_SECOND)

struct server {
    struct shared shared;
    struct query_ids *query_ids;
    int listener, stop_fd;
    int spare_fd; /* given up to tell a client that there are no more */
    GThread *acceptor;
    int64_t next_complaint;
};

static void complain(struct server *server, const char *cause)
{
    int64_t now = clock_steady_us();

    if (now < server->next_complaint)
        return;
    server->next_complaint = now + COMPLAINT_INTERVAL;
    log_warning("cannot take new connections: %s", cause);
}

static void turn_away(int fd, const char *cause)
{
    struct wire_writer w = {.out.limit = 256};
    struct error message;

    error_set(&message, "turnout: too many connections (%s)", cause);
    wire_write_error(&w, ERROR_TOO_MANY_CONNECTIONS, "", message.text);
    send(fd, w.out.data, w.out.len, MSG_NOSIGNAL);
    buf_free(&w.out);
    close(fd);
}

static void admit(struct server *server, int fd)
{
    const struct settings *settings = server->shared.parts.settings;
    struct worker *idlest = server->shared.workers[0];

    if (workers_load(&server->shared) >= (size_t)settings->clients.max_connections) {
        complain(server, "clients.max_connections is reached");
        turn_away(fd, "clients.max_connections");
        return;
    }
    for (size_t i = 1; i < server->shared.worker_count; i++)
        if (server->shared.workers[i]->load < idlest->load)
            idlest = server->shared.workers[i];
    worker_adopt(idlest, fd);
}

static int accept_one(const struct server *server)
{
    return accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

/* False if the client is still waiting, as another thread took the descriptor. */
static bool turn_away_on_spare(struct server *server, const char *cause)
{
    if (server->spare_fd >= 0)
        close(server->spare_fd);
    int fd = accept_one(server);
    if (fd >= 0)
        turn_away(fd, cause);
    server->spare_fd = eventfd(0, EFD_CLOEXEC);
    return fd >= 0;
}

static void *accept_clients(void *arg)
{
    struct server *server = arg;
    struct pollfd fds[] = {{server->stop_fd, POLLIN, 0}, {server->listener, POLLIN, 0}};

    server->spare_fd = eventfd(0, EFD_CLOEXEC);
    while (poll(fds, COUNT_OF(fds), -1) < 0 || !fds[0].revents) {
        if (server->spare_fd < 0)
            server->spare_fd = eventfd(0, EFD_CLOEXEC);
        int fd = accept_one(server);
        if (fd >= 0) {
            admit(server, fd);
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
            const char *cause = g_strerror(errno);
            complain(server, cause);
            if (!turn_away_on_spare(server, cause))
                poll(fds, 1, ACCEPT_PAUSE_MS);
        }
    }
    if (server->spare_fd >= 0)
        close(server->spare_fd);
    return NULL;
}

static bool load_certificate(struct shared *shared, const struct settings_listener_tls *tls,
                             struct error *err)
{
    if (shared->parts.settings->clients.tls.mode == SETTINGS_TLS_OFF || !tls->certificate_file ||
        !tls->key_file)
        return true;
    SSL_CTX *context = tls_server_context(tls->certificate_file, tls->key_file, err);
    if (!context)
        return false;
    g_mutex_lock(&shared->tls_lock);
    SSL_CTX_free(shared->tls); /* its connections hold references of their own */
    shared->tls = context;
    g_mutex_unlock(&shared->tls_lock);
    return true;
}

bool server_reload(struct server *server, const struct settings *settings, struct error *err)
{
    const struct settings_starrocks *starrocks = &settings->starrocks;
    struct frontend_entry entries[SETTINGS_MAX_FRONTENDS];

    for (size_t i = 0; i < starrocks->frontend_count; i++) {
        const struct settings_frontend *frontend = &starrocks->frontends[i];
        entries[i] = (struct frontend_entry){frontend->address.host,
                                             (uint16_t)frontend->address.port, frontend->drain};
    }
    bool ok = load_certificate(&server->shared, &settings->clients.tls, err) &&
              frontends_set(server->shared.frontends, entries, starrocks->frontend_count, err);
    if (ok && server->acceptor) { /* or else the frontends have just been given this account */
        frontends_set_account(server->shared.frontends, starrocks->user, starrocks->password);
        query_ids_set_account(server->query_ids, starrocks->user, starrocks->password);
    }
    return ok;
}

static struct frontends *new_frontends(const struct settings_starrocks *starrocks,
                                       struct error *err)
{
    struct frontends_config config = {
        .connection = connection_config_for(starrocks, starrocks->user, starrocks->password),
        .health_interval = starrocks->health_interval,
    };
    return frontends_new(&config, err);
}

struct server *server_start(const struct server_parts *parts, struct error *err)
{
    const struct settings *settings = parts->settings;
    struct server *server = g_new0(struct server, 1);
    struct shared *shared = &server->shared;

    shared->workers = g_new(struct worker *, (size_t)settings->workers);
    shared->parts = *parts;
    shared->greeting_id_offset = g_random_int();
    shared->probes = probe_cache_new(settings->starrocks.probe_lifetime);
    shared->answers = answers_new((struct answers_limits){(size_t)settings->cache.max_size,
                                                          (size_t)settings->cache.max_answer_size});
    g_mutex_init(&shared->registry.lock);
    g_mutex_init(&shared->tls_lock);

    server->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (server->stop_fd < 0) {
        error_set(err, "cannot start the listener: %s", g_strerror(errno));
        goto fail;
    }
    if (settings->starrocks.tls.enabled && settings->clients.tls.mode != SETTINGS_TLS_REQUIRED &&
        !(shared->sha2_key = sha2_key_new())) {
        error_set(err, "cannot make an RSA key for logins");
        goto fail;
    }
    if (!(shared->lookups = host_check_pool_new())) {
        error_set(err, "cannot start the threads that resolve accounts' domains");
        goto fail;
    }
    if (!offload_start_pools(shared, (int)settings->workers)) {
        error_set(err, "cannot start the threads that analyse large statements");
        goto fail;
    }
    shared->frontends = new_frontends(&settings->starrocks, err);
    if (!shared->frontends || !server_reload(server, settings, err))
        goto fail;
    server->query_ids =
        query_ids_start(parts->history, &frontends_config(shared->frontends)->connection);
    while (shared->worker_count < (size_t)settings->workers) {
        struct worker *worker = worker_start(shared, &machine_handler, err);
        if (!worker)
            goto fail;
        shared->workers[shared->worker_count++] = worker;
    }
    return server;

fail:
    server_stop(server, 0);
    return NULL;
}

bool server_accept(struct server *server, int listener, struct error *err)
{
    server->listener = listener;
    server->acceptor = g_thread_try_new("listener", accept_clients, server, NULL);
    if (!server->acceptor)
        error_set(err, "cannot start the listener's thread");
    return server->acceptor;
}

void server_stop_accepting(struct server *server)
{
    if (!server || !server->acceptor)
        return;
    eventfd_write(server->stop_fd, 1);
    g_thread_join(g_steal_pointer(&server->acceptor));
}

void server_stop(struct server *server, int64_t grace_us)
{
    if (!server)
        return;
    server_stop_accepting(server);
    if (server->stop_fd >= 0)
        close(server->stop_fd);

    for (size_t i = 0; i < server->shared.worker_count; i++)
        worker_drain(server->shared.workers[i], grace_us);
    for (size_t i = 0; i < server->shared.worker_count; i++)
        worker_join(server->shared.workers[i]);
    query_ids_stop(server->query_ids);
    frontends_free(server->shared.frontends); /* its threads post to the workers */
    thread_pool_free(server->shared.lookups); /* likewise */
    offload_stop(&server->shared);            /* likewise */
    for (size_t i = 0; i < server->shared.worker_count; i++)
        worker_free(server->shared.workers[i]);

    probe_cache_free(server->shared.probes);
    answers_free(server->shared.answers);
    g_mutex_clear(&server->shared.registry.lock);
    sha2_key_free(server->shared.sha2_key);
    SSL_CTX_free(server->shared.tls);
    g_mutex_clear(&server->shared.tls_lock);
    g_free(server->shared.workers);
    g_free(server);
}

const struct shared *server_shared(const struct server *server)
{
    return &server->shared;
}

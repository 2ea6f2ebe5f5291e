#include "router/worker/worker.h"

#include "backends/kylin/client.h"
#include "router/connection/client.h"

#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>

struct socket_mail {
    struct worker_mail mail;
    int fd;
};

struct drain_mail {
    struct worker_mail mail;
    int64_t grace;
};

struct ping_mail {
    struct worker_mail mail;
    GAsyncQueue *answers;
};

void worker_stop_if_drained(struct worker *worker)
{
    if (worker->draining && !g_hash_table_size(worker->clients) && !worker->flights.length)
        event_base_loopbreak(worker->loop.base);
}

void worker_forget(struct worker *worker, const uint64_t *client_id)
{
    g_hash_table_remove(worker->clients, client_id);
    worker->load--;
    worker_stop_if_drained(worker);
}

/* visit may free the client that it is given. */
static void visit_clients(struct worker *worker, void (*visit)(struct client *))
{
    GList *clients = g_hash_table_get_values(worker->clients);

    for (GList *node = clients; node; node = node->next)
        visit(node->data);
    g_list_free(clients);
}

static void on_deadline(evutil_socket_t fd, short what, void *arg)
{
    (void)fd, (void)what;
    visit_clients(arg, client_evict);
}

static void on_mail(evutil_socket_t fd, short what, void *arg)
{
    struct worker *worker = arg;
    (void)fd, (void)what;

    /* What is posted meanwhile waits its turn behind the sockets. */
    for (int left = g_async_queue_length(worker->mail); left > 0; left--) {
        struct worker_mail *mail = g_async_queue_pop(worker->mail);
        mail->deliver(worker, g_hash_table_lookup(worker->clients, &mail->client_id), mail);
        free(mail);
    }
}

void worker_post(struct worker *worker, struct worker_mail *mail)
{
    g_async_queue_push(worker->mail, mail);
    event_active(worker->mail_event, 0, 0);
}

static void deliver_socket(struct worker *worker, struct client *nobody, struct worker_mail *mail)
{
    struct client *client = client_new(worker, ((struct socket_mail *)mail)->fd);
    (void)nobody;

    if (!client) {
        worker->load--;
        return;
    }
    g_hash_table_insert(worker->clients, &client->id, client);
    client_run(client);
}

void worker_adopt(struct worker *worker, int fd)
{
    struct socket_mail *mail = malloc(sizeof *mail);

    if (!mail) {
        close(fd);
        return;
    }
    *mail = (struct socket_mail){.mail.deliver = deliver_socket, .fd = fd};
    worker->load++;
    worker_post(worker, &mail->mail);
}

static void deliver_ping(struct worker *worker, struct client *nobody, struct worker_mail *mail)
{
    GAsyncQueue *answers = ((struct ping_mail *)mail)->answers;
    (void)nobody;

    g_async_queue_push(answers, worker);
    g_async_queue_unref(answers);
}

void worker_ping(struct worker *worker, GAsyncQueue *answers)
{
    struct ping_mail *mail = g_new(struct ping_mail, 1);

    *mail = (struct ping_mail){.mail.deliver = deliver_ping, .answers = g_async_queue_ref(answers)};
    worker_post(worker, &mail->mail);
}

static void deliver_drain(struct worker *worker, struct client *nobody, struct worker_mail *mail)
{
    int64_t grace = ((struct drain_mail *)mail)->grace;
    (void)nobody;

    worker->draining = true;
    evtimer_add(worker->deadline,
                &((struct timeval){grace / US_PER_SECOND, grace % US_PER_SECOND}));
    visit_clients(worker, client_run);
    worker_stop_if_drained(worker);
}

void worker_drain(struct worker *worker, int64_t grace)
{
    struct drain_mail *mail = g_new(struct drain_mail, 1);

    *mail = (struct drain_mail){.mail.deliver = deliver_drain, .grace = grace};
    worker_post(worker, &mail->mail);
}

static void *run(void *arg)
{
    struct worker *worker = arg;

    event_base_loop(worker->loop.base, EVLOOP_NO_EXIT_ON_EMPTY);
    kylin_client_free(worker->kylin);
    worker->kylin = NULL;
    return NULL;
}

struct worker *worker_start(struct shared *shared, struct error *err)
{
    struct worker *worker = g_new0(struct worker, 1);
    struct event_base *base = worker->loop.base = event_base_new();

    worker->shared = shared;
    worker->clients = g_hash_table_new(g_int64_hash, g_int64_equal);
    worker->mail = g_async_queue_new_full(free);
    worker->plans = plan_cache_new((size_t)shared->parts.settings->cache.shapes_size);
    if (!base)
        goto fail;
    worker->mail_event = event_new(base, -1, 0, on_mail, worker);
    worker->deadline = evtimer_new(base, on_deadline, worker);
    if (shared->parts.kylin)
        worker->kylin = kylin_client_new(shared->parts.kylin, base);
    if (!worker->mail_event || !worker->deadline || (shared->parts.kylin && !worker->kylin))
        goto fail;
    worker->thread = g_thread_try_new("worker", run, worker, NULL);
    if (worker->thread)
        return worker;

fail:
    error_set(err, "cannot start a worker: out of memory, threads or file descriptors");
    worker_free(worker);
    return NULL;
}

void worker_join(struct worker *worker)
{
    g_thread_join(worker->thread);
}

void worker_free(struct worker *worker)
{
    kylin_client_free(worker->kylin);
    if (worker->mail_event)
        event_free(worker->mail_event);
    if (worker->deadline)
        event_free(worker->deadline);
    if (worker->loop.base)
        event_base_free(worker->loop.base);
    stream_loop_clear(&worker->loop);
    plan_cache_free(worker->plans);
    g_async_queue_unref(worker->mail);
    g_hash_table_destroy(worker->clients);
    g_free(worker);
}

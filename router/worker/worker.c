#include "router/worker/worker.h"

#include "backends/kylin/client.h"
#include "common/clock.h"
#include "policy/planner/plan.h"

#include <event2/event.h>

enum {
    PLANS_SHARE = 4, /* the workers' caches together take at most this fraction of the budget */
};

struct own_mail {
    struct worker_mail mail;
    int fd;
    int64_t grace;
    GAsyncQueue *answers;
};

void worker_stop_if_drained(struct worker *worker)
{
    if (worker->draining && !g_hash_table_size(worker->clients) && !worker->flights.length)
        event_base_loopbreak(worker->loop.base);
}

void worker_remember(struct worker *worker, uint64_t *client_id, void *client)
{
    g_hash_table_insert(worker->clients, client_id, client);
}

void worker_forget(struct worker *worker, const uint64_t *client_id)
{
    g_hash_table_remove(worker->clients, client_id);
    worker->load--;
    worker_stop_if_drained(worker);
}

/* visit may free the client that it is given. */
static void visit_clients(struct worker *worker, void (*visit)(void *client))
{
    GList *clients = g_hash_table_get_values(worker->clients);

    for (GList *node = clients; node; node = node->next)
        visit(node->data);
    g_list_free(clients);
}

static void on_deadline(evutil_socket_t fd, short what, void *arg)
{
    struct worker *worker = arg;
    (void)fd, (void)what;

    visit_clients(worker, worker->handler->evict);
}

static void on_mail(evutil_socket_t fd, short what, void *arg)
{
    struct worker *worker = arg;
    (void)fd, (void)what;

    /* What is posted meanwhile waits its turn behind the sockets. */
    for (int left = g_async_queue_length(worker->mail); left > 0; left--) {
        struct worker_mail *mail = g_async_queue_pop(worker->mail);
        void *client = g_hash_table_lookup(worker->clients, &mail->client_id);
        if (mail->deliver)
            mail->deliver(mail->client_id ? client : worker, mail);
        if (client)
            worker->handler->run(client);
        g_free(mail);
    }
}

void worker_post(struct worker *worker, struct worker_mail *mail)
{
    g_async_queue_push(worker->mail, mail);
    event_active(worker->mail_event, 0, 0);
}

static void post_own(struct worker *worker, struct own_mail mail)
{
    worker_post(worker, g_memdup2(&mail, sizeof mail));
}

static void deliver_socket(void *addressee, struct worker_mail *mail)
{
    struct worker *worker = addressee;

    if (!worker->handler->accept(worker, ((struct own_mail *)mail)->fd))
        worker->load--;
}

void worker_adopt(struct worker *worker, int fd)
{
    worker->load++;
    post_own(worker, (struct own_mail){.mail.deliver = deliver_socket, .fd = fd});
}

static void deliver_ping(void *worker, struct worker_mail *mail)
{
    GAsyncQueue *answers = ((struct own_mail *)mail)->answers;

    g_async_queue_push(answers, worker);
    g_async_queue_unref(answers);
}

static struct plan_cache *new_plans(const struct settings *settings)
{
    int64_t share = settings->memory.max_size / PLANS_SHARE / settings->workers;

    return plan_cache_new((size_t)MIN(settings->cache.shapes_size, share));
}

void worker_charge_plans(struct worker *worker)
{
    memory_charge_set(&worker->plans_memory, plan_cache_stats(worker->plans).bytes);
}

static void deliver_shrink(void *addressee, struct worker_mail *mail)
{
    struct worker *worker = addressee;
    (void)mail;

    worker->asked_to_shrink = false;
    if (!worker->plans_memory.bytes || !memory_budget_excess(worker->shared->parts.memory))
        return;
    plan_cache_free(worker->plans);
    worker->plans = new_plans(worker->shared->parts.settings);
    worker_charge_plans(worker);
}

void worker_shrink(struct worker *worker)
{
    if (!atomic_exchange(&worker->asked_to_shrink, true))
        post_own(worker, (struct own_mail){.mail.deliver = deliver_shrink});
}

static void deliver_drain(void *addressee, struct worker_mail *mail)
{
    struct worker *worker = addressee;
    int64_t grace = ((struct own_mail *)mail)->grace;

    worker->draining = true;
    evtimer_add(worker->deadline,
                &((struct timeval){grace / US_PER_SECOND, grace % US_PER_SECOND}));
    visit_clients(worker, worker->handler->run);
    worker_stop_if_drained(worker);
}

void worker_drain(struct worker *worker, int64_t grace)
{
    post_own(worker, (struct own_mail){.mail.deliver = deliver_drain, .grace = grace});
}

static void *run(void *arg)
{
    struct worker *worker = arg;

    event_base_loop(worker->loop.base, EVLOOP_NO_EXIT_ON_EMPTY);
    kylin_client_free(worker->kylin);
    worker->kylin = NULL;
    return NULL;
}

struct worker *worker_start(struct shared *shared, const struct worker_handler *handler,
                            struct error *err)
{
    struct worker *worker = g_new0(struct worker, 1);
    struct event_base *base = worker->loop.base = event_base_new();

    worker->shared = shared;
    worker->handler = handler;
    worker->clients = g_hash_table_new(g_int64_hash, g_int64_equal);
    worker->mail = g_async_queue_new_full(g_free);
    worker->plans = new_plans(shared->parts.settings);
    worker->plans_memory = memory_charge_for_cache(shared->parts.memory);
    if (!base)
        goto fail;
    worker->mail_event = event_new(base, -1, 0, on_mail, worker);
    worker->deadline = evtimer_new(base, on_deadline, worker);
    if (shared->parts.kylin)
        worker->kylin = kylin_client_new(shared->parts.kylin, base);
    worker->thread = g_thread_try_new("worker", run, worker, NULL);
    if (worker->thread)
        return worker;

fail:
    error_set(err, "cannot start a worker: out of threads or file descriptors");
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
    memory_charge_close(&worker->plans_memory);
    g_async_queue_unref(worker->mail);
    g_hash_table_destroy(worker->clients);
    g_free(worker);
}

size_t workers_load(const struct shared *shared)
{
    size_t count = 0;

    for (size_t i = 0; i < shared->worker_count; i++)
        count += shared->workers[i]->load;
    return count;
}

void workers_sync(const struct shared *shared, int64_t timeout_us)
{
    int64_t deadline = clock_steady_us() + timeout_us;
    GAsyncQueue *answers = g_async_queue_new();

    for (size_t i = 0; i < shared->worker_count; i++)
        post_own(shared->workers[i], (struct own_mail){.mail.deliver = deliver_ping,
                                                       .answers = g_async_queue_ref(answers)});
    for (size_t i = 0; i < shared->worker_count; i++) {
        int64_t left = deadline - clock_steady_us();
        if (left <= 0 || !g_async_queue_timeout_pop(answers, (uint64_t)left))
            break;
    }
    g_async_queue_unref(answers);
}

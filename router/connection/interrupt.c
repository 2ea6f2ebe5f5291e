#include "router/connection/interrupt.h"

#include "router/connection/client.h"

#include <string.h>

#define PATIENCE (20 * US_PER_SECOND)

struct outcome {
    enum interrupt_result result;
    struct error trouble;
};

/* Mail to the statement's worker; and once StarRocks has answered, to that worker again. */
struct request {
    struct worker_mail mail;
    struct worker *worker;
    char query_id[HISTORY_QUERY_ID_SIZE];
    GAsyncQueue *outcomes; /* a reference, since the requester may have given up */
};

static void answer(struct request *request, enum interrupt_result result, const char *trouble)
{
    struct outcome *outcome = g_new(struct outcome, 1);

    outcome->result = result;
    error_set(&outcome->trouble, "%s", trouble ? trouble : "");
    g_async_queue_push(request->outcomes, outcome);
    g_async_queue_unref(request->outcomes);
}

static void deliver_receipt(void *client, struct worker_mail *mail)
{
    struct channel *ch = client;
    (void)mail;

    if (ch)
        ch->kills--;
}

static void on_killed(void *arg, const char *trouble)
{
    struct request *request = arg;

    answer(request, trouble ? INTERRUPT_FAILED : INTERRUPT_DONE, trouble);
    request->mail.deliver = deliver_receipt;
    worker_post(request->worker, &request->mail);
}

static void deliver(void *client, struct worker_mail *mail)
{
    struct request *request = (struct request *)mail;
    struct client *c = client;

    if (!c || !c->recording.announced || strcmp(c->recording.query_id, request->query_id) != 0) {
        answer(request, INTERRUPT_NOT_RUNNING, NULL);
        return;
    }
    /* Also when StarRocks has it, or a split would take the failure for a cue to fall back. */
    c->channel.command.route.facts.cancelled = true;
    if (c->channel.command.relayed) {
        c->channel.kills++;
        frontend_kill(c->channel.link.frontend, c->channel.link.connection_id, true, on_killed,
                      g_memdup2(request, sizeof *request));
    } else {
        answer(request, INTERRUPT_DONE, NULL);
    }
}

static void post(void *worker, uint64_t connection_id, void *model)
{
    struct request *request = g_memdup2(model, sizeof *request);

    request->mail = (struct worker_mail){connection_id, deliver};
    request->worker = worker;
    g_async_queue_ref(request->outcomes);
    worker_post(worker, &request->mail);
}

enum interrupt_result interrupt_statement(struct history *history, const char *query_id,
                                          struct error *err)
{
    g_autoptr(GAsyncQueue) outcomes = g_async_queue_new_full(g_free);
    struct request request = {.outcomes = outcomes};

    g_strlcpy(request.query_id, query_id, sizeof request.query_id);
    if (!running_visit(history, query_id, post, &request))
        return INTERRUPT_NOT_RUNNING;
    g_autofree struct outcome *outcome = g_async_queue_timeout_pop(outcomes, PATIENCE);
    error_set(err, "%s", outcome ? outcome->trouble.text : "StarRocks did not answer in time");
    return outcome ? outcome->result : INTERRUPT_FAILED;
}

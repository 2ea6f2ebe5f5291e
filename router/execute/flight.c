#include "router/execute/flight.h"

#include "router/worker/worker.h"

struct flight {
    struct worker *worker;
    struct answer *answer;
    struct kylin_query *query;
    GList link;
};

static void end(struct flight *flight)
{
    g_queue_unlink(&flight->worker->flights, &flight->link);
    worker_stop_if_drained(flight->worker);
    answer_unref(flight->answer);
    g_free(flight);
}

static void on_result(const struct kylin_result *result, void *arg)
{
    struct flight *flight = arg;

    answers_finish(flight->worker->shared->answers, flight->answer, result);
    end(flight);
}

void flight_start(struct worker *worker, struct answer *answer, const struct kylin_request *request)
{
    struct flight *flight = g_new(struct flight, 1);
    struct kylin_result failure = {0};

    *flight = (struct flight){worker, answer_ref(answer), NULL, {.data = flight}};
    g_queue_push_tail_link(&worker->flights, &flight->link);
    flight->query = kylin_query_start(worker->kylin, request, on_result, flight, &failure.verdict);
    if (!flight->query)
        on_result(&failure, flight);
}

/* The mail names no flight, as that may have ended by the time it arrives. */
static void cancel_abandoned(void *addressee, struct worker_mail *mail)
{
    struct worker *worker = addressee;
    (void)mail;

    for (GList *link = worker->flights.head, *next; link; link = next) {
        struct flight *flight = link->data;
        next = link->next;
        if (answer_is_abandoned(flight->answer)) {
            kylin_query_cancel(flight->query);
            end(flight);
        }
    }
}

void flight_leave(struct answers *cache, struct answer *answer, struct answer_waiter *waiter)
{
    if (!answers_leave(cache, answer, waiter))
        return;
    struct worker_mail *mail = g_new(struct worker_mail, 1);
    *mail = (struct worker_mail){.deliver = cancel_abandoned};
    worker_post(answer_requester(answer), mail);
}

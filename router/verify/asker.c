#include "router/verify/asker.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <string.h>

struct asker {
    struct event_base *base;
    struct event *tick; /* wakes the loop, to look at stop */
    struct kylin_client *client;
    const atomic_bool *stop;

    const struct kylin_request *request;
    struct asker_reply *reply; /* NULL once it has come */
};

static void on_tick(evutil_socket_t fd, short what, void *arg)
{
    (void)fd, (void)what, (void)arg;
}

struct asker *asker_new(struct kylin_cluster *cluster, const atomic_bool *stop)
{
    static const struct timeval interval = {.tv_usec = 100000};
    struct asker *asker = g_new0(struct asker, 1);

    asker->stop = stop;
    asker->base = event_base_new();
    if (asker->base) {
        asker->tick = event_new(asker->base, -1, EV_PERSIST, on_tick, NULL);
        asker->client = kylin_client_new(cluster, asker->base);
    }
    if (asker->tick && asker->client && event_add(asker->tick, &interval) == 0)
        return asker;
    asker_free(asker);
    return NULL;
}

void asker_free(struct asker *asker)
{
    if (!asker)
        return;
    kylin_client_free(asker->client);
    g_clear_pointer(&asker->tick, event_free);
    g_clear_pointer(&asker->base, event_base_free);
    g_free(asker);
}

static void on_result(const struct kylin_result *result, void *arg)
{
    struct asker *asker = arg;
    struct asker_reply *reply = g_steal_pointer(&asker->reply);

    reply->verdict = result->verdict;
    if (result->verdict.reason != REASON_COVERED)
        return;
    struct wire_span packets = {evbuffer_pullup(result->rows, -1),
                                evbuffer_get_length(result->rows)};
    if (!packets.len)
        packets = wire_span_text("");
    reply->grid = packets.data ? grid_from_packets(asker->request->columns,
                                                   asker->request->column_count, packets, false)
                               : NULL;
    if (!reply->grid) {
        verdict_miss(&reply->verdict, REASON_KYLIN_REPLY_TOO_LARGE, "Kylin's rows are too large");
        return;
    }
    for (size_t i = 0; i < result->realization_count; i++) {
        struct plan_realization used = result->realizations[i];
        used.model_uuid = g_string_chunk_insert(reply->grid->text, used.model_uuid);
        g_array_append_val(reply->realizations, used);
    }
}

bool asker_ask(struct asker *asker, const struct kylin_request *request, struct asker_reply *reply)
{
    *reply = (struct asker_reply){.realizations =
                                      g_array_new(false, false, sizeof(struct plan_realization))};
    struct kylin_query *query =
        kylin_query_start(asker->client, request, on_result, asker, &reply->verdict);

    asker->request = request;
    asker->reply = query ? reply : NULL;
    while (asker->reply && !(asker->stop && *asker->stop) &&
           event_base_loop(asker->base, EVLOOP_ONCE) == 0)
        continue;
    if (g_steal_pointer(&asker->reply)) {
        kylin_query_cancel(query);
        verdict_miss(&reply->verdict, REASON_CANCELLED, "turnout is stopping");
    }
    asker->request = NULL;
    /* The loop runs only in here, and Kylin must hear of a query that was given up on. */
    for (int i = 0; reply->verdict.reason == REASON_KYLIN_TIMEOUT && i < 5; i++)
        event_base_loop(asker->base, EVLOOP_ONCE);
    return reply->grid != NULL;
}

void asker_reply_clear(struct asker_reply *reply)
{
    g_clear_pointer(&reply->grid, grid_free);
    g_clear_pointer(&reply->realizations, g_array_unref);
}

bool asker_reply_reads(const struct asker_reply *reply, const struct catalog_model *model,
                       int64_t index)
{
    for (size_t i = 0; i < reply->realizations->len; i++) {
        struct plan_realization used =
            g_array_index(reply->realizations, struct plan_realization, i);
        if (used.index == index && strcmp(used.model_uuid, model->uuid) == 0)
            return true;
    }
    return false;
}

#include "router/verify/sync_client.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <string.h>

struct sync_client {
    struct event_base *base;
    struct event *tick; /* wakes the loop, to look at stop */
    struct kylin_client *client;
    const atomic_bool *stop;

    const struct kylin_request *request;
    struct sync_reply *reply; /* NULL once it has come */
};

static void on_tick(evutil_socket_t fd, short what, void *arg)
{
    (void)fd, (void)what, (void)arg;
}

struct sync_client *sync_client_new(struct kylin_cluster *cluster, const atomic_bool *stop)
{
    static const struct timeval interval = {.tv_usec = 100000};
    struct sync_client *sync_client = g_new0(struct sync_client, 1);

    sync_client->stop = stop;
    sync_client->base = event_base_new();
    if (sync_client->base) {
        sync_client->tick = event_new(sync_client->base, -1, EV_PERSIST, on_tick, NULL);
        sync_client->client = kylin_client_new(cluster, sync_client->base);
    }
    if (sync_client->base && event_add(sync_client->tick, &interval) == 0)
        return sync_client;
    sync_client_free(sync_client);
    return NULL;
}

void sync_client_free(struct sync_client *sync_client)
{
    if (!sync_client)
        return;
    kylin_client_free(sync_client->client);
    g_clear_pointer(&sync_client->tick, event_free);
    g_clear_pointer(&sync_client->base, event_base_free);
    g_free(sync_client);
}

static void on_result(const struct kylin_result *result, void *arg)
{
    struct sync_client *sync_client = arg;
    struct sync_reply *reply = g_steal_pointer(&sync_client->reply);

    reply->verdict = result->verdict;
    if (result->verdict.reason != REASON_COVERED)
        return;
    struct wire_span packets = {evbuffer_pullup(result->rows, -1),
                                evbuffer_get_length(result->rows)};
    if (!packets.len)
        packets = wire_span_text("");
    reply->grid = packets.data
                      ? grid_from_packets(sync_client->request->columns,
                                          sync_client->request->column_count, packets, false)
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

bool sync_client_query(struct sync_client *sync_client, const struct kylin_request *request,
                       struct sync_reply *reply)
{
    *reply = (struct sync_reply){.realizations =
                                     g_array_new(false, false, sizeof(struct plan_realization))};
    struct kylin_query *query =
        kylin_query_start(sync_client->client, request, on_result, sync_client, &reply->verdict);

    sync_client->request = request;
    sync_client->reply = query ? reply : NULL;
    while (sync_client->reply && !(sync_client->stop && *sync_client->stop) &&
           event_base_loop(sync_client->base, EVLOOP_ONCE) == 0)
        continue;
    if (g_steal_pointer(&sync_client->reply)) {
        kylin_query_cancel(query);
        verdict_miss(&reply->verdict, REASON_CANCELLED, "turnout is stopping");
    }
    sync_client->request = NULL;
    /* The loop runs only in here, and Kylin must hear of a query that was given up on. */
    for (int i = 0; reply->verdict.reason == REASON_KYLIN_TIMEOUT && i < 5; i++)
        event_base_loop(sync_client->base, EVLOOP_ONCE);
    return reply->grid != NULL;
}

void sync_reply_clear(struct sync_reply *reply)
{
    g_clear_pointer(&reply->grid, grid_free);
    g_clear_pointer(&reply->realizations, g_array_unref);
}

bool sync_reply_reads(const struct sync_reply *reply, const struct catalog_model *model,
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

#include "backends/kylin/client.h"

#include "backends/kylin/http.h"
#include "backends/kylin/reply.h"
#include "backends/kylin/segment_list.h"
#include "backends/kylin/segment_proof.h"
#include "common/clock.h"

#include <event2/event.h>
#include <glib.h>
#include <jansson.h>

#define STOP_TIMEOUT (10 * US_PER_SECOND)
#define SHUTDOWN_TIMEOUT US_PER_SECOND

enum {
    MAX_STOPPING = 256, /* past this, Kylin's own time limit ends an abandoned query */
    MAX_IDLE_CONNECTIONS = 64,
    SPARE_SEGMENTS = 1000, /* that the one page of them has room for, besides the known ones */
    MAX_SENDS = 3,         /* of one query, for the sake of its segment_proof */
    HTTP_OK = 200,
    HTTP_BAD_GATEWAY = 502,
};

struct kylin_client {
    struct kylin_cluster *cluster;
    struct event_base *base;
    CURLM *multi;
    struct event *timer;
    GHashTable *watches; /* a socket to its event */
    GQueue running, stopping;
};

/* Once abandoned, a query lives on as the request that stops it. */
struct kylin_query {
    struct kylin_client *client;
    GList link;
    GQueue *queue;
    struct kylin_lease lease;
    CURL *easy;
    char failure[CURL_ERROR_SIZE];
    char *id; /* both its queryId and its stopId */
    char *body;
    int64_t timeout, deadline;
    int attempts, replies;
    struct kylin_request request; /* for another reply; only its columns and account last */
    struct kylin_reply *reply;
    struct kylin_result result;
    bool pinned;
    struct segment_proof *proof;
    struct kylin_segment_list *segment_list; /* while the segments are being listed */
    kylin_query_done *done;
    void *arg;
};

static void move_to(struct kylin_query *q, GQueue *queue)
{
    if (q->queue)
        g_queue_unlink(q->queue, &q->link);
    q->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &q->link);
}

static void free_query(struct kylin_query *q)
{
    move_to(q, NULL);
    if (q->easy)
        curl_multi_remove_handle(q->client->multi, q->easy);
    curl_easy_cleanup(q->easy);
    kylin_lease_release(&q->lease);
    kylin_reply_free(q->reply);
    kylin_segment_list_free(q->segment_list);
    segment_proof_free(q->proof);
    g_free((void *)q->request.columns);
    g_free(q->body);
    g_free(q->id);
    g_free(q);
}

static size_t receive(char *bytes, size_t size, size_t count, void *arg)
{
    struct kylin_query *q = arg;
    bool wanted = q->segment_list ? kylin_segment_list_feed(q->segment_list, bytes, size * count)
                                  : !q->reply || kylin_reply_feed(q->reply, bytes, size * count);
    return wanted ? size * count : 0;
}

static bool send_request(struct kylin_query *q, struct kylin_get get)
{
    if (!kylin_lease_may_log_in(&q->lease) ||
        !kylin_http_prepare(q->easy, &q->lease, &get, q->failure))
        return false;
    curl_easy_setopt(q->easy, CURLOPT_PRIVATE, q);
    curl_easy_setopt(q->easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(q->easy, CURLOPT_WRITEDATA, q);
    return curl_multi_add_handle(q->client->multi, q->easy) == CURLM_OK;
}

static int64_t time_left(const struct kylin_query *q)
{
    return MAX(q->deadline - clock_steady_us(), US_PER_MS);
}

static bool list_segments(struct kylin_query *q, const struct catalog_model *model)
{
    g_autofree char *route =
        kylin_path("/models/%s/segments?project=%s", model->uuid, model->project->name);
    g_autofree char *path = g_strdup_printf("%s&page_offset=0&page_size=%zu", route,
                                            model->segment_count + SPARE_SEGMENTS);

    q->segment_list = kylin_segment_list_new(model);
    return send_request(q, (struct kylin_get){path, .api = KYLIN_API_WEB, .timeout = time_left(q)});
}

static bool send_query(struct kylin_query *q)
{
    if (q->proof)
        segment_proof_sending(q->proof);
    if (q->replies) { /* the old reply keeps the request's account alive until the new one has it */
        struct kylin_reply *old = q->reply;
        q->reply = kylin_reply_new(&q->request, q->lease.settings->config.max_result_bytes);
        kylin_reply_free(old);
    }
    return send_request(q, (struct kylin_get){"/query", .api = KYLIN_API_QUERY,
                                              .timeout = time_left(q), .body = q->body});
}

/* Needs a lease. */
static bool begin(struct kylin_query *q)
{
    q->attempts++;
    g_clear_pointer(&q->segment_list, kylin_segment_list_free);
    if (q->proof)
        segment_proof_restart(q->proof);

    const struct catalog_model *model = q->proof ? segment_proof_next(q->proof) : NULL;
    return model ? list_segments(q, model) : send_query(q);
}

/* Kylin does not notice a closed connection, so it has to be told. */
static void abandon(struct kylin_query *q)
{
    struct kylin_client *client = q->client;
    g_autofree char *path = g_strconcat("/query/", q->id, NULL);
    struct kylin_get stop = {path, .api = KYLIN_API_QUERY, .timeout = STOP_TIMEOUT,
                             .method = "DELETE"};

    curl_multi_remove_handle(client->multi, q->easy);
    kylin_lease_idle(&q->lease);
    g_clear_pointer(&q->reply, kylin_reply_free);
    move_to(q, &client->stopping);
    if (q->segment_list || client->stopping.length > MAX_STOPPING || !send_request(q, stop))
        free_query(q);
}

/* A query that never left can go to another node. */
static bool try_another_node(struct kylin_query *q, CURLcode code)
{
    struct kylin_lease next;
    struct error why;

    kylin_http_describe(&q->lease, code, q->failure, &why);
    kylin_node_down(&q->lease, why.text);
    kylin_lease_idle(&q->lease);
    if (q->pinned || q->attempts >= KYLIN_MAX_NODES || clock_steady_us() >= q->deadline ||
        !kylin_lease_take(q->client->cluster, NULL, true, &next, &why))
        return false;
    kylin_lease_release(&q->lease);
    q->lease = next;
    return begin(q);
}

/* Overrules the reply's own verdict where the transfer says more. */
static void check_transfer(struct kylin_query *q, CURLcode code, long status, bool sent,
                           struct verdict *v)
{
    struct error why;

    if (kylin_http_rejected(&q->lease, status, kylin_reply_message(q->reply), &why)) {
        verdict_miss(v, REASON_KYLIN_UNAVAILABLE, "%s", why.text);
    } else if (code == CURLE_OPERATION_TIMEDOUT && sent) {
        verdict_miss(v, REASON_KYLIN_TIMEOUT, "Kylin at %s did not answer within %g s",
                     q->lease.url, (double)q->timeout / US_PER_SECOND);
    } else if (status == 0) {
        kylin_http_describe(&q->lease, code, q->failure, &why);
        verdict_miss(v, REASON_KYLIN_UNAVAILABLE, "%s", why.text);
    } else if (status != HTTP_OK && v->reason != REASON_KYLIN_ERROR) {
        verdict_miss(v, status >= HTTP_BAD_GATEWAY ? REASON_KYLIN_UNAVAILABLE : REASON_KYLIN_ERROR,
                     "Kylin at %s answered with HTTP %ld", q->lease.url, status);
    } else if (code != CURLE_OK && code != CURLE_WRITE_ERROR) {
        verdict_miss(v, REASON_KYLIN_BAD_REPLY, "Kylin's reply broke off: %s",
                     *q->failure ? q->failure : curl_easy_strerror(code));
    }
}

/* Gives q->result the verdict on the request that has ended. */
static void take_response(struct kylin_query *q, CURLcode code, long status, bool sent)
{
    struct verdict *verdict = &q->result.verdict;

    if (q->segment_list) {
        kylin_segment_list_finish(q->segment_list, verdict);
        g_clear_pointer(&q->segment_list, kylin_segment_list_free);
        check_transfer(q, code, status, sent, verdict);
        segment_proof_listed(q->proof, verdict->reason == REASON_COVERED);
        return;
    }
    kylin_reply_finish(q->reply, &q->result);
    q->replies++;
    if (sent && !q->result.query_id[0])
        g_strlcpy(q->result.query_id, q->id, sizeof q->result.query_id);
    check_transfer(q, code, status, sent, verdict);
    if (q->proof && verdict->reason == REASON_COVERED)
        segment_proof_replied(q->proof, &q->result);
}

/* Whether another request is now under way. Otherwise q->result is final. */
static bool send_next_request(struct kylin_query *q)
{
    struct verdict *verdict = &q->result.verdict;

    if (verdict->reason != REASON_COVERED || !q->proof)
        return false;
    const struct catalog_model *model = segment_proof_next(q->proof);
    if (!model && segment_proof_holds(q->proof))
        return false;
    if (!model && q->replies == MAX_SENDS)
        return verdict_miss(verdict, REASON_SEGMENTS_CHANGED,
                            "Kylin's replies do not show which segments they were read from");
    return (model ? list_segments(q, model) : send_query(q)) ||
           verdict_miss(verdict, REASON_KYLIN_UNAVAILABLE,
                        "the next request to Kylin could not be made");
}

static void on_done(struct kylin_query *q, CURLcode code)
{
    struct kylin_result *result = &q->result;
    long status = 0, request_size = 0;

    curl_easy_getinfo(q->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(q->easy, CURLINFO_REQUEST_SIZE, &request_size);
    if (q->queue == &q->client->stopping) {
        kylin_http_rejected(&q->lease, status, "", &result->verdict.detail);
        free_query(q);
        return;
    }
    /* libcurl may have sent it on a stale connection before it failed to make a new one. */
    bool sent = request_size > 0 && code != CURLE_COULDNT_CONNECT;
    /* With no status, Kylin may still be working. */
    bool running = sent && status == 0 && !q->segment_list;
    if (code != CURLE_OK && !sent && !q->replies && try_another_node(q, code))
        return;
    take_response(q, code, status, sent);
    if (send_next_request(q))
        return;

    if (result->verdict.reason == REASON_KYLIN_UNAVAILABLE ||
        result->verdict.reason == REASON_KYLIN_TIMEOUT)
        kylin_cluster_wake(q->client->cluster);
    if (result->verdict.reason != REASON_COVERED)
        result->rows = NULL;

    kylin_lease_idle(&q->lease);
    q->done(result, q->arg);
    if (running)
        abandon(q);
    else
        free_query(q);
}

static void finish_transfers(struct kylin_client *client)
{
    const CURLMsg *message;
    int left;

    while ((message = curl_multi_info_read(client->multi, &left))) {
        CURLcode code = message->data.result;
        char *owner;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        curl_multi_remove_handle(client->multi, message->easy_handle);
        on_done((struct kylin_query *)owner, code);
    }
}

/* The timer comes here too: its socket, -1, is CURL_SOCKET_TIMEOUT. */
static void on_event(evutil_socket_t socket, short events, void *arg)
{
    struct kylin_client *client = arg;
    int ready =
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0);
    int running;

    curl_multi_socket_action(client->multi, socket, ready, &running);
    finish_transfers(client);
}

/* If a socket cannot be watched, its transfer times out; an error would end all the others. */
static int watch(CURL *easy, curl_socket_t socket, int what, void *arg, void *unused)
{
    struct kylin_client *client = arg;
    int events = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
    (void)easy;
    (void)unused;

    g_hash_table_remove(client->watches, &socket);
    if (events) {
        struct event *event =
            event_new(client->base, socket, (short)(events | EV_PERSIST), on_event, client);
        g_hash_table_insert(client->watches, g_memdup2(&socket, sizeof socket), event);
        event_add(event, NULL);
    }
    return 0;
}

static int set_timer(CURLM *multi, long millis, void *arg)
{
    struct kylin_client *client = arg;
    (void)multi;

    if (millis < 0)
        return event_del(client->timer);
    return event_add(client->timer, &(struct timeval){millis / 1000, millis % 1000 * 1000});
}

struct kylin_client *kylin_client_new(struct kylin_cluster *cluster, struct event_base *base)
{
    struct kylin_client *client = g_new0(struct kylin_client, 1);

    client->cluster = cluster;
    client->base = base;
    client->watches =
        g_hash_table_new_full(g_int_hash, g_int_equal, g_free, (GDestroyNotify)event_free);
    client->timer = evtimer_new(base, on_event, client);
    client->multi = curl_multi_init();
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)MAX_IDLE_CONNECTIONS);
    return client;
}

/* Blocks until every transfer has ended, or for a while, without the loop. */
static void drain(struct kylin_client *client)
{
    int64_t deadline = clock_steady_us() + SHUTDOWN_TIMEOUT;
    int running;

    while (curl_multi_perform(client->multi, &running) == CURLM_OK && running > 0 &&
           clock_steady_us() < deadline)
        curl_multi_poll(client->multi, NULL, 0, 50, NULL);
    finish_transfers(client);
}

void kylin_client_free(struct kylin_client *client)
{
    if (!client)
        return;
    for (GList *link; (link = g_queue_pop_head_link(&client->running));) {
        struct kylin_query *q = link->data;
        q->queue = NULL;
        abandon(q);
    }
    if (client->stopping.length > 0)
        drain(client);
    for (GList *link; (link = g_queue_pop_head_link(&client->stopping));) {
        struct kylin_query *q = link->data;
        q->queue = NULL;
        free_query(q);
    }
    curl_multi_cleanup(client->multi);
    g_hash_table_destroy(client->watches);
    event_free(client->timer);
    g_free(client);
}

/* NULL if the SQL is not UTF-8. Kylin's result cache is bypassed: if segments change during a
 * query, it files the old rows as current, and repeats them until the next change. */
static char *write_body(const struct kylin_request *request, const char *id)
{
    json_auto_t *json = json_pack(
        "{ss ss ss ss sb sb sb s{ss}}", "project", request->project, "sql", request->sql, "queryId",
        id, "stopId", id, "forced_to_index", true, "forcedToPushDown", false, "partialMatchIndex",
        false, "backdoorToggles", "DEBUG_TOGGLE_DISABLE_QUERY_CACHE", "true");
    return json_dumps(json, JSON_COMPACT);
}

struct kylin_query *kylin_query_start(struct kylin_client *client,
                                      const struct kylin_request *request, kylin_query_done *done,
                                      void *arg, struct verdict *verdict)
{
    struct kylin_query *q = g_new0(struct kylin_query, 1);
    struct verdict why = {REASON_KYLIN_UNAVAILABLE, {"the request to Kylin could not be made"}};

    q->client = client;
    q->link.data = q;
    if (!kylin_lease_take(client->cluster, request->node, true, &q->lease, &why.detail))
        goto fail;

    const struct kylin_config *config = &q->lease.settings->config;
    q->done = done;
    q->arg = arg;
    q->pinned = request->node != NULL;
    q->request = *request;
    q->request.columns =
        g_memdup2(request->columns, request->column_count * sizeof *request->columns);
    q->proof = request->catalog ? segment_proof_new(request, &q->lease) : NULL;
    q->timeout = request->timeout > 0 ? request->timeout : config->query_timeout;
    q->deadline = clock_steady_us() + q->timeout;
    q->id = g_uuid_string_random();
    q->body = write_body(request, q->id);
    q->reply = kylin_reply_new(request, config->max_result_bytes);
    q->easy = curl_easy_init();
    if (!q->body && !g_utf8_validate(request->sql, -1, NULL))
        verdict_miss(&why, REASON_UNSUPPORTED_SYNTAX, "the query has text that is not UTF-8");
    if (!q->body || !q->reply || !begin(q))
        goto fail;
    move_to(q, &client->running);
    return q;

fail:
    *verdict = why;
    free_query(q);
    return NULL;
}

void kylin_query_cancel(struct kylin_query *q)
{
    if (q)
        abandon(q);
}

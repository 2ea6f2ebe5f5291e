#include "router/verify/engine_client.h"

#include "backends/starrocks/metadata/database_info.h"
#include "router/verify/replay.h"

#include <event2/buffer.h>
#include <event2/event.h>

enum {
    MAX_SETTING = 8 << 20,
};

static void on_tick(evutil_socket_t fd, short what, void *arg)
{
    (void)fd, (void)what, (void)arg;
}

struct engine_client *engine_client_new(struct accelerator *accelerator)
{
    struct event_base *base = event_base_new();

    if (!base)
        return NULL;
    struct engine_client *client = g_new(struct engine_client, 1);
    *client = (struct engine_client){.accelerator = accelerator,
                                     .fetcher = kylin_fetcher_new(),
                                     .base = base,
                                     .tick = event_new(base, -1, EV_PERSIST, on_tick, NULL),
                                     .kylin = kylin_client_new(accelerator->cluster, base)};
    g_mutex_init(&client->lock);
    event_add(client->tick, &(struct timeval){.tv_usec = 100 * US_PER_MS});
    return client;
}

void engine_client_free(struct engine_client *client)
{
    if (!client)
        return;
    connection_free(client->conn);
    kylin_fetcher_free(client->fetcher);
    kylin_client_free(client->kylin);
    event_free(client->tick);
    event_base_free(client->base);
    g_mutex_clear(&client->lock);
    g_free(client);
}

void engine_client_interrupt(struct engine_client *client)
{
    g_mutex_lock(&client->lock);
    client->interrupted = true;
    if (client->conn)
        connection_interrupt(client->conn);
    g_mutex_unlock(&client->lock);
    kylin_fetcher_stop(client->fetcher);
}

void engine_client_disconnect(struct engine_client *client)
{
    g_mutex_lock(&client->lock);
    struct connection *conn = g_steal_pointer(&client->conn);
    g_mutex_unlock(&client->lock);
    connection_free(conn);
}

static bool set_number(struct connection *conn, const char *variable, int64_t value,
                       struct error *err)
{
    g_autofree char *sql = g_strdup_printf("SET %s = %lld", variable, (long long)value);

    return connection_execute(conn, sql, METADATA_TIMEOUT, err);
}

/* A server goes on with a query whose client has hung up, and each kind has its own variable
 * against that. A StarRocks follower must also catch up, or it may not show a load that Kylin has
 * read. */
static bool prepare_server(struct connection *conn, int64_t timeout, struct error *err)
{
    int64_t seconds = (timeout + US_PER_SECOND - 1) / US_PER_SECOND;

    if (set_number(conn, "query_timeout", seconds, err))
        return connection_execute(conn, "SYNC", METADATA_TIMEOUT, err);
    if (connection_was_refused(conn) && set_number(conn, "max_statement_time", seconds, err))
        return true;
    return connection_was_refused(conn) &&
           set_number(conn, "max_execution_time", (timeout + US_PER_MS - 1) / US_PER_MS, err);
}

static bool enter_session(struct connection *conn, const struct session_state *session,
                          struct error *err)
{
    /* MySQL knows zones by name only if its tables of them were loaded. */
    bool utc = !session->starrocks && strcmp(session->time_zone, "UTC") == 0;
    const struct {
        bool wanted;
        const char *start, *name, *text; /* it ends in a name or a string */
    } statements[] = {
        {session->starrocks, "SET CATALOG ", session->catalog, NULL},
        {session->starrocks, "SET sql_dialect = ", NULL, "StarRocks"},
        {session->starrocks, "SET enable_groupby_use_output_alias = ", NULL,
         session->group_by_alias ? "true" : "false"},
        {session->letter_case != SESSION_CASE_UNSET, "SET lower_upper_support_utf8 = ", NULL,
         session->letter_case == SESSION_CASE_UNICODE ? "true" : "false"},
        {*session->database, "USE ", session->database, NULL},
        {true, "SET time_zone = ", NULL, utc ? "+00:00" : session->time_zone},
        {true, "SET sql_mode = ", NULL, session->sql_mode},
    };

    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        buf_auto_t sql = {.limit = MAX_SETTING};
        buf_adds(&sql, statements[i].start);
        if (statements[i].text)
            replay_add_string(&sql, statements[i].text, strlen(statements[i].text));
        else
            connection_add_name(&sql, statements[i].name);
        if (statements[i].wanted &&
            !connection_execute(conn, buf_text(&sql), METADATA_TIMEOUT, err))
            return false;
    }
    return true;
}

static bool open_connection(struct engine_client *client, const struct starrocks_request *request,
                            struct error *err)
{
    g_mutex_lock(&client->lock);
    struct connection *conn = client->conn =
        client->interrupted ? NULL : accelerator_connect(client->accelerator);
    g_mutex_unlock(&client->lock);

    error_set(err, "no connection to StarRocks can be made now: %s",
              client->interrupted ? "turnout is stopping" : "too many files are open");
    if (!conn || !request->max_rows)
        return conn != NULL;
    if (!set_number(conn, "sql_select_limit", request->max_rows, err))
        return false;
    connection_pin(conn);
    return prepare_server(conn, request->timeout, err) &&
           (!request->session || enter_session(conn, request->session, err));
}

struct rows *engine_client_ask_starrocks(struct engine_client *client,
                                         const struct starrocks_request *request, struct error *err)
{
    int64_t began = clock_steady_us();
    bool open = client->conn || open_connection(client, request, err);
    struct rows *rows =
        open ? connection_query(client->conn, request->sql, request->timeout, err) : NULL;

    client->refusal = open ? connection_refusal(client->conn) : 0;
    if (!request->keep_connection || (!rows && !client->refusal))
        engine_client_disconnect(client);
    client->starrocks_us += clock_steady_us() - began;
    return rows;
}

struct kylin_call {
    const struct kylin_request *request;
    struct verdict *verdict;
    struct result_set *answer;
    bool done;
};

static void on_result(const struct kylin_result *result, void *arg)
{
    struct kylin_call *call = arg;

    call->done = true;
    *call->verdict = result->verdict;
    if (result->verdict.reason != REASON_COVERED)
        return;
    size_t len = evbuffer_get_length(result->rows);
    struct wire_span packets =
        len ? (struct wire_span){evbuffer_pullup(result->rows, -1), len} : wire_span_text("");
    if (packets.data)
        call->answer = result_set_from_packets(call->request->columns, call->request->column_count,
                                               packets, false);
    if (!call->answer)
        verdict_miss(call->verdict, REASON_KYLIN_REPLY_TOO_LARGE, "Kylin's rows are too large");
    for (size_t i = 0; call->answer && i < result->realization_count; i++) {
        struct plan_realization used = result->realizations[i];
        used.model_uuid = g_string_chunk_insert(call->answer->text, used.model_uuid);
        g_array_append_val(call->answer->realizations, used);
    }
}

struct result_set *engine_client_ask_kylin(struct engine_client *client,
                                           const struct kylin_request *request,
                                           struct verdict *verdict)
{
    struct kylin_call call = {.request = request, .verdict = verdict};
    struct kylin_query *query =
        kylin_query_start(client->kylin, request, on_result, &call, verdict);

    while (query && !call.done && !client->interrupted &&
           event_base_loop(client->base, EVLOOP_ONCE) == 0)
        continue;
    if (query && !call.done) {
        kylin_query_cancel(query);
        verdict_miss(verdict, REASON_CANCELLED, "turnout is stopping");
    }
    /* The loop runs only in here, and Kylin must hear of a query that was given up on. */
    for (int i = 0; verdict->reason == REASON_KYLIN_TIMEOUT && i < 5; i++)
        event_base_loop(client->base, EVLOOP_ONCE);
    return call.answer;
}

struct result_set *engine_client_ask_plan(struct engine_client *client, const struct plan *plan,
                                          const struct result_set *reference,
                                          const struct session_state *session, const char *node,
                                          struct verdict *verdict)
{
    struct kylin_request request = {.project = plan->project,
                                    .sql = plan->kylin_sql,
                                    .node = node,
                                    .columns = reference->columns,
                                    .column_count = plan->column_count,
                                    .spelling.starrocks = session->starrocks};

    return engine_client_ask_kylin(client, &request, verdict);
}

#include "parser/wire/error_codes.h"
#include "router/admin/routes.h"
#include "router/connection/interrupt.h"
#include "router/history/filter.h"
#include "router/history/running.h"
#include "router/history/views.h"

#include <inttypes.h>

enum {
    DEFAULT_ITEMS = 100,
    MAX_ITEMS = 10000,
    MAX_GROUPS = 1000,
    PAGE_BYTES = 8 << 20, /* a page ends with the item that passes this */
    /* The records that a request may look at: these, and a block's worth for each one it wants. */
    BASE_WORK = 20000,
    RANKING_WORK = 60000, /* in place of that, where no next page could go on with the search */
    WORK_PER_ITEM = 320,
};

/* Adds to the list that the reply has opened, or is the reply's only item. */
static bool add_item(const struct record_row *row, void *call)
{
    struct buf *reply = &((struct api_call *)call)->reply;

    if (reply->len && reply->data[reply->len - 1] != '[')
        buf_adds(reply, ",\n");
    record_row_json(row, reply);
    return reply->len <= PAGE_BYTES;
}

static bool read_filters(struct api_call *call, struct search *search)
{
    g_auto(GStrv) names = g_strsplit(FILTER_NAMES, " ", 0);
    struct error err;

    for (char **name = names; *name; name++) {
        if (!filter_set(search, *name, *name, api_query(call, *name), &err))
            return api_fail(call, API_BAD_REQUEST, "%s", err.text);
    }
    return true;
}

static void send_view(struct api_call *call, json_t *view, const struct error *err)
{
    if (view)
        api_send_json(call, API_OK, view);
    else
        api_fail_work(call, err);
}

static void add_end(struct buf *body, const struct search_end *end)
{
    char time[LOG_TIME_SIZE];

    buf_addf(body, "],\"partial\":%s,", end->partial ? "true" : "false");
    if (end->searched_to)
        buf_addf(body, "\"searched_to\":\"%s\",", log_format_time(end->searched_to, time));
    else
        buf_adds(body, "\"searched_to\":null,");
    if (end->next)
        buf_addf(body, "\"next\":%" PRId64 "}\n", end->next);
    else
        buf_adds(body, "\"next\":null}\n");
}

static void get_history(struct api_call *call)
{
    struct search_end end = {0};
    struct search search = {.limit = DEFAULT_ITEMS,
                            .found = add_item,
                            .give_up = api_should_stop,
                            .arg = call,
                            .end = &end};
    struct error err;

    if (!api_query_number(call, "limit", MAX_ITEMS, &search.limit) ||
        !api_query_number(call, "before", INT64_MAX, &search.before) ||
        !read_filters(call, &search))
        return;
    if (!filter_set_order(&search, "order", api_query(call, "order"), &err)) {
        api_fail(call, API_BAD_REQUEST, "%s", err.text);
        return;
    }
    search.work =
        (search.order == SEARCH_NEWEST ? BASE_WORK : RANKING_WORK) + WORK_PER_ITEM * search.limit;
    buf_adds(&call->reply, "{\"items\":[");
    bool ok = search_run(api_synced_history(call), &search, &err);
    add_end(&call->reply, &end);
    if (ok)
        api_send(call, API_OK, API_JSON);
    else
        api_fail_work(call, &err);
}

static void get_record(struct api_call *call)
{
    struct search search = {.limit = 1,
                            .query_id = api_path_value(call, "query_id"),
                            .found = add_item,
                            .give_up = api_should_stop,
                            .arg = call};
    struct error err;

    if (*search.query_id && !search_run(api_synced_history(call), &search, &err))
        api_fail_work(call, &err);
    else if (call->reply.len == 0)
        api_fail(call, API_NOT_FOUND, "no record has this query id; it may be past retention");
    else
        api_send(call, API_OK, API_JSON);
}

static void get_fingerprints(struct api_call *call)
{
    static const char *const orders[] = {"total", "count", "mean", "max"};
    const char *name = api_query(call, "order");
    struct search search = {.limit = DEFAULT_ITEMS,
                            .work = BASE_WORK + WORK_PER_ITEM * DEFAULT_ITEMS,
                            .give_up = api_should_stop,
                            .arg = call};
    size_t order = 0;
    struct error err;

    if (!api_query_number(call, "limit", MAX_GROUPS, &search.limit) || !read_filters(call, &search))
        return;
    while (name && order < COUNT_OF(orders) && strcmp(name, orders[order]) != 0)
        order++;
    if (order == COUNT_OF(orders))
        api_fail(call, API_BAD_REQUEST, "order must be total, count, mean or max");
    else
        send_view(call, views_fingerprints(api_synced_history(call), &search, order, &err), &err);
}

static void get_overview(struct api_call *call)
{
    struct search period = {0};
    struct error err;

    if (!read_filters(call, &period))
        return;
    if (!period.from)
        period.from = MAX((period.to ? period.to : clock_unix_us()) - US_PER_HOUR, 0);
    send_view(call, views_overview(api_synced_history(call), period.from, period.to, &err), &err);
}

static void get_usage(struct api_call *call)
{
    struct search period = {0};
    struct error err;

    if (read_filters(call, &period))
        send_view(call, views_hits(api_synced_history(call), period.from, period.to, &err), &err);
}

static void get_running(struct api_call *call)
{
    buf_adds(&call->reply, "{\"items\":");
    running_write_json(call->parts->history, PAGE_BYTES, &call->reply);
    buf_adds(&call->reply, "}\n");
    api_send(call, API_OK, API_JSON);
}

static void cancel_running(struct api_call *call)
{
    const char *query_id = api_path_value(call, "query_id");
    g_autofree char *text = g_strconcat("CANCEL '", query_id, "'", NULL);
    struct history_entry entry = {.kind = HISTORY_KIND_CANCEL,
                                  .time = clock_unix_us(),
                                  .user = call->who.name,
                                  .client = call->client,
                                  .application = "turnout dashboard",
                                  .sql = text,
                                  .sql_len = strlen(text),
                                  .verbatim = true,
                                  .reason = REASON_LOCAL_COMMAND};
    struct error err;
    enum interrupt_result result = interrupt_statement(call->parts->history, query_id, &err);

    if (result == INTERRUPT_NOT_RUNNING) {
        api_fail(call, API_NOT_FOUND, "no statement with this query id is running");
        return;
    }
    entry.duration_us = clock_unix_us() - entry.time;
    if (result == INTERRUPT_FAILED) {
        entry.error_code = ERROR_REFUSED;
        entry.error = err.text;
    }
    history_record(call->parts->history, &entry);
    if (result == INTERRUPT_FAILED)
        api_fail(call, API_BAD_GATEWAY, "cannot cancel the statement: %s", err.text);
    else
        api_send_json(call, API_OK, json_pack("{sb}", "cancelled", true));
}

const struct api_route history_routes[] = {
    {"GET", "/api/history", API_VIEWER, get_history, "limit before order " FILTER_NAMES, API_POOL},
    {"GET", "/api/history/{query_id}", API_VIEWER, get_record, "", API_POOL},
    {"GET", "/api/fingerprints", API_VIEWER, get_fingerprints, "limit order " FILTER_NAMES,
     API_POOL},
    {"GET", "/api/overview", API_VIEWER, get_overview, "from to", API_POOL},
    {"GET", "/api/usage", API_VIEWER, get_usage, "from to", API_POOL},
    {"GET", "/api/running", API_VIEWER, get_running, "", API_POOL},
    {"POST", "/api/running/{query_id}/cancel", API_ADMIN, cancel_running, "", API_POOL},
    {0},
};

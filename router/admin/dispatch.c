#include "router/admin/dispatch.h"

#include "common/clock.h"
#include "common/thread_pool.h"
#include "router/admin/assets.h"
#include "router/admin/origin.h"
#include "router/admin/routes.h"

#include <string.h>

#define RECORD_PATIENCE (10 * US_PER_SECOND)

static const struct api_route *const route_tables[] = {
    status_routes,  session_routes, history_routes, policy_routes,
    explain_routes, indexes_routes, advisor_routes,
};

static const struct {
    int threads;
    size_t calls; /* running or waiting */
} lane_sizes[API_LANE_COUNT] = {
    [API_POOL] = {8, 64},
    [API_LOGINS] = {2, 16},
    [API_STUDIES] = {2, 8},
};

struct dispatch {
    const struct admin_parts *parts;
    struct access *access;
    struct connections *connections;
    struct thread_pool *pools[API_LANE_COUNT]; /* none for API_LOOP */
    GAsyncQueue *answered;
    struct event *deliver;
    atomic_bool stopping;
};

/* In the strict mode, an admin hears of a change only once its record is on the disk. */
static void await_record(const struct api_call *call)
{
    const struct admin_parts *parts = call->parts;

    if (call->route->role == API_ADMIN && parts->settings->history.durability == HISTORY_STRICT)
        history_sync(parts->history, RECORD_PATIENCE);
}

static bool work(void *job, void *context)
{
    struct api_call *call = job;
    struct dispatch *dispatch = context;

    if (api_should_stop(call))
        api_fail_stopped(call);
    else
        call->route->handle(call);
    await_record(call);
    g_async_queue_push(dispatch->answered, call);
    event_active(dispatch->deliver, 0, 0);
    return false;
}

static void finish(struct dispatch *dispatch, struct api_call *call)
{
    connections_set_busy(dispatch->connections, evhttp_request_get_connection(call->request),
                         false);
    api_call_finish(call);
}

static void deliver(evutil_socket_t fd, short what, void *arg)
{
    struct dispatch *dispatch = arg;
    (void)fd, (void)what;

    for (struct api_call *call; (call = g_async_queue_try_pop(dispatch->answered));)
        finish(dispatch, call);
}

/* If there is none for the call's method, adds to `allowed` the methods that the path does have. */
static const struct api_route *find_route(struct api_call *call, const char *path, GString *allowed)
{
    for (size_t i = 0; i < COUNT_OF(route_tables); i++) {
        for (const struct api_route *route = route_tables[i]; route->path; route++) {
            if (!api_match_path(call, route->path, path))
                continue;
            if (strcmp(route->method, call->method) == 0)
                return route;
            if (!strstr(allowed->str, route->method))
                g_string_append_printf(allowed, "%s%s%s", allowed->len ? ", " : "", route->method,
                                       strcmp(route->method, "GET") == 0 ? ", HEAD" : "");
        }
    }
    return NULL;
}

static bool is_api(const char *path)
{
    return strcmp(path, "/api") == 0 || g_str_has_prefix(path, "/api/");
}

static void answer_without_route(struct api_call *call, const char *path, const char *allowed)
{
    if (*allowed) {
        api_add_header(call, "Allow", allowed);
        api_fail(call, API_BAD_METHOD, "this path answers only %s", allowed);
    } else if (*path != '/' || is_api(path) || strcmp(call->method, "GET") != 0) {
        api_fail(call, API_NOT_FOUND, "no such path; /api/openapi.json lists them");
    } else if (origin_check_host(call)) {
        assets_send_web(call, path);
    }
}

static bool admit(struct api_call *call)
{
    const struct api_route *route = call->route;

    /* Load balancers and Prometheus reach these under any name. */
    if (!is_api(route->path))
        return true;
    if (route->role != API_ANYONE && !session_identify(call))
        return false;
    if (!call->by_token && !(origin_check_host(call) && origin_check_change(call)))
        return false;
    if (call->who.role < route->role)
        return api_fail(call, API_FORBIDDEN, "%s is a viewer, and this needs an admin",
                        call->who.name);
    return api_read_query(call);
}

/* False if the call has been answered. */
static bool hand_over(struct dispatch *dispatch, struct api_call *call)
{
    if (call->route->lane == API_LOOP) {
        call->route->handle(call);
        return false;
    }
    if (thread_pool_push(dispatch->pools[call->route->lane], call))
        return true;
    api_add_header(call, "Retry-After", "1");
    return api_fail(call, API_UNAVAILABLE, "too many requests are running; try again");
}

void dispatch_request(struct evhttp_request *request, void *arg)
{
    struct dispatch *dispatch = arg;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri) ? evhttp_uri_get_path(uri) : "";
    struct api_call *call = api_call_new(request);
    g_autoptr(GString) allowed = g_string_new("");

    call->parts = dispatch->parts;
    call->access = dispatch->access;
    call->stopping = &dispatch->stopping;
    call->route = find_route(call, path, allowed);
    connections_set_busy(dispatch->connections, evhttp_request_get_connection(request), true);

    if (dispatch->parts->settings->admin.tls.certificate_file && !call->secure)
        api_fail(call, API_UNAVAILABLE, "TLS could not be started");
    else if (!call->route)
        answer_without_route(call, path, allowed->str);
    else if (admit(call) && hand_over(dispatch, call))
        return;
    finish(dispatch, call);
}

struct dispatch *dispatch_new(struct event_base *base, const struct admin_parts *parts,
                              struct access *access, struct connections *connections)
{
    struct dispatch *dispatch = g_new0(struct dispatch, 1);

    dispatch->parts = parts;
    dispatch->access = access;
    dispatch->connections = connections;
    dispatch->answered = g_async_queue_new();
    dispatch->deliver = event_new(base, -1, 0, deliver, dispatch);
    bool ok = true;
    for (int lane = 0; ok && lane < API_LANE_COUNT; lane++)
        if (lane != API_LOOP)
            ok = (dispatch->pools[lane] = thread_pool_new(lane_sizes[lane].threads,
                                                          lane_sizes[lane].calls, work, dispatch));
    if (ok)
        return dispatch;
    dispatch_free(dispatch);
    return NULL;
}

void dispatch_free(struct dispatch *dispatch)
{
    if (!dispatch)
        return;
    dispatch->stopping = true;
    for (int lane = 0; lane < API_LANE_COUNT; lane++)
        thread_pool_free(dispatch->pools[lane]);
    deliver(-1, 0, dispatch);
    event_free(dispatch->deliver);
    g_async_queue_unref(dispatch->answered);
    g_free(dispatch);
}

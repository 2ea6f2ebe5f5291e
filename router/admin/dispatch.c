#include "router/admin/dispatch.h"

#include "common/clock.h"
#include "common/thread_pool.h"
#include "router/admin/assets.h"
#include "router/admin/origin.h"
#include "router/admin/routes.h"
#include "router/admin/session_api.h"

#include <string.h>

#define RECORD_PATIENCE (10 * US_PER_SECOND)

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

struct job {
    struct call call;
    struct dispatch *dispatch;
    struct evhttp_request *request; /* libevent keeps it until it is answered, whatever happens */
    const struct api_route *route;
};

/* In the strict mode, an admin hears of a change only once its record is on the disk. */
static void await_record(const struct job *job)
{
    const struct admin_parts *parts = job->dispatch->parts;

    if (job->route->role == API_ADMIN && parts->settings->history.durability == HISTORY_STRICT)
        history_sync(parts->history, RECORD_PATIENCE);
}

static bool work(void *item, void *context)
{
    struct job *job = item;
    struct dispatch *dispatch = context;

    if (api_should_stop(&job->call))
        api_fail_stopped(&job->call.api);
    else
        job->route->handle(&job->call.api);
    await_record(job);
    g_async_queue_push(dispatch->answered, job);
    event_active(dispatch->deliver, 0, 0);
    return false;
}

static void finish(struct job *job)
{
    connections_set_busy(job->dispatch->connections, evhttp_request_get_connection(job->request),
                         false);
    call_finish(&job->call, job->request);
    g_free(job);
}

static void deliver(evutil_socket_t fd, short what, void *arg)
{
    struct dispatch *dispatch = arg;
    (void)fd, (void)what;

    for (struct job *job; (job = g_async_queue_try_pop(dispatch->answered));)
        finish(job);
}

static bool is_api(const char *path)
{
    return strcmp(path, "/api") == 0 || g_str_has_prefix(path, "/api/");
}

static void answer_without_route(struct call *call, const char *path, const char *allowed)
{
    if (*allowed) {
        api_add_header(&call->api, "Allow", allowed);
        api_fail(&call->api, API_BAD_METHOD, "this path answers only %s", allowed);
    } else if (*path != '/' || is_api(path) || strcmp(call->method, "GET") != 0) {
        api_fail(&call->api, API_NOT_FOUND, "no such path; /api/openapi.json lists them");
    } else if (origin_check_host(call)) {
        assets_send_web(&call->api, path);
    }
}

static bool admit(struct call *call, const struct api_route *route)
{
    const struct api_caller *caller = &call->api.caller;

    /* Load balancers and Prometheus reach these under any name. */
    if (!is_api(route->path))
        return true;
    if (route->role != API_ANYONE && !session_identify(call))
        return false;
    if (!caller->by_token && !(origin_check_host(call) && origin_check_change(call)))
        return false;
    return caller->role >= route->role ||
           api_fail(&call->api, API_FORBIDDEN, "%s is a viewer, and this needs an admin",
                    caller->name);
}

/* False if the call has been answered. */
static bool hand_over(struct job *job)
{
    struct dispatch *dispatch = job->dispatch;

    if (job->route->lane == API_LOOP) {
        job->route->handle(&job->call.api);
        return false;
    }
    if (thread_pool_push(dispatch->pools[job->route->lane], job))
        return true;
    api_add_header(&job->call.api, "Retry-After", "1");
    return api_fail(&job->call.api, API_UNAVAILABLE, "too many requests are running; try again");
}

void dispatch_request(struct evhttp_request *request, void *arg)
{
    struct dispatch *dispatch = arg;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri) ? evhttp_uri_get_path(uri) : "";
    struct job *job = g_new0(struct job, 1);
    struct call *call = &job->call;
    g_autoptr(GString) allowed = g_string_new("");

    job->dispatch = dispatch;
    job->request = request;
    call->api.parts = dispatch->parts;
    call->access = dispatch->access;
    call->stopping = &dispatch->stopping;
    call_start(call, request);
    connections_set_busy(dispatch->connections, evhttp_request_get_connection(request), true);

    job->route = routes_find(call, path, allowed);
    if (dispatch->parts->settings->admin.tls.certificate_file && !call->secure)
        api_fail(&call->api, API_UNAVAILABLE, "TLS could not be started");
    else if (!job->route)
        answer_without_route(call, path, allowed->str);
    else if (admit(call, job->route) &&
             (!is_api(path) ||
              call_read_query(call, evhttp_uri_get_query(uri), job->route->parameters)) &&
             hand_over(job))
        return;
    finish(job);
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

#include "router/admin/api.h"

#include "common/clock.h"
#include "common/escape.h"
#include "common/input.h"
#include "router/history/time_parse.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>

#define POLL_INTERVAL (50 * US_PER_MS)

/* Unless the handler has set its own. */
static const char *const usual_headers[][2] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
     "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
     "frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
};

static GHashTable *new_table(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static const char *method_name(enum evhttp_cmd_type method)
{
    return method & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD) ? "GET"
           : method == EVHTTP_REQ_POST                 ? "POST"
           : method == EVHTTP_REQ_PUT                  ? "PUT"
           : method == EVHTTP_REQ_DELETE               ? "DELETE"
                                                       : "other";
}

static void read_peer(struct api_call *call, struct evhttp_connection *connection)
{
    struct address peer = {0};
    struct in6_addr v6;
    char *host;
    uint16_t port;

    evhttp_connection_get_peer(connection, &host, &port);
    g_strlcpy(peer.host, host, sizeof peer.host);
    peer.port = port;
    address_format(&peer, call->client);
    g_strlcpy(call->host, host, sizeof call->host);
    g_strlcpy(call->network, host, sizeof call->network);
    if (inet_pton(AF_INET6, host, &v6) == 1 && !IN6_IS_ADDR_V4MAPPED(&v6)) {
        memset(v6.s6_addr + 8, 0, 8);
        inet_ntop(AF_INET6, &v6, call->network, sizeof call->network);
    }
}

struct api_call *api_call_new(struct evhttp_request *request)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    struct bufferevent *stream = evhttp_connection_get_bufferevent(connection);
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    struct api_call *call = g_new0(struct api_call, 1);

    call->request = request;
    call->body_len = evbuffer_get_length(input);
    call->body = g_malloc0(call->body_len + 1);
    evbuffer_remove(input, call->body, call->body_len);
    call->method = method_name(evhttp_request_get_command(request));
    call->secure = bufferevent_openssl_get_ssl(stream);
    call->socket = bufferevent_getfd(stream);
    call->deadline = clock_steady_us() + API_TIME_LIMIT_SECONDS * US_PER_SECOND;
    call->headers = new_table();
    call->query = new_table();
    call->path_values = new_table();
    call->reply_headers.tqh_last = &call->reply_headers.tqh_first;
    call->reply.limit = API_REPLY_LIMIT;
    read_peer(call, connection);
    for (const struct evkeyval *h = evhttp_request_get_input_headers(request)->tqh_first; h;
         h = h->next.tqe_next)
        g_hash_table_insert(call->headers, g_ascii_strdown(h->key, -1), g_strdup(h->value));
    return call;
}

void api_call_finish(struct api_call *call)
{
    struct evhttp_request *request = call->request;
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    if (!call->status)
        api_fail(call, API_INTERNAL, "the request got no answer");
    for (const struct evkeyval *h = call->reply_headers.tqh_first; h; h = h->next.tqe_next)
        evhttp_add_header(headers, h->key, h->value);
    for (size_t i = 0; i < COUNT_OF(usual_headers); i++)
        if (!evhttp_find_header(headers, usual_headers[i][0]))
            evhttp_add_header(headers, usual_headers[i][0], usual_headers[i][1]);
    /* libevent would send a body after HEAD too, which a client takes for the next reply. */
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD && call->reply.len)
        evbuffer_add(evhttp_request_get_output_buffer(request), call->reply.data, call->reply.len);
    evhttp_send_reply(request, (int)call->status, NULL, NULL);

    explicit_bzero(call->body, call->body_len); /* it may hold a password */
    g_free(call->body);
    json_decref(call->json);
    g_hash_table_unref(call->headers);
    g_hash_table_unref(call->query);
    g_hash_table_unref(call->path_values);
    evhttp_clear_headers(&call->reply_headers);
    buf_free(&call->reply);
    g_free(call);
}

/* Decodes a part of a URL, for g_free(). NULL unless the result is UTF-8 without NULs. */
static char *decode(const char *text, bool plus_is_space)
{
    size_t len;
    g_autofree char *decoded = evhttp_uridecode(text, plus_is_space, &len);

    return g_utf8_validate_len(decoded, len, NULL) ? g_steal_pointer(&decoded) : NULL;
}

bool api_match_path(struct api_call *call, const char *pattern, const char *path)
{
    g_auto(GStrv) wanted = g_strsplit(pattern, "/", 0);
    /* Whatever is past the pattern's length stays in one more segment. */
    g_auto(GStrv) segments = g_strsplit(path, "/", (int)g_strv_length(wanted) + 1);
    GHashTable *values = call->path_values;

    g_hash_table_remove_all(values);
    if (g_strv_length(wanted) != g_strv_length(segments))
        return false;
    for (size_t i = 0; wanted[i]; i++) {
        bool variable = wanted[i][0] == '{';
        char *value = variable && *segments[i] ? decode(segments[i], false) : NULL;
        if (value)
            g_hash_table_insert(values, g_strndup(wanted[i] + 1, strlen(wanted[i]) - 2), value);
        else if (variable || strcmp(wanted[i], segments[i]) != 0)
            return false;
    }
    return true;
}

bool api_read_query(struct api_call *call)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(call->request));
    const char *names = call->route->parameters;
    g_auto(GStrv) pairs = g_strsplit(query ? query : "", "&", 0);
    g_auto(GStrv) known = g_strsplit(names ? names : "", " ", 0);

    for (char **pair = pairs; *pair; pair++) {
        if (!**pair)
            continue;
        char *rest = *pair;
        g_autofree char *name = decode(strsep(&rest, "="), true);
        g_autofree char *value = rest ? decode(rest, true) : NULL;
        if (!name || !value)
            return api_fail(call, API_BAD_REQUEST,
                            "the query string must be name=value pairs, joined by &, in UTF-8 and "
                            "without NULs");
        if (!g_strv_contains((const char *const *)known, name)) {
            g_autofree char *list = g_strjoinv(", ", known);
            return api_fail(call, API_BAD_REQUEST, "unknown parameter '%.60s'; there are %s", name,
                            *list ? list : "none");
        }
        if (g_hash_table_contains(call->query, name))
            return api_fail(call, API_BAD_REQUEST, "the parameter '%s' is repeated", name);
        g_hash_table_insert(call->query, g_steal_pointer(&name), g_steal_pointer(&value));
    }
    return true;
}

const char *api_path_value(const struct api_call *call, const char *name)
{
    return g_hash_table_lookup(call->path_values, name);
}

const char *api_query(const struct api_call *call, const char *name)
{
    const char *value = g_hash_table_lookup(call->query, name);
    return value && *value ? value : NULL;
}

const char *api_header(const struct api_call *call, const char *name)
{
    g_autofree char *key = g_ascii_strdown(name, -1);
    return g_hash_table_lookup(call->headers, key);
}

bool api_query_number(struct api_call *call, const char *name, int64_t max, int64_t *out)
{
    const char *text = api_query(call, name);

    return !text || g_ascii_string_to_signed(text, 10, 1, max, out, NULL) ||
           api_fail(call, API_BAD_REQUEST, "%s must be a whole number from 1 to %" PRId64, name,
                    max);
}

bool api_query_since(struct api_call *call, const char *fallback, int64_t *out)
{
    const char *text = api_query(call, "since");
    struct period period;
    struct error err;

    if (!time_parse("since", text ? text : fallback, clock_unix_us(), &period, &err))
        return api_fail(call, API_BAD_REQUEST, "%s", err.text);
    *out = MAX(period.from, 1); /* 0 would mean no time at all */
    return true;
}

bool api_unpack(struct api_call *call, const char *format, ...)
{
    size_t skip = input_mark_length(call->body, call->body_len);
    json_error_t error;
    struct error err;
    va_list args;

    if (!input_check_json(call->body, call->body_len, &err))
        return api_fail(call, API_BAD_REQUEST, "%s", err.text);
    json_decref(call->json);
    call->json = call->body_len == 0 ? json_object()
                                     : json_loadb(call->body + skip, call->body_len - skip,
                                                  JSON_REJECT_DUPLICATES, &error);
    if (!call->json)
        return api_fail(call, API_BAD_REQUEST, "the body is not JSON: line %d, column %d: %s",
                        error.line, error.column, error.text);
    va_start(args, format);
    bool ok = json_vunpack_ex(call->json, &error, 0, format, args) == 0;
    va_end(args);
    return ok || api_fail(call, API_BAD_REQUEST, "the body does not fit: %s", error.text);
}

const char *api_synced_history(struct api_call *call)
{
    const struct admin_parts *parts = call->parts;
    const struct shared *shared = server_slot_hold(parts->slot);

    /* A worker sends the end of a reply first, and records the statement after. */
    if (shared)
        workers_sync(shared, US_PER_SECOND);
    server_slot_release(parts->slot);
    history_sync(parts->history, US_PER_SECOND);
    return parts->settings->history.path;
}

bool api_should_stop(void *arg)
{
    struct api_call *call = arg;
    int64_t now = clock_steady_us();

    /* libevent does not watch a connection while it waits for our reply. A quick request is spared
     * the question, since some clients close their side as soon as they have asked. */
    if (now >= call->next_poll) {
        struct pollfd peer = {.fd = call->socket, .events = POLLRDHUP};
        call->client_left |= call->next_poll && poll(&peer, 1, 0) > 0;
        call->next_poll = now + POLL_INTERVAL;
    }
    return call->client_left || *call->stopping || now > call->deadline;
}

void api_add_header(struct api_call *call, const char *name, const char *value)
{
    evhttp_add_header(&call->reply_headers, name, value);
}

void api_send(struct api_call *call, enum api_status status, const char *type)
{
    if (call->reply.failed) {
        evhttp_clear_headers(&call->reply_headers);
        buf_clear(&call->reply);
        buf_adds(&call->reply, "{\"error\":\"the reply is too large\"}\n");
        status = API_INTERNAL;
        type = API_JSON;
    }
    call->status = status;
    api_add_header(call, "Content-Type", type);
}

void api_send_text(struct api_call *call, const char *type, const char *text)
{
    buf_adds(&call->reply, text);
    api_send(call, API_OK, type);
}

static int add_text(const char *text, size_t len, void *buf)
{
    buf_add(buf, text, len);
    return 0;
}

void api_send_json(struct api_call *call, enum api_status status, json_t *body)
{
    if (json_dump_callback(body, add_text, &call->reply, JSON_COMPACT) != 0)
        call->reply.failed = true;
    buf_addc(&call->reply, '\n');
    json_decref(body);
    api_send(call, status, API_JSON);
}

bool api_fail(struct api_call *call, enum api_status status, const char *format, ...)
{
    struct error err;
    va_list args;

    va_start(args, format);
    error_vset(&err, format, args);
    va_end(args);
    buf_clear(&call->reply);
    buf_adds(&call->reply, "{\"error\":");
    escape_json(&call->reply, err.text, strlen(err.text));
    buf_adds(&call->reply, "}\n");
    api_send(call, status, API_JSON);
    return false;
}

void api_fail_stopped(struct api_call *call)
{
    if (*call->stopping)
        api_fail(call, API_UNAVAILABLE, "turnout is stopping");
    else
        api_fail(call, API_UNAVAILABLE, "the request was stopped; the limit is %d seconds",
                 API_TIME_LIMIT_SECONDS);
}

void api_fail_work(struct api_call *call, const struct error *err)
{
    if (api_should_stop(call))
        api_fail_stopped(call);
    else
        api_fail(call, API_INTERNAL, "%s", err->text);
}

#include "tests/unit/kylin_node.h"

#include "tests/unit/catalog_support.h"
#include "tests/unit/unit.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <signal.h>
#include <string.h>

static const char first_lists[] =
    "{'projects': [{'name': 'p'}],"
    " 'tables': [{'database': 'D', 'name': 'F', 'columns': [{'name': 'DAY', 'datatype': 'date'}]}],"
    " 'models': [{'uuid': 'u', 'alias': 'm', 'status': 'ONLINE', 'fact_table': 'D.F', 'mvcc': 0,"
    "   'join_tables': [], 'partition_desc': {'partition_date_column': 'F.DAY',"
    "                                         'partition_date_format': 'yyyy-MM-dd'}}],"
    " 'segments': [], 'multi_partition': [],"
    " 'index': [{'id': 1, 'status': 'ONLINE', 'col_order': [{'key': 'F.DAY', 'value': "
    "'column'}]}]}";

static const char answer[] =
    "{'columnMetas': [{'columnType': 4}], 'results': [['7']], 'resultRowCount': 1,"
    " 'engineType': 'NATIVE', 'isException': false, 'pushDown': false,"
    " 'realizations': [{'modelId': 'u', 'layoutId': 1, 'type': 'Agg Index'}]}";

static void send_text(struct evhttp_request *request, int status, const char *text)
{
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, status, "", NULL);
}

static void send_data(struct evhttp_request *request, json_t *data)
{
    json_t *envelope = json_pack("{sssoss}", "code", "000", "data", data, "msg", "");
    char *text = json_dumps(envelope, 0);
    send_text(request, 200, text);
    free(text);
    json_decref(envelope);
}

static void send_error(struct evhttp_request *request, int status, const char *code)
{
    g_autofree char *text = g_strdup_printf("{\"code\": \"999\", \"msg\": \"%s: no\"}", code);
    send_text(request, status, text);
}

static bool check_login(struct node *s, struct evhttp_request *request)
{
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *basic = evhttp_find_header(headers, "Authorization");
    char text[64];

    g_snprintf(text, sizeof text, "id=%d", s->session);
    if (!basic && s->session && g_strcmp0(evhttp_find_header(headers, "Cookie"), text) == 0)
        return true;
    g_snprintf(text, sizeof text, "u:%s", s->password);
    char *wanted = g_base64_encode((const guchar *)text, strlen(text));
    bool right = basic && !s->locked && strcmp(basic + strlen("Basic "), wanted) == 0;
    g_free(wanted);

    s->passwords += basic != NULL;
    s->refusals += basic && !right;
    g_snprintf(text, sizeof text, "id=%d; Path=/", s->session);
    if (right && s->session)
        evhttp_add_header(evhttp_request_get_output_headers(request), "Set-Cookie", text);
    else if (basic && s->locked)
        send_error(request, 400, "KE-010003005");
    else if (!right)
        send_error(request, 401, "KE-010003208");
    return right;
}

static size_t parameter(const char *uri, const char *name)
{
    return strtoul(strstr(uri, name) + strlen(name), NULL, 10);
}

static void send_page(struct node *s, struct evhttp_request *request, const char *route)
{
    const char *uri = evhttp_request_get_uri(request);
    json_t *list = json_object_get(s->lists, route), *page = json_array();
    size_t size = MIN(s->page_size, parameter(uri, "page_size=")), count = json_array_size(list);
    bool segments = strcmp(route, "segments") == 0, endless = segments && s->ignores_offset;
    size_t first = endless ? 0 : parameter(uri, "page_offset=") * size;

    for (size_t i = first; i < first + size && i < count; i++)
        json_array_append(page, json_array_get(list, i));
    send_data(request,
              json_pack("{sosi}", "value", page, "total_size", endless ? 50000000 : (int)count));
    if (segments && first == 0 && s->reversals > 0) {
        s->reversals--;
        for (size_t i = 0; i < count; i++) {
            json_array_insert(list, 0, json_array_get(list, i));
            json_array_remove(list, i + 1);
        }
    }
}

static void serve(struct evhttp_request *request, void *arg)
{
    struct node *s = arg;
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const char *route = strrchr(path, '/') + 1, *uri = evhttp_request_get_uri(request);

    evbuffer_add(body, "", 1);
    g_string_append_printf(s->log, "%s %s\n", uri, (const char *)evbuffer_pullup(body, -1));
    if (g_strcmp0(s->hang, route) == 0)
        return;
    if (g_strcmp0(s->outage, route) == 0)
        s->fail = "";
    if (s->fail && g_str_has_prefix(route, s->fail))
        send_text(request, s->fail_status, s->fail_body);
    else if (strcmp(route, "health") == 0)
        send_text(request, 200, "{\"status\": \"UP\"}");
    else if (strcmp(route, "instance_info") == 0)
        send_data(request, json_pack("{ss}", "instance.timezone", "UTC"));
    else if (!check_login(s, request))
        return;
    else if (strcmp(route, "authentication") == 0)
        send_data(request, json_object());
    else if (strcmp(route, "models") == 0 && strstr(uri, "project=missing"))
        send_error(request, 500, "KE-010001201");
    else if (strstr(path, "/query"))
        send_data(request, support_json(answer));
    else
        send_page(s, request, route);
}

struct node *node_start(struct event_base *base)
{
    struct node *s = g_new0(struct node, 1);
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;

    signal(SIGPIPE, SIG_IGN);
    *s = (struct node){.password = "p",
                       .session = 1,
                       .lists = support_json(first_lists),
                       .page_size = 1000,
                       .log = g_string_new(""),
                       .http = evhttp_new(base)};
    evhttp_set_gencb(s->http, serve, s);
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(s->http, "127.0.0.1", 0);
    assert_non_null(bound);
    getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &size);
    g_snprintf(s->url, sizeof s->url, "http://127.0.0.1:%d", ntohs(address.sin_port));
    return s;
}

void node_close(struct node *s)
{
    if (s->http)
        evhttp_free(s->http);
    s->http = NULL;
}

void node_stop(struct node *s)
{
    node_close(s);
    json_decref(s->lists);
    g_string_free(s->log, true);
    g_free(s);
}

int node_count(const struct node *s, const char *text)
{
    int count = 0;
    for (const char *at = s->log->str; (at = strstr(at, text)); at++)
        count++;
    return count;
}

struct kylin_config node_config(const char *const *urls, size_t count)
{
    static const char *const projects[] = {"p"};
    return (struct kylin_config){.urls = urls,
                                 .url_count = count,
                                 .user = "u",
                                 .password = "p",
                                 .projects = projects,
                                 .project_count = 1,
                                 .connect_timeout = 2 * US_PER_SECOND,
                                 .query_timeout = 30 * US_PER_SECOND,
                                 .metadata_timeout = 30 * US_PER_SECOND,
                                 .max_result_bytes = 64 << 20,
                                 .max_queries = 256,
                                 .max_models = 2000,
                                 .max_indexes = 20000,
                                 .max_segments = 10000,
                                 .refresh_interval = 10 * US_PER_MS,
                                 .health_interval = 10 * US_PER_MS};
}

void node_step(struct event_base *base, int64_t deadline, const char *condition)
{
    if (clock_steady_us() > deadline)
        fail_msg("never: %s", condition);
    event_base_loopexit(base, &(struct timeval){.tv_usec = 2000});
    event_base_dispatch(base);
}

#include "backends/kylin/client.h"
#include "tests/unit/kylin_node.h"
#include "tests/unit/unit.h"

#include <event2/buffer.h>
#include <string.h>

static struct event_base *base;
static struct node *node, *other;
static const char *urls[2];
static struct kylin_config config;
static struct kylin_cluster *cluster;
static struct kylin_loader *loader;
static struct kylin_client *client;
static struct kylin_node_status nodes[KYLIN_MAX_NODES];
static struct kylin_result last;
static int finished;

static int set_up(void **state)
{
    (void)state;
    base = event_base_new();
    node = node_start(base);
    other = node_start(base);
    urls[0] = node->url;
    urls[1] = other->url;
    config = node_config(urls, 1);
    config.refresh_interval = US_PER_HOUR;
    finished = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    kylin_client_free(client);
    kylin_loader_stop(loader);
    kylin_cluster_free(cluster);
    client = NULL;
    loader = NULL;
    cluster = NULL;
    node_stop(node);
    node_stop(other);
    event_base_free(base);
    return 0;
}

static size_t nodes_up(void)
{
    size_t up = 0;
    for (size_t i = kylin_cluster_nodes(cluster, nodes); i-- > 0;)
        up += nodes[i].up;
    return up;
}

static void start(void)
{
    struct error err;
    cluster = kylin_cluster_new(&config, &err);
    assert_non_null(cluster);
    loader = kylin_loader_start(cluster, &err);
    client = kylin_client_new(cluster, base);
    LOOP_UNTIL(base, nodes_up() == config.url_count && kylin_loader_wait(loader, 0));
}

static void on_done(const struct kylin_result *result, void *arg)
{
    (void)arg;
    if (result->verdict.reason == REASON_COVERED)
        assert_memory_equal(evbuffer_pullup(result->rows, -1), "\x02\0\0\x05\0017", 6);
    last = *result;
    finished++;
}

static struct kylin_query *ask(int64_t timeout)
{
    static const struct kylin_column column = {.type = 3, .plan.type.id = SQL_TYPE_INTEGER};
    struct kylin_request request = {.project = "p",
                                    .sql = "SELECT \"é\"",
                                    .columns = &column,
                                    .column_count = 1,
                                    .sequence = 5,
                                    .timeout = timeout};
    return kylin_query_start(client, &request, on_done, NULL, &last.verdict);
}

static const char *outcome(int64_t timeout)
{
    int before = finished;
    if (ask(timeout))
        LOOP_UNTIL(base, finished > before);
    return reason_code(last.verdict.reason);
}

static int queries(const struct node *script)
{
    return node_count(script, "/kylin/api/query {");
}

static void test_a_query_is_forced_to_an_index_and_has_no_password(void **state)
{
    (void)state;
    setenv("http_proxy", other->url, true);
    start();
    assert_string_equal(outcome(0), "covered");
    unsetenv("http_proxy");
    assert_int_equal(node_count(node, "\"sql\":\"SELECT \\\"é\\\"\""), 1);
    assert_int_equal(node_count(node, "\"forced_to_index\":true,\"forcedToPushDown\":false"), 1);
    assert_int_equal(node_count(node, "{\"DEBUG_TOGGLE_DISABLE_QUERY_CACHE\":\"true\"}"), 1);
    assert_true(node->passwords == 1 && other->log->len == 0);
}

static void test_a_server_without_sessions_gets_the_password(void **state)
{
    (void)state;
    node->session = 0;
    start();
    assert_string_equal(outcome(0), "covered");
}

static void test_a_changed_password_is_refused_once_however_many_queries_run(void **state)
{
    (void)state;
    start();
    node->session++;
    node->password = "new";
    for (int i = 0; i < 20; i++)
        assert_non_null(ask(0));
    LOOP_UNTIL(base, finished == 20 && !nodes_up() && strstr(nodes[0].trouble.text, "refused"));
    assert_string_equal(outcome(0), "kylin_unavailable");
    assert_non_null(strstr(last.verdict.detail.text, "refused the password"));
    assert_int_equal(node->refusals, 1);
}

static void test_an_ended_session_is_replaced(void **state)
{
    (void)state;
    start();
    node->session++;
    assert_string_equal(outcome(0), "kylin_unavailable");
    LOOP_UNTIL(base, nodes_up());
    assert_string_equal(outcome(0), "covered");
}

static void test_http_failures(void **state)
{
    static const struct {
        int status;
        const char *body, *want;
    } cases[] = {
        {500, "{\"code\": \"999\", \"data\": null, \"msg\": \"too busy\"}", "kylin_error"},
        {503, "<html>", "kylin_unavailable"},
        {302, "", "kylin_error"},
        {200, "<html>", "kylin_bad_reply"},
        {200, "", "kylin_bad_reply"},
    };
    (void)state;

    start();
    node->fail = "query";
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        node->fail_status = cases[i].status;
        node->fail_body = cases[i].body;
        assert_string_equal(outcome(0), cases[i].want);
    }
}

static void test_timed_out_and_cancelled_queries_are_stopped(void **state)
{
    char stop[128];
    (void)state;
    start();
    node->hang = "query";
    assert_string_equal(outcome(500 * US_PER_MS), "kylin_timeout");
    g_snprintf(stop, sizeof stop, "/query/%s", last.query_id);
    LOOP_UNTIL(base, node_count(node, stop) == 1);
    g_snprintf(stop, sizeof stop, "\"stopId\":\"%s\"", last.query_id);
    assert_int_equal(node_count(node, stop), 1);

    struct kylin_query *query = ask(0);
    assert_non_null(ask(0));
    LOOP_UNTIL(base, queries(node) == 3);
    kylin_query_cancel(query);
    LOOP_UNTIL(base, node_count(node, "/query/") == 2);
    kylin_client_free(client);
    client = NULL;
    LOOP_UNTIL(base, node_count(node, "/query/") == 3);
    assert_true(finished == 1 && nodes_up() && nodes[0].running == 0);
}

static void test_the_least_busy_node_is_chosen_up_to_the_limit(void **state)
{
    (void)state;
    config.url_count = 2;
    config.max_queries = 2;
    start();
    node->hang = "query";
    assert_true(ask(0) && ask(0));
    assert_null(ask(0));
    assert_non_null(strstr(last.verdict.detail.text, "limit"));
    LOOP_UNTIL(base, finished == 1);
    for (int i = 0; i < 4; i++)
        assert_string_equal(outcome(0), "covered");
    assert_true(queries(node) == 1 && queries(other) == 5);
    node_close(node);
}

static void test_a_dead_node_costs_no_query(void **state)
{
    (void)state;
    config.url_count = 2;
    config.health_interval = US_PER_HOUR;
    start();
    assert_true(outcome(0) && outcome(0) && queries(other) == 1);
    node_close(other);
    for (int i = 0; i < 4; i++)
        assert_string_equal(outcome(0), "covered");
    assert_int_equal(nodes_up(), 1);
}

static void test_unhealthy_and_drained_nodes_get_no_new_queries(void **state)
{
    struct error err;
    (void)state;
    config.url_count = 2;
    start();
    other->fail = "health";
    other->fail_status = 503;
    other->fail_body = "{\"status\": \"OUT_OF_SERVICE\"}";
    LOOP_UNTIL(base, nodes_up() == 1);
    assert_non_null(strstr(nodes[1].trouble.text, "OUT_OF_SERVICE"));

    assert_true(ask(0) && ask(0));
    config.urls = urls + 1;
    config.url_count = 1;
    assert_true(kylin_cluster_reconfigure(cluster, &config, &err));
    LOOP_UNTIL(base, finished == 2);
    assert_int_equal(last.verdict.reason, REASON_COVERED);
    other->fail = NULL;
    LOOP_UNTIL(base, nodes_up() == 1);
    assert_string_equal(outcome(0), "covered");
    assert_true(queries(node) == 2 && queries(other) == 1);
}

static void test_a_repeated_url_is_one_node(void **state)
{
    static const char *const same[] = {"http://kylin", "http://kylin"};
    struct error err;
    (void)state;

    config = node_config(same, COUNT_OF(same));
    cluster = kylin_cluster_new(&config, &err);
    assert_int_equal(kylin_cluster_nodes(cluster, nodes), 1);
    assert_string_equal(nodes[0].url, "http://kylin");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_a_query_is_forced_to_an_index_and_has_no_password),
        TEST(test_a_server_without_sessions_gets_the_password),
        TEST(test_a_changed_password_is_refused_once_however_many_queries_run),
        TEST(test_an_ended_session_is_replaced),
        TEST(test_http_failures),
        TEST(test_timed_out_and_cancelled_queries_are_stopped),
        TEST(test_the_least_busy_node_is_chosen_up_to_the_limit),
        TEST(test_a_dead_node_costs_no_query),
        TEST(test_unhealthy_and_drained_nodes_get_no_new_queries),
        TEST(test_a_repeated_url_is_one_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

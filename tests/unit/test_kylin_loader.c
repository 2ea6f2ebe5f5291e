#include "tests/unit/catalog_support.h"
#include "tests/unit/kylin_node.h"
#include "tests/unit/unit.h"

#include <stdatomic.h>
#include <string.h>

static struct event_base *base;
static struct node *node, *other;
static const char *urls[2];
static struct kylin_config config;
static struct kylin_cluster *cluster;
static struct kylin_loader *loader;
static struct kylin_loader_status status;
static struct catalog *catalog;

static int set_up(void **state)
{
    (void)state;
    base = event_base_new();
    node = node_start(base);
    other = node_start(base);
    urls[0] = node->url;
    urls[1] = other->url;
    config = node_config(urls, 1);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    kylin_loader_stop(loader);
    kylin_cluster_free(cluster);
    catalog_unref(catalog);
    loader = NULL;
    cluster = NULL;
    catalog = NULL;
    node_stop(node);
    node_stop(other);
    event_base_free(base);
    return 0;
}

static uint64_t attempts(void)
{
    catalog_unref(catalog);
    catalog = kylin_loader_catalog(loader, &status);
    return status.attempts;
}

static void start(void)
{
    struct error err;
    cluster = kylin_cluster_new(&config, &err);
    assert_non_null(cluster);
    loader = kylin_loader_start(cluster, &err);
    assert_non_null(loader);
}

/* Waits for a load that began after now. */
static void load(void)
{
    if (!loader)
        start();
    uint64_t enough = attempts() + 2;
    LOOP_UNTIL(base, attempts() >= enough);
}

static void assert_says(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text ? text : "", part);
}

static const struct catalog_model *model(size_t i)
{
    assert_string_equal(status.trouble.text, "");
    assert_true(i < catalog_model_count(catalog));
    return catalog_model_at(catalog, i);
}

static json_t *list(const char *name)
{
    return json_object_get(node->lists, name);
}

static void set(const char *name, size_t i, const char *key, json_t *value)
{
    assert_int_equal(json_object_set_new(json_array_get(list(name), i), key, value), 0);
}

static void add_segments(int from, int to)
{
    for (json_int_t day = from; day < to; day++)
        json_array_append_new(list("segments"),
                              json_pack("{sosssis{sIsI}}", "id", json_sprintf("s%d", (int)day),
                                        "status", "READY", "index_count", 1, "segRange",
                                        "date_range_start", day * 86400000, "date_range_end",
                                        (day + 1) * 86400000));
}

static void add_model(const char *name)
{
    json_array_append_new(list("models"), json_deep_copy(json_array_get(list("models"), 0)));
    set("models", json_array_size(list("models")) - 1, "uuid", json_string(name));
    set("models", json_array_size(list("models")) - 1, "alias", json_string(name));
}

static void test_only_what_changed_is_fetched_again(void **state)
{
    (void)state;
    add_segments(0, 2);
    add_model("n");
    load();
    const struct catalog_model *m = catalog_model_ref(model(0)), *n = catalog_model_ref(model(1));
    int64_t confirmed_at = status.confirmed_at;
    assert_true(m->segment_count == 2 && m->indexes[0].built[1]);

    set("models", 0, "usage", json_integer(5));
    set("segments", 0, "hit_count", json_integer(5));
    load();
    assert_true(status.generation == 1 && status.confirmed_at > confirmed_at);
    assert_true(node_count(node, "/index?") == 2 && node->passwords == 1);

    set("models", 1, "mvcc", json_integer(1));
    load();
    assert_true(model(0) == m && model(1) != n && node_count(node, "/index?") == 3);

    set("tables", 0, "last_snapshot_path", json_string("x"));
    set("tables", 0, "snapshot_last_modified", json_integer(4));
    set("tables", 0, "snapshot_partition_col", json_string("DAY"));
    json_array_remove(list("models"), 1);
    load();
    assert_true(model(0)->tables[0].snapshot_at == 4000 && catalog_model_count(catalog) == 1);
    assert_true(model(0)->tables[0].snapshot_partitioned);
    catalog_model_unref(m);
    catalog_model_unref(n);
}

static void test_a_segment_that_lacks_an_index_is_asked_about_once(void **state)
{
    (void)state;
    add_segments(0, 3);
    set("segments", 1, "index_count", json_integer(0));
    set("segments", 2, "index_count", json_null());
    load();
    const bool *built = model(0)->indexes[0].built;
    assert_true(built[0] && !built[1] && built[2]);
    add_segments(3, 4);
    load();
    assert_int_equal(model(0)->segment_count, 4);
    assert_true(node_count(node, "segment_id=") == 1 && node_count(node, "segment_id=s2") == 1);
}

static void test_pages_that_shift_or_repeat_entries(void **state)
{
    (void)state;
    add_segments(0, 8);
    node->page_size = 2;
    node->reversals = 1;
    start();
    LOOP_UNTIL(base, attempts() > 0);
    assert_int_equal(model(0)->segment_count, 8);

    add_segments(6, 9);
    load();
    assert_int_equal(model(0)->segment_count, 9);
}

static void test_endless_or_long_lists_set_a_model_aside(void **state)
{
    (void)state;
    add_segments(0, 3);
    config.max_segments = 3;
    node->ignores_offset = true;
    load();
    assert_says(model(0)->problem, "segments repeats itself without end");
    load();
    assert_int_equal(status.generation, 1);

    node->ignores_offset = false;
    load();
    assert_null(model(0)->problem);
    add_segments(3, 4);
    load();
    assert_says(model(0)->problem, "more segments than the limit of 3");
}

static void test_what_cannot_be_loaded_leaves_the_rest(void **state)
{
    static const char *const projects[] = {"missing", "p", "P"};
    (void)state;
    config.projects = projects;
    config.project_count = 3;
    config.max_models = 2;
    add_model("n");
    set("models", 0, "status", json_string("BROKEN"));
    load();
    assert_says(status.warning.text, "no project missing");
    assert_says(model(0)->problem, "broken");
    assert_null(model(1)->problem);
    assert_int_equal(node_count(node, "/models/u/"), 0);

    add_model("o");
    load();
    assert_says(status.warning.text, "more models than the limit of 2");
    assert_int_equal(catalog_model_count(catalog), 2);
}

static void test_a_model_that_times_out_is_set_aside(void **state)
{
    (void)state;
    config.metadata_timeout = US_PER_SECOND;
    node->hang = "index";
    start();
    LOOP_UNTIL(base, attempts() && catalog);
    assert_says(model(0)->problem, "longer than 1 s");
}

static void test_an_outage_in_the_middle_of_a_load_blames_no_model(void **state)
{
    (void)state;
    load();
    node->outage = "segments";
    node->fail_status = 500;
    node->fail_body = "{\"code\": \"999\", \"msg\": \"no database\"}";
    LOOP_UNTIL(base, node->fail);
    load();
    assert_true(status.generation == 1 && !catalog_model_at(catalog, 0)->problem);
}

static void test_an_error_that_repeats_for_one_model_sets_it_aside(void **state)
{
    (void)state;
    node->fail = "index";
    node->fail_status = 500;
    node->fail_body = "{\"code\": \"999\", \"msg\": \"no index plan\"}";
    load();
    assert_says(model(0)->problem, "no index plan");
    node->fail = NULL;
    load();
    assert_null(model(0)->problem);
}

static void test_sub_partitions_are_listed_when_their_segment_changes(void **state)
{
    (void)state;
    add_segments(0, 1);
    set("segments", 0, "multi_partition_count", json_integer(3));
    set("models", 0, "multi_partition_desc",
        support_json("{'columns': ['F.DAY'], 'partitions': [{'id': 7, 'values': ['a']},"
                     " {'id': 2, 'values': ['b']}, {'id': 4, 'values': ['c']}]}"));
    json_object_set_new(
        node->lists, "multi_partition",
        support_json("[{'id': 2, 'status': 'LOADING'}, {'id': 4, 'status': 'ONLINE'},"
                     " {'id': 7, 'status': 'REFRESHING'}]"));
    load();
    assert_memory_equal(model(0)->segments[0].has_part, ((bool[]){true, false, true}), 3);
    add_segments(1, 2);
    load();
    assert_true(model(0)->segments[0].has_part[0] && !model(0)->segments[1].has_part[0]);
    assert_int_equal(node_count(node, "/multi_partition?"), 1);

    set("multi_partition", 0, "status", json_string("ONLINE"));
    set("segments", 0, "mvcc", json_integer(1));
    load();
    assert_true(model(0)->segments[0].has_part[1]);
}

static void count_call(void *calls)
{
    atomic_fetch_add((atomic_int *)calls, 1);
}

static void test_a_failed_load_keeps_the_catalog(void **state)
{
    static atomic_int calls;
    (void)state;
    load();
    kylin_loader_subscribe(loader, count_call, &calls);
    node->fail = "models";
    node->fail_status = 500;
    node->fail_body = "{\"code\": \"999\", \"msg\": \"no database\"}";
    load();
    int64_t confirmed_at = status.confirmed_at;
    assert_says(status.trouble.text, "no database");
    node_close(node);
    load();
    assert_says(status.trouble.text, "cannot reach Kylin");
    assert_true(catalog_model_count(catalog) == 1 && status.confirmed_at == confirmed_at);
    load(); /* the listener runs after the status is published */
    assert_true(calls >= 3);
}

static void test_a_load_can_be_asked_for(void **state)
{
    (void)state;
    config.refresh_interval = US_PER_HOUR;
    start();
    LOOP_UNTIL(base, attempts() > 0 && kylin_loader_wait(loader, 0));
    add_model("n");
    kylin_loader_refresh(loader);
    LOOP_UNTIL(base, attempts() > 0 && catalog_model_count(catalog) == 2);
}

static void test_a_refused_password_is_tried_once_on_one_node(void **state)
{
    struct error err;
    (void)state;
    config.url_count = 2;
    config.password = "wrong";
    load();
    assert_true(kylin_cluster_reconfigure(cluster, &config, &err));
    for (int i = 0; i < 10; i++)
        load();
    assert_says(status.trouble.text, "refused the password of u");
    assert_true(!catalog && node->passwords + other->passwords == 1);

    config.password = "p";
    assert_true(kylin_cluster_reconfigure(cluster, &config, &err));
    LOOP_UNTIL(base, attempts() && catalog);
}

static void test_a_locked_account_waits_for_a_reload(void **state)
{
    struct error err;
    (void)state;
    node->locked = true;
    for (int i = 0; i < 10; i++)
        load();
    assert_says(status.trouble.text, "account u is locked");
    assert_int_equal(node->passwords, 1);
    node->locked = false;
    assert_true(kylin_cluster_reconfigure(cluster, &config, &err));
    LOOP_UNTIL(base, attempts() && catalog);
}

static void test_another_kind_of_server_is_named(void **state)
{
    (void)state;
    node->fail = "";
    node->fail_status = 401;
    node->fail_body = "<html>log in</html>";
    load();
    assert_says(status.trouble.text, "is not Kylin 5");
    node->fail_status = 302;
    LOOP_UNTIL(base, attempts() && strstr(status.trouble.text, "redirects"));
    assert_int_equal(node->passwords + node_count(node, "/projects"), 0);
    node->fail = NULL;
    LOOP_UNTIL(base, attempts() && catalog);
}

/* Would outlast the test's own time limit if the request were waited for. */
static void test_stopping_interrupts_a_load(void **state)
{
    (void)state;
    config.metadata_timeout = US_PER_HOUR;
    node->hang = "tables";
    start();
    LOOP_UNTIL(base, node_count(node, "/tables") == 1);
    assert_false(kylin_loader_wait(loader, 1000));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_only_what_changed_is_fetched_again),
        TEST(test_a_segment_that_lacks_an_index_is_asked_about_once),
        TEST(test_pages_that_shift_or_repeat_entries),
        TEST(test_endless_or_long_lists_set_a_model_aside),
        TEST(test_what_cannot_be_loaded_leaves_the_rest),
        TEST(test_a_model_that_times_out_is_set_aside),
        TEST(test_an_outage_in_the_middle_of_a_load_blames_no_model),
        TEST(test_an_error_that_repeats_for_one_model_sets_it_aside),
        TEST(test_sub_partitions_are_listed_when_their_segment_changes),
        TEST(test_a_failed_load_keeps_the_catalog),
        TEST(test_a_load_can_be_asked_for),
        TEST(test_a_refused_password_is_tried_once_on_one_node),
        TEST(test_a_locked_account_waits_for_a_reload),
        TEST(test_another_kind_of_server_is_named),
        TEST(test_stopping_interrupts_a_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

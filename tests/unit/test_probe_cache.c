#include "router/cache/probe_cache.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <stdio.h>

enum {
    LIFETIME = 100
};

static int set_up(void **state)
{
    *state = probe_cache_new(LIFETIME);
    return 0;
}

static int tear_down(void **state)
{
    probe_cache_free(*state);
    return 0;
}

static void put(struct probe_cache *cache, const char *key, int64_t asked_at)
{
    probe_cache_put(cache, wire_span_text(key), wire_span_text("columns"), asked_at);
}

/* When the probe was made, or -1. */
static int64_t find(struct probe_cache *cache, const char *key)
{
    struct buf found = {.limit = PROBE_CACHE_MAX_ENTRY};
    int64_t asked_at = -1;
    bool hit = probe_cache_get(cache, wire_span_text(key), &found, &asked_at);

    assert_int_equal(hit, found.len > 0);
    buf_free(&found);
    return asked_at;
}

static void test_entries_keep_the_time_of_their_probe(void **state)
{
    put(*state, "ann", 10);
    assert_int_equal(find(*state, "ann"), 10);
    assert_int_equal(find(*state, "an"), -1);
    assert_int_equal(find(*state, "Ann"), -1);
    put(*state, "ann", 200);
    assert_int_equal(find(*state, "ann"), 200);
}

static void test_a_probe_counts_for_its_lifetime(void **state)
{
    struct probe_cache *exact = probe_cache_new(0);

    assert_int_equal(probe_cache_current_since(*state, 500), 500 - LIFETIME);
    assert_int_equal(probe_cache_current_since(exact, 500), 500);
    probe_cache_free(exact);
}

static void test_no_probe_from_before_the_end_of_a_change_counts(void **state)
{
    probe_cache_begin_change(*state);
    probe_cache_begin_change(*state);
    probe_cache_end_change(*state, true, 480);
    assert_int_equal(probe_cache_current_since(*state, 500), 500);
    probe_cache_end_change(*state, true, 510);
    assert_int_equal(probe_cache_current_since(*state, 520), 511);
    assert_int_equal(probe_cache_current_since(*state, 505), 505);
}

static void test_a_refused_change_leaves_the_probes(void **state)
{
    put(*state, "ann", 450);
    probe_cache_begin_change(*state);
    probe_cache_end_change(*state, false, 480);
    assert_int_equal(probe_cache_current_since(*state, 500), 500 - LIFETIME);
    assert_int_equal(find(*state, "ann"), 450);
}

static void test_oldest_entries_make_room(void **state)
{
    char *large = g_strnfill(PROBE_CACHE_MAX_ENTRY, 'x'), key[16];
    struct wire_span half = {(uint8_t *)large, PROBE_CACHE_MAX_ENTRY / 2};

    put(*state, large, 0);
    assert_int_equal(find(*state, large), -1);
    for (size_t i = 0; i <= PROBE_CACHE_MAX_BYTES / half.len; i++) {
        snprintf(key, sizeof key, "%zu", i);
        probe_cache_put(*state, wire_span_text(key), half, 0);
    }
    assert_int_equal(find(*state, "0"), -1);
    assert_int_equal(find(*state, "10"), 0);
    assert_int_equal(find(*state, key), 0);
    g_free(large);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_entries_keep_the_time_of_their_probe),
        TEST(test_a_probe_counts_for_its_lifetime),
        TEST(test_no_probe_from_before_the_end_of_a_change_counts),
        TEST(test_a_refused_change_leaves_the_probes),
        TEST(test_oldest_entries_make_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

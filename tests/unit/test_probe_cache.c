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

static void put(struct probe_cache *cache, const char *key, struct probe_stamp stamp)
{
    probe_cache_put(cache, wire_span_text(key), wire_span_text("columns"), stamp);
}

static bool has(struct probe_cache *cache, const char *key, int64_t now)
{
    struct buf found = {.limit = PROBE_CACHE_MAX_ENTRY};
    bool hit = probe_cache_get(cache, wire_span_text(key), now, &found);

    assert_int_equal(hit, found.len > 0);
    buf_free(&found);
    return hit;
}

static void test_entries_age_from_when_the_probe_began(void **state)
{
    put(*state, "ann", probe_cache_stamp(*state, 10));
    assert_true(has(*state, "ann", 10 + LIFETIME - 1));
    assert_false(has(*state, "an", 10) || has(*state, "Ann", 10));
    assert_false(has(*state, "ann", 10 + LIFETIME));
    put(*state, "ann", probe_cache_stamp(*state, 200));
    assert_true(has(*state, "ann", 200));
}

static void test_no_probe_that_overlaps_a_change_is_kept(void **state)
{
    struct probe_stamp before = probe_cache_stamp(*state, 0);

    put(*state, "old", before);
    probe_cache_begin_change(*state);
    probe_cache_begin_change(*state);
    probe_cache_end_change(*state, 0);
    struct probe_stamp during = probe_cache_stamp(*state, 0);
    put(*state, "within", during);
    assert_false(has(*state, "old", 0) || has(*state, "within", 0));
    probe_cache_end_change(*state, 0);

    put(*state, "around", before);
    put(*state, "across", during);
    put(*state, "after", probe_cache_stamp(*state, 0));
    assert_false(has(*state, "around", 0) || has(*state, "across", 0));
    assert_false(probe_cache_is_current(*state, during, 0));
    assert_true(has(*state, "after", 0));
}

static void test_no_probe_is_kept_until_a_change_has_settled(void **state)
{
    probe_cache_begin_change(*state);
    probe_cache_end_change(*state, 20);
    put(*state, "early", probe_cache_stamp(*state, 19));
    put(*state, "late", probe_cache_stamp(*state, 20));
    assert_false(has(*state, "early", 20));
    assert_true(has(*state, "late", 20));
}

static void test_oldest_entries_make_room(void **state)
{
    char *large = g_strnfill(PROBE_CACHE_MAX_ENTRY, 'x'), key[16];
    struct wire_span half = {(uint8_t *)large, PROBE_CACHE_MAX_ENTRY / 2};
    struct probe_stamp stamp = probe_cache_stamp(*state, 0);

    put(*state, large, stamp);
    assert_false(has(*state, large, 0));
    for (size_t i = 0; i <= PROBE_CACHE_MAX_BYTES / half.len; i++) {
        snprintf(key, sizeof key, "%zu", i);
        probe_cache_put(*state, wire_span_text(key), half, stamp);
    }
    assert_false(has(*state, "0", 0));
    assert_true(has(*state, "10", 0) && has(*state, key, 0));
    g_free(large);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_entries_age_from_when_the_probe_began),
        TEST(test_no_probe_that_overlaps_a_change_is_kept),
        TEST(test_no_probe_is_kept_until_a_change_has_settled),
        TEST(test_oldest_entries_make_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

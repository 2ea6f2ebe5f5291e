#include "common/lru.h"
#include "tests/unit/unit.h"

#include <string.h>

static size_t put(struct lru *lru, const char *key, size_t weight)
{
    char *value = g_strdup(key);
    return lru_put(lru, value, strlen(value), value, weight);
}

static bool append(void *value, void *text)
{
    g_string_append(text, value);
    return false;
}

/* The most recently used first. */
static void assert_holds(struct lru *lru, const char *keys, size_t weight)
{
    g_autoptr(GString) found = g_string_new("");

    lru_remove_if(lru, append, found);
    assert_string_equal(found->str, keys);
    assert_int_equal(lru_count(lru), strlen(keys));
    assert_int_equal(lru_weight(lru), weight);
}

static void test_the_least_recently_used_make_room(void **state)
{
    struct lru *lru = lru_new(10, g_free);
    (void)state;

    assert_int_equal(put(lru, "a", 3) + put(lru, "b", 3) + put(lru, "c", 4), 0);
    assert_string_equal(lru_get(lru, "a", 1), "a");
    assert_string_equal(lru_peek(lru, "b", 1), "b");
    assert_null(lru_get(lru, "a\0", 2));
    assert_holds(lru, "acb", 10);
    assert_int_equal(put(lru, "d", 4), 2);
    assert_holds(lru, "da", 7);
    assert_int_equal(put(lru, "a", 6), 0);
    assert_holds(lru, "ad", 10);
    assert_int_equal(put(lru, "a", 11), 0);
    assert_holds(lru, "d", 4);
    lru_free(lru);
}

static bool is_vowel(void *value, void *arg)
{
    (void)arg;
    return strpbrk(value, "aeiou");
}

static void test_values_leave_by_key_by_test_and_all_at_once(void **state)
{
    struct lru *lru = lru_new(10, g_free);
    (void)state;

    for (char key[] = "a"; *key <= 'f'; ++*key)
        put(lru, key, 1);
    g_autofree char *taken = lru_take(lru, "b", 1);
    assert_string_equal(taken, "b");
    assert_null(lru_take(lru, "b", 1));
    lru_remove(lru, "c", 1);
    lru_remove_if(lru, is_vowel, NULL);
    assert_holds(lru, "fd", 2);
    assert_int_equal(lru_trim(lru, 0), 0);
    assert_int_equal(lru_trim(lru, 1), 1);
    assert_holds(lru, "f", 1);
    lru_clear(lru);
    assert_holds(lru, "", 0);
    lru_free(lru);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_least_recently_used_make_room),
        cmocka_unit_test(test_values_leave_by_key_by_test_and_all_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "policy/catalog/range.h"
#include "tests/unit/unit.h"

#include <glib.h>

enum {
    VALUES = 200
};

static struct range_set random_set(GRand *random, int pieces, bool holds[VALUES])
{
    struct range_set set = {0};

    for (int i = 0; i < pieces; i++) {
        int start = g_rand_int_range(random, 0, VALUES - 4),
            length = g_rand_int_range(random, 0, 4);
        struct range_set piece = range_set_of(start, start + length);
        set = range_set_union(&set, &piece);
        for (int v = start; v < start + length; v++)
            holds[v] = true;
    }
    return set;
}

/* Small sets are exact; one with too many ranges may gain values but never loses one. */
static void test_sets_agree_with_bitmaps(void **state)
{
    GRand *random = g_rand_new_with_seed(7);
    (void)state;

    for (int round = 0; round < 500; round++) {
        bool in_a[VALUES] = {0}, in_b[VALUES] = {0}, exact = round % 2;
        int pieces = exact ? RANGE_SET_MAX / 2 : RANGE_SET_MAX * 3;
        struct range_set a = random_set(random, pieces, in_a), b = random_set(random, pieces, in_b);
        struct range_set either = range_set_union(&a, &b), both = range_set_intersect(&a, &b);
        for (int v = 0; v < VALUES; v++) {
            bool in_either = range_set_overlaps(&either, (struct range){v, v + 1});
            bool in_both = range_set_overlaps(&both, (struct range){v, v + 1});
            assert_true(exact ? in_either == (in_a[v] || in_b[v])
                              : in_either >= (in_a[v] || in_b[v]));
            assert_true(exact ? in_both == (in_a[v] && in_b[v]) : in_both >= (in_a[v] && in_b[v]));
        }
    }
    g_rand_free(random);
}

static void test_null_is_a_value_of_its_own(void **state)
{
    struct range_set all = range_set_all(), some = range_set_of(INT64_MIN, INT64_MAX);
    (void)state;

    assert_true(range_set_union(&all, &some).null);
    assert_false(range_set_intersect(&all, &some).null);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sets_agree_with_bitmaps),
        cmocka_unit_test(test_null_is_a_value_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "router/verify/budget.h"
#include "router/verify/sampled_shapes.h"
#include "tests/unit/unit.h"

#include "common/clock.h"

#include <glib.h>

static void test_spent_time_comes_back_at_the_rate(void **state)
{
    struct budget *budget = budget_new(US_PER_MINUTE, 0);

    (void)state;
    assert_true(budget_allows(budget, 10 * US_PER_HOUR));
    budget_spend(budget, 2 * US_PER_MINUTE);
    assert_false(budget_allows(budget, 11 * US_PER_HOUR - US_PER_SECOND));
    assert_true(budget_allows(budget, 11 * US_PER_HOUR + US_PER_SECOND));
    assert_int_equal(budget_spent(budget), 2 * US_PER_MINUTE);
    budget_free(budget);
}

static void test_a_claim_comes_before_other_work(void **state)
{
    struct budget *budget = budget_new(US_PER_MINUTE, 0);

    (void)state;
    budget_spend(budget, 2 * US_PER_MINUTE);
    assert_false(budget_claim(budget, 0));
    assert_false(budget_allows(budget, 2 * US_PER_HOUR));
    assert_true(budget_claim(budget, 2 * US_PER_HOUR));
    assert_true(budget_allows(budget, 2 * US_PER_HOUR));

    budget_spend(budget, 2 * US_PER_MINUTE);
    assert_false(budget_claim(budget, 2 * US_PER_HOUR));
    budget_release(budget);
    assert_true(budget_allows(budget, 4 * US_PER_HOUR));
    budget_free(budget);
}

static void test_a_full_bucket_forgets_one_shape(void **state)
{
    g_autofree struct sampled_shapes *shapes = g_new0(struct sampled_shapes, 1);
    size_t kept = 0;

    (void)state;
    for (uint64_t i = 0; i <= SAMPLED_SHAPES_PER_BUCKET; i++) {
        assert_true(sampled_shapes_add(shapes, i * SAMPLED_SHAPES_BUCKETS));
        assert_false(sampled_shapes_add(shapes, i * SAMPLED_SHAPES_BUCKETS));
    }
    for (uint64_t i = 0; i <= SAMPLED_SHAPES_PER_BUCKET; i++) {
        kept += sampled_shapes_has(shapes, i * SAMPLED_SHAPES_BUCKETS);
        sampled_shapes_remove(shapes, i * SAMPLED_SHAPES_BUCKETS);
        assert_false(sampled_shapes_has(shapes, i * SAMPLED_SHAPES_BUCKETS));
    }
    assert_int_equal(kept, SAMPLED_SHAPES_PER_BUCKET);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spent_time_comes_back_at_the_rate),
        cmocka_unit_test(test_a_claim_comes_before_other_work),
        cmocka_unit_test(test_a_full_bucket_forgets_one_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "router/verify/budget.h"
#include "tests/unit/unit.h"

#include "common/clock.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spent_time_comes_back_at_the_rate),
        cmocka_unit_test(test_a_claim_comes_before_other_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

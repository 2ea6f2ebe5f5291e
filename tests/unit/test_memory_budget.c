#include "common/clock.h"
#include "common/macros.h"
#include "common/memory_budget.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <stdatomic.h>
#include <string.h>

#define MB ((size_t)1 << 20)

static atomic_int excesses;

static void on_excess(void *arg)
{
    (void)arg;
    excesses++;
}

static int set_up(void **state)
{
    excesses = 0;
    *state = memory_budget_new(64 * MB, on_excess, NULL);
    return 0;
}

static int tear_down(void **state)
{
    struct memory_stats stats = memory_budget_stats(*state);

    for (enum memory_use use = 0; use < MEMORY_USE_COUNT; use++)
        assert_int_equal(stats.bytes[use], 0);
    memory_budget_free(*state);
    return 0;
}

static bool take(struct memory_charge *charge, size_t bytes)
{
    return memory_charge_try(charge, bytes, MEMORY_REQUIRED, NULL);
}

static void test_a_user_gets_a_share_of_what_the_others_leave(void **state)
{
    struct memory_charge rows = memory_charge_for(*state, "ann", MEMORY_REPLIES);
    struct memory_charge text = memory_charge_for(*state, "ann", MEMORY_STATEMENTS);
    struct memory_charge other = memory_charge_for(*state, "bob", MEMORY_STATEMENTS);
    struct error why;

    assert_true(memory_charge_try(&rows, 32 * MB, MEMORY_OPTIONAL, NULL));
    assert_false(memory_charge_try(&rows, 32 * MB + 1, MEMORY_OPTIONAL, NULL));
    assert_true(take(&text, 16 * MB));
    assert_false(take(&text, 16 * MB + 1));
    assert_true(take(&other, 12 * MB));
    assert_false(memory_charge_try(&other, 13 * MB, MEMORY_REQUIRED, &why));
    assert_string_equal(why.text, "it needs 13312 KB or more, and the user's share of "
                                  "memory.max_size (65536 KB) has room for 12288 KB; the user "
                                  "holds 0 KB besides, and other users 49152 KB");

    struct memory_stats stats = memory_budget_stats(*state);
    assert_int_equal(stats.bytes[MEMORY_REPLIES], 32 * MB);
    assert_int_equal(stats.bytes[MEMORY_STATEMENTS], 28 * MB);
    assert_int_equal(stats.refusals[MEMORY_OPTIONAL], 1);
    assert_int_equal(stats.refusals[MEMORY_REQUIRED], 2);
    memory_charge_close(&rows);
    memory_charge_close(&text);
    assert_true(take(&other, 48 * MB));
    memory_charge_close(&other);
}

static void test_small_and_shrinking_charges_are_never_refused(void **state)
{
    struct memory_charge large = memory_charge_for(*state, "ann", MEMORY_PREPARED);
    struct memory_charge small = memory_charge_on(large.account, MEMORY_STATEMENTS);
    struct memory_charge nobodys = memory_charge_on(NULL, MEMORY_REPLIES);

    memory_charge_set(&large, 100 * MB);
    assert_true(take(&large, 99 * MB));
    assert_true(take(&small, MEMORY_UNCOUNTED - 1));
    assert_int_equal(memory_budget_stats(*state).bytes[MEMORY_STATEMENTS], 0);
    assert_true(take(&small, MEMORY_SMALL));
    assert_false(take(&small, MEMORY_SMALL + 1));
    assert_int_equal(memory_budget_stats(*state).bytes[MEMORY_STATEMENTS], MEMORY_SMALL);
    assert_true(take(&nobodys, 100 * MB));
    memory_charge_close(&nobodys);
    memory_charge_close(&small);
    memory_charge_close(&large);
}

static void test_caches_give_way(void **state)
{
    struct memory_charge cache = memory_charge_for_cache(*state);
    struct memory_charge text = memory_charge_for(*state, "ann", MEMORY_STATEMENTS);

    memory_charge_set(&cache, 60 * MB);
    assert_int_equal(excesses, 0);
    assert_true(take(&text, 10 * MB) && take(&text, 48 * MB));
    assert_int_equal(excesses, 1);
    assert_int_equal(memory_budget_excess(*state), 44 * MB);
    memory_charge_set(&cache, 16 * MB);
    assert_int_equal(memory_budget_excess(*state), 0);

    memory_budget_set_limit(*state, 4 * MB);
    assert_int_equal(excesses, 2);
    assert_int_equal(memory_budget_excess(*state), 16 * MB);
    memory_charge_close(&cache);
    assert_int_equal(memory_budget_excess(*state), 0);
    assert_true(memory_budget_has_released(*state, 60 * MB));
    assert_false(memory_budget_has_released(*state, 1));
    memory_charge_close(&text);
}

static void test_a_refusal_is_owed_by_whoever_holds_most(void **state)
{
    struct memory_charge most = memory_charge_for(*state, "ann", MEMORY_STATEMENTS);
    struct memory_charge some = memory_charge_for(*state, "bob", MEMORY_STATEMENTS);
    struct memory_charge refused = memory_charge_for(*state, "cy", MEMORY_STATEMENTS);

    assert_true(take(&most, 48 * MB) && take(&some, 12 * MB));
    assert_false(take(&refused, 49 * MB)); /* which could never fit */
    assert_false(memory_account_owes(most.account, MEMORY_REQUIRED, 0));
    assert_false(take(&refused, 8 * MB));
    assert_true(memory_account_owes(most.account, MEMORY_REQUIRED, 0));
    assert_false(memory_account_owes(most.account, MEMORY_REQUIRED, clock_steady_us() + 1));
    assert_false(memory_account_owes(most.account, MEMORY_OPTIONAL, 0));
    assert_false(memory_account_owes(some.account, MEMORY_REQUIRED, 0));
    memory_charge_set(&most, 41 * MB);
    assert_true(memory_account_owes(most.account, MEMORY_REQUIRED, 0));
    memory_charge_set(&most, 40 * MB);
    assert_false(memory_account_owes(most.account, MEMORY_REQUIRED, 0));
    memory_charge_close(&most);
    memory_charge_close(&some);
    memory_charge_close(&refused);
}

static void *come_and_go(void *budget)
{
    static const char *const users[] = {"ann", "bob", "cy"};
    g_autoptr(GRand) random = g_rand_new_with_seed(14);

    for (size_t i = 0; i < 2000; i++) {
        struct memory_charge charge =
            memory_charge_for(budget, users[i % COUNT_OF(users)], MEMORY_REPLIES);
        take(&charge, (size_t)g_rand_int_range(random, 0, 40 << 20));
        memory_charge_move(&charge, NULL, MEMORY_CACHES);
        memory_charge_close(&charge);
    }
    return NULL;
}

static void test_threads_leave_nothing_behind(void **state)
{
    GThread *threads[4];

    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = g_thread_new("user", come_and_go, *state);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        g_thread_join(threads[i]);
    struct memory_charge charge = memory_charge_for(*state, "ann", MEMORY_STATEMENTS);
    assert_true(take(&charge, 48 * MB));
    memory_charge_close(&charge);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_a_user_gets_a_share_of_what_the_others_leave),
        TEST(test_small_and_shrinking_charges_are_never_refused),
        TEST(test_caches_give_way),
        TEST(test_a_refusal_is_owed_by_whoever_holds_most),
        TEST(test_threads_leave_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

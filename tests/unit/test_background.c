#include "common/background.h"
#include "common/clock.h"
#include "tests/unit/unit.h"

#define SHORT (20 * US_PER_MS)

struct job {
    struct background thread;
    GAsyncQueue *rounds;
};

static void *run(void *arg)
{
    struct job *job = arg;

    while (background_wait(&job->thread, INT64_MAX))
        g_async_queue_push(job->rounds, job);
    return NULL;
}

static void test_each_wake_up_gives_a_round_until_the_join(void **state)
{
    struct job job = {.rounds = g_async_queue_new()};
    (void)state;

    assert_true(background_start(&job.thread, "test", run, &job, &(struct error){0}));
    for (int i = 0; i < 100; i++) {
        background_wake(&job.thread);
        assert_non_null(g_async_queue_timeout_pop(job.rounds, US_PER_MINUTE));
    }
    background_join(&job.thread);
    assert_null(g_async_queue_try_pop(job.rounds));
    g_async_queue_unref(job.rounds);
}

static void test_a_wake_up_outlasts_a_rest_and_ends_one_wait(void **state)
{
    struct background bg = {0};
    int64_t began = clock_steady_us();
    (void)state;

    background_wake(&bg);
    assert_true(background_rest(&bg, SHORT));
    assert_true(background_wait(&bg, INT64_MAX));
    assert_true(background_wait(&bg, SHORT));
    assert_true(clock_steady_us() - began >= 2 * SHORT);
}

static void test_a_stop_lasts_and_needs_no_thread(void **state)
{
    struct background bg = {0};
    (void)state;

    assert_false(background_is_stopping(&bg));
    background_join(&bg);
    assert_true(background_is_stopping(&bg));
    assert_false(background_wait(&bg, INT64_MAX));
    assert_false(background_rest(&bg, INT64_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_wake_up_gives_a_round_until_the_join),
        cmocka_unit_test(test_a_wake_up_outlasts_a_rest_and_ends_one_wait),
        cmocka_unit_test(test_a_stop_lasts_and_needs_no_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

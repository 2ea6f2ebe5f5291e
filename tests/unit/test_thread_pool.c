#include "common/thread_pool.h"
#include "tests/unit/unit.h"

#include <glib.h>

struct turns {
    GMutex start;
    GString *taken;
};

/* A job is a string, and takes a turn for each of its letters. */
static bool take_letter(void *job, void *context)
{
    struct turns *turns = context;
    const char **letters = job;

    g_mutex_lock(&turns->start);
    g_string_append_c(turns->taken, *(*letters)++);
    g_mutex_unlock(&turns->start);
    return **letters;
}

static void test_jobs_take_turns_within_the_limit_and_end_before_the_pool(void **state)
{
    struct turns turns = {.taken = g_string_new("")};
    struct thread_pool *pool = thread_pool_new(1, 2, take_letter, &turns);
    const char *jobs[] = {"abc", "12", "x"};
    (void)state;

    g_mutex_lock(&turns.start);
    assert_true(thread_pool_push(pool, &jobs[0]));
    assert_true(thread_pool_push(pool, &jobs[1]));
    assert_false(thread_pool_push(pool, &jobs[2]));
    g_mutex_unlock(&turns.start);
    thread_pool_free(pool);
    assert_string_equal(turns.taken->str, "a1b2c");
    g_string_free(turns.taken, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_jobs_take_turns_within_the_limit_and_end_before_the_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

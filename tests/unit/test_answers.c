#include "router/cache/answers.h"
#include "tests/unit/unit.h"

#include <event2/buffer.h>
#include <string.h>

enum {
    ANY = ANSWERS_KEPT | ANSWERS_COMING | ANSWERS_NEW,
    MEGABYTE = 1 << 20,
};

struct requester {
    struct answer_waiter waiter;
    struct answer *answer;
    enum answers_want found;
    atomic_int woken;
};

static void wake(void *requester)
{
    ((struct requester *)requester)->woken++;
}

static bool find(struct answers *cache, struct requester *a, const char *key, unsigned want,
                 int64_t not_before, int64_t now)
{
    *a = (struct requester){.waiter = {.wake = wake, .arg = a}};
    struct answers_search search = {wire_span_text(key), not_before, now, want, &a->waiter, NULL};
    a->answer = answers_find(cache, &search, &a->found);
    return a->answer;
}

static void finish(struct answers *cache, struct answer *answer, size_t size, enum reason reason)
{
    struct kylin_result result = {.verdict.reason = reason,
                                  .rows = evbuffer_new(),
                                  .realizations = &(struct plan_realization){"uuid", 7},
                                  .realization_count = 1};

    for (uint32_t i = 0; i < size / sizeof i; i++)
        evbuffer_add(result.rows, &i, sizeof i);
    answers_finish(cache, answer, &result);
    evbuffer_free(result.rows);
}

static void put(struct answers *cache, const char *key, size_t size, int64_t now)
{
    struct requester a;

    assert_true(find(cache, &a, key, ANSWERS_NEW, 0, now));
    finish(cache, a.answer, size, REASON_COVERED);
    answer_unref(a.answer);
}

static bool has(struct answers *cache, const char *key, int64_t not_before)
{
    struct requester a;
    bool found = find(cache, &a, key, ANSWERS_KEPT, not_before, not_before);

    answer_unref(a.answer);
    return found;
}

static void test_rows_of_any_size_come_back_and_outlive_the_cache(void **state)
{
    static const size_t sizes[] = {0, 4, 16 << 10, (16 << 10) + 4, 300000};
    (void)state;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct answers *cache = answers_new((struct answers_limits){MEGABYTE, MEGABYTE});
        struct evbuffer *rows = evbuffer_new();
        struct requester a;
        put(cache, "k", sizes[i], 1);
        assert_true(find(cache, &a, "k", ANY, 0, 2));
        assert_int_equal(a.found, ANSWERS_KEPT);
        answers_free(cache);

        assert_string_equal(answer_result(a.answer)->realizations[0].model_uuid, "uuid");
        answer_add_rows(a.answer, rows);
        assert_int_equal(evbuffer_get_length(rows), sizes[i]);
        for (uint32_t n = 0, value; evbuffer_remove(rows, &value, sizeof value) > 0; n++)
            assert_int_equal(value, n);
        evbuffer_free(rows);
        answer_unref(a.answer);
    }
}

static void test_the_least_recently_used_go_first(void **state)
{
    struct answers *cache = answers_new((struct answers_limits){35000, 12000});
    (void)state;

    put(cache, "a", 10000, 1);
    put(cache, "b", 10000, 1);
    put(cache, "c", 10000, 1);
    assert_true(has(cache, "a", 0));
    put(cache, "too large", 12000, 1);
    put(cache, "d", 10000, 1);
    assert_false(has(cache, "too large", 0) || has(cache, "b", 0));
    assert_true(has(cache, "a", 0) && has(cache, "c", 0) && has(cache, "d", 0));
    assert_in_range(answers_stats(cache).bytes, 30000, 35000);
    assert_int_equal(answers_stats(cache).evictions, 1);
    answers_free(cache);
}

static void test_old_doubted_and_failed_answers_are_not_found(void **state)
{
    struct answers *cache = answers_new((struct answers_limits){MEGABYTE, MEGABYTE});
    struct requester a;
    (void)state;

    put(cache, "old", 8, 100);
    assert_true(has(cache, "old", 100));
    assert_false(has(cache, "old", 101) || has(cache, "old", 0));

    put(cache, "doubted", 8, 100);
    assert_true(find(cache, &a, "doubted", ANSWERS_KEPT, 0, 100));
    *answer_doubt(a.answer) = true;
    answer_unref(a.answer);
    assert_false(has(cache, "doubted", 0));

    assert_true(find(cache, &a, "failed", ANY, 0, 100));
    finish(cache, a.answer, 0, REASON_KYLIN_ERROR);
    assert_int_equal(a.woken, 1);
    answer_unref(a.answer);
    assert_false(has(cache, "failed", 0));
    assert_int_equal(answers_stats(cache).bytes, 0);
    answers_free(cache);
}

static void test_a_request_from_before_a_change_is_neither_joined_nor_kept(void **state)
{
    struct answers *cache = answers_new((struct answers_limits){MEGABYTE, MEGABYTE});
    struct requester early, late;
    (void)state;

    find(cache, &early, "k", ANY, 0, 100);
    find(cache, &late, "k", ANY, 150, 200);
    assert_int_equal(late.found, ANSWERS_NEW);
    finish(cache, early.answer, 8, REASON_COVERED);
    assert_true(early.woken && !late.woken);
    assert_false(has(cache, "k", 0));
    finish(cache, late.answer, 8, REASON_COVERED);
    assert_true(has(cache, "k", 150));
    answer_unref(early.answer);
    answer_unref(late.answer);
    answers_free(cache);
}

static void test_only_the_last_to_leave_abandons_a_request(void **state)
{
    struct answers *cache = answers_new((struct answers_limits){MEGABYTE, MEGABYTE});
    struct requester first, second, third;
    (void)state;

    find(cache, &first, "k", ANY, 0, 1);
    find(cache, &second, "k", ANY, 0, 2);
    assert_int_equal(second.found, ANSWERS_COMING);
    assert_false(answers_leave(cache, first.answer, &first.waiter));
    assert_false(answers_leave(cache, first.answer, &first.waiter));
    assert_false(answer_is_abandoned(first.answer));
    assert_true(answers_leave(cache, second.answer, &second.waiter));
    assert_true(answer_is_abandoned(first.answer));
    assert_false(find(cache, &third, "k", ANSWERS_KEPT | ANSWERS_COMING, 0, 3));
    answer_unref(first.answer);
    answer_unref(second.answer);
    answers_free(cache);
}

static void test_requests_that_overlap_unshared_still_fill_the_cache(void **state)
{
    struct answers *cache = answers_new((struct answers_limits){MEGABYTE, MEGABYTE});
    struct requester first, second;
    (void)state;

    find(cache, &first, "k", ANSWERS_KEPT | ANSWERS_NEW, 0, 1);
    find(cache, &second, "k", ANSWERS_KEPT | ANSWERS_NEW, 0, 2);
    assert_int_equal(second.found, ANSWERS_NEW);
    finish(cache, first.answer, 8, REASON_COVERED);
    assert_true(first.woken && !second.woken);
    assert_true(has(cache, "k", 0));
    finish(cache, second.answer, 8, REASON_COVERED);
    assert_true(second.woken);
    assert_int_equal(answers_stats(cache).count, 1);
    answer_unref(first.answer);
    answer_unref(second.answer);
    answers_free(cache);
}

struct latecomer {
    struct answers *cache;
    struct requester requester;
    atomic_int woken_on_leaving;
};

static void *leave_once_finished(void *arg)
{
    struct latecomer *late = arg;

    while (!answer_result(late->requester.answer))
        g_thread_yield();
    answers_leave(late->cache, late->requester.answer, &late->requester.waiter);
    late->woken_on_leaving = late->requester.woken;
    return NULL;
}

static void wake_slowly(void *unused)
{
    (void)unused;
    g_usleep(20000);
}

static void test_a_waiter_that_sees_the_result_early_is_free_once_it_leaves(void **state)
{
    struct latecomer late = {.cache = answers_new((struct answers_limits){MEGABYTE, MEGABYTE})};
    struct requester first;
    (void)state;

    find(late.cache, &first, "k", ANY, 0, 1);
    first.waiter.wake = wake_slowly;
    find(late.cache, &late.requester, "k", ANY, 0, 2);
    GThread *thread = g_thread_new("late", leave_once_finished, &late);
    finish(late.cache, first.answer, 8, REASON_COVERED);
    g_thread_join(thread);
    assert_int_equal(late.woken_on_leaving, 1);
    assert_false(answer_is_abandoned(first.answer));
    answer_unref(first.answer);
    answer_unref(late.requester.answer);
    answers_free(late.cache);
}

static void assert_charged(struct memory_budget *budget, size_t replies, size_t caches)
{
    struct memory_stats stats = memory_budget_stats(budget);

    assert_int_equal(stats.bytes[MEMORY_REPLIES], replies);
    assert_int_equal(stats.bytes[MEMORY_CACHES], caches);
}

static void test_an_answer_is_charged_once_for_as_long_as_anybody_has_it(void **state)
{
    struct memory_budget *budget = memory_budget_new((size_t)4 * MEGABYTE, NULL, NULL);
    struct answers *cache = answers_new((struct answers_limits){MEGABYTE, MEGABYTE});
    struct memory_charge ann = memory_charge_for(budget, "ann", MEMORY_STATEMENTS);
    struct memory_charge bob = memory_charge_for(budget, "bob", MEMORY_STATEMENTS);
    struct memory_charge rows = memory_charge_on(ann.account, MEMORY_REPLIES);
    struct kylin_result result = {.rows = evbuffer_new(), .memory = &rows};
    static const char bytes[MEGABYTE / 2];
    struct answer_reader first, second;
    struct requester a;
    (void)state;

    evbuffer_add(result.rows, bytes, sizeof bytes);
    memory_charge_set(&rows, sizeof bytes);
    assert_true(find(cache, &a, "k", ANSWERS_NEW, 0, 1));
    answers_finish(cache, a.answer, &result);
    size_t size = answers_stats(cache).bytes;
    assert_null(rows.account);
    assert_charged(budget, 0, size);

    answers_start_reading(cache, a.answer, ann.account, &first);
    answers_start_reading(cache, a.answer, bob.account, &second);
    assert_true(answers_trim(cache, 1));
    assert_false(answers_trim(cache, 1));
    answers_stop_reading(cache, &first);
    assert_charged(budget, size, 0);
    assert_false(memory_charge_try(&bob, (size_t)3 * MEGABYTE - size + 1, MEMORY_REQUIRED, NULL));
    assert_true(memory_charge_try(&ann, (size_t)3 * MEGABYTE - size + 1, MEMORY_REQUIRED, NULL));
    answers_stop_reading(cache, &second);
    answer_unref(a.answer);
    assert_charged(budget, 0, 0);

    evbuffer_free(result.rows);
    memory_charge_close(&ann);
    memory_charge_close(&bob);
    answers_free(cache);
    memory_budget_free(budget);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_of_any_size_come_back_and_outlive_the_cache),
        cmocka_unit_test(test_the_least_recently_used_go_first),
        cmocka_unit_test(test_an_answer_is_charged_once_for_as_long_as_anybody_has_it),
        cmocka_unit_test(test_old_doubted_and_failed_answers_are_not_found),
        cmocka_unit_test(test_a_request_from_before_a_change_is_neither_joined_nor_kept),
        cmocka_unit_test(test_only_the_last_to_leave_abandons_a_request),
        cmocka_unit_test(test_requests_that_overlap_unshared_still_fill_the_cache),
        cmocka_unit_test(test_a_waiter_that_sees_the_result_early_is_free_once_it_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

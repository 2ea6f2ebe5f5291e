#include "policy/rules/admission.h"
#include "tests/unit/unit.h"

#include <string.h>

struct line {
    struct admission *admission;
    struct ticket tickets[64];
    char users[64];
    int wakes[64];
};

static void count_wake(void *wakes)
{
    ++*(int *)wakes;
}

static void set_limits(struct line *line, int64_t running, int64_t per_user, int64_t waiting)
{
    admission_configure(line->admission,
                        &(struct queue_limits){"q", running, per_user, waiting, 0, "q"}, 1);
}

static enum ticket_state enter(struct line *line, size_t place, char user)
{
    line->users[place] = user;
    line->tickets[place] = (struct ticket){.wake = count_wake, .arg = &line->wakes[place]};
    return admission_enter(line->admission, &(struct queue_limits){"q", 1, 0, 100, 0, "q"},
                           (char[]){user, 0}, &line->tickets[place]);
}

/* A ticket for each letter, which is its user's name. */
static void enter_all(struct line *line, const char *users)
{
    for (size_t i = 0; users[i]; i++)
        enter(line, i, users[i]);
}

static void leave(struct line *line, size_t place)
{
    admission_leave(line->admission, &line->tickets[place], false);
}

/* For each ticket: Running, Waiting, X for refused, or a dot. */
static void assert_states(const struct line *line, const char *wanted)
{
    char found[COUNT_OF(line->tickets) + 1] = "";

    for (size_t i = 0; wanted[i]; i++)
        found[i] = ".WRX"[line->tickets[i].state];
    assert_string_equal(found, wanted);
}

static int set_up(void **state)
{
    struct line *line = *state = g_new0(struct line, 1);

    line->admission = admission_new();
    return 0;
}

static int tear_down(void **state)
{
    struct line *line = *state;

    for (size_t i = 0; i < COUNT_OF(line->tickets); i++)
        leave(line, i);
    admission_free(line->admission);
    g_free(line);
    return 0;
}

static void test_users_take_turns_and_each_keeps_its_order(void **state)
{
    static const size_t order[] = {0, 1, 5, 7, 2, 6, 3, 4};
    struct line *line = *state;

    set_limits(line, 1, 0, 100);
    enter_all(line, "aaaaabbc");
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        assert_int_equal(line->tickets[order[i]].state, TICKET_RUNNING);
        assert_int_equal(line->wakes[order[i]], i > 0);
        leave(line, order[i]);
    }
}

static void test_a_free_place_goes_to_the_user_with_the_fewest(void **state)
{
    set_limits(*state, 4, 0, 100);
    enter_all(*state, "aaaaaabbb");
    leave(*state, 0);
    leave(*state, 1);
    assert_states(*state, "..RRWWRRW");
}

static void test_a_user_at_the_limit_holds_up_nobody(void **state)
{
    set_limits(*state, 0, 1, 100);
    enter_all(*state, "aabb");
    assert_states(*state, "RWRW");
    leave(*state, 2);
    assert_states(*state, "RW.R");
}

static void test_one_user_cannot_fill_the_waiting_room(void **state)
{
    struct line *line = *state;
    struct queue_status status[QUEUE_MAX];

    set_limits(line, 1, 0, 4);
    enter_all(line, "aaaaaabbb");
    assert_states(line, "RWWXXXWWX");
    assert_true(line->wakes[3] == 1 && line->wakes[4] == 1 && !line->wakes[5]);
    admission_leave(line->admission, &line->tickets[1], true);
    assert_int_equal(admission_status(line->admission, status), 1);
    assert_true(status->running == 1 && status->waiting == 3);
    assert_true(status->admitted == 1 && status->refused == 4 && status->timed_out == 1);
}

static void test_a_reload_keeps_the_occupants(void **state)
{
    struct line *line = *state;

    set_limits(line, 1, 0, 100);
    enter_all(line, "aaaaa");
    set_limits(line, 3, 0, 100);
    assert_states(line, "RRRWW");
    set_limits(line, 2, 0, 100);
    leave(line, 0);
    assert_states(line, ".RRWW");
    admission_configure(line->admission, NULL, 0);
    assert_states(line, ".RRWW");
    assert_int_equal(admission_status(line->admission, (struct queue_status[QUEUE_MAX]){0}), 0);
    leave(line, 1);
    assert_states(line, "..RRW");
    set_limits(line, 3, 0, 100);
    assert_int_equal(enter(line, 0, 'b'), TICKET_WAITING);
}

static void test_a_removed_queue_holds_the_statements_that_reach_it_late(void **state)
{
    enter_all(*state, "aa");
    assert_states(*state, "RW");
}

static void test_no_order_of_events_passes_a_limit_or_wastes_a_place(void **state)
{
    struct line *line = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(3);

    set_limits(line, 5, 2, 12);
    for (int round = 0; round < 20000; round++) {
        size_t place = (size_t)g_rand_int_range(random, 0, 32);
        int running[4] = {0}, waiting[4] = {0}, all_running = 0, all_waiting = 0;
        if (line->tickets[place].state == TICKET_UNUSED)
            enter(line, place, "aaaabbcd"[g_rand_int_range(random, 0, 8)]);
        else
            leave(line, place);

        for (size_t i = 0; i < COUNT_OF(line->tickets); i++) {
            if (line->tickets[i].state == TICKET_RUNNING)
                running[line->users[i] - 'a']++, all_running++;
            if (line->tickets[i].state == TICKET_WAITING)
                waiting[line->users[i] - 'a']++, all_waiting++;
        }
        assert_true(all_running <= 5 && all_waiting <= 12);
        for (size_t user = 0; user < COUNT_OF(running); user++)
            assert_true(running[user] == 2 ||
                        (running[user] < 2 && (!waiting[user] || all_running == 5)));
    }
}

#define line_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        line_test(test_users_take_turns_and_each_keeps_its_order),
        line_test(test_a_free_place_goes_to_the_user_with_the_fewest),
        line_test(test_a_user_at_the_limit_holds_up_nobody),
        line_test(test_one_user_cannot_fill_the_waiting_room),
        line_test(test_a_reload_keeps_the_occupants),
        line_test(test_a_removed_queue_holds_the_statements_that_reach_it_late),
        line_test(test_no_order_of_events_passes_a_limit_or_wastes_a_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

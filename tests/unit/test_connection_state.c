#include "common/macros.h"
#include "router/connection/state.h"
#include "tests/unit/unit.h"

#include <stdbool.h>

static void test_the_ways_through_a_connection(void **state)
{
    static const struct {
        const char *name;
        enum client_state from, to;
        size_t count;
        enum client_event events[6];
    } cases[] = {
        {"a login",
         CLIENT_PROXY_HEADER,
         CLIENT_IDLE,
         5,
         {EVENT_CONNECT, EVENT_GREET, EVENT_AWAIT_BACKEND, EVENT_CHECK_HOST, EVENT_LOG_IN}},
        {"a change of user, which has no greeting",
         CLIENT_IDLE,
         CLIENT_IDLE,
         6,
         {EVENT_CONNECT, EVENT_AWAIT_BACKEND, EVENT_AWAIT_CLIENT, EVENT_AWAIT_BACKEND,
          EVENT_CHECK_HOST, EVENT_LOG_IN}},
        {"a relayed query", CLIENT_IDLE, CLIENT_IDLE, 3, {EVENT_ROUTE, EVENT_RELAY, EVENT_FINISH}},
        {"Kylin's answer", CLIENT_IDLE, CLIENT_IDLE, 3, {EVENT_ROUTE, EVENT_ANSWER, EVENT_FINISH}},
        {"a large statement",
         CLIENT_IDLE,
         CLIENT_ROUTING,
         3,
         {EVENT_SCAN, EVENT_RESUME, EVENT_ROUTE}},
        {"one that is sent before its scan is over",
         CLIENT_SCANNING,
         CLIENT_INVALID,
         1,
         {EVENT_RELAY}},
        {"a refusal", CLIENT_IDLE, CLIENT_IDLE, 2, {EVENT_ROUTE, EVENT_FINISH}},
        {"a split that fails",
         CLIENT_ROUTING,
         CLIENT_RELAYING,
         3,
         {EVENT_RELAY, EVENT_ROUTE, EVENT_RELAY}},
        {"a KILL elsewhere", CLIENT_IDLE, CLIENT_IDLE, 2, {EVENT_KILL, EVENT_FINISH}},
        {"a client that leaves during a write",
         CLIENT_RELAYING,
         CLIENT_CLOSED,
         4,
         {EVENT_ABANDON, EVENT_FINISH, EVENT_CLOSE, EVENT_FLUSH}},
        {"an answer that was not routed", CLIENT_IDLE, CLIENT_INVALID, 1, {EVENT_ANSWER}},
        {"a login that the client declares good",
         CLIENT_AUTH_CLIENT,
         CLIENT_INVALID,
         1,
         {EVENT_LOG_IN}},
        {"a command that finds no memory", CLIENT_IDLE, CLIENT_IDLE, 2, {EVENT_SKIP, EVENT_FINISH}},
        {"relaying what was skipped", CLIENT_IDLE, CLIENT_INVALID, 2, {EVENT_SKIP, EVENT_RELAY}},
        {"StarRocks' reply after Kylin's has begun",
         CLIENT_ANSWERING,
         CLIENT_INVALID,
         1,
         {EVENT_RELAY}},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        enum client_state at = cases[i].from;
        for (size_t e = 0; e < cases[i].count; e++)
            at = state_after(at, cases[i].events[e]);
        if (at != cases[i].to)
            fail_msg("%s ends in state %d", cases[i].name, at);
    }
}

static void test_only_starrocks_lets_a_client_in(void **state)
{
    (void)state;

    for (enum client_state from = CLIENT_PROXY_HEADER; from < CLIENT_IDLE; from++) {
        for (enum client_event event = 0; event < EVENT_COUNT; event++) {
            enum client_state to = state_after(from, event);
            assert_int_equal(to >= CLIENT_IDLE && to != CLIENT_CLOSING,
                             from == CLIENT_AUTH_HOST && event == EVENT_LOG_IN);
            assert_int_equal(to == CLIENT_AUTH_HOST,
                             from == CLIENT_AUTH_BACKEND && event == EVENT_CHECK_HOST);
        }
    }
}

static void test_every_state_can_close_and_none_comes_back(void **state)
{
    (void)state;

    for (enum client_state from = CLIENT_PROXY_HEADER; from < CLIENT_CLOSED; from++)
        assert_int_equal(state_after(state_after(from, EVENT_CLOSE), EVENT_FLUSH), CLIENT_CLOSED);
    for (enum client_state from = CLIENT_ABANDONED; from <= CLIENT_CLOSED; from++) {
        for (enum client_event event = 0; event < EVENT_COUNT; event++) {
            enum client_state to = state_after(from, event);
            assert_true(to == CLIENT_INVALID || to >= from);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_ways_through_a_connection),
        cmocka_unit_test(test_only_starrocks_lets_a_client_in),
        cmocka_unit_test(test_every_state_can_close_and_none_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

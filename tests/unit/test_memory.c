#include "common/arena.h"
#include "common/buf.h"
#include "common/memory.h"
#include "tests/unit/unit.h"

#include <curl/curl.h>
#include <event2/buffer.h>
#include <glib.h>
#include <jansson.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TOO_MUCH ((size_t)1 << 60)

/* Or the sanitizer would end the process before the rule could. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}

static void exhaust_buf(void)
{
    buf_reserve(&(struct buf){.limit = TOO_MUCH}, TOO_MUCH);
}

static void exhaust_arena(void)
{
    arena_alloc(arena_new(TOO_MUCH), TOO_MUCH);
}

static void exhaust_jansson(void)
{
    json_stringn_nocheck("", TOO_MUCH);
}

static void exhaust_libevent(void)
{
    evbuffer_expand(evbuffer_new(), TOO_MUCH);
}

static void exhaust_libcurl(void)
{
    curl_mime_data(curl_mime_addpart(curl_mime_init(NULL)), "", TOO_MUCH);
}

static void exhaust_yajl(void)
{
    memory_for_yajl()->malloc(NULL, TOO_MUCH);
}

static void test_a_failed_allocation_ends_the_process_with_a_message(void **state)
{
    static const struct {
        const char *name;
        void (*exhaust)(void);
    } cases[] = {
        {"buf", exhaust_buf},           {"arena", exhaust_arena},     {"jansson", exhaust_jansson},
        {"libevent", exhaust_libevent}, {"libcurl", exhaust_libcurl}, {"yajl", exhaust_yajl},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char said[4096] = "";
        int ends[2], status;

        assert_int_equal(pipe(ends), 0);
        pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0) {
            setrlimit(RLIMIT_CORE, &(struct rlimit){0});
            dup2(ends[1], STDERR_FILENO);
            cases[i].exhaust();
            _exit(0);
        }
        close(ends[1]);
        assert_int_equal(waitpid(child, &status, 0), child);
        bool spoke = read(ends[0], said, sizeof said - 1) > 0;
        close(ends[0]);
        if (!WIFSIGNALED(status) || !spoke ||
            !g_regex_match_simple("GLib.*failed to allocate", said, 0, 0))
            fail_msg("%s: status %d after \"%s\"", cases[i].name, status, said);
    }
}

static void test_a_stated_limit_is_an_error_instead(void **state)
{
    struct arena *arena = arena_new(64);
    struct buf text = {.limit = 64};
    (void)state;

    assert_null(arena_alloc(arena, TOO_MUCH));
    assert_non_null(arena_alloc(arena, 64));
    assert_false(buf_reserve(&text, TOO_MUCH));
    assert_true(text.failed);
    arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_failed_allocation_ends_the_process_with_a_message),
        cmocka_unit_test(test_a_stated_limit_is_an_error_instead),
    };

    memory_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

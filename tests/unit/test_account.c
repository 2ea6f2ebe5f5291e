#include "backends/starrocks/relay/account.h"
#include "common/macros.h"
#include "tests/unit/unit.h"

#include <glib.h>

static void test_a_host_is_matched_as_its_server_matches_it(void **state)
{
    static const struct {
        const char *account, *client;
        enum account_match want;
    } cases[] = {
        {"'a'@'%'", "fd00::1", ACCOUNT_MATCHES},
        {"'a'@'127.0.0.1'", "127.0.0.1", ACCOUNT_MATCHES},
        {"'a'@'127.0.0.1'", "::ffff:127.0.0.1", ACCOUNT_MATCHES},
        {"'a'@'127.0.0.1'", "127.0.0.10", ACCOUNT_DIFFERS},
        {"'a'@'127.0.0.1'", "::1", ACCOUNT_DIFFERS},
        {"'a'@'10.1.%'", "10.1.2.3", ACCOUNT_MATCHES},
        {"'a'@'10.1.%'", "10.10.2.3", ACCOUNT_DIFFERS},
        {"'a'@'10.1.%'", "no address", ACCOUNT_DIFFERS},
        {"'a'@'10.0.0._'", "10.0.0.7", ACCOUNT_MATCHES},
        {"'a'@'10.0.0._'", "10.0.0.77", ACCOUNT_DIFFERS},
        {"'a'@'10.0.0.\\%'", "10.0.0.7", ACCOUNT_DIFFERS},
        {"'a'@'10.*'", "10.0.0.7", ACCOUNT_DIFFERS},
        {"'a'@'10.0.0.0/8'", "10.0.0.7", ACCOUNT_DIFFERS},
        {"'a'@'localhost'", "127.0.0.1", ACCOUNT_DIFFERS},
        {"'a'@'0:0:0:0:0:0:0:1'", "::1", ACCOUNT_MATCHES},
        {"'a'@'::1'", "::1", ACCOUNT_DIFFERS},
        {"'a'@'FD00:0:%'", "fd00::a", ACCOUNT_MATCHES},
        {"'a'@'%'@'10.0.0.1'", "10.0.0.2", ACCOUNT_DIFFERS},
        {"'a'@['example.com']", "10.0.0.2", ACCOUNT_NEEDS_LOOKUP},
        {"'a'@'%", "10.0.0.2", ACCOUNT_DIFFERS},
        {"%", "10.0.0.2", ACCOUNT_DIFFERS},
        {"", "10.0.0.2", ACCOUNT_DIFFERS},
        {"a@%", "10.0.0.2", ACCOUNT_MATCHES},
        {"a@::1", "::1", ACCOUNT_MATCHES},
        {"a@10.0.0.1", "10.0.0.2", ACCOUNT_DIFFERS},
        {"a@10.0.0.0/8", "10.0.0.2", ACCOUNT_MATCHES},
        {"a@10.0.0.0/255.255.255.0", "10.0.0.2", ACCOUNT_MATCHES},
        {"a@10.0.0.0/255.255.255.0", "10.0.1.2", ACCOUNT_DIFFERS},
        {"a@localhost", "10.0.0.2", ACCOUNT_NEEDS_LOOKUP},
        {"a@%.example.com", "10.0.0.2", ACCOUNT_DIFFERS},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (account_match(cases[i].account, cases[i].client) != cases[i].want)
            fail_msg("%s from %s", cases[i].account, cases[i].client);
}

static void test_only_starrocks_own_words_make_an_account_ephemeral(void **state)
{
    g_autofree char *question = account_existence_question("'a'@'10.0.0.1'");
    (void)state;

    assert_string_equal(question, "SHOW AUTHENTICATION FOR 'a'@'10.0.0.1'");
    assert_null(account_existence_question("'a'@'10.0.%'"));
    assert_null(account_existence_question("'a';b'@'10.0.0.1'"));
    assert_null(account_existence_question("a@10.0.0.1"));
    assert_true(account_is_ephemeral("'a'@'10.0.0.1'", "x: cannot find user 'a'@'10.0.0.1'!."));
    assert_true(account_is_ephemeral("'a@b.c'@'10.0.0.1'", "x: invalid user name: a@b.c."));
    assert_false(account_is_ephemeral("'a'@'10.0.0.1'", "cannot find user 'b'@'10.0.0.1'!"));
    assert_false(account_is_ephemeral("'a'@'10.0.0.1'", "Access denied"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_host_is_matched_as_its_server_matches_it),
        cmocka_unit_test(test_only_starrocks_own_words_make_an_account_ephemeral),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "backends/kylin/cell.h"
#include "backends/kylin/number.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define COLUMN(code, size, places, kind, ...)                                                      \
    {                                                                                              \
        .type = (code), .length = (size), .decimals = (places), .plan.type.id = SQL_TYPE_##kind,   \
        __VA_ARGS__                                                                                \
    }

static const struct kylin_column tiny = COLUMN(1, 4, 0, INTEGER);
static const struct kylin_column big = COLUMN(8, 20, 0, INTEGER);
static const struct kylin_column big_unsigned = COLUMN(8, 20, 0, INTEGER, .flags = 32);
static const struct kylin_column zerofill = COLUMN(3, 5, 0, INTEGER, .flags = 64);
/* DECIMAL(6,2) in StarRocks, DECIMAL(8,2) in MySQL. */
static const struct kylin_column money = COLUMN(246, 10, 2, DECIMAL);
static const struct kylin_column mean =
    COLUMN(246, 10, 2, DECIMAL, .plan.type.scale = 8, .plan.rounded = true);
static const struct kylin_column single = COLUMN(4, 12, 31, FLOAT);
static const struct kylin_column real = COLUMN(5, 22, 31, DOUBLE);
static const struct kylin_column real_fixed = COLUMN(5, 22, 4, DOUBLE);
static const struct kylin_column date = COLUMN(10, 10, 0, DATE);
static const struct kylin_column moment = COLUMN(12, 19, 0, DATETIME);
static const struct kylin_column moment_3 = COLUMN(12, 23, 3, DATETIME);
static const struct kylin_column text = COLUMN(253, 192, 0, STRING);
static const struct kylin_column date_text = COLUMN(253, 192, 0, DATE);
static const struct kylin_column flag_text = COLUMN(253, 192, 0, BOOLEAN);
static const struct kylin_column money_text =
    COLUMN(253, 192, 0, DECIMAL, .plan.type.precision = 5, .plan.type.scale = 3);
static const struct kylin_column time_of_day = COLUMN(11, 10, 0, OTHER);

static const struct kylin_spelling starrocks = {.starrocks = true}, mysql = {0};

/* The text that a client would read, or NULL. The caller frees it. */
static char *spell(const struct kylin_column *column, struct kylin_spelling how, const char *in)
{
    struct buf out = {.limit = 251};
    char *result = NULL;
    if (kylin_cell_encode(column, how, in, strlen(in), &out)) {
        assert_int_equal((uint8_t)out.data[0], out.len - 1);
        result = g_strdup(out.data + 1);
    }
    buf_free(&out);
    return result;
}

static bool accepts(const struct kylin_column *column, int java_type)
{
    struct kylin_target target = kylin_cell_target(column, starrocks);

    return kylin_cell_accepts(&target, java_type);
}

static void expect(const struct kylin_column *column, struct kylin_spelling how, const char *in,
                   const char *want)
{
    char *got = spell(column, how, in);
    if (g_strcmp0(got, want) != 0)
        fail_msg("%s as type %d (starrocks=%d): %s, not %s", in, column->type, how.starrocks,
                 got ? got : "no fit", want ? want : "no fit");
    g_free(got);
}

static void test_spelled_alike_for_both_backends(void **state)
{
    static const struct {
        const struct kylin_column *column;
        const char *in, *want;
    } cases[] = {
        {&tiny, "-128", "-128"},
        {&tiny, "128", NULL},
        {&tiny, "true", "1"},
        {&tiny, "false", "0"},
        {&big, "12.0", "12"},
        {&big, "1.2E7", "12000000"},
        {&big, "1.2E+18", "1200000000000000000"},
        {&big, "1.2E18", NULL},
        {&big, "-0.0", "0"},
        {&big, "12.5", NULL},
        {&big, "-9223372036854775808", "-9223372036854775808"},
        {&big, "9223372036854775808", NULL},
        {&big, "null", NULL},
        {&big, "", NULL},
        {&big, "1 ", NULL},
        {&big, "1E", NULL},
        {&big, "1E+9999", NULL},
        {&big_unsigned, "18446744073709551615", "18446744073709551615"},
        {&big_unsigned, "18446744073709551616", NULL},
        {&big_unsigned, "-1", NULL},
        {&zerofill, "1", NULL},
        {&money, "0E-8", "0.00"},
        {&money, "12.5", "12.50"},
        {&money, "-0.0500", "-0.05"},
        {&money, "1.2E+3", "1200.00"},
        {&money, "0.125", NULL},
        {&money, "1000000", NULL},
        {&mean, "0.125", "0.13"},
        {&mean, "-0.125", "-0.13"},
        {&mean, "0.005", "0.01"},
        {&mean, "-1.2E-7", "0.00"},
        {&mean, "99.995", "100.00"},
        {&mean, "999999.995", NULL},
        {&real, "1.0", "1"},
        {&real, "1.0E7", "10000000"},
        {&real, "1.0E-4", "0.0001"},
        {&real, "0.0", "0"},
        {&real, "NaN", NULL},
        {&real, "-Infinity", NULL},
        {&real, "1E999", NULL},
        {&single, "1.1", "1.1"},
        {&single, "1.0E39", NULL},
        {&date, "2020-01-31", "2020-01-31"},
        {&date, "20200131", "2020-01-31"},
        {&date, "2020/01/31", "2020-01-31"},
        {&date, "2020.01.31", "2020-01-31"},
        {&date, "2020-01-31 00:00:00", "2020-01-31"},
        {&date, "2020-01-31 00:00:01", NULL},
        {&date, "2021-02-29", NULL},
        {&date, "2020-01", NULL},
        {&moment, "1969-12-31", "1969-12-31 00:00:00"},
        {&moment, "2020-01-31T10:00:00.000Z", "2020-01-31 10:00:00"},
        {&text, "null", "null"},
        {&text, "", ""},
        {&text, "é😀 ", "é😀 "},
        {&text, "\xff", NULL},
        {&text, "a\xc3", NULL},
        {&text, "\xc0\x80", NULL},
        {&text, "\xed\xb8\x80", NULL},
        {&text, "\xef\xbf\xbd", NULL},
        {&date_text, "19920101", "1992-01-01"},
        {&flag_text, "true", "1"},
        {&money_text, "1.5", "1.500"},
        {&time_of_day, "10:00:00", NULL},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect(cases[i].column, starrocks, cases[i].in, cases[i].want);
        expect(cases[i].column, mysql, cases[i].in, cases[i].want);
    }
    expect(&text, (struct kylin_spelling){.ascii_only = true}, "é", NULL);
    expect(&text, (struct kylin_spelling){.ascii_only = true}, "e", "e");
}

static void test_spelled_for_each_backend(void **state)
{
    static const struct {
        const struct kylin_column *column;
        const char *in, *starrocks, *mysql;
    } cases[] = {
        {&money, "10000", NULL, "10000.00"},
        {&real, "1.0E-5", "1e-05", "0.00001"},
        {&real, "1.0E-15", "1e-15", "0.000000000000001"},
        {&real, "1.0E-16", "1e-16", "1e-16"},
        {&real, "1.0E15", "1000000000000000", "1e15"},
        {&real, "-1.5E16", "-1.5e+16", "-1.5e16"},
        {&real, "1.2345678901234568E15", "1234567890123456.8", "1234567890123456.8"},
        {&real, "1.9999999999999998E23", "2e+23", "2e23"},
        {&real, "5.6843418860808015E-14", "5.684341886080802e-14",
         "0.00000000000005684341886080802"},
        {&real, "4.9E-324", "5e-324", "5e-324"},
        {&real_fixed, "2.5", "2.5", "2.5000"},
        {&single, "1.2345678E7", "12345678", "12345700"},
        {&single, "1.0E8", "1e+08", "100000000"},
        {&moment, "2020-01-31 10:00:00.12", "2020-01-31 10:00:00.120000", NULL},
        {&moment_3, "2020-01-31 10:00:00.12", "2020-01-31 10:00:00.120000",
         "2020-01-31 10:00:00.120"},
        {&moment_3, "2020-01-31 10:00:00", "2020-01-31 10:00:00", "2020-01-31 10:00:00.000"},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect(cases[i].column, starrocks, cases[i].in, cases[i].starrocks);
        expect(cases[i].column, mysql, cases[i].in, cases[i].mysql);
    }
}

static void test_binary_protocol(void **state)
{
#define BYTES(literal) literal, sizeof(literal) - 1
    static const struct {
        const struct kylin_column *column;
        const char *in, *want;
        size_t len;
    } cases[] = {
        {&tiny, "-2", BYTES("\xfe")},
        {&big, "-9223372036854775808", BYTES("\0\0\0\0\0\0\0\x80")},
        {&single, "1.5", BYTES("\0\0\xc0\x3f")},
        {&real, "-2.0", BYTES("\0\0\0\0\0\0\0\xc0")},
        {&money, "1", BYTES("\0041.00")},
        {&date, "2020-01-31", BYTES("\x04\xe4\x07\x01\x1f")},
        {&moment, "1969-12-31 01:02:03", BYTES("\x07\xb1\x07\x0c\x1f\x01\x02\x03")},
        {&moment, "2020-01-31 00:00:00.001", BYTES("\x0b\xe4\x07\x01\x1f\0\0\0\xe8\x03\0\0")},
        {&date_text, "20200131", BYTES("\0122020-01-31")},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf out = {.limit = 64};
        assert_true(kylin_cell_encode(cases[i].column, (struct kylin_spelling){true, true, false},
                                      cases[i].in, strlen(cases[i].in), &out));
        assert_int_equal(out.len, cases[i].len);
        assert_memory_equal(out.data, cases[i].want, out.len);
        buf_free(&out);
    }
}

static void test_which_java_types_may_stand_for_a_column(void **state)
{
    enum {
        BIGINT = -5,
        DECIMAL = 3,
        FLOAT = 6,
        DOUBLE = 8,
        VARCHAR = 12,
        TIMESTAMP = 93
    };
    (void)state;

    assert_true(accepts(&money, BIGINT) && accepts(&mean, DOUBLE));
    assert_true(accepts(&real, DECIMAL) && accepts(&date, VARCHAR));
    assert_false(accepts(&money, DOUBLE) || accepts(&real, FLOAT));
    assert_false(accepts(&big, VARCHAR) || accepts(&text, TIMESTAMP));
    assert_false(accepts(&text, DOUBLE) || accepts(&text, 2003));
}

static void test_a_rounded_value_is_not_padded_with_unknown_digits(void **state)
{
    const struct kylin_column of_double = COLUMN(246, 42, 4, DOUBLE, .plan.rounded = true);
    const struct kylin_column of_shorter =
        COLUMN(246, 42, 9, DECIMAL, .plan.type.scale = 8, .plan.rounded = true);
    g_autofree char *known = spell(&of_double, mysql, "2.0785844434615383E10");
    (void)state;

    assert_string_equal(known, "20785844434.6154");
    assert_null(spell(&of_double, mysql, "2.0785844434017678E15"));
    assert_null(spell(&of_shorter, starrocks, "0.79166667"));
}

static void test_rounding_agrees_with_integer_arithmetic(void **state)
{
    const struct kylin_column wide =
        COLUMN(246, 42, 2, DECIMAL, .plan.type.scale = 8, .plan.rounded = true);
    GRand *random = g_rand_new_with_seed(1);
    (void)state;

    for (int i = 0; i < 20000; i++) {
        int value = g_rand_int_range(random, -2000000, 2000000) / (1 + i % 1000);
        int places = g_rand_int_range(random, 2, 9), unit = (int)lround(pow(10, places - 2));
        int cents = (abs(value) + unit / 2) / unit;
        char in[32], want[32];
        g_snprintf(in, sizeof in, "%dE-%d", value, places);
        g_snprintf(want, sizeof want, "%s%d.%02d", value < 0 && cents ? "-" : "", cents / 100,
                   cents % 100);
        expect(&wide, starrocks, in, want);
    }
    g_rand_free(random);
}

static void test_doubles_read_back_and_are_shortest(void **state)
{
    GRand *random = g_rand_new_with_seed(2);
    (void)state;

    for (int i = 0; i < 10000; i++) {
        double value = ldexp(i % 4 ? g_rand_double_range(random, -1, 1) : 1,
                             g_rand_int_range(random, -1074, 1024));
        char in[40];
        struct kylin_number number;
        g_snprintf(in, sizeof in, "%.17E", value);
        char *got = spell(&real, i % 2 ? starrocks : mysql, in);
        assert_non_null(got);
        assert_true(strtod(got, NULL) == value);
        assert_true(kylin_number_parse(got, strlen(got), &number));
        g_snprintf(in, sizeof in, "%.*e", MAX(0, number.count - 2), value);
        assert_true(number.count <= 1 || strtod(in, NULL) != value);
        g_free(got);
    }
    g_rand_free(random);
}

static void test_spelling_twice_changes_nothing(void **state)
{
    const struct kylin_column *columns[] = {&tiny, &big, &money, &mean, &real, &date, &text};
    static const char alphabet[] = "0001112259--..Ee+ /\xc3\xa9";
    GRand *random = g_rand_new_with_seed(3);
    int fitted = 0;
    (void)state;

    for (int i = 0; i < 50000; i++) {
        const struct kylin_column *column = columns[i % COUNT_OF(columns)];
        char in[12] = {0};
        for (int at = g_rand_int_range(random, 0, sizeof in); at-- > 0;)
            in[at] = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
        char *once = spell(column, starrocks, in);
        if (once)
            expect(column, starrocks, once, once);
        fitted += once && column != &text;
        g_free(once);
    }
    assert_true(fitted > 1000);
    g_rand_free(random);
}

/* A leading zero keeps a number off the short cut for those that need no respelling. */
static void test_numbers_that_are_copied_equal_those_that_are_respelled(void **state)
{
    const struct kylin_column *columns[] = {&tiny, &big, &big_unsigned, &money, &mean, &money_text};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t fitting = 0;
    (void)state;

    for (int i = 0; i < 30000; i++) {
        char in[32] = "0", *at = in + 1;
        for (int n = g_rand_int_range(random, 1, i % 5 ? 9 : 22); n > 0; n--)
            *at++ = "0123456789999"[g_rand_int_range(random, 0, 13)];
        for (int n = 0, count = g_rand_int_range(random, -2, 6); n < count; n++)
            *at++ = ".01599x"[n ? g_rand_int_range(random, 1, 7) : 0];
        const struct kylin_column *column = columns[g_rand_int_range(random, 0, COUNT_OF(columns))];
        struct kylin_spelling how = i % 2 ? starrocks : mysql;
        g_autofree char *copied = spell(column, how, in + 1), *respelled = spell(column, how, in);
        if (g_strcmp0(copied, respelled) != 0)
            fail_msg("%s gave %s, not %s", in + 1, copied ? copied : "nothing",
                     respelled ? respelled : "nothing");
        fitting += copied != NULL;
    }
    assert_true(fitting > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_numbers_that_are_copied_equal_those_that_are_respelled),
        cmocka_unit_test(test_spelled_alike_for_both_backends),
        cmocka_unit_test(test_spelled_for_each_backend),
        cmocka_unit_test(test_binary_protocol),
        cmocka_unit_test(test_which_java_types_may_stand_for_a_column),
        cmocka_unit_test(test_a_rounded_value_is_not_padded_with_unknown_digits),
        cmocka_unit_test(test_rounding_agrees_with_integer_arithmetic),
        cmocka_unit_test(test_doubles_read_back_and_are_shortest),
        cmocka_unit_test(test_spelling_twice_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

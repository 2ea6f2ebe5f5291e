#include "router/verify/compare.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/plan_support.h"
#include "tests/unit/source_support.h"
#include "tests/unit/unit.h"

#include "parser/wire/result.h"
#include "router/verify/replay.h"

#include <string.h>

enum {
    MAX_WIDTH = 4
};

static const char description[] =
    "{'tables': {'S.SALES': 'day date, shop integer, kind varchar(9), buyer integer, "
    "price decimal(10,2), weight double'},"
    "'models': [{'name': 'sales', 'fact': 'S.SALES',"
    "'measures': {'N': 'COUNT(1) bigint', 'TOTAL': 'SUM(SALES.PRICE) decimal(20,2)',"
    "'PRICES': 'COUNT(SALES.PRICE) bigint', 'MASS': 'SUM(SALES.WEIGHT) double',"
    "'BUYERS': 'COUNT_DISTINCT(SALES.BUYER) hllc(10)'},"
    "'indexes': {'1': 'SALES.DAY SALES.SHOP SALES.KIND N TOTAL PRICES MASS BUYERS'}}]}";

#define BY_KIND(items, rest) "SELECT kind, " items " FROM sales GROUP BY kind " rest

/* Rows are separated by ; and cells by spaces, and ~ is NULL. */
struct compare_case {
    const char *name, *sql, *answer;
    const char *reference; /* without the LIMIT; a final + means that there are more rows */
    enum agreement want;
};

static struct result_set *result_set_of(const struct kylin_column *columns, size_t width,
                                        const char *text)
{
    g_auto(GStrv) rows = g_strsplit(text, ";", -1);
    g_autoptr(GByteArray) packets = g_byte_array_new();

    for (char **row = rows; *row && **row != '+'; row++) {
        g_auto(GStrv) cells = g_strsplit(*row, " ", -1);
        struct buf payload = {.limit = 255};
        for (char **cell = cells; *cell; cell++) {
            if (strcmp(*cell, "~") == 0)
                buf_addc(&payload, (char)WIRE_NULL);
            else
                wire_put_string(&payload, *cell, strlen(*cell));
        }
        g_byte_array_append(packets, (uint8_t[]){(uint8_t)payload.len, 0, 0, 0}, WIRE_HEADER);
        g_byte_array_append(packets, (uint8_t *)payload.data, (unsigned)payload.len);
        buf_free(&payload);
    }
    struct wire_span span = {packets->data, packets->len};
    struct result_set *set =
        result_set_from_packets(columns, width, span.len ? span : wire_span_text(""), false);
    assert_non_null(set);
    return set;
}

static struct kylin_column column_of(struct plan_column planned)
{
    static const uint8_t types[] = {
        [SQL_TYPE_INTEGER] = WIRE_TYPE_LONGLONG, [SQL_TYPE_DECIMAL] = WIRE_TYPE_NEW_DECIMAL,
        [SQL_TYPE_DOUBLE] = WIRE_TYPE_DOUBLE,    [SQL_TYPE_STRING] = WIRE_TYPE_VAR_STRING,
        [SQL_TYPE_DATE] = WIRE_TYPE_DATE,        [SQL_TYPE_DATETIME] = WIRE_TYPE_DATETIME};

    return (struct kylin_column){
        .type = types[planned.type.id],
        .decimals = (uint8_t)(planned.type.id == SQL_TYPE_DOUBLE ? 31 : planned.type.scale)};
}

static struct comparison compare(struct sources *sources, const struct compare_case *c)
{
    struct session_state session = support_session("s");
    struct plan *plan = support_plan(sources, &session, c->sql);
    struct kylin_column columns[MAX_WIDTH];
    struct replay replay;
    struct error err;

    if (plan->verdict.reason != REASON_COVERED)
        fail_msg("%s: %s", c->sql, plan->verdict.detail.text);
    assert_true(replay_write(
        &(struct replay_query){.sql = c->sql, .sql_len = strlen(c->sql), .session = &session},
        &replay, &err));
    for (size_t i = 0; i < plan->column_count; i++)
        columns[i] = column_of(plan->columns[i]);

    struct result_set *answer = result_set_of(columns, plan->column_count, c->answer);
    struct result_set *all = result_set_of(columns, plan->column_count, c->reference);
    struct reference reference = {all, !g_str_has_suffix(c->reference, "+"), replay.limit,
                                  replay.offset};
    struct tolerance tolerance = tolerance_of(plan, plan->column_count);
    struct comparison comparison = compare_answers(answer, &reference, &tolerance);

    tolerance_clear(&tolerance);
    result_set_free(all);
    result_set_free(answer);
    buf_free(&replay.sql);
    plan_free(plan);
    return comparison;
}

static void expect(void **state, const struct compare_case *cases, size_t count)
{
    size_t wrong = 0;

    for (size_t i = 0; i < count; i++) {
        enum agreement got = compare(*state, &cases[i]).agreement;
        if (got != cases[i].want)
            print_error("%s: got %d, wanted %d\n", cases[i].name, got, cases[i].want);
        wrong += got != cases[i].want;
    }
    assert_int_equal(wrong, 0);
}

static void test_rows_and_their_order(void **state)
{
    static const char any[] = BY_KIND("COUNT(*)", ""), sorted[] = BY_KIND("COUNT(*)", "ORDER BY 2");
    static const char counts[] = "SELECT COUNT(*) FROM sales GROUP BY kind";
    static const struct compare_case cases[] = {
        {"no rows", any, "", "", AGREEMENT_SAME},
        {"unordered", any, "b 2;~ 3;a 1", "a 1;b 2;~ 3", AGREEMENT_SAME},
        {"another value", any, "a 1;b 3", "a 1;b 2", AGREEMENT_DIFFERENT},
        {"swapped values", any, "a 2;b 1", "a 1;b 2", AGREEMENT_DIFFERENT},
        {"a row too few", any, "a 1", "a 1;b 2", AGREEMENT_DIFFERENT},
        {"a row too many", any, "a 1", "", AGREEMENT_DIFFERENT},
        {"more rows than were read", any, "a 1", "a 1;b 2;+", AGREEMENT_DIFFERENT},
        {"NULL is not empty", any, " 1", "~ 1", AGREEMENT_DIFFERENT},
        {"text is not a number", any, "1.0 1", "1 1", AGREEMENT_DIFFERENT},
        {"case counts", any, "A 1", "a 1", AGREEMENT_DIFFERENT},
        {"past a double's digits", any, "a 9007199254740993", "a 9007199254740992",
         AGREEMENT_DIFFERENT},
        {"repeats count", counts, "1;1;2", "1;2;2", AGREEMENT_DIFFERENT},
        {"ties in any order", sorted, "b 1;a 1;c 2", "a 1;b 1;c 2", AGREEMENT_SAME},
        {"out of order", sorted, "c 2;a 1", "a 1;c 2", AGREEMENT_DIFFERENT},
    };
    expect(state, cases, COUNT_OF(cases));
}

static void test_ties_under_a_limit(void **state)
{
    static const char top[] = BY_KIND("COUNT(*)", "ORDER BY 2 LIMIT 2");
    static const char page[] = BY_KIND("COUNT(*)", "ORDER BY 2 LIMIT 2 OFFSET 1");
    static const char any[] = BY_KIND("COUNT(*)", "LIMIT 1");
    static const char unseen[] = BY_KIND("COUNT(*)", "ORDER BY SUM(price) LIMIT 1");
    static const char inner[] =
        "SELECT SUM(n) FROM (SELECT COUNT(*) n FROM sales GROUP BY kind LIMIT 1) t";
    static const char numbered[] = BY_KIND("ROW_NUMBER() OVER (ORDER BY COUNT(*))", "");
    static const char ranked[] = BY_KIND("RANK() OVER (ORDER BY COUNT(*))", "");
    static const struct compare_case cases[] = {
        {"the other tie", top, "a 1;c 2", "a 1;b 2;c 2;d 3", AGREEMENT_SAME},
        {"no tie", top, "a 1;d 3", "a 1;b 2;c 2;d 3", AGREEMENT_DIFFERENT},
        {"an invented tie", top, "a 1;x 2", "a 1;b 2;c 2;d 3", AGREEMENT_DIFFERENT},
        {"one tie twice", top, "a 1;a 1", "a 1;b 1;c 1", AGREEMENT_DIFFERENT},
        {"a tie that was not read", top, "a 1;x 2", "a 1;b 2;c 2;+", AGREEMENT_DOUBTFUL},
        {"every tie was read", top, "a 1;x 2", "a 1;b 2;c 3;+", AGREEMENT_DIFFERENT},
        {"short of the limit", top, "a 1", "a 1;b 2", AGREEMENT_DIFFERENT},
        {"fewer rows than the limit", top, "a 1", "a 1", AGREEMENT_SAME},
        {"ties at both ends", page, "a 1;d 2", "a 1;b 1;c 2;d 2", AGREEMENT_SAME},
        {"the wrong page", page, "a 1;b 1", "a 1;b 1;c 2;d 2", AGREEMENT_DIFFERENT},
        {"past the end", page, "", "a 1", AGREEMENT_SAME},
        {"any row will do", any, "c 3", "a 1;b 2;c 3", AGREEMENT_SAME},
        {"but no other", any, "c 4", "a 1;b 2;c 3", AGREEMENT_DIFFERENT},
        {"a key that is not shown", unseen, "b 2", "a 1;b 2", AGREEMENT_DOUBTFUL},
        {"an inner limit", inner, "1", "2", AGREEMENT_DOUBTFUL},
        {"numbered ties", numbered, "a 2;b 1", "a 1;b 2", AGREEMENT_DOUBTFUL},
        {"ranked ties", ranked, "a 2;b 1", "a 1;b 2", AGREEMENT_DIFFERENT},
    };
    expect(state, cases, COUNT_OF(cases));
}

static void test_rounding(void **state)
{
    static const char cents[] = BY_KIND("SUM(price)", ""), mean[] = BY_KIND("AVG(price)", "");
    static const char share[] = BY_KIND("COUNT(*) / 3", ""), mass[] = BY_KIND("SUM(weight)", "");
    static const char both[] = BY_KIND("SUM(weight), COUNT(*)", "");
    static const char heaviest[] = BY_KIND("SUM(weight)", "ORDER BY 2 LIMIT 1");
    static const char by_share[] = BY_KIND("COUNT(*) / 3", "ORDER BY 2");
    static const char heavy[] = BY_KIND("COUNT(*)", "HAVING SUM(weight) > 0.3");
    static const char estimate[] = BY_KIND("APPROX_COUNT_DISTINCT(buyer), COUNT(*)", "");
    static const char pairs[] = "SELECT COUNT(*) / 3, COUNT(price) / 3 FROM sales GROUP BY kind";
    static const struct compare_case cases[] = {
        {"final zeros", cents, "a 1.50;b -0.00", "a 1.5;b 0", AGREEMENT_SAME},
        {"a cent", cents, "a 1000000.01", "a 1000000.02", AGREEMENT_DIFFERENT},
        {"a quotient's last digit", mean, "a 0.66666667", "a 0.66666666", AGREEMENT_SAME},
        {"and two", mean, "a 0.66666668", "a 0.66666666", AGREEMENT_DIFFERENT},
        {"a double's last digit", share, "a 0.30000000000000004", "a 0.3", AGREEMENT_SAME},
        {"another spelling", share, "a 1e-05;b -0", "a 0.00001;b 0", AGREEMENT_SAME},
        {"a millionth", share, "a 1.000001", "a 1", AGREEMENT_DIFFERENT},
        {"NULL is not zero", share, "a ~", "a 0", AGREEMENT_DIFFERENT},
        {"another order of adding", mass, "a 0.6000000000000001", "a 0.6", AGREEMENT_SAME},
        {"terms that cancel", mass, "a 1e-17", "a 0", AGREEMENT_DOUBTFUL},
        {"beside a wrong count", both, "a 1e-17 5", "a 0 4", AGREEMENT_DIFFERENT},
        {"sums that nearly tie", heaviest, "b 0.3", "a 0.3;b 0.30000000000000004",
         AGREEMENT_DOUBTFUL},
        {"quotients that nearly tie", by_share, "b 0.3;a 0.30000000000000004",
         "a 0.3;b 0.30000000000000004", AGREEMENT_SAME},
        {"a condition on a sum", heavy, "a 1", "", AGREEMENT_DOUBTFUL},
        {"an estimate", estimate, "a 98 100", "a 100 100", AGREEMENT_SAME},
        {"beside an estimate", estimate, "a 100 99", "a 100 100", AGREEMENT_DIFFERENT},
        {"rounding changes the sorting", pairs, "0.3 2;0.30000000000000004 1",
         "0.3 1;0.30000000000000004 2", AGREEMENT_SAME},
    };
    expect(state, cases, COUNT_OF(cases));
}

static void test_a_wrong_quotient_is_no_rounding(void **state)
{
    static const char third[] = BY_KIND("COUNT(*) / 3.0", "");
    static const char percent[] = BY_KIND("COUNT(*) / 3.0 * 100", "");
    static const char floored[] = BY_KIND("FLOOR(-COUNT(*) / 1000.0)", "");
    static const char rounded[] = BY_KIND("ROUND(AVG(price), 4)", "");
    static const char having[] = BY_KIND("COUNT(*)", "HAVING COUNT(*) / 3.0 < 0.668");
    static const char where[] = "SELECT COUNT(*) FROM sales WHERE shop / 3.0 < 0.668";
    static const char key[] = "SELECT shop / 3.0, COUNT(*) FROM sales GROUP BY 1";
    static const char decimals[] = BY_KIND("SUM(shop / 3.0)", "");
    static const char doubles[] = BY_KIND("SUM(weight) / 3", "");
    static const char mean[] = BY_KIND("SUM(weight) / COUNT(*)", "");
    static const char by_sum[] = BY_KIND("COUNT(*) / SUM(weight)", "");
    static const char of_sum[] = BY_KIND("IF(SUM(weight) / 3 >= 1, 1, 0)", "");
    static const struct compare_case cases[] = {
        {"too few digits", third, "a 0.670000", "a 0.666667", AGREEMENT_DIFFERENT},
        {"in a product", percent, "a 67.000000", "a 66.666700", AGREEMENT_DIFFERENT},
        {"under FLOOR", floored, "a 0", "a -1", AGREEMENT_DIFFERENT},
        {"under ROUND", rounded, "a 0.6700", "a 0.6667", AGREEMENT_DIFFERENT},
        {"in HAVING", having, "", "a 2", AGREEMENT_DIFFERENT},
        {"in WHERE", where, "1", "2", AGREEMENT_DIFFERENT},
        {"as a key", key, "0.670000 5", "0.666667 5", AGREEMENT_DIFFERENT},
        {"in a sum of decimals", decimals, "a 1.340000", "a 1.333334", AGREEMENT_DIFFERENT},
        {"in a sum of doubles", doubles, "a 1.34", "a 1.3333333333333333", AGREEMENT_DIFFERENT},
        {"whose terms may cancel", doubles, "a 1e-16", "a 0", AGREEMENT_DOUBTFUL},
        {"of a sum of doubles", mean, "a 0.67", "a 0.6666666666666666", AGREEMENT_DIFFERENT},
        {"which may cancel too", mean, "a 1e-12", "a -1e-12", AGREEMENT_DOUBTFUL},
        {"by a sum that cancels", by_sum, "a 1e+17", "a ~", AGREEMENT_DOUBTFUL},
        {"a sum at a whole number", of_sum, "a 0", "a 1", AGREEMENT_DOUBTFUL},
    };
    expect(state, cases, COUNT_OF(cases));
}

static void test_examples_are_the_rows_that_differ(void **state)
{
    struct comparison c = compare(*state, &(struct compare_case){"", BY_KIND("COUNT(*)", ""),
                                                                 "c 3;b 9;a 1", "b 2;a 1;c 3", 0});

    assert_int_equal(c.unexpected.count, 1);
    assert_int_equal(c.unexpected.rows[0], 1);
    assert_int_equal(c.missing.count, 1);
    assert_int_equal(c.missing.rows[0], 0);
}

enum {
    ROWS = 30
};

/* The rows `k<i> <count>`, sorted by count with ties in a random order. */
static char *random_page(GRand *random, const int *counts, int offset, int limit, bool spoil)
{
    GString *text = g_string_new(NULL);
    int order[ROWS], placed = 0, spoiled = spoil ? offset + g_rand_int_range(random, 0, limit) : -1;

    for (int i = 0; i < ROWS; i++) {
        int other = g_rand_int_range(random, 0, i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
    for (int count = 0; count < ROWS; count++) {
        for (int i = 0; i < ROWS; i++) {
            if (counts[order[i]] != count)
                continue;
            if (placed >= offset && placed < offset + limit)
                g_string_append_printf(text, "%sk%d %d", text->len ? ";" : "", order[i],
                                       count + (placed == spoiled));
            placed++;
        }
    }
    return g_string_free(text, false);
}

static void test_any_right_page_passes_and_any_spoiled_one_fails(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 300; round++) {
        int counts[ROWS], spread = g_rand_int_range(random, 1, ROWS);
        int offset = g_rand_int_range(random, 0, ROWS);
        int limit = g_rand_int_range(random, 1, ROWS - offset + 1);
        bool spoil = round % 2;
        for (int i = 0; i < ROWS; i++)
            counts[i] = g_rand_int_range(random, 0, spread);

        g_autofree char *sql =
            g_strdup_printf(BY_KIND("COUNT(*)", "ORDER BY 2 LIMIT %d, %d"), offset, limit);
        g_autofree char *answer = random_page(random, counts, offset, limit, spoil);
        g_autofree char *all = random_page(random, counts, 0, ROWS, false);
        expect(state,
               &(struct compare_case){answer, sql, answer, all,
                                      spoil ? AGREEMENT_DIFFERENT : AGREEMENT_SAME},
               1);
    }
}

static int set_up(void **state)
{
    struct catalog *catalog = support_catalog(description);

    *state = source_support_mirror(catalog);
    catalog_unref(catalog);
    return 0;
}

static int tear_down(void **state)
{
    sources_unref(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_and_their_order),
        cmocka_unit_test(test_ties_under_a_limit),
        cmocka_unit_test(test_rounding),
        cmocka_unit_test(test_a_wrong_quotient_is_no_rounding),
        cmocka_unit_test(test_examples_are_the_rows_that_differ),
        cmocka_unit_test(test_any_right_page_passes_and_any_spoiled_one_fails),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}

#include "parser/sql/lexer.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/plan_support.h"
#include "tests/unit/source_support.h"
#include "tests/unit/unit.h"

#include <string.h>

#define YEARS                                                                                      \
    "'partition': ['SALES.DAY', 'yyyy-MM-dd'], 'segments': ["                                      \
    " {'start': '2023-01-01', 'end': '2024-01-01', 'indexes': [1, 10001, 20001]},"                 \
    " {'start': '2024-01-01', 'end': '2025-01-01'}]"
#define MEASURES                                                                                   \
    "'measures': {'N': 'COUNT(1) bigint', 'TOTAL': 'SUM(SALES.PRICE) decimal(20,2)',"              \
    " 'PRICES': 'COUNT(SALES.PRICE) bigint', 'BUYERS': 'COUNT_DISTINCT(SALES.BUYER) bitmap',"      \
    " 'ROUGHLY': 'COUNT_DISTINCT(SALES.BUYER) hllc(10)'}"

static const char models[] =
    "{'tables': {'S.SALES': 'day date, at timestamp, due date, shop integer, buyer bigint,"
    " mode varchar(9), qty integer, price decimal(10,2), tax integer',"
    "  'S.SHOP': 'id integer, city varchar(20)'},"
    " 'models': ["
    "  {'name': 'plain', 'fact': 'S.SALES', " MEASURES ", " YEARS ", 'indexes': {"
    "   '1': 'SALES.DAY SALES.AT SALES.DUE SALES.MODE SALES.QTY N TOTAL PRICES BUYERS',"
    "   '10001': 'SALES.MODE N ROUGHLY', '20001': 'SALES.MODE SALES.DAY N TOTAL BUYERS',"
    "   '30001': 'SALES.DAY SALES.SHOP N'}},"
    "  {'name': 'filtered', 'fact': 'S.SALES', 'filter': 'SALES.TAX = 1', " MEASURES ","
    "   'indexes': {'1': 'SALES.MODE N TOTAL'}},"
    "  {'name': 'star', 'fact': 'S.SALES', " MEASURES ","
    "   'joins': [{'table': 'S.SHOP', 'on': {'SALES.SHOP': 'SHOP.ID'}}],"
    "   'indexes': {'1': 'SALES.MODE SALES.SHOP SHOP.CITY N TOTAL'}}]}";

#define COUNT_WHERE "SELECT COUNT(*) FROM sales WHERE "
#define BY(key) "SELECT " key ", COUNT(*) FROM sales GROUP BY 1"

static const struct route_case routes[] = {
    {"SELECT mode, SUM(price) t FROM sales WHERE qty > 1 GROUP BY mode ORDER BY t DESC LIMIT 2, 3",
     REASON_COVERED,
     "SELECT /*+ MODEL_PRIORITY(plain) */\nT0.\"MODE\" AS C0, SUM(T0.\"PRICE\") AS C1 FROM "
     "\"S\".\"SALES\" AS T0 WHERE (T0.\"QTY\" > 1) GROUP BY T0.\"MODE\" ORDER BY C1 DESC NULLS "
     "LAST "
     "LIMIT 3 OFFSET 2"},
    {"SELECT COUNT(*) FROM default_catalog.s.sales", REASON_COVERED, "LIMIT 2147483647"},
    {"SELECT city, COUNT(*) FROM shop, sales WHERE id = shop GROUP BY 1", REASON_COVERED,
     "INNER JOIN \"S\".\"SHOP\""},
    {"SELECT COUNT(*) FROM (SELECT upper(mode) m, tax FROM sales) t", REASON_COVERED, NULL},
    {"SELECT COUNT(*) FROM (SELECT stddev(tax) FROM sales) t", REASON_UNSUPPORTED_FUNCTION,
     "stddev"},
    {"SELECT SUM(qty * price), SUM(qty) FROM sales", REASON_COVERED, NULL},
    {"SELECT SUM(price) / (SELECT COUNT(*) FROM sales) FROM sales GROUP BY mode", REASON_COVERED,
     "CROSS JOIN"},
    {"SELECT SUM(price) / SUM(price) FROM sales", REASON_UNSUPPORTED_TYPE, "round twice"},
    {COUNT_WHERE "day >= '2024-01-01' AND (mode = 'a' OR qty + 1 > 5)", REASON_COVERED,
     "WHERE (T0.\"DAY\" >= DATE '2024-01-01') AND ((T0.\"MODE\" = 'a') OR ((CASE WHEN"},
    {BY("day") " HAVING day = '2024-01-01'", REASON_COVERED, "WHERE ((CASE WHEN (T0.C0 = DATE"},
    {"SELECT SUM(price) / 0.00000000000000001 FROM sales", REASON_UNSUPPORTED_TYPE, NULL},
    {COUNT_WHERE "due = day + INTERVAL 1 MONTH", REASON_UNSUPPORTED_FUNCTION, "across"},
    {COUNT_WHERE "due = DATE_TRUNC('month', day) + INTERVAL 1 MONTH", REASON_COVERED, NULL},
    {COUNT_WHERE "day = MAKEDATE(2024, 31) + INTERVAL 1 MONTH + INTERVAL 1 MONTH",
     REASON_UNSUPPORTED_FUNCTION, "merge"},
    {COUNT_WHERE "day = MAKEDATE(2024, 29) + INTERVAL 1 MONTH + INTERVAL 1 MONTH", REASON_COVERED,
     "DATE '2024-03-29'"},
    {COUNT_WHERE "DATE_FORMAT(at, '%Y%m%d') <= '99991231'", REASON_UNSUPPORTED_FUNCTION,
     "day after"},
    {COUNT_WHERE "day - INTERVAL 1 DAY <= '9999-12-31'", REASON_UNSUPPORTED_TYPE, "outside"},
    {BY("IF(qty, day, NULL)"), REASON_UNSUPPORTED_FUNCTION, "if"},
    {COUNT_WHERE "qty - 1 < 32767", REASON_UNSUPPORTED_FUNCTION, "overflows"},
    {COUNT_WHERE "qty - 1 < 32766", REASON_COVERED, NULL},
    {"SELECT * FROM (SELECT DATE(at) k FROM sales GROUP BY 1) a JOIN (SELECT day FROM sales GROUP "
     "BY 1) b ON k = day",
     REASON_COVERED, "ON ((CASE WHEN"},
    {COUNT_WHERE "'2024-1-1' BETWEEN day AND due", REASON_UNSUPPORTED_FUNCTION, "between"},
    {COUNT_WHERE "'2024-01-01' IN (day, at)", REASON_UNSUPPORTED_FUNCTION, "in"},
    {"SELECT * FROM (SELECT qty / 100 q FROM sales GROUP BY 1 UNION ALL SELECT qty / 2 FROM sales "
     "GROUP BY 1) t WHERE q = 0.07",
     REASON_UNSUPPORTED_FUNCTION, "other side"},
    {COUNT_WHERE "mode IN (SELECT mode FROM sales GROUP BY 1 ORDER BY SUM(price) LIMIT 1)",
     REASON_COVERED, NULL},
    {COUNT_WHERE "mode NOT IN (SELECT mode FROM sales GROUP BY 1)", REASON_UNSUPPORTED_SYNTAX,
     NULL},

    {"SELECT SUM(COUNT(*)) OVER (ORDER BY mode, qty) FROM sales GROUP BY mode, qty", REASON_COVERED,
     "ORDER BY T0.C1, T0.C2)"},
    {"SELECT COUNT(*) FROM (SELECT * FROM sales LIMIT 5) t", REASON_UNSUPPORTED_SYNTAX, "LIMIT"},
    {COUNT_WHERE "qty BETWEEN 2 AND 2 AND qty IN (2.0, 3)", REASON_COVERED, NULL},
    {COUNT_WHERE "HOUR(day) = 10", REASON_UNSUPPORTED_SYNTAX, "never true"},
    {COUNT_WHERE "(qty > 2) > TRUE", REASON_UNSUPPORTED_SYNTAX, "never true"},
    {COUNT_WHERE "(qty > 2) >= TRUE", REASON_COVERED, NULL},
    {COUNT_WHERE "qty > 2 AND qty <= 2", REASON_UNSUPPORTED_SYNTAX, "never true"},
    {COUNT_WHERE "qty IN (1, 2) AND qty > 2 OR mode <> mode", REASON_UNSUPPORTED_SYNTAX,
     "never true"},

    {COUNT_WHERE "YEAR(day) = 2024", REASON_COVERED,
     "(T0.\"DAY\" >= DATE '2024-01-01') AND (T0.\"DAY\" < DATE '2025-01-01')"},
    {COUNT_WHERE "DATE_FORMAT(at, '%Y-%m') > '2024-02'", REASON_COVERED,
     ">= TIMESTAMP '2024-03-01 00:00:00'"},
    {COUNT_WHERE "at <= '2024-01-01 23:59:59.999999'", REASON_COVERED,
     "< TIMESTAMP '2024-01-02 00:00:00'"},
    {COUNT_WHERE "day >= CURDATE() - INTERVAL 1 YEAR", REASON_COVERED, "DATE '2023-02-28'"},
    {COUNT_WHERE "day >= TIMESTAMP('2024-01-01 10:00:00')", REASON_COVERED, ">= DATE '2024-01-02'"},
    {COUNT_WHERE "at > '2024-01-01 10:00:00.5'", REASON_COVERED,
     "AS VARCHAR) || '') > '2024-01-01 10:00:00.5'"},
    {COUNT_WHERE "at <= '9999-12-31 23:59:59.999'", REASON_COVERED,
     "(((CAST(T0.\"AT\" AS VARCHAR) || '') <= '9999-12-31 23:59:59.999'))"},
    {COUNT_WHERE "at = '2024-01-01 10:00:00.5'", REASON_UNSUPPORTED_TYPE, "fraction"},
    {COUNT_WHERE "day >= '2024-01-01 10:00:00'", REASON_UNSUPPORTED_TYPE, "time of day"},
    {COUNT_WHERE "day = '2023-02-29'", REASON_UNSUPPORTED_TYPE, NULL},
    {COUNT_WHERE "day < at", REASON_UNSUPPORTED_TYPE, NULL},
    {COUNT_WHERE "qty = '07'", REASON_UNSUPPORTED_TYPE, NULL},
    {COUNT_WHERE "mode = 7", REASON_UNSUPPORTED_TYPE, NULL},
    {COUNT_WHERE "mode = 'sum (1)'", REASON_UNSUPPORTED_SYNTAX, NULL},
    {COUNT_WHERE "mode LIKE 'it''s!\\%'", REASON_COVERED, "'it''s!!!%' ESCAPE '!'"},
    {BY("qty * qty"), REASON_COVERED, "CAST(T0.\"QTY\" AS BIGINT) *"},
    {BY("due + INTERVAL 1 DAY"), REASON_COVERED, "<= DATE '9999-12-31'"},
    {BY("UNIX_TIMESTAMP(due)"), REASON_UNSUPPORTED_FUNCTION, "1970"},
    {BY("DATE(CONCAT(YEAR(due), '-01-01'))"), REASON_UNSUPPORTED_FUNCTION, "1000"},
    {BY("DATE(CONCAT(YEAR(day), '-01-01'))"), REASON_COVERED, "DATE_TRUNC('year'"},
    {BY("at + INTERVAL 1 HOUR"), REASON_UNSUPPORTED_FUNCTION, "time zone"},

    {BY("shop"), REASON_INDEX_NOT_BUILT, "index 30001 of model plain is not built in segment"},
    {"SELECT shop, COUNT(*) FROM sales WHERE day >= '2024-01-01' GROUP BY 1", REASON_COVERED, NULL},
    {COUNT_WHERE "day < '2020-01-01'", REASON_RANGE_NOT_BUILT, NULL},
    {BY("tax"), REASON_MISSING_DIMENSION, "index 1 of model plain lacks dimension tax"},
    {"SELECT MAX(price) FROM sales", REASON_MISSING_MEASURE, "lacks measure MAX(price)"},
    {"SELECT PERCENTILE_APPROX(DISTINCT qty, 0.5) FROM sales", REASON_UNSUPPORTED_FUNCTION, NULL},
    {"SELECT mode FROM sales", REASON_NOT_AGGREGATED, NULL},
    {"SELECT COUNT(*) FROM sales LEFT JOIN shop ON id = shop", REASON_JOIN_MISMATCH, NULL},
    {"SELECT COUNT(*) FROM Sales", REASON_NO_MODEL, "default_catalog.s.Sales"},
    {"SELECT COUNT(S.qty) FROM sales s", REASON_UNRESOLVED_NAME, NULL},
    {"SELECT -qty qty FROM sales GROUP BY 1 ORDER BY qty + 1", REASON_UNRESOLVED_NAME, "alias"},
    {"SELECT s.qty mode FROM sales s GROUP BY 1, mode ORDER BY s.mode", REASON_UNRESOLVED_NAME,
     "alias"},
    {"SELECT qty mode FROM sales s GROUP BY 1, mode ORDER BY s.mode", REASON_UNRESOLVED_NAME,
     "alias"},
    {"SELECT qty mode FROM sales GROUP BY 1, mode ORDER BY mode", REASON_UNRESOLVED_NAME, "alias"},
    {"SELECT DISTINCT mode m, +qty mode FROM sales ORDER BY mode", REASON_UNRESOLVED_NAME, "alias"},
    {COUNT_WHERE "qty IN (SELECT COUNT(*) qty FROM shop GROUP BY city HAVING qty > 1)",
     REASON_UNRESOLVED_NAME, "alias"},
    {"SELECT qty, COUNT(*) FROM sales", REASON_UNSUPPORTED_SYNTAX, "neither grouped"},
    {BY("mode") " LIMIT 5, 5", REASON_UNSUPPORTED_SYNTAX, "ORDER BY"},
};

static int load(void **state)
{
    struct catalog *catalog = support_catalog(models);
    *state = source_support_mirror(catalog);
    catalog_unref(catalog);
    return 0;
}

static int unload(void **state)
{
    sources_unref(*state);
    return 0;
}

static void test_routes(void **state)
{
    struct session_state session = support_session("s");
    support_expect_routes(*state, &session, routes, COUNT_OF(routes));
}

static void test_the_connections_zone_decides_what_today_is(void **state)
{
    static const struct route_case cases[] = {
        {COUNT_WHERE "day = CURDATE()", REASON_COVERED, "DATE '2024-03-01'"},
        {COUNT_WHERE "at > FROM_UNIXTIME(1719792000)", REASON_COVERED, "'2024-07-01 02:00:00'"},
        {COUNT_WHERE "at > convert_tz('2024-01-01 00:00:00', 'UTC', @@session.time_zone)",
         REASON_COVERED, "'2024-01-01 01:00:00'"},
        {BY("UNIX_TIMESTAMP(day)"), REASON_COVERED,
         "WHEN T0.\"DAY\" < DATE '2023-03-27' THEN 3600"},
    };
    struct session_state session = support_session("s");

    session.time_zone = "Europe/Berlin";
    support_expect_routes(*state, &session, cases, COUNT_OF(cases));
}

static void expect_routes_of(const char *text, const struct route_case *cases, size_t count)
{
    struct catalog *catalog = support_catalog(text);
    struct sources *sources = source_support_mirror(catalog);
    struct session_state session = support_session("s");

    catalog_unref(catalog);
    support_expect_routes(sources, &session, cases, count);
    sources_unref(sources);
}

#define NUMBERS(rows)                                                                              \
    "{'tables': {'S.SALES': 'qty integer, id bigint, rate double, price decimal(10,2),"            \
    " gain double, loss double'}, 'models': [{'name': 'm', 'fact': 'S.SALES', 'measures': {"       \
    " 'N': 'COUNT(1) bigint', 'TOTAL': 'SUM(SALES.PRICE) decimal(20,2)',"                          \
    " 'PRICES': 'COUNT(SALES.PRICE) bigint', 'GAINS': 'SUM(SALES.GAIN) double'},"                  \
    " 'indexes': {'1': 'SALES.QTY SALES.ID SALES.RATE N TOTAL PRICES GAINS'},"                     \
    " 'segments': [{'rows': " rows "}]}]}"

static void test_what_could_differ_at_the_ends_of_bigint_is_a_miss(void **state)
{
    static const struct route_case cases[] = {
        {BY("FLOOR(rate)"), REASON_UNSUPPORTED_TYPE, "beyond its ends"},
        {BY("CEIL(id)"), REASON_UNSUPPORTED_TYPE, "beyond its ends"},
        {BY("ROUND(qty / rate)"), REASON_UNSUPPORTED_TYPE, "beyond its ends"},
        {BY("FLOOR(id / 10)"), REASON_COVERED, NULL},
        {BY("CEIL(qty / 0.25)"), REASON_COVERED, NULL},
        {"SELECT ROUND(100 * COUNT(price) / COUNT(*)) FROM sales", REASON_COVERED, NULL},
        {BY("ABS(id)"), REASON_UNSUPPORTED_TYPE, "least BIGINT"},
        {BY("ABS(qty - 5) * 2"), REASON_COVERED, NULL},
        {BY("ABS(qty - 5) * id"), REASON_UNSUPPORTED_TYPE, "arithmetic on ABS"},
        {BY("ABS(-5000000000) * id"), REASON_UNSUPPORTED_TYPE, "arithmetic on ABS"},
        {"SELECT a * id FROM (SELECT ABS(qty - 5) a, id FROM sales GROUP BY 1, 2) t",
         REASON_UNSUPPORTED_TYPE, "arithmetic on ABS"},
        {"SELECT SUM(ABS(qty - 5)) FROM sales", REASON_COVERED, NULL},
        {"SELECT SUM(ABS(qty * qty)) FROM sales", REASON_UNSUPPORTED_TYPE, "sum of ABS"},
        {COUNT_WHERE "id + 1 > 0", REASON_UNSUPPORTED_FUNCTION, "ends of BIGINT"},
        {COUNT_WHERE "id + 1 = 0", REASON_COVERED, NULL},
        {BY("id * 2"), REASON_COVERED, NULL},
    };
    (void)state;

    expect_routes_of(NUMBERS("1000"), cases, COUNT_OF(cases));
}

static void test_a_sum_of_doubles_is_only_reordered(void **state)
{
    static const struct route_case cases[] = {
        {"SELECT SUM(gain), SUM(IF(qty > 1, gain, 0)) FROM sales", REASON_COVERED, NULL},
        {"SELECT SUM(CAST(qty AS DOUBLE)), SUM(CAST(id AS DOUBLE)) FROM sales", REASON_COVERED,
         NULL},
        {"SELECT SUM(rate) FROM sales", REASON_MISSING_MEASURE, NULL},
        {"SELECT SUM(gain * qty) FROM sales", REASON_MISSING_MEASURE, NULL},
        {"SELECT SUM(CAST(price AS DOUBLE)) FROM sales", REASON_MISSING_MEASURE, NULL},
        {"SELECT SUM(1 / 10) FROM sales", REASON_UNSUPPORTED_TYPE, "round otherwise"},
    };
    (void)state;

    expect_routes_of(NUMBERS("1000"), cases, COUNT_OF(cases));
}

static void test_the_rows_of_a_model_bound_its_counts_and_sums(void **state)
{
#define AMONG(tail)                                                                                \
    "SELECT AVG(price) FROM sales JOIN (SELECT qty q, id i FROM sales GROUP BY 1, 2" tail          \
    ") t ON qty = q"
    static const struct route_case thousands[] = {
        {"SELECT AVG(qty) FROM sales", REASON_COVERED, NULL},
        {AMONG(""), REASON_COVERED, NULL},
    };
    static const struct route_case billions[] = {
        {"SELECT AVG(qty) FROM sales", REASON_MISSING_MEASURE, NULL},
        {"SELECT AVG(price), SUM(IF(qty > 1, 1, 0)) FROM sales", REASON_COVERED, NULL},
        {AMONG(""), REASON_UNSUPPORTED_TYPE, "past 13 digits"},
        {AMONG(" ORDER BY 1, 2 LIMIT 10"), REASON_COVERED, NULL},
    };
    static const struct route_case trillions[] = {
        {"SELECT AVG(price) FROM sales", REASON_UNSUPPORTED_TYPE, "10^13 rows"},
    };
    (void)state;

    expect_routes_of(NUMBERS("1000"), thousands, COUNT_OF(thousands));
    expect_routes_of(NUMBERS("5000000000"), billions, COUNT_OF(billions));
    expect_routes_of(NUMBERS("10000000000000"), trillions, COUNT_OF(trillions));
}

static void test_no_time_that_kylins_clocks_skip_is_computed(void **state)
{
#define TIMES(zone)                                                                                \
    "{'zone': '" zone "', 'tables': {'S.SALES': 'at timestamp, paid timestamp, day date'},"        \
    " 'models': [{'name': 'm', 'fact': 'S.SALES', 'measures': {'N': 'COUNT(1) bigint'},"           \
    " 'computed': {'SALES.A': ['IF(SALES.PAID > `2018-11-04 00:30:00`, 1, 0)', 'integer'],"        \
    "  'SALES.B': ['IF(SALES.PAID > `2018-11-04 01:30:00`, 1, 0)', 'integer'],"                    \
    "  'SALES.C': ['HOUR(COALESCE(SALES.PAID, SALES.DAY))', 'integer'],"                           \
    "  'SALES.D': ['IF(SALES.DAY < `1582-10-10`, 1, 0)', 'integer']},"                             \
    " 'indexes': {'1': 'SALES.AT SALES.A SALES.B SALES.C SALES.D N'}}]}"
    struct route_case cases[] = {
        {BY("IF(paid > '2018-11-04 00:30:00', 1, 0)"), REASON_COVERED, NULL},
        {COUNT_WHERE "at >= '2018-11-04 00:30:00'", REASON_COVERED, NULL},
        {BY("IF(paid > '2018-11-04 01:30:00', 1, 0)"), REASON_COVERED, NULL},
        {COUNT_WHERE "at >= '2018-02-17 23:30:00'", REASON_COVERED, NULL}, /* shown twice */
        {BY("IF(day < '1582-10-10', 1, 0)"), REASON_MISSING_DIMENSION, NULL},
        {BY("HOUR(COALESCE(paid, day))"), REASON_COVERED, NULL},
    };
    (void)state;

    expect_routes_of(TIMES("UTC"), cases, COUNT_OF(cases));
    cases[0].reason = cases[5].reason = REASON_MISSING_DIMENSION;
    cases[1].reason = REASON_UNSUPPORTED_TYPE;
    expect_routes_of(TIMES("America/Sao_Paulo"), cases, COUNT_OF(cases));
}

static void test_unicode_case_is_left_to_starrocks(void **state)
{
    struct route_case cases[] = {
        {COUNT_WHERE "LOWER(mode) LIKE '%i%'", REASON_COVERED, NULL},
        {COUNT_WHERE "mode = UPPER('air') AND LENGTH(mode) > 0", REASON_COVERED, NULL},
    };
    struct session_state session = support_session("s");

    session_note_variable(&session, "lower_upper_support_utf8", "false");
    support_expect_routes(*state, &session, cases, COUNT_OF(cases));
    session_note_variable(&session, "lower_upper_support_utf8", "true");
    cases[0].reason = REASON_UNSUPPORTED_FUNCTION;
    support_expect_routes(*state, &session, cases, COUNT_OF(cases));
}

static void test_mysql_gets_only_what_means_the_same_there(void **state)
{
    static const struct route_case cases[] = {
        {"SELECT YEAR(day), MAX(mode) FROM sales WHERE mode IN ('a') GROUP BY 1", REASON_COVERED,
         NULL},
        {"SELECT AVG(price) FROM sales", REASON_UNSUPPORTED_FUNCTION, "MySQL"},
        {BY("IF(qty > 1, 'a', 'A')"), REASON_UNSUPPORTED_FUNCTION, NULL},
        {COUNT_WHERE "'a' = 'A'", REASON_UNSUPPORTED_FUNCTION, NULL},
        {COUNT_WHERE "qty > 1--1\n", REASON_PARSE_ERROR, NULL},
        {BY("qty * 2"), REASON_COVERED, NULL},
        {BY("qty * 9000000000000"), REASON_UNSUPPORTED_TYPE, "overflow"},
    };
    struct session_state session = support_session("s");

    session.starrocks = false;
    support_expect_routes(*state, &session, cases, COUNT_OF(cases));
}

static void test_parameters_are_values(void **state)
{
    static const char sql[] = COUNT_WHERE "mode = ? AND day >= ? AND qty < ?";
    static const struct sql_parameter values[] = {{SQL_TYPE_STRING, "' OR 1 --", 9},
                                                  {SQL_TYPE_DATE, "2024-01-31", 10},
                                                  {SQL_TYPE_INTEGER, "-3", 2}};
    struct session_state session = support_session("s");
    struct plan *plan = plan_make(&(struct plan_request){.sql = sql,
                                                         .sql_len = strlen(sql),
                                                         .parameters = values,
                                                         .parameter_count = 3,
                                                         .session = &session,
                                                         .sources = *state});

    assert_int_equal(plan->verdict.reason, REASON_COVERED);
    assert_non_null(
        strstr(plan->kylin_sql,
               "= ''' OR 1 --') AND (T0.\"DAY\" >= DATE '2024-01-31') AND (T0.\"QTY\" < -3)"));
    assert_string_equal(plan->probe_sql, COUNT_WHERE "mode = ? AND day >= ? AND qty < ? LIMIT 0");
    plan_free(plan);
}

static bool accepts(struct sources *sources, const char *sql, const struct plan_realization *used,
                    size_t count)
{
    struct session_state session = support_session("s");
    struct plan *plan = support_plan(sources, &session, sql);
    struct verdict verdict;

    assert_int_equal(plan->verdict.reason, REASON_COVERED);
    bool accepted = plan_accept(plan, used, count, &verdict);
    if (accepted && count)
        assert_int_equal(plan->index, used[0].index);
    if (!accepted)
        assert_int_equal(verdict.reason, REASON_KYLIN_UNSAFE_INDEX);
    plan_free(plan);
    return accepted;
}

static void test_a_reply_counts_only_from_proved_indexes(void **state)
{
    static const char buyers[] = "SELECT COUNT(DISTINCT buyer) FROM sales";
    static const char two[] =
        "SELECT COUNT(DISTINCT buyer) FROM sales UNION ALL SELECT COUNT(*) FROM sales";
    const struct plan_realization exact = {"uuid-plain", 1}, smaller = {"uuid-plain", 20001};
    const struct plan_realization estimate = {"uuid-plain", 10001};

    assert_true(accepts(*state, buyers, &exact, 1));
    assert_true(accepts(*state, buyers, &smaller, 1));
    assert_false(accepts(*state, buyers, &estimate, 1));
    assert_false(accepts(*state, buyers, &exact, 0));
    assert_false(accepts(*state, buyers, (struct plan_realization[]){exact, exact}, 2));
    assert_true(accepts(*state, BY("mode"), NULL, 0));
    assert_false(accepts(*state, BY("mode") " UNION ALL SELECT 'a', COUNT(*) FROM sales", NULL, 0));
    assert_true(accepts(*state, BY("mode"), &estimate, 1));
    assert_false(accepts(*state, BY("mode"), &(struct plan_realization){"uuid-filtered", 1}, 1));
    assert_false(accepts(*state, BY("mode"), &(struct plan_realization){"uuid-star", 1}, 1));
    assert_false(accepts(*state, BY("mode"), &(struct plan_realization){"uuid-new", 1}, 1));
    assert_false(accepts(*state, BY("mode"), &(struct plan_realization){"uuid-plain", 90001}, 1));
    assert_true(accepts(*state, two, (struct plan_realization[]){exact, smaller}, 2));
    assert_false(accepts(*state, two, (struct plan_realization[]){estimate, exact}, 2));
    assert_false(accepts(*state, two, (struct plan_realization[]){exact, estimate}, 2));
}

static void test_a_snapshot_counts_only_for_a_column_that_the_index_lacks(void **state)
{
    static const char by_id[] = "SELECT id, COUNT(*) FROM sales JOIN shop ON id = shop GROUP BY 1";
    static const char by_mode[] =
        "SELECT mode, COUNT(*) FROM sales, shop WHERE id = shop GROUP BY 1";
    const struct plan_realization star = {"uuid-star", 1}, shop = {"S.SHOP", PLAN_SNAPSHOT};
    const struct plan_realization sales = {"S.SALES", PLAN_SNAPSHOT};

    assert_true(accepts(*state, by_id, (struct plan_realization[]){star, shop}, 2));
    assert_false(accepts(*state, by_id, (struct plan_realization[]){star, sales}, 2));
    assert_false(accepts(*state, by_id, (struct plan_realization[]){shop, star}, 2));
    assert_false(accepts(*state, by_id, &shop, 1));
    assert_false(accepts(*state, by_mode, (struct plan_realization[]){star, shop}, 2));
}

static void test_statements_that_explode_are_too_complex(void **state)
{
    static const char *const steps[] = {
        ", t%1$d AS (SELECT a + a AS a FROM t%2$d)",
        ", t%1$d AS (SELECT x.a FROM t%2$d x, t%2$d y)",
        ", t%1$d AS (SELECT a+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1 AS a FROM t%2$d)",
    };
    struct session_state session = support_session("s");

    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        GString *sql = g_string_new("WITH t0 AS (SELECT qty AS a FROM sales)");
        for (int n = 1; n <= 60; n++)
            g_string_append_printf(sql, steps[i], n, n - 1);
        g_string_append(sql, " SELECT a FROM t60 GROUP BY a");
        support_expect_routes(*state, &session,
                              &(struct route_case){sql->str, REASON_TOO_COMPLEX, NULL}, 1);
        g_string_free(sql, true);
    }
}

static void test_a_quick_plan_is_the_same_or_none(void **state)
{
    struct session_state session = support_session("s");
    g_autoptr(GString) sql = g_string_new("SELECT SUM(qty)");
    size_t made = 0, given_up = 0;

    for (int columns = 1, added = 0; columns <= 2048; columns *= 2) {
        for (; added < columns; added++)
            g_string_append_printf(sql, ", SUM(qty) + %d", added);
        g_autofree char *text = g_strconcat(sql->str, " FROM sales", NULL);
        struct plan *full = support_plan(*state, &session, text);
        struct plan *quick = plan_make(&(struct plan_request){.sql = text,
                                                              .sql_len = strlen(text),
                                                              .session = &session,
                                                              .sources = *state,
                                                              .quick = true});
        assert_int_equal(full->verdict.reason, REASON_COVERED);
        if (quick)
            assert_string_equal(quick->kylin_sql, full->kylin_sql);
        *(quick ? &made : &given_up) += 1;
        plan_free(quick);
        plan_free(full);
    }
    assert_true(made && given_up);
}

/* Swaps tokens between the statements above. Whatever comes of it gets a verdict, and no crash. */
static void test_mangled_statements_get_a_verdict(void **state)
{
    struct session_state session = support_session("s");
    GArray *tokens = g_array_new(false, false, sizeof(struct token));
    GRand *random = g_rand_new_with_seed(11);
    int covered = 0;

    for (int round = 0; round < 20000; round++) {
        const char *original = routes[(size_t)round % COUNT_OF(routes)].sql;
        struct lexer lexer = lexer_start(original, strlen(original));
        GString *sql = g_string_new("");
        for (struct token t = lexer_next(&lexer); t.kind != TOKEN_END; t = lexer_next(&lexer)) {
            struct token other = t;
            g_array_append_val(tokens, t);
            if (g_rand_int_range(random, 0, 8) == 0)
                other = g_array_index(tokens, struct token,
                                      g_rand_int_range(random, 0, (int)tokens->len));
            if (other.kind == t.kind || g_rand_int_range(random, 0, 4) == 0)
                t = other;
            g_string_append_printf(sql, "%.*s ", (int)t.len, t.text);
        }
        struct plan *plan = support_plan(*state, &session, sql->str);
        assert_true(plan->verdict.detail.text[0]);
        if (plan->verdict.reason == REASON_COVERED) {
            assert_true(plan->kylin_sql && plan->probe_sql && plan->column_count);
            covered++;
        }
        plan_free(plan);
        g_string_free(sql, true);
    }
    assert_true(covered > 1000);
    g_rand_free(random);
    g_array_unref(tokens);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_routes),
        cmocka_unit_test(test_the_connections_zone_decides_what_today_is),
        cmocka_unit_test(test_what_could_differ_at_the_ends_of_bigint_is_a_miss),
        cmocka_unit_test(test_a_sum_of_doubles_is_only_reordered),
        cmocka_unit_test(test_the_rows_of_a_model_bound_its_counts_and_sums),
        cmocka_unit_test(test_no_time_that_kylins_clocks_skip_is_computed),
        cmocka_unit_test(test_unicode_case_is_left_to_starrocks),
        cmocka_unit_test(test_mysql_gets_only_what_means_the_same_there),
        cmocka_unit_test(test_parameters_are_values),
        cmocka_unit_test(test_a_reply_counts_only_from_proved_indexes),
        cmocka_unit_test(test_a_snapshot_counts_only_for_a_column_that_the_index_lacks),
        cmocka_unit_test(test_statements_that_explode_are_too_complex),
        cmocka_unit_test(test_a_quick_plan_is_the_same_or_none),
        cmocka_unit_test(test_mangled_statements_get_a_verdict),
    };
    return cmocka_run_group_tests(tests, load, unload);
}

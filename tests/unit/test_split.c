#include "policy/planner/emit/inline.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/plan_support.h"
#include "tests/unit/source_support.h"
#include "tests/unit/unit.h"

#include "common/civil.h"
#include "parser/sql/lexer.h"

#include <stdlib.h>
#include <string.h>

#define DAY(number) ((int64_t)(number)*US_PER_DAY)
#define NEW_YEAR_2021 DAY(18628)
#define NEW_YEAR_2022 DAY(18993)
#define MARCH_2023 DAY(19426) /* the 10th */

static const char description[] =
    "{'tables': {'S.SALES': 'day date, shop integer, kind varchar(9), buyer integer, "
    "price decimal(10,2), note varchar(9)', 'S.SHOP': 'id integer, city varchar(20)'},"
    "'models': [{'name': 'sales', 'fact': 'S.SALES',"
    "'joins': [{'table': 'S.SHOP', 'alias': 'SHOP', 'type': 'LEFT', 'on': {'SALES.SHOP': "
    "'SHOP.ID'}}],"
    "'measures': {'N': 'COUNT(1) bigint', 'TOTAL': 'SUM(SALES.PRICE) decimal(20,2)',"
    "'PRICES': 'COUNT(SALES.PRICE) bigint', 'LOW': 'MIN(SALES.PRICE) decimal(10,2)',"
    "'BUYERS': 'COUNT_DISTINCT(SALES.BUYER) bitmap'},"
    "'indexes': {'1': 'SALES.DAY SALES.KIND N TOTAL PRICES LOW BUYERS',"
    "'10001': 'SHOP.CITY N TOTAL'},"
    "'partition': ['SALES.DAY', 'yyyy-MM-dd'],"
    "'segments': [{'start': '2020-01-01', 'end': '2021-01-01'},"
    "{'start': '2021-01-01', 'end': '2022-01-01'}, {'start': '2022-01-01', 'end': "
    "'2023-03-10'}]}]}";

static const struct freshness_fault late = {
    .range = {MARCH_2023 + DAY(2), MARCH_2023 + DAY(3)},
    .reason = REASON_RANGE_NOT_BUILT,
    .detail = "late rows",
};

struct split_case {
    const char *sql;
    enum reason reason;
    const char *starrocks[2], *kylin; /* parts of the SQL that each is sent */
};

static struct plan *plan_with(struct plan_request request, const struct freshness_fault *faults,
                              size_t count, int64_t cardinality)
{
    struct catalog *catalog = support_catalog(description);
    const struct catalog_model *model = catalog_model_at(catalog, 0);
    struct session_state session = support_session("s");

    ((struct catalog_column *)model->columns)[catalog_find_column(model, 0, "kind")].cardinality =
        cardinality;
    request.sources = sources_new(catalog);
    source_support_add(request.sources, model, false, faults, count);
    request.sql_len = strlen(request.sql);
    request.session = request.session ? request.session : &session;
    request.now_unix = 1709249400 * US_PER_SECOND + 123456;
    request.split_rows = 100;
    struct plan *plan = plan_make(&request);
    sources_unref(request.sources);
    catalog_unref(catalog);
    return plan;
}

static bool has(const char *text, const char *part)
{
    return !part || (text && strstr(text, part));
}

static void expect(const struct freshness_fault *faults, size_t fault_count,
                   const struct split_case *cases, size_t count)
{
    size_t wrong = 0;

    for (const struct split_case *c = cases; c < cases + count; c++) {
        struct plan *plan = plan_with((struct plan_request){.sql = c->sql}, faults, fault_count, 0);
        const char *sql = plan->split ? plan->split->starrocks_sql : "";
        if (plan->verdict.reason != c->reason || !has(sql, c->starrocks[0]) ||
            !has(sql, c->starrocks[1]) || !has(plan->kylin_sql, c->kylin)) {
            print_error("%s\n  gave %s\n", c->sql, plan->verdict.detail.text);
            print_error("  %.1000s\n", sql);
            print_error("  %.1000s\n", plan->split ? plan->kylin_sql : "");
            wrong++;
        }
        plan_free(plan);
    }
    assert_int_equal(wrong, 0);
}

static void test_the_tail_is_left_to_starrocks(void **state)
{
    static const struct split_case cases[] = {
        {"SELECT kind, SUM(price) FROM sales GROUP BY kind",
         REASON_SPLIT_RANGE,
         {"SELECT turnout_0 AS turnout_c0, sum(turnout_1) AS turnout_c1 FROM (/* Kylin's rows */ "
          "UNION ALL SELECT "
          "t0.`kind` AS turnout_0, sum(t0.`price`) AS turnout_1 FROM "
          "`default_catalog`.`s`.`sales` AS t0 WHERE t0.`day` >= '2023-03-10' GROUP BY 1) AS "
          "turnout_parts GROUP BY turnout_0"},
         "< DATE '2023-03-10'"},
        {"SELECT COUNT(*), AVG(price), MIN(price) FROM sales",
         REASON_SPLIT_RANGE,
         {"coalesce(sum(turnout_0), 0) AS turnout_c0, sum(turnout_1) / sum(turnout_2) AS "
          "turnout_c1, "
          "min(turnout_3)",
          "HAVING count(*) > 0"},
         NULL},
        {"SELECT SUM(price) FROM sales WHERE day < '2023-01-01'", REASON_COVERED, {0}, NULL},
        {"SELECT SUM(price) FROM sales WHERE day > '2023-03-11'",
         REASON_RANGE_NOT_BUILT,
         {0},
         NULL},
        /* This index has no dates, so it cannot be filtered. */
        {"SELECT city, SUM(price) FROM sales LEFT JOIN shop ON shop = id GROUP BY 1",
         REASON_SPLIT_RANGE,
         {"LEFT JOIN `default_catalog`.`s`.`shop` AS t1 ON t0.`shop` = t1.`id` WHERE t0.`day`"},
         "\"ID\" GROUP BY"},
        {"SELECT SUM(price) FROM sales WHERE day <= NOW() AND day > CURRENT_DATE - INTERVAL 2 YEAR",
         REASON_SPLIT_RANGE,
         {"<= CAST('2024-02-29 23:30:00' AS DATETIME)", "> (CAST('2024-02-29' AS DATE) - INTERVAL"},
         NULL},
        {"SELECT SUM(price) FROM sales WHERE day <= NOW(6) AND day > DATE(CURRENT_TIMESTAMP(0)) - "
         "INTERVAL 2 YEAR AND UNIX_TIMESTAMP(NOW(1)) > 0",
         REASON_SPLIT_RANGE,
         {"<= CAST('2024-02-29 23:30:00.123000' AS DATETIME)",
          "> (date(CAST('2024-02-29 23:30:00' AS DATETIME)) - INTERVAL"},
         NULL},
        /* A clock is known by what it is, however it is spelled. */
        {"SELECT SUM(price), `Unix_Timestamp`() FROM sales WHERE day <= `now`() AND day > "
         "{fn `curdate`()} - INTERVAL 2 YEAR",
         REASON_SPLIT_RANGE,
         {"CAST(1709249400 AS BIGINT)", "<= CAST('2024-02-29 23:30:00' AS DATETIME)) AND (t0.`day` "
                                        "> (CAST('2024-02-29' AS DATE)"},
         NULL},
        {"WITH v AS (SELECT kind k, price * 2 p, note FROM sales WHERE kind <> 'x') "
         "SELECT v.k, SUM(p) FROM v GROUP BY 1",
         REASON_SPLIT_RANGE,
         {"SELECT turnout_0 AS turnout_c3, sum(turnout_1) AS turnout_c4 FROM (",
          "WHERE (t0.`kind` <> 'x') AND"},
         NULL},
        {"SELECT SUM(price) FROM sales UNION ALL SELECT COUNT(*) FROM sales",
         REASON_SPLIT_RANGE,
         {"turnout_parts UNION ALL SELECT coalesce("},
         ";\n"},
    };
    (void)state;
    expect(&late, 1, cases, COUNT_OF(cases));
}

static void test_each_range_is_a_branch_of_its_own(void **state)
{
    const struct freshness_fault faults[] = {
        late,
        {{NEW_YEAR_2021, NEW_YEAR_2022}, .reason = REASON_SOURCE_CHANGED, .detail = "changed"},
        {.null = true, .reason = REASON_RANGE_NOT_BUILT, .detail = "NULL"},
    };
    static const struct split_case cases[] = {
        {"SELECT SUM(price) FROM sales",
         REASON_SPLIT_RANGE,
         {"WHERE (t0.`day` >= '2021-01-01') AND (t0.`day` < '2022-01-01') HAVING count(*) > 0 "
          "UNION",
          "WHERE t0.`day` IS NULL"},
         ">= DATE '2022-01-01'"},
        {"SELECT SUM(price) FROM sales WHERE day >= '2022-06-01'",
         REASON_SPLIT_RANGE,
         {"AND (t0.`day` >= '2023-03-10') HAVING count(*) > 0) AS"},
         NULL},
        /* Nothing keeps the changed segment out of an index that has no dates. */
        {"SELECT city, SUM(price) FROM sales LEFT JOIN shop ON shop = id GROUP BY 1",
         REASON_RANGE_NOT_BUILT,
         {0},
         NULL},
    };
    (void)state;
    expect(faults, COUNT_OF(faults), cases, COUNT_OF(cases));
}

static void test_distinct_counts_need_whole_groups(void **state)
{
    static const struct split_case cases[] = {
        {"SELECT day, COUNT(DISTINCT buyer) FROM sales GROUP BY 1",
         REASON_SPLIT_RANGE,
         {">= '2023-03-10'"},
         "COUNT(DISTINCT"},
        {"SELECT DATE_TRUNC('month', day) m, kind, COUNT(DISTINCT buyer) FROM sales GROUP BY m, 2",
         REASON_SPLIT_RANGE,
         {">= '2023-03-01'"},
         "< DATE '2023-03-01'"},
        {"SELECT DATE_TRUNC('week', day), COUNT(DISTINCT buyer) FROM sales GROUP BY 1",
         REASON_SPLIT_RANGE,
         {">= '2023-03-06'"},
         NULL},
        {"SELECT YEAR(day), MONTH(day), COUNT(DISTINCT buyer) FROM sales GROUP BY 1, 2",
         REASON_SPLIT_RANGE,
         {">= '2023-01-01'"},
         NULL},
        {"SELECT MONTH(day), COUNT(DISTINCT buyer) FROM sales GROUP BY 1",
         REASON_RANGE_NOT_BUILT,
         {0},
         NULL},
        {"SELECT DATE_TRUNC('month', DATE_TRUNC('week', day)), COUNT(DISTINCT buyer) FROM sales "
         "GROUP BY 1",
         REASON_RANGE_NOT_BUILT,
         {0},
         NULL},
        {"SELECT COUNT(DISTINCT buyer) FROM sales", REASON_RANGE_NOT_BUILT, {0}, NULL},
        {"SELECT TO_ISO8601(day), COUNT(DISTINCT buyer) FROM sales GROUP BY 1",
         REASON_UNSUPPORTED_FUNCTION,
         {0},
         NULL},
        {"SELECT day, COUNT(DISTINCT buyer) FROM sales WHERE HEX(kind) = 'A' GROUP BY 1",
         REASON_UNSUPPORTED_FUNCTION,
         {0},
         NULL},
        /* Values of a dimension are counted after the parts are put together. */
        {"SELECT COUNT(DISTINCT kind) FROM sales",
         REASON_SPLIT_RANGE,
         {"SELECT count(DISTINCT turnout_0) AS"},
         NULL},
    };
    (void)state;
    expect(&late, 1, cases, COUNT_OF(cases));
}

static void test_starrocks_finishes_what_kylin_cannot(void **state)
{
    static const struct split_case cases[] = {
        {"SELECT NEXT_DAY(day, 'Su') w, SUM(price) FROM sales GROUP BY w ORDER BY w DESC LIMIT 5",
         REASON_SPLIT_FINISH,
         {"SELECT next_day(turnout_0, 'Su') AS turnout_c0, sum(turnout_1) AS turnout_c1 FROM "
          "(/* Kylin's rows */) AS "
          "turnout_parts GROUP BY turnout_c0 ORDER BY turnout_c0 DESC LIMIT 5"},
         "LIMIT 101"},
        {"SELECT RPAD(MONTH(day), 2, '0'), udf(SUM(price)) FROM sales "
         "WHERE day >= '2021-01-01' AND kind REGEXP '^a' GROUP BY RPAD(month( day ), 2, '0')",
         REASON_SPLIT_FINISH,
         {"rpad(turnout_0, 2, '0') AS turnout_c0, udf(sum(turnout_1))",
          "WHERE turnout_2 REGEXP '^a' GROUP BY"},
         ">= DATE '2021-01-01'"},
        {"SELECT SUM(CASE HEX(kind) WHEN 'A' THEN price WHEN 'B' THEN 1 END), "
         "COUNT(LOWER(kind)) FROM sales",
         REASON_SPLIT_FINISH,
         {"sum(CASE hex(turnout_0) WHEN 'A' THEN turnout_1 WHEN 'B' THEN turnout_2 END)",
          "sum(if(lower(turnout_0) IS NULL, 0, turnout_3))"},
         NULL},
        {"SELECT SUM(IF(HEX(kind) = 'A', price, IF(HEX(kind) = 'B', 0, price))) FROM sales",
         REASON_SPLIT_FINISH,
         {"'A', turnout_1, if(hex(turnout_0) = 'B', turnout_2, turnout_1)"},
         NULL},
        {"SELECT FLOOR(SUM(price)) FROM sales",
         REASON_SPLIT_FINISH,
         {"floor(sum(turnout_0))"},
         NULL},
        {"SELECT SUM(price * (MONTH(day) / 12)) FROM sales", REASON_MISSING_MEASURE, {NULL}, NULL},
        {"SELECT SUM(IF(r.on_sale, price * r.rate, 0)) FROM sales JOIN rates r ON name = kind",
         REASON_SPLIT_FINISH,
         {"if(t1.`on_sale`, turnout_0 * t1.`rate`, turnout_1)"},
         NULL},
        {"SELECT k.label, t FROM (SELECT kind, SUM(price) t FROM sales GROUP BY 1) a "
         "JOIN kinds k USING (kind)",
         REASON_SPLIT_FINISH,
         {"turnout_parts GROUP BY 1) AS t1 JOIN `kinds` AS t2 ON t1.turnout_c0 = t2.`kind`"},
         NULL},
        {"SELECT label, SUM(price * r.rate) FROM sales s JOIN x.rates r ON r.day = s.day "
         "LEFT JOIN (SELECT * FROM kinds LIMIT 9) k ON k.name = kind GROUP BY label",
         REASON_SPLIT_FINISH,
         {"sum(turnout_0 * t1.`rate`)", "CROSS JOIN `x`.`rates` AS t1 LEFT JOIN (SELECT t2.* FROM "
                                        "`kinds` AS t2 LIMIT 9) AS t3 ON "
                                        "t3.`name` = turnout_1 WHERE t1.`day` = turnout_2"},
         NULL},
        {"SELECT DISTINCT({fn UCASE(kind)}) FROM sales",
         REASON_SPLIT_FINISH,
         {"DISTINCT ucase(turnout_0)"},
         NULL},
        {"SELECT w, one, COUNT(*) FROM (SELECT TO_ISO8601(day) w, 1 one FROM sales) v GROUP BY w, "
         "one",
         REASON_SPLIT_FINISH,
         {"GROUP BY to_iso8601(turnout_0), coalesce(1)"},
         NULL},
        {"SELECT COUNT(*) FROM sales WHERE kind = 'a\\\\b'",
         REASON_SPLIT_FINISH,
         {"WHERE turnout_1 = 'a\\\\b'"},
         NULL},
        {"SELECT MONTH(day) + 1 & 3, COUNT(*) FROM sales GROUP BY 1",
         REASON_SPLIT_FINISH,
         {"turnout_0 & 3"},
         "+ 1)"},
    };
    (void)state;
    expect(NULL, 0, cases, COUNT_OF(cases));
}

static void test_what_groups_cannot_stand_for_stays_on_starrocks(void **state)
{
    static const char *const cases[] = {
        "SELECT kind, STDDEV(DAY(day)) FROM sales GROUP BY 1",
        "SELECT kind, udf(kind) FROM sales GROUP BY 1",
        "SELECT COUNT(*) FROM sales WHERE RAND() < 0.5",
        "SELECT COUNT(*) FROM sales WHERE udf(kind)",
        "SELECT COUNT(*) FROM (SELECT kind, RAND() r FROM sales) v WHERE r < 0.5",
        "SELECT UPPER(kind), COUNT(*) FROM (SELECT kind FROM sales LIMIT 5) v GROUP BY 1",
        "SELECT DISTINCT UPPER(kind), COUNT(*) OVER () FROM sales",
        "SELECT UPPER(note), COUNT(*) FROM sales GROUP BY 1",
        "SELECT label, COUNT(*) FROM kinds LEFT JOIN sales ON name = kind GROUP BY 1",
        "SELECT label, COUNT(*) FROM kinds FULL JOIN sales ON name = kind GROUP BY 1",
        "SELECT UPPER(kind) kind, COUNT(*) FROM sales GROUP BY kind ORDER BY LOWER(kind)",
        "SELECT UPPER(kind), COUNT(*) FROM sales GROUP BY 1 UNION SELECT note, 1 FROM sales",
        "SELECT turnout_0, COUNT(*) FROM sales, kinds, rates GROUP BY 1",
        "SELECT `a b`(COUNT(*)) FROM sales",
        "SELECT CAST(COUNT(*) AS x - - y) FROM sales",
        /* The parser would put the brackets elsewhere than StarRocks. */
        "SELECT COUNT(*) | 1 & 2 FROM sales",
        "SELECT MIN(day) REGEXP 1 | 2 FROM sales",
        "SELECT * FROM (SELECT UPPER(kind), COUNT(*) FROM sales GROUP BY 1) v WHERE 1 = 0",
        "SELECT UPPER(kind), COUNT(*) FROM sales GROUP BY 1 LIMIT 0",
        /* StarRocks would add these up as doubles. */
        "SELECT kind FROM sales GROUP BY 1 HAVING SUM(IF(HEX(kind) = 'A', price, 0.125)) = 0.3",
        "SELECT SUM(IF(HEX(kind) = 'A', price, IF(HEX(kind) = 'B', 0.5, 1))) > 1 FROM sales",
        "SELECT SUM(IF(r.on_sale, price * r.rate, price)) FROM sales JOIN rates r ON name = kind",
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct plan *plan = plan_with((struct plan_request){.sql = cases[i]}, NULL, 0, 0);
        if (plan_uses_kylin(plan))
            fail_msg("%s", cases[i]);
        plan_free(plan);
    }
}

#define KINDS "(SELECT HEX(kind) k, COUNT(*) n FROM sales GROUP BY 1) v"

static void test_the_client_s_operations_are_written_as_they_are(void **state)
{
    static const char *const cases[][2] = {
        {"n % 2, MOD(n, 2), n DIV 2", "N % 2 AS _, mod(N, 2) AS _, N DIV 2"},
        {"- -n, !n, NOT n, 1 - (2 - n), (n | 1) & 2",
         "-(-N) AS _, !N AS _, NOT N AS _, 1 - (2 - N) AS _, (N | 1) & 2"},
        {"n NOT IN (1, 2), n IS NOT NULL, n NOT BETWEEN 1 AND 2 + 3, NOT n LIKE 'a\\_'",
         "N NOT IN (1, 2) AS _, N IS NOT NULL AS _, N NOT BETWEEN 1 AND (2 + 3) AS _, "
         "NOT (N LIKE 'a\\\\_')"},
        {"CASE n + 1 WHEN 1 THEN TRUE END, CASE WHEN n THEN \"it's\" ELSE NULL END",
         "CASE (N + 1) WHEN 1 THEN TRUE END AS _, CASE WHEN N THEN 'it''s' ELSE NULL END"},
        {"DATE '2020-01-01', CONVERT(n, DECIMAL(9, 2)), 1e3, @@time_zone",
         "DATE '2020-01-01' AS _, CAST(N AS DECIMAL(9,2)) AS _, 1e3 AS _, @@time_zone"},
        {"TIMESTAMPDIFF(day, n, n), TIME_SLICE(n, INTERVAL n - 1 HOUR, ceil), EXTRACT(YEAR FROM n)",
         "timestampdiff(DAY, N, N) AS _, time_slice(N, INTERVAL (N - 1) HOUR, ceil) AS _, year(N)"},
        {"SUM(n) OVER (PARTITION BY n ORDER BY n DESC NULLS FIRST ROWS 2 PRECEDING), COUNT(*) "
         "OVER ()",
         "sum(N) OVER (PARTITION BY N ORDER BY N DESC NULLS FIRST ROWS BETWEEN 2 PRECEDING AND "
         "CURRENT ROW) AS _, count(*) OVER ()"},
    };
    g_autoptr(GRegex) column = g_regex_new("t1\\.turnout_c1", 0, 0, NULL);
    g_autoptr(GRegex) alias = g_regex_new("turnout_c\\d+", 0, 0, NULL);

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        g_autofree char *sql = g_strdup_printf("SELECT %s FROM " KINDS, cases[i][0]);
        struct plan *plan = plan_with((struct plan_request){.sql = sql}, NULL, 0, 0);
        const char *written = plan->split ? plan->split->starrocks_sql : plan->verdict.detail.text;
        g_autofree char *short_names = g_regex_replace(column, written, -1, 0, "N", 0, NULL);
        g_autofree char *plain = g_regex_replace(alias, short_names, -1, 0, "_", 0, NULL);

        plan_free(plan);
        if (!has(plain, cases[i][1]))
            fail_msg("%s", plain);
    }
}

/* StarRocks reads the second as k || -(n || k). */
static void test_a_sign_among_pipes_needs_brackets(void **state)
{
    static const char *const cases[] = {"SELECT k || (-n) || k FROM " KINDS,
                                        "SELECT k || -n || k FROM " KINDS,
                                        "SELECT -n || k FROM " KINDS};
    struct session_state session = support_session("s");
    (void)state;

    session.sql_mode = "PIPES_AS_CONCAT";
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct plan *plan =
            plan_with((struct plan_request){.sql = cases[i], .session = &session}, NULL, 0, 0);
        assert_int_equal(plan_uses_kylin(plan), i == 0);
        plan_free(plan);
    }
}

/* With the brackets, StarRocks makes n a decimal before it makes it text. */
static void test_brackets_among_set_operations_stay(void **state)
{
    static const struct split_case cases[] = {
        {"(SELECT n FROM " KINDS " UNION SELECT 0.5) UNION SELECT 'x'",
         REASON_SPLIT_FINISH,
         {"0.5 AS turnout_c3) UNION SELECT 'x'"},
         NULL},
        {"(SELECT n FROM " KINDS ") UNION (SELECT 0.5) UNION SELECT 'x'",
         REASON_SPLIT_FINISH,
         {"0.5 AS turnout_c3 UNION SELECT 'x'"},
         NULL},
    };
    (void)state;
    expect(NULL, 0, cases, COUNT_OF(cases));
}

static void test_names_keep_their_meaning(void **state)
{
    static const struct split_case cases[] = {
        /* The subquery reads a column that the groups do not have, and not the alias. */
        {"SELECT LOWER(kind) kind, SUM(price) FROM sales GROUP BY sales.kind "
         "HAVING 1 < (SELECT COUNT(*) FROM shop WHERE city > kind)",
         REASON_UNRESOLVED_NAME,
         {0},
         NULL},
        /* If the foreign table lacks the column, StarRocks refuses the split. */
        {"SELECT LOWER(kind) kind, SUM(price) FROM sales GROUP BY sales.kind "
         "HAVING 1 < (SELECT COUNT(*) FROM kinds WHERE name > kind)",
         REASON_SPLIT_FINISH,
         {"WHERE t1.`name` > t1.`kind`"},
         NULL},
        {"SELECT COUNT(*) FROM sales WHERE kind IN (SELECT kind FROM kinds, rates)",
         REASON_NO_MODEL,
         {0},
         NULL},
        {"SELECT COUNT(*) FROM sales WHERE kind IN (SELECT name FROM kinds, rates)",
         REASON_SPLIT_FINISH,
         {"turnout_1 IN (SELECT `name` AS"},
         NULL},
        {"SELECT (SELECT MAX(rate) FROM rates WHERE name = v.k) FROM " KINDS,
         REASON_SPLIT_FINISH,
         {"WHERE t2.`name` = t1.turnout_c0"},
         NULL},
        /* Only StarRocks knows whether the foreign table has a column that beats the alias. */
        {"SELECT UPPER(label) l, COUNT(*) FROM sales JOIN kinds ON name = kind GROUP BY l",
         REASON_SPLIT_FINISH,
         {"upper(t1.`label`) AS `l`", "GROUP BY `l`"},
         NULL},
        /* So does a column of the query around it. */
        {"SELECT k FROM " KINDS
         " WHERE n IN (SELECT COUNT(*) n FROM kinds GROUP BY label HAVING n > 1)",
         REASON_UNSUPPORTED_FUNCTION,
         {0},
         NULL},
        {"SELECT name FROM kinds WHERE size IN "
         "(SELECT COUNT(*) n FROM sales GROUP BY kind HAVING n > 1)",
         REASON_SPLIT_FINISH,
         {"0) AS `n`", "HAVING `n` > 1"},
         NULL},
        {"SELECT COUNT(*) FROM sales WHERE kind IN (SELECT kind FROM kinds GROUP BY kind)",
         REASON_SPLIT_FINISH,
         {"SELECT t1.`kind` AS `kind`"},
         NULL},
        /* StarRocks sorts this by the alias. */
        {"SELECT day kind, HEX(COUNT(*)) FROM sales GROUP BY day, sales.kind ORDER BY sales.kind",
         REASON_UNRESOLVED_NAME,
         {0},
         NULL},
        /* And these by the column, but not the third. */
        {"SELECT k n, n m FROM " KINDS " ORDER BY n", REASON_UNSUPPORTED_FUNCTION, {0}, NULL},
        {"SELECT name label, label l FROM " KINDS ", kinds ORDER BY UPPER(label)",
         REASON_UNSUPPORTED_FUNCTION,
         {0},
         NULL},
        {"SELECT k label, label l FROM " KINDS ", kinds ORDER BY label",
         REASON_SPLIT_FINISH,
         {"ORDER BY turnout_c2"},
         NULL},
        {"SELECT k FROM " KINDS " UNION SELECT 1 FROM DUAL UNION SELECT 2 FROM `dual`",
         REASON_SPLIT_FINISH,
         {"1 AS turnout_c3 UNION", "FROM `dual` AS"},
         NULL},
        {"SELECT n, label FROM (SELECT * FROM " KINDS " JOIN kinds ON name = k) w",
         REASON_SPLIT_FINISH,
         {"SELECT t3.turnout_c3 AS turnout_c5, t3.`label`", "t1.turnout_c1 AS turnout_c3, t2.*"},
         NULL},
        /* A CTE hides a table, but not from the part that reads the table. */
        {"WITH s AS (SELECT kind FROM sales), sales AS (SELECT HEX(kind) k FROM s GROUP BY 1) "
         "SELECT * FROM sales a, sales b",
         REASON_SPLIT_FINISH,
         {"WITH turnout_w2 AS (SELECT hex(turnout_0)",
          "FROM turnout_w2 AS t2 CROSS JOIN turnout_w2"},
         NULL},
        {"SELECT HEX(kind), COUNT(*) FROM sales GROUP BY 1 ORDER BY knid",
         REASON_UNRESOLVED_NAME,
         {0},
         NULL},
        {"SELECT m FROM " KINDS, REASON_UNRESOLVED_NAME, {0}, NULL},
    };
    (void)state;
    expect(NULL, 0, cases, COUNT_OF(cases));
}

static void test_arithmetic_is_not_moved_across_a_split(void **state)
{
    static const struct {
        const char *key, *condition;
        bool split;
    } cases[] = {
        {"CAST(DAY(day) AS DOUBLE) + 0.1", "JOIN rates ON rate = x WHERE rate > 1.3", false},
        {"CAST(DAY(day) AS DOUBLE) + 0.1", "WHERE x > 1.3", false},
        {"CAST(DAY(day) AS DOUBLE) + 0.1", "WHERE x IN (SELECT rate FROM rates)", false},
        {"CAST(DAY(day) AS DOUBLE)", "JOIN rates ON rate = x + 0.1 WHERE rate > 1.3", false},
        {"DAY(day)", "JOIN rates ON rate - 0.1 = x WHERE x > 1", false},
        {"SQRT(DAY(day)) / 3", "WHERE x <= SQRT(2)", false},
        {"NEXT_DAY(day, 'Su') + INTERVAL 1 MONTH", "WHERE x >= '2021-03-31'", false},
        {"QUARTERS_ADD(day, 1)", "ORDER BY x + INTERVAL 1 QUARTER", false},
        {"day - INTERVAL 1 DAY", "WHERE x <= '9999-12-31'", false},
        {"CAST(DAY(day) AS DOUBLE)", "WHERE x + 0.1 > 1.3", true},
        {"CAST(DAY(day) AS DOUBLE) + 0.1", "JOIN rates ON rate < x", true},
        {"ROUND(SQRT(DAY(day)), 1)", "WHERE x IN (0.1, 0.5)", true},
        {"DAY(day) + 1", "JOIN rates ON rate = x WHERE x > 1", true},
        {"DAY(day)", "JOIN rates ON rate = n / 3", true},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        g_autofree char *sql = g_strdup_printf(
            "SELECT HEX(n) FROM (SELECT %s x, COUNT(*) n FROM sales GROUP BY 1) v %s", cases[i].key,
            cases[i].condition);
        struct plan *plan = plan_with((struct plan_request){.sql = sql}, NULL, 0, 0);
        bool split = plan->split;

        plan_free(plan);
        if (split != cases[i].split)
            fail_msg("%s", sql);
    }
}

static bool splits_copies(int copies, int years)
{
    g_autoptr(GString) sql = g_string_new("SELECT HEX(1)");

    for (int copy = 0; copy < copies; copy++) {
        g_string_append(sql, " UNION ALL SELECT COUNT(*) FROM sales WHERE YEAR(day) IN (0");
        for (int year = 1; year < years; year++)
            g_string_append_printf(sql, ", %d", 1700 + year);
        g_string_append_c(sql, ')');
    }
    struct plan *plan = plan_with((struct plan_request){.sql = sql->str}, NULL, 0, 0);
    bool split = plan->split;
    plan_free(plan);
    return split;
}

static void test_the_parts_share_one_budget(void **state)
{
    (void)state;
    assert_true(splits_copies(1, 500));
    assert_true(splits_copies(SPLIT_MAX_PARTS, 5));
    assert_false(splits_copies(SPLIT_MAX_PARTS, 500));
}

static void test_a_setting_can_make_a_column_s_name_mean_an_alias(void **state)
{
    static const struct {
        const char *sql;
        bool same; /* under either setting */
    } cases[] = {
        {"SELECT ASCII(kind) price FROM sales GROUP BY 1 HAVING SUM(price) > 5", false},
        {"SELECT TRIM(kind) kind, CHAR_LENGTH(kind) FROM sales GROUP BY 1, 2", false},
        {"SELECT -rate rate, rate + n FROM rates, " KINDS, false},
        {"SELECT TRIM(kind) kind, day AS day, YEAR(day) FROM sales GROUP BY 1, 2", true},
    };
    struct session_state session = support_session("s");
    (void)state;

    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        session.group_by_alias = i % 2;
        struct plan *plan = plan_with(
            (struct plan_request){.sql = cases[i / 2].sql, .session = &session}, NULL, 0, 0);
        bool used = plan_uses_kylin(plan);

        plan_free(plan);
        if (used != (!session.group_by_alias || cases[i / 2].same))
            fail_msg("%s", cases[i / 2].sql);
    }
}

static void test_parameters_stay_parameters(void **state)
{
    static const struct sql_parameter values[] = {
        {SQL_TYPE_INTEGER, "3", 1}, {SQL_TYPE_STRING, "A", 1}, {SQL_TYPE_STRING, "b'", 2}};
    struct plan *plan = plan_with(
        (struct plan_request){
            .sql = "SELECT SUM(price) * ? FROM sales WHERE HEX(kind) = ? AND kind <> ?",
            .parameters = values,
            .parameter_count = 3},
        &late, 1, 0);
    (void)state;

    assert_non_null(plan->split);
    assert_int_equal(plan->split->parameter_count, 3);
    assert_memory_equal(plan->split->parameters, ((size_t[]){0, 2, 1}), 3 * sizeof(size_t));
    assert_null(strstr(plan->split->starrocks_sql, "b'"));
    assert_non_null(strstr(plan->kylin_sql, "'b'''"));
    assert_null(strchr(plan->split->parts[0].types_sql, '?'));
    assert_int_equal(plan->split->parts[0].plan->parameter_count, 1);
    assert_string_equal(plan->split->parts[0].plan->parameters[0].text, "b'");
    plan_free(plan);
}

static void forbid(void *arg, const struct source_model *model, struct model_options *model_options)
{
    (void)arg, (void)model;
    model_options->split = false;
}

static void test_rules_and_statistics_can_rule_it_out(void **state)
{
    struct plan_request request = {.sql = "SELECT kind, SUM(price) FROM sales GROUP BY 1"};
    struct plan *small = plan_with(request, &late, 1, 100);
    struct plan *large = plan_with(request, &late, 1, 101);
    request.rules.adjust = forbid;
    struct plan *forbidden = plan_with(request, &late, 1, 0);
    (void)state;

    assert_int_equal(small->verdict.reason, REASON_SPLIT_RANGE);
    assert_int_equal(large->verdict.reason, REASON_SPLIT_TOO_LARGE);
    assert_int_equal(forbidden->verdict.reason, REASON_RANGE_NOT_BUILT);
    assert_true(!large->split && !forbidden->split);
    plan_free(small);
    plan_free(large);
    plan_free(forbidden);
}

/* Whatever the bytes and the type, the result is refused, or one token that spells just them. */
static void test_a_value_is_one_literal(void **state)
{
    static const char *const bits[] = {
        "'",  "\\", "\"", "`",    "0", "1", "9",          "-",
        "--", ".",  "e",  "+",    " ", "%", "_",          "\n",
        "/*", "?",  ")",  "\xff", "é", "😀", "2024-02-29", "2024-02-29 10:00:00"};
    GRand *random = g_rand_new_with_seed(7);
    size_t accepted[SQL_TYPE_DATETIME + 1] = {0};
    (void)state;

    for (int round = 0; round < 100000; round++) {
        struct sql_type type = {g_rand_int_range(random, 0, SQL_TYPE_DATETIME + 1), 0, 0};
        struct buf text = {.limit = 256}, out = {.limit = 1024};
        char value[1024];
        buf_adds(&text, "");
        for (int n = g_rand_int_range(random, 0, 6); n > 0; n--)
            buf_adds(&text, bits[g_rand_int_range(random, 0, COUNT_OF(bits))]);
        if (round % 50 == 0)
            buf_addc(&text, '\0');
        if (inline_value(&out, type, (struct inline_cell){text.len ? text.data : "", text.len})) {
            size_t sign = out.data[0] == '-';
            struct lexer lexer = lexer_start(out.data + sign, out.len - sign);
            struct token t = lexer_next(&lexer);
            assert_int_equal(lexer_next(&lexer).kind, TOKEN_END);
            assert_true(t.kind == TOKEN_STRING || t.kind == TOKEN_NUMBER);
            assert_int_equal(token_value(t, value) + sign, text.len);
            assert_true(!text.len || memcmp(value, text.data + sign, text.len - sign) == 0);
            accepted[type.id]++;
        }
        buf_free(&text);
        buf_free(&out);
    }
    for (int id = 0; id <= SQL_TYPE_DATETIME; id++)
        assert_int_equal(accepted[id] > 0, id >= SQL_TYPE_BOOLEAN);
    g_rand_free(random);
}

static void test_rows_are_cast_to_their_types(void **state)
{
    static const struct sql_type types[] = {
        {SQL_TYPE_INTEGER, 2, 0}, {SQL_TYPE_DECIMAL, 38, 2}, {SQL_TYPE_DATE, 0, 0}};
    struct inline_table table = {types, 3, {.limit = 1024}, 0, {false}};
    struct buf out = {.limit = 1024};
    (void)state;

    assert_true(inline_add_row(&table, (struct inline_cell[]){{"-7", 2}, {"1.50", 4}, {NULL, 0}}));
    assert_true(inline_add_row(&table, (struct inline_cell[]){{"8", 1}, {NULL, 0}, {NULL, 0}}));
    inline_write(&table, &out);
    assert_string_equal(out.data,
                        "SELECT CAST(c0 AS SMALLINT) AS turnout_0, CAST(c1 AS DECIMAL(38, 2)) AS "
                        "turnout_1, CAST(NULL AS DATE) AS turnout_2 FROM (VALUES (-7,'1.50',NULL),"
                        "(8,NULL,NULL)) AS v (c0, c1, c2)");
    assert_false(inline_add_row(&table, (struct inline_cell[]){{"1.5", 3}, {NULL, 0}, {NULL, 0}}));
    buf_free(&table.rows);
    buf_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_tail_is_left_to_starrocks),
        cmocka_unit_test(test_each_range_is_a_branch_of_its_own),
        cmocka_unit_test(test_distinct_counts_need_whole_groups),
        cmocka_unit_test(test_starrocks_finishes_what_kylin_cannot),
        cmocka_unit_test(test_what_groups_cannot_stand_for_stays_on_starrocks),
        cmocka_unit_test(test_the_client_s_operations_are_written_as_they_are),
        cmocka_unit_test(test_a_sign_among_pipes_needs_brackets),
        cmocka_unit_test(test_brackets_among_set_operations_stay),
        cmocka_unit_test(test_names_keep_their_meaning),
        cmocka_unit_test(test_arithmetic_is_not_moved_across_a_split),
        cmocka_unit_test(test_the_parts_share_one_budget),
        cmocka_unit_test(test_a_setting_can_make_a_column_s_name_mean_an_alias),
        cmocka_unit_test(test_parameters_stay_parameters),
        cmocka_unit_test(test_rules_and_statistics_can_rule_it_out),
        cmocka_unit_test(test_a_value_is_one_literal),
        cmocka_unit_test(test_rows_are_cast_to_their_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "backends/starrocks/relay/write_refusal.h"
#include "common/macros.h"
#include "policy/freshness/writes.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

static void note(struct writes *writes, struct writes_held **held, const char *sql, bool mysql)
{
    struct statement statement = {0};

    statement_scan(&statement,
                   &(struct statement_request){.sql = sql, .len = strlen(sql), .mysql = mysql});
    writes_note(writes, held, &statement);
    statement_clear(&statement);
}

static void write_once(struct writes *writes, const char *sql)
{
    struct writes_held *held = NULL;

    note(writes, &held, sql, false);
    writes_settle(writes, &held);
}

static bool marks(const char *sql, bool mysql, const char *table)
{
    struct writes *writes = writes_new();
    struct writes_held *held = NULL;

    note(writes, &held, sql, mysql);
    bool active = writes_status(writes, "default_catalog", "ssb", table).active;
    writes_settle(writes, &held);
    writes_free(writes);
    return active;
}

static void test_statements_that_write_the_table(void **state)
{
    static const char *const cases[] = {
        "INSERT INTO sales VALUES (1)",
        "insert overwrite `default_catalog`.`ssb`.`Sales` partition (p1) select * from other",
        "INSERT INTO sales WITH LABEL a SELECT 1",
        "INSERT /*+ SET_VAR(query_timeout=1) */ INTO \"sales\" VALUES (1)",
        "REPLACE sales SET a = 1",
        "/* note */ -- more\n UPDATE ssb.sales SET a = 1",
        "UPDATE other o JOIN sales s ON o.a = s.a SET s.b = 1",
        "UPDATE other o JOIN third t ON o.a = t.set JOIN sales s SET s.b = 1",
        "UPDATE (SELECT CAST(a AS CHAR CHARACTER SET utf8) x FROM other) o, sales SET b = 1",
        "DELETE s FROM (SELECT a FROM other WHERE a > 1) o JOIN sales s USING (a)",
        "WITH c AS (SELECT 1) DELETE FROM sales USING c WHERE a = 1",
        "WITH c AS (SELECT 1) UPDATE sales SET a = 1",
        "SELECT 1; TRUNCATE TABLE sales",
        "SELECT ';'; ; TRUNCATE TABLE sales",
        "ALTER TABLE other SWAP WITH sales",
        "RENAME TABLE sales TO old",
        "CREATE OR REPLACE TABLE sales AS SELECT 1",
        "LOAD DATA LOCAL INFILE 'x' INTO TABLE sales",
        "LOAD LABEL l (DATA INFILE('x') INTO TABLE sales) WITH BROKER",
        "SUBMIT TASK t AS INSERT INTO sales SELECT 1",
        "EXPLAIN ANALYZE INSERT INTO sales SELECT 1",
        "SET STATEMENT max_statement_time = 1 FOR DELETE FROM sales",
        "BEGIN NOT ATOMIC UPDATE sales SET a = 1; END",
        "CALL reload()",
        "EXECUTE IMMEDIATE 'DELETE FROM sales'",
        "ALTER DATABASE ssb RENAME old",
        "ALTER DATABASE new RENAME ssb",
        "RECOVER DATABASE ssb",
        "PREPARE p FROM 'DELETE FROM sales'; EXECUTE p",
        "CREATE OR REPLACE DATABASE ssb",
        "RESTORE SNAPSHOT ssb.monday FROM repo",
        "DESC ANALYZE DELETE FROM sales",
        "EXPLAIN ANALYZE FORMAT = TREE UPDATE sales SET a = 1",
        "SUBMIT TASK AS CREATE TABLE sales AS SELECT 1",
        "SET STATEMENT a = 1 FOR TRUNCATE sales",
        "IF a THEN RENAME TABLE other TO sales; END IF",
        "IF a THEN CALL reload(); END IF",
        "BEGIN UPDATE sales SET a = 1; END",
        "DECLARE EXIT HANDLER FOR label UPDATE sales SET a = 1",
        "DELETE FROM s USING (sales s, other)",
        "UPDATE LOW_PRIORITY IGNORE other, view v, sales SET a = 1",
        "CREATE TABLE sales (a INT)",
        "RENAME TABLES other TO old, new TO sales",
        "ALTER TABLE other ADD a INT, RENAME TO sales",
        "ALTER TABLE other RENAME AS sales",
        "ALTER TABLE other EXCHANGE PARTITION p WITH TABLE sales",
        "RECOVER PARTITION view FROM sales",
        "CREATE PIPE p AS INSERT OVERWRITE sales SELECT * FROM FILES()",
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!marks(cases[i], false, "sales") || !marks(cases[i], true, "sales"))
            fail_msg("missed: %s", cases[i]);
}

static void test_writes_that_only_mysql_sees(void **state)
{
    static const char *const cases[] = {
        "# it's MySQL\nUPDATE sales SET a = 1",
        "SELECT 1--1; UPDATE sales SET a = 1",
        "/*!50000 UPDATE sales SET a = 1 */",
        "UPDATE /*!99999 other */ sales SET a = 1",
        "/*!99999 SELECT 1 */ TRUNCATE sales",
        "EXECUTE unknown",
        "EXECUTE IMMEDIATE @text",
        "EXECUTE IMMEDIATE 'CALL reload()'",
        "/*M! SELECT */ /*!99999 DROP */ TABLE sales",
        "SET sql_mode = 'NO_BACKSLASH_ESCAPES'; SELECT '\\'; TRUNCATE sales -- '",
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!marks(cases[i], true, "sales"))
            fail_msg("missed: %s", cases[i]);
}

static void test_a_table_named_like_a_kind_of_object(void **state)
{
    (void)state;
    assert_true(marks("TRUNCATE user", true, "user"));
    assert_true(marks("TRUNCATE TABLE view", false, "view"));
    assert_true(marks("INSERT INTO blackhole () VALUES ()", true, "blackhole"));
    assert_true(marks("INSERT INTO blackhole (a) VALUES (1)", false, "blackhole"));
    assert_true(marks("INSERT INTO delayed SELECT 1", false, "delayed"));
    assert_false(marks("DROP USER anna", true, "user"));
}

static void test_statements_that_do_not(void **state)
{
    static const char *const cases[] = {
        "",
        "SELECT * FROM sales FOR UPDATE",
        "SELECT a FROM sales GROUP BY a WITH ROLLUP FOR UPDATE",
        "SELECT 'UPDATE sales SET a = 1;'; SELECT replace(a, 'x', 'y') FROM sales",
        "WITH c AS (SELECT replace(a, 'x', 'y'), insert(a, 1, 1, 'x') FROM sales) SELECT * FROM c",
        "INSERT INTO summary SELECT * FROM sales",
        "INSERT INTO summary (sales) VALUES (1)",
        "UPDATE summary SET sales = 1",
        "DELETE FROM summary WHERE a IN (SELECT a FROM sales)",
        "CREATE TABLE summary AS SELECT * FROM sales",
        "CREATE TABLE summary LIKE sales",
        "CREATE TABLE summary (view INT, sales INT)",
        "UPDATE summary SET a = 1 FROM sales",
        "ALTER VIEW summary AS SELECT * FROM sales",
        "PREPARE p FROM 'DELETE FROM sales'",
        "EXPLAIN ROUTE DROP TABLE sales",
        "CANCEL ALTER TABLE COLUMN FROM sales",
        "DELETE SQLBLACKLIST 1",
        "DROP USER sales",
        "EXPLAIN DELETE FROM sales",
        "SHOW CREATE TABLE sales",
        "GRANT INSERT, UPDATE ON sales TO u",
        "ANALYZE TABLE sales",
        "EXECUTE AS sales WITH NO REVERT",
        "/*!40101 SET NAMES utf8 */",
        "SELECT 'unclosed; UPDATE sales",
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (marks(cases[i], false, "sales") || marks(cases[i], true, "sales"))
            fail_msg("taken for a write: %s", cases[i]);
}

/* Not even a view, against which every write counts, is touched. */
static void test_statements_that_succeed_without_privileges(void **state)
{
    static const char *const cases[] = {
        "DROP TABLE IF EXISTS SALES",           "DROP DATABASE IF EXISTS SSB",
        "DROP CATALOG IF EXISTS 'none'",        "DROP TEMPORARY TABLE IF EXISTS sales",
        "CREATE TEMPORARY TABLE sales (a INT)", "PREPARE p FROM 'SELECT 1'; EXECUTE p",
        "PREPARE p FROM 'EXECUTE unknown'",
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (marks(cases[i], false, NULL) || marks(cases[i], true, NULL))
            fail_msg("taken for a write: %s", cases[i]);
    assert_false(marks("EXECUTE unknown", false, NULL));
    assert_false(marks("INSERT INTO blackhole() SELECT 1", false, NULL));
}

/* The connection is in default_catalog.work. Each case lists the tables `sales` that it marks: in
 * that database, in ssb, and in hive.ssb. */
static void test_tables_are_told_apart_by_their_place(void **state)
{
    static const struct {
        const char *sql, *if_certain, *if_guessed;
    } cases[] = {
        {"DELETE FROM sales", "w", "wsh"},
        {"DELETE FROM SSB.sales", "s", "sh"},
        {"INSERT INTO `values`.sales SELECT 1", "", ""},
        {"DELETE FROM hive.ssb.sales", "h", "h"},
        {"DELETE FROM `größe`.sales", "ws", "wsh"},
        {"USE ssb; DELETE FROM sales", "s", "sh"},
        {"USE hive.ssb; DELETE FROM sales", "h", "h"},
        {"USE `hive.ssb`; DELETE FROM sales", "wsh", "wsh"},
        {"SET CATALOG hive; DELETE FROM ssb.sales", "h", "h"},
        {"EXECUTE AS ann WITH NO REVERT; DELETE FROM ssb.sales", "sh", "sh"},
        {"INSERT /*+ SET_VAR(catalog = 'hive') */ INTO ssb.sales SELECT 1", "sh", "sh"},
        {"ALTER TABLE ssb.other SWAP WITH sales", "wsh", "wsh"},
        {"ALTER TABLE ssb.other RENAME sales", "wsh", "wsh"},
        {"SUBMIT TASK ssb.t AS INSERT INTO sales SELECT 1", "wsh", "wsh"},
        {"CREATE PIPE ssb.p AS INSERT INTO sales SELECT * FROM FILES()", "wsh", "wsh"},
        {"PREPARE p FROM 'DELETE FROM sales'; USE other; EXECUTE p", "wsh", "wsh"},
        {"ALTER DATABASE work RENAME old", "w", "w"},
        {"ALTER CATALOG hive SET ('a' = 'b')", "h", "h"},
        {"CREATE EXTERNAL CATALOG IF NOT EXISTS hive PROPERTIES ('a' = 'b')", "h", "h"},
        {"CREATE EXTERNAL CATALOG other PROPERTIES ('a' = 'b')", "", ""},
    };
    (void)state;

    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct statement_request request = {.sql = cases[i / 2].sql,
                                            .len = strlen(cases[i / 2].sql),
                                            .place = {"default_catalog", "work"},
                                            .place_is_certain = i % 2};
        struct writes *writes = writes_new();
        struct writes_held *held = NULL;
        struct statement statement = {0};
        char got[4];

        statement_scan(&statement, &request);
        writes_note(writes, &held, &statement);
        writes_settle(writes, &held);
        snprintf(got, sizeof got, "%s%s%s",
                 writes_status(writes, "default_catalog", "work", "sales").ended_at ? "w" : "",
                 writes_status(writes, "default_catalog", "ssb", "sales").ended_at ? "s" : "",
                 writes_status(writes, "hive", "ssb", "sales").ended_at ? "h" : "");
        if (strcmp(got, i % 2 ? cases[i / 2].if_certain : cases[i / 2].if_guessed) != 0)
            fail_msg("%s, %s: %s", request.sql, i % 2 ? "certain" : "guessed", got);
        statement_clear(&statement);
        writes_free(writes);
    }
}

static void test_which_errors_are_certain_refusals(void **state)
{
    static const char write[] = "DELETE FROM sales";
    static const struct {
        bool certain, mysql;
        const char *sql;
        struct wire_error error;
    } cases[] = {
        {true, false, write, {5203, "", "Access denied; you need (at least one of) the DELETE"}},
        {true, false, "CALL p()", {1064, "", "Getting syntax error at line 1, column 0."}},
        {true, false, write, {1064, "", "Getting analyzing error. Detail message: Table"}},
        {true, false, write, {1064, "", "table sales does not support update"}},
        {false, false, write, {1064, "", "Delete reached its timeout of 300 seconds"}},
        {false, false, write, {5502, "", "Cancelled"}},
        {false, false, "TRUNCATE sales; TRUNCATE b", {5203, "", "Access denied; you need"}},
        {true, true, write, {1142, "", "DELETE command denied to user"}},
        {false, true, write, {1317, "", "Query execution was interrupted"}},
        {true, true, "CALL db.p()", {1370, "", "execute command denied for routine 'db.p'"}},
        {true, true, "CALL p", {1305, "", "PROCEDURE db.p does not exist"}},
        {true, true, "EXECUTE s", {1243, "", "Unknown handler (s) given to EXECUTE"}},
        {false, true, "CALL p()", {1305, "", "PROCEDURE db.step does not exist"}},
        {false, true, "CALL p()", {1142, "", "DELETE command denied to user"}},
        {false, true, "EXECUTE IMMEDIATE 'CALL p()'", {1146, "", "Table 'db.p' doesn't exist"}},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct statement_request request = {
            .sql = cases[i].sql, .len = strlen(cases[i].sql), .mysql = cases[i].mysql};
        struct wire_reply reply = {.results = 1, .failed = true, .error = cases[i].error};
        struct statement statement = {0};

        statement_scan(&statement, &request);
        if (write_refusal_is_certain(&statement, &reply, cases[i].mysql) != cases[i].certain)
            fail_msg("%s: %s", cases[i].sql, cases[i].error.message);
        reply.results = 2;
        assert_false(write_refusal_is_certain(&statement, &reply, cases[i].mysql));
        statement_clear(&statement);
    }
}

static void test_a_withdrawn_write_leaves_the_earlier_ones(void **state)
{
    struct writes *writes = writes_new();
    struct writes_held *held = NULL;
    (void)state;

    note(writes, &held, "CALL reload()", false);
    writes_withdraw(writes, &held);
    assert_null(held);
    assert_false(writes_status(writes, NULL, NULL, NULL).active);
    assert_int_equal(writes_status(writes, NULL, NULL, NULL).ended_at, 0);

    note(writes, &held, "INSERT INTO sales SELECT 1", false);
    note(writes, &held, "UPDATE sales, shops SET a = 1", false);
    writes_withdraw(writes, &held);
    note(writes, &held, "SELECT nonsense", false);
    writes_withdraw(writes, &held);
    assert_true(writes_status(writes, "hive", "ssb", "sales").active);
    assert_false(writes_status(writes, "hive", "ssb", "shops").active);
    writes_settle(writes, &held);
    assert_int_not_equal(writes_status(writes, "hive", "ssb", "sales").ended_at, 0);
    assert_int_equal(writes_status(writes, "hive", "ssb", "shops").ended_at, 0);
    writes_free(writes);
}

static void test_a_text_past_the_limits_of_the_scan_loses_no_write(void **state)
{
    g_autoptr(GString) many = g_string_new("");
    g_autofree char *open = g_strnfill(1000, '('), *close = g_strnfill(1000, ')');
    g_autofree char *read = g_strconcat("WITH c AS ", open, "SELECT 1", close, " SELECT 1", NULL);
    g_autofree char *after = g_strconcat("WITH c AS ", open, close, " DELETE FROM sales", NULL);
    g_autofree char *inside = g_strconcat("UPDATE a, ", open, "sales", close, " SET b = 1", NULL);
    (void)state;

    assert_false(marks(read, false, NULL));
    assert_true(marks(after, false, "sales"));
    assert_true(marks(inside, true, "sales"));
    g_autofree char *minuses = g_strnfill(1 << 20, '-'),
                    *slow = g_strconcat("SELECT 1", minuses, "1", NULL);
    assert_true(marks(slow, true, "sales"));
    for (int i = 0; i < 2 * STATEMENT_MAX_USES; i++)
        g_string_append_printf(many, "SELECT 1 FROM t%d;", i);
    assert_false(marks(many->str, false, NULL));
    assert_true(marks(g_string_append(many, "TRUNCATE sales")->str, false, "sales"));
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

static void test_write_is_active_until_every_writer_settles(void **state)
{
    static const char sql[] = "DELETE FROM sales";
    struct writes *writes = writes_new();
    struct writes_held *a = NULL, *b = NULL;
    int calls = 0;
    (void)state;

    writes_listen(writes, count_call, &calls);
    note(writes, &a, sql, false);
    note(writes, &a, sql, false);
    note(writes, &b, sql, false);
    assert_int_equal(calls, 1);
    assert_int_equal(writes_status(writes, "default_catalog", "ssb", "SALES").ended_at, 0);
    writes_settle(writes, &a);
    assert_null(a);
    assert_true(writes_status(writes, "default_catalog", "ssb", "SALES").active);
    assert_true(writes_status(writes, "default_catalog", "ssb", NULL).active);
    writes_settle(writes, &b);
    writes_settle(writes, &b);
    assert_false(writes_status(writes, "default_catalog", "ssb", "SALES").active);
    assert_int_not_equal(writes_status(writes, "default_catalog", "ssb", "SALES").ended_at, 0);
    assert_int_equal(writes_status(writes, "default_catalog", "ssb", "other").ended_at, 0);
    assert_int_equal(calls, 3);
    writes_free(writes);
}

static void test_limits_lose_no_write(void **state)
{
    struct writes *writes = writes_new();
    struct writes_held *held = NULL;
    char sql[64];
    (void)state;

    writes_watch(writes, "default_catalog", "ssb", "watched");
    write_once(writes, "TRUNCATE early");
    int64_t ended_at = writes_status(writes, "default_catalog", "ssb", "early").ended_at;
    for (int i = 0; i < 2 * WRITES_MAX_TABLES; i++) {
        snprintf(sql, sizeof sql, "TRUNCATE t%d", i);
        write_once(writes, sql);
    }
    assert_true(writes_status(writes, "default_catalog", "ssb", "early").ended_at >= ended_at);
    assert_int_equal(writes_status(writes, "default_catalog", "ssb", "watched").ended_at, 0);

    for (int i = 0; i <= WRITES_MAX_HELD; i++) {
        assert_false(writes_status(writes, "default_catalog", "ssb", "watched").active);
        snprintf(sql, sizeof sql, "TRUNCATE t%d", i);
        note(writes, &held, sql, false);
    }
    assert_true(writes_status(writes, "default_catalog", "ssb", "watched").active);
    writes_settle(writes, &held);
    writes_free(writes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_statements_that_write_the_table),
        cmocka_unit_test(test_a_table_named_like_a_kind_of_object),
        cmocka_unit_test(test_statements_that_do_not),
        cmocka_unit_test(test_writes_that_only_mysql_sees),
        cmocka_unit_test(test_statements_that_succeed_without_privileges),
        cmocka_unit_test(test_tables_are_told_apart_by_their_place),
        cmocka_unit_test(test_which_errors_are_certain_refusals),
        cmocka_unit_test(test_a_withdrawn_write_leaves_the_earlier_ones),
        cmocka_unit_test(test_a_text_past_the_limits_of_the_scan_loses_no_write),
        cmocka_unit_test(test_write_is_active_until_every_writer_settles),
        cmocka_unit_test(test_limits_lose_no_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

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
        "INSERT INTO `values`.sales SELECT 1",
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
        "SELECT ';'; ; DROP TABLE IF EXISTS other, sales FORCE",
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
        "DROP DATABASE ssb",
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
        "DROP TABLES other, sales",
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
    assert_true(marks("DROP TABLE view FORCE", false, "view"));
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
    assert_int_equal(calls, 2);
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
        cmocka_unit_test(test_a_text_past_the_limits_of_the_scan_loses_no_write),
        cmocka_unit_test(test_write_is_active_until_every_writer_settles),
        cmocka_unit_test(test_limits_lose_no_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

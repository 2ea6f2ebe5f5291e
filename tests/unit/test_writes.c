#include "common/macros.h"
#include "policy/freshness/writes.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

static void write_once(struct writes *writes, const char *sql)
{
    struct writes_held *held = NULL;

    writes_note(writes, &held, sql, strlen(sql), true);
    writes_settle(writes, &held);
}

static bool marks(const char *sql, bool whole, const char *table)
{
    struct writes *writes = writes_new();
    struct writes_held *held = NULL;

    writes_note(writes, &held, sql, sql ? strlen(sql) : 0, whole);
    bool active = writes_status(writes, table).active;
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
        "# it's MySQL\nUPDATE sales SET a = 1",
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
        "/*!50000 UPDATE sales SET a = 1 */",
        "CALL reload()",
        "EXECUTE IMMEDIATE 'DELETE FROM sales'",
        "DROP DATABASE ssb",
        NULL,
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
    assert_false(marks("DROP USER anna", true, "user"));
}

static void test_statements_that_do_not(void **state)
{
    static const char *const cases[] = {
        "",
        "SELECT * FROM sales FOR UPDATE",
        "SELECT 'UPDATE sales SET a = 1;'; SELECT replace(a, 'x', 'y') FROM sales",
        "WITH c AS (SELECT replace(a, 'x', 'y'), insert(a, 1, 1, 'x') FROM sales) SELECT * FROM c",
        "INSERT INTO summary SELECT * FROM sales",
        "INSERT INTO summary (sales) VALUES (1)",
        "UPDATE summary SET sales = 1",
        "DELETE FROM summary WHERE a IN (SELECT a FROM sales)",
        "CREATE TABLE summary AS SELECT * FROM sales",
        "CREATE TABLE summary LIKE sales",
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
        if (marks(cases[i], true, "sales"))
            fail_msg("taken for a write: %s", cases[i]);
}

static void test_text_cut_before_its_target_writes_everything(void **state)
{
    (void)state;
    assert_true(marks("UPDATE sal", false, "sales"));
    assert_true(marks("/* a long comm", false, "sales"));
    assert_false(marks("INSERT INTO other VALUES (1), (", false, "sales"));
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
    writes_note(writes, &a, sql, strlen(sql), true);
    writes_note(writes, &a, sql, strlen(sql), true);
    writes_note(writes, &b, sql, strlen(sql), true);
    assert_int_equal(writes_status(writes, "SALES").ended_at, 0);
    writes_settle(writes, &a);
    assert_null(a);
    assert_true(writes_status(writes, "SALES").active);
    assert_true(writes_status(writes, NULL).active);
    writes_settle(writes, &b);
    writes_settle(writes, &b);
    assert_false(writes_status(writes, "SALES").active);
    assert_int_not_equal(writes_status(writes, "SALES").ended_at, 0);
    assert_int_equal(writes_status(writes, "other").ended_at, 0);
    assert_int_equal(calls, 2);
    writes_free(writes);
}

static void test_limits_lose_no_write(void **state)
{
    struct writes *writes = writes_new();
    struct writes_held *held = NULL;
    char sql[64];
    (void)state;

    writes_watch(writes, "watched");
    write_once(writes, "TRUNCATE early");
    int64_t ended_at = writes_status(writes, "early").ended_at;
    for (int i = 0; i < 2 * WRITES_MAX_TABLES; i++) {
        snprintf(sql, sizeof sql, "TRUNCATE t%d", i);
        write_once(writes, sql);
    }
    assert_true(writes_status(writes, "early").ended_at >= ended_at);
    assert_int_equal(writes_status(writes, "watched").ended_at, 0);

    for (int i = 0; i <= WRITES_MAX_HELD; i++) {
        assert_false(writes_status(writes, "watched").active);
        snprintf(sql, sizeof sql, "TRUNCATE t%d", i);
        writes_note(writes, &held, sql, strlen(sql), true);
    }
    assert_true(writes_status(writes, "watched").active);
    writes_settle(writes, &held);
    writes_free(writes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_statements_that_write_the_table),
        cmocka_unit_test(test_a_table_named_like_a_kind_of_object),
        cmocka_unit_test(test_statements_that_do_not),
        cmocka_unit_test(test_text_cut_before_its_target_writes_everything),
        cmocka_unit_test(test_write_is_active_until_every_writer_settles),
        cmocka_unit_test(test_limits_lose_no_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

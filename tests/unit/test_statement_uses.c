#include "parser/sql/fingerprint.h"
#include "parser/sql/statement.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <string.h>

static const struct statement_place here = {"c", "d"};

static struct statement scan(const char *sql, bool mysql)
{
    struct statement statement = {0};

    statement_scan(&statement, &(struct statement_request){.sql = sql,
                                                           .len = strlen(sql),
                                                           .place = here,
                                                           .mysql = mysql,
                                                           .plain_strings = true,
                                                           .fingerprints = true});
    return statement;
}

/* `kind:catalog.database.table` for each use, without `c.d.`, and with ? for what is unknown. */
static char *describe(const char *sql, bool mysql)
{
    static const char *const kinds[] = {"q",      "insert", "update",  "delete", "load",  "ddl",
                                        "access", "show",   "session", "tx",     "other", "kill"};
    struct statement statement = scan(sql, mysql);
    GString *text = g_string_new("");

    for (size_t i = 0; i < statement.use_count; i++) {
        const struct statement_use *use = &statement.uses[i];
        g_string_append_printf(text, "%s%s", i ? " " : "", use->opaque ? "?" : kinds[use->kind]);
        if (use->named && !use->opaque)
            g_string_append_printf(text, ":%s.%s.%s", use->catalog ? use->catalog : "?",
                                   use->database ? use->database : "?",
                                   use->table ? use->table : "?");
    }
    g_string_replace(text, ":c.d.", ":", 0);
    statement_clear(&statement);
    return g_string_free(text, false);
}

static void check(const char *const (*cases)[2], size_t count, bool mysql)
{
    size_t wrong = 0;

    for (size_t i = 0; i < count; i++) {
        g_autofree char *found = describe(cases[i][0], mysql);
        if (strcmp(found, cases[i][1]) != 0) {
            print_error("%s\n  gives %s\n  not   %s\n", cases[i][0], found, cases[i][1]);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

static void test_queries_name_their_tables(void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"SELECT 1 FROM dual", "q"},
        {"SELECT * FROM a, e.b x, f.e.`c c` AS y", "q:a q:c.e.b q:f.e.c c"},
        {"SELECT 1 FROM a LEFT JOIN [skew|a.x(1, 2)] b ON a.x = [1, 2], c", "q:a q:b q:c"},
        {"SELECT 1 FROM a JOIN [skew|a.x[1](1)] b", "q:a q:b"},
        {"SELECT 1 FROM a CROSS b CROSS JOIN c CROSS LATERAL e", "q:a q:b q:c q:e"},
        {"SELECT 1 FROM e./*+ x */t", "q:c.e.t"},
        {"SELECT 1 FROM ((a, b) JOIN (c)) WHERE x IN (SELECT y FROM e) ORDER BY 1, z",
         "q:a q:b q:c q:e"},
        {"SELECT 1 FROM (SELECT a, b FROM t GROUP BY a, b) s, u", "q:t q:u"},
        {"SELECT extract(year FROM x), a IS DISTINCT FROM b, t.from, y FROM t", "q:t"},
        {"SELECT 1 FROM/**/e/* x */./**/`t``t`--x\n,u", "q:c.e.tt q:u"},
        {"SELECT 1.FROM e.1st, \"q\"", "q:c.e.1st q:q"},
        {"SELECT 'from a' /* from b */ FROM t, LATERAL unnest(x), u", "q:t q:u q"},
        {"SELECT 1 FROM a window, b limit, c", "q:a q:b q:c"},
        {"SELECT t.distinct FROM t JOIN u ON t.for JOIN v", "q:t q:u q:v"},
        {"SELECT 1 FROM a UNION ALL (SELECT 1 FROM b) EXCEPT SELECT x, y FROM c", "q:a q:b q:c"},
        {"WITH x AS (SELECT 1 FROM a), y (n) AS (SELECT 1 FROM x) SELECT 1 FROM y, d.x", "q:a q:x"},
        {"WITH t AS (SELECT 1 FROM t) SELECT 1 FROM t", "q:t"},
        {"SELECT 1 FROM (WITH t AS (SELECT 1) SELECT 1 FROM t) s, t", "q:t"},
        {"SELECT /*+ SET_USER_VARIABLE(@a = (SELECT max(x) FROM s)) */ @a", "q:s"},
        {"SELECT /*+ SET_VAR(catalog = 'h') */ 1 FROM t; SELECT 1 FROM u", "q:?.d.t q:u"},
        {"SELECT 'a\\' FROM t -- '", "q q:t"},
        {"SELEC * FROM t", "other:t"},
        {"SELECT ((( FROM t", "q"},
        {"EXPLAIN ANALYZE SELECT 1 FROM t", "q:t"},
    };
    (void)state;
    check(cases, COUNT_OF(cases), false);
}

static void test_other_statements_have_a_kind(void **state)
{
    static const char *const cases[][2] = {
        {"INSERT INTO t (a, b) VALUES (1, 2), (3, 4)", "insert:t"},
        {"INSERT OVERWRITE e.t SELECT a, b FROM s", "insert:c.e.t insert:s q:s"},
        {"INSERT OVERWRITE value VALUES (1)", "insert:value"},
        {"INSERT INTO t WITH LABEL x SELECT 1 FROM x", "insert:t insert:x q:x"},
        {"UPDATE t SET a = 1, b = 2 FROM u WHERE c", "update:t update:u"},
        {"DELETE FROM t USING u, v WHERE a", "delete:t delete:u delete:v"},
        {"WITH x AS (SELECT 1 FROM s) DELETE FROM t", "q:s delete:t"},
        {"SUBMIT TASK AS INSERT INTO t SELECT 1", "insert:t"},
        {"SUBMIT TASK AS CREATE TABLE t AS SELECT 1 FROM s", "ddl:t ddl:s q:s"},
        {"MERGE INTO t USING s", "other:t other:s"},
        {"EXPLAIN ANALYZE INSERT INTO t SELECT 1", "insert:t"},
        {"CREATE TABLE IF NOT EXISTS t (a INT, b INT) AS SELECT 1 FROM s", "ddl:t ddl:s q:s"},
        {"CREATE OR REPLACE VIEW v AS SELECT a, b FROM s", "ddl:v ddl:s q:s"},
        {"CREATE TABLE t LIKE s", "ddl:t ddl:s"},
        {"ALTER TABLE t SWAP WITH s", "ddl:t ddl:s"},
        {"DROP TABLE IF EXISTS a, b", "ddl:a ddl:b"},
        {"TRUNCATE TABLE t", "ddl:t"},
        {"ALTER TABLE t ADD a INT, DROP b, RENAME TO u", "ddl:t ddl:u"},
        {"DROP TABLE view FORCE", "ddl:view"},
        {"INSERT INTO delayed SELECT 1", "insert:delayed"},
        {"DELETE FROM t USING (u, v) JOIN w USING (a)", "delete:t delete:u delete:v delete:w"},
        {"EXPLAIN ROUTE SELECT 1 FROM t", "q:t"},
        {"DROP DATABASE IF EXISTS e", "ddl:c.e.?"},
        {"CREATE DATABASE e", "ddl:c.e."},
        {"LOAD LABEL e.job (DATA INFILE ('x') INTO TABLE t)", "load:c.e.t"},
        {"CREATE ROUTINE LOAD e.job ON t", "load:c.e.t"},
        {"CREATE PIPE p AS INSERT INTO e.t SELECT * FROM FILES('path' = 'x')", "load:c.e.t load"},
        {"CREATE OR REPLACE PIPE p AS INSERT INTO t SELECT * FROM FILES()", "load:t load"},
        {"CREATE DICTIONARY x USING e.t (a KEY, b VALUE)", "ddl:c.e.t"},
        {"BACKUP SNAPSHOT e.monday TO repo", "other:c.e.?"},
        {"GRANT SELECT ON e.* TO u", "access:c.e.?"},
        {"GRANT SELECT ON ALL TABLES IN DATABASE e TO ROLE r", "access:c.e.?"},
        {"REVOKE SELECT ON e.t, s FROM u, v", "access:c.e.t access:s"},
        {"REVOKE ALL ON TABLE h.e.* FROM u", "access:h.e.?"},
        {"EXPORT TABLE t TO 'x'", "load:t"},
        {"GRANT SELECT, INSERT ON TABLE e.t TO u", "access:c.e.t"},
        {"CREATE USER u", "access"},
        {"DESC t", "show:t"},
        {"SHOW CREATE TABLE e.t", "show:c.e.t"},
        {"SHOW FULL COLUMNS FROM t FROM e", "show:c.e.t"},
        {"SHOW TABLES FROM e", "show:c.e."},
        {"SET @a = (SELECT 1 FROM s)", "session:s q:s"},
        {"BEGIN; KILL 1; COMMIT", "tx kill tx"},
    };
    (void)state;
    check(cases, COUNT_OF(cases), false);
}

static void test_the_place_moves_within_a_text(void **state)
{
    static const char *const cases[][2] = {
        {"USE e; SELECT 1 FROM t", "session q:c.e.t"},
        {"use/**/`h`.e;;SELECT 1 FROM t", "session q:h.e.t"},
        {"SET CATALOG h; SELECT 1 FROM e.t", "session q:h.e.t"},
        {"USE 'catalog h'; SELECT 1 FROM e.t", "session q:?.e.t"},
        {"USE `h.e`; SELECT 1 FROM t", "session q:?.?.t"},
        {"SET a = 1, @@catalog = 'h'; SELECT 1 FROM e.t", "session q:?.e.t"},
        {"SET NAMES utf8; SELECT 1 FROM t", "session q:t"},
        {"PREPARE p FROM 'SELECT 1 FROM t'; USE e; EXECUTE p", "q:t session q:t q:c.e.t"},
        {"PREPARE p FROM SELECT 1 FROM t WHERE a = ?", "q:t"},
        {"PREPARE p FROM @text", "?"},
        {"EXECUTE unknown USING @a", "?"},
        {"EXECUTE AS u WITH NO REVERT", "session"},
    };
    (void)state;
    check(cases, COUNT_OF(cases), false);
}

static void test_mysql_reads_comments_its_own_way(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT 1 # '\nFROM t", "q:t"},
        {"SELECT 1--1 FROM t", "q:t"},
        {"SELECT 1 -- \r'\nFROM t", "q:t"},
        {"SELECT 1 /*!50000FROM*/ t", "q:t"},
        {"SELECT 1 FROM /*!99999 a */ t", "q:a q:t"},
        {"SELECT 1 FROM /*!99999 a */ /*M! b */ t", "q:a ? q:t ?"},
        {"SELECT 1e0from t", "q:t"},
        {"SELECT 1 FROM a USE INDEX FOR ORDER BY (i), {OJ b STRAIGHT_JOIN .e}", "q:a q:b q:e"},
        {"TABLE t", "q:t"},
        {"SELECT 1 FROM `t``t`", "q:t`t"},
        {"INSERT t VALUES (1) ON DUPLICATE KEY UPDATE a = 1, b = 2", "insert:t"},
        {"UPDATE a, b SET x = 1, y = 2", "update:a update:b"},
        {"EXECUTE IMMEDIATE 'SELECT 1 FROM t'", "q:t"},
        {"EXECUTE IMMEDIATE concat('SELECT 1 FR', 'OM t')", "?"},
        {"PREPARE p FROM 'SELECT 1 FR' 'OM t'", "?"},
    };
    (void)state;
    check(cases, COUNT_OF(cases), true);
}

static void test_chatter_is_told_from_work(void **state)
{
    static const struct {
        const char *sql;
        bool is_workload;
    } cases[] = {
        {"SELECT @@version_comment LIMIT 1", false},
        {"SET NAMES utf8mb4; SHOW VARIABLES; USE e; ROLLBACK; DESC t", false},
        {"SELECT * FROM information_schema.tables", false},
        {"SELECT * FROM lake.INFORMATION_SCHEMA.tables", false},
        {"SELECT * FROM default_catalog.INFORMATION_SCHEMA.tables", false},
        {"SELECT * FROM performance_schema.t", true},
        {"EXPLAIN SELECT * FROM t", false},
        {"PREPARE p FROM 'SELECT * FROM t'", false},
        {"SELECT * FROM information_schema.tables, t", true},
        {"SELECT sleep(1)", true},
        {"SELECT * FROM TABLE(generate_series(1, 9))", true},
        {"SET @a = (SELECT 1 FROM t)", true},
        {"SHOW TABLES; SELECT 1 FROM t", true},
        {"CALL p()", true},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct statement statement = scan(cases[i].sql, false);
        bool works = false;
        for (size_t j = 0; j < statement.use_count; j++)
            works |= statement.uses[j].is_workload;
        statement_clear(&statement);
        if (works != cases[i].is_workload)
            fail_msg("%s", cases[i].sql);
    }
}

static void test_a_read_has_a_width_a_limit_and_filters(void **state)
{
    static const struct {
        const char *sql;
        uint64_t limit;
        uint32_t width;
        bool filtered;
    } cases[] = {
        {"SELECT * FROM t", UINT64_MAX, UINT32_MAX, false},
        {"SELECT 1, t.* FROM t LIMIT 5, 10", 15, UINT32_MAX, false},
        {"SELECT count(*), a * b, f(c, d) FROM t WHERE `DAY` = 1", UINT64_MAX, 3, true},
        {"SELECT a FROM (SELECT * FROM t) s LIMIT 7", 7, 1, false},
        {"WITH s AS (SELECT * FROM t) SELECT * FROM s ORDER BY day", UINT64_MAX, UINT32_MAX, false},
        {"(SELECT * FROM t WHERE a = 'day' ORDER BY day)", UINT64_MAX, UINT32_MAX, false},
        {"SELECT * FROM t WHERE a IN (SELECT 1 LIMIT 1)", UINT64_MAX, UINT32_MAX, false},
        {"SELECT * FROM t WHERE a IN (SELECT b FROM u) AND (day > 1)", UINT64_MAX, UINT32_MAX,
         true},
        {"SELECT * FROM t JOIN (SELECT b FROM u WHERE c) s ON b = day", UINT64_MAX, UINT32_MAX,
         false},
        {"SELECT SQL_NO_CACHE * FROM t", UINT64_MAX, UINT32_MAX, false},
        {"SELECT count(*) FROM (SELECT DISTINCT * FROM t) s", UINT64_MAX, UINT32_MAX, false},
        {"SELECT DISTINCT a FROM (SELECT * FROM t) s", UINT64_MAX, 1, false},
        {"SELECT count(*) FROM (SELECT * FROM t EXCEPT SELECT * FROM u) s", UINT64_MAX, UINT32_MAX,
         false},
        {"SELECT a FROM ((SELECT * FROM t) UNION (SELECT * FROM u)) s", UINT64_MAX, UINT32_MAX,
         false},
        {"SELECT a FROM (SELECT * FROM t UNION ALL SELECT * FROM u) s", UINT64_MAX, 1, false},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct statement statement = scan(cases[i].sql, false);
        const struct statement_use *use = statement.uses;
        if (use->width != cases[i].width || use->limit != cases[i].limit ||
            statement_filters_on(use, "day") != cases[i].filtered)
            fail_msg("%s", cases[i].sql);
        assert_null(use->filter_index);
        statement_clear(&statement);

        g_autofree char *padded = g_strdup_printf("%s%*s", cases[i].sql, 20000, "");
        statement = scan(padded, false);
        use = statement.uses;
        if (!use->filter_index != !use->filter ||
            statement_filters_on(use, "day") != cases[i].filtered)
            fail_msg("with an index: %s", cases[i].sql);
        statement_clear(&statement);
    }
}

static void test_the_tables_of_a_statement_share_the_index_of_its_filter(void **state)
{
    g_autoptr(GString) sql = g_string_new("SELECT * FROM a, b WHERE x");
    (void)state;

    for (int i = 0; i < 4000; i++)
        g_string_append_printf(sql, " AND c%d", i * 7 % 4000);
    g_string_append(sql, " AND Day; SELECT * FROM c WHERE y");
    struct statement statement = scan(sql->str, false);
    const struct statement_use *uses = statement.uses;

    assert_non_null(uses[0].filter_index);
    assert_ptr_equal(uses[0].filter_index, uses[1].filter_index);
    assert_true(statement_filters_on(&uses[1], "day") && statement_filters_on(&uses[1], "c3999"));
    assert_false(statement_filters_on(&uses[1], "y") || statement_filters_on(&uses[2], "day"));
    assert_true(statement_filters_on(&uses[2], "y"));
    statement_clear(&statement);
}

static void test_each_of_many_limits_holds_for_its_own_table(void **state)
{
    g_autoptr(GString) sql = g_string_new("");
    (void)state;

    for (int i = 1; i <= 100; i++)
        g_string_append_printf(sql, "%sSELECT * FROM t%d LIMIT %d", i > 1 ? " UNION ALL " : "", i,
                               i);
    struct statement statement = scan(sql->str, false);
    assert_int_equal(statement.use_count, 100);
    for (size_t i = 0; i < statement.use_count; i++)
        assert_int_equal(statement.uses[i].limit, i + 1);
    statement_clear(&statement);
}

static void test_a_quick_scan_gives_up_on_much_prepared_text(void **state)
{
    g_autoptr(GString) sql = g_string_new("");
    struct statement statement = {0};
    (void)state;

    g_string_printf(sql, "PREPARE p FROM 'SELECT * FROM t%*s'", 4000, "");
    for (int executions = 1; executions <= 20; executions++) {
        g_string_append(sql, "; EXECUTE p");
        struct statement_request request = {.sql = sql->str, .len = sql->len, .place = here};
        statement_scan(&statement, &request);
        assert_false(statement.cut_short || statement.uses[statement.use_count - 1].opaque);
        request.quick = true;
        statement_scan(&statement, &request);
        assert_int_equal(statement.cut_short, executions >= 8);
    }
    statement_clear(&statement);
}

static void test_a_fingerprint_survives_hints_and_company(void **state)
{
    const char plain[] = "select a from t where b = 1";
    struct statement statement =
        scan("SELECT /*+ SET_VAR(x = 1) */ a FROM `t` WHERE b = 'x'; SELECT 2", false);
    (void)state;

    assert_int_equal(statement.uses[0].bare_fingerprint, fingerprint_of(plain, strlen(plain)));
    statement_clear(&statement);
}

static void test_size_ends_in_an_opaque_use_and_never_in_none(void **state)
{
    g_autoptr(GString) batch = g_string_new(""), many = g_string_new(""), deep = g_string_new("");
    (void)state;

    for (int i = 0; i < 5000; i++) {
        g_string_append_printf(batch, "INSERT INTO t VALUES (%d);", i);
        g_string_append_printf(many, "SELECT 1 FROM t%d;", i);
        g_string_append_c(deep, '(');
    }
    g_autofree char *one = describe(batch->str, false), *all = describe(many->str, false),
                    *nested = describe(deep->str, false);
    assert_string_equal(one, "insert:t");
    assert_true(g_str_has_suffix(all, " ?"));
    assert_true(g_str_has_prefix(nested, "?"));
}

/* Whatever comes before it, a query in a statement of its own is seen. */
static void test_random_text_hides_no_later_table(void **state)
{
    static const char *const pieces[] = {
        "select", "from",    "join",    "with",   "as",      "(",        ")",    ",",     ".",
        "[",      "]",       "*",       "t",      "use",     "set",      "show", "limit", "1",
        "'s'",    "prepare", "execute", "insert", "explain", "/*+ x */", ";",    "table", "drop"};
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    (void)state;

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) sql = g_string_new("");
        for (int n = g_rand_int_range(random, 0, 10); n > 0; n--)
            g_string_append_printf(sql, "%s ",
                                   pieces[g_rand_int_range(random, 0, COUNT_OF(pieces))]);
        g_string_append(sql, "; SELECT 1 FROM x.y.secret");
        g_autofree char *found = describe(sql->str, round % 2);
        if (!strstr(found, "q:x.y.secret"))
            fail_msg("%s gives %s", sql->str, found);
    }
}

static void test_the_list_has_each_table_once(void **state)
{
    const char sql[] =
        "INSERT INTO t SELECT * FROM default_catalog.e.s JOIN t WHERE a = '\\' JOIN u -- '";
    struct buf out = {.limit = 100};
    (void)state;

    struct statement statement = scan(sql, false);
    statement_list_tables(&statement, &out);
    statement_clear(&statement);
    assert_string_equal(out.data, "c.d.t,e.s");
    buf_free(&out);
}

static void test_uses_outlive_the_place_that_was_given(void **state)
{
    char catalog[] = "c", database[] = "d";
    struct statement statement = {0};
    (void)state;

    statement_scan(&statement, &(struct statement_request){.sql = "SELECT * FROM t",
                                                           .len = 15,
                                                           .place = {catalog, database}});
    *catalog = *database = 'x';
    assert_string_equal(statement.uses[0].catalog, "c");
    assert_string_equal(statement.uses[0].database, "d");
    statement_clear(&statement);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_queries_name_their_tables),
        cmocka_unit_test(test_other_statements_have_a_kind),
        cmocka_unit_test(test_the_place_moves_within_a_text),
        cmocka_unit_test(test_mysql_reads_comments_its_own_way),
        cmocka_unit_test(test_chatter_is_told_from_work),
        cmocka_unit_test(test_a_read_has_a_width_a_limit_and_filters),
        cmocka_unit_test(test_the_tables_of_a_statement_share_the_index_of_its_filter),
        cmocka_unit_test(test_each_of_many_limits_holds_for_its_own_table),
        cmocka_unit_test(test_a_quick_scan_gives_up_on_much_prepared_text),
        cmocka_unit_test(test_a_fingerprint_survives_hints_and_company),
        cmocka_unit_test(test_size_ends_in_an_opaque_use_and_never_in_none),
        cmocka_unit_test(test_random_text_hides_no_later_table),
        cmocka_unit_test(test_the_list_has_each_table_once),
        cmocka_unit_test(test_uses_outlive_the_place_that_was_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

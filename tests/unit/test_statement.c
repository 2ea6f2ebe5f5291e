#include "parser/sql/mask.h"
#include "parser/sql/statement.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <string.h>

enum {
    SESSION = STATEMENT_CHANGES_SESSION,
    ACCESS = STATEMENT_CHANGES_ACCESS,
    WRITES = STATEMENT_WRITES | STATEMENT_WRITES_ANY, /* see test_writes.c */
};

static struct statement last;

/* The result is good until the next call. */
static struct statement read_text(const char *sql, bool mysql)
{
    statement_scan(&last,
                   &(struct statement_request){.sql = sql, .len = strlen(sql), .mysql = mysql});
    return last;
}

static void test_kinds_and_effects(void **state)
{
    static const struct {
        const char *sql;
        enum statement_kind kind;
        unsigned effects;
        bool mysql;
    } cases[] = {
        {"", STATEMENT_OTHER, 0, false},
        {"-- note\n (select 1); /* end */", STATEMENT_QUERY, 0, false},
        {"WITH a AS (SELECT ';GRANT') SELECT 1", STATEMENT_QUERY, 0, false},
        {"SELECT 1;;", STATEMENT_SEVERAL, 0, false},
        {"SELECT 1; REVOKE SELECT ON t FROM u", STATEMENT_SEVERAL, SESSION | ACCESS, false},
        {"INSERT INTO t VALUES (1)", STATEMENT_OTHER, 0, false},
        {"use ssb", STATEMENT_OTHER, SESSION, false},
        {"SET ROLE r", STATEMENT_OTHER, SESSION, false},
        {"SET DEFAULT ROLE r TO u", STATEMENT_OTHER, SESSION | ACCESS, false},
        {"EXECUTE AS u WITH NO REVERT", STATEMENT_OTHER, SESSION | STATEMENT_IMPERSONATES, false},
        {"SOMETHING NEW", STATEMENT_OTHER, SESSION | ACCESS, false},
        {"ALTER TABLE t RENAME u", STATEMENT_OTHER, SESSION | ACCESS | STATEMENT_RENAMES, false},
        {"CREATE VIEW v AS SELECT 1", STATEMENT_OTHER, ACCESS, false},
        {"CREATE TEMPORARY TABLE a (x INT); CREATE TEMPORARY TABLE b (x INT)", STATEMENT_SEVERAL,
         STATEMENT_HIDES_TABLES, false},
        {"CREATE TEMPORARY TABLE `line``order` (x INT)", STATEMENT_OTHER, STATEMENT_HIDES_TABLES,
         false},
        {"\x01 SELECT 1", STATEMENT_OTHER, SESSION | ACCESS, false},
        {"SELECT 1; 'unclosed", STATEMENT_SEVERAL, SESSION | ACCESS, false},
        {"SET @@global.a = 1", STATEMENT_OTHER, SESSION | ACCESS, false},
        {"/*!99999 COMMIT */ USE a", STATEMENT_OTHER, SESSION, true},
        {"SELECT 1 -- \r'\n; USE a", STATEMENT_SEVERAL, SESSION, true},
        {"CREATE TEMPORARY TABLE `#Tableau 1` (x INT)", STATEMENT_OTHER, 0, false},
        {"START TRANSACTION", STATEMENT_OTHER, STATEMENT_BEGINS, false},
        {"BEGIN; COMMIT", STATEMENT_SEVERAL, STATEMENT_BEGINS | STATEMENT_ENDS, false},
        {"COMMIT; BEGIN", STATEMENT_SEVERAL, STATEMENT_BEGINS, false},
        {"ROLLBACK WORK TO s", STATEMENT_OTHER, 0, false},
        {"/*!40101 SET NAMES latin1 */", STATEMENT_OTHER, 0, false},
        {"/*!40101 SET NAMES latin1 */", STATEMENT_OTHER, SESSION, true},
        {"/*!*/ SELECT 1 # it's\n; USE a", STATEMENT_SEVERAL, SESSION, true},
        {"SELECT 1--1; USE a", STATEMENT_QUERY, 0, false},
        {"SELECT 1--1; USE a", STATEMENT_SEVERAL, SESSION, true},
        {"SELECT 1-- 1; USE a", STATEMENT_QUERY, 0, true},
        {"CALL p()", STATEMENT_OTHER, SESSION | ACCESS | STATEMENT_HIDES_TABLES, true},
        {"show LAST route;", STATEMENT_SHOW_LAST_ROUTE, 0, false},
        {"SHOW LAST ROUTE; SELECT 1", STATEMENT_SEVERAL, 0, false},
        {"EXPLAIN ROUTE DROP TABLE t", STATEMENT_OTHER, 0, false},
        {"EXPLAIN ROUTE SELECT 1", STATEMENT_QUERY, 0, false},
        {"EXPLAIN route", STATEMENT_OTHER, 0, false},
        {"KILL QUERY 'a-b'", STATEMENT_OTHER, 0, false},
        {"KILL 1.5", STATEMENT_OTHER, 0, false},
        {"KILL 18446744073709551617", STATEMENT_OTHER, 0, false},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct statement got = read_text(cases[i].sql, cases[i].mysql);
        if (got.kind != cases[i].kind || (got.effects & ~(unsigned)WRITES) != cases[i].effects)
            fail_msg("%s: kind %d, effects %u", cases[i].sql, got.kind, got.effects);
    }
}

static void test_routes(void **state)
{
    static const struct {
        const char *sql;
        enum statement_route route;
    } cases[] = {
        {"/* turnout:starrocks */ SELECT 1", STATEMENT_ROUTE_STARROCKS},
        {"SELECT 1 -- turnout: KYLIN", STATEMENT_ROUTE_KYLIN},
        {"SELECT '/* turnout:kylin */' /**/", STATEMENT_ROUTE_NONE},
        {"/* turnout:kylin is an option */ SELECT 1", STATEMENT_ROUTE_NONE},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct statement got = read_text(cases[i].sql, false);
        if (got.route != cases[i].route)
            fail_msg("%s", cases[i].sql);
    }
}

/* The kind, then the problem or each variable, then what is left for the server. */
static void test_own_variables(void **state)
{
    static const struct {
        const char *sql, *expected;
    } cases[] = {
        {"SET turnout_route = 'kylin'", "set route=kylin"},
        {"set @@session.TURNOUT_ROUTE := starrocks;", "set route=starrocks"},
        {"/* a */ SET LOCAL `turnout_route` = DEFAULT -- b", "set route=DEFAULT"},
        {"SET @@turnout_max_staleness=\"5m\"", "set max_staleness=5m"},
        {"SET turnout_max_staleness = 1.5s, SESSION turnout_route = 'it''s'",
         "set max_staleness=1.5s route=it's"},
        {"SET turnout_max_staleness = 5 min", "set max_staleness=5 min"},
        {"SET turnout_max_staleness =", "set max_staleness="},
        {"SET turnout_route = 'kylin', a = 1", "other route=kylin SET a = 1"},
        {"SET NAMES utf8, turnout_max_staleness = 0, @b = f(1, turnout_route), c = [1, 2];",
         "other max_staleness=0 SET NAMES utf8, @b = f(1, turnout_route), c = [1, 2]"},
        {"SET @turnout_route = 1, a = ', turnout_route = 1'", "other"},
        {"SET GLOBAL turnout_route = 'kylin'", "set turnout's variables belong"},
        {"SET turnout_route 'kylin'", "set write SET"},
        {"SET turnout_max_staleness = '5m\\0'", "set the value for"},
        {"SET turnout_route = 'kylin'; SELECT 1", "set set turnout's variables in a statement"},
        {"SET GLOBAL a = 1, SESSION turnout_route = auto, b = 2", "set set turnout's variables in"},
        {"SET a = '\\\\', turnout_route = auto", "set set turnout's variables in"},
        {"SELECT @@turnout_route", "select route=@@turnout_route"},
        {"select @@SESSION.turnout_max_staleness AS 'a b', @@turnout_route r LIMIT 1;",
         "select max_staleness=a b route=r"},
        {"SELECT @@turnout_route, @@version", "other"},
        {"SELECT @@turnout_route FROM t", "other"},
        {"SELECT @@turnout_route LIMIT 0", "other"},
        {"SHOW VARIABLES LIKE 'TURNOUT%'",
         "show max_staleness=turnout_max_staleness route=turnout_route"},
        {"show session variables like 'turnout\\_rout_'", "show route=turnout_route"},
        {"SHOW VARIABLES LIKE 'turnout'", "show"},
        {"SHOW VARIABLES LIKE 't%'", "other"},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct statement got = read_text(cases[i].sql, false);
        const struct statement_variables *list = &got.variables;
        g_autoptr(GString) text = g_string_new(got.kind == STATEMENT_SET_VARIABLES      ? "set"
                                               : got.kind == STATEMENT_SELECT_VARIABLES ? "select"
                                               : got.kind == STATEMENT_SHOW_VARIABLES   ? "show"
                                                                                        : "other");
        for (size_t v = 0; !list->problem && v < list->count; v++)
            g_string_append_printf(
                text, " %s=%s", statement_variable_names[list->at[v].variable] + strlen("turnout_"),
                list->at[v].text);
        if (list->problem || list->mixed)
            g_string_append_printf(text, " %s", list->mixed ? got.sql : list->problem);
        if (list->problem ? !g_str_has_prefix(text->str, cases[i].expected)
                          : strcmp(text->str, cases[i].expected) != 0)
            fail_msg("%s: %s", cases[i].sql, text->str);
    }
}

/* Taking turnout's variable out can leave another kind of statement. */
static void test_a_mixed_set_is_scanned_as_the_server_gets_it(void **state)
{
    struct statement got = read_text("SET turnout_route = auto, CATALOG hive", false);
    (void)state;

    assert_true(got.variables.mixed && got.moves);
    assert_string_equal(got.entered.catalog, "hive");
}

static void test_kills(void **state)
{
    static const char *const forms[] = {"KILL 7", "kill connection 7;", "KILL QUERY 7",
                                        "/* x */ KILL /*!50000 QUERY */ 7"};
    (void)state;

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct statement got = read_text(forms[i], false);
        assert_int_equal(got.kind, STATEMENT_KILL);
        assert_int_equal(got.kill_id, 7);
        assert_int_equal(got.kill_query, i >= 2);
    }
}

static bool hides_temporary(const char *sql)
{
    struct statement read = read_text(sql, true);
    return statement_may_hide_temporary(&read);
}

static void test_temporary_tables_are_found_without_the_lexer(void **state)
{
    (void)state;
    assert_false(hides_temporary("CREATE TEMPORARY TABLE t (created DATE)"));
    assert_false(hides_temporary("DROP TEMPORARY TABLE t"));
    assert_true(hides_temporary("SET STATEMENT a = 1 FOR create Temporary TABLE t (x INT)"));
    assert_true(hides_temporary("/**/ CREATE TEMPORARY TABLE a */ CREATE TEMPORARY TABLE b"));
}

static bool mentions_t(const char *sql)
{
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);

    g_hash_table_add(names, statement_name_key("t"));
    read_text(sql, false);
    return statement_mentions(&last, names);
}

static void test_names(void **state)
{
    (void)state;
    assert_string_equal(
        read_text("CREATE TEMPORARY TABLE IF NOT EXISTS a.`t` (x INT)", false).temporary_table,
        "t");
    assert_string_equal(read_text("CREATE TEMPORARY TABLE db.1a (x INT)", false).temporary_table,
                        "1a");
    assert_true(mentions_t("SELECT * FROM a.`T`"));
    assert_true(mentions_t("EXECUTE unknown"));
    assert_false(mentions_t("SELECT t FROM tt /* t */"));
    assert_string_equal(read_text("select Connection_Id()", false).id_column, "connection_id()");
    assert_string_equal(read_text("SELECT CONNECTION_ID() AS `a b`;", false).id_column, "a b");
    assert_true(read_text("SELECT connection_id(), 1", false).asks_id && !last.id_column);
    assert_false(read_text("SELECT; connection_id", false).asks_id);
    assert_int_equal(read_text("SELECT; SELECT ';';;", false).count, 3);
    assert_string_equal(read_text("EXECUTE AS a; EXECUTE AS 'b'@'%'", false).impersonated, "b");
    assert_string_equal(read_text("USE hive.`ssb`;", false).entered.catalog, "hive");
    assert_string_equal(last.entered.database, "ssb");
    assert_string_equal(read_text("SET CATALOG 'hive'", false).entered.catalog, "hive");
    assert_null(read_text("SET catalogs = 1", false).entered.database);
    assert_string_equal(read_text("explain route /* x */ SELECT 1", false).sql,
                        " /* x */ SELECT 1");

    assert_false(read_text("SELECT @@version FROM DUAL", false).queries_tables);
    assert_false(read_text("SELECT 1 FROM `information_schema`.tables", false).queries_tables);
    assert_true(read_text("SELECT 1 FROM information_schema.tables, t", false).queries_tables);
    assert_true(read_text("SELECT 1 FROM (SELECT 1 FROM (a JOIN b)) c", false).queries_tables);
    assert_true(read_text("SELECT last_query_id (), a FROM t", false).uses_diagnostics);
    assert_true(read_text("SELECT @@warning_count FROM t", false).uses_diagnostics);
    assert_false(read_text("SELECT count(*) AS row_count FROM t", false).uses_diagnostics);
}

static void test_only_plain_text_is_a_command_and_only_what_runs_has_effects(void **state)
{
    struct statement_request request = {.sql = "KILL 7", .len = 6, .as = STATEMENT_AS_EXECUTE};
    (void)state;

    statement_scan(&last, &request);
    assert_int_equal(last.kind, STATEMENT_OTHER);
    request = (struct statement_request){
        .sql = "USE a; DROP TABLE t", .len = 19, .as = STATEMENT_AS_PREPARE};
    statement_scan(&last, &request);
    assert_true(!last.effects && !last.moves && !last.entered.database);
    assert_string_equal(last.uses[1].table, "t");
}

static void test_a_text_with_two_readings_sets_nothing_for_certain(void **state)
{
    static const char sql[] = "SELECT 'a\\'; USE a; EXECUTE AS b; PREPARE p FROM SELECT 1; -- '";
    (void)state;

    statement_scan(
        &last, &(struct statement_request){.sql = sql, .len = strlen(sql), .plain_strings = true});
    assert_true(last.moves && last.effects & STATEMENT_IMPERSONATES && last.prepared_count);
    assert_true(!last.entered.database && !last.impersonated && !last.prepared[0].sql);
    assert_null(read_text("/*!99999 PREPARE p FROM 'SELECT 1' */", true).prepared[0].sql);
    assert_non_null(read_text("/*!50000 PREPARE p FROM 'SELECT 1' */", true).prepared[0].sql);
}

static void test_secrets_are_masked(void **state)
{
    static const char *const cases[][2] = {
        {"CREATE USER 'a' IDENTIFIED BY 'x'; SELECT 'b'",
         "CREATE USER 'a' IDENTIFIED BY '***'; SELECT 'b'"},
        {"ALTER USER a IDENTIFIED WITH p AS \"*12\"", "ALTER USER a IDENTIFIED WITH p AS '***'"},
        {"CREATE USER a IDENTIFIED BY x", "CREATE USER a IDENTIFIED BY '***'"},
        {"CREATE USER a identified by 'x", "CREATE USER a identified by '***'"},
        {"CREATE USER a IDENTIFIED BY $p@ss;w d", "CREATE USER a IDENTIFIED BY '***'"},
        {"CREATE USER a IDENTIFIED WITH p BY #x", "CREATE USER a IDENTIFIED WITH p BY '***'"},
        {"CREATE USER a IDENTIFIED BY password", "CREATE USER a IDENTIFIED BY '***'"},
        {"CREATE USER a IDENTIFIED BY PASSWORD '*1'", "CREATE USER a IDENTIFIED BY PASSWORD '***'"},
        {"CREATE USER a IDENTIFIED BY 'it's'", "CREATE USER a IDENTIFIED BY '***'"},
        {"CREATE USER 'a IDENTIFIED BY 'x'", "CREATE USER '***'"},
        {"CREATE USER `a IDENTIFIED BY 'x'", "CREATE USER '***'"},
        {"PROPERTIES (\"a, \"secret_key\" = \"x\")", "PROPERTIES ('***'"},
        {"# Ann's\nALTER USER a IDENTIFIED BY 'x' # it's",
         "# Ann's\nALTER USER a IDENTIFIED BY '***' # it's"},
        {"SELECT password FROM t GROUP BY a", NULL},
        {"SET PASSWORD = PASSWORD('x')", "SET PASSWORD = PASSWORD('***')"},
        {"SET PASSWORD = PASSWORD(p@ss w)", "SET PASSWORD = PASSWORD('***'"},
        {"SET PASSWORD FOR 'a' = PASSWORD(‘x’)", "SET PASSWORD FOR '***' = PASSWORD('***'"},
        {"SELECT 1; SET PASSWORD FOR a = x!y", "SELECT 1; SET PASSWORD FOR a = '***'"},
        {"UPDATE t SET password = b WHERE c = d", "UPDATE t SET password = '***' WHERE c = d"},
        {"PROPERTIES (“s3.secret_key” = “a/b+c”, d = e)",
         "PROPERTIES (“s3.secret_key” = '***', d = e)"},
        {"PROPERTIES (secret = 12/ab, token = _utf8'x')",
         "PROPERTIES (secret = '***', token = '***')"},
        {"PROPERTIES (secret = a'b c', d = 'e)", "PROPERTIES (secret = '***''***'"},
        {"SELECT map{'api_key':'x', 'a':'b'}", "SELECT map{'api_key':'***', 'a':'b'}"},
        {"FILES('path' = 's3://b/k', 'aws.s3.secret_key' = 'x', 'aws.s3.access_key'='y')",
         "FILES('path' = 's3://b/k', 'aws.s3.secret_key' = '***', 'aws.s3.access_key'='***')"},
        {"PROPERTIES (\"jdbc_uri\" = \"jdbc:x://h?password=x\")",
         "PROPERTIES (\"jdbc_uri\" = '***')"},
        {"SELECT 'http://u:x@h/', 'http://h:80/a@b'", "SELECT '***', 'http://h:80/a@b'"},
        {"PREPARE s FROM 'CREATE USER a IDENTIFIED BY ''x'''", "PREPARE s FROM '***'"},
        {"/*!1 SET PASSWORD = 'x' */ SELECT 1", "/* *** */ SELECT 1"},
        {"SELECT aes_decrypt(a, 'x')", "SELECT aes_decrypt(a, '***')"},
        {"SELECT sum(tokens) FROM t WHERE a = 'top secret'", NULL},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf out = {.limit = 256};
        assert_non_null(read_text(cases[i][0], false).last_secret_sign);
        assert_int_equal(mask_secrets(cases[i][0], strlen(cases[i][0]), &out), cases[i][1] != NULL);
        assert_string_equal(out.data, cases[i][1] ? cases[i][1] : cases[i][0]);
        buf_free(&out);
    }
}

/* The text has no terminator, so that the sanitizer sees any look past its end. */
static void test_any_text_is_safe_to_read(void **state)
{
    static const char *const parts[] = {"/*",       "/*!",
                                        "*/",       "*",
                                        "--",       "#",
                                        "\n",       " ",
                                        "'",        "`",
                                        ";",        ".",
                                        "1",        "=",
                                        "turnout:", "KILL ",
                                        "SET ",     "USE ",
                                        "://",      ":",
                                        "@",        "pwd",
                                        "EXPLAIN ", "ROUTE",
                                        "CREATE ",  "TEMPORARY TABLE "};
    GRand *random = g_rand_new_with_seed(1);
    (void)state;

    for (int round = 0; round < 50000; round++) {
        struct buf text = {.limit = 256}, masked = {.limit = 16};
        for (int n = g_rand_int_range(random, 1, 8); n; n--)
            buf_adds(&text, parts[g_rand_int(random) % COUNT_OF(parts)]);
        char *sql = g_memdup2(text.data, text.len);

        statement_scan(
            &last, &(struct statement_request){.sql = sql, .len = text.len, .mysql = round % 2});
        assert_ptr_equal(last.sql + last.len, sql + text.len);
        assert_true(!mask_secrets(sql, text.len, &masked) || last.last_secret_sign);
        assert_false(masked.failed);
        g_free(sql);
        buf_free(&text);
        buf_free(&masked);
    }
    g_rand_free(random);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_kinds_and_effects),
        cmocka_unit_test(test_routes),
        cmocka_unit_test(test_own_variables),
        cmocka_unit_test(test_a_mixed_set_is_scanned_as_the_server_gets_it),
        cmocka_unit_test(test_kills),
        cmocka_unit_test(test_temporary_tables_are_found_without_the_lexer),
        cmocka_unit_test(test_names),
        cmocka_unit_test(test_only_plain_text_is_a_command_and_only_what_runs_has_effects),
        cmocka_unit_test(test_a_text_with_two_readings_sets_nothing_for_certain),
        cmocka_unit_test(test_secrets_are_masked),
        cmocka_unit_test(test_any_text_is_safe_to_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

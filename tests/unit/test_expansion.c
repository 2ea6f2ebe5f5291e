#include "policy/rules/expansion.h"
#include "tests/unit/unit.h"

#include <string.h>

#define VIEW(query) "CREATE VIEW `v` (`a`) SECURITY NONE AS " query ";"

/* By the table's name alone. Any other is a table, and `deepN` reads `deepN-1`. */
static const struct {
    const char *name, *text;
} definitions[] = {
    {"plain", VIEW("SELECT `s`.`t`.`a`, `s`.`t`.`b`\nFROM `s`.`t`")},
    {"nested", VIEW("SELECT 1 FROM `s`.`plain` AS `p` LEFT OUTER JOIN `lake`.`x`.`u` LIMIT 5")},
    {"odd", "CREATE VIEW `odd` (`a) AS SELECT 1 -- ` COMMENT \"x\\\\\", `b` COMMENT \"a \\\"q\\\" "
            "AS SELECT\")\nCOMMENT \"tail\\\\\" SECURITY NONE AS SELECT 1, 2\nFROM `s`.`t`;"},
    {"common", VIEW("WITH `t` (`a`) AS (SELECT 1\nFROM `s`.`t`) SELECT `t`.`a`\nFROM `t`")},
    {"unique", VIEW("SELECT DISTINCT a, b, c FROM `s`.`t`")},
    {"filtered", VIEW("SELECT a FROM `s`.`t` WHERE `s`.`t`.`day` = 1")},
    {"ping", VIEW("SELECT a FROM `s`.`pong`")},
    {"pong", VIEW("SELECT a FROM `s`.`ping`, `s`.`t`")},
    {"shut", VIEW("SELECT a FROM `s`.`denied`")},
    {"broken", VIEW("SELECT a FROM `s`.`gone`")},
    {"masked", VIEW("SELECT a FROM `s`.`temp`")},
    {"trino", "CREATE VIEW `trino` (`a`) AS SELECT a FROM \"other\".\"x\".\"t\", u;"},
    {"maria", "CREATE ALGORITHM=UNDEFINED DEFINER=`as`@`%` SQL SECURITY DEFINER VIEW `maria` AS "
              "select `t`.`a` AS `a` from (`t` join `x`.`u`)"},
    {"rollup", "CREATE MATERIALIZED VIEW `rollup` (`a`)\nAS SELECT a FROM `s`.`t`;"},
    {"temp", "CREATE TEMPORARY TABLE `temp` (\n  `a` int\n)"},
    {"garbled", "\xfe\xff"},
};

static bool mysql;

static struct definition look_up(void *arg, const struct statement_use *use)
{
    struct definition_source source = {
        {use->catalog, use->database}, .mysql = mysql, .hive = strcmp(use->catalog, "hive") == 0};
    g_autoptr(GString) text = g_string_new("CREATE TABLE `t` (\n  `a` int\n)");
    (void)arg;

    if (!strcmp(use->table, "denied"))
        return definition_of_error(5203, "Access denied on TABLE x is not found.");
    if (!strcmp(use->table, "gone"))
        return definition_of_error(1064, "Detail message: Table gone is not found.");
    for (size_t i = 0; i < COUNT_OF(definitions); i++)
        if (!strcmp(definitions[i].name, use->table))
            g_string_assign(text, definitions[i].text);
    if (g_str_has_prefix(use->table, "deep") && strcmp(use->table, "deep0") != 0)
        g_string_printf(text, VIEW("SELECT 1 FROM s.deep%d"),
                        (int)g_ascii_strtoll(use->table + 4, NULL, 10) - 1);
    if (!strcmp(use->table, "many")) {
        g_string_assign(text, "CREATE VIEW many AS SELECT 1 FROM s.t");
        for (int i = 1; i < 600; i++)
            g_string_append_printf(text, ", s.t%d", i);
    }
    return definition_read(text->str, text->len, source);
}

static void expand(const char *sql, struct statement *statement, struct expansion *expansion)
{
    statement_scan(statement, &(struct statement_request){.sql = sql,
                                                          .len = strlen(sql),
                                                          .place = {"default_catalog", "s"},
                                                          .mysql = mysql});
    expansion_make(expansion,
                   &(struct expansion_request){
                       .statement = statement, .mysql = mysql, .wary = true, .look_up = look_up});
}

/* The names beneath the statement, and then the cause of each unknown table. */
static char *describe(const char *sql)
{
    static const char *const doubts[] = {"", "?unreadable", "?place", "?changed", "?limit"};
    struct statement statement = {0};
    struct expansion expansion = {0};
    buf_auto_t out = {.limit = 1 << 20};

    expand(sql, &statement, &expansion);
    buf_adds(&out, "");
    expansion_list_beneath(&expansion, &out);
    for (size_t i = 0; i < expansion.statement.use_count; i++)
        buf_adds(&out, doubts[expansion_doubt_of(&expansion, &expansion.statement.uses[i])]);
    expansion_clear(&expansion);
    statement_clear(&statement);
    return g_strdup(out.data);
}

static void test_what_lies_beneath(void **state)
{
    static const struct {
        const char *sql, *beneath;
        bool mysql;
    } rows[] = {
        {"SELECT * FROM t, rollup, gone, temp, information_schema.plain", "", false},
        {"SELECT * FROM nested", "s.plain,lake.x.u,s.t", false},
        {"SELECT * FROM odd", "s.t", false},
        {"SELECT * FROM common", "s.t", false},
        {"SELECT * FROM ping", "s.pong,s.ping,s.t", false},
        {"SELECT * FROM broken", "s.gone", false},
        {"SELECT * FROM hive.s.broken", "hive.s.gone?unreadable", false},
        {"SELECT * FROM hive.s.trino", "hive.x.t,hive.s.u", false},
        {"SELECT * FROM ice.s.trino", "other.x.t,ice.s.u", false},
        {"SET CATALOG lake; SELECT * FROM default_catalog.s.plain", "s.t,lake.s.t", false},
        {"SET catalog = @c; SELECT * FROM default_catalog.s.plain", "s.t?place", false},
        {"SET catalog = @c; SELECT * FROM t", "?place", false},
        {"SELECT * FROM shut", "s.denied?unreadable", false},
        {"SELECT * FROM garbled", "?unreadable", false},
        {"SELECT * FROM masked", "s.temp?unreadable", false},
        {"DROP TEMPORARY TABLE temp; SELECT * FROM temp", "?changed", false},
        {"ALTER DATABASE a RENAME b; SELECT * FROM b.gone", "?changed", false},
        {"RECOVER DATABASE b; SELECT * FROM b.gone", "?changed", false},
        {"ALTER TABLE t ADD COLUMN c INT; SELECT * FROM t", "", false},
        {"INSERT INTO nested SELECT * FROM plain", "s.t", false},
        {"CREATE TABLE nested AS SELECT * FROM plain", "s.t", false},
        {"CREATE DICTIONARY d USING plain (a KEY)", "s.t", false},
        {"DELETE FROM t USING plain", "s.t", false},
        {"PREPARE p FROM 'SELECT * FROM plain'", "s.t", false},
        {"DROP VIEW plain; DESC plain; GRANT SELECT ON VIEW plain TO a; DROP DATABASE s", "",
         false},
        {"SELECT * FROM y.maria", "y.t,x.u", true},
        {"INSERT INTO plain VALUES (1)", "s.t", true},
        {"RENAME TABLE plain TO t", "", true},
        {"RENAME TABLE plain TO gone; SELECT * FROM gone", "?changed", true},
        {"RENAME TABLE t TO u; RENAME TABLE plain TO t", "", true},
        {"CREATE VIEW gone AS SELECT * FROM t; UPDATE gone SET a = 1", "?changed", true},
        {"EXECUTE IMMEDIATE 'RENAME TABLE plain TO u'; SELECT * FROM u", "?changed", true},
        {"PREPARE p FROM 'RENAME TABLE plain TO u'; SELECT * FROM u", "", true},
        {"CALL p(); SELECT * FROM t", "?changed", true},
        {"LOOP DO 1; SELECT * FROM u; RENAME TABLE plain TO u; END LOOP", "?changed", true},
        {"RECOVER TABLE gone; SELECT * FROM gone", "?changed", false},
        {"RECOVER TABLE s.gone; SELECT * FROM broken, t", "s.gone?changed", false},
        {"SELECT * FROM gone; RECOVER TABLE gone; SELECT * FROM gone", "?changed", false},
        {"RESTORE SNAPSHOT x FROM r ON (VIEW a AS gone); SELECT * FROM gone", "?changed", false},
        {"ALTER TABLE u RENAME gone; SELECT * FROM gone", "?changed", false},
        {"ALTER TABLE u SWAP WITH t; SELECT * FROM t", "?changed", false},
        {"ALTER VIEW plain AS SELECT * FROM u; SELECT * FROM plain", "s.t?changed", false},
        {"CREATE OR REPLACE VIEW gone AS SELECT 1; SELECT * FROM gone", "?changed", false},
        {"CREATE EXTERNAL CATALOG c PROPERTIES ('a'='b'); SELECT * FROM c.s.t", "?changed", false},
        {"REFRESH EXTERNAL TABLE c.s.t; SELECT * FROM c.s.t", "?changed", false},
        {"INSERT INTO u SELECT * FROM t; ALTER TABLE t SWAP WITH u", "", false},
        {"CREATE VIEW gone AS SELECT * FROM t; SELECT * FROM t", "", false},
        {"ALTER TABLE t RENAME COLUMN a TO b; SELECT * FROM t", "", false},
        {"USE x; SELECT * FROM maria", "x.t,x.u", true},
        {"SELECT * FROM performance_schema.plain", "s.t", false},
        {"SELECT * FROM lake.performance_schema.plain", "lake.s.t", false},
        {"SELECT * FROM INFORMATION_SCHEMA.plain", "s.t", false},
        {"SELECT * FROM lake.INFORMATION_SCHEMA.plain", "", false},
        {"SELECT * FROM INFORMATION_SCHEMA.plain, performance_schema.plain", "", true},
        {"SELECT * FROM Performance_Schema.plain", "s.t", true},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        mysql = rows[i].mysql;
        g_autofree char *found = describe(rows[i].sql);
        if (strcmp(found, rows[i].beneath) != 0)
            fail_msg("%s: %s", rows[i].sql, found);
    }
    mysql = false;
}

static void test_past_a_limit_the_rest_is_unknown(void **state)
{
    g_autofree char *deepest = describe("SELECT * FROM deep32");
    g_autofree char *deeper = describe("SELECT * FROM deep33");
    g_autofree char *many = describe("SELECT * FROM many");
    g_autofree char *more = describe("SELECT * FROM a.many, b.many");
    (void)state;

    assert_true(g_str_has_suffix(deepest, "s.deep0"));
    assert_true(g_str_has_suffix(deeper, "s.deep1?limit"));
    assert_true(g_str_has_suffix(many, "s.t599"));
    assert_true(g_str_has_suffix(more, "s.t599?limit"));
}

static void test_a_table_is_read_as_through_a_subquery(void **state)
{
    static const struct {
        const char *sql;
        uint32_t width;
        uint64_t limit;
        bool filtered;
    } rows[] = {
        {"SELECT * FROM plain", 2, UINT64_MAX, false},
        {"SELECT a FROM plain WHERE day = 1 LIMIT 7", 1, 7, true},
        {"SELECT * FROM nested LIMIT 7", 1, 5, false},
        {"SELECT COUNT(*) FROM `unique`", 3, UINT64_MAX, false},
        {"SELECT * FROM filtered", 1, UINT64_MAX, true},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct statement statement = {0};
        struct expansion expansion = {0};
        expand(rows[i].sql, &statement, &expansion);
        const struct statement_use *use =
            &expansion.statement.uses[expansion.statement.use_count - 1];
        assert_string_equal(use->table, "t");
        assert_ptr_equal(expansion_root(use), expansion.statement.uses);
        if (use->width != rows[i].width || use->limit != rows[i].limit ||
            statement_filters_on(use, "day") != rows[i].filtered)
            fail_msg("%s: width %u", rows[i].sql, use->width);
        expansion_clear(&expansion);
        statement_clear(&statement);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_lies_beneath),
        cmocka_unit_test(test_past_a_limit_the_rest_is_unknown),
        cmocka_unit_test(test_a_table_is_read_as_through_a_subquery),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

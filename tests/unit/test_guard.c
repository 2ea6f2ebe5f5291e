#include "policy/rules/guard.h"
#include "tests/unit/policy_support.h"

#define HIVE_IO "org.apache.hadoop.hive.ql.io."

static struct table_facts facts_of(const char *type, const char *name, int columns,
                                   const char *partitioning, const char *format)
{
    struct table_facts facts = table_facts_of_catalog(type, name);
    g_autoptr(GString) text = g_string_new("CREATE TABLE `t` (");

    for (int i = 0; i < columns; i++)
        g_string_append_printf(text, "%s\n  `c%d` struct<`a` int, `b` int> COMMENT \"avro\"",
                               i ? "," : "", i);
    g_string_append_printf(text, "\n)%s\nPROPERTIES (\"location\" = \"/hoodie\"", partitioning);
    if (format)
        g_string_append_printf(text, ", \"hive.table.input.format\" = \"%s\"", format);
    table_facts_read_definition(&facts, g_string_append(text, ");")->str);
    return facts;
}

/* For the first table that the text names. */
static struct guard_finding finding_of(const char *guards, const char *sql,
                                       struct table_facts facts)
{
    g_autofree char *text = g_strdup_printf("{'guards': {%s}}", guards);
    struct ruleset *ruleset = policy_of(text);
    struct statement statement = {0};

    statement_scan(&statement, &(struct statement_request){
                                   .sql = sql, .len = strlen(sql), .place = {"h", "d"}});
    struct guard_finding finding = guard_needs_facts(&ruleset->guards, statement.uses)
                                       ? guard_check(&ruleset->guards, statement.uses, &facts)
                                       : guard_suspect(&ruleset->guards, statement.uses);
    statement_clear(&statement);
    ruleset_unref(ruleset);
    return finding;
}

static void test_the_java_reader_is_told_from_catalog_and_format(void **state)
{
    static const char *const cases[][4] = {
        {"Paimon", "t", NULL, "Paimon"},
        {"Hudi", "t", NULL, "Hudi"},
        {"Kudu", "t", NULL, "Kudu"},
        {"Odps", "t", NULL, "ODPS"},
        {"Iceberg", "t", NULL, NULL},
        {"Iceberg", "t$files", NULL, "Iceberg metadata"},
        {"Internal", "t", NULL, NULL},
        {"Jdbc", "t", NULL, NULL},
        {"Hive", "t", HIVE_IO "avro.AvroContainerInputFormat", "Avro"},
        {"Hive", "t", HIVE_IO "RCFileInputFormat", "RCFile"},
        {"Hive", "t", "org.apache.hadoop.mapred.SequenceFileInputFormat", "SequenceFile"},
        {"Hive", "t", "org.apache.hudi.hadoop.HoodieParquetInputFormat", "Hudi"},
        {"Hive", "t", HIVE_IO "orc.OrcInputFormat", NULL},
        {"Hive", "t", HIVE_IO "parquet.MapredParquetInputFormat", NULL},
        {"Hive", "t", "org.apache.hadoop.mapred.TextInputFormat", NULL},
        {"Unified", "t", NULL, "an unknown format"},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (g_strcmp0(facts_of(cases[i][0], cases[i][1], 2, "", cases[i][2]).reader, cases[i][3]))
            fail_msg("case %zu", i);
}

static void test_any_scan_of_such_a_table_meets_the_guard(void **state)
{
    static const char refusing[] = "'jni': {'action': 'refuse'}";
    struct table_facts paimon = table_facts_of_catalog("Paimon", "t");
    struct table_facts unread = table_facts_of_catalog("Hive", "t");
    (void)state;

    assert_int_equal(finding_of("", "SELECT * FROM t LIMIT 10", paimon).jni, GUARD_QUEUE);
    assert_int_equal(finding_of(refusing, "SELECT count(*) FROM t", paimon).jni, GUARD_REFUSE);
    assert_int_equal(finding_of(refusing, "SELECT a FROM t", unread).jni, GUARD_QUEUE);
    assert_int_equal(finding_of(refusing, "EXECUTE unknown", unread).jni, GUARD_QUEUE);
    assert_int_equal(finding_of("", "SELECT /*+ SET_VAR(catalog = 'p') */ a FROM t", unread).jni,
                     GUARD_QUEUE);
    assert_int_equal(finding_of("", "SELECT * FROM t LIMIT 0", paimon).jni, GUARD_OFF);
    assert_int_equal(finding_of("", "EXPLAIN SELECT * FROM t", paimon).jni, GUARD_OFF);
    assert_int_equal(finding_of("", "DESC t", paimon).jni, GUARD_OFF);
}

static void test_a_wide_scan_needs_what_the_policy_asks_for(void **state)
{
    static const char *const statements[] = {
        "SELECT * FROM t WHERE c1 = 1 LIMIT 10001", "SELECT t.* FROM t LIMIT 10",
        "SELECT * FROM t WHERE TS > '2024'", "SELECT * FROM t WHERE region = 1 LIMIT 10",
        "SELECT c1, c2 FROM t"};
    /* For each statement, whether the guard stops it. */
    static const char *const cases[][2] = {{"limit_or_filter", "x...."},
                                           {"limit", "x.x.."},
                                           {"filter", "xx..."},
                                           {"limit_and_filter", "xxx.."},
                                           {"nothing", "xxxx."}};
    struct table_facts wide = facts_of("Iceberg", "t", 400, "\nPARTITION BY day(ts), `region`", 0);
    (void)state;

    assert_int_equal(wide.columns, 400);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        g_autofree char *guards = g_strdup_printf("'wide': {'unless': '%s'}", cases[i][0]);
        for (size_t j = 0; j < COUNT_OF(statements); j++)
            if (!finding_of(guards, statements[j], wide).wide != (cases[i][1][j] == '.'))
                fail_msg("%s: %s", cases[i][0], statements[j]);
    }
    assert_true(finding_of("", "SELECT * FROM t", facts_of("Iceberg", "t", 200, "", NULL)).wide);
    assert_false(finding_of("", "SELECT * FROM t", facts_of("Iceberg", "t", 199, "", NULL)).wide);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_java_reader_is_told_from_catalog_and_format),
        cmocka_unit_test(test_any_scan_of_such_a_table_meets_the_guard),
        cmocka_unit_test(test_a_wide_scan_needs_what_the_policy_asks_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

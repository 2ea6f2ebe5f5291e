#include "parser/sql/probe.h"
#include "parser/sql/syntax.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <string.h>

struct job {
    struct analysis an;
    const char *sql;
    struct syntax_dialect dialect;
    const struct syntax_query *query;
    struct probe_text probe;
};

static void parse(void *arg)
{
    struct job *job = arg;
    job->query = syntax_parse(&job->an, job->sql, strlen(job->sql), job->dialect);
    job->probe = probe_text_make(&job->an, job->query, NULL, 0);
}

/* query stays NULL if it fails. The caller frees an.arena. */
static struct job run(const char *sql, struct syntax_dialect dialect)
{
    struct job job = {.an = {.arena = arena_new(1 << 26)}, .sql = sql, .dialect = dialect};
    analysis_try(&job.an, parse, &job);
    return job;
}

static void print(GString *out, const struct syntax *node)
{
    for (size_t i = 0; i < node->name.count; i++)
        g_string_append_printf(out, "%s%s", i ? "." : "", node->name.parts[i]);
    if (node->kind != SYNTAX_CALL) {
        g_string_append_printf(out, node->kind == SYNTAX_STRING ? "'%s'" : "%s",
                               node->text ? node->text : "");
        return;
    }
    g_string_append_printf(out, "(%s", node->text);
    for (size_t i = 0; i < node->args.count; i++)
        print(g_string_append_c(out, ' '), node->args.at[i]);
    g_string_append_c(out, ')');
}

static void expect_tree(const char *expression, struct syntax_dialect dialect, const char *tree)
{
    char *sql = g_strconcat("SELECT ", expression, NULL);
    struct job job = run(sql, dialect);
    GString *seen = g_string_new(job.query ? "" : job.an.detail.text);

    if (job.query)
        print(seen, job.query->items.at[0].value);
    if (job.query && job.query->items.at[0].alias)
        g_string_append_printf(seen, " as %s", job.query->items.at[0].alias);
    assert_string_equal(seen->str, tree);
    g_string_free(seen, true);
    arena_free(job.an.arena);
    g_free(sql);
}

static void test_expressions_have_starrocks_structure(void **state)
{
    static const char *const cases[][2] = {
        {"a!=-1", "(<> a (- 1))"},
        {"a || b && c", "(or a (and b c))"},
        {"!a = b", "(= (not a) b)"},
        {"NOT a = b", "(not (= a b))"},
        {"a + b DIV c * d MOD e", "(+ a (mod (* (div b c) d) e))"},
        {"a * b ^ c", "(* a (bitxor b c))"},
        {"a <=> b IS NULL", "(is null (<=> a b))"},
        {"a NOT BETWEEN 1 AND 2 AND b NOT IN (3) AND c NOT LIKE 'x'",
         "(and (not (between a 1 2)) (not (in b 3)) (not (like c 'x')))"},
        {"\"a\" \"b\"", "'a' as b"},
        {"CAST(a AS CHAR) user", "(cast a 'CHAR') as user"},
        {"CONVERT(a, DECIMAL(27, 8))", "(cast a 'DECIMAL(27,8)')"},
        {"d + INTERVAL QUARTER(d) - 1 QUARTER year",
         "(+ d (interval (- (quarter d) 1) 'QUARTER')) as year"},
        {"DATE_ADD(day, INTERVAL day DAY)", "(date_add day (interval day 'DAY'))"},
        {"EXTRACT(YEAR FROM DATE '2020-01-01')", "(year (cast '2020-01-01' 'DATE'))"},
        {"TIMESTAMPADD(day, 1, CURRENT_DATE)", "(timestampadd 'DAY' 1 (current_date))"},
        {"CASE a WHEN 1 THEN end ELSE 2 END end", "(case (case = a 1) end 2) as end"},
        {"{fn LEFT(t.order, 1)} AS interval", "(left t.order 1) as interval"},
        {"Ab.`c``d` AS `it's; -- x`", "Ab.c`d as it's; -- x"},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_tree(cases[i][0], (struct syntax_dialect){0}, cases[i][1]);
    expect_tree("a || b * c", (struct syntax_dialect){.pipes_concatenate = true}, "(* (|| a b) c)");
    expect_tree("\"T\".\"a\"", (struct syntax_dialect){.quoted_names = true}, "T.a");
}

static void expect_fault(const char *sql, struct syntax_dialect dialect, enum fault fault)
{
    struct job job = run(sql, dialect);
    bool as_expected = !job.query && job.an.fault == fault;

    arena_free(job.an.arena);
    if (!as_expected)
        fail_msg("%.100s: %s", sql, job.query ? "parsed" : job.an.detail.text);
}

static void test_what_could_be_misread_is_refused(void **state)
{
    static const char *const unsupported[] = {
        "SELECT a FROM t FOR UPDATE",
        "SELECT a INTO @x FROM t",
        "SELECT a FROM t SAMPLE",
        "SELECT a FROM t PARTITIONS (p1)",
        "SELECT a FROM t ASOF JOIN u ON b",
        "SELECT /*+ SET_VAR(x=1) */ a FROM t",
        "SELECT a FROM t /*! WHERE b */",
        "SELECT @v FROM t",
        "SELECT a FROM t LIMIT ?",
        "(SELECT a FROM t LIMIT 2) ORDER BY a",
        "((SELECT a FROM t UNION SELECT 1 LIMIT 1, 2)) ORDER BY 1",
        "SELECT a FROM t WHERE b = ? ORDER BY a = ?",
        "SELECT RANK() OVER (PARTITION BY a > ? ORDER BY b * ?) FROM t",
        "SELECT a FROM t WHERE a + ? IN (SELECT b FROM u WHERE c = ?)",
        "SELECT a FROM t x (b)",
        "SELECT a FROM t PARTITION (p1)",
        "SELECT db.f(a) FROM t",
        "SELECT a FROM f(1)",
        "SELECT 'a\\0' FROM t",
        "SELECT (a, b) IN (SELECT 1, 2)",
    };
    static const char *const unreadable[] = {
        "",
        "SELECT 1; SELECT 2",
        "SELECT a # b",
        "SELECT (a",
        "SELECT a)",
        "SELECT FROM t",
        "SELECT '\xff'",

        "SHOW x",
        "SELECT a ! b",
        "SELECT CAST(a AS",
        "SELECT a FROM t GROUP BY a WITH ROLLUP",
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        expect_fault(unsupported[i], (struct syntax_dialect){0}, FAULT_SYNTAX);
    for (size_t i = 0; i < COUNT_OF(unreadable); i++)
        expect_fault(unreadable[i], (struct syntax_dialect){0}, FAULT_PARSE);
    expect_fault("SELECT 1--1\n", (struct syntax_dialect){.mysql = true}, FAULT_PARSE);
    expect_fault("SELECT 'a' 'b'", (struct syntax_dialect){.mysql = true}, FAULT_PARSE);
}

static char *repeated(const char *const parts[4], int count)
{
    GString *sql = g_string_new(parts[0]);

    for (int i = 0; i < count; i++)
        g_string_append(sql, parts[1]);
    g_string_append(sql, parts[2]);
    for (int i = 0; i < count; i++)
        g_string_append(sql, parts[3]);
    return g_string_free(sql, false);
}

static void test_depth_is_limited_before_parsing(void **state)
{
    static const char *const shapes[][4] = {
        {"SELECT ", "1+", "1", ""},
        {"SELECT ", "(", "1", ")"},
        {"SELECT ", "NOT ", "1", ""},
        {"SELECT ", "- ", "1", ""},
        {"SELECT ", "CASE WHEN 1 THEN ", "1", " END"},
        {"SELECT ", "1+CASE WHEN a AND b THEN 1 END+", "1", ""},
        {"SELECT ", "a BETWEEN 1 AND NOT ", "1", ""},
        {"", "SELECT 1, 2 UNION ", "SELECT 1, 2", ""},
        {"SELECT 1 FROM t", " JOIN t ON a AND b", "", ""},
        {"SELECT 1 FROM t", ", t", "", ""},
    };
    static const int counts[] = {SYNTAX_MAX_DEPTH + 1, 2000, 80000};
    (void)state;

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (size_t j = 0; j < COUNT_OF(counts); j++) {
            char *sql = repeated(shapes[i], counts[j]);
            expect_fault(sql, (struct syntax_dialect){0}, FAULT_COMPLEX);
            g_free(sql);
        }
    }
}

static void test_long_flat_lists_are_no_depth(void **state)
{
    static const char *const shapes[][4] = {
        {"SELECT a IN (", "-1, ", "1)", ""},
        {"SELECT ", "a = 1 OR b BETWEEN 1 AND 2 AND ", "1", ""},
        {"SELECT CASE", " WHEN a = 1 THEN b + 2", " END", ""},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        char *sql = repeated(shapes[i], 2000);
        struct job job = run(sql, (struct syntax_dialect){0});
        assert_non_null(job.query);
        arena_free(job.an.arena);
        g_free(sql);
    }
}

static void test_the_probe_replaces_the_outermost_limit(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT a FROM t; -- done", "SELECT a FROM t LIMIT 0"},
        {"/* x */ SELECT  (a)\u3000FROM/**/t\nWHERE -- y\nb",
         "SELECT  (a) FROM t\nWHERE b LIMIT 0"},
        {"SELECT a FROM t -- x\nLIMIT 5, 10", "SELECT a FROM t LIMIT 0"},
        {"SELECT t.limit, 'LIMIT 1' FROM (SELECT a FROM u LIMIT 3) t LIMIT 1 OFFSET 2;",
         "SELECT t.limit, 'LIMIT 1' FROM (SELECT a FROM u LIMIT 3) t LIMIT 0"},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job job = run(cases[i][0], (struct syntax_dialect){0});
        assert_string_equal(job.probe.sql, cases[i][1]);
        assert_int_equal(job.probe.sql_len, strlen(cases[i][1]));
        arena_free(job.an.arena);
    }
}

static bool share_a_probe(const char *a, const char *b)
{
    struct job x = run(a, (struct syntax_dialect){0}), y = run(b, (struct syntax_dialect){0});
    bool same = x.probe.key_len == y.probe.key_len &&
                memcmp(x.probe.key, y.probe.key, x.probe.key_len) == 0;

    arena_free(x.an.arena);
    arena_free(y.an.arena);
    return same;
}

static void test_only_filter_values_share_a_probe(void **state)
{
    (void)state;
    assert_true(share_a_probe("SELECT a FROM t WHERE b IN (1) LIMIT 1",
                              "/**/SELECT a FROM t WHERE b IN (22)"));
    assert_false(share_a_probe("SELECT a FROM t", "SELECT a FROM T"));
    assert_false(share_a_probe("SELECT sum(a) FROM t", "SELECT sum( a) FROM t"));
    assert_false(share_a_probe("SELECT (SELECT a FROM t WHERE b = 1)",
                               "SELECT (SELECT a FROM t WHERE b = 2)"));
    assert_false(share_a_probe("SELECT a * 1 FROM t", "SELECT a * 1.0 FROM t"));
    assert_false(share_a_probe("SELECT a, b FROM t WHERE c GROUP BY 1",
                               "SELECT a, b FROM t WHERE c GROUP BY 2"));
    assert_false(share_a_probe("SELECT a FROM t WHERE b UNION SELECT 1",
                               "SELECT a FROM t WHERE b UNION SELECT 1.5"));
    assert_false(share_a_probe("SELECT * FROM t JOIN u ON a, (SELECT 1) v",
                               "SELECT * FROM t JOIN u ON a, (SELECT 1.5) v"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_expressions_have_starrocks_structure),
        cmocka_unit_test(test_what_could_be_misread_is_refused),
        cmocka_unit_test(test_depth_is_limited_before_parsing),
        cmocka_unit_test(test_long_flat_lists_are_no_depth),
        cmocka_unit_test(test_the_probe_replaces_the_outermost_limit),
        cmocka_unit_test(test_only_filter_values_share_a_probe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

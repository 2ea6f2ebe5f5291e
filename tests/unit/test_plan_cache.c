/* The decision cache and the index bitmap must change nothing but time. Each statement is planned
 * with both, and again with neither. */
#include "common/clock.h"
#include "policy/planner/plan.h"
#include "tests/unit/plan_support.h"
#include "tests/unit/source_support.h"
#include "tests/unit/ssb_support.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

enum {
    WORLDS = 12,
    GENERATED = 60, /* statements in each world, besides a share of the routing cases */
    RESPELLINGS = 4,
    ROOMY = 64 << 20,
};

struct world {
    GRand *random;
    struct catalog *catalog;
    struct sources *sifted, *plain;
    struct quarantine_set *quarantined;
    struct plan_cache *cache;
    size_t reasons[REASON_COUNT];
};

static int below(const struct world *w, size_t count)
{
    return g_rand_int_range(w->random, 0, (int)count);
}

#define PICK(w, ...)                                                                               \
    ((const char *[]){__VA_ARGS__}[below(w, sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))])

static void open_world(struct world *w, struct ssb_catalog wanted)
{
    w->catalog = support_ssb(wanted);
    w->sifted = sources_new(w->catalog);
    w->plain = sources_new(NULL);
    w->quarantined = quarantine_set_new();
    for (size_t i = 0; i < catalog_model_count(w->catalog); i++) {
        const struct catalog_model *model = catalog_model_at(w->catalog, i);
        struct freshness_fault fault = {.reason = REASON_SOURCE_CHANGED, .detail = model->name};
        size_t faults = wanted.varied && model->segment_count && !below(w, 3);
        bool approximate = !below(w, 4);
        if (faults)
            fault.range = model->segments[below(w, model->segment_count)].range;
        if (wanted.varied && !below(w, 4))
            quarantine_set_add(w->quarantined, model->uuid, 1);
        source_support_add(w->sifted, model, approximate, &fault, faults);
        source_support_add(w->plain, model, approximate, &fault, faults);
    }
    assert_true(sources_index_bitmap(w->sifted) && !sources_index_bitmap(w->plain));
}

static void close_world(struct world *w)
{
    quarantine_set_free(w->quarantined);
    sources_unref(w->sifted);
    sources_unref(w->plain);
    catalog_unref(w->catalog);
}

static char *describe(const struct plan *plan)
{
    GString *out = g_string_new(reason_code(plan->verdict.reason));

    g_string_append_printf(out, ": %s\n%s\n%s\n", plan->verdict.detail.text,
                           plan->probe_sql ? plan->probe_sql : "",
                           plan->split ? plan->split->starrocks_sql : "");
    for (size_t i = 0; i < plan->probe_key_len; i++)
        g_string_append_c(
            out, (char)(plan->probe_key[i] < ' ' ? '!' + plan->probe_key[i] : plan->probe_key[i]));
    if (plan_uses_kylin(plan))
        g_string_append_printf(out, "\n%s\n", plan->kylin_sql);
    for (size_t i = 0; plan_uses_kylin(plan) && i < plan->read_count; i++) {
        const struct plan_read *read = &plan->reads[i];
        g_string_append_printf(out, "%s %" PRId64 " %" PRIx64 " %" PRIx64,
                               read->source->model->name, read->index, read->need.joined,
                               read->need.derived);
        for (size_t r = 0; r < read->need.range.count; r++)
            g_string_append_printf(out, " %" PRId64 "..%" PRId64, read->need.range.ranges[r].start,
                                   read->need.range.ranges[r].end);
    }
    for (size_t i = 0; i < plan->column_count; i++) {
        const struct plan_column *column = &plan->columns[i];
        g_string_append_printf(out, " %d(%d,%d)%d", column->type.id, column->type.precision,
                               column->type.scale, column->rounded);
    }
    return g_string_free(out, false);
}

/* Returns the plan that was made with the cache. Its statement is gone by then. */
static struct plan *plan_both_ways(struct world *w, const char *sql)
{
    struct session_state session = support_session("ssb");
    char *copy = g_strdup(sql);

    session.starrocks = below(w, 12);
    session.sql_mode = below(w, 8) ? "" : PICK(w, "PIPES_AS_CONCAT", "SORT_NULLS_LAST");
    session.time_zone = PICK(w, "UTC", "UTC", "Asia/Tokyo");
    session.select_limit = below(w, 8) ? -1 : 5;
    struct sql_parameter bound = {SQL_TYPE_INTEGER, PICK(w, "3", "7"), 1};
    struct plan_request request = {
        .sql = copy,
        .sql_len = strlen(sql),
        .parameters = &bound,
        .parameter_count = strchr(sql, '?') != NULL,
        .session = &session,
        .sources = w->plain,
        .quarantined = w->quarantined,
        .now_unix = (760000000 + below(w, 100000000)) * US_PER_SECOND,
        .split_rows = below(w, 2) ? 1000 : 0,
    };
    struct plan *slow = plan_make(&request);
    request.sources = w->sifted;
    request.cache = w->cache;
    struct plan *quick = plan_make(&request);
    g_free(copy);

    g_autofree char *wanted = describe(slow), *got = describe(quick);
    if (strcmp(wanted, got) != 0)
        fail_msg("%s\nwanted: %s\ngot: %s", sql, wanted, got);
    w->reasons[quick->verdict.reason]++;
    plan_free(slow);
    return quick;
}

static const char *any_column(const struct world *w, unsigned *tables)
{
    const char *column;

    do
        column = support_ssb_dimensions[below(w, g_strv_length((char **)support_ssb_dimensions))];
    while (!(*tables >> (strchr("LDCSP", *column) - "LDCSP") & 1));
    return strchr(column, '.') + 1;
}

static void add_condition(const struct world *w, GString *sql, unsigned *tables)
{
    if (!below(w, 4)) {
        g_string_append_printf(sql, "%s IS NOT NULL", any_column(w, tables));
        return;
    }
    g_string_append(
        sql, PICK(w, "lo_orderdate >= '1995-01-01'", "lo_orderdate < DATE '1994-06-01'",
                  "YEAR(lo_orderdate) = 1996", "lo_quantity BETWEEN 5 AND 20", "lo_discount = ?",
                  "lo_shipmode IN ('AIR', 'SHIP')", "lo_shipmode LIKE 'A%' || lo_tax > 2",
                  "lo_tax + 1 = 3", "lo_orderdate > NOW() - INTERVAL 400 DAY",
                  "CAST(lo_quantity AS DECIMAL(10, 2)) > 1.5", "lo_custkey = lo_suppkey"));
}

static char *generate(const struct world *w)
{
    static const char *const joins[] = {
        "dates ON lo_orderdate = d_datekey", "customer ON lo_custkey = c_custkey",
        "supplier ON lo_suppkey = s_suppkey", "part ON lo_partkey = p_partkey"};
    unsigned tables = below(w, 2) ? 31 : below(w, 2) ? 1 : (unsigned)below(w, 32) | 1;
    const char *kind = PICK(w, " JOIN ", " LEFT JOIN ");
    int keys = below(w, 4), aggregates = below(w, 10) ? 1 + below(w, 2) : 0;
    GString *sql = g_string_new("SELECT ");

    for (int i = 0; i < keys || i + aggregates == 0; i++)
        g_string_append_printf(sql, "%s, ",
                               below(w, 6) ? any_column(w, &tables)
                                           : PICK(w, "lo_tax + 1", "lo_commitdate",
                                                  "DATE_FORMAT(lo_orderdate, '%Y-%m')"));
    for (int i = 0; i < aggregates; i++)
        g_string_append_printf(
            sql, "%s, ",
            PICK(w, "COUNT(*)", "SUM(lo_revenue)", "SUM(lo_revenue) AS 'total'", "AVG(lo_revenue)",
                 "SUM(lo_extendedprice * lo_discount)", "SUM(lo_discount)", "MAX(lo_revenue)",
                 "MIN(lo_quantity)", "COUNT(DISTINCT lo_custkey)", "COUNT(DISTINCT lo_partkey)",
                 "SUM(lo_revenue * lo_quantity)", "SUM(lo_tax)", "ROUND(SUM(lo_supplycost), 1)",
                 "SUM(CASE WHEN lo_shipmode = 'AIR' THEN lo_revenue ELSE 0 END)",
                 "SUM(COUNT(*)) OVER (ORDER BY COUNT(*) ROWS (2) PRECEDING)"));
    g_string_append(g_string_truncate(sql, sql->len - 2), " FROM lineorder");
    for (size_t i = 0; i < COUNT_OF(joins); i++)
        if (tables >> (i + 1) & 1)
            g_string_append_printf(sql, "%s%s", kind, joins[i]);
    for (int i = 0, count = below(w, 3); i < count && !strchr(sql->str, '?'); i++)
        add_condition(w, g_string_append(sql, i ? " AND " : " WHERE "), &tables);
    for (int i = 0; aggregates && i < keys; i++)
        g_string_append_printf(sql, "%s%d", i ? ", " : " GROUP BY ", i + 1);
    g_string_append(sql, PICK(w, "", "", " LIMIT 10", " ORDER BY 1 LIMIT 2, 5", " ORDER BY 1;"));
    return g_string_free(sql, false);
}

static const char *other_literal(const struct world *w, struct token t)
{
    if (t.kind == TOKEN_NUMBER)
        return PICK(w, "0", "1", "2", "3", "12", "1993", "1997", "2.50", "1e2", "99999999999");
    if (t.len > 5 && t.text[5] == '-')
        return PICK(w, "'1991-01-01'", "'1993-07-01'", "'1997-12-31 10:00:00'", "'1999-02-30'");
    return PICK(w, "''", "'RAIL'", "\"O'Hare\"", "'%Y'", "'month'", "'a\\0b'", "'é '", "'\\\\'");
}

/* The same shape, with other literals, spacing and comments. */
static char *respell(const struct world *w, const char *sql)
{
    struct lexer lexer = lexer_start(sql, strlen(sql));
    GString *out = g_string_new("");

    for (struct token t; (t = lexer_next(&lexer)).kind != TOKEN_END; sql = lexer.at) {
        g_string_append_len(out, sql, t.text - sql);
        if (!below(w, 150))
            g_string_append(out, PICK(w, "\n", " /* 7 */ ", " --x\n", " /*+ hint */ "));
        if ((t.kind == TOKEN_NUMBER || t.kind == TOKEN_STRING) && !below(w, 3))
            g_string_append(out, other_literal(w, t));
        else
            g_string_append_len(out, t.text, (gssize)t.len);
    }
    return g_string_free(out, false);
}

static void try_shape(struct world *w, const char *sql)
{
    struct plan *first = plan_both_ways(w, sql);
    g_autofree char *before = describe(first);

    for (int i = 0; i < RESPELLINGS; i++) {
        g_autofree char *other = respell(w, sql);
        plan_free(plan_both_ways(w, other));
    }
    g_autofree char *after = describe(first);
    assert_string_equal(before, after);
    plan_free(first);
}

static void test_plans_equal_those_of_the_plain_planner(void **state)
{
    const char *chosen = g_getenv("TURNOUT_TEST_SEED");
    uint32_t seed = chosen ? (uint32_t)g_ascii_strtoull(chosen, NULL, 10) : 1;
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct world w = {.random = random, .cache = plan_cache_new(ROOMY)};
    g_autofree char *text = NULL;
    (void)state;

    assert_true(g_file_get_contents("tests/cases/routing.jsonl", &text, NULL, NULL));
    g_auto(GStrv) cases = g_strsplit(g_strchomp(text), "\n", -1);
    for (uint32_t world = 0; world < WORLDS; world++) {
        open_world(&w, (struct ssb_catalog){g_rand_int(random), 2 + below(&w, 14),
                                            1 + below(&w, 12), world > 0});
        for (int i = 0; i < GENERATED; i++) {
            g_autofree char *sql = generate(&w);
            try_shape(&w, sql);
        }
        for (size_t i = world % 4; i < g_strv_length(cases); i += 4) {
            json_t *one = json_loads(cases[i], 0, NULL);
            try_shape(&w, json_string_value(json_object_get(one, "sql")));
            json_decref(one);
        }
        close_world(&w);
    }

    struct shapes_stats stats = plan_cache_stats(w.cache);
    assert_true(stats.hits > 2000);
    assert_true(w.reasons[REASON_COVERED] > 1000);
    static const enum reason seen[] = {REASON_MISSING_DIMENSION, REASON_MISSING_MEASURE,
                                       REASON_JOIN_MISMATCH,     REASON_SOURCE_CHANGED,
                                       REASON_RANGE_NOT_BUILT,   REASON_SPLIT_RANGE,
                                       REASON_QUARANTINED,       REASON_APPROXIMATE_MEASURE};
    for (size_t i = 0; !chosen && i < COUNT_OF(seen); i++)
        if (!w.reasons[seen[i]])
            fail_msg("no statement ended as %s", reason_code(seen[i]));
    plan_cache_free(w.cache);
}

static void test_the_cache_stays_within_its_size_and_plans_outlive_it(void **state)
{
    const size_t room = 1 << 20;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct world w = {.random = random, .cache = plan_cache_new(room)};
    (void)state;

    open_world(&w, (struct ssb_catalog){1, 1, 1, false});
    struct plan *kept = plan_both_ways(&w, "SELECT COUNT(*) FROM lineorder");
    g_autofree char *before = describe(kept);
    for (int i = 0; i < 200; i++) {
        g_autofree char *sql = g_strdup_printf("SELECT COUNT(*) AS n%d FROM lineorder", i);
        plan_free(plan_both_ways(&w, sql));
        assert_in_range(plan_cache_stats(w.cache).bytes, 1, room);
    }
    assert_true(plan_cache_stats(w.cache).bytes > room / 2);
    plan_cache_free(w.cache);
    g_autofree char *after = describe(kept);
    assert_string_equal(before, after);
    plan_free(kept);
    close_world(&w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_plans_equal_those_of_the_plain_planner),
        cmocka_unit_test(test_the_cache_stays_within_its_size_and_plans_outlive_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

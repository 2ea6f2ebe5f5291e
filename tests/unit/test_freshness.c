#include "common/clock.h"
#include "policy/freshness/freshness.h"
#include "policy/freshness/writes.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/source_support.h"
#include "tests/unit/unit.h"

#include <string.h>

struct fixture {
    struct sources *sources;
    struct writes *writes;
    struct source_model model;
    struct freshness_state state;
    struct freshness_need need;
    int64_t now;
};

static int set_up(void **state)
{
    struct fixture *f = *state = g_new0(struct fixture, 1);
    struct catalog *catalog = support_catalog(
        "{'tables': {'SSB.SALES': 'day date, shop integer', 'SSB.SHOP': 'id integer'},"
        " 'models': [{'name': 'sales', 'fact': 'SSB.SALES', 'joins': [{'table': "
        "'SSB.SHOP', 'alias': 'S', 'type': 'LEFT', 'on': {'SALES.SHOP': 'S.ID'}}]}]}");

    f->sources = source_support_mirror(catalog);
    catalog_unref(catalog);
    f->writes = writes_new();
    f->now = clock_steady_us();
    f->state = (struct freshness_state){
        .lifetime = US_PER_MINUTE, .confirmed_at = f->now, .checked_at = {f->now, f->now}};
    f->model = *sources_model_at(f->sources, 0);
    f->model.freshness = &f->state;
    f->need = (struct freshness_need){.range = range_set_all(), .joined = 1};
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;

    sources_unref(f->sources);
    writes_free(f->writes);
    g_free(f);
    return 0;
}

static enum reason judge(const struct fixture *f)
{
    struct verdict verdict;
    return freshness_check(&f->model, &f->need, f->writes, f->now, &verdict) ? REASON_COVERED
                                                                             : verdict.reason;
}

static void test_snapshot_finds_tables_by_exact_name(void **state)
{
    struct fixture *f = *state;
    const struct source_table *fact =
        sources_find_table(f->sources, "default_catalog", "ssb", "sales");

    assert_ptr_equal(fact, f->model.tables[0]);
    assert_int_equal(fact->model_count, 1);
    assert_string_equal(fact->columns[1].name, "shop");
    assert_null(sources_find_table(f->sources, "default_catalog", "ssb", "SALES"));
    assert_null(sources_find_table(f->sources, "hive", "ssb", "sales"));
    assert_true(sources_has_fact_named(f->sources, "sales s", 5));
    assert_false(sources_has_fact_named(f->sources, "shop", 4));
}

static void test_fault_concerns_only_its_range(void **state)
{
    static const struct freshness_fault faults[] = {
        {.range = {10, 20}, .reason = REASON_SOURCE_CHANGED, .detail = ""},
        {.null = true, .reason = REASON_RANGE_NOT_BUILT, .detail = ""},
    };
    struct fixture *f = *state;

    f->state.faults = faults;
    f->state.fault_count = COUNT_OF(faults);
    f->need.range = range_set_of(0, 10);
    assert_int_equal(judge(f), REASON_COVERED);
    f->need.range = range_set_of(19, 30);
    assert_int_equal(judge(f), REASON_SOURCE_CHANGED);
    f->need.range = range_set_of(20, 30);
    assert_int_equal(judge(f), REASON_COVERED);
    f->need.range.null = true;
    assert_int_equal(judge(f), REASON_RANGE_NOT_BUILT);
}

static void test_fault_concerns_only_its_scope(void **state)
{
    static const bool first[] = {true, false}, second[] = {false, true};
    static const struct {
        enum freshness_scope scope;
        uint16_t joined, derived;
        const bool *parts;
        bool concerned;
    } cases[] = {
        {FRESHNESS_JOINS, 1, 0, NULL, false},        {FRESHNESS_JOINS, 3, 0, NULL, true},
        {FRESHNESS_JOINS, 1, 2, NULL, true},         {FRESHNESS_OMITS, 1, 0, NULL, true},
        {FRESHNESS_OMITS, 3, 0, NULL, false},        {FRESHNESS_DERIVES, 3, 0, NULL, false},
        {FRESHNESS_DERIVES, 3, 2, NULL, true},       {FRESHNESS_READS_PART, 1, 0, NULL, true},
        {FRESHNESS_READS_PART, 1, 0, first, false},  {FRESHNESS_READS_PART, 1, 0, second, true},
        {FRESHNESS_NAMES_PART, 1, 0, NULL, false},   {FRESHNESS_NAMES_PART, 1, 0, second, true},
        {FRESHNESS_OTHER_PARTS, 1, 0, first, false}, {FRESHNESS_OTHER_PARTS, 1, 0, NULL, true},
    };
    struct fixture *f = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct freshness_fault fault = {{0, 1}, false, cases[i].scope, 1, REASON_SOURCE_CHANGED,
                                        ""};
        f->state.faults = &fault;
        f->state.fault_count = 1;
        f->need = (struct freshness_need){.range = range_set_all(),
                                          .joined = cases[i].joined,
                                          .derived = cases[i].derived,
                                          .parts = cases[i].parts};
        if ((judge(f) != REASON_COVERED) != cases[i].concerned)
            fail_msg("case %zu", i);
    }
}

static void test_check_and_catalog_both_expire(void **state)
{
    struct fixture *f = *state;

    f->now += US_PER_MINUTE;
    assert_int_equal(judge(f), REASON_COVERED);
    f->state.confirmed_at--;
    assert_int_equal(judge(f), REASON_FRESHNESS_UNKNOWN);
    f->state.confirmed_at++;
    f->state.checked_at[1]--;
    assert_int_equal(judge(f), REASON_FRESHNESS_UNKNOWN);
    f->state.mode = FRESHNESS_TOLERATE;
    assert_int_equal(judge(f), REASON_FRESHNESS_UNKNOWN);
    f->state.mode = FRESHNESS_TRUST;
    assert_int_equal(judge(f), REASON_COVERED);
}

static void test_write_voids_until_a_later_check(void **state)
{
    struct statement_use use = {.named = true, .table = "shop", .written = true};
    const struct statement update = {.effects = STATEMENT_WRITES, .uses = &use, .use_count = 1};
    struct fixture *f = *state;
    struct writes_held *held = NULL;

    f->state.unversioned = 3;
    f->state.max_staleness = US_PER_MINUTE;
    writes_note(f->writes, &held, &update);
    assert_int_equal(judge(f), REASON_COVERED);
    f->state.views = 1;
    assert_int_equal(judge(f), REASON_SOURCE_CHANGED);
    f->state.views = 0;
    f->need.joined = 3;
    assert_int_equal(judge(f), REASON_SOURCE_CHANGED);

    writes_settle(f->writes, &held);
    f->state.checked_at[1] = writes_status(f->writes, "default_catalog", "ssb", "shop").ended_at;
    assert_int_equal(judge(f), REASON_SOURCE_CHANGED);
    f->state.mode = FRESHNESS_TOLERATE;
    assert_int_equal(judge(f), REASON_COVERED);
    f->state.mode = FRESHNESS_STRICT;
    f->state.checked_at[1]++;
    assert_int_equal(judge(f), REASON_COVERED);
}

static void test_write_calls_for_newer_versions(void **state)
{
    struct statement_use use = {.named = true, .table = "shop", .written = true};
    const struct statement update = {.effects = STATEMENT_WRITES, .uses = &use, .use_count = 1};
    struct fixture *f = *state;
    struct writes_held *held = NULL;
    int64_t arrived = f->now + US_PER_MINUTE;

    f->need.joined = 3;
    assert_int_equal(freshness_evidence_since(&f->model, &f->need, f->writes, 1, arrived), arrived);
    f->need.max_staleness = 2 * US_PER_MINUTE;
    writes_note(f->writes, &held, &update);
    assert_int_equal(judge(f), REASON_COVERED);
    assert_int_equal(freshness_evidence_since(&f->model, &f->need, f->writes, 0, arrived),
                     MAX(arrived - 2 * US_PER_MINUTE, 1));
    assert_int_equal(freshness_evidence_since(&f->model, &f->need, f->writes, 1, arrived), arrived);

    writes_settle(f->writes, &held);
    assert_int_equal(freshness_evidence_since(&f->model, &f->need, f->writes, 1, arrived),
                     writes_status(f->writes, "default_catalog", "ssb", "shop").ended_at + 1);
}

static void test_table_without_versions_needs_the_operators_leave(void **state)
{
    struct fixture *f = *state;
    struct verdict verdict;

    f->state.unversioned = 2;
    assert_false(freshness_check(&f->model, &f->need, f->writes, f->now, &verdict));
    assert_int_equal(verdict.reason, REASON_UNVERSIONED);
    assert_non_null(strstr(verdict.detail.text, "name: sales, max_staleness: 5m}"));
    assert_null(strstr(verdict.detail.text, "shop"));

    f->need.has_options = true;
    f->need.max_staleness = US_PER_SECOND;
    assert_int_equal(judge(f), REASON_UNVERSIONED);
    f->need.unversioned = true;
    assert_int_equal(judge(f), REASON_COVERED);
    f->now += US_PER_SECOND + 1;
    assert_int_equal(judge(f), REASON_FRESHNESS_UNKNOWN);
    f->need.max_staleness = 0;
    assert_int_equal(judge(f), REASON_UNVERSIONED);
    f->need.mode = FRESHNESS_TRUST;
    assert_int_equal(judge(f), REASON_COVERED);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_snapshot_finds_tables_by_exact_name),
        TEST(test_fault_concerns_only_its_range),
        TEST(test_fault_concerns_only_its_scope),
        TEST(test_check_and_catalog_both_expire),
        TEST(test_write_voids_until_a_later_check),
        TEST(test_write_calls_for_newer_versions),
        TEST(test_table_without_versions_needs_the_operators_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The parts of the background check that need no server. */
#include "backends/starrocks/freshness/check_internal.h"
#include "backends/starrocks/freshness/scans.h"
#include "backends/starrocks/metadata/table_changes.h"
#include "common/civil.h"
#include "policy/catalog/partition_format.h"
#include "tests/unit/unit.h"

#include <string.h>

static int64_t at(const char *text, int64_t otherwise)
{
    int64_t time = otherwise;

    assert_true(!text || civil_parse(text, strlen(text), &time, NULL));
    return time;
}

static void test_bounds_are_spelled_as_kylin_builds_them(void **state)
{
    static const struct {
        enum sql_type_id type;
        const char *format, *literal;
    } cases[] = {
        {SQL_TYPE_DATE, "yyyyMMdd", "'1996-02-29'"},
        {SQL_TYPE_DATE, "yyyy-MM-dd HH:mm:ss", "'1996-02-29'"},
        {SQL_TYPE_DATE, "yyyy-MM", "'1996-02-01'"},
        {SQL_TYPE_DATETIME, "yyyy-MM-dd", "'1996-02-29 00:00:00'"},
        {SQL_TYPE_DATETIME, "yyyy-MM-dd HH:mm:ss", "'1996-02-29 08:07:06'"},
        {SQL_TYPE_INTEGER, "yyyyMMdd", "19960229"},
        {SQL_TYPE_INTEGER, "yyyyMM", "199602"},
        {SQL_TYPE_STRING, "yyyy/MM/dd", "'1996/02/29'"},
        {SQL_TYPE_STRING, "yyyy", "'1996'"},
        {SQL_TYPE_STRING, "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'", "'1996-02-29T08:07:06.005Z'"},
        {SQL_TYPE_STRING, "dd/MM/yyyy", NULL},
        {SQL_TYPE_STRING, "yyyy-dd", NULL},
        {SQL_TYPE_STRING, "yyyy\\MM", NULL},
        {SQL_TYPE_INTEGER, "yyyy-MM-dd", NULL},
        {SQL_TYPE_DOUBLE, "yyyyMMdd", NULL},
    };
    int64_t time = at("1996-02-29 08:07:06.005", 0);
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf sql = {.limit = 100};
        struct partition_format partition_format;
        struct range read;
        assert_int_equal(partition_format_init(&partition_format, cases[i].type, cases[i].format),
                         !!cases[i].literal);
        if (!cases[i].literal)
            continue;
        struct range cut = partition_format_cut(&partition_format, (struct range){time, INT64_MAX});
        partition_format_add_literal(&partition_format, cut.start, &sql);
        assert_string_equal(sql.data, cases[i].literal);
        assert_int_equal(cut.end, INT64_MAX);

        size_t quote = *sql.data == '\'';
        assert_true(
            partition_format_read(&partition_format, sql.data + quote, sql.len - 2 * quote, &read));
        assert_int_equal(read.start, cut.start);
        buf_free(&sql);
    }
}

static void test_partition_bounds_are_never_too_narrow(void **state)
{
#define RANGE(low, high) "[types: [DATE]; keys: [" low "]; ..types: [DATE]; keys: [" high "]; )"
    static const struct {
        enum sql_type_id type;
        const char *format, *bounds, *start, *end;
    } cases[] = {
        {SQL_TYPE_DATE, "yyyy-MM-dd", RANGE("1992-01-01", "1993-01-01"), "1992-01-01",
         "1993-01-01"},
        {SQL_TYPE_DATE, "yyyy-MM-dd", RANGE("0000-01-01", "1992-01-01"), NULL, "1992-01-01"},
        {SQL_TYPE_DATE, "yyyy-MM-dd", RANGE("0000-01-01", "0000-01-02"), NULL, "0001-01-01"},
        {SQL_TYPE_DATE, "yyyy-MM-dd", RANGE("1999-01-01", "MAXVALUE"), "1999-01-01", NULL},
        {SQL_TYPE_INTEGER, "yyyyMMdd", RANGE("19920101", "19930000"), "1992-01-01", NULL},
        {SQL_TYPE_INTEGER, "yyyyMMdd", RANGE("1992-01-01", "1993-01-01"), NULL, NULL},
        {SQL_TYPE_STRING, "yyyyMM", "(('199602'), ('199512'))", "1995-12-01", "1996-03-01"},
        {SQL_TYPE_STRING, "yyyy", "[[\"1996\"]]", "1996-01-01", "1997-01-01"},
        {SQL_TYPE_STRING, "yyyyMM", "(('199602'), (NULL))", NULL, NULL},
        {SQL_TYPE_STRING, "yyyyMM", "(('199613'))", NULL, NULL},
        {SQL_TYPE_DATE, "yyyy-MM-dd", "", NULL, NULL},
        {SQL_TYPE_DATE, "yyyy-MM-dd", "[types: [DATE]; keys: [", NULL, NULL},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct partition_format partition_format;
        assert_true(partition_format_init(&partition_format, cases[i].type, cases[i].format));
        struct range range = partition_format_read_bounds(&partition_format, cases[i].bounds);
        if (range.start != at(cases[i].start, INT64_MIN) ||
            range.end != at(cases[i].end, INT64_MAX))
            fail_msg("case: %s", cases[i].bounds);
    }
}

static void test_changes_are_dated_by_comparing_inspections(void **state)
{
    struct table_info_partition old[] = {
        {1, 5, "a", 10}, {2, 5, "b", 10}, {3, 5, "c", 10}, {4, 5, "d", 10}};
    struct table_info_partition new[] = {
        {1, 5, "a", 11},  /* untouched, though the clocks were compared anew */
        {2, 6, "b", 150}, /* loaded */
        {5, 2, "c", 160}, /* overwritten */
        {6, 2, "d", 20},  /* swapped for one that was loaded long ago */
    };
    struct table_info before = {
        .began_at = 1, .began_unix = 100, .partitions = old, .partition_count = 4};
    struct table_info after = {.ended_unix = 200, .partitions = new, .partition_count = 4};
    (void)state;

    table_changes_follow(&after, &before);
    assert_int_equal(new[0].changed_at, 10);
    assert_int_equal(new[1].changed_at, 150);
    assert_int_equal(new[2].changed_at, 160);
    assert_int_equal(new[3].changed_at, 200);
    assert_int_equal(after.dropped_at, 0);
    before.began_at = 0; /* it was stored, so the overwrite may have been swapped in later */
    table_changes_follow(&after, &before);
    assert_int_equal(new[1].changed_at, 150);
    assert_int_equal(new[2].changed_at, 200);
    after.partition_count = 3;
    table_changes_follow(&after, &before);
    assert_int_equal(after.dropped_at, 200);
}

#define DAYS(from, to) "[types: [DATE]; keys: [" from "]; ..types: [DATE]; keys: [" to "]; )"
#define INTS(from, to) "[types: [INT]; keys: [" from "]; ..types: [INT]; keys: [" to "]; )"

static void test_a_partition_with_other_bounds_may_have_been_swapped_in(void **state)
{
    static const struct {
        const char *name, *gone, *come;
        int64_t index_id, want;
    } cases[] = {
        {"finer", DAYS("1995-01-01", "1996-01-01"), DAYS("1995-03-01", "1995-04-01"), 0, 200},
        {"the next", DAYS("1995-01-01", "1996-01-01"), DAYS("1996-01-01", "1997-01-01"), 7, 150},
        {"another table", DAYS("1995-01-01", "1996-01-01"), DAYS("1996-01-01", "1997-01-01"), 8,
         200},
        {"newly partitioned", NULL, DAYS("1996-01-01", "1997-01-01"), 0, 200},
        {"numbers", INTS("1", "100"), INTS("20", "30"), 0, 200},
        {"lists", "[[\"a\",\"b\"]]", "[[\"b\"]]", 0, 200},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct table_info_partition old = {1, 2, cases[i].gone, 10},
                                    new = {2, 2, cases[i].come, 150};
        struct table_info before = {
            .began_unix = 100, .index_id = 7, .partitions = &old, .partition_count = 1};
        struct table_info after = {.ended_unix = 200,
                                   .index_id = cases[i].index_id,
                                   .partitions = &new,
                                   .partition_count = 1};
        table_changes_follow(&after, &before);
        if (new.changed_at != cases[i].want)
            fail_msg("case: %s", cases[i].name);
    }
}

/* The memory of a segment that appears now, some time after a catalog that lacked it; or with none.
 */
static struct segment_memory first_look(int64_t created_ago, int64_t unbuilt_ago)
{
    int64_t now = clock_calm_us();
    struct catalog_segment segment = {
        .id = "s", .range = {0, 1}, .created_at = now - created_ago, .built_at = now};
    struct catalog_model model = {.segments = &segment};
    struct check c = {
        .model = &model,
        .input = &(struct check_input){0},
        .state = &(struct freshness_state){.confirmed_at = clock_steady_us() - unbuilt_ago},
        .memory = check_memory_new()};

    if (unbuilt_ago)
        check_succession(&c);
    model.segment_count = 1;
    check_succession(&c);
    struct segment_memory memory =
        *(struct segment_memory *)g_hash_table_lookup(c.memory->segments, "s");
    check_memory_free(c.memory);
    return memory;
}

static void test_a_long_build_is_doubted_only_if_it_was_not_watched(void **state)
{
    (void)state;
    assert_false(first_look(5 * US_PER_HOUR, 0).built_late);
    assert_true(first_look(9 * US_PER_HOUR, 0).built_late);
    assert_false(first_look(9 * US_PER_HOUR, US_PER_MINUTE).built_late);
    assert_true(first_look(9 * US_PER_HOUR, 8 * US_PER_HOUR).built_late);
}

static void test_a_segment_from_the_future_holds_no_later_change(void **state)
{
    int64_t cleared_at = first_look(-US_PER_HOUR, 0).cleared_at;
    (void)state;

    assert_true(cleared_at <= clock_calm_us());
}

static void assert_snapshot_fault(struct catalog_table join, int64_t changed_at, const char *detail)
{
    const struct catalog_table joins[] = {{0}, join};
    const struct check_table tables[] = {
        {0},
        {.source = &(struct source_table){.database = "d", .name = "t"},
         .table_info = &(struct table_info){0}}};
    struct check c = {
        .model =
            &(struct catalog_model){.name = "m",
                                    .project = &(struct catalog_project){.manual_snapshots = true},
                                    .tables = joins,
                                    .table_count = 2},
        .tables = tables,
        .input = &(struct check_input){0},
        .lookups[1].slice.changed_at = changed_at,
        .memory = check_memory_new()};

    check_snapshot(&c, 1, &(struct lookup_memory){0});
    assert_int_equal(c.memory->faults->len, detail != NULL);
    if (detail)
        assert_non_null(
            strstr(g_array_index(c.memory->faults, struct freshness_fault, 0).detail, detail));
    check_memory_free(c.memory);
}

static void test_snapshots_whose_time_proves_nothing(void **state)
{
    int64_t now = clock_calm_us();
    struct catalog_table join = {.has_snapshot = true, .snapshot_at = now + US_PER_DAY};
    (void)state;

    assert_snapshot_fault(join, now - US_PER_HOUR, NULL);
    assert_snapshot_fault(join, now + US_PER_HOUR, "has changed");
    join.snapshot_partitioned = true;
    assert_snapshot_fault(join, now - US_PER_HOUR, "without a partition column");
}

/* Each letter is a column. A capital has another type than a small letter. */
static void make_columns(struct table_info *info, const char *letters, char names[][2])
{
    for (; *letters; letters++, names++) {
        (*names)[0] = *letters;
        info->columns[info->column_count++] = (struct table_info_column){
            .source.name = *names, .declared = g_ascii_isupper(*letters) ? "date" : "int"};
    }
}

static void test_which_columns_may_hold_other_values(void **state)
{
    /* For each column afterwards: c if it may have changed, a if it may have been added anew. */
    static const struct {
        const char *name, *before, *after;
        int jobs;
        bool rewritten;
        const char *want;
    } cases[] = {
        {"nothing", "aXb", "aXb", 0, false, "---"},
        {"a rename", "abX", "acX", 0, false, "-c-"},
        {"a swap", "aXb", "bXa", 0, false, "c-c"},
        {"a new type", "aXb", "aXB", 1, true, "--c"},
        {"a plain add", "aXb", "aXbY", 1, false, "---c"},
        {"an add, or a rename and an add", "aXb", "aXbc", 1, false, "--ac"},
        {"two adds, or a drop and three", "aXb", "aXbYZ", 2, false, "aaacc"},
        {"a plain drop", "aXbY", "aXb", 1, false, "---"},
        {"a drop, or a drop and renames", "aXbcd", "aXbc", 1, false, "--cc"},
        {"two drops, and perhaps a rename", "aXb", "a", 2, false, "c"},
        {"a drop and a rename from afar", "aXb", "Xa", 1, false, "cc"},
        {"a drop and an add", "aXb", "aXb", 2, false, "ccc"},
        {"a new expression", "aXb", "aXb", 1, true, "ccc"},
        {"another table", "aXb", "aXb", 0, true, "ccc"},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct table_info_column old[8], new[8];
        struct table_info before = {.versioned = true, .columns = old, .index_id = 7};
        struct table_info after = {.versioned = true,
                                   .columns = new,
                                   .index_id = 7 + cases[i].rewritten,
                                   .schema_version = cases[i].jobs,
                                   .ended_unix = 200};
        char names[16][2] = {0}, got[9] = "";
        make_columns(&before, cases[i].before, names);
        make_columns(&after, cases[i].after, names + 8);
        table_changes_follow(&after, &before);
        for (size_t k = 0; k < after.column_count; k++)
            got[k] = (char)(new[k].changed_at ? 'c' : new[k].added_at ? 'a' : '-');
        if (strcmp(got, cases[i].want) != 0)
            fail_msg("%s: got %s", cases[i].name, got);
    }
}

static void test_a_swapped_table_is_dated_by_its_load(void **state)
{
    struct table_info_column old = {.source.name = "a", .declared = "int"}, new = old;
    struct table_info before = {.began_at = 1,
                                .began_unix = 100,
                                .versioned = true,
                                .index_id = 7,
                                .columns = &old,
                                .column_count = 1,
                                .partitions = &(struct table_info_partition){1, 2, "", 10},
                                .partition_count = 1};
    struct table_info after = before;
    (void)state;

    after.ended_unix = 200;
    after.index_id = 8;
    after.columns = &new;
    after.partitions = &(struct table_info_partition){2, 2, "", 150};
    table_changes_follow(&after, &before);
    assert_int_equal(new.changed_at, 150);
    after.partitions = before.partitions;
    table_changes_follow(&after, &before);
    assert_int_equal(new.changed_at, 200);
}

/* The scan may have seen a later state than the reading that it was asked for. */
static void test_a_build_or_scan_waits_for_a_later_reading(void **state)
{
    struct table_info table_info = {.versioned = true, .began_at = 100};
    bool read_again = false;
    struct check c = {
        .model = &(struct catalog_model){.name = "m", .table_count = 1},
        .tables = &(struct check_table){&(struct source_table){.database = "d", .name = "t"},
                                        &table_info, false, &read_again},
        .state = &(struct freshness_state){0},
        .memory = check_memory_new()};
    (void)state;

    assert_true(check_was_read_after(&c, BIT(0), 99, (struct place){.range = RANGE_ALL}));
    assert_false(read_again || c.waiting || c.memory->faults->len);
    assert_false(check_was_read_after(&c, BIT(0), 100, (struct place){.range = RANGE_ALL}));
    assert_true(read_again && c.waiting && c.memory->faults->len == 1);
    check_memory_free(c.memory);
}

static void test_costly_scans_are_repeated_less_often(void **state)
{
    (void)state;
    assert_int_equal(scans_pace(1, 100, 600), 100);
    assert_int_equal(scans_pace(20, 100, 600), 200);
    assert_int_equal(scans_pace(100, 100, 600), 300);
    assert_int_equal(scans_pace(1000, 100, 600), 2000);
}

static void test_faults_past_the_limit_become_one_that_covers_them(void **state)
{
    struct check c = {.memory = check_memory_new()};
    (void)state;

    for (int64_t i = CHECK_MAX_FAULTS + 10; i > 0; i--)
        check_fault(&c, (struct place){{i, i + 1}, FRESHNESS_NAMES_PART, 7, false},
                    REASON_RANGE_NOT_BUILT, "not built");
    assert_int_equal(c.memory->faults->len, CHECK_MAX_FAULTS);
    const struct freshness_fault *last =
        &g_array_index(c.memory->faults, struct freshness_fault, CHECK_MAX_FAULTS - 1);
    assert_int_equal(last->range.start, 1);
    assert_int_equal(last->range.end, 12);
    assert_int_equal(last->scope, FRESHNESS_ANY_QUERY);
    assert_int_equal(last[-1].scope, FRESHNESS_NAMES_PART);
    check_memory_free(c.memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bounds_are_spelled_as_kylin_builds_them),
        cmocka_unit_test(test_partition_bounds_are_never_too_narrow),
        cmocka_unit_test(test_changes_are_dated_by_comparing_inspections),
        cmocka_unit_test(test_a_partition_with_other_bounds_may_have_been_swapped_in),
        cmocka_unit_test(test_a_long_build_is_doubted_only_if_it_was_not_watched),
        cmocka_unit_test(test_a_segment_from_the_future_holds_no_later_change),
        cmocka_unit_test(test_snapshots_whose_time_proves_nothing),
        cmocka_unit_test(test_which_columns_may_hold_other_values),
        cmocka_unit_test(test_a_swapped_table_is_dated_by_its_load),
        cmocka_unit_test(test_a_build_or_scan_waits_for_a_later_reading),
        cmocka_unit_test(test_costly_scans_are_repeated_less_often),
        cmocka_unit_test(test_faults_past_the_limit_become_one_that_covers_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

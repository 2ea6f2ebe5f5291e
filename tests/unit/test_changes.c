#include "common/civil.h"
#include "policy/freshness/changes.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/source_support.h"
#include "tests/unit/unit.h"

#include <string.h>

#define YEAR(from, to)                                                                             \
    "[types: [DATE]; keys: [" #from "-01-01]; ..types: [DATE]; keys: [" #to "-01-01]; )"
#define Y2020 YEAR(2020, 2021)
#define Y2021 YEAR(2021, 2022)
#define Y2022 YEAR(2022, 2023)

enum {
    MAX_PARTITIONS = 4
};

/* The first two years are built. */
static const struct source_partition checked[] = {{1, 5, Y2020}, {2, 5, Y2021}, {3, 5, Y2022}};

struct row {
    const char *name;
    struct source_partition now[MAX_PARTITIONS];
    const char *from, *to; /* the query's range; NULL for no bound */
    bool spared;
    enum freshness_mode mode;
    bool null;
    size_t table;
    const char *key; /* of StarRocks' partitions; by default the model's column */
    uint64_t schema;
};

static int64_t bound(const char *date, int64_t none)
{
    int64_t time = none;

    assert_true(!date || civil_parse(date, strlen(date), &time, NULL));
    return time;
}

static bool is_spared(const struct source_model *mirror, const struct row *row)
{
    const char *key = row->key ? row->key : "day";
    struct source_table table = *mirror->tables[row->table];
    const struct source_table *tables[] = {&table, &table};
    struct source_model model = *mirror;
    struct source_version now = {
        .versioned = true, .schema = row->schema, .partition_key = key, .partitions = row->now};
    struct freshness_need need = {
        .range = range_set_of(bound(row->from, INT64_MIN), bound(row->to, INT64_MAX)),
        .joined = 3,
        .mode = row->mode};
    struct verdict verdict = {0};

    model.tables = tables;
    table.version = (struct source_version){.versioned = true,
                                            .partition_key = key,
                                            .partitions = checked,
                                            .partition_count = COUNT_OF(checked)};
    need.range.null = row->null;
    while (now.partition_count < MAX_PARTITIONS && row->now[now.partition_count].id)
        now.partition_count++;
    bool spared = changes_spare(&model, &need, row->table, &now, &verdict);
    assert_int_equal(verdict.reason, spared ? REASON_COVERED : REASON_SOURCE_CHANGED);
    return spared;
}

#define SAME                                                                                       \
    {                                                                                              \
        {1, 5, Y2020}, {2, 5, Y2021},                                                              \
        {                                                                                          \
            3, 5, Y2022                                                                            \
        }                                                                                          \
    }
#define LOADED_2020                                                                                \
    {                                                                                              \
        {1, 6, Y2020}, {2, 5, Y2021},                                                              \
        {                                                                                          \
            3, 5, Y2022                                                                            \
        }                                                                                          \
    }
#define LOADED_2022                                                                                \
    {                                                                                              \
        {1, 5, Y2020}, {2, 5, Y2021},                                                              \
        {                                                                                          \
            3, 6, Y2022                                                                            \
        }                                                                                          \
    }
#define ADDED(bounds)                                                                              \
    {                                                                                              \
        {1, 5, Y2020}, {2, 5, Y2021}, {3, 5, Y2022},                                               \
        {                                                                                          \
            4, 2, bounds                                                                           \
        }                                                                                          \
    }

static void test_a_change_counts_where_the_query_can_touch_it(void **state)
{
    static const struct row rows[] = {
        {"nothing changed", SAME, .spared = true},
        {"a load in the range", LOADED_2020, "2020-12-31", .spared = false},
        {"a load before it", LOADED_2020, "2021-01-01", .spared = true},
        {"a load after it", LOADED_2022, NULL, "2022-01-01", .spared = true},
        {"a load in an unbuilt range", LOADED_2022, NULL, "2022-01-02", .spared = false},
        {"a dropped partition", {{1, 5, Y2020}, {3, 5, Y2022}}, "2021-06-01", .spared = false},
        {"another one dropped", {{1, 5, Y2020}, {3, 5, Y2022}}, "2022-01-01", .spared = true},
        {"all dropped", {{0}}, "2022-01-01", .spared = false},
        {"a swap", {{2, 5, Y2021}, {3, 5, Y2022}, {9, 5, Y2020}}, .spared = false},
        {"a new partition", ADDED(YEAR(2023, 2024)), .spared = false},
        {"a new one elsewhere", ADDED(YEAR(2023, 2024)), NULL, "2023-01-01", .spared = true},
        {"bounds that cannot be read", ADDED("?"), "2020-01-01", "2020-01-02", .spared = false},
        {"NULL in the lowest", LOADED_2020, "2021-01-01", .null = true, .spared = false},
        {"NULL in a new lowest", ADDED(YEAR(1900, 1901)), "2021-01-01", .null = true},
        {"no NULL in others", LOADED_2022, NULL, "2022-01-01", .null = true, .spared = true},
        {"partitions by another column", LOADED_2020, "2021-01-01", .key = "shop"},
        {"any change to a lookup", LOADED_2020, "2021-01-01", .table = 1, .spared = false},
        {"other columns", SAME, .schema = 1, .spared = false},
        {"tolerated where built", LOADED_2020, .mode = FRESHNESS_TOLERATE, .spared = true},
        {"but not where unbuilt", LOADED_2022, .mode = FRESHNESS_TOLERATE, .spared = false},
        {"nor in a lookup", LOADED_2020, .mode = FRESHNESS_TOLERATE, .table = 1},
    };
    struct catalog *catalog = support_catalog(
        "{'tables': {'SSB.SALES': 'day date, shop integer', 'SSB.SHOP': 'id integer'},"
        " 'models': [{'name': 'sales', 'fact': 'SSB.SALES', 'joins': [{'table': 'SSB.SHOP',"
        " 'alias': 'S', 'on': {'SALES.SHOP': 'S.ID'}}], 'partition': ['SALES.DAY', 'yyyy-MM-dd'],"
        " 'segments': [{'start': '2020-01-01', 'end': '2021-01-01'},"
        " {'start': '2021-01-01', 'end': '2022-01-01'}]}]}");
    struct sources *sources = source_support_mirror(catalog);
    (void)state;

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (is_spared(sources_model_at(sources, 0), &rows[i]) != rows[i].spared)
            fail_msg("case: %s", rows[i].name);
    sources_unref(sources);
    catalog_unref(catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_change_counts_where_the_query_can_touch_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

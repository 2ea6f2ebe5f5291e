#include "common/civil.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <string.h>

#define TABLES                                                                                     \
    "'tables': {'D.F': 'day date, at timestamp, txt varchar(10), num integer, shop integer, "      \
    "price decimal(10,2)', 'D.SHOP': 'id integer, city integer', 'D.CITY': 'id integer, name "     \
    "string'}"

/* One model on D.F. The arguments are more keys for the catalog and for the model. */
static struct catalog *one_model(const char *outer, const char *inner)
{
    char *text = g_strdup_printf("{%s" TABLES ", 'models': [{%s, 'name': 'm', 'fact': 'D.F'}]}",
                                 outer, inner);
    struct catalog *cat = support_catalog(text);
    g_free(text);
    return cat;
}

static const struct catalog_model *usable(const struct catalog *cat)
{
    const struct catalog_model *model = catalog_model_at(cat, 0);
    if (model->problem)
        fail_msg("set aside: %s", model->problem);
    return model;
}

static int alias(const struct catalog_model *model, const char *name)
{
    for (size_t i = 0; i < model->table_count; i++)
        if (strcmp(model->tables[i].alias, name) == 0)
            return (int)i;
    fail_msg("no table %s", name);
    return -1;
}

static enum catalog_function function_of(const struct catalog_model *model, const char *name)
{
    for (size_t i = 0; i < model->measure_count; i++)
        if (strcmp(model->measures[i].name, name) == 0)
            return model->measures[i].function;
    fail_msg("no measure %s", name);
    return CATALOG_OTHER;
}

static void test_tables_come_parent_first(void **state)
{
    (void)state;
    struct catalog *cat = one_model(
        "'snapshots': ['D.CITY'],",
        "'joins': [{'table': 'D.CITY', 'alias': 'c', 'type': 'left', 'on': {'SHOP.CITY': 'C.ID'},"
        "           'flattenable': 'normalized', 'relation': 'MANY_TO_MANY', 'non_equi': true},"
        "          {'table': 'd.shop', 'on': {'D.F.SHOP': 'shop.id'}}]");
    const struct catalog_model *m = usable(cat);
    const struct catalog_table *shop = &m->tables[1], *city = &m->tables[2];

    assert_int_equal(m->table_count, 3);
    assert_string_equal(shop->alias, "SHOP");
    assert_true(shop->parent == 0 && !shop->left && shop->flattened && !shop->to_many);
    assert_false(shop->has_snapshot || shop->non_equi);
    assert_int_equal(shop->keys[0].foreign, catalog_find_column(m, 0, "shop"));
    assert_string_equal(city->alias, "C");
    assert_true(city->parent == 1 && city->left && !city->flattened && city->to_many);
    assert_true(city->has_snapshot && city->non_equi);
    assert_int_equal(city->keys[0].primary, catalog_find_column(m, 2, "ID"));
    assert_int_equal(catalog_find_column(m, 2, "city"), -1);
    catalog_unref(cat);
}

static void test_indexes_and_where_they_are_built(void **state)
{
    (void)state;
    struct catalog *cat = one_model(
        "",
        "'measures': {'N': 'COUNT(1) bigint', 'S': 'SUM(F.PRICE) decimal', 'K': 'SUM(2) bigint'},"
        "'indexes': {'20000000001': 'F.PRICE F.DAY', '10001': 'F.SHOP S F.DAY N F.DAY',"
        "            '2': 'F.GONE N', '3': 'F.DAY GONE', '4': 'F.NUM N', '5': 'F.TXT N'},"
        "'partition': ['F.DAY', 'yyyy-MM-dd'],"
        "'parts': {'columns': ['F.SHOP'], 'values': [['1'], ['2']]},"
        "'segments': [{'start': '2021-01-01', 'end': '2022-01-01', 'indexes': [10001, 77],"
        "              'parts': [1], 'rows': 7, 'created': 5, 'status': 'WARNING'},"
        "             {'start': '2021-01-01', 'end': '2022-01-01', 'status': 'NEW'},"
        "             {'start': '2020-01-01', 'end': '2021-01-01'}],"
        "'rest': {'all_named_columns': [{'column': 'F.NUM', 'status': 'TOMB'},"
        "         {'column': 'F.TXT'}, {'column': 'F.TXT', 'status': 'TOMB'}]}");
    const struct catalog_model *m = usable(cat);
    const struct catalog_index *sums = &m->indexes[1], *detail = &m->indexes[2];

    assert_int_equal(m->index_count, 3);
    assert_true(m->indexes[0].id == 5 && sums->id == 10001 && !sums->detail && detail->detail);
    assert_int_equal(sums->dimension_count, 2);
    assert_memory_equal(sums->dimensions, ((int[]){0, 4}), 2 * sizeof(int));
    assert_int_equal(sums->measure_count, 2);
    assert_memory_equal(sums->measures, ((int[]){0, 1}), 2 * sizeof(int));
    assert_int_equal(function_of(m, "K"), CATALOG_OTHER);
    assert_true(m->measures[1].type.precision == 19 && m->measures[1].type.scale == 4);

    assert_int_equal(m->segment_count, 2);
    assert_string_equal(m->segments[0].id, "s2");
    assert_true(sums->built[0] && sums->built[1] && detail->built[0] && !detail->built[1]);
    assert_true(m->segments[0].source_rows == -1 && m->segments[1].source_rows == 7);
    assert_int_equal(m->segments[1].created_at, 5000);
    assert_string_equal(m->parts[1].values[0], "2");
    assert_true(m->segments[0].has_part[0] && !m->segments[1].has_part[0] &&
                m->segments[1].has_part[1]);
    catalog_unref(cat);
}

static void test_bounds_become_partition_values(void **state)
{
    /* 1579046400000 is 2020-01-15 00:00 UTC. A NULL result means that the model is set aside. */
    static const struct {
        const char *zone, *column, *format;
        long long millis;
        const char *want;
    } cases[] = {
        {"UTC", "DAY", "yyyy-MM-dd", 1579046400000, "2020-01-15 00:00:00"},
        {"GMT+8", "DAY", "yyyy-MM-dd", 1579017600000, "2020-01-15 00:00:00"},
        {"America/New_York", "DAY", "yyyyMMdd", 1579046400000, "2020-01-14 00:00:00"},
        {"GMT+8", "DAY", "yyyy-MM-dd HH:mm:ss", 1579046400000, "2020-01-15 00:00:00"},
        {"UTC", "DAY", "yyyy-MM-dd", -1, "1969-12-31 00:00:00"},
        {"UTC", "DAY", "yyyy-MM", 1577836800000, "2020-01-01 00:00:00"},
        {"UTC", "DAY", "yyyy-MM", 1579046400000, NULL},
        {"UTC", "TXT", "yyyy-MM", 1579046400000, "2020-01-01 00:00:00"},
        {"UTC", "NUM", "yyyyMM", 1579046400000, "2020-01-01 00:00:00"},
        {"UTC", "NUM", "yyyy-MM-dd", 1579046400000, NULL},
        {"UTC", "NUM", "TIMESTAMP SECOND", 1579046400000, NULL},
        {"UTC", "TXT", "dd/MM/yyyy", 1579046400000, NULL},
        {"GMT+8", "AT", "yyyy-MM-dd HH:mm:ss", 1579046400500, "2020-01-15 08:00:00"},
        {"UTC", "AT", "yyyy-MM-dd HH:mm:ss.SSS", 1579046400500, "2020-01-15 00:00:00.500000"},
        {"UTC", "AT", "yyyy-MM-dd", 1579046400000, "2020-01-15 00:00:00"},
        {"GMT+8", "AT", "yyyy-MM-dd", 1579046400000, NULL},
        {"UTC", "AT", "yyyyMMdd", 1579046400000, NULL},
        {"UTC", "DAY", "yyyy-MM-dd", -9000000000000000000, NULL},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char outer[64], inner[256], text[CIVIL_TEXT_SIZE];
        g_snprintf(outer, sizeof outer, "'zone': '%s',", cases[i].zone);
        g_snprintf(
            inner, sizeof inner,
            "'partition': ['F.%s', '%s'], 'segments': [{'start': %lld, 'end': '2021-01-01'}]",
            cases[i].column, cases[i].format, cases[i].millis);
        struct catalog *cat = one_model(outer, inner);
        const struct catalog_model *m = catalog_model_at(cat, 0);
        const char *got = m->problem ? NULL : civil_format(m->segments[0].range.start, true, text);
        if (g_strcmp0(got, cases[i].want) != 0)
            fail_msg("case %zu: %s", i, got ? got : m->problem);
        catalog_unref(cat);
    }
}

static void test_unusable_models_say_why(void **state)
{
    static const struct {
        const char *outer, *inner, *want;
    } cases[] = {
        {"", "'rest': {'status': 'OFFLINE'}", "offline"},
        {"", "'rest': {'model_broken': true}", "broken"},
        {"", "'rest': {'status': 7}", "unknown status"},
        {"", "'rest': {'model_type': 'HYBRID'}", "streaming or hybrid"},
        {"", "'rest': {'storage_type': 3}", "Delta"},
        {"", "'rest': {'storage_type': 4}", "Iceberg"},
        {"", "'rest': {'storage_type': 2}", "unknown storage (type 2)"},
        {"", "'rest': {'join_tables': null}", "does not list its joins"},
        {"", "'rest': {'filter_condition': 1}", "filter is not text"},
        {"'overrides': {'kylin.query.max-result-rows': '9'},", "'rest': {}", "max-result-rows"},
        {"", "'joins': [{'table': 'D.NONE', 'on': {'F.SHOP': 'NONE.ID'}}]", "no columns"},
        {"", "'joins': [{'table': 'D.SHOP', 'on': {'SHOP.ID': 'SHOP.ID'}}]", "no chain"},
        {"", "'joins': [{'table': 'D.SHOP', 'on': {'F.X': 'SHOP.ID'}}]", "unknown column"},
        {"", "'joins': [{'table': 'D.SHOP', 'on': {'F.SHOP': 'F.NUM'}}]", "more than two"},
        {"", "'joins': [{'table': 'D.SHOP', 'alias': 'F', 'on': {'F.SHOP': 'F.ID'}}]", "alias F"},
        {"", "'joins': [{'table': 'D.SHOP', 'type': 'FULL', 'on': {'F.SHOP': 'SHOP.ID'}}]", "FULL"},
        {"", "'measures': {'S': 'SUM(F.X) bigint'}", "unknown column F.X"},
        {"", "'segments': [{}, {}]", "overlap"},
        {"", "'segments': [{'status': 'ODD'}]", "ODD"},
        {"", "'segments': [{'start': 5, 'end': 9}]", "no partition column"},
        {"", "'partition': ['F.X', 'yyyy-MM-dd']", "F.X"},
        {"", "'parts': {'columns': ['F.SHOP'], 'values': [['1', '2']]}", "one value for each"},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct catalog *cat = one_model(cases[i].outer, cases[i].inner);
        const struct catalog_model *m = catalog_model_at(cat, 0);
        if (!m->problem || !strstr(m->problem, cases[i].want))
            fail_msg("%s: %s", cases[i].inner, m->problem ? m->problem : "usable");
        assert_string_equal(m->tables[0].name, "F");
        assert_string_equal(m->name, "m");
        catalog_unref(cat);
    }
}

static void test_project_overrides_and_filter(void **state)
{
    (void)state;
    struct catalog *plain = one_model("", "'filter': ' '");
    struct catalog *odd =
        one_model("'overrides': {'kylin.query.replace-count-column-with-count-star': 'TRUE',"
                  "'kylin.query.index-match-rules': 'a,use-vacant-indexes',"
                  "'kylin.query.heterogeneous-segment-enabled': 'no'},",
                  "'filter': 'F.TXT = `a`'");
    const struct catalog_project *p = usable(plain)->project, *q = usable(odd)->project;

    assert_true(!p->count_column_as_star && !p->vacant_indexes && p->prunes_segments);
    assert_true(q->count_column_as_star && q->vacant_indexes && !q->prunes_segments);
    assert_null(usable(plain)->filter);
    assert_string_equal(usable(odd)->filter, "F.TXT = 'a'");
    catalog_unref(plain);
    catalog_unref(odd);
}

static void test_a_model_outlives_its_first_catalog(void **state)
{
    (void)state;
    struct catalog *first = one_model("", "'rest': {}");
    const struct catalog_model *model = usable(first);
    struct catalog *second = catalog_new(&model, 1);
    catalog_unref(first);
    assert_string_equal(usable(second)->uuid, "uuid-m");
    catalog_unref(second);
}

static void test_snowflake_sample(void **state)
{
    (void)state;
    struct catalog *cat = support_snowflake();
    if (!cat)
        skip();
    const struct catalog_model *m = usable(cat);
    size_t built = 0, computed = 0;

    assert_int_equal(m->table_count, 10);
    for (int t = 1; t < 10; t++)
        assert_true(m->tables[t].left && m->tables[t].parent < t);
    assert_int_equal(m->tables[alias(m, "BUYER_COUNTRY")].parent, alias(m, "BUYER_ACCOUNT"));
    assert_int_equal(m->tables[alias(m, "TEST_CATEGORY_GROUPINGS")].key_count, 2);
    assert_int_equal(m->partition_column, catalog_find_column(m, 0, "CAL_DT"));
    assert_true(m->segments[0].range.start == INT64_MIN && m->segments[0].range.end == INT64_MAX);
    assert_int_equal(m->measure_count, 17);
    assert_int_equal(function_of(m, "TRANS_CNT"), CATALOG_COUNT_ALL);
    assert_int_equal(function_of(m, "COUNT_PRICE"), CATALOG_COUNT);
    assert_int_equal(function_of(m, "SELLER_HLL"), CATALOG_DISTINCT_APPROX);
    assert_int_equal(function_of(m, "TEST_COUNT_DISTINCT_BITMAP"), CATALOG_DISTINCT_EXACT);
    assert_int_equal(function_of(m, "TOP_SELLER"), CATALOG_TOP_N);
    assert_int_equal(function_of(m, "GVM_PERCENTILE"), CATALOG_PERCENTILE);
    assert_int_equal(function_of(m, "COLLECT_SET_CAL_DT"), CATALOG_OTHER);
    for (size_t i = 0; i < m->index_count; i++)
        built += m->indexes[i].built[0];
    for (size_t i = 0; i < m->column_count; i++)
        computed += m->columns[i].expression != NULL;
    assert_true(m->index_count == 10 && built == 8 && computed == 11);
    catalog_unref(cat);
}

static json_t *list_of(const json_t *reply)
{
    return json_object_get(json_object_get(reply, "data"), "value");
}

static void test_recorded_replies(void **state)
{
    (void)state;
    json_t *models = support_sample("rest/kylinpy-v4/models.json");
    if (!models)
        skip();
    json_t *projects = support_sample("rest/kylinpy-v4/projects.json");
    json_t *segments = support_sample("rest/docs/segments.json");
    json_t *rangeless = support_sample("rest/kylinpy-v4/segments.json");
    struct zone *zone = zone_open("GMT+8");
    struct catalog_input input = {.project = json_array_get(list_of(projects), 0),
                                  .model = json_array_get(list_of(models), 0),
                                  .segments = list_of(segments),
                                  .zone = zone};
    char text[CIVIL_TEXT_SIZE];

    const struct catalog_model *m = catalog_model_build(&input);
    assert_null(m->problem);
    assert_true(m->table_count == 7 && m->measure_count == 6 && !m->filter);
    assert_int_equal(m->columns[catalog_find_column(m, 0, "PRICE")].type.scale, 4);
    assert_string_equal(civil_format(m->segments[0].range.end, true, text), "2013-01-01 00:00:00");
    assert_int_equal(m->segments[0].source_rows, 2);
    catalog_model_unref(m);

    input.segments = list_of(rangeless);
    m = catalog_model_build(&input);
    assert_string_equal(m->problem, "segment 19920101000000_19940802000000 has no range");
    catalog_model_unref(m);
    zone_free(zone);
    json_decref(json_pack("[oooo]", models, projects, segments, rangeless));
}

static void test_recorded_tables_and_indexes(void **state)
{
    (void)state;
    json_t *listed = support_sample("rest/kylinpy-v4/tables.json"), *table;
    if (!listed)
        skip();
    json_t *indexes = support_sample("rest/docs/indexes.json"), *tables = json_object();
    json_t *model = support_json(
        "{'uuid': 'u', 'alias': 'm1', 'status': 'WARNING', 'fact_table': 'SSB.LINEORDER',"
        " 'join_tables': [], 'all_measures': [{'name': 'COUNT_ALL', 'function': {"
        "  'expression': 'COUNT', 'parameters': [{'type': 'constant', 'value': '1'}]}}]}");
    size_t i;
    json_array_foreach (list_of(listed), i, table)
        assert_true(catalog_tables_add(tables, table));

    struct zone *zone = zone_open("UTC");
    const struct catalog_model *m = catalog_model_build(&(struct catalog_input){
        .zone = zone,
        .tables = tables,
        .model = model,
        .indexes = json_object_get(json_object_get(indexes, "data"), "indexes")});
    assert_null(m->problem);
    assert_true(m->index_count == 2 && m->indexes[1].id == 10001);
    assert_string_equal(m->columns[m->indexes[1].dimensions[0]].name, "LO_ORDERKEY");
    assert_int_equal(m->indexes[1].measure_count, 1);
    catalog_model_unref(m);
    zone_free(zone);
    json_decref(json_pack("[oooo]", listed, indexes, tables, model));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tables_come_parent_first),
        cmocka_unit_test(test_indexes_and_where_they_are_built),
        cmocka_unit_test(test_bounds_become_partition_values),
        cmocka_unit_test(test_unusable_models_say_why),
        cmocka_unit_test(test_project_overrides_and_filter),
        cmocka_unit_test(test_a_model_outlives_its_first_catalog),
        cmocka_unit_test(test_snowflake_sample),
        cmocka_unit_test(test_recorded_replies),
        cmocka_unit_test(test_recorded_tables_and_indexes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

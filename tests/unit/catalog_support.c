#include "tests/unit/catalog_support.h"

#include "common/civil.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SAMPLES "../shared/kylin-samples/"

json_t *support_json(const char *text)
{
    json_error_t error;
    char *copy = g_strdelimit(g_strdelimit(g_strdup(text), "'", '"'), "`", '\'');
    json_t *json = json_loads(copy, JSON_REJECT_DUPLICATES, &error);
    g_free(copy);
    if (!json)
        fail_msg("bad JSON at byte %d: %s", error.position, error.text);
    return json;
}

static const char *text_at(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : otherwise;
}

static const char *text_in(const json_t *array, size_t i)
{
    return json_string_value(json_array_get(array, i));
}

static void append(json_t *array, json_t *value)
{
    assert_int_equal(json_array_append_new(array, value), 0);
}

static json_t *rest_table(const char *identity, const char *columns)
{
    json_t *list = json_array();
    char **name = g_strsplit(identity, ".", 2), **items = g_strsplit(columns, ", ", -1);
    for (char **item = items; *item; item++) {
        size_t len = strcspn(*item, " ");
        append(list, json_pack("{ss%ss}", "name", *item, len, "datatype", *item + len + 1));
    }
    json_t *table = json_pack("{ssssso}", "database", name[0], "name", name[1], "columns", list);
    g_strfreev(name);
    g_strfreev(items);
    return table;
}

static json_t *rest_join(json_t *join)
{
    json_t *foreign = json_array(), *primary = json_array(), *value;
    const char *key;
    json_object_foreach (json_object_get(join, "on"), key, value) {
        append(foreign, json_string(key));
        append(primary, json_incref(value));
    }
    return json_pack("{sssssssss{sssososo}}", "table", text_at(join, "table", ""), "alias",
                     text_at(join, "alias", ""), "flattenable", text_at(join, "flattenable", ""),
                     "join_relation_type", text_at(join, "relation", "MANY_TO_ONE"), "join", "type",
                     text_at(join, "type", "INNER"), "foreign_key", foreign, "primary_key", primary,
                     "non_equi_join_condition",
                     json_is_true(json_object_get(join, "non_equi")) ? json_object() : json_null());
}

static json_t *rest_measure(const char *name, const char *call)
{
    const char *open = strchr(call, '('), *close = strstr(call, ") ");
    if (!open || !close) {
        fail_msg("measure %s is not FUNCTION(arguments) type", name);
        return NULL;
    }
    json_t *parameters = json_array();
    char *inside = g_strndup(open + 1, (size_t)(close - open - 1));
    char **items = g_strsplit(inside, ",", -1);
    for (char **item = items; *item; item++)
        append(parameters, json_pack("{ssss}", "type", strchr(*item, '.') ? "column" : "constant",
                                     "value", *item + strspn(*item, " ")));
    g_strfreev(items);
    g_free(inside);
    return json_pack("{sss{ss%soss}}", "name", name, "function", "expression", call,
                     (size_t)(open - call), "parameters", parameters, "returntype", close + 2);
}

static json_t *rest_model(json_t *spec)
{
    json_t *joins = json_array(), *computed = json_array(), *measures = json_array();
    json_t *parts = json_array(), *value;
    json_t *partition = json_object_get(spec, "partition"), *multi = json_object_get(spec, "parts");
    const char *key, *name = text_at(spec, "name", "");
    size_t i;

    json_array_foreach (json_object_get(spec, "joins"), i, value)
        append(joins, rest_join(value));
    json_object_foreach (json_object_get(spec, "computed"), key, value) {
        size_t len = strcspn(key, ".");
        append(computed,
               json_pack("{ss%ssssss}", "tableAlias", key, len, "columnName", key + len + 1,
                         "expression", text_in(value, 0), "datatype", text_in(value, 1)));
    }
    json_object_foreach (json_object_get(spec, "measures"), key, value)
        append(measures, rest_measure(key, json_string_value(value)));
    json_array_foreach (json_object_get(multi, "values"), i, value)
        append(parts, json_pack("{sisO}", "id", (int)i, "values", value));

    json_t *model = json_pack(
        "{ss+ssssssss?sososos{ss?ss?}s{sO?so}}", "uuid", "uuid-", name, "alias", name, "status",
        "ONLINE", "fact_table", text_at(spec, "fact", ""), "filter_condition",
        text_at(spec, "filter", NULL), "join_tables", joins, "computed_columns", computed,
        "all_measures", measures, "partition_desc", "partition_date_column", text_in(partition, 0),
        "partition_date_format", text_in(partition, 1), "multi_partition_desc", "columns",
        json_object_get(multi, "columns"), "partitions", parts);
    json_object_update(model, json_object_get(spec, "rest"));
    return model;
}

static json_t *rest_index(const char *id, const char *keys)
{
    json_t *order = json_array();
    char **items = g_strsplit(keys, " ", -1);
    for (char **item = items; *item; item++)
        append(order, json_pack("{ssss}", "key", *item, "value",
                                strchr(*item, '.') ? "column" : "measure"));
    g_strfreev(items);
    return json_pack("{sIsIso}", "id", strtoll(id, NULL, 10), "data_size",
                     (json_int_t)json_array_size(order) * 1000, "col_order", order);
}

static json_int_t millis(const json_t *bound, const struct zone *zone, json_int_t otherwise)
{
    int64_t civil = 0, time = 0;
    if (!json_is_string(bound))
        return bound ? json_integer_value(bound) : otherwise;
    assert_true(civil_parse(json_string_value(bound), json_string_length(bound), &civil, NULL));
    assert_true(zone_to_unix(zone, civil, &time));
    return time / US_PER_MS;
}

static json_t *rest_parts(json_t *spec, size_t all_parts)
{
    json_t *parts = json_array(), *chosen = json_object_get(spec, "parts");
    for (size_t i = 0; i < (chosen ? json_array_size(chosen) : all_parts); i++)
        append(parts,
               json_pack("{sIss}", "id",
                         chosen ? json_integer_value(json_array_get(chosen, i)) : (json_int_t)i,
                         "status", "ONLINE"));
    return parts;
}

static json_t *rest_segment(json_t *spec, const char *id, const struct zone *zone)
{
    return json_pack("{sssssssO?sO?sO?s{sIsI}}", "id", id, "name", id, "status",
                     text_at(spec, "status", "READY"), "source_count",
                     json_object_get(spec, "rows"), "create_time_utc",
                     json_object_get(spec, "created"), "last_build_time",
                     json_object_get(spec, "built"), "segRange", "date_range_start",
                     millis(json_object_get(spec, "start"), zone, 0), "date_range_end",
                     millis(json_object_get(spec, "end"), zone, INT64_MAX));
}

static const struct catalog_model *build(struct catalog_input input, json_t *spec)
{
    json_t *indexes = json_array(), *all = json_array(), *segments = json_array();
    json_t *built = json_object(), *built_parts = json_object(), *model = rest_model(spec), *value;
    size_t parts = json_array_size(json_object_get(json_object_get(spec, "parts"), "values")), i;
    const char *key;

    json_object_foreach (json_object_get(spec, "indexes"), key, value) {
        append(indexes, rest_index(key, json_string_value(value)));
        append(all, json_integer(strtoll(key, NULL, 10)));
    }
    if (!json_object_get(spec, "segments"))
        json_object_set_new(spec, "segments", json_pack("[{}]"));
    json_array_foreach (json_object_get(spec, "segments"), i, value) {
        char name[32];
        g_snprintf(name, sizeof name, "s%zu", i);
        const char *id = text_at(value, "id", name);
        json_t *chosen = json_object_get(value, "indexes");
        append(segments, rest_segment(value, id, input.zone));
        json_object_set_new(built_parts, id, rest_parts(value, parts));
        json_object_set(built, id, chosen ? chosen : all);
    }
    input.model = model;
    input.indexes = indexes;
    input.segments = segments;
    input.built = built;
    input.parts = built_parts;
    const struct catalog_model *result = catalog_model_build(&input);
    assert_non_null(result);
    json_decref(json_pack("[oooooo]", indexes, all, segments, built, built_parts, model));
    return result;
}

struct catalog *support_catalog(const char *text)
{
    json_t *spec = support_json(text), *tables = json_object(), *value;
    json_t *project = json_pack("{sssO?}", "name", text_at(spec, "project", "ssb"),
                                "override_kylin_properties", json_object_get(spec, "overrides"));
    struct zone *zone = zone_open(text_at(spec, "zone", "UTC"));
    GPtrArray *models = g_ptr_array_new();
    const char *key;
    size_t i;

    assert_non_null(zone);
    json_object_foreach (json_object_get(spec, "tables"), key, value) {
        json_t *table = rest_table(key, json_string_value(value));
        assert_true(catalog_tables_add(tables, table));
        json_decref(table);
    }
    json_array_foreach (json_object_get(spec, "snapshots"), i, value)
        assert_int_equal(json_object_set(json_object_get(tables, json_string_value(value)),
                                         "last_snapshot_path", value),
                         0);
    struct catalog_input input = {.project = project, .tables = tables, .zone = zone};
    json_array_foreach (json_object_get(spec, "models"), i, value)
        g_ptr_array_add(models, (void *)build(input, value));

    struct catalog *cat =
        catalog_new((const struct catalog_model *const *)models->pdata, models->len);
    for (i = 0; i < models->len; i++)
        catalog_model_unref(models->pdata[i]);
    g_ptr_array_free(models, true);
    zone_free(zone);
    json_decref(json_pack("[ooo]", spec, tables, project));
    return cat;
}

static bool have_samples(void)
{
    if (access(SAMPLES, R_OK) == 0)
        return true;
    print_message("skipped: there are no Kylin samples in " SAMPLES "\n");
    return false;
}

static json_t *load(const char *path)
{
    json_error_t error;
    json_t *json = json_load_file(path, 0, &error);
    if (!json)
        fail_msg("%s: %s", path, error.text);
    return json;
}

json_t *support_sample(const char *path)
{
    char full[256];
    g_snprintf(full, sizeof full, SAMPLES "%s", path);
    return have_samples() ? load(full) : NULL;
}

/* Every stored object of one kind. */
static json_t *stored(const char *kind)
{
    char pattern[256];
    glob_t found;
    json_t *list = json_array();

    g_snprintf(pattern, sizeof pattern, SAMPLES "stored/snowflake/%s/*.json", kind);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        append(list, load(found.gl_pathv[i]));
    globfree(&found);
    return list;
}

/* Stored layouts give their columns and measures by id; REST gives them by name. */
static json_t *rest_layout(const json_t *model, const json_t *layout)
{
    json_t *order = json_array(), *id, *entry;
    size_t i, j;

    json_array_foreach (json_object_get(layout, "col_order"), i, id) {
        bool measure = json_integer_value(id) >= 100000;
        json_array_foreach (json_object_get(model, measure ? "all_measures" : "all_named_columns"),
                            j, entry)
            if (json_equal(json_object_get(entry, "id"), id))
                append(order, json_pack("{sOss}", "key",
                                        json_object_get(entry, measure ? "name" : "column"),
                                        "value", measure ? "measure" : "column"));
    }
    return json_pack("{sOso}", "id", json_object_get(layout, "id"), "col_order", order);
}

struct catalog *support_snowflake(void)
{
    if (!have_samples())
        return NULL;
    json_t *models = stored("MODEL"), *plans = stored("INDEX_PLAN"), *layouts = stored("LAYOUT");
    json_t *segments = stored("SEGMENT"), *listed = stored("TABLE_INFO"), *tables = json_object();
    json_t *model = json_array_get(models, 0), *segment = json_array_get(segments, 0);
    json_t *indexes = json_array(), *ids = json_array(), *entry, *layout;
    const char *key;
    size_t i, j;

    json_object_set_new(model, "status", json_string("ONLINE"));
    json_object_set_new(model, "computed_columns", stored("COMPUTE_COLUMN"));
    json_object_set(segment, "id", json_object_get(segment, "uuid"));
    json_array_foreach (listed, i, entry)
        assert_true(catalog_tables_add(tables, entry));
    json_object_foreach (json_object_get(segment, "snapshots"), key, entry)
        json_object_set(json_object_get(tables, key), "last_snapshot_path", entry);
    json_array_foreach (json_object_get(json_array_get(plans, 0), "indexes"), i, entry)
        json_array_foreach (json_object_get(entry, "layouts"), j, layout)
            append(indexes, rest_layout(model, layout));
    json_array_foreach (json_object_get(json_array_get(layouts, 0), "layout_instances"), i, entry) {
        json_array_append(ids, json_object_get(entry, "layout_id"));
        json_array_foreach (indexes, j, layout)
            if (json_equal(json_object_get(layout, "id"), json_object_get(entry, "layout_id")))
                json_object_set(layout, "data_size", json_object_get(entry, "byte_size"));
    }

    json_t *built = json_pack("{so}", text_at(segment, "id", ""), ids);
    json_t *project = json_pack("{ss}", "name", "default");
    struct zone *zone = zone_open("UTC");
    const struct catalog_model *result = catalog_model_build(&(struct catalog_input){
        project, tables, model, indexes, segments, built, NULL, zone, NULL});
    assert_non_null(result);
    struct catalog *cat = catalog_new(&result, 1);
    catalog_model_unref(result);
    zone_free(zone);
    json_decref(json_pack("[ooooooooo]", models, plans, layouts, segments, listed, tables, indexes,
                          built, project));
    return cat;
}

/* Kylin's metadata for one model, as one JSON object. What is not set aside is planned against. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/plan_support.h"
#include "tests/unit/source_support.h"

static void plan_against(const struct catalog_model *model)
{
    static const char *const queries[] = {
        "SELECT kind, SUM(price * 2), COUNT(DISTINCT shop) FROM sales GROUP BY 1",
        "SELECT city, AVG(price) FROM sales LEFT JOIN shop ON shop = id GROUP BY 1",
        "SELECT day, price FROM sales WHERE day > '2020-06-01'",
    };
    struct catalog *catalog = catalog_new(&model, 1);
    struct sources *sources = source_support_mirror(catalog);
    struct session_state session = support_session("s");

    for (size_t i = 0; i < COUNT_OF(queries); i++)
        plan_free(support_plan(sources, &session, queries[i]));
    sources_unref(sources);
    catalog_unref(catalog);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *all = json_loadb((const char *)data, size, 0, NULL), *table;
    size_t i;

    if (!all)
        return 0;
    json_t *tables = json_object();
    struct zone *zone = zone_open("Asia/Shanghai");
    json_array_foreach (json_object_get(all, "tables"), i, table)
        catalog_tables_add(tables, table);

    const struct catalog_model *model =
        catalog_model_build(&(struct catalog_input){.project = json_object_get(all, "project"),
                                                    .tables = tables,
                                                    .model = json_object_get(all, "model"),
                                                    .indexes = json_object_get(all, "indexes"),
                                                    .segments = json_object_get(all, "segments"),
                                                    .built = json_object_get(all, "built"),
                                                    .parts = json_object_get(all, "parts"),
                                                    .zone = zone});
    g_assert(model);
    if (!model->problem)
        plan_against(model);
    catalog_model_unref(model);
    zone_free(zone);
    json_decref(tables);
    json_decref(all);
    return 0;
}

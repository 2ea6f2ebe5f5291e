/* Snapshots of the source for unit tests, made without a server. */
#pragma once

#include "policy/catalog/source_builder.h"

#include <glib.h>

/* A table of default_catalog with Kylin's names in lower case, and Kylin's types. */
static inline const struct source_table *
source_support_table(struct sources *sources, const struct catalog_model *model, int table)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    struct source_column *columns = g_new(struct source_column, model->column_count);
    size_t count = 0;

    g_ptr_array_add(names, g_ascii_strdown(model->tables[table].database, -1));
    g_ptr_array_add(names, g_ascii_strdown(model->tables[table].name, -1));
    for (size_t i = 0; i < model->column_count; i++) {
        const struct catalog_column *column = &model->columns[i];
        if (column->table != table || column->expression)
            continue;
        char *name = g_ascii_strdown(column->name, -1);
        g_ptr_array_add(names, name);
        columns[count++] = (struct source_column){name, column->type, true, false};
    }
    const struct source_table *added =
        sources_add_table(sources, &(struct source_table){.catalog = "default_catalog",
                                                          .database = names->pdata[0],
                                                          .name = names->pdata[1],
                                                          .columns = columns,
                                                          .column_count = count});
    g_free(columns);
    g_ptr_array_unref(names);
    return added;
}

/* Adds a model that is fresh at any time but for these faults. Tables that were added before,
 * under the same names, are kept as they are. */
static inline void source_support_add(struct sources *sources, const struct catalog_model *model,
                                      bool allow_approximate, const struct freshness_fault *faults,
                                      size_t fault_count)
{
    const struct source_table *tables[CATALOG_MAX_MODEL_TABLES] = {0};
    struct freshness_state state = {.max_staleness = INT64_MAX,
                                    .lifetime = INT64_MAX,
                                    .faults = faults,
                                    .fault_count = fault_count};

    for (size_t i = 0; i < model->table_count; i++)
        tables[i] = source_support_table(sources, model, (int)i);
    sources_add_model(sources, &(struct source_model){.model = model,
                                                      .problem = model->problem,
                                                      .tables = tables,
                                                      .allow_approximate = allow_approximate,
                                                      .freshness = &state});
}

/* Every model of the catalog, fresh. The caller calls sources_unref(). */
static inline struct sources *source_support_mirror(struct catalog *catalog)
{
    struct sources *sources = sources_new(catalog);

    for (size_t i = 0; i < catalog_model_count(catalog); i++)
        source_support_add(sources, catalog_model_at(catalog, i), false, NULL, 0);
    return sources;
}

#include "router/verify/index_slice.h"

enum {
    MAX_SEGMENTS = 20, /* of a model */
    MAX_INDEXES = 50,  /* for each of them */
};

bool model_is_queryable(const struct source_model *source)
{
    return !source->problem && !source->model->filter && source->model->segment_count &&
           source->model->index_count;
}

/* -1 if the index has none. */
static int dimension_of(const struct source_model *source, const struct catalog_index *index,
                        enum sql_type_id wanted)
{
    for (size_t i = 0; !index->detail && i < index->dimension_count; i++) {
        const struct source_column *found = model_sql_source_column(source, index->dimensions[i]);
        enum sql_type_id type = found ? found->type.id : SQL_TYPE_OTHER;
        if (type != SQL_TYPE_OTHER && (wanted == SQL_TYPE_OTHER || type == wanted))
            return index->dimensions[i];
    }
    return -1;
}

static void add_segment(GArray *slices, const struct source_model *source, enum sql_type_id type,
                        int segment)
{
    const struct catalog_model *model = source->model;

    for (size_t i = 0, added = 0; i < model->index_count && added < MAX_INDEXES; i++) {
        const struct catalog_index *index = &model->indexes[i];
        struct index_slice slice = {source, index, dimension_of(source, index, type), segment};
        if (slice.column < 0 ||
            (segment >= 0 && !(index->built[segment] && model_sql_can_filter(model, index))))
            continue;
        g_array_append_val(slices, slice);
        added++;
    }
}

void index_slices_add(GArray *slices, const struct source_model *source, enum sql_type_id type)
{
    const struct catalog_model *model = source->model;
    size_t segments = model->partition_column < 0 ? 0 : MIN(model->segment_count, MAX_SEGMENTS);

    for (size_t age = 1; age <= segments; age++)
        if (model->segments[model->segment_count - age].source_rows != 0)
            add_segment(slices, source, type, (int)(model->segment_count - age));
    add_segment(slices, source, type, -1);
}

int64_t index_slice_rows(const struct index_slice *slice)
{
    const struct catalog_model *model = slice->source->model;
    int64_t rows = 0;

    for (size_t i = 0; i < model->segment_count; i++) {
        int64_t read = model->segments[i].source_rows;
        if ((slice->segment < 0 || slice->segment == (int)i) &&
            (read < 0 || __builtin_add_overflow(rows, read, &rows)))
            return INT64_MAX;
    }
    return rows;
}

char *index_slice_query(const struct index_slice *slice, const char *items, const char *filter,
                        int limit)
{
    struct model_sql m = model_sql_start(slice->source, false);

    model_sql_add_column(&m, "", slice->column);
    buf_addf(&m.sql, ", COUNT(*)%s", items);
    model_sql_add_from(&m);
    if (slice->segment >= 0) {
        bool *chosen = g_new0(bool, slice->source->model->segment_count);
        chosen[slice->segment] = true;
        model_sql_add_segments(&m, chosen);
        g_free(chosen);
    }
    if (filter)
        buf_addf(&m.sql, " %s (%s)", slice->segment >= 0 ? "AND" : "WHERE", filter);
    buf_addf(&m.sql, " GROUP BY 1 ORDER BY 1 LIMIT %d", limit);
    return model_sql_finish(&m);
}

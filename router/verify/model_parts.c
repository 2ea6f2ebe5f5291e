#include "router/verify/model_parts.h"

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

static void add_segment(GArray *parts, const struct source_model *source, enum sql_type_id type,
                        int segment)
{
    const struct catalog_model *model = source->model;

    for (size_t i = 0, added = 0; i < model->index_count && added < MAX_INDEXES; i++) {
        const struct catalog_index *index = &model->indexes[i];
        struct model_part part = {source, index, dimension_of(source, index, type), segment};
        if (part.column < 0 ||
            (segment >= 0 && !(index->built[segment] && model_sql_can_filter(model, index))))
            continue;
        g_array_append_val(parts, part);
        added++;
    }
}

void model_parts_add(GArray *parts, const struct source_model *source, enum sql_type_id type)
{
    const struct catalog_model *model = source->model;
    size_t segments = model->partition_column < 0 ? 0 : MIN(model->segment_count, MAX_SEGMENTS);

    for (size_t age = 1; age <= segments; age++)
        if (model->segments[model->segment_count - age].source_rows != 0)
            add_segment(parts, source, type, (int)(model->segment_count - age));
    add_segment(parts, source, type, -1);
}

int64_t model_part_rows(const struct model_part *part)
{
    const struct catalog_model *model = part->source->model;
    int64_t rows = 0;

    for (size_t i = 0; i < model->segment_count; i++) {
        int64_t read = model->segments[i].source_rows;
        if ((part->segment < 0 || part->segment == (int)i) &&
            (read < 0 || __builtin_add_overflow(rows, read, &rows)))
            return INT64_MAX;
    }
    return rows;
}

static char *take_text(struct model_sql *m)
{
    char *text = g_strdup(buf_text(&m->sql));

    buf_free(&m->sql);
    return text;
}

char *model_part_query(const struct model_part *part, const char *items, const char *filter,
                       int limit)
{
    struct model_sql m = model_sql_start(part->source, false);

    model_sql_add_column(&m, part->column);
    buf_addf(&m.sql, ", COUNT(*)%s", items);
    model_sql_add_from(&m, false);
    if (part->segment >= 0) {
        bool *chosen = g_new0(bool, part->source->model->segment_count);
        chosen[part->segment] = true;
        model_sql_add_segments(&m, chosen);
        g_free(chosen);
    }
    if (filter)
        buf_addf(&m.sql, " %s (%s)", part->segment >= 0 ? "AND" : "WHERE", filter);
    buf_addf(&m.sql, " GROUP BY 1 ORDER BY 1 LIMIT %d", limit);
    return take_text(&m);
}

char *model_part_column(const struct model_part *part, int column)
{
    struct model_sql m = {part->source, false, {.limit = MODEL_SQL_LIMIT}};

    model_sql_add_column(&m, column);
    return take_text(&m);
}

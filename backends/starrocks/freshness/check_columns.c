/* Finds which columns a model uses, and whether their names still stand for the values that Kylin
 * read. A column can be dropped, added again or renamed with no new version of any partition. */
#include "backends/starrocks/freshness/check_internal.h"

#include <string.h>

static bool is_stored(const struct catalog_model *model, int column)
{
    const char *name = model->columns[column].name;
    bool found = model->columns[column].dimension || column == model->partition_column ||
                 (model->filter && strcasestr(model->filter, name));

    for (size_t i = 0; !found && i < model->index_count; i++)
        found = catalog_has_dimension(&model->indexes[i], column);
    for (size_t i = 0; i < model->part_column_count; i++)
        found |= model->part_columns[i] == column;
    for (size_t i = 0; i < model->measure_count; i++)
        for (size_t k = 0; k < model->measures[i].column_count; k++)
            found |= model->measures[i].columns[k] == column;
    for (size_t i = 0; i < model->table_count; i++) {
        /* The catalog does not say what such a condition reads. */
        found |=
            model->tables[i].non_equi && (model->columns[column].table == (int)i ||
                                          model->columns[column].table == model->tables[i].parent);
        for (size_t k = 0; k < model->tables[i].key_count; k++)
            found |= model->tables[i].keys[k].foreign == column ||
                     model->tables[i].keys[k].primary == column;
    }
    for (size_t i = 0; i < model->column_count; i++)
        found |= model->columns[i].expression && strcasestr(model->columns[i].expression, name);
    return found;
}

static const struct table_info_column *source_of(const struct check *c, int column)
{
    const struct catalog_column *kylin = &c->model->columns[column];

    return kylin->expression ? NULL
                             : table_info_find(c->tables[kylin->table].table_info, kylin->name);
}

/* A snapshot has all columns of its table. */
const struct table_info_column *check_used_column(const struct check *c, int column)
{
    int table = c->model->columns[column].table;
    bool used = c->memory->stored[column] || (table > 0 && c->model->tables[table].has_snapshot);

    return used ? source_of(c, column) : NULL;
}

static bool is_sibling(const struct catalog_model *model, int column, int other)
{
    return other >= 0 && other < (int)model->column_count && !model->columns[other].expression &&
           model->columns[other].table == model->columns[column].table;
}

/* Whether it has traded places with a column of its type since Kylin listed the table's columns. */
static bool has_traded_places(const struct check *c, int column)
{
    const struct table_info_column *source = source_of(c, column);
    const struct table_info_column *all =
        c->tables[c->model->columns[column].table].table_info->columns;
    int first = column;

    while (is_sibling(c->model, column, first - 1))
        first--;
    int other = first + (int)(source - all);
    if (other == column || !is_sibling(c->model, column, other))
        return false;
    const struct table_info_column *partner = source_of(c, other);
    return partner && partner - all == column - first &&
           g_str_equal(partner->declared, source->declared);
}

/* Whether Kylin lists a neighbour of its type that is gone, and so may have taken its name. */
static bool has_lost_neighbour(const struct check *c, int column)
{
    const struct catalog_column *columns = c->model->columns;

    for (int other = column - 1; other <= column + 1; other += 2)
        if (is_sibling(c->model, column, other) &&
            columns[other].type.id == columns[column].type.id && !source_of(c, other))
            return true;
    return false;
}

/* StarRocks keeps no record of renames. For those before our first reading, Kylin's list of the
 * columns is the only evidence. */
static int64_t renamed_at(const struct check *c, int column)
{
    const struct table_info *table_info = c->tables[c->model->columns[column].table].table_info;

    if (!table_info->versioned)
        return 0;
    if (has_traded_places(c, column))
        return table_info->first_read_at;
    return has_lost_neighbour(c, column) ? source_of(c, column)->added_at : 0;
}

/* StarRocks adds no column that has neither NULL nor a default for the rows that are there. */
static int64_t added_at(const struct check *c, int table, const struct table_info_column *column)
{
    bool possible = column->source.nullable || column->has_default;

    return possible && c->tables[table].table_info->versioned ? column->added_at : 0;
}

void check_columns(struct check *c)
{
    const struct catalog_model *model = c->model;
    struct check_memory *memory = c->memory;

    if (!memory->stored || memory->loaded_at != model->loaded_at) {
        memory->loaded_at = model->loaded_at;
        memory->stored = g_renew(bool, memory->stored, model->column_count);
        for (size_t i = 0; i < model->column_count; i++)
            memory->stored[i] = is_stored(model, (int)i);
    }
    for (int i = 0; i < (int)model->column_count; i++) {
        const struct table_info_column *source = check_used_column(c, i);
        if (!source)
            continue;
        struct column_changes *changes = &c->columns[model->columns[i].table];
        int64_t renamed = renamed_at(c, i), added = added_at(c, model->columns[i].table, source);
        changes->changed_at = MAX(changes->changed_at, source->changed_at);
        changes->changed_at = MAX(changes->changed_at, renamed);
        changes->added_at = MAX(changes->added_at, added);
        int64_t *stored_at = &c->stored_changed_at[model->columns[i].table];
        if (memory->stored[i] && MAX(source->changed_at, renamed) > *stored_at)
            *stored_at = MAX(source->changed_at, renamed);
    }
}

bool check_find_emptied(struct check *c, int64_t since, bool stored_only, uint64_t stamp,
                        struct place place, const struct table_info_column **found)
{
    int table = place.which;

    *found = NULL;
    if (c->columns[table].added_at < since)
        return true;

    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    for (int i = 0; i < (int)c->model->column_count; i++) {
        const struct table_info_column *source =
            c->model->columns[i].table == table ? check_used_column(c, i) : NULL;
        if (source && (!stored_only || c->memory->stored[i]) && added_at(c, table, source) >= since)
            g_ptr_array_add(columns, (void *)source);
    }
    if (!columns->len)
        return true;
    check_sql_defaults(c, table, columns, place.range);
    const struct rows *rows =
        check_scan(c, BIT(table), (struct scan_request){.stamp = stamp}, place).rows;
    for (guint i = 0; rows && check_number(rows, 0, 0) && i < columns->len; i++) {
        const struct table_info_column *column = columns->pdata[i];
        if (check_number(rows, 0, i + 1) && (!*found || column->added_at > (*found)->added_at))
            *found = column;
    }
    return rows != NULL;
}

/* A model's measures and indexes. */
#include "policy/catalog/catalog_draft.h"

#include "common/json_member.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_TABLE_INDEX INT64_C(20000000000)

static enum catalog_function classify(const json_t *function, size_t columns)
{
    static const struct {
        const char *name;
        enum catalog_function function;
        bool unary;
    } known[] = {
        {"COUNT", CATALOG_COUNT, true},
        {"SUM", CATALOG_SUM, true},
        {"MIN", CATALOG_MIN, true},
        {"MAX", CATALOG_MAX, true},
        {"COUNT_DISTINCT", CATALOG_DISTINCT_APPROX, false},
        {"TOP_N", CATALOG_TOP_N, false},
        {"PERCENTILE", CATALOG_PERCENTILE, false},
        {"PERCENTILE_APPROX", CATALOG_PERCENTILE, false},
    };
    const json_t *parameters = json_object_get(function, "parameters");
    size_t count = json_array_size(parameters), i = 0;

    while (i < COUNT_OF(known) &&
           g_ascii_strcasecmp(known[i].name, member_text(function, "expression")) != 0)
        i++;
    if (i == COUNT_OF(known) || (known[i].unary && count > 1))
        return CATALOG_OTHER;
    if (columns == 0) {
        const char *constant = member_text(json_array_get(parameters, 0), "value");
        return known[i].function == CATALOG_COUNT && strcmp(constant, "1") == 0 ? CATALOG_COUNT_ALL
                                                                                : CATALOG_OTHER;
    }
    if (known[i].function == CATALOG_DISTINCT_APPROX &&
        g_ascii_strcasecmp(member_text(function, "returntype"), "bitmap") == 0)
        return CATALOG_DISTINCT_EXACT;
    return known[i].function;
}

static void read_measure(struct draft *d, const json_t *entry, struct catalog_measure *measure)
{
    const json_t *function = json_object_get(entry, "function"), *parameter;
    const json_t *parameters = json_object_get(function, "parameters");
    int *columns = draft_array(d, json_array_size(parameters), sizeof *columns);
    size_t count = 0, i;

    measure->name = draft_copy(d, member_text(entry, "name"));
    json_array_foreach (parameters, i, parameter) {
        if (strcmp(member_text(parameter, "type"), "column") != 0)
            continue;
        columns[count] = draft_column(d, member_text(parameter, "value"));
        if (columns[count++] < 0)
            draft_fail(d, "its measure %s reads the unknown column %s", measure->name,
                       member_text(parameter, "value"));
    }
    measure->function = classify(function, count);
    measure->columns = columns;
    measure->column_count = count;
    measure->type = draft_type(member_text(function, "returntype"));
}

static void read_measures(struct draft *d)
{
    const json_t *listed = json_object_get(d->input->model, "all_measures"), *entry;
    struct catalog_measure *measures = draft_array(d, json_array_size(listed), sizeof *measures);
    size_t count = 0, i;

    json_array_foreach (listed, i, entry) {
        const char *name = member_text(entry, "name");
        if (json_is_true(json_object_get(entry, "tomb")))
            continue;
        /* Indexes name their measures, so either could be meant. */
        if (json_object_get(d->measures, name))
            draft_fail(d, "two of its measures are named %s", name);
        json_object_set_new(d->measures, name, json_integer((json_int_t)count));
        read_measure(d, entry, &measures[count++]);
    }
    d->model->measures = measures;
    d->model->measure_count = count;
}

/* A column that was deleted and added again is listed twice, and is not deleted. */
static void mark_columns(const struct draft *d, bool *deleted)
{
    const json_t *listed = json_object_get(d->input->model, "all_named_columns"), *entry;
    size_t i;

    for (int tombs = 1; tombs >= 0; tombs--)
        json_array_foreach (listed, i, entry) {
            int column = draft_column(d, member_text(entry, "column"));
            if (column >= 0 && (strcmp(member_text(entry, "status"), "TOMB") == 0) == tombs)
                deleted[column] = tombs;
            if (column >= 0 && strcmp(member_text(entry, "status"), "DIMENSION") == 0)
                ((struct catalog_column *)d->model->columns)[column].dimension = true;
        }
}

static int by_value(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

bool catalog_has_dimension(const struct catalog_index *index, int column)
{
    return index->dimension_count &&
           bsearch(&column, index->dimensions, index->dimension_count, sizeof column, by_value);
}

/* Sorts, drops repeats and returns the new count. */
static size_t make_set(int *values, size_t count)
{
    size_t kept = 0;
    qsort(values, count, sizeof *values, by_value);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || values[kept - 1] != values[i])
            values[kept++] = values[i];
    return kept;
}

/* False if the index has anything unknown. slots has room for every entry of its col_order. */
static bool read_index(const struct draft *d, const bool *deleted, const json_t *entry, int *slots,
                       struct catalog_index *index)
{
    const json_t *order = json_object_get(entry, "col_order"), *item;
    int *measures = slots + json_array_size(order);
    size_t dimension_count = 0, i;

    json_array_foreach (order, i, item) {
        const char *key = member_text(item, "key"), *kind = member_text(item, "value");
        const json_t *measure = json_object_get(d->measures, key);
        int column = strcmp(kind, "column") == 0 ? draft_column(d, key) : -1;
        if (column >= 0)
            ((struct catalog_column *)d->model->columns)[column].cardinality =
                member_integer(item, "cardinality");
        if (column >= 0 && !deleted[column])
            slots[dimension_count++] = column;
        else if (measure && strcmp(kind, "measure") == 0)
            *--measures = (int)json_integer_value(measure);
        else
            return false;
    }
    *index = (struct catalog_index){
        .id = member_integer(entry, "id"),
        .dimensions = slots,
        .dimension_count = make_set(slots, dimension_count),
        .measures = measures,
        .measure_count = make_set(measures, json_array_size(order) - dimension_count),
        .bytes = member_integer(entry, "data_size"),
    };
    index->detail = index->id >= FIRST_TABLE_INDEX;
    return index->id > 0 && json_array_size(order) > 0;
}

static int by_id(const void *left, const void *right)
{
    int64_t a = ((const struct catalog_index *)left)->id;
    int64_t b = ((const struct catalog_index *)right)->id;
    return (a > b) - (a < b);
}

static void mark_built(struct draft *d, struct catalog_index *indexes, size_t count)
{
    size_t segments = d->model->segment_count, i;
    bool *built = draft_array(d, count, segments ? segments : 1);
    const json_t *id;

    for (i = 0; i < count; i++)
        indexes[i].built = built + i * segments;
    for (size_t s = 0; s < segments; s++) {
        const json_t *ids = json_object_get(d->input->built, d->model->segments[s].id);
        json_array_foreach (ids, i, id) {
            struct catalog_index key = {.id = json_integer_value(id)};
            const struct catalog_index *index = bsearch(&key, indexes, count, sizeof key, by_id);
            if (index)
                built[(size_t)(index - indexes) * segments + s] = true;
        }
    }
}

/* An index that cannot be read is left out, so that a reply from it is refused. */
static void read_indexes(struct draft *d, const bool *deleted)
{
    const json_t *listed = d->input->indexes, *entry;
    struct catalog_index *indexes = draft_array(d, json_array_size(listed), sizeof *indexes);
    size_t count = 0, i;

    json_array_foreach (listed, i, entry) {
        int *slots =
            draft_array(d, json_array_size(json_object_get(entry, "col_order")), sizeof *slots);
        count += read_index(d, deleted, entry, slots, &indexes[count]);
    }
    qsort(indexes, count, sizeof *indexes, by_id);
    for (i = 1; i < count; i++)
        if (indexes[i].id == indexes[i - 1].id)
            draft_fail(d, "two of its indexes have the id %lld", (long long)indexes[i].id);
    d->model->indexes = indexes;
    d->model->index_count = count;
    mark_built(d, indexes, count);
}

void draft_indexes(struct draft *d)
{
    bool *deleted = draft_array(d, d->model->column_count, sizeof *deleted); /* for each column */

    read_measures(d);
    mark_columns(d, deleted);
    read_indexes(d, deleted);
}

/* Finds dates and times that Kylin cannot store, and moves forward instead.
 *
 * It writes its files in the calendar that lacks 5 to 14 October 1582. And it keeps a DATETIME as
 * an instant, so a time that its zone's clocks skip, as they do in spring, becomes a later one. */
#include "backends/starrocks/freshness/check_internal.h"

static bool can_hold_one(const struct catalog_model *model, int column)
{
    enum sql_type_id type = model->columns[column].type.id;

    if (type == SQL_TYPE_DATETIME && model->project->changing_zone)
        return true;
    /* Only a full build holds partition values from before 1970. */
    return (type == SQL_TYPE_DATE || type == SQL_TYPE_DATETIME) &&
           (column != model->partition_column || model->segments[0].range.start == INT64_MIN);
}

/* A table's columns that can hold such a value: those that indexes rest on, or the others, which
 * a snapshot has too. The caller frees the list. */
static GArray *times_of(const struct check *c, int table, bool stored)
{
    const struct catalog_model *model = c->model;
    GArray *columns = g_array_new(false, false, sizeof(int));

    for (int i = 0; i < (int)model->column_count; i++) {
        const struct catalog_column *column = &model->columns[i];
        if (column->table == table && !column->expression && can_hold_one(model, i) &&
            c->memory->stored[i] == stored &&
            table_info_find(c->tables[table].table_info, column->name))
            g_array_append_val(columns, i);
    }
    return columns;
}

static void check_rows(struct check *c, const GArray *columns, struct place place, uint64_t stamp)
{
    const struct catalog_model *model = c->model;
    const char *zone = model->project->changing_zone;

    if (!columns->len || place.range.start >= place.range.end)
        return;
    stamp = check_built_rows_stamp(c, stamp, place.which, place.range);
    check_sql_skipped_time(c, place.which, columns, place.range);
    const struct rows *rows =
        check_scan(c, BIT(place.which), (struct scan_request){.stamp = stamp}, place).rows;
    if (rows && rows_count(rows))
        check_fault(c, place, REASON_UNSUPPORTED_TYPE,
                    "table %s of model %s has a date from 5 to 14 October 1582%s%s%s, which Kylin "
                    "stores as a later one",
                    check_name(c, place.which), model->name,
                    zone ? ", or a time that the clocks skip in Kylin's zone " : "",
                    zone ? zone : "", zone ? " (a zone such as UTC skips none)" : "");
}

void check_times(struct check *c)
{
    const struct catalog_model *model = c->model;
    g_autoptr(GArray) facts = times_of(c, 0, true);

    for (size_t i = 0; i < model->segment_count; i++) {
        const struct catalog_segment *segment = &model->segments[i];
        struct place place = {.range = check_range_of(c, segment)};
        check_rows(c, facts, place, check_build_stamp(segment));
    }
    for (int t = 1; t < (int)model->table_count; t++) {
        uint64_t stamp = check_mix(check_all_builds(c), (uint64_t)model->tables[t].snapshot_at);
        g_autoptr(GArray) stored = times_of(c, t, true);
        g_autoptr(GArray) others = times_of(c, t, false);
        check_rows(c, stored, (struct place){RANGE_ALL, FRESHNESS_JOINS, t, true}, stamp);
        if (model->tables[t].has_snapshot)
            check_rows(c, others, check_snapshot_place(c, t), stamp);
    }
}

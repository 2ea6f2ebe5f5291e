/* Finds source rows that lie in no segment. */
#include "backends/starrocks/freshness/check_internal.h"

#include <string.h>

/* Rows that were found are worth naming even if the table is loaded too often to confirm a scan. */
static const struct rows *scan(struct check *c, struct range partitions, struct place place)
{
    struct scan_request request = {.stamp = check_slice(c, 0, partitions).stamp,
                                   .repeat = !c->tables[0].table_info->versioned};
    return check_scan_early(c, BIT(0), request, place).rows;
}

static struct range_set occupied(const struct check *c, const struct rows *rows, struct range gap)
{
    struct range_set whole = range_set_of(gap.start, gap.end), set = {0};

    if (rows_count(rows) > CHECK_MAX_GROUPS)
        return whole;
    for (size_t i = 0; i < rows_count(rows); i++) {
        const char *low = rows_at(rows, i, 0), *high = rows_at(rows, i, 1);
        struct range first, last;
        if (!low || !high ||
            !partition_format_read(&c->partition_format, low, strlen(low), &first) ||
            !partition_format_read(&c->partition_format, high, strlen(high), &last))
            return whole;
        struct range_set day = range_set_of(first.start, last.end);
        set = range_set_union(&set, &day);
    }
    return set;
}

static void check_gap(struct check *c, struct range gap)
{
    char when[PARTITION_TEXT_SIZE];

    if (gap.start >= gap.end)
        return;
    check_sql_extent(c, gap);
    const struct rows *rows = scan(c, gap, (struct place){.range = gap});
    if (!rows)
        return;

    struct range_set set = occupied(c, rows, gap);
    for (size_t i = 0; i < set.count; i++)
        check_fault(c, (struct place){.range = set.ranges[i]}, REASON_RANGE_NOT_BUILT,
                    "table %s has rows with %s %s, and model %s has no segment there; build one, "
                    "or filter those rows out",
                    check_name(c, 0), c->column->source.name,
                    partition_format_describe(set.ranges[i], when), c->model->name);
}

static void check_null(struct check *c)
{
    const struct place place = {.null = true};

    check_sql_null(c);
    const struct rows *rows = scan(c, (struct range){INT64_MIN, INT64_MIN + 1}, place);
    if (rows && rows_count(rows))
        check_fault(c, place, REASON_RANGE_NOT_BUILT,
                    "table %s has rows whose %s is NULL, which no segment of model %s can hold; "
                    "filter them out",
                    check_name(c, 0), c->column->source.name, c->model->name);
}

void check_gaps(struct check *c)
{
    int64_t built_to = INT64_MIN;
    bool whole = false;

    if (!c->column)
        return;
    for (size_t i = 0; i < c->model->segment_count; i++) {
        struct range range = check_range_of(c, &c->model->segments[i]);
        check_gap(c, (struct range){built_to, range.start});
        built_to = range.end;
        whole |= range_is_all(range);
    }
    check_gap(c, (struct range){built_to, INT64_MAX});
    if (c->column->source.nullable && !whole)
        check_null(c);
}

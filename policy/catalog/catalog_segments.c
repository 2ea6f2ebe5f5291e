/* How a model is partitioned, and which partition values each segment holds. */
#include "common/civil.h"
#include "common/clock.h"
#include "common/json_member.h"
#include "policy/catalog/catalog_draft.h"
#include "policy/catalog/partition_format.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

/* The patterns that Kylin offers. Text in any of them sorts in time order. */
static const struct {
    const char *pattern;
    bool integer;   /* an integer column may use it */
    bool timestamp; /* Spark reads it as a timestamp */
} formats[] = {
    {"yyyy-MM-dd", false, true},
    {"yyyyMMdd", true, false},
    {"yyyy/MM/dd", false, false},
    {"yyyy.MM.dd", false, false},
    {"yyyy-MM", false, true},
    {"yyyyMM", true, false},
    {"yyyy-MM-dd HH:mm:ss", false, true},
    {"yyyy-MM-dd HH:mm:ss.SSS", false, true},
    {"yyyy-MM-dd'T'HH:mm:ss.SSS'Z'", false, false},
};

int64_t draft_millis(int64_t millis)
{
    return millis > 0 && millis < CIVIL_MAX / US_PER_MS ? millis * US_PER_MS : 0;
}

bool catalog_segment_is_read(const json_t *segment)
{
    const char *status = member_text(segment, "status");
    return strcmp(status, "READY") == 0 || strcmp(status, "WARNING") == 0;
}

/* NULL unless Kylin offers the pattern for the type. */
static const char *find_format(const char *pattern, enum sql_type_id type)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].pattern, pattern) == 0 &&
            (type == SQL_TYPE_DATE || type == SQL_TYPE_STRING ||
             (type == SQL_TYPE_INTEGER && formats[i].integer) ||
             (type == SQL_TYPE_DATETIME && formats[i].timestamp)))
            return formats[i].pattern;
    return NULL;
}

static void read_partition_column(struct draft *d, struct partition_format *format)
{
    const json_t *desc = json_object_get(d->input->model, "partition_desc");
    const char *name = member_text(desc, "partition_date_column");
    const char *pattern = member_text(desc, "partition_date_format");

    if (!*name)
        return;
    int position = draft_column(d, name);
    if (position < 0 || d->model->columns[position].table != 0)
        draft_fail(d, "its partition column %s is not a column of its fact table", name);
    enum sql_type_id type = d->model->columns[position].type.id;
    if (!partition_format_init(format, type, find_format(pattern, type)))
        draft_fail(d, "turnout cannot read partition format \"%s\" on the %s column %s", pattern,
                   sql_type_name(type), name);
    d->model->partition_column = position;
    d->model->partition_format = format->format;
}

/* A build reads the rows between its bounds as the pattern prints them. A query prunes DATE and
 * TIMESTAMP columns by bounds printed to the day or the second instead. Where the two differ, Kylin
 * skips segments that hold rows for the query. */
static int64_t read_bound(struct draft *d, const struct partition_format *format,
                          const char *segment, int64_t millis)
{
    int64_t most = (CIVIL_MAX - US_PER_DAY) / US_PER_MS;
    if (millis < (CIVIL_MIN + US_PER_DAY) / US_PER_MS || millis > most)
        draft_fail(d, "segment %s has a bound outside the years 1 to 9999", segment);

    int64_t time = zone_to_civil(d->input->zone, millis * US_PER_MS);
    int64_t built = partition_format_cut(format, (struct range){time, time}).start, pruned = built;
    char text[CIVIL_TEXT_SIZE];

    if (format->type == SQL_TYPE_DATE)
        pruned = civil_floor(time, US_PER_DAY);
    else if (format->type == SQL_TYPE_DATETIME && !strstr(format->format, "SSS"))
        pruned = civil_floor(time, US_PER_SECOND);
    if (built != pruned)
        draft_fail(d,
                   "segment %s has the bound %s, which is finer than the partition format %s, "
                   "so Kylin can skip rows that it holds",
                   segment, civil_format(time, true, text), format->format);
    return built;
}

static void read_range(struct draft *d, const struct partition_format *format, const json_t *entry,
                       struct catalog_segment *segment)
{
    const json_t *start = json_object_get(json_object_get(entry, "segRange"), "date_range_start");
    const json_t *end = json_object_get(json_object_get(entry, "segRange"), "date_range_end");

    if (!json_is_integer(start) || !json_is_integer(end) ||
        json_integer_value(start) >= json_integer_value(end))
        draft_fail(d, "segment %s has no range", segment->name);
    if (json_integer_value(start) == 0 && json_integer_value(end) == INT64_MAX) {
        segment->range = (struct range){INT64_MIN, INT64_MAX};
        return;
    }
    if (d->model->partition_column < 0)
        draft_fail(d, "segment %s has a range, but the model has no partition column",
                   segment->name);
    segment->range.start = read_bound(d, format, segment->name, json_integer_value(start));
    segment->range.end = read_bound(d, format, segment->name, json_integer_value(end));
}

static void read_part(struct draft *d, struct catalog_part *part, const json_t *entry)
{
    const json_t *listed = json_object_get(entry, "values");
    size_t count = d->model->part_column_count;
    const char **values = draft_array(d, count, sizeof *values);

    for (size_t i = 0; i < count; i++) {
        const char *value = json_string_value(json_array_get(listed, i));
        if (!value || json_array_size(listed) != count)
            draft_fail(d, "a sub-partition does not have one value for each column");
        values[i] = draft_copy(d, value);
    }
    part->values = values;
}

static const json_t *part_list(const struct draft *d, const char *key)
{
    return json_object_get(json_object_get(d->input->model, "multi_partition_desc"), key);
}

static void read_parts(struct draft *d)
{
    const json_t *names = part_list(d, "columns"), *listed = part_list(d, "partitions"), *entry;
    size_t i;

    if (json_array_size(names) == 0)
        return;
    int *columns = draft_array(d, json_array_size(names), sizeof *columns);
    struct catalog_part *parts = draft_array(d, json_array_size(listed), sizeof *parts);
    json_array_foreach (names, i, entry) {
        columns[i] = draft_column(d, json_string_value(entry));
        if (columns[i] < 0)
            draft_fail(d, "it has an unknown sub-partition column");
    }
    d->model->part_columns = columns;
    d->model->part_column_count = json_array_size(names);
    d->model->parts = parts;
    d->model->part_count = json_array_size(listed);
    json_array_foreach (listed, i, entry)
        read_part(d, &parts[i], entry);
}

/* -1 if it has none. */
static gint64 part_id(const json_t *entry)
{
    const json_t *id = json_object_get(entry, "id");
    return json_is_integer(id) ? json_integer_value(id) : -1;
}

static void read_built_parts(struct draft *d, struct catalog_segment *segment)
{
    bool *has_part = draft_array(d, d->model->part_count, sizeof *has_part);
    const json_t *entry;
    size_t i;

    g_autoptr(GHashTable) built = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    json_array_foreach (json_object_get(d->input->parts, segment->id), i, entry) {
        /* While a part is refreshed, its old rows are read. */
        const char *status = member_text(entry, "status");
        gint64 id = part_id(entry);
        if (id >= 0 && (strcmp(status, "ONLINE") == 0 || strcmp(status, "REFRESHING") == 0))
            g_hash_table_add(built, g_memdup2(&id, sizeof id));
    }
    for (size_t p = 0; p < d->model->part_count; p++) {
        gint64 id = part_id(json_array_get(part_list(d, "partitions"), p));
        has_part[p] = g_hash_table_contains(built, &id);
    }
    segment->has_part = has_part;
}

/* Kylin does not say when it built an index. One that was defined after a segment began is a sign
 * of a later build that left no WARNING, whether it has ended, is running or has failed. */
static int64_t last_definition(const struct draft *d)
{
    const json_t *index;
    int64_t last = 0;
    size_t i;

    json_array_foreach (d->input->indexes, i, index)
        last = MAX(last, member_integer(index, "last_modified"));
    return draft_millis(last);
}

static void read_segment(struct draft *d, const struct partition_format *format,
                         const json_t *entry, int64_t indexes_defined_at,
                         struct catalog_segment *segment)
{
    const json_t *rows = json_object_get(entry, "source_count");

    segment->id = draft_copy(d, member_text(entry, "id"));
    segment->name = draft_copy(d, member_text(entry, "name"));
    if (!*segment->id)
        draft_fail(d, "segment %s has no id", segment->name);
    segment->created_at = draft_millis(member_integer(entry, "create_time_utc"));
    segment->built_at = draft_millis(member_integer(entry, "last_build_time"));
    segment->source_rows =
        json_is_integer(rows) && json_integer_value(rows) >= 0 ? json_integer_value(rows) : -1;
    bool warning = strcmp(member_text(entry, "status"), "WARNING") == 0;
    segment->recounted = warning || indexes_defined_at > segment->created_at;
    /* Only a merge sets timeRange. A merge also hands on the WARNING of any of its parts. */
    segment->may_be_merged = warning || json_is_object(json_object_get(entry, "timeRange"));
    read_range(d, format, entry, segment);
    read_built_parts(d, segment);
}

static int by_range(const void *left, const void *right)
{
    struct range a = ((const struct catalog_segment *)left)->range;
    struct range b = ((const struct catalog_segment *)right)->range;
    if (a.start != b.start)
        return a.start < b.start ? -1 : 1;
    return (a.end > b.end) - (a.end < b.end);
}

static void read_times(struct draft *d)
{
    int64_t created_at = draft_millis(member_integer(d->input->model, "create_time"));
    int64_t newest = created_at, oldest_unbuilt = INT64_MAX;
    const json_t *entry;
    size_t i;

    json_array_foreach (d->input->segments, i, entry) {
        int64_t time = draft_millis(member_integer(entry, "create_time_utc"));
        newest = MAX(newest, time);
        if (!catalog_segment_is_read(entry))
            oldest_unbuilt = MIN(oldest_unbuilt, time);
    }
    d->model->created_at = created_at;
    d->model->listed_until = MIN(newest, oldest_unbuilt);
}

void draft_segments(struct draft *d)
{
    struct partition_format format = {0};
    const json_t *entry;
    int64_t indexes_defined_at = last_definition(d);
    size_t count = 0, i;

    read_partition_column(d, &format);
    read_parts(d);
    read_times(d);
    struct catalog_segment *segments =
        draft_array(d, json_array_size(d->input->segments), sizeof *segments);
    json_array_foreach (d->input->segments, i, entry) {
        if (catalog_segment_is_read(entry))
            read_segment(d, &format, entry, indexes_defined_at, &segments[count++]);
        else if (strcmp(member_text(entry, "status"), "NEW") != 0)
            draft_fail(d, "segment %s has the unknown status \"%s\"", member_text(entry, "name"),
                       member_text(entry, "status"));
    }
    qsort(segments, count, sizeof *segments, by_range);
    for (i = 1; i < count; i++)
        if (segments[i].range.start < segments[i - 1].range.end)
            draft_fail(d, "segments %s and %s overlap, so Kylin would count rows twice",
                       segments[i - 1].name, segments[i].name);
    d->model->segments = segments;
    d->model->segment_count = count;
}

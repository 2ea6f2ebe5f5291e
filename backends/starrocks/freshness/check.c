#include "backends/starrocks/freshness/check_internal.h"

#include <string.h>
#include <xxhash.h>

enum {
    MAX_STATEMENT = 1 << 20,
    ENDLESS_UNREST = 3, /* readings in a row that show a change, past which none is waited for */
};

struct check_memory *check_memory_new(void)
{
    struct check_memory *memory = g_new0(struct check_memory, 1);

    memory->segments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    memory->lookups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    memory->faults = g_array_new(false, false, sizeof(struct freshness_fault));
    memory->text = g_string_chunk_new(1024);
    return memory;
}

void check_memory_free(struct check_memory *memory)
{
    g_hash_table_unref(memory->segments);
    g_hash_table_unref(memory->lookups);
    g_free(memory->stored);
    g_array_unref(memory->faults);
    g_string_chunk_free(memory->text);
    g_free(memory);
}

/* One last fault stands for all that there is no room for, and concerns every query near them. */
static void add_to_last_fault(struct check *c, struct place place)
{
    GArray *faults = c->memory->faults;
    struct freshness_fault *last = &g_array_index(faults, struct freshness_fault, faults->len - 1);

    last->range.start = MIN(last->range.start, place.range.start);
    last->range.end = MAX(last->range.end, place.range.end);
    last->null |= place.null || range_is_all(last->range);
    last->scope = FRESHNESS_ANY_QUERY;
    last->which = 0;
    last->reason = REASON_FRESHNESS_UNKNOWN;
    last->detail = "the model has too many unbuilt or changed parts to tell them apart; build them";
}

void check_fault(struct check *c, struct place place, enum reason reason, const char *format, ...)
{
    struct error detail;
    va_list args;

    if (c->memory->faults->len == CHECK_MAX_FAULTS) {
        add_to_last_fault(c, place);
        return;
    }
    va_start(args, format);
    error_vset(&detail, format, args);
    va_end(args);
    struct freshness_fault fault = {
        .range = place.range,
        .null = place.null || range_is_all(place.range),
        .scope = place.scope,
        .which = place.which,
        .reason = reason,
        .detail = g_string_chunk_insert_const(c->memory->text, detail.text),
    };
    g_array_append_val(c->memory->faults, fault);
}

uint64_t check_mix(uint64_t stamp, uint64_t value)
{
    const uint64_t both[] = {stamp, value};
    return XXH3_64bits(both, sizeof both);
}

uint64_t check_build_stamp(const struct catalog_segment *segment)
{
    return check_mix(check_mix((uint64_t)segment->created_at, (uint64_t)segment->built_at),
                     (uint64_t)segment->source_rows);
}

uint64_t check_all_builds(const struct check *c)
{
    uint64_t builds = 0;

    for (size_t i = 0; i < c->model->segment_count; i++)
        builds = check_mix(builds, check_build_stamp(&c->model->segments[i]));
    return builds;
}

struct place check_snapshot_place(const struct check *c, int table)
{
    bool flattened = c->model->tables[table].flattened;
    return (struct place){RANGE_ALL, flattened ? FRESHNESS_DERIVES : FRESHNESS_JOINS, table, true};
}

struct range check_range_of(const struct check *c, const struct catalog_segment *segment)
{
    return c->column ? partition_format_cut(&c->partition_format, segment->range) : RANGE_ALL;
}

int64_t check_unix(int64_t steady)
{
    return steady ? clock_calm_us() - (clock_steady_us() - steady) : 0;
}

uint64_t check_number(const struct rows *rows, size_t row, size_t column)
{
    const char *text = rows_at(rows, row, column);
    return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

const char *check_name(struct check *c, int table)
{
    const struct source_table *source = c->tables[table].source;
    struct error name;

    error_set(&name, "%s.%s", source->database, source->name);
    return g_string_chunk_insert_const(c->memory->text, name.text);
}

static struct writes_status writes_to(const struct check *c, int table)
{
    const struct source_table *source = c->tables[table].source;

    return writes_status(c->input->writes, source->catalog, source->database,
                         c->tables[table].view ? NULL : source->name);
}

bool check_is_being_written(const struct check *c, int table)
{
    return writes_to(c, table).active;
}

struct slice check_slice(const struct check *c, int table, struct range range)
{
    const struct table_info *table_info = c->tables[table].table_info;
    struct column_changes columns = c->columns[table];
    struct slice slice = {.changed_at = MAX(table_info->replaced_at, columns.changed_at)};

    slice.stamp = check_mix((uint64_t)slice.changed_at, (uint64_t)columns.added_at);
    slice.stamp = check_mix(slice.stamp, (uint64_t)table_info->index_id);
    if (!table_info->versioned) {
        int64_t written_at = writes_to(c, table).ended_at;
        int64_t written = written_at ? check_unix(written_at) : table_info->written_at;
        return (struct slice){.stamp = check_mix(slice.stamp, (uint64_t)written_at),
                              .changed_at = MAX(slice.changed_at, written),
                              .inexact = true};
    }
    for (size_t i = 0; i < table_info->partition_count; i++) {
        const struct table_info_partition *partition = &table_info->partitions[i];
        struct range bounds = table == 0 && c->bounds ? c->bounds[i] : RANGE_ALL;
        if (bounds.end <= range.start || range.end <= bounds.start)
            continue;
        slice.stamp = check_mix(slice.stamp, (uint64_t)partition->id);
        slice.stamp = check_mix(slice.stamp, (uint64_t)partition->version);
        slice.stamp = check_mix(slice.stamp, (uint64_t)partition->changed_at);
        slice.loaded_at = MAX(slice.loaded_at, partition->changed_at);
        slice.inexact |= bounds.start < range.start || range.end < bounds.end;
    }
    slice.inexact |= table_info->version->source.external;
    slice.changed_at = MAX(slice.changed_at, slice.loaded_at);
    return slice;
}

uint64_t check_built_rows_stamp(const struct check *c, uint64_t build, int table,
                                struct range range)
{
    bool exact = c->state->mode == FRESHNESS_STRICT && c->tables[table].table_info->versioned;

    return exact ? check_mix(build, check_slice(c, table, range).stamp) : build;
}

bool check_versions_span(const struct check *c, int table, struct range range)
{
    const struct table_info *table_info = c->tables[table].table_info;
    uint64_t spanned = 0;

    if (!table_info->versioned || !table_info->partition_key)
        return false;
    if (!*table_info->partition_key)
        return true;
    for (size_t i = 0; table == 0 && c->bounds && i < table_info->partition_count; i++) {
        const char *text = table_info->partitions[i].bounds;
        if (!text || !strstr(text, "keys:")) /* only ranges cannot interleave */
            return false;
        /* The lowest of c->bounds has been stretched. */
        struct range bounds = c->bounds[i].start == INT64_MIN
                                  ? partition_format_read_bounds(&c->partition_format, text)
                                  : c->bounds[i];
        int64_t start = MAX(bounds.start, range.start), end = MIN(bounds.end, range.end);
        if (range_is_all(bounds))
            return false;
        spanned += start < end ? (uint64_t)end - (uint64_t)start : 0;
    }
    return spanned == (uint64_t)range.end - (uint64_t)range.start;
}

static void report_waiting(struct check *c, struct place place)
{
    check_fault(c, place, REASON_FRESHNESS_UNKNOWN, "table %s of model %s is being checked",
                check_name(c, place.which), c->model->name);
}

void check_wait(struct check *c, struct place place)
{
    c->waiting = true;
    report_waiting(c, place);
}

bool check_was_read_after(struct check *c, uint64_t tables, int64_t time, struct place place)
{
    bool read = true;

    for (size_t i = 0; i < c->model->table_count; i++) {
        const struct table_info *table_info = c->tables[i].table_info;
        if (!(tables & BIT(i)) || !table_info->versioned || table_info->began_at > time)
            continue;
        read = false;
        *c->tables[i].read_again = true;
        c->waiting |= table_info->unrest < ENDLESS_UNREST && !c->state->trouble[i];
    }
    if (!read)
        report_waiting(c, place);
    return read;
}

struct scan_answer check_scan_early(struct check *c, uint64_t tables, struct scan_request request,
                                    struct place place)
{
    int first = __builtin_ctzll(tables);
    g_autoptr(GString) lane = g_string_new(NULL);

    request.read_at = INT64_MAX;
    request.lasting = true;
    for (size_t i = 0; i < c->model->table_count; i++) {
        const struct table_info *table_info = c->tables[i].table_info;
        if (!(tables & BIT(i)))
            continue;
        g_string_append_printf(lane, "%s ", check_name(c, (int)i));
        request.synced |= table_info->versioned;
        request.lasting &= table_info->versioned;
        if (table_info->versioned)
            request.read_at = MIN(request.read_at, table_info->began_at);
    }
    place.which = first;
    request.sql = buf_text(&c->sql);
    request.lane = lane->str;
    struct scan_answer answer =
        request.sql ? scans_ask(c->input->scans, &request)
                    : (struct scan_answer){.error = "its statement cannot be written"};

    if (answer.error)
        c->state->trouble[first] = g_string_chunk_insert_const(c->memory->text, answer.error);
    if (answer.rows && request.repeat)
        c->state->checked_at[first] = MIN(c->state->checked_at[first], answer.began_at);
    if (!answer.rows && answer.error)
        check_fault(c, place, REASON_FRESHNESS_UNKNOWN,
                    "table %s of model %s cannot be checked: %s", check_name(c, first),
                    c->model->name, answer.error);
    else if (!answer.rows)
        check_wait(c, place);
    else
        check_was_read_after(c, tables, answer.ended_at, place);
    return answer;
}

struct scan_answer check_scan(struct check *c, uint64_t tables, struct scan_request request,
                              struct place place)
{
    struct scan_answer answer = check_scan_early(c, tables, request, place);

    if (!answer.confirmed)
        answer.rows = NULL;
    return answer;
}

static void read_bounds(struct check *c)
{
    const struct table_info *fact = c->tables[0].table_info;
    size_t lowest = 0;

    if (!fact->partition_key ||
        g_ascii_strcasecmp(fact->partition_key, c->column->source.name) != 0)
        return;
    c->bounds = g_new(struct range, fact->partition_count);
    for (size_t i = 0; i < fact->partition_count; i++) {
        const char *bounds = fact->partitions[i].bounds;
        c->bounds[i] =
            bounds ? partition_format_read_bounds(&c->partition_format, bounds) : RANGE_ALL;
        if (c->bounds[i].start < c->bounds[lowest].start)
            lowest = i;
    }
    /* NULL sorts below every value, so it is the lowest partition that may hold it. */
    if (fact->partition_count)
        c->bounds[lowest].start = INT64_MIN;
}

static bool find_partition_format(struct check *c)
{
    const struct catalog_model *model = c->model;
    const struct place everywhere = {.range = RANGE_ALL};

    if (model->partition_column < 0)
        return true;

    const struct catalog_column *column = &model->columns[model->partition_column];
    if (column->table == 0 && !column->expression)
        c->column = table_info_find(c->tables[0].table_info, column->name);
    if (!c->column) {
        check_fault(c, everywhere, REASON_FRESHNESS_UNKNOWN,
                    "model %s is partitioned by %s, which is not a column of table %s, so it "
                    "cannot be checked; only `freshness: trust` would use it",
                    model->name, column->name, check_name(c, 0));
        return false;
    }
    if (!partition_format_init(&c->partition_format, sql_type_parse(c->column->declared).id,
                               model->partition_format)) {
        check_fault(c, everywhere, REASON_FRESHNESS_UNKNOWN,
                    "the values of %s (%s, format %s) do not sort by time, so model %s cannot be "
                    "checked; only `freshness: trust` would use it",
                    c->column->source.name, c->column->declared,
                    model->partition_format ? model->partition_format : "none", model->name);
        return false;
    }
    read_bounds(c);
    return true;
}

void check_begin(const struct check_input *input, struct check_memory *memory,
                 struct freshness_state *state)
{
    g_array_set_size(memory->faults, 0);
    g_string_chunk_clear(memory->text);
    for (size_t i = 0; i < input->model->table_count; i++) {
        state->checked_at[i] = input->tables[i].table_info->began_at;
        state->views |= input->tables[i].view ? BIT(i) : 0;
    }
}

bool check_model(const struct check_input *input, struct check_memory *memory,
                 struct freshness_state *state)
{
    const struct catalog_model *model = input->model;
    struct check c = {.model = model,
                      .tables = input->tables,
                      .input = input,
                      .memory = memory,
                      .state = state,
                      .sql.limit = MAX_STATEMENT};

    check_begin(input, memory, state);
    if (!model->segment_count) {
        check_fault(&c, (struct place){.range = RANGE_ALL}, REASON_RANGE_NOT_BUILT,
                    "model %s has no built segment", model->name);
        memory->followed_at = check_unix(state->confirmed_at);
    } else if (find_partition_format(&c)) {
        check_columns(&c);
        check_succession(&c);
        bool judged = check_lookups(&c);
        check_gaps(&c);
        if (judged)
            check_segments(&c);
        check_overflow(&c);
        check_times(&c);
    }
    state->faults = (const void *)memory->faults->data;
    state->fault_count = memory->faults->len;
    buf_free(&c.sql);
    g_free(c.bounds);
    return !c.waiting;
}

void check_doubt_all(struct check_memory *memory, struct freshness_state *state, const char *cause)
{
    check_fault(&(struct check){.memory = memory}, (struct place){.range = RANGE_ALL},
                REASON_FRESHNESS_UNKNOWN, "%s", cause);
    state->faults = (const void *)memory->faults->data;
    state->fault_count = memory->faults->len;
}

#include "backends/starrocks/freshness/findings_records.h"

#include "common/json_member.h"

#include <xxhash.h>

enum member_type {
    MEMBER_FLAG,
    MEMBER_NUMBER, /* of 64 bits; one without a sign is stored as if it had one */
    MEMBER_TIME,   /* on our clock; 0 stands for none */
};

struct member {
    const char *name;
    size_t offset;
    enum member_type type;
    bool renewed; /* it moves with the checks, and an older value only costs a scan or a miss */
};

/* The names are the format's, whatever the members come to be called. */
#define MEMBER(name, member, type, ...)                                                            \
    {                                                                                              \
        name, offsetof(OWNER, member), MEMBER_##type, __VA_ARGS__                                  \
    }

#define OWNER struct check_memory
static const struct member model_members[] = {
    MEMBER("listed_until", listed_until, TIME, true),
    MEMBER("followed_at", followed_at, TIME, true),
    MEMBER("confirmed_at", confirmed_at, TIME, true),
    {0},
};
#undef OWNER

#define OWNER struct segment_memory
static const struct member segment_members[] = {
    MEMBER("start", range.start, NUMBER, false),
    MEMBER("end", range.end, NUMBER, false),
    MEMBER("begun_at", begun_at, TIME, false),
    MEMBER("joined_at", joined_at, TIME, false),
    MEMBER("cleared_at", cleared_at, TIME, true),
    MEMBER("joins_cleared_at", joins_cleared_at, TIME, true),
    MEMBER("built_at", built_at, NUMBER, false),
    MEMBER("parts", parts, NUMBER, false),
    MEMBER("source_rows", source_rows, NUMBER, false),
    MEMBER("recounted", recounted, FLAG, false),
    MEMBER("built_late", built_late, FLAG, false),
    MEMBER("may_be_merged", may_be_merged, FLAG, false),
    MEMBER("unseen_merge", unseen_merge, FLAG, false),
    MEMBER("changed", changed, FLAG, false),
    MEMBER("proved", proved, FLAG, false),
    MEMBER("checksummed", checksummed, FLAG, false),
    MEMBER("rows", tally.rows, NUMBER, false),
    MEMBER("checksum", tally.checksum, NUMBER, false),
    MEMBER("columns", columns, NUMBER, false),
    MEMBER("stamp", stamp, NUMBER, true),
    MEMBER("matched_at", matched_at, TIME, true),
    {0},
};
#undef OWNER

#define OWNER struct lookup_memory
static const struct member lookup_members[] = {
    MEMBER("first_read_at", first_read_at, TIME, false),
    MEMBER("changed_at", changed_at, TIME, false),
    MEMBER("sized", sized, FLAG, true),
    MEMBER("checksummed", checksummed, FLAG, true),
    MEMBER("seen", seen, FLAG, false),
    MEMBER("columns", columns, NUMBER, false),
    MEMBER("contents", contents, NUMBER, false),
    MEMBER("snapshot_at", snapshot_at, NUMBER, false),
    MEMBER("snapshot_begun_at", snapshot_begun_at, TIME, false),
    MEMBER("snapshot_seen_at", snapshot_seen_at, TIME, false),
    MEMBER("snapshot_contents", snapshot_contents, NUMBER, false),
    {0},
};
#undef OWNER

#define OWNER struct table_info
static const struct member table_members[] = {
    MEMBER("read_at", began_unix, TIME, false),
    MEMBER("first_read_at", first_read_at, TIME, false),
    MEMBER("index_id", index_id, NUMBER, false),
    MEMBER("schema_version", schema_version, NUMBER, false),
    MEMBER("versioned", versioned, FLAG, false),
    MEMBER("replaced_at", replaced_at, TIME, false),
    MEMBER("dropped_at", dropped_at, TIME, false),
    MEMBER("view", view, FLAG, false),
    MEMBER("written_at", written_at, TIME, false),
    MEMBER("being_written", being_written, FLAG, false),
    {0},
};
#undef OWNER

#define OWNER struct table_info_column
static const struct member column_members[] = {
    MEMBER("changed_at", changed_at, TIME, false),
    MEMBER("added_at", added_at, TIME, false),
    {0},
};
#undef OWNER

#define OWNER struct table_info_partition
static const struct member partition_members[] = {
    MEMBER("id", id, NUMBER, false),
    MEMBER("version", version, NUMBER, false),
    MEMBER("changed_at", changed_at, TIME, false),
    {0},
};
#undef OWNER

#define OWNER struct scan_record
static const struct member scan_members[] = {
    MEMBER("scan", statement, NUMBER, false),
    MEMBER("stamp", stamp, NUMBER, false),
    {0},
};
#undef OWNER

static int64_t value_of(const struct member *member, const void *owner)
{
    const void *at = (const char *)owner + member->offset;

    return member->type == MEMBER_FLAG ? *(const bool *)at : *(const int64_t *)at;
}

static json_t *write_members(json_t *record, const struct member *members, const void *owner)
{
    for (const struct member *m = members; m->name; m++)
        json_object_set_new(record, m->name,
                            m->type == MEMBER_FLAG ? json_boolean(value_of(m, owner))
                                                   : json_integer(value_of(m, owner)));
    return record;
}

static bool read_members(const json_t *record, const struct member *members, int64_t shift,
                         void *owner)
{
    for (const struct member *m = members; m->name; m++) {
        const json_t *json = json_object_get(record, m->name);
        void *at = (char *)owner + m->offset;
        int64_t value = json_integer_value(json);
        if (m->type == MEMBER_FLAG ? !json_is_boolean(json) : !json_is_integer(json))
            return false;
        if (m->type == MEMBER_TIME && value > 0 && __builtin_add_overflow(value, shift, &value))
            return false;
        if (m->type == MEMBER_FLAG)
            *(bool *)at = json_is_true(json);
        else
            *(int64_t *)at = value;
    }
    return true;
}

json_t *findings_records_write_model(json_t *record, const struct check_memory *memory)
{
    return write_members(record, model_members, memory);
}

bool findings_records_read_model(const json_t *record, int64_t shift, struct check_memory *memory)
{
    return read_members(record, model_members, shift, memory);
}

json_t *findings_records_write_segment(json_t *record, const struct segment_memory *memory)
{
    json_t *joined = json_array();
    size_t count = COUNT_OF(memory->joined);

    while (count && !memory->joined[count - 1])
        count--;
    for (size_t i = 0; i < count; i++)
        json_array_append_new(joined, json_integer((json_int_t)memory->joined[i]));
    json_object_set_new(write_members(record, segment_members, memory), "joined", joined);
    return record;
}

bool findings_records_read_segment(const json_t *record, int64_t shift,
                                   struct segment_memory *memory)
{
    const json_t *joined = json_object_get(record, "joined");

    for (size_t i = 0; i < COUNT_OF(memory->joined); i++)
        memory->joined[i] = (uint64_t)json_integer_value(json_array_get(joined, i));
    return read_members(record, segment_members, shift, memory);
}

json_t *findings_records_write_lookup(json_t *record, const struct lookup_memory *memory)
{
    return write_members(record, lookup_members, memory);
}

bool findings_records_read_lookup(const json_t *record, int64_t shift, struct lookup_memory *memory)
{
    return read_members(record, lookup_members, shift, memory);
}

/* Text that is not UTF-8 is left out, and so will seem to have changed. */
static json_t *with_text(json_t *record, const char *name, const char *text)
{
    json_object_set_new(record, name, json_string(text));
    return record;
}

json_t *findings_records_write_table(json_t *record, const struct table_info *table_info)
{
    json_t *columns = json_array(), *partitions = json_array();

    for (size_t i = 0; i < table_info->column_count; i++) {
        const struct table_info_column *column = &table_info->columns[i];
        json_t *entry = with_text(json_object(), "name", column->source.name);
        with_text(entry, "type", column->declared);
        json_array_append_new(columns, write_members(entry, column_members, column));
    }
    for (size_t i = 0; i < table_info->partition_count; i++) {
        const struct table_info_partition *partition = &table_info->partitions[i];
        json_t *entry = write_members(json_object(), partition_members, partition);
        json_array_append_new(partitions, with_text(entry, "bounds", partition->bounds));
    }
    write_members(record, table_members, table_info);
    json_object_set_new(record, "columns", columns);
    json_object_set_new(record, "partitions", partitions);
    return record;
}

struct table_info *findings_records_read_table(const json_t *record, int64_t shift)
{
    const json_t *columns = json_object_get(record, "columns"), *entry;
    const json_t *partitions = json_object_get(record, "partitions");
    struct table_info *info = g_new0(struct table_info, 1);
    bool ok = json_is_array(columns) && json_is_array(partitions) &&
              read_members(record, table_members, shift, info);
    size_t i;

    info->text = g_string_chunk_new(1024);
    info->column_count = json_array_size(columns);
    info->columns = g_new0(struct table_info_column, info->column_count);
    json_array_foreach (columns, i, entry) {
        struct table_info_column *column = &info->columns[i];
        column->source.name = g_string_chunk_insert(info->text, member_text(entry, "name"));
        column->declared = g_string_chunk_insert(info->text, member_text(entry, "type"));
        ok &= read_members(entry, column_members, shift, column);
    }
    info->partition_count = json_array_size(partitions);
    info->partitions = g_new0(struct table_info_partition, info->partition_count);
    json_array_foreach (partitions, i, entry) {
        struct table_info_partition *partition = &info->partitions[i];
        partition->bounds = g_string_chunk_insert(info->text, member_text(entry, "bounds"));
        ok &= read_members(entry, partition_members, shift, partition);
    }
    if (!ok)
        g_clear_pointer(&info, table_info_free);
    return info;
}

json_t *findings_records_write_scan(const struct scan_record *scan)
{
    json_auto_t *rows = json_array();

    for (size_t i = 0; i < rows_count(scan->rows); i++) {
        json_t *row = json_array();
        json_array_append_new(rows, row);
        for (size_t k = 0; k < rows_column_count(scan->rows); k++) {
            const char *cell = rows_at(scan->rows, i, k);
            if (json_array_append_new(row, cell ? json_string(cell) : json_null()) != 0)
                return NULL;
        }
    }
    json_t *record = write_members(json_object(), scan_members, scan);
    json_object_set(record, "rows", rows);
    return record;
}

bool findings_records_read_scan(const json_t *record, struct scan_record *scan)
{
    const json_t *rows = json_object_get(record, "rows"), *row, *cell;
    size_t width = json_array_size(json_array_get(rows, 0)), i, k;
    g_autoptr(GPtrArray) cells = g_ptr_array_new();

    if (!json_is_array(rows) || !read_members(record, scan_members, 0, scan))
        return false;
    json_array_foreach (rows, i, row) {
        if (json_array_size(row) != width)
            return false;
        json_array_foreach (row, k, cell)
            g_ptr_array_add(cells, (char *)json_string_value(cell));
    }
    scan->rows = rows_new((const char *const *)cells->pdata, json_array_size(rows), width);
    return true;
}

static uint64_t digest_members(const char *key, const struct member *members, const void *owner)
{
    uint64_t digest = XXH3_64bits(key, strlen(key));

    for (const struct member *m = members; m->name; m++) {
        int64_t value = m->renewed ? 0 : value_of(m, owner);
        digest = XXH3_64bits_withSeed(&value, sizeof value, digest);
    }
    return digest;
}

uint64_t findings_records_digest(const struct check_memory *memory)
{
    const struct segment_memory *segment;
    const struct lookup_memory *lookup;
    GHashTableIter each;
    uint64_t digest = 0;
    const char *key;

    for (g_hash_table_iter_init(&each, memory->segments);
         g_hash_table_iter_next(&each, (void **)&key, (void **)&segment);)
        digest += XXH3_64bits_withSeed(segment->joined, sizeof segment->joined,
                                       digest_members(key, segment_members, segment));
    for (g_hash_table_iter_init(&each, memory->lookups);
         g_hash_table_iter_next(&each, (void **)&key, (void **)&lookup);)
        digest += digest_members(key, lookup_members, lookup);
    return digest;
}

#include "backends/starrocks/metadata/table_info.h"

#include "common/civil.h"
#include "common/zone.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_STATEMENT = 32 << 10,
};

struct server_clock {
    struct zone *zone; /* of the session, in which SHOW PARTITIONS prints */
    int64_t ahead;     /* of ours, at least; 0 if the two may agree */
};

static const char *keep(struct table_info *info, const char *text)
{
    return text ? g_string_chunk_insert_const(info->text, text) : NULL;
}

static int64_t to_integer(const char *text)
{
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

/* The other `_bin` collations ignore trailing spaces, and other character sets sort otherwise. */
static bool compares_bytes(const char *collation)
{
    return collation && g_str_has_prefix(collation, "utf8") &&
           (g_str_has_suffix(collation, "_nopad_bin") || g_str_has_suffix(collation, "_0900_bin"));
}

static struct sql_type read_type(const char *declared, const char *collation, bool mysql)
{
    struct sql_type type = sql_type_parse(declared);

    if (!mysql)
        return type;
    /* MySQL shows a TIMESTAMP in the session's zone, and pads ZEROFILL numbers. */
    if ((type.id == SQL_TYPE_STRING && !compares_bytes(collation)) ||
        g_str_has_prefix(declared, "timestamp") || strstr(declared, "zerofill"))
        return (struct sql_type){SQL_TYPE_OTHER, 0, 0};
    return type;
}

static void take_columns(struct table_info *info, const struct table_info_target *target)
{
    const struct rows *rows = info->version->columns;

    info->columns = g_new0(struct table_info_column, rows_count(rows));
    for (size_t i = 0; i < rows_count(rows); i++) {
        const char *name = rows_get(rows, i, "Field"), *declared = rows_get(rows, i, "Type");
        const char *null = rows_get(rows, i, "Null"), *extra = rows_get(rows, i, "Extra");
        if (!name || !declared || (target->mysql && extra && strstr(extra, "INVISIBLE")))
            continue;
        info->columns[info->column_count++] = (struct table_info_column){
            .source = {keep(info, name),
                       read_type(declared, rows_get(rows, i, "Collation"), target->mysql),
                       g_strcmp0(null, "NO") != 0 && g_strcmp0(null, "false") != 0,
                       g_ascii_strncasecmp(declared, "char", 4) == 0},
            .declared = keep(info, declared),
            .has_default = rows_get(rows, i, "Default") != NULL};
    }
}

static bool read_clock(struct server_clock *clock, struct connection *conn, struct error *err)
{
    int64_t before = clock_calm_us();
    rows_auto_t *rows =
        connection_query(conn, "SELECT UNIX_TIMESTAMP(), @@time_zone", METADATA_TIMEOUT, err);
    int64_t after = clock_calm_us();

    if (!rows)
        return false;
    int64_t seconds = to_integer(rows_at(rows, 0, 0));
    const char *zone = rows_at(rows, 0, 1);
    if (zone && seconds > 0 && seconds < CIVIL_MAX / US_PER_SECOND) {
        int64_t theirs = seconds * US_PER_SECOND;
        clock->ahead = theirs <= after && before < theirs + US_PER_SECOND ? 0 : theirs - after;
        clock->zone = zone_open(zone);
    }
    if (!clock->zone)
        error_set(err, "cannot tell StarRocks' time in zone '%s'; is tzdata installed here?",
                  zone ? zone : "");
    return clock->zone != NULL;
}

/* The last moment, on our clock, that the server could have printed so. */
static int64_t latest_moment(const struct server_clock *clock, const char *text)
{
    int64_t civil, moment;

    if (!text || !civil_parse(text, strlen(text), &civil, NULL))
        return INT64_MAX;
    /* Where clocks were put back, the offset of a few hours later gives the second showing. */
    for (int64_t later = 0; later <= 3 * US_PER_HOUR; later += US_PER_HOUR)
        if (zone_to_unix(clock->zone, civil + later, &moment))
            return moment - later + US_PER_SECOND - clock->ahead;
    return INT64_MAX;
}

static int by_id(const void *left, const void *right)
{
    const struct table_info_partition *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

struct table_info_partition *table_info_find_partition(const struct table_info *info, int64_t id)
{
    struct table_info_partition key = {.id = id};

    if (!info->partition_count)
        return NULL;
    return bsearch(&key, info->partitions, info->partition_count, sizeof key, by_id);
}

/* A shared-data cluster keeps its version times here alone. The query walks every table, so it is
 * made once; later changes are dated by when they are seen. */
static bool read_times(struct table_info *info, struct connection *conn,
                       const struct table_info_target *target, const struct server_clock *clock,
                       struct error *err)
{
    buf_auto_t sql = {.limit = MAX_STATEMENT};

    buf_adds(&sql, "SELECT PARTITION_ID, VISIBLE_VERSION_TIME FROM "
                   "information_schema.partitions_meta WHERE DB_NAME = ");
    connection_add_string(&sql, target->database);
    buf_adds(&sql, " AND TABLE_NAME = ");
    connection_add_string(&sql, target->name);
    rows_auto_t *rows = connection_query(conn, buf_text(&sql), 3 * METADATA_TIMEOUT, err);
    if (!rows)
        return false;
    for (size_t i = 0; i < rows_count(rows); i++) {
        struct table_info_partition *partition =
            table_info_find_partition(info, to_integer(rows_at(rows, i, 0)));
        if (partition)
            partition->changed_at = latest_moment(clock, rows_at(rows, i, 1));
    }
    return true;
}

static bool take_partitions(struct table_info *info, struct connection *conn,
                            const struct table_info_target *target,
                            const struct server_clock *clock, struct error *err)
{
    const struct source_version *version = &info->version->source;
    const struct rows *rows = info->version->partitions;

    if (!version->versioned)
        return true;
    info->versioned = true;
    info->partition_key = version->partition_key;
    info->partition_count = version->partition_count;
    info->partitions = g_new0(struct table_info_partition, info->partition_count + 1);
    for (size_t i = 0; i < info->partition_count; i++) {
        const struct source_partition *from = &version->partitions[i];
        info->partitions[i] =
            (struct table_info_partition){from->id, from->version, from->bounds, INT64_MAX};
    }
    if (version->external) /* dated by when it is seen */
        return true;
    for (size_t i = 0; i < rows_count(rows); i++)
        table_info_find_partition(info, to_integer(rows_get(rows, i, "PartitionId")))->changed_at =
            latest_moment(clock, rows_get(rows, i, "VisibleVersionTime"));
    bool lacks_times = info->partition_count && !rows_get(rows, 0, "VisibleVersionTime");
    return !target->first || !lacks_times || read_times(info, conn, target, clock, err);
}

static bool is_finished_job(const struct rows *jobs, size_t i)
{
    /* A job has a row for each rollup too. */
    return g_strcmp0(rows_get(jobs, i, "State"), "FINISHED") == 0 &&
           g_strcmp0(rows_get(jobs, i, "IndexName"), rows_get(jobs, i, "TableName")) == 0;
}

/* A job does not say which columns it changed. One that is not listed has expired, or bears an
 * earlier name of the table. */
static void take_jobs(struct table_info *info, const struct rows *jobs,
                      const struct server_clock *clock)
{
    int64_t now = clock_calm_us(), altered_at = now, rewritten_at = 0, index = 0, version = 0;

    for (size_t i = 0; i < rows_count(jobs); i++) {
        if (!is_finished_job(jobs, i))
            continue;
        index = to_integer(rows_get(jobs, i, "IndexId"));
        version = to_integer(rows_get(jobs, i, "SchemaVersion"));
        altered_at = MIN(now, latest_moment(clock, rows_get(jobs, i, "FinishTime")));
        if (index != to_integer(rows_get(jobs, i, "OriginIndexId")))
            rewritten_at = altered_at;
        info->listed_jobs++;
    }
    info->listed_rewrite = rewritten_at != 0;
    if (!info->version->indexes) {
        info->index_id = index;
        info->schema_version = version;
    }
    if (index != info->index_id || version != info->schema_version)
        altered_at = now;
    for (size_t i = 0; i < info->column_count; i++) {
        info->columns[i].changed_at = rewritten_at;
        info->columns[i].added_at = altered_at;
    }
}

static bool take_schema(struct table_info *info, struct connection *conn, struct table_name name,
                        bool first, const struct server_clock *clock, struct error *err)
{
    const struct rows *indexes = info->version->indexes;

    if (info->version->jobs)
        take_jobs(info, info->version->jobs, clock);
    if (!indexes)
        return true;
    info->index_id = to_integer(rows_get(indexes, 0, "IndexId"));
    info->schema_version = to_integer(rows_get(indexes, 0, "SchemaVersion"));
    if (!first || !info->schema_version)
        return true;
    rows_auto_t *jobs = table_version_read_jobs(conn, name, err);
    if (jobs)
        take_jobs(info, jobs, clock);
    return jobs != NULL;
}

struct table_info *table_info_read(struct connection *conn, const struct table_info_target *target,
                                   struct error *err)
{
    struct table_info *info = g_new0(struct table_info, 1);
    struct table_name name = {target->catalog, target->database, target->name};
    bool native = !target->mysql && !target->view && g_str_equal(target->catalog, DEFAULT_CATALOG);
    struct server_clock clock = {0};

    info->text = g_string_chunk_new(1024);
    info->began_at = clock_steady_us();
    info->began_unix = clock_calm_us();
    bool ok = (!native || read_clock(&clock, conn, err)) &&
              (info->version = table_version_read(conn, name, native, err)) &&
              take_partitions(info, conn, target, &clock, err);
    if (ok)
        take_columns(info, target);
    ok = ok && take_schema(info, conn, name, target->first, &clock, err);
    zone_free(clock.zone);
    if (!ok) {
        table_info_free(info);
        return NULL;
    }
    info->view = target->view;
    info->has_clock = native;
    info->clock_ahead = clock.ahead;
    info->first_read_at = info->ended_unix = clock_calm_us();
    for (size_t i = 0; i < info->partition_count; i++) {
        struct table_info_partition *partition = &info->partitions[i];
        partition->changed_at = MIN(partition->changed_at, info->ended_unix);
    }
    return info;
}

void table_info_free(struct table_info *info)
{
    if (!info)
        return;
    table_version_unref(info->version);
    g_string_chunk_free(info->text);
    g_free(info->partitions);
    g_free(info->columns);
    g_free(info);
}

const struct table_info_column *table_info_find(const struct table_info *info, const char *column)
{
    for (size_t i = 0; i < info->column_count; i++)
        if (g_ascii_strcasecmp(info->columns[i].source.name, column) == 0)
            return &info->columns[i];
    return NULL;
}

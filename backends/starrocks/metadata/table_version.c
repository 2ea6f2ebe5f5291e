#include "backends/starrocks/metadata/table_version.h"

#include "backends/starrocks/metadata/iceberg_version.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    MAX_STATEMENT = 32 << 10,
};

static int64_t to_integer(const char *text)
{
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static struct rows *show(struct connection *conn, const char *what, bool synced,
                         struct table_name name, struct error *err)
{
    buf_auto_t sql = {.limit = MAX_STATEMENT};

    buf_addf(&sql, "SHOW %s FROM ", what);
    add_database_name(&sql, name.catalog, name.database);
    buf_addc(&sql, '.');
    connection_add_name(&sql, name.table);
    return (synced ? connection_query_synced : connection_query)(conn, buf_text(&sql),
                                                                 METADATA_TIMEOUT, err);
}

static int by_id(const void *left, const void *right)
{
    const struct source_partition *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static void take_partitions(struct source_version *version, const struct rows *rows)
{
    struct source_partition *partitions = g_new0(struct source_partition, rows_count(rows) + 1);

    for (size_t i = 0; i < rows_count(rows); i++) {
        const char *range = rows_get(rows, i, "Range"), *data = rows_get(rows, i, "DataVersion");
        /* Where there are no times, compaction raises the visible version too. */
        bool compacts = data && !rows_get(rows, i, "VisibleVersionTime");
        partitions[i] = (struct source_partition){
            .id = to_integer(rows_get(rows, i, "PartitionId")),
            .version = to_integer(compacts ? data : rows_get(rows, i, "VisibleVersion")),
            .bounds = range ? range : rows_get(rows, i, "List"),
        };
    }
    qsort(partitions, rows_count(rows), sizeof *partitions, by_id);
    version->versioned = true;
    version->partition_key = rows_get(rows, 0, "PartitionKey");
    version->partitions = partitions;
    version->partition_count = rows_count(rows);
}

static bool read_partitions(struct table_version *version, struct connection *conn,
                            struct table_name name, struct error *err)
{
    struct rows *rows = show(conn, "PARTITIONS", true, name, err);

    /* Tables of other engines can live in the default catalog. Any other refusal must not pass for
     * "no versions", which would hide what they show. */
    if (!rows)
        return connection_was_refused(conn) && strstr(err->text, " is not OLAP");
    if (rows_count(rows) && !rows_get(rows, 0, "VisibleVersion")) {
        rows_free(rows);
        return true;
    }
    version->partitions = rows;
    take_partitions(&version->source, rows);
    return true;
}

static bool read_external(struct table_version *version, struct connection *conn,
                          struct table_name name, struct error *err)
{
    struct source_partition whole = {.id = 1};
    bool under_ranger = false;
    enum iceberg_reading reading =
        iceberg_version_read(conn, name, &whole.version, &under_ranger, err);

    if (reading == ICEBERG_REFUSED)
        version->refusal = g_strdup(err->text);
    if (reading == ICEBERG_VERSION)
        version->source = (struct source_version){.versioned = true,
                                                  .external = true,
                                                  .under_ranger = under_ranger,
                                                  .partition_key = "",
                                                  .partitions = g_memdup2(&whole, sizeof whole),
                                                  .partition_count = 1};
    return reading != ICEBERG_FAILED;
}

struct rows *table_version_read_jobs(struct connection *conn, struct table_name name,
                                     struct error *err)
{
    buf_auto_t sql = {.limit = MAX_STATEMENT};

    buf_adds(&sql, "SHOW ALTER TABLE COLUMN FROM ");
    connection_add_name(&sql, name.database);
    buf_adds(&sql, " WHERE TableName = ");
    connection_add_string(&sql, name.table);
    return connection_query(conn, buf_text(&sql), METADATA_TIMEOUT, err);
}

/* Shows that a column was dropped and added again. It takes OPERATE; the list of jobs does not. */
static bool read_indexes(struct table_version *version, struct connection *conn,
                         struct table_name name, struct error *err)
{
    g_autofree char *path = g_strdup_printf("/dbs/%s/%s/index_schema", name.database, name.table);
    buf_auto_t sql = {.limit = MAX_STATEMENT};

    buf_adds(&sql, "SHOW PROC ");
    connection_add_string(&sql, path);
    version->indexes = connection_query(conn, buf_text(&sql), METADATA_TIMEOUT, err);
    if (!version->indexes && connection_was_refused(conn))
        version->jobs = table_version_read_jobs(conn, name, err);
    return version->indexes || version->jobs;
}

static uint64_t add_cells(uint64_t stamp, const struct rows *rows, const char *column)
{
    for (size_t i = 0; rows && i < rows_count(rows); i++) {
        const char *cell = rows_get(rows, i, column);
        stamp = XXH3_64bits_withSeed(cell, cell ? strlen(cell) + 1 : 0, stamp);
    }
    return stamp;
}

static uint64_t schema_of(const struct table_version *version)
{
    uint64_t stamp = add_cells(0, version->columns, "Field");

    stamp = add_cells(stamp, version->columns, "Type");
    stamp = add_cells(stamp, version->columns, "Null");
    stamp = add_cells(stamp, version->jobs, "JobId");
    stamp = add_cells(stamp, version->jobs, "State");
    stamp = add_cells(stamp, version->indexes, "IndexId");
    return add_cells(stamp, version->indexes, "SchemaVersion");
}

struct table_version *table_version_read(struct connection *conn, struct table_name name,
                                         bool native, struct error *err)
{
    struct table_version *version = g_atomic_rc_box_new0(struct table_version);
    bool external = name.catalog && !g_str_equal(name.catalog, DEFAULT_CATALOG);

    if ((!native || read_partitions(version, conn, name, err)) &&
        (!external || read_external(version, conn, name, err)) &&
        (version->columns = show(conn, "FULL COLUMNS", false, name, err)) &&
        (!version->partitions || read_indexes(version, conn, name, err))) {
        version->source.schema = schema_of(version);
        return version;
    }
    table_version_unref(version);
    return NULL;
}

struct table_version *table_version_ref(struct table_version *version)
{
    return g_atomic_rc_box_acquire(version);
}

static void clear_version(void *data)
{
    struct table_version *version = data;

    g_free((void *)version->source.partitions);
    rows_free(version->columns);
    rows_free(version->partitions);
    rows_free(version->indexes);
    g_free(version->refusal);
    rows_free(version->jobs);
}

void table_version_unref(struct table_version *version)
{
    if (version)
        g_atomic_rc_box_release_full(version, clear_version);
}

/* Every frontend forwards the statement to the leader, whose own row is up to date, or is -1 while
 * its journal is closed. The others lag, and cannot stand in for it. */
int64_t table_version_read_journal(struct connection *conn)
{
    struct error ignored;
    rows_auto_t *rows = connection_query(conn, "SHOW FRONTENDS", METADATA_TIMEOUT, &ignored);
    int64_t last = 0;

    for (size_t i = 0; rows && i < rows_count(rows); i++) {
        int64_t id = to_integer(rows_get(rows, i, "ReplayedJournalId"));
        if (id < 0)
            return 0;
        last = MAX(last, id);
    }
    return last;
}

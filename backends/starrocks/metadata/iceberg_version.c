#include "backends/starrocks/metadata/iceberg_version.h"

#include <string.h>
#include <xxhash.h>

enum {
    MAX_STATEMENT = 32 << 10,
};

static enum iceberg_reading failure(const struct connection *conn)
{
    return connection_was_refused(conn) ? ICEBERG_REFUSED : ICEBERG_FAILED;
}

/* The properties follow the catalog's comment, one to a line. */
static bool has_property(const char *definition, const char *key, const char *value)
{
    const char *properties = definition ? g_strrstr(definition, "\nPROPERTIES (") : NULL;
    g_autofree char *pattern =
        g_strdup_printf("^(?:PROPERTIES \\()?\"%s\" *= *\"(?i:%s)\",?$", key, value);

    return properties &&
           g_regex_match_simple(pattern, properties, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* By default each frontend keeps its own copy of a table's metadata for up to half an hour. What
 * one shows then says nothing of what another reads, or of what Kylin read. */
static bool is_uncached_iceberg(const char *definition)
{
    return has_property(definition, "type", "iceberg") &&
           (has_property(definition, "iceberg_table_cache_ttl_sec", "0") ||
            has_property(definition, "enable_iceberg_metadata_cache", "false"));
}

static struct rows *read_catalog(struct connection *conn, const char *catalog, struct error *err)
{
    buf_auto_t sql = {.limit = MAX_STATEMENT};

    buf_adds(&sql, "SHOW CREATE CATALOG ");
    connection_add_name(&sql, catalog);
    return connection_query(conn, buf_text(&sql), METADATA_TIMEOUT, err);
}

/* A table that is made again can repeat the names of the files, but not the snapshots' ids. */
static struct rows *read_log(struct connection *conn, struct table_name name, struct error *err)
{
    g_autofree char *log = g_strconcat(name.table, "$metadata_log_entries", NULL);
    buf_auto_t sql = {.limit = MAX_STATEMENT};

    buf_adds(&sql, "SELECT /*+ SET_VAR(time_zone = '+00:00') */ `file`, `timestamp`, "
                   "`latest_snapshot_id` FROM ");
    add_database_name(&sql, name.catalog, name.database);
    buf_addc(&sql, '.');
    connection_add_name(&sql, log);
    return connection_query_synced(conn, buf_text(&sql), METADATA_TIMEOUT, err);
}

static uint64_t hash_entry(const struct rows *log, size_t row)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < rows_column_count(log); i++) {
        const char *cell = rows_at(log, row, i);
        hash = XXH3_64bits_withSeed(cell, cell ? strlen(cell) + 1 : 0, hash);
    }
    return hash;
}

enum iceberg_reading iceberg_version_read(struct connection *conn, struct table_name name,
                                          int64_t *version, bool *under_ranger, struct error *err)
{
    rows_auto_t *catalog = read_catalog(conn, name.catalog, err);
    if (!catalog)
        return failure(conn);
    if (!is_uncached_iceberg(rows_at(catalog, 0, 1)))
        return ICEBERG_NO_VERSION;
    *under_ranger = is_catalog_under_ranger(rows_at(catalog, 0, 1));

    rows_auto_t *log = read_log(conn, name, err);
    if (!log)
        return failure(conn);

    /* Writers' clocks differ, so nothing tells which entry is the last. All of them count. */
    uint64_t sum = 0;
    for (size_t i = 0; i < rows_count(log); i++) {
        if (!rows_get(log, i, "file"))
            return ICEBERG_NO_VERSION;
        sum += hash_entry(log, i);
    }
    *version = (int64_t)(sum >> 1);
    /* StarRocks shows no log until the table has a snapshot. */
    return rows_count(log) ? ICEBERG_VERSION : ICEBERG_NO_VERSION;
}

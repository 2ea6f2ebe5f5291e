#include "backends/starrocks/metadata/database_info.h"

#include <mysqld_error.h>
#include <string.h>

enum {
    MAX_STATEMENT = 16 << 10,
    ER_FUNCTION_NAME_COLLISION = 1630,
};

char *fold_table_name(const char *name)
{
    return g_utf8_validate(name, -1, NULL) ? g_utf8_casefold(name, -1) : g_strdup(name);
}

void add_database_name(struct buf *sql, const char *catalog, const char *database)
{
    if (!g_str_equal(catalog, DEFAULT_CATALOG)) {
        connection_add_name(sql, catalog);
        buf_addc(sql, '.');
    }
    connection_add_name(sql, database);
}

bool is_mysql_version_refusal(unsigned code)
{
    return code == ER_NO_DB_ERROR || code == ER_SP_DOES_NOT_EXIST ||
           code == ER_PROCACCESS_DENIED_ERROR || code == ER_FUNCTION_NAME_COLLISION;
}

/* Being MySQL waives the Ranger rule, so it takes one of MySQL's own errors to say so. With
 * the LIMIT, StarRocks needs no backend. */
static bool read_kind(struct database_info *info, struct connection *conn, struct error *err)
{
    bool ran = connection_execute(conn, "SELECT current_version() LIMIT 0", METADATA_TIMEOUT, err);
    unsigned code = connection_refusal(conn);

    info->mysql = is_mysql_version_refusal(code);
    return ran || code;
}

static bool read_cluster_access(struct database_info *info, struct connection *conn,
                                struct error *err)
{
    rows_auto_t *rows = connection_query(conn, "ADMIN SHOW FRONTEND CONFIG LIKE 'access_control'",
                                         METADATA_TIMEOUT, err);
    if (!rows && !connection_was_refused(conn))
        return false;

    const char *value = NULL;
    for (size_t i = 0; rows && i < rows_count(rows); i++)
        if (g_strcmp0(rows_get(rows, i, "Key"), "access_control") == 0)
            value = rows_get(rows, i, "Value");
    if (!value)
        info->access_problem =
            g_strdup("turnout's account cannot read StarRocks' access_control setting; grant it "
                     "OPERATE ON SYSTEM");
    else if (!g_str_equal(value, "native"))
        info->access_problem = g_strdup_printf(
            "StarRocks' access_control is '%.40s', whose row filters and masks Kylin would bypass; "
            "use native access control",
            value);
    return true;
}

bool is_catalog_under_ranger(const char *definition)
{
    return g_regex_match_simple(
        "ranger\\.plugin\\.|catalog\\.access\\.control\"\\s*=\\s*\"(?!native\")", definition,
        G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool read_catalog_access(struct database_info *info, struct connection *conn,
                                const char *catalog, struct error *err)
{
    buf_auto_t sql = {.limit = MAX_STATEMENT};

    if (info->access_problem || g_str_equal(catalog, DEFAULT_CATALOG))
        return true;
    buf_adds(&sql, "SHOW CREATE CATALOG ");
    connection_add_name(&sql, catalog);
    rows_auto_t *rows = connection_query(conn, buf_text(&sql), METADATA_TIMEOUT, err);
    if (!rows && !connection_was_refused(conn))
        return false;

    /* The definition may hold secrets: quote none of it. */
    const char *definition = rows ? rows_at(rows, 0, 1) : NULL;
    if (!definition)
        info->access_problem = g_strdup_printf(
            "turnout's account cannot read the catalog's properties; grant it USAGE ON CATALOG %s",
            catalog);
    else if (is_catalog_under_ranger(definition))
        info->access_problem = g_strdup_printf(
            "catalog %s is under Ranger or other outside access control, whose row filters and "
            "masks Kylin would bypass; use native access control",
            catalog);
    return true;
}

static void free_table(void *data)
{
    struct database_table *table = data;
    g_free(table->name);
    g_free(table->twin);
    g_free(table);
}

static void add_table(struct database_info *info, const char *name, const char *type)
{
    char *key = fold_table_name(name);
    struct database_table *table = g_hash_table_lookup(info->tables, key);

    if (table) {
        g_free(key);
        g_free(table->twin);
        table->twin = g_strdup(name);
        return;
    }
    table = g_new(struct database_table, 1);
    *table = (struct database_table){g_strdup(name), !type || strcasestr(type, "view"), NULL};
    g_hash_table_insert(info->tables, key, table);
}

static bool read_tables(struct database_info *info, struct connection *conn, const char *catalog,
                        const char *database, struct error *err)
{
    buf_auto_t sql = {.limit = MAX_STATEMENT};

    buf_adds(&sql, "SHOW FULL TABLES FROM ");
    add_database_name(&sql, catalog, database);
    rows_auto_t *rows = connection_query(conn, buf_text(&sql), METADATA_TIMEOUT, err);
    if (!rows)
        return false;
    for (size_t i = 0; i < rows_count(rows); i++)
        if (rows_at(rows, i, 0))
            add_table(info, rows_at(rows, i, 0), rows_at(rows, i, 1));
    return true;
}

struct database_info *database_info_read(struct connection *conn, const char *catalog,
                                         const char *database, struct error *err)
{
    struct database_info *info = g_new0(struct database_info, 1);

    info->tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_table);
    if (read_kind(info, conn, err) && (info->mysql || read_cluster_access(info, conn, err)) &&
        read_catalog_access(info, conn, catalog, err) &&
        read_tables(info, conn, catalog, database, err))
        return info;
    database_info_free(info);
    return NULL;
}

void database_info_free(struct database_info *info)
{
    if (!info)
        return;
    g_hash_table_unref(info->tables);
    g_free(info->access_problem);
    g_free(info);
}

const struct database_table *database_info_find(const struct database_info *info, const char *name)
{
    g_autofree char *key = fold_table_name(name);

    return g_hash_table_lookup(info->tables, key);
}

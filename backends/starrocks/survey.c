#include "backends/starrocks/survey.h"

#include <mysqld_error.h>
#include <string.h>

enum {
    MAX_STATEMENT = 16 << 10,
    ER_FUNCTION_NAME_COLLISION = 1630,
};

char *survey_fold(const char *name)
{
    return g_utf8_validate(name, -1, NULL) ? g_utf8_casefold(name, -1) : g_strdup(name);
}

void survey_add_database(struct buf *sql, const char *catalog, const char *database)
{
    if (!g_str_equal(catalog, DEFAULT_CATALOG)) {
        connection_add_name(sql, catalog);
        buf_addc(sql, '.');
    }
    connection_add_name(sql, database);
}

bool survey_is_mysql_refusal(unsigned code)
{
    return code == ER_NO_DB_ERROR || code == ER_SP_DOES_NOT_EXIST ||
           code == ER_PROCACCESS_DENIED_ERROR || code == ER_FUNCTION_NAME_COLLISION;
}

/* Being MySQL waives the Ranger rule, so it takes one of MySQL's own errors to say so. With
 * the LIMIT, StarRocks needs no backend. */
static bool read_kind(struct survey *survey, struct connection *conn, struct error *err)
{
    struct rows *rows =
        connection_query(conn, "SELECT current_version() LIMIT 0", METADATA_TIMEOUT, err);
    unsigned code = connection_refusal(conn);

    survey->mysql = survey_is_mysql_refusal(code);
    bool answered = rows || code;
    rows_free(rows);
    return answered;
}

static bool read_cluster_access(struct survey *survey, struct connection *conn, struct error *err)
{
    struct rows *rows = connection_query(conn, "ADMIN SHOW FRONTEND CONFIG LIKE 'access_control'",
                                         METADATA_TIMEOUT, err);
    if (!rows && !connection_was_refused(conn))
        return false;

    const char *value = NULL;
    for (size_t i = 0; rows && i < rows_count(rows); i++)
        if (g_strcmp0(rows_get(rows, i, "Key"), "access_control") == 0)
            value = rows_get(rows, i, "Value");
    if (!value)
        survey->access_problem =
            g_strdup("turnout's account cannot read StarRocks' access_control setting; grant it "
                     "OPERATE ON SYSTEM");
    else if (!g_str_equal(value, "native"))
        survey->access_problem = g_strdup_printf(
            "StarRocks' access_control is '%.40s', whose row filters and masks Kylin would bypass; "
            "use native access control",
            value);
    rows_free(rows);
    return true;
}

static bool read_catalog_access(struct survey *survey, struct connection *conn, const char *catalog,
                                struct error *err)
{
    struct buf sql = {.limit = MAX_STATEMENT};

    buf_adds(&sql, "SHOW CREATE CATALOG ");
    connection_add_name(&sql, catalog);
    struct rows *rows = connection_query(conn, buf_text(&sql), METADATA_TIMEOUT, err);
    buf_free(&sql);
    if (!rows && !connection_was_refused(conn))
        return false;

    /* The definition may hold secrets: quote none of it. */
    const char *definition = rows ? rows_at(rows, 0, 1) : NULL;
    if (!definition)
        survey->access_problem = g_strdup_printf(
            "turnout's account cannot read the catalog's properties; grant it USAGE ON CATALOG %s",
            catalog);
    else if (g_regex_match_simple(
                 "ranger\\.plugin\\.|catalog\\.access\\.control\"\\s*=\\s*\"(?!native\")",
                 definition, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        survey->access_problem = g_strdup_printf(
            "catalog %s is under Ranger or other outside access control, whose row filters and "
            "masks Kylin would bypass; use native access control",
            catalog);
    rows_free(rows);
    return true;
}

static void free_table(void *data)
{
    struct survey_table *table = data;
    g_free(table->name);
    g_free(table->twin);
    g_free(table);
}

static void add_table(struct survey *survey, const char *name, const char *type)
{
    char *key = survey_fold(name);
    struct survey_table *table = g_hash_table_lookup(survey->tables, key);

    if (table) {
        g_free(key);
        g_free(table->twin);
        table->twin = g_strdup(name);
        return;
    }
    table = g_new(struct survey_table, 1);
    *table = (struct survey_table){g_strdup(name), !type || strcasestr(type, "view"), NULL};
    g_hash_table_insert(survey->tables, key, table);
}

static bool read_tables(struct survey *survey, struct connection *conn, const char *catalog,
                        const char *database, struct error *err)
{
    struct buf sql = {.limit = MAX_STATEMENT};

    buf_adds(&sql, "SHOW FULL TABLES FROM ");
    survey_add_database(&sql, catalog, database);
    struct rows *rows = connection_query(conn, buf_text(&sql), METADATA_TIMEOUT, err);
    buf_free(&sql);
    if (!rows)
        return false;
    for (size_t i = 0; i < rows_count(rows); i++)
        if (rows_at(rows, i, 0))
            add_table(survey, rows_at(rows, i, 0), rows_at(rows, i, 1));
    rows_free(rows);
    return true;
}

struct survey *survey_read(struct connection *conn, const char *catalog, const char *database,
                           struct error *err)
{
    struct survey *survey = g_new0(struct survey, 1);

    survey->tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_table);
    if (!read_kind(survey, conn, err))
        goto fail;
    if (!survey->mysql && !read_cluster_access(survey, conn, err))
        goto fail;
    if (!survey->access_problem && !g_str_equal(catalog, DEFAULT_CATALOG) &&
        !read_catalog_access(survey, conn, catalog, err))
        goto fail;
    if (!read_tables(survey, conn, catalog, database, err))
        goto fail;
    return survey;

fail:
    survey_free(survey);
    return NULL;
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    g_hash_table_unref(survey->tables);
    g_free(survey->access_problem);
    g_free(survey);
}

const struct survey_table *survey_find(const struct survey *survey, const char *name)
{
    char *key = survey_fold(name);
    const struct survey_table *table = g_hash_table_lookup(survey->tables, key);

    g_free(key);
    return table;
}

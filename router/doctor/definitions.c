/* Whether turnout's account can read the definitions of views, and of what lies beneath them. A
 * server does not list what an account may not read, so this goes by the account's grants. */
#include "router/doctor/diagnosis.h"

#include "parser/sql/definition.h"

#include <string.h>

enum {
    MAX_SQL = 4096,
};

static const char check[] = "starrocks_views";
static const char *const kinds[] = {"TABLES", "VIEWS", "MATERIALIZED VIEWS"};

/* Adds the lines that are about StarRocks' own catalog. */
static bool read_grants(struct connection *conn, const char *sql, GPtrArray *lines,
                        struct error *err)
{
    rows_auto_t *rows = connection_query(conn, sql, METADATA_TIMEOUT, err);

    for (size_t i = 0; rows && i < rows_count(rows); i++) {
        const char *line = rows_at(rows, i, rows_column_count(rows) - 1);
        if (line && !definition_is_external(rows_get(rows, i, "Catalog")))
            g_ptr_array_add(lines, g_strdup(line));
    }
    return rows;
}

static void read_roles(struct diagnosis *e, struct connection *conn, GPtrArray *lines)
{
    struct error err;
    const char *active = diagnosis_value(e, conn, "SELECT current_role()", METADATA_TIMEOUT, &err);
    g_auto(GStrv) roles = g_strsplit(active && strcmp(active, "NONE") != 0 ? active : "", ",", -1);

    for (char **role = roles; *role; role++) {
        buf_auto_t sql = {.limit = MAX_SQL};
        buf_adds(&sql, "SHOW GRANTS FOR ROLE ");
        connection_add_name(&sql, g_strstrip(*role));
        read_grants(conn, buf_text(&sql), lines, &err);
    }
}

static bool has_grant(const GPtrArray *lines, const char *privilege, const char *target)
{
    for (guint i = 0; i < lines->len; i++) {
        const char *line = lines->pdata[i], *on = strstr(line, target);
        if (on && (g_strstr_len(line, on - line, privilege) ||
                   g_strstr_len(line, on - line, "ALL PRIVILEGES")))
            return true;
    }
    return false;
}

void diagnose_definitions(struct diagnosis *e, struct connection *conn, bool mysql)
{
    const char *user = e->settings->starrocks.user;
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) lacking = g_string_new("");
    struct error err;

    if (!read_grants(conn, "SHOW GRANTS", lines, &err)) {
        diagnosis_skip(e, check, "SHOW GRANTS fails: %s", err.text);
        return;
    }
    if (!mysql)
        read_roles(e, conn, lines);
    else if (!has_grant(lines, "SELECT", " ON *.* ") || !has_grant(lines, "SHOW VIEW", " ON *.* "))
        g_string_append_printf(lacking, "GRANT SELECT, SHOW VIEW ON *.* TO %s; ", user);
    for (size_t i = 0; !mysql && i < COUNT_OF(kinds); i++) {
        const char *target = diagnosis_text(e, " ON ALL %s IN ALL DATABASES ", kinds[i]);
        if (!has_grant(lines, "SELECT", target))
            g_string_append_printf(lacking, "GRANT SELECT%sTO USER %s; ", target, user);
    }
    if (!lacking->len)
        diagnosis_ok(e, check, "turnout's account can see what lies beneath every view");
    else
        diagnosis_warn(e, check,
                       diagnosis_text(e,
                                      "%sor grant the same for each database that clients read. "
                                      "Where it cannot see, guards and the history miss the "
                                      "tables of a view, and rules on tables may refuse it.",
                                      lacking->str),
                       "turnout's account may not see what lies beneath every view");
}

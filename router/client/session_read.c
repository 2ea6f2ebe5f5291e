#include "router/client/session.h"

#include "parser/wire/result.h"
#include "router/client/client.h"
#include "router/problems.h"

#include <stdlib.h>
#include <string.h>

/* The LIMIT overrides sql_select_limit. Each server fails the other's question. */
static const char starrocks_question[] =
    "SELECT current_user(), current_role(), database(), @@time_zone, @@sql_mode, "
    "@@sql_select_limit, catalog(), @@sql_dialect, @@enable_groupby_use_output_alias LIMIT 1";
static const char mysql_question[] =
    "SELECT current_user(), current_role(), database(), @@time_zone, @@sql_mode, "
    "@@sql_select_limit, @@system_time_zone, @@character_set_client, @@character_set_results, "
    "@@character_set_connection, @@collation_connection, @@div_precision_increment, "
    "@@thread_stack LIMIT 1";

enum cell {
    CELL_USER,
    CELL_ROLES,
    CELL_DATABASE,
    CELL_TIME_ZONE,
    CELL_SQL_MODE,
    CELL_SELECT_LIMIT,

    CELL_CATALOG,
    CELL_DIALECT,
    CELL_GROUP_BY_ALIAS,
    STARROCKS_CELLS,

    CELL_SYSTEM_ZONE = CELL_SELECT_LIMIT + 1,
    CELL_FIRST_CHARSET,
    CELL_LAST_CHARSET = CELL_FIRST_CHARSET + 2,
    MYSQL_CELLS = CELL_LAST_CHARSET + 4,
};

enum {
    MAX_ROW = 16 << 10
};

static bool is(const char *text, const char *other)
{
    return g_ascii_strcasecmp(text, other) == 0;
}

static bool read_limit(const char *text, int64_t *limit)
{
    guint64 number;

    if (!g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, &number, NULL))
        return false;
    *limit = number >= INT64_MAX ? -1 : (int64_t)number;
    return true;
}

/* StarRocks speaks UTF-8 whatever the client asks for; MySQL converts. */
static bool read_mysql(struct session_reading *reading, const char *const *cells)
{
    reading->state.catalog = "default_catalog";
    reading->state.dialect = "";
    if (is(cells[CELL_TIME_ZONE], "SYSTEM") && is(cells[CELL_SYSTEM_ZONE], "UTC"))
        reading->state.time_zone = "UTC"; /* other abbreviations name no one zone */
    for (int i = CELL_FIRST_CHARSET; i <= CELL_LAST_CHARSET; i++) {
        if (is(cells[i], "utf8mb4"))
            continue;
        reading->ascii_only = true;
        if (*cells[i] && !is(cells[i], "utf8mb3") && !is(cells[i], "utf8") &&
            !is(cells[i], "latin1") && !is(cells[i], "ascii"))
            return false;
    }
    return true;
}

static bool interpret(struct session_reading *reading, const char *const *cells, bool mysql)
{
    struct session_state *state = &reading->state;

    reading->effective_user = cells[CELL_USER];
    state->starrocks = !mysql;
    state->database = cells[CELL_DATABASE];
    state->time_zone = cells[CELL_TIME_ZONE];
    state->sql_mode = cells[CELL_SQL_MODE];
    if (!*cells[CELL_USER] || !read_limit(cells[CELL_SELECT_LIMIT], &state->select_limit))
        return false;
    if (mysql)
        return read_mysql(reading, cells);
    state->catalog = cells[CELL_CATALOG];
    state->dialect = cells[CELL_DIALECT];
    state->group_by_alias =
        !is(cells[CELL_GROUP_BY_ALIAS], "0") && !is(cells[CELL_GROUP_BY_ALIAS], "false");
    return true;
}

const char *session_question(bool mysql)
{
    return mysql ? mysql_question : starrocks_question;
}

bool session_interpret(struct session_reading *reading, const char *const *cells, size_t count,
                       bool mysql)
{
    return count == (mysql ? MYSQL_CELLS : STARROCKS_CELLS) && interpret(reading, cells, mysql);
}

/* One block holds the reading, the row, and each of its cells as a string. */
static struct session_reading *parse_reading(const struct link *link, bool mysql)
{
    size_t count = mysql ? MYSQL_CELLS : STARROCKS_CELLS;
    struct wire_span spans[MYSQL_CELLS];
    const char *cells[MYSQL_CELLS];
    struct wire_result result;

    if (link->reply.failed || link->reply.rows != 1 || link->collected.failed ||
        !wire_parse_result(wire_span_of(&link->collected), link->deprecate_eof, &result) ||
        result.first_row.len > MAX_ROW || !wire_parse_text_row(result.first_row, spans, count))
        return NULL;
    struct wire_span row = result.first_row;
    struct session_reading *reading = calloc(1, sizeof *reading + 2 * row.len);
    if (!reading)
        return NULL;

    reading->row = (struct wire_span){memcpy(reading + 1, row.data, row.len), row.len};
    char *at = (char *)(reading + 1) + row.len;
    bool ok = true;
    for (size_t i = 0; i < count; at += spans[i++].len + 1) {
        cells[i] = spans[i].len ? memcpy(at, spans[i].data, spans[i].len) : at;
        ok &= strlen(at) == spans[i].len;
    }
    if (ok && interpret(reading, cells, mysql))
        return reading;
    free(reading);
    return NULL;
}

static void take_reading(struct client *c, bool mysql)
{
    struct session *session = &c->session;

    session->reading = parse_reading(&c->link, mysql);
    if (session->reading) {
        session->mysql = mysql;
        g_free(session->catalog);
        g_free(session->database);
        session->catalog = g_strdup(session->reading->state.catalog);
        session->database = g_strdup(session->reading->state.database);
    }
    problems_note(c->shared->parts.problems, PROBLEM_SESSION, "",
                  session->reading       ? NULL
                  : c->link.reply.failed ? c->link.reply.error.message
                                         : "its reply is not one that turnout understands");
    session->then(c);
}

static void on_starrocks_reply(struct client *c)
{
    take_reading(c, false);
}

static void ask_starrocks(struct client *c)
{
    client_ask(c, WIRE_COM_QUERY, wire_span_text(starrocks_question), WIRE_SHAPE_RESULTS,
               on_starrocks_reply);
}

static void on_mysql_reply(struct client *c)
{
    if (c->link.reply.failed) /* perhaps a StarRocks that greets as MySQL does */
        ask_starrocks(c);
    else
        take_reading(c, true);
}

void session_read(struct client *c, void (*then)(struct client *))
{
    struct session *session = &c->session;
    int64_t now = clock_steady_us();

    /* Roles can be taken away from outside, so a reading ages as a probe does. */
    if (session->reading && probe_cache_is_current(c->shared->probes, session->asked, now)) {
        then(c);
        return;
    }
    free(session->reading);
    session->reading = NULL;
    session->asked = probe_cache_stamp(c->shared->probes, now);
    session->then = then;
    if (session->mysql)
        client_ask(c, WIRE_COM_QUERY, wire_span_text(mysql_question), WIRE_SHAPE_RESULTS,
                   on_mysql_reply);
    else
        ask_starrocks(c);
}

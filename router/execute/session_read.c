#include "router/execute/session.h"

#include "common/macros.h"
#include "router/execute/channel.h"
#include "router/runtime/problems.h"

#include <string.h>

/* Each server fails the other's question.
 *
 * StarRocks takes current_user(), current_role(), database() and catalog() for one expression, so
 * each needs a wrapper of another shape. Any limit on the rows would send the question to a
 * backend, so the hint lifts it. SHOW VARIABLES follows, which hides enable_strict_type. */
static const char starrocks_question[] =
    "SELECT /*+ SET_VAR(sql_select_limit = 9223372036854775807) */ current_user(), "
    "concat(current_role(), ''), concat('', database()), @@time_zone, @@sql_mode, "
    "concat('', catalog(), ''), @@sql_dialect, @@enable_groupby_use_output_alias, "
    "@@enable_strict_type";
static const char mysql_question[] =
    "SELECT current_user(), current_role(), database(), @@time_zone, @@sql_mode, "
    "@@sql_select_limit, @@sql_big_selects, @@system_time_zone, @@character_set_client, "
    "@@character_set_results, @@character_set_connection, @@collation_connection, "
    "@@div_precision_increment, @@thread_stack LIMIT 1";

enum cell {
    CELL_USER,
    CELL_ROLES,
    CELL_DATABASE,
    CELL_TIME_ZONE,
    CELL_SQL_MODE,

    CELL_CATALOG,
    CELL_DIALECT,
    CELL_GROUP_BY_ALIAS,
    CELL_STRICT_TYPE,
    STARROCKS_CELLS,

    CELL_SELECT_LIMIT = CELL_SQL_MODE + 1,
    CELL_BIG_SELECTS,
    CELL_SYSTEM_ZONE,
    CELL_FIRST_CHARSET,
    CELL_LAST_CHARSET = CELL_FIRST_CHARSET + 2,
    MYSQL_CELLS = CELL_LAST_CHARSET + 4,
};

enum {
    MAX_ROW = 16 << 10,
    MAX_VARIABLE = 64, /* of a name or value that is understood */
    DIGEST_SIZE = 32,
};

static bool is(const char *text, const char *other)
{
    return g_ascii_strcasecmp(text, other) == 0;
}

/* StarRocks speaks UTF-8 whatever the client asks for; MySQL converts. */
static bool read_mysql(struct session_reading *reading, const char *const *cells)
{
    reading->state.catalog = "default_catalog";
    reading->state.dialect = "";
    session_note_variable(&reading->state, "sql_select_limit", cells[CELL_SELECT_LIMIT]);
    if (is(cells[CELL_BIG_SELECTS], "0"))
        reading->state.restriction = "max_join_size";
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

bool session_interpret(struct session_reading *reading, const char *const *cells, size_t count,
                       bool mysql)
{
    struct session_state *state = &reading->state;

    if (count != (mysql ? MYSQL_CELLS : STARROCKS_CELLS))
        return false;
    reading->effective_user = cells[CELL_USER];
    state->starrocks = !mysql;
    state->database = cells[CELL_DATABASE];
    state->time_zone = cells[CELL_TIME_ZONE];
    state->sql_mode = cells[CELL_SQL_MODE];
    if (!*cells[CELL_USER])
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

/* One block holds the reading, the row, the digest of the variables, and each cell as a string. */
static struct session_reading *parse_reading(const struct channel *ch, bool mysql)
{
    size_t count = mysql ? MYSQL_CELLS : STARROCKS_CELLS;
    struct wire_span spans[MYSQL_CELLS];
    const char *cells[MYSQL_CELLS];
    struct wire_result result;

    if (ch->link.reply.rows != 1 || !channel_result(ch, &result) ||
        result.first_row.len > MAX_ROW || !wire_parse_text_row(result.first_row, spans, count))
        return NULL;
    struct wire_span row = result.first_row;
    struct session_reading *reading = g_malloc0(sizeof *reading + 2 * row.len + DIGEST_SIZE);

    reading->row =
        (struct wire_span){memcpy(reading + 1, row.data, row.len), row.len + DIGEST_SIZE};
    char *at = (char *)(reading + 1) + reading->row.len;
    bool ok = true;
    for (size_t i = 0; i < count; at += spans[i++].len + 1) {
        cells[i] = spans[i].len ? memcpy(at, spans[i].data, spans[i].len) : at;
        ok &= strlen(at) == spans[i].len;
    }
    if (ok && session_interpret(reading, cells, count, mysql))
        return reading;
    g_free(reading);
    return NULL;
}

/* Any variable may change what StarRocks makes of a query, so all of them go into the digest. */
static bool read_variables(struct session_reading *reading, const struct channel *ch)
{
    const struct link *link = &ch->link;
    struct wire_span reply = wire_span_of(&link->collected), cells[2];
    struct wire_result result;

    if (!link->reply.rows || !channel_result(ch, &result))
        return false;
    const uint8_t *rows = result.first_row.data - WIRE_HEADER;
    struct wire_reader r =
        wire_reader_of((struct wire_span){rows, reply.len - (size_t)(rows - reply.data)});
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);

    for (uint64_t i = 0; i < link->reply.rows; i++) {
        struct wire_span row = wire_get_packet(&r);
        char text[2][MAX_VARIABLE] = {0};
        if (!wire_parse_text_row(row, cells, COUNT_OF(cells)))
            return false;
        for (size_t j = 0; j < COUNT_OF(cells); j++)
            if (cells[j].len)
                memcpy(text[j], cells[j].data, MIN(cells[j].len, MAX_VARIABLE - 1));
        session_note_variable(&reading->state, text[0], text[1]);
        g_checksum_update(digest, row.data, (gssize)row.len);
    }
    g_checksum_get_digest(digest, (uint8_t *)(reading + 1) + reading->row.len - DIGEST_SIZE,
                          &(gsize){DIGEST_SIZE});
    return true;
}

static void end_reading(struct channel *ch)
{
    struct session *session = &ch->session;

    if (session->reading) {
        session->mysql = !session->reading->state.starrocks;
        g_free(session->catalog);
        g_free(session->database);
        session->catalog = g_strdup(session->reading->state.catalog);
        session->database = g_strdup(session->reading->state.database);
    }
    problems_note(ch->shared->parts.problems, PROBLEM_SESSION, "",
                  session->reading        ? NULL
                  : ch->link.reply.failed ? ch->link.reply.error.message
                                          : "its reply is not one that turnout understands");
    session->then(ch);
}

static void on_variables(struct channel *ch)
{
    if (!read_variables(ch->session.reading, ch))
        g_clear_pointer(&ch->session.reading, g_free);
    end_reading(ch);
}

static void on_starrocks_reply(struct channel *ch)
{
    ch->session.reading = parse_reading(ch, false);
    if (ch->session.reading)
        channel_query(ch, SESSION_VARIABLES_QUESTION, on_variables);
    else
        end_reading(ch);
}

static void on_mysql_reply(struct channel *ch)
{
    ch->session.reading = parse_reading(ch, true);
    if (ch->link.reply.failed) /* perhaps a StarRocks that greets as MySQL does */
        channel_query(ch, starrocks_question, on_starrocks_reply);
    else
        end_reading(ch);
}

void session_read(struct channel *ch, void (*then)(struct channel *))
{
    struct session *session = &ch->session;
    bool reuses_probes = ch->shared->parts.settings->starrocks.probe_lifetime > 0;

    /* Only the roles can change from outside, and they matter only in the key of a reused probe. */
    if (session->reading &&
        (!reuses_probes ||
         session->asked_at >= probe_cache_current_since(ch->shared->probes, ch->command.arrived))) {
        then(ch);
        return;
    }
    g_clear_pointer(&session->reading, g_free);
    session->asked_at = clock_steady_us();
    session->then = then;
    channel_query(ch, session_question(session->mysql),
                  session->mysql ? on_mysql_reply : on_starrocks_reply);
}

#include "router/verify/replay.h"

#include "common/civil.h"
#include "common/zone.h"
#include "parser/sql/lexer.h"
#include "parser/sql/syntax.h"

#include <glib.h>
#include <string.h>

enum {
    MAX_STATEMENT = 8 << 20,
};

struct writer {
    const struct replay_query *query;
    struct replay *replay;
    struct lexer lexer;
    size_t parameter;
    struct error *err;
};

void replay_add_string(struct buf *sql, const char *text, size_t len)
{
    buf_addc(sql, '\'');
    for (size_t i = 0; i < len; i++) {
        if (text[i] == '\'' || text[i] == '\\')
            buf_addc(sql, text[i]);
        buf_add(sql, text[i] ? text + i : "\\0", text[i] ? 1 : 2);
    }
    buf_addc(sql, '\'');
}

static void add_cast(struct buf *sql, const char *text, size_t len, const char *type)
{
    buf_adds(sql, " CAST(");
    replay_add_string(sql, text, len);
    buf_addf(sql, " AS %s) ", type);
}

static const struct sql_parameter *next_parameter(struct writer *w)
{
    static const struct sql_parameter none = {SQL_TYPE_OTHER, "", 0};

    return w->parameter < w->query->parameter_count ? &w->query->parameters[w->parameter++] : &none;
}

static bool add_number(struct buf *sql, const struct sql_parameter *value)
{
    size_t sign = value->len && value->text[0] == '-';
    struct lexer lexer = lexer_start(value->text + sign, value->len - sign);
    struct token t = lexer_next(&lexer);

    if (t.kind != TOKEN_NUMBER || t.len != value->len - sign)
        return false;
    buf_addf(sql, sign ? " (%.*s) " : " %.*s ", (int)value->len, value->text);
    return true;
}

static const char *datetime_type(const struct writer *w)
{
    return w->query->session->starrocks ? "DATETIME" : "DATETIME(6)";
}

static bool add_parameter(struct writer *w)
{
    const struct sql_parameter *value = next_parameter(w);
    struct buf *sql = &w->replay->sql;

    error_set(w->err, "parameter %zu has no literal", w->parameter);
    switch (value->type) {
    case SQL_TYPE_NULL:
        buf_adds(sql, " NULL ");
        return true;
    case SQL_TYPE_STRING:
        buf_addc(sql, ' ');
        replay_add_string(sql, value->text, value->len);
        buf_addc(sql, ' ');
        return true;
    case SQL_TYPE_DATE:
        add_cast(sql, value->text, value->len, "DATE");
        return true;
    case SQL_TYPE_DATETIME:
        add_cast(sql, value->text, value->len, datetime_type(w));
        return true;
    case SQL_TYPE_DOUBLE:
        add_cast(sql, value->text, value->len, "DOUBLE");
        return true;
    case SQL_TYPE_BOOLEAN:
    case SQL_TYPE_INTEGER:
    case SQL_TYPE_DECIMAL:
        return add_number(sql, value);
    default:
        return false;
    }
}

/* Each function of policy/planner/bind/functions_clock.c that can read the clock. */
static const struct clock_function {
    const char *name;
    enum sql_type_id type;
    bool bare; /* it needs no brackets */
} clock_functions[] = {
    {"now", SQL_TYPE_DATETIME, false},           {"current_timestamp", SQL_TYPE_DATETIME, true},
    {"curdate", SQL_TYPE_DATE, false},           {"current_date", SQL_TYPE_DATE, true},
    {"unix_timestamp", SQL_TYPE_INTEGER, false},
};

/* The function, if t starts a reading of the clock. */
static const struct clock_function *clock_at(const struct writer *w, struct token t)
{
    struct token name = t.kind == TOKEN_QUOTED_NAME ? token_unquote(t) : t;

    for (size_t i = 0; name.kind == TOKEN_WORD && i < COUNT_OF(clock_functions); i++) {
        const struct clock_function *function = &clock_functions[i];
        struct lexer ahead = w->lexer;
        if (!token_is(name, function->name))
            continue;
        if (!token_is(lexer_next_code(&ahead), "("))
            return function->bare && t.kind == TOKEN_WORD ? function : NULL;
        /* UNIX_TIMESTAMP(d) converts d. */
        bool reads = function->type != SQL_TYPE_INTEGER || token_is(lexer_next_code(&ahead), ")");
        return reads ? function : NULL;
    }
    return NULL;
}

/* Passes over a reading's brackets, and gives the decimals that they ask for; -1 unless plain. */
static int take_decimals(struct writer *w)
{
    struct lexer ahead = w->lexer;

    if (!token_is(lexer_next_code(&ahead), "("))
        return 0;
    struct token t = lexer_next_code(&ahead);
    bool given = t.kind == TOKEN_NUMBER && t.len == 1;
    if (!token_is(given ? lexer_next_code(&ahead) : t, ")"))
        return -1;
    w->lexer = ahead;
    return given ? *t.text - '0' : 0;
}

static bool add_clock(struct writer *w, const struct clock_function *function)
{
    /* The plan's clock ends at milliseconds. */
    static const int64_t steps[] = {US_PER_SECOND, 100 * US_PER_MS, 10 * US_PER_MS, US_PER_MS};
    int decimals = take_decimals(w);
    char text[CIVIL_TEXT_SIZE];

    if (decimals < 0) {
        error_set(w->err, "the precision of %s is not a plain number", function->name);
        return false;
    }
    int64_t now = civil_floor(w->query->now_unix, steps[MIN(decimals, 3)]);
    if (function->type == SQL_TYPE_INTEGER) {
        buf_addf(&w->replay->sql, " CAST(%lld AS SIGNED) ", (long long)(now / US_PER_SECOND));
        return true;
    }
    struct zone *zone = zone_open(w->query->session->time_zone);
    if (!zone) {
        error_set(w->err, "the query reads the clock in an unknown time zone");
        return false;
    }
    bool date = function->type == SQL_TYPE_DATE;
    civil_format(zone_to_civil(zone, now), !date, text);
    zone_free(zone);
    add_cast(&w->replay->sql, text, strlen(text),
             date       ? "DATE"
             : decimals ? datetime_type(w)
                        : "DATETIME");
    return true;
}

static bool read_count(struct writer *w, int64_t *count)
{
    struct token t = lexer_next_code(&w->lexer);
    const struct sql_parameter *bound = t.kind == TOKEN_PARAMETER ? next_parameter(w) : NULL;
    g_autofree char *text = bound ? g_strndup(bound->text, bound->len) : g_strndup(t.text, t.len);
    guint64 number = 0;
    bool ok = text && g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, &number, NULL);

    *count = (int64_t)MIN(number, INT64_MAX);
    return ok;
}

static bool read_limit(struct writer *w)
{
    struct replay *replay = w->replay;
    bool ok = read_count(w, &replay->limit);
    struct token t = lexer_next_code(&w->lexer);

    if (token_is(t, ",") || token_is(t, "OFFSET")) {
        if (token_is(t, ","))
            replay->offset = replay->limit;
        ok &= read_count(w, token_is(t, ",") ? &replay->limit : &replay->offset);
        t = lexer_next_code(&w->lexer);
    }
    error_set(w->err, "the LIMIT cannot be read");
    return ok && (t.kind == TOKEN_END || token_is(t, ";"));
}

/* As a literal, a number that is a whole key of GROUP BY or ORDER BY would be a position. */
static bool is_whole_key(const struct writer *w, struct token before)
{
    struct lexer ahead = w->lexer;
    struct token after = lexer_next_code(&ahead);

    return (token_is(before, "BY") || token_is(before, ",")) &&
           (after.kind != TOKEN_SYMBOL || token_is(after, ",") || token_is(after, ")") ||
            token_is(after, ";"));
}

static bool write_tokens(struct writer *w)
{
    struct buf *sql = &w->replay->sql;
    bool in_keys[SYNTAX_MAX_DEPTH + 1] = {false};
    struct token before = {TOKEN_END, w->query->sql, 0};
    size_t depth = 0;

    for (struct token t; (t = lexer_next_code(&w->lexer)).kind != TOKEN_END && !token_is(t, ";");
         before = t) {
        bool keyword = t.kind == TOKEN_WORD && !token_is(before, ".");
        const struct clock_function *clock = token_is(before, ".") ? NULL : clock_at(w, t);
        if (keyword && token_is(t, "LIMIT") && depth == 0)
            return read_limit(w);
        if (keyword && (token_is(t, "BY") || token_is(t, "SELECT") || token_is(t, "LIMIT")))
            in_keys[depth] = token_is(t, "BY");
        w->replay->inner_limit |= keyword && token_is(t, "LIMIT");
        if (token_is(t, "(") && depth < SYNTAX_MAX_DEPTH)
            in_keys[++depth] = false;
        depth -= token_is(t, ")") && depth > 0;

        if (t.kind == TOKEN_PARAMETER && in_keys[depth] && is_whole_key(w, before)) {
            error_set(w->err, "a parameter is a whole key of GROUP BY or ORDER BY");
            return false;
        }
        if (clock || t.kind == TOKEN_PARAMETER) {
            if (!(clock ? add_clock(w, clock) : add_parameter(w)))
                return false;
            continue;
        }
        if (t.text != before.text + before.len)
            buf_addc(sql, ' ');
        buf_add(sql, t.text, t.len);
    }
    return true;
}

bool replay_write(const struct replay_query *query, struct replay *replay, struct error *err)
{
    struct writer w = {query, replay, lexer_start(query->sql, query->sql_len), 0, err};

    *replay = (struct replay){.sql.limit = MAX_STATEMENT, .limit = query->session->select_limit};
    buf_adds(&replay->sql, "/* turnout verification */ ");
    if (!write_tokens(&w))
        return false;
    error_set(err, "the statement is too long, or holds a NUL");
    return !replay->sql.failed && strlen(replay->sql.data) == replay->sql.len;
}

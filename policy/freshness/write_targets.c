#include "policy/freshness/write_targets.h"

#include "common/macros.h"
#include "parser/sql/lexer.h"

#include <glib.h>
#include <string.h>

enum {
    MAX_NAME_BYTES = 4096 + 2, /* 1,024 characters, in quotes */
};

struct scan {
    struct lexer lexer;
    struct token token;
    bool cut;     /* the text goes on past what we have */
    bool unknown; /* the statement has text that MySQL reads and our lexer does not */
    void (*found)(void *context, const char *table);
    void *context;
};

/* Every name between a verb and the first of its ends counts as written. */
static const struct verb {
    const char *word;
    const char *ends[6];
} verbs[] = {
    {"insert", {"(", "values", "select", "with", "set"}},
    {"replace", {"(", "values", "select", "with", "set"}},
    {"merge", {"using"}},
    {"update", {"set"}},
    {"delete", {"where"}},
    {"create", {"(", "as", "like", "select"}},
    {"alter", {NULL}},
    {"drop", {NULL}},
    {"truncate", {NULL}},
    {"rename", {NULL}},
    {"load", {NULL}},
    {"recover", {NULL}},
    {"restore", {NULL}},
    {"refresh", {NULL}},
};

/* These run statements that we cannot see. */
static const char *const opaque[] = {"call", "execute", NULL};

/* These may have a write further on: WITH ... UPDATE, EXPLAIN ANALYZE INSERT, SUBMIT TASK AS
 * INSERT, SET STATEMENT ... FOR DELETE, and MariaDB's compound statements. */
static const char *const prefixes[] = {"with",   "analyze", "submit",  "set",  "begin", "if",
                                       "for",    "while",   "repeat",  "loop", "case",  "else",
                                       "elseif", "when",    "declare", NULL};

/* Objects that hold no rows. */
static const char *const rowless[] = {"user", "role", "index", "function", "prepare", NULL};

/* Objects that hold tables which the statement does not name. */
static const char *const containers[] = {"database", "schema", "catalog", "snapshot", NULL};

static bool is_any(struct token token, const char *const *words)
{
    for (; *words; words++)
        if (token_is(token, *words))
            return true;
    return false;
}

static const struct verb *find_verb(struct token token)
{
    for (size_t i = 0; token.kind == TOKEN_WORD && i < COUNT_OF(verbs); i++)
        if (token_is(token, verbs[i].word))
            return &verbs[i];
    return NULL;
}

/* Whether a stretch that we cannot cut into tokens holds a word that starts a write. */
static bool mentions_write(const char *text, const char *end)
{
    while (text < end) {
        struct token word = {TOKEN_WORD, text, 0};
        while (text < end && (g_ascii_isalpha(*text) || *text == '_'))
            text++;
        word.len = (size_t)(text - word.text);
        if (word.len == 0)
            text++;
        else if (find_verb(word) || is_any(word, opaque))
            return true;
    }
    return false;
}

static void advance(struct scan *s)
{
    for (;;) {
        struct token t = s->token = lexer_next(&s->lexer);
        if (t.kind == TOKEN_VERSIONED) {
            s->unknown |= mentions_write(t.text, t.text + t.len);
        } else if (t.kind == TOKEN_INVALID && *t.text == '#') { /* a comment, to MySQL */
            const char *end = memchr(t.text, '\n', (size_t)(s->lexer.end - t.text));
            s->lexer.at = end ? end : s->lexer.end;
        } else if (t.kind != TOKEN_COMMENT && t.kind != TOKEN_HINT) {
            return;
        }
    }
}

static bool at_end(const struct scan *s)
{
    return s->token.kind == TOKEN_END || token_is(s->token, ";");
}

static struct token peek(struct scan s)
{
    advance(&s);
    return s.token;
}

static void report_name(struct scan *s)
{
    char name[MAX_NAME_BYTES + 1];

    if (s->token.len > MAX_NAME_BYTES)
        return;
    size_t len = token_value(s->token, name);
    for (size_t i = 0; i < len; i++)
        name[i] = g_ascii_tolower(name[i]);
    s->found(s->context, name);
}

static void read_targets(struct scan *s, const struct verb *verb)
{
    bool creates = g_str_equal(verb->word, "create"), after_dot = false;
    int depth = 0;

    advance(s);
    if ((creates || (!verb->ends[0] && !g_str_equal(verb->word, "truncate"))) &&
        is_any(s->token, rowless))
        return;
    s->unknown |= !verb->ends[0] && is_any(s->token, containers);
    for (; !at_end(s) && (after_dot || depth || !is_any(s->token, verb->ends)); advance(s)) {
        /* MySQL's ANSI_QUOTES makes "t" a name. */
        if (s->token.kind == TOKEN_WORD || s->token.kind == TOKEN_QUOTED_NAME ||
            *s->token.text == '"')
            report_name(s);
        after_dot = token_is(s->token, ".");
        depth += token_is(s->token, "(") - token_is(s->token, ")");
    }
    s->unknown |= s->cut && s->token.kind == TOKEN_END;
}

static void read_statement(struct scan *s)
{
    if (token_is(s->token, "explain") && token_is(peek(*s), "analyze"))
        advance(s);

    const struct verb *verb = find_verb(s->token);
    if (is_any(s->token, opaque) && !token_is(peek(*s), "as")) {
        s->unknown = true;
    } else if (verb) {
        read_targets(s, verb);
    } else if (is_any(s->token, prefixes)) {
        while (!at_end(s)) {
            struct token t = s->token;
            bool writes = token_is(t, "update") || token_is(t, "delete") || token_is(t, "merge") ||
                          ((token_is(t, "insert") || token_is(t, "replace")) &&
                           !token_is(peek(*s), "(")); /* those two are functions as well */
            if (writes)
                read_targets(s, find_verb(t));
            else
                advance(s);
        }
    }
    while (!at_end(s))
        advance(s);
}

void write_targets(const char *sql, size_t len, bool whole,
                   void (*found)(void *context, const char *table), void *context)
{
    struct scan s = {
        .lexer = lexer_start(sql, len), .cut = !whole, .found = found, .context = context};

    advance(&s);
    if (!s.unknown && token_is(s.token, "select") && !memchr(sql, ';', len))
        return;
    s.unknown |= s.cut && (s.token.kind == TOKEN_END || s.token.kind == TOKEN_INVALID);
    for (; s.token.kind != TOKEN_END; advance(&s))
        read_statement(&s);
    if (s.unknown)
        found(context, NULL);
}

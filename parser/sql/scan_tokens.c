#include "parser/sql/scan.h"

#include <string.h>

enum {
    FIRST_DOUBTFUL_VERSION = 50700, /* MariaDB skips most comments from here on */
    MAX_KEYWORD = 20,
    MAX_REREAD = 32 << 20,
    MAX_REREAD_PER_BYTE = 256,
};

static const char *line_end(const struct lexer *lexer, const char *from)
{
    const char *end = memchr(from, '\n', (size_t)(lexer->end - from));
    return end ? end : lexer->end;
}

/* Moves into a versioned comment, unless this reading skips it. */
static void open_versioned(struct tokens *s, struct token t)
{
    const char *digits = (const char *)memchr(t.text, '!', t.len) + 1, *body = digits;
    long version = 0;

    for (; g_ascii_isdigit(*body) && body - digits < 6; body++)
        version = version * 10 + (*body - '0');
    if (t.text[2] == 'M' || version >= FIRST_DOUBTFUL_VERSION) {
        struct token mark = {TOKEN_WORD, t.text, (size_t)(body - t.text)};
        s->ambiguous |= s->doubtful.len && (s->doubtful.len != mark.len ||
                                            memcmp(s->doubtful.text, mark.text, mark.len) != 0);
        s->doubtful = mark;
        if (s->dialect.skips_doubtful)
            return;
    }
    s->lexer.at = body;
    s->inside = true;
}

/* Returns whether MySQL sees no token here, and moves past what it skips. */
static bool skip_as_mysql(struct tokens *s, struct token *t)
{
    struct lexer *lexer = &s->lexer;

    if (t->kind == TOKEN_VERSIONED) {
        open_versioned(s, *t);
    } else if (s->inside && token_is(*t, "*") && lexer->at < lexer->end && *lexer->at == '/') {
        lexer->at++;
        s->inside = false;
    } else if (t->kind == TOKEN_COMMENT && *t->text == '-' && t->len > 2 &&
               (unsigned char)t->text[2] > ' ' && t->text[2] != '\x7f') { /* two minus signs */
        lexer->at = t->text + 1;
        *t = (struct token){TOKEN_SYMBOL, t->text, 1};
        return false;
    } else if ((t->kind == TOKEN_COMMENT && *t->text == '-') ||
               (t->kind == TOKEN_INVALID && *t->text == '#')) {
        lexer->at = line_end(lexer, t->text);
    } else if (t->kind == TOKEN_WORD && t->len > 4 &&
               (g_ascii_isdigit(*t->text) || *t->text == 'N') &&
               (!g_ascii_strncasecmp(lexer->at - 4, "from", 4) ||
                !g_ascii_strncasecmp(lexer->at - 4, "join", 4))) {
        lexer->at -= 4; /* `1e0from` and `\Nfrom` are two tokens each */
    } else {
        return false;
    }
    return true;
}

static void end_at_first_quote(struct tokens *s, struct token *t)
{
    const char *at = t->text + 1, *end = s->lexer.end;

    while ((at = memchr(at, *t->text, (size_t)(end - at))) && at + 1 < end && at[1] == *t->text)
        at += 2;
    s->lexer.at = at ? at + 1 : end;
    t->kind = at ? TOKEN_STRING : TOKEN_INVALID;
    t->len = (size_t)(s->lexer.at - t->text);
}

enum statement_route token_route(struct token t)
{
    t = token_unquote(t);
    return token_is(t, "auto")        ? STATEMENT_ROUTE_AUTO
           : token_is(t, "kylin")     ? STATEMENT_ROUTE_KYLIN
           : token_is(t, "starrocks") ? STATEMENT_ROUTE_STARROCKS
                                      : STATEMENT_ROUTE_NONE;
}

static enum statement_route route_in_comment(struct token comment)
{
    struct lexer lexer =
        lexer_start(comment.text + 2, comment.len - (*comment.text == '/' ? 4 : 2));
    struct token first = lexer_next(&lexer);

    if (first.len != strlen("turnout") || !memmem(comment.text, comment.len, "turnout:", 8) ||
        !token_is(first, "turnout") || !token_is(lexer_next(&lexer), ":"))
        return STATEMENT_ROUTE_NONE;
    struct token value = lexer_next(&lexer);
    return lexer_next(&lexer).kind == TOKEN_END ? token_route(value) : STATEMENT_ROUTE_NONE;
}

void tokens_settle(struct tokens *s)
{
    for (struct token *t = &s->next;; *t = lexer_next(&s->lexer)) {
        if (t->kind == TOKEN_COMMENT && !s->route)
            s->route = route_in_comment(*t);
        const char *lexed = s->lexer.at;
        bool skipped = s->dialect.mysql && skip_as_mysql(s, t);
        if (s->dialect.plain_strings && t->len && (*t->text == '\'' || *t->text == '"'))
            end_at_first_quote(s, t);
        /* The lexer looked further, and a text of such tokens would take quadratic time. */
        if (s->lexer.at < lexed && (s->reread += (size_t)(lexed - s->lexer.at)) > s->max_reread) {
            s->ambiguous = true;
            s->lexer.at = s->lexer.end;
        }
        if (skipped)
            continue;
        if (t->kind == TOKEN_SYMBOL && *t->text == ';')
            *t = (struct token){TOKEN_END, t->text, 0};
        if (t->kind < TOKEN_COMMENT)
            return;
        s->stray |= t->kind == TOKEN_INVALID;
        if (t->kind == TOKEN_HINT)
            s->hints = (struct lexer){s->hints.at ? s->hints.at : t->text, s->lexer.at};
    }
}

struct tokens tokens_start(const char *sql, size_t len, struct dialect dialect)
{
    struct tokens s = {.lexer = lexer_start(sql, len),
                       .dialect = dialect,
                       .max_reread = MIN(MAX_REREAD, MAX_REREAD_PER_BYTE * len)};

    tokens_advance(&s);
    return s;
}

void tokens_skip_statement(struct tokens *s)
{
    while (s->next.kind != TOKEN_END)
        tokens_advance(s);
}

bool tokens_next_statement(struct tokens *s)
{
    if (s->next.text == s->lexer.end)
        return false;
    s->stray = false;
    tokens_advance(s);
    return s->next.text != s->lexer.end || s->stray;
}

bool tokens_end_text(struct tokens s)
{
    return s.next.kind == TOKEN_END && !s.stray && !tokens_next_statement(&s);
}

bool tokens_take_count(struct tokens *s, size_t digits, uint64_t *count)
{
    struct token t = s->next;

    if (t.kind != TOKEN_NUMBER || t.len > digits)
        return false;
    *count = 0;
    for (size_t i = 0; i < t.len; i++) {
        if (!g_ascii_isdigit(t.text[i]))
            return false;
        *count = *count * 10 + (uint64_t)(t.text[i] - '0');
    }
    tokens_advance(s);
    return true;
}

struct dotted_name tokens_take_name(struct tokens *s, struct token first)
{
    struct dotted_name name = {{first}, 1};

    while (s->next.len && *s->next.text == '.') {
        struct tokens ahead = *s;
        ahead.lexer.at = s->next.text + 1; /* `db.1st` does not hold the number .1 */
        tokens_advance(&ahead);
        struct token part = tokens_pop(&ahead);
        if (part.kind == TOKEN_NUMBER)
            part.kind = TOKEN_WORD;
        if (!token_is_name(part))
            break;
        if (name.count == COUNT_OF(name.parts))
            memmove(name.parts, name.parts + 1, --name.count * sizeof *name.parts);
        name.parts[name.count++] = part;
        *s = ahead;
    }
    return name;
}

uint64_t token_list_marks(const char *words)
{
    uint64_t marks = 0;

    for (size_t len; words += strspn(words, " "), (len = strcspn(words, " ")); words += len)
        marks |= token_mark(words, len);
    return marks;
}

bool token_is_listed(struct token t, const char *words)
{
    char word[MAX_KEYWORD + 3] = " ";

    if (t.kind != TOKEN_WORD || t.len > MAX_KEYWORD)
        return false;
    for (size_t i = 0; i < t.len; i++)
        word[i + 1] = (char)(t.text[i] | (t.text[i] >= 'A' && t.text[i] <= 'Z' ? ' ' : 0));
    word[t.len + 1] = ' ';
    return strstr(words, word);
}

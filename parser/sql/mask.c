#include "parser/sql/mask.h"

#include "parser/sql/lexer.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

static bool starts_with(const char *at, const char *end, const char *word)
{
    for (; *word; at++, word++)
        if (at == end || (*at >= 'A' && *at <= 'Z' ? *at + 'a' - 'A' : *at) != *word)
            return false;
    return true;
}

/* Whether `://user:password@` starts here. */
static bool is_url_password(const char *at, const char *end)
{
    bool colon = false;

    if (!starts_with(at, end, "://"))
        return false;
    for (at += 3; at < end && *at != '/' && *at != '@'; at++)
        colon |= *at == ':';
    return colon && at < end && *at == '@';
}

/* Whether the name of a credential, or the telling part of one, starts here. */
static inline bool is_sign(const char *at, const char *end)
{
    static const char *const signs[] = {
        "access.key",  "access_key",  "accesskey",    "account.key",    "account_key", "aes_",
        "api.key",     "api_key",     "apikey",       "auth.user.info", "credential",  "identified",
        "jaas",        "key.pem",     "keystore.key", "keytab",         "passphrase",  "passw",
        "private.key", "private_key", "pwd",          "secret",         "shared_key",  "token"};
    /* For each first letter of a sign, its possible second letters: few places get past this. */
#define LETTER(c) (1U << ((c)&31))
    static const uint32_t second[32] = {
        ['a' & 31] = LETTER('c') | LETTER('e') | LETTER('p') | LETTER('u'),
        ['c' & 31] = LETTER('r'),
        ['i' & 31] = LETTER('d'),
        ['j' & 31] = LETTER('a'),
        ['k' & 31] = LETTER('e'),
        ['p' & 31] = LETTER('a') | LETTER('r') | LETTER('w'),
        ['s' & 31] = LETTER('e') | LETTER('h'),
        ['t' & 31] = LETTER('o'),
        [':' & 31] = LETTER('/'),
    };

    if (end - at < 2 || !(second[*at & 31] & LETTER(at[1])))
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (*signs[i] == (*at | ' ') && starts_with(at, end, signs[i]))
            return true;
    return is_url_password(at, end);
#undef LETTER
}

const char *mask_last_sign(const char *sql, size_t len)
{
    for (size_t i = len; i-- > 0;)
        if (is_sign(sql + i, sql + len))
            return sql + i;
    return NULL;
}

bool mask_is_needed(const char *sql, size_t len)
{
    return mask_last_sign(sql, len);
}

/* Whether a string or comment holds a secret itself, rather than only naming one. */
static bool holds_secret(struct token t)
{
    const char *end = t.text + t.len - (t.kind == TOKEN_STRING);

    for (const char *at = t.text; at < end; at++) {
        if (!is_sign(at, end))
            continue;
        if (*at == ':')
            return true;
        for (; at < end; at++)
            if (*at && strchr("=:'\"", *at))
                return true;
        break;
    }
    return false;
}

/* MySQL's `#` comments are tokens too, as their quotes would turn the strings after them inside
 * out. */
static struct token next_token(struct lexer *lexer)
{
    struct token t = lexer_next(lexer);

    if (t.kind != TOKEN_INVALID || *t.text != '#')
        return t;
    while (lexer->at < lexer->end && *lexer->at != '\n')
        lexer->at++;
    return (struct token){TOKEN_COMMENT, t.text, (size_t)(lexer->at - t.text)};
}

static bool is_comment(struct token t)
{
    return t.kind == TOKEN_COMMENT || t.kind == TOKEN_HINT || t.kind == TOKEN_VERSIONED;
}

/* If a quote is never closed, any quote may be the stray one, and from the first of them on nothing
 * tells strings from code. Returns where that is, or NULL. */
static const char *find_doubt(const char *sql, size_t len)
{
    struct lexer lexer = lexer_start(sql, len);
    const char *first = NULL;

    for (struct token t; (t = next_token(&lexer)).kind != TOKEN_END;) {
        bool unclosed = t.kind == TOKEN_INVALID && *t.text && strchr("'\"`xX", *t.text);
        if (!first && (unclosed || t.kind == TOKEN_STRING || t.kind == TOKEN_QUOTED_NAME))
            first = t.text;
        if (unclosed)
            return first;
    }
    return NULL;
}

struct masker {
    struct lexer lexer;
    const char *doubt;
    struct clause {
        bool rest; /* of this statement's values are secret */
        bool key;  /* the last name was that of a credential */
        bool assigned;
        bool sets_password;     /* it starts with SET PASSWORD */
        bool password;          /* one comes next */
        struct token before[3]; /* the last first */
    } clause;
};

static bool precedes_password(const struct clause *c, struct token t)
{
    const struct token *before = c->before;

    if (c->sets_password)
        return token_is(t, "=") || (token_is(t, "(") && token_is(before[0], "password"));
    return token_is(t, "by") &&
           (token_is(before[0], "identified") ||
            (token_is(before[1], "with") && token_is(before[2], "identified")));
}

static bool is_secret(struct clause *c, struct token t)
{
    if (is_comment(t))
        return holds_secret(t) || (*t.text == '#' && c->assigned);
    c->sets_password |=
        token_is(t, "password") && token_is(c->before[0], "set") && !c->before[1].text;
    c->password = precedes_password(c, t);
    memmove(c->before + 1, c->before, sizeof c->before - sizeof t);
    c->before[0] = t;
    if (t.kind == TOKEN_SYMBOL) {
        c->assigned = c->key && (token_is(t, "=") || token_is(t, ":=") || token_is(t, "=>") ||
                                 token_is(t, ":"));
        c->key = false;
        if (token_is(t, ";"))
            *c = (struct clause){0};
        return false;
    }

    bool name = t.kind == TOKEN_WORD || t.kind == TOKEN_QUOTED_NAME;
    bool call = token_is(t, "password") || token_is(t, "aes_encrypt") || token_is(t, "aes_decrypt");
    bool secret = name ? c->assigned && !call
                       : t.kind != TOKEN_PARAMETER && (c->rest || c->assigned || holds_secret(t));
    c->rest |= call || token_is(t, "identified");
    c->key = mask_is_needed(t.text, t.len);
    c->assigned = false;
    return secret;
}

/* Written so in error, it may hold any characters and has no end that can be told. */
static bool is_unquoted_password(const struct masker *m, struct token t)
{
    struct lexer ahead = m->lexer;

    if (!m->clause.password || t.kind == TOKEN_STRING || t.kind == TOKEN_PARAMETER)
        return false;
    if (token_is(t, "password")) {
        struct token next = lexer_next_code(&ahead);
        return m->clause.sets_password ? !token_is(next, "(") : next.kind != TOKEN_STRING;
    }
    if (token_is(t, "random"))
        return !token_is(lexer_next_code(&ahead), "password");
    return !is_comment(t) || *t.text == '#';
}

/* A value without quotes, or in typographic ones, is as many tokens as touch each other. */
static struct token take_whole_value(struct masker *m, struct token value)
{
    for (struct lexer ahead = m->lexer;; m->lexer = ahead) {
        struct token t = next_token(&ahead);
        if (t.kind == TOKEN_END || t.text != value.text + value.len ||
            (t.kind == TOKEN_SYMBOL && strchr(",;()}", *t.text)))
            return value;
        value.len += t.len;
    }
}

/* Where the secret's end is not known, the token is the rest of the text. */
static struct token next_judged(struct masker *m, bool *secret)
{
    struct token t = next_token(&m->lexer);

    if (t.kind == TOKEN_END || ((!m->doubt || t.text < m->doubt) && !is_unquoted_password(m, t))) {
        bool bare = m->clause.assigned && t.kind != TOKEN_STRING && !is_comment(t);
        *secret = t.kind != TOKEN_END && is_secret(&m->clause, t);
        return *secret && bare ? take_whole_value(m, t) : t;
    }
    *secret = true;
    m->lexer.at = m->lexer.end;
    return (struct token){TOKEN_INVALID, t.text, (size_t)(m->lexer.end - t.text)};
}

static void add(struct buf *out, const char *text, size_t len)
{
    buf_add(out, text, MIN(len, out->limit - out->len));
}

static bool is_literal(struct token t, bool quoted_names)
{
    switch (t.kind) {
    case TOKEN_STRING:
        return !quoted_names || *t.text != '"';
    case TOKEN_NUMBER:
    case TOKEN_BINARY:
    case TOKEN_INVALID:
        return true;
    case TOKEN_WORD: /* 0xff, 0b11 */
        return g_ascii_isdigit(*t.text);
    default:
        return false;
    }
}

static bool mask(const char *sql, size_t len, bool literals, bool quoted_names, struct buf *out)
{
    struct masker masker = {.lexer = lexer_start(sql, len)};
    const char *copied = sql, *value = literals ? "?" : "'***'",
               *comment = literals ? "/* ? */" : "/* *** */";
    bool secret;

    if (literals || mask_is_needed(sql, len))
        masker.doubt = find_doubt(sql, len);
    for (struct token t; (t = next_judged(&masker, &secret)).kind != TOKEN_END;) {
        if (!secret && !(literals && (is_comment(t) || is_literal(t, quoted_names))))
            continue;
        add(out, copied, (size_t)(t.text - copied));
        add(out, is_comment(t) ? comment : value, strlen(is_comment(t) ? comment : value));
        copied = t.text + t.len;
    }
    add(out, copied, (size_t)(sql + len - copied));
    return copied != sql;
}

bool mask_secrets(const char *sql, size_t len, struct buf *out)
{
    return mask(sql, len, false, false, out);
}

void mask_literals(const char *sql, size_t len, bool quoted_names, struct buf *out)
{
    mask(sql, len, true, quoted_names, out);
}

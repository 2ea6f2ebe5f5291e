#include "parser/sql/lexer.h"

#include "common/macros.h"

#include <string.h>

static const char ideographic_space[] = "\xe3\x80\x80";

/* What a byte is, where that needs no look at its neighbours. */
enum {
    SPACE = 1,
    DIGIT = 2,
    LETTER = 4, /* or _ or $ */
    LONE_SYMBOL = 8,
};

static const unsigned char classes[256] = {
    [' '] = SPACE,         ['\t'] = SPACE,         ['\r'] = SPACE,         ['\n'] = SPACE,
    ['0' ... '9'] = DIGIT, ['a' ... 'z'] = LETTER, ['A' ... 'Z'] = LETTER, ['_'] = LETTER,
    ['$'] = LETTER,        ['('] = LONE_SYMBOL,    [')'] = LONE_SYMBOL,    [','] = LONE_SYMBOL,
    [';'] = LONE_SYMBOL,   ['*'] = LONE_SYMBOL,    ['+'] = LONE_SYMBOL,
};

static bool is(char c, unsigned class)
{
    return classes[(unsigned char)c] & class;
}

struct lexer lexer_start(const char *sql, size_t len)
{
    return (struct lexer){sql, sql + len};
}

static bool starts_with(const char *at, const char *end, const char *text)
{
    size_t len = strlen(text);
    return (size_t)(end - at) >= len && memcmp(at, text, len) == 0;
}

static bool is_digit_at(const char *at, const char *end)
{
    return at < end && is(*at, DIGIT);
}

static bool is_word_at(const char *at, const char *end)
{
    if (at == end)
        return false;
    if ((unsigned char)*at >= 0x80)
        return !starts_with(at, end, ideographic_space);
    return is(*at, LETTER | DIGIT);
}

static const char *skip_space(const char *at, const char *end)
{
    while (at < end) {
        if (is(*at, SPACE))
            at++;
        else if (*at & 0x80 && starts_with(at, end, ideographic_space))
            at += strlen(ideographic_space);
        else
            break;
    }
    return at;
}

static inline const char *skip_word(const char *at, const char *end)
{
    while (at < end && (is(*at, LETTER | DIGIT) || (*at & 0x80 && is_word_at(at, end))))
        at++;
    return at;
}

static const char *skip_digits(const char *at, const char *end)
{
    while (is_digit_at(at, end))
        at++;
    return at;
}

static const char *skip_number(const char *at, const char *end)
{
    at = skip_digits(at, end);
    if (at < end && *at == '.')
        at = skip_digits(at + 1, end);
    if (at < end && (*at == 'e' || *at == 'E')) {
        const char *digits = at + 1;
        if (digits < end && (*digits == '+' || *digits == '-'))
            digits++;
        if (is_digit_at(digits, end))
            at = skip_digits(digits, end);
    }
    return at;
}

/* at is on the opening quote. NULL if it is never closed. */
static const char *skip_quoted(const char *at, const char *end)
{
    char quote = *at++;
    while (at < end) {
        bool has_next = at + 1 < end;
        if (has_next && ((*at == '\\' && quote != '`') || (*at == quote && at[1] == quote)))
            at += 2;
        else if (*at++ == quote)
            return at;
    }
    return NULL;
}

static size_t symbol_length(const char *at, const char *end)
{
    static const char *const long_symbols[] = {"<=>", "<=", ">=", "<>", "!=", "||",
                                               "&&",  "->", "=>", ":=", "@@"};
    if (!*at || !strchr("(),.;+-*/%=<>!|&^~@:[]{}", *at))
        return 0;
    if (at + 1 < end && !is(at[1], SPACE | LETTER | DIGIT) && strchr("<>!|&-=:@", *at))
        for (size_t i = 0; i < COUNT_OF(long_symbols); i++)
            if (starts_with(at, end, long_symbols[i]))
                return strlen(long_symbols[i]);
    return 1;
}

/* Returns the end of the token that starts at `at`, or NULL if it has none. */
__attribute__((noinline)) static const char *scan(const char *at, const char *end,
                                                  enum token_kind *kind)
{
    if (*at == '\'' || *at == '"' || *at == '`') {
        *kind = *at == '`' ? TOKEN_QUOTED_NAME : TOKEN_STRING;
        return skip_quoted(at, end);
    }
    if ((*at == 'x' || *at == 'X') && at + 1 < end && (at[1] == '\'' || at[1] == '"')) {
        *kind = TOKEN_BINARY;
        return skip_quoted(at + 1, end);
    }
    if (is_digit_at(at, end) || (*at == '.' && is_digit_at(at + 1, end))) {
        /* The longer reading wins: a name may start with a digit. */
        const char *number = skip_number(at, end), *word = skip_word(at, end);
        *kind = word > number ? TOKEN_WORD : TOKEN_NUMBER;
        return word > number ? word : number;
    }
    if (is_word_at(at, end)) {
        *kind = TOKEN_WORD;
        return skip_word(at, end);
    }
    if (starts_with(at, end, "--")) {
        *kind = TOKEN_COMMENT;
        while (at < end && *at != '\n' && *at != '\r')
            at++;
        return at;
    }
    if (starts_with(at, end, "/*")) {
        const char *body = at + 2, *close = memmem(body, (size_t)(end - body), "*/", 2);
        bool versioned = starts_with(body, end, "!") || starts_with(body, end, "M!");
        *kind = versioned                     ? TOKEN_VERSIONED
                : starts_with(body, end, "+") ? TOKEN_HINT
                                              : TOKEN_COMMENT;
        return close ? close + 2 : NULL;
    }
    size_t len = symbol_length(at, end);
    *kind = len ? TOKEN_SYMBOL : *at == '?' ? TOKEN_PARAMETER : TOKEN_INVALID;
    return at + (len ? len : 1);
}

struct token lexer_next(struct lexer *lexer)
{
    const char *start = skip_space(lexer->at, lexer->end), *stop = start;
    enum token_kind kind;

    if (start == lexer->end) {
        kind = TOKEN_END;
    } else if (is(*start, LETTER) && (*start | ' ') != 'x') {
        kind = TOKEN_WORD;
        stop = skip_word(start + 1, lexer->end);
    } else if (is(*start, LONE_SYMBOL)) {
        kind = TOKEN_SYMBOL;
        stop = start + 1;
    } else {
        stop = scan(start, lexer->end, &kind);
    }
    if (!stop) {
        kind = TOKEN_INVALID;
        stop = lexer->end;
    }
    lexer->at = stop;
    return (struct token){kind, start, (size_t)(stop - start)};
}

struct token lexer_next_code(struct lexer *lexer)
{
    struct token t;
    do
        t = lexer_next(lexer);
    while (t.kind == TOKEN_COMMENT || t.kind == TOKEN_HINT || t.kind == TOKEN_VERSIONED);
    return t;
}

static char unescape(char c)
{
    static const char from[] = "ntrb0Z", to[] = "\n\t\r\b\0\032";
    const char *found = c ? strchr(from, c) : NULL;
    if (found)
        return to[found - from];
    return c;
}

size_t token_value(struct token t, char *out)
{
    size_t len = 0;

    if (t.kind != TOKEN_STRING && t.kind != TOKEN_QUOTED_NAME) {
        memcpy(out, t.text, t.len);
        out[t.len] = '\0';
        return t.len;
    }
    for (size_t i = 1; i + 1 < t.len; i++) {
        char c = t.text[i];
        if (c == t.text[0]) {
            i++;
        } else if (c == '\\' && t.kind == TOKEN_STRING) {
            c = t.text[++i];
            if (c == '_' || c == '%') /* kept for LIKE */
                out[len++] = '\\';
            c = unescape(c);
        }
        out[len++] = c;
    }
    out[len] = '\0';
    return len;
}

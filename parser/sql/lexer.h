/* Cuts SQL into tokens by StarRocks' rules. Allocates nothing and accepts any bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,        /* a keyword or a bare name */
    TOKEN_QUOTED_NAME, /* in backticks */
    TOKEN_STRING,      /* in single or double quotes */
    TOKEN_NUMBER,
    TOKEN_BINARY, /* x'00ff' */
    TOKEN_PARAMETER,
    TOKEN_SYMBOL, /* an operator or punctuation, `;` and `@` included */
    /* From here on, they are not code. */
    TOKEN_COMMENT,   /* to the end of the line, or a block */
    TOKEN_HINT,      /* a block comment that opens with `+`: StarRocks acts on it */
    TOKEN_VERSIONED, /* one that opens with `!` or `M!`: StarRocks skips it, MySQL runs it */
    TOKEN_INVALID,   /* an unclosed quote or comment, or a byte that starts no token (`#`) */
};

struct token {
    enum token_kind kind;
    const char *text; /* points into the statement, quotes included */
    size_t len;
};

struct lexer {
    const char *at, *end;
};

struct lexer lexer_start(const char *sql, size_t len);

/* The next token; TOKEN_END for ever once the text is used up. */
struct token lexer_next(struct lexer *lexer);

/* Likewise, but passes over comments of all three kinds. */
struct token lexer_next_code(struct lexer *lexer);

/* Whether t is this word, in either case, or this symbol. */
static inline bool token_is(struct token t, const char *text)
{
    if ((t.kind != TOKEN_WORD && t.kind != TOKEN_SYMBOL) ||
        (__builtin_constant_p(__builtin_strlen(text)) && t.len != __builtin_strlen(text)))
        return false;
    for (size_t i = 0; i < t.len; i++) {
        unsigned char a = (unsigned char)t.text[i], b = (unsigned char)text[i];
        if (a != b && ((a ^ b) != ' ' || (unsigned)(a | ' ') - 'a' > 'z' - 'a'))
            return false;
    }
    return text[t.len] == '\0';
}

/* A string or name as a word, without its quotes but with its escapes. */
static inline struct token token_unquote(struct token t)
{
    if (t.kind != TOKEN_STRING && t.kind != TOKEN_QUOTED_NAME)
        return t;
    return (struct token){TOKEN_WORD, t.text + 1, t.len - 2};
}

/* Writes the value of a string or name, without quotes and escapes, to out, which has room for
 * t.len + 1 bytes. Returns its length. The value is NUL-terminated, and may hold NULs. */
size_t token_value(struct token t, char *out);

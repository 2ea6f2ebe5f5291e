/* Respells a StarRocks query so that PostgreSQL's grammar gives it StarRocks' structure.
 *
 * PostgreSQL never sees a name or a literal: name i becomes `n<i>` and literal i `$<i>`. A
 * StarRocks operator becomes one that binds as tightly in PostgreSQL, and its real meaning is filed
 * under its offset. Special forms (CAST, INTERVAL, EXTRACT) become calls. */
#pragma once

#include "parser/sql/lexer.h"
#include "parser/sql/syntax.h"

struct canonical_operator {
    size_t offset;
    const char *name, *symbol;
    size_t depth; /* of the brackets around it */
};

/* A literal whose value is that of one token. */
struct canonical_slot {
    size_t token;
    struct syntax *literal;
};

struct canonical {
    LIST(char) text; /* NUL-terminated */
    name_list names;
    syntax_list literals;
    LIST(struct canonical_slot) slots;
    LIST(struct canonical_operator) operators; /* by offset */
    /* The statement's own tokens, without comments. They point into it, and end in TOKEN_END. */
    const struct token *tokens;
    size_t token_count;
};

/* The statement's tokens, for canonical_make() to keep. */
token_list canonical_tokens(struct analysis *an, const char *sql, size_t len,
                            struct syntax_dialect dialect);

struct canonical *canonical_make(struct analysis *an, token_list tokens,
                                 struct syntax_dialect dialect);

/* Takes the tokens of a statement that differs only in the values of slots. */
void canonical_refill(struct analysis *an, struct canonical *canonical, token_list tokens);

/* The operator at this offset of the text, or NULL. */
const struct canonical_operator *canonical_operator_at(const struct canonical *canonical,
                                                       size_t offset);

/* The inside of statement_scan(): one reading of one text.
 *
 *   scan_tokens.c     the tokens that a server would act on
 *   scan_statement.c  what each statement is and does, by its first words
 *   scan_tables.c     which tables it reads and writes
 *   scan_filters.c    which columns it has in a WHERE
 *   scan_uses.c       keeps what those find
 *   scan_variables.c  the statements about turnout's own variables */
#pragma once

#include "parser/sql/lexer.h"
#include "parser/sql/statement.h"

/* How a server might take the text. */
struct dialect {
    bool mysql;
    bool plain_strings;
    bool skips_doubtful; /* the versioned comments that some servers run and others do not */
};

/* A place in the text. To look further ahead than `next`, read from a copy. */
struct tokens {
    struct token next; /* TOKEN_END at the end of each statement */
    struct lexer lexer;
    struct dialect dialect;
    bool inside;           /* a versioned comment */
    bool stray;            /* an invalid token of this statement was passed over */
    bool ambiguous;        /* no two readings cover all that servers might make of it */
    struct token doubtful; /* the version of the last such comment, if there was one */
    struct lexer hints;    /* from the first to the last that scan_hints() has not had yet */
    size_t reread;         /* bytes, because the dialect ends a token sooner than the lexer */
    size_t max_reread;
    enum statement_route route;
};

struct tokens tokens_start(const char *sql, size_t len, struct dialect dialect);
void tokens_skip_statement(struct tokens *s);
/* Moves to the next statement, if there is one. A lone `;` counts, as it does in StarRocks. */
bool tokens_next_statement(struct tokens *s);
bool tokens_end_text(struct tokens s); /* nothing follows but a `;` */

/* Reads `next` as the dialect does, and passes over what is not code. */
void tokens_settle(struct tokens *s);

static inline void tokens_advance(struct tokens *s)
{
    s->next = lexer_next(&s->lexer);
    if (s->dialect.mysql || s->dialect.plain_strings || s->next.kind >= TOKEN_COMMENT ||
        (s->next.kind == TOKEN_SYMBOL && *s->next.text == ';'))
        tokens_settle(s);
}

/* It stays at a statement's end. */
static inline struct token tokens_pop(struct tokens *s)
{
    struct token t = s->next;

    if (t.kind != TOKEN_END)
        tokens_advance(s);
    return t;
}

static inline bool tokens_take(struct tokens *s, const char *text)
{
    return token_is(s->next, text) && tokens_pop(s).len;
}

/* Takes the next token if it is a whole number of at most this many digits. */
bool tokens_take_count(struct tokens *s, size_t digits, uint64_t *count);

struct dotted_name {
    struct token parts[3]; /* the last three, if it has more */
    size_t count;
};

/* Takes the rest of a name. */
struct dotted_name tokens_take_name(struct tokens *s, struct token first);

/* Double quotes make a name under ANSI_QUOTES, and in the Trino dialect. */
static inline bool token_is_name(struct token t)
{
    return t.kind == TOKEN_WORD || t.kind == TOKEN_QUOTED_NAME ||
           (t.kind == TOKEN_STRING && *t.text == '"');
}

enum statement_route token_route(struct token t);

/* Whether t is one of these lower-case words, each of which has a space on both sides. */
bool token_is_listed(struct token t, const char *words);

/* The same for a literal list. Nearly every word of a statement is tried against several, so each
 * keeps a bit for the first letter and length of each of its words. */
#define token_is_among(t, words)                                                                   \
    __extension__({                                                                                \
        static _Atomic uint64_t marks_;                                                            \
        struct token t_ = (t);                                                                     \
        uint64_t known_ = marks_;                                                                  \
        if (!known_)                                                                               \
            marks_ = known_ = token_list_marks("" words);                                          \
        t_.kind == TOKEN_WORD && (known_ & token_mark(t_.text, t_.len)) &&                         \
            token_is_listed(t_, words);                                                            \
    })

static inline uint64_t token_mark(const char *word, size_t len)
{
    return UINT64_C(1) << (((size_t)*word & 31) + 11 * len) % 64;
}

uint64_t token_list_marks(const char *words);

/* Which of a statement's tables it may write. Those that a SELECT reads it never does. */
enum writing {
    WRITING_NONE,
    WRITING_NAMED,
    WRITING_LATER, /* another statement may follow its first words, as in SUBMIT TASK */
    WRITING_ANY,
};

struct scan {
    struct statement *out;
    const struct statement_request *request;
    struct tokens tokens;
    struct statement_place place;   /* as the statements so far have left it */
    bool own_catalog, own_database; /* those parts are no longer the request's */
    bool certain;                   /* the other parts are no guess */
    int nesting;                    /* in PREPARE and EXECUTE */
    size_t nested_bytes;
    bool deferred;

    /* Of the text so far. */
    size_t count;
    unsigned effects;
    bool has_query, reads_tables, after_redefinition;

    /* Of the statement at hand. */
    enum use_kind kind;
    enum writing writing;
    size_t first_use;
    uint64_t fingerprint, bare_fingerprint;
};

/* Whether the text is one of turnout's own commands. If so, fills out. */
bool scan_command(struct tokens s, struct statement *out);

/* Likewise; s is after the first word. The first also fills out for a mixed SET. */
bool scan_set_variables(struct tokens s, struct statement *out);
bool scan_select_variables(struct tokens s, struct statement *out);
bool scan_show_variables(struct tokens s, struct statement *out);

void scan_text(struct scan *w);

/* Reads a statement to its end, and adds its uses. */
void scan_tables(struct scan *w);

/* Reads the hints that the tokens have passed. One can run a query, and set variables for its
 * statement. */
void scan_hints(struct scan *w);

/* Returns the use, which is valid until the next one is added; NULL if there is no room. An empty
 * name gives a use without a table. With `database`, the name is a database's. */
struct statement_use *scan_add_use(struct scan *w, enum use_kind kind,
                                   const struct dotted_name *name, bool database);
void scan_add_opaque(struct scan *w);
void scan_drop_repeats(struct statement *out, size_t first_use);
void scan_add_prepared(struct scan *w, struct token name, const char *sql, size_t len);

/* Takes `[catalog.]database`, from the name's first count parts, as the place. */
void scan_enter(struct scan *w, const struct dotted_name *name, size_t count);

/* Where the uses' filters are long, notes their names once, so that no later look reads them. */
void scan_index_filters(struct statement *out);
bool scan_filter_has(const struct statement_use *use, const char *column);

size_t scan_hash_name(const char *name, size_t len); /* in any case */

/* Memory that the result owns; NULL if there is no room. */
void *scan_alloc(struct statement *out, size_t size);

/* These copy into the result. NULL, for unknown, if there is no room or no such text. */
char *scan_keep_value(struct statement *out, struct token t, size_t *len); /* len may be NULL */
const char *scan_keep_name(struct scan *w, struct token t);
struct statement_place scan_keep_place(struct statement *out, struct statement_place place);

/* Whether one is the other, rather than a copy that was kept at another time. */
static inline bool scan_same_place(struct statement_place a, struct statement_place b)
{
    return a.catalog == b.catalog && a.database == b.database;
}

#include "parser/sql/canonical.h"

#include "common/utf8.h"
#include "parser/sql/lexer.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What is open inside one pair of brackets, or one CASE. */
struct level {
    const char *type_follows; /* in CAST or CONVERT: the token that precedes the type */
    int intervals;
    bool is_case;    /* opened by CASE, and closed by END */
    bool in_between; /* the next AND is that of a BETWEEN */
    bool frame;      /* past ROWS or RANGE */
    bool has_set_operation;
    /* An upper bound on the tree's depth is chain + operators + deepest_child. */
    int chain, operators, deepest_child, deepest;
};

struct writer {
    struct analysis *an;
    struct canonical *out;
    struct syntax_dialect dialect;
    token_list tokens;
    size_t at, parameters;
    bool after_operand; /* an operator or an alias may come next */
    struct level levels[SYNTAX_MAX_DEPTH], *level;
};

static const char *const keywords[] = {
    "SELECT", "DISTINCT", "ALL",    "FROM",      "WHERE",     "GROUP", "BY",    "HAVING", "ORDER",
    "AS",     "ON",       "WITH",   "USING",     "JOIN",      "INNER", "OUTER", "LEFT",   "RIGHT",
    "FULL",   "CROSS",    "AND",    "OR",        "NOT",       "IS",    "IN",    "LIKE",   "BETWEEN",
    "CASE",   "WHEN",     "THEN",   "ELSE",      "ASC",       "DESC",  "OVER",  "ROWS",   "RANGE",
    "UNION",  "EXCEPT",   "EXISTS", "INTERSECT", "PARTITION", NULL};
static const char *const chaining[] = {"JOIN", "UNION", "EXCEPT", "INTERSECT", NULL};
static const char *const nesting[] = {"NOT", "IS", "IN", "LIKE", "BETWEEN", "CASE", NULL};
static const char *const frame_words[] = {"UNBOUNDED", "PRECEDING", "FOLLOWING",
                                          "CURRENT",   "ROW",       NULL};
static const char *const units[] = {"YEAR", "QUARTER", "MONTH",  "WEEK", "DAY",
                                    "HOUR", "MINUTE",  "SECOND", NULL};
static const char *const bare_calls[] = {"CURRENT_DATE", "CURRENT_TIMESTAMP", "CURRENT_TIME",
                                         "LOCALTIME",    "LOCALTIMESTAMP",    "CURRENT_USER",
                                         "CURRENT_ROLE", "CURRENT_GROUP",     NULL};
/* These could pass for an alias, but start a clause that changes the answer. */
static const char *const clauses[] = {
    "INTO",    "FOR",           "LOCK",       "QUALIFY", "SAMPLE",  "TABLET",
    "REPLICA", "ASOF",          "PIVOT",      "NATURAL", "LATERAL", "COLLATE",
    "MINUS",   "STRAIGHT_JOIN", "PARTITIONS", "XOR",     "ESCAPE",  "EXCLUDE",
    "BEFORE",  "WINDOW",        "PARTITION",  NULL};

static const struct {
    const char *token, *postgres, *name;
} operators[] = {
    {"+", "+", "+"},      {"-", "-", "-"},           {"*", "*", "*"},          {"/", "/", "/"},
    {"%", "%", "mod"},    {"MOD", "%", "mod"},       {"DIV", "/", "div"},      {"=", "=", "="},
    {"<>", "=", "<>"},    {"!=", "=", "<>"},         {"<", "=", "<"},          {"<=", "=", "<="},
    {">", "=", ">"},      {">=", "=", ">="},         {"<=>", "=", "<=>"},      {"!", "+", "not"},
    {"~", "+", "bitnot"}, {"^", "^", "bitxor"},      {"&", "~", "bitand"},     {"|", "~", "bitor"},
    {"||", "^", "||"},    {"REGEXP", "~", "regexp"}, {"RLIKE", "~", "regexp"},
};

static struct token peek(const struct writer *w, size_t ahead)
{
    return w->tokens.at[MIN(w->at + ahead, w->tokens.count - 1)];
}

static struct token previous(const struct writer *w)
{
    return w->at ? w->tokens.at[w->at - 1] : (struct token){TOKEN_END, "", 0};
}

static const char *one_of(struct token t, const char *const *words)
{
    for (; t.kind == TOKEN_WORD && *words; words++)
        if (token_is(t, *words))
            return *words;
    return NULL;
}

static _Noreturn void refuse_text(struct analysis *an)
{
    analysis_fail(an, FAULT_PARSE, "the statement has text that turnout cannot read");
}

static _Noreturn void refuse(struct writer *w, enum fault fault, struct token t)
{
    if (t.kind != TOKEN_WORD && t.kind != TOKEN_SYMBOL)
        refuse_text(w->an);
    analysis_fail(w->an, fault, "turnout does not analyse statements with %.*s there",
                  (int)MIN(t.len, 64), t.text);
}

static void put(struct writer *w, const char *text)
{
    for (; *text; text++)
        LIST_ADD(w->an, w->out->text, *text);
    LIST_ADD(w->an, w->out->text, ' ');
}

static void put_numbered(struct writer *w, char prefix, size_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%c%zu", prefix, number);
    put(w, text);
    w->after_operand = true;
}

static void put_name(struct writer *w, const char *name)
{
    put_numbered(w, 'n', w->out->names.count);
    LIST_ADD(w->an, w->out->names, name);
}

static struct syntax *put_literal(struct writer *w, enum syntax_kind kind, const char *text)
{
    struct syntax *literal = NEW(w->an, struct syntax);
    *literal = (struct syntax){.kind = kind, .text = text, .len = strlen(text)};
    put_numbered(w, '$', w->out->literals.count);
    LIST_ADD(w->an, w->out->literals, literal);
    return literal;
}

static void put_word_literal(struct writer *w, const char *word)
{
    put_literal(w, SYNTAX_STRING, word)->notation.keyword = true;
}

static const char *value_in(struct analysis *an, struct token t)
{
    char *value = NEW_ARRAY(an, char, t.len + 1);
    if (token_value(t, value) != strlen(value))
        analysis_fail(an, FAULT_SYNTAX, "a string or name holds a NUL character");
    return value;
}

static const char *value_of(struct writer *w, struct token t)
{
    return value_in(w->an, t);
}

/* Nothing else that is written may depend on the token's value. */
static void put_slot(struct writer *w, enum syntax_kind kind, size_t ahead)
{
    struct canonical_slot slot = {w->at + ahead, put_literal(w, kind, value_of(w, peek(w, ahead)))};
    LIST_ADD(w->an, w->out->slots, slot);
}

static void check_depth(struct writer *w, int depth)
{
    if (depth >= SYNTAX_MAX_DEPTH)
        analysis_fail(w->an, FAULT_COMPLEX, "the statement nests more than %d deep",
                      SYNTAX_MAX_DEPTH);
}

/* Ends one item of a list or one term of AND and OR, which PostgreSQL keeps flat. */
static int end_item(struct writer *w)
{
    struct level *level = w->level;
    level->deepest = MAX(level->deepest, level->operators + level->deepest_child);
    level->operators = level->deepest_child = 0;
    check_depth(w, level->deepest + level->chain);
    return level->deepest + level->chain;
}

static struct level *open_level(struct writer *w)
{
    check_depth(w, (int)(w->level - w->levels) + 1);
    *++w->level = (struct level){0};
    return w->level;
}

static void close_level(struct writer *w, bool is_case)
{
    if (w->level == w->levels || w->level->is_case != is_case || w->level->intervals)
        analysis_fail(w->an, FAULT_PARSE, "a bracket, CASE or INTERVAL is not closed properly");
    int depth = end_item(w) + 1;
    /* PostgreSQL's tree has no brackets. This clause, which no client can write, marks them. */
    if (w->level->has_set_operation)
        put(w, "FOR SHARE");
    w->level--;
    w->level->deepest_child = MAX(w->level->deepest_child, depth);
    put(w, is_case ? "END" : ")");
    w->after_operand = true;
}

static void open_bracket(struct writer *w)
{
    open_level(w);
    put(w, "(");
    w->after_operand = false;
}

static void put_keyword(struct writer *w, const char *word)
{
    struct token t = {TOKEN_WORD, word, strlen(word)};

    w->level->chain += one_of(t, chaining) != NULL;
    w->level->has_set_operation |= one_of(t, chaining) && !token_is(t, "JOIN");
    w->level->operators += one_of(t, nesting) != NULL;
    w->level->frame |= token_is(t, "ROWS") || token_is(t, "RANGE");
    if (token_is(t, "AND") && w->level->in_between)
        w->level->in_between = false;
    else if (token_is(t, "AND") || token_is(t, "OR") || token_is(t, "WHEN"))
        end_item(w);
    w->level->in_between |= token_is(t, "BETWEEN");
    put(w, word);
    if (token_is(t, "CASE"))
        open_level(w)->is_case = true;
    w->after_operand = token_is(t, "ASC") || token_is(t, "DESC");
}

static bool put_operator(struct writer *w, struct token t)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (!token_is(t, operators[i].token))
            continue;
        if (w->after_operand && (token_is(t, "!") || token_is(t, "~")))
            refuse(w, FAULT_PARSE, t);
        LIST_ADD(w->an, w->out->operators,
                 ((struct canonical_operator){w->out->text.count, operators[i].name,
                                              operators[i].token, (size_t)(w->level - w->levels)}));
        put(w, operators[i].postgres);
        w->level->operators++;
        /* A star where no operand precedes it is one itself. */
        w->after_operand = !w->after_operand && token_is(t, "*");
        return true;
    }
    return false;
}

/* The type of a CAST becomes a string. Stops before the bracket that closes the CAST. */
static void put_type(struct writer *w)
{
    const char *name = "";

    for (int depth = 0; depth > 0 || !token_is(peek(w, 1), ")");) {
        w->at++;
        struct token t = peek(w, 0);
        if (t.kind == TOKEN_END || strlen(name) > 64)
            refuse(w, FAULT_PARSE, t);
        depth += token_is(t, "(") - token_is(t, ")");
        name = analysis_printf(w->an, "%s%s%.*s", name, *name && t.kind == TOKEN_WORD ? " " : "",
                               (int)t.len, t.text);
    }
    put(w, ",");
    put_word_literal(w, name);
}

static void put_limit(struct writer *w)
{
    struct token first = peek(w, 1), between = peek(w, 2), second = peek(w, 3);
    bool comma = token_is(between, ","), both = comma || token_is(between, "OFFSET");

    if (first.kind != TOKEN_NUMBER || (both && second.kind != TOKEN_NUMBER))
        analysis_fail(w->an, FAULT_SYNTAX, "LIMIT and OFFSET must be plain numbers");
    put(w, "LIMIT");
    put_literal(w, SYNTAX_NUMBER, value_of(w, comma ? second : first));
    if (both) {
        put(w, "OFFSET");
        put_literal(w, SYNTAX_NUMBER, value_of(w, comma ? first : second));
    }
    w->at += both ? 3 : 1;
}

/* A word in front of a bracket, where an operand is due. False if it is no function. */
static bool put_call(struct writer *w, struct token t)
{
    bool cast = token_is(t, "CAST"), convert = token_is(t, "CONVERT");
    bool extract = token_is(t, "EXTRACT") && token_is(peek(w, 3), "FROM");
    bool unit_first =
        (token_is(t, "TIMESTAMPADD") || token_is(t, "TIMESTAMPDIFF")) && one_of(peek(w, 2), units);

    if (one_of(t, keywords) && !token_is(t, "LEFT") && !token_is(t, "RIGHT"))
        return false;
    put_name(w, convert ? "cast" : value_of(w, extract ? peek(w, 2) : t));
    open_bracket(w);
    w->level->type_follows = cast ? "AS" : convert ? "," : NULL;
    if (unit_first)
        put_word_literal(w, one_of(peek(w, 2), units));
    w->at += extract ? 3 : unit_first ? 2 : 1;
    return true;
}

/* A word where an operand is due. False if it is a keyword or a plain name. */
static bool put_operand_word(struct writer *w, struct token t)
{
    struct token next = peek(w, 1);

    if (token_is(t, "INTERVAL") && !token_is(previous(w), "AS") && !token_is(next, ",") &&
        !token_is(next, ")") && (!one_of(next, keywords) || token_is(next, "CASE"))) {
        put_name(w, "interval");
        put(w, "(");
        w->level->intervals++;
        w->level->operators++;
        w->after_operand = false;
    } else if (token_is(next, "(")) {
        return put_call(w, t);
    } else if (token_is(t, "NULL")) {
        put(w, "NULL");
        w->after_operand = true;
    } else if (token_is(t, "TRUE") || token_is(t, "FALSE")) {
        put_literal(w, SYNTAX_BOOLEAN, token_is(t, "TRUE") ? "1" : "0");
    } else if ((token_is(t, "DATE") || token_is(t, "DATETIME")) && next.kind == TOKEN_STRING) {
        put_name(w, "cast");
        open_bracket(w);
        put_slot(w, SYNTAX_STRING, 1);
        w->out->literals.at[w->out->literals.count - 1]->notation.symbol = value_of(w, t);
        put(w, ",");
        put_word_literal(w, value_of(w, t));
        close_level(w, false);
        w->at++;
    } else if (one_of(t, bare_calls)) {
        put_name(w, value_of(w, t));
        put(w, "( )");
    } else {
        return false;
    }
    return true;
}

/* A word after an operand. False if it is a keyword or an alias. */
static bool put_trailing_word(struct writer *w, struct token t)
{
    struct token next = peek(w, 1);

    if (w->level->intervals && one_of(t, units)) {
        put(w, ",");
        put_word_literal(w, one_of(t, units));
        put(w, ")");
        w->level->intervals--;
    } else if (w->level->is_case && token_is(t, "END")) {
        close_level(w, true);
    } else if (token_is(t, "NULLS") && (token_is(next, "FIRST") || token_is(next, "LAST"))) {
        put(w, token_is(next, "FIRST") ? "NULLS FIRST" : "NULLS LAST");
        w->at++;
    } else if (one_of(t, clauses)) {
        refuse(w, FAULT_SYNTAX, t);
    } else {
        return put_operator(w, t);
    }
    return true;
}

static void put_word(struct writer *w, struct token t)
{
    if (token_is(previous(w), ".") || (token_is(peek(w, 1), ".") && !w->after_operand)) {
        put_name(w, value_of(w, t));
    } else if (token_is(t, "LIMIT")) {
        put_limit(w);
    } else if (token_is(t, "FROM") && token_is(peek(w, 1), "DUAL") && !token_is(peek(w, 2), ".")) {
        w->at++; /* it is no table, unlike `dual` */
    } else if (w->level->frame && one_of(t, frame_words)) {
        put(w, one_of(t, frame_words));
    } else if (!(w->after_operand ? put_trailing_word(w, t) : put_operand_word(w, t))) {
        if (one_of(t, keywords))
            put_keyword(w, one_of(t, keywords));
        else
            put_name(w, value_of(w, t));
    }
}

/* Of all variables, turnout knows the connection's time zone. */
static void put_variable(struct writer *w, struct token t)
{
    if (token_is(peek(w, 1), "SESSION") && token_is(peek(w, 2), "."))
        w->at += 2;
    if (!token_is(t, "@@") || !token_is(peek(w, 1), "time_zone"))
        analysis_fail(w->an, FAULT_SYNTAX, "the query reads a variable, which only StarRocks has");
    put_name(w, "@@time_zone");
    put(w, "( )");
    w->at++;
}

static void put_symbol(struct writer *w, struct token t)
{
    if (token_is(t, "(") || (token_is(t, "{") && token_is(peek(w, 1), "FN"))) {
        open_bracket(w);
        w->at += token_is(t, "{");
    } else if (token_is(t, ")") || token_is(t, "}")) {
        close_level(w, false);
    } else if (token_is(t, ",") || token_is(t, ".")) {
        if (token_is(t, ","))
            end_item(w);
        put(w, value_of(w, t));
        w->after_operand = false;
    } else if (token_is(t, "&&")) {
        put_keyword(w, "AND");
    } else if (token_is(t, "||") && !w->dialect.pipes_concatenate) {
        put_keyword(w, "OR");
    } else if (token_is(t, "@") || token_is(t, "@@")) {
        put_variable(w, t);
    } else if (!put_operator(w, t)) {
        refuse(w, FAULT_PARSE, t);
    }
}

static void put_string(struct writer *w, struct token t)
{
    if (w->dialect.quoted_names && memchr(t.text, '\\', t.len))
        analysis_fail(w->an, FAULT_SYNTAX, "a backslash means different things to the engines");
    /* MySQL joins adjacent strings, and reads _latin1'x', N'x' and b'1' as one literal. */
    if (w->dialect.mysql && w->after_operand)
        refuse(w, FAULT_PARSE, t);
    if (w->after_operand || token_is(previous(w), "AS") ||
        (w->dialect.quoted_names && t.text[0] == '"'))
        put_name(w, value_of(w, t));
    else
        put_slot(w, SYNTAX_STRING, 0);
}

static void put_token(struct writer *w, struct token t)
{
    if (w->level->type_follows && token_is(t, w->level->type_follows))
        put_type(w);
    else if (t.kind == TOKEN_WORD)
        put_word(w, t);
    else if (t.kind == TOKEN_SYMBOL)
        put_symbol(w, t);
    else if (t.kind == TOKEN_QUOTED_NAME)
        put_name(w, value_of(w, t));
    else if (t.kind == TOKEN_STRING)
        put_string(w, t);
    else if (t.kind == TOKEN_NUMBER)
        put_slot(w, SYNTAX_NUMBER, 0);
    else if (t.kind == TOKEN_PARAMETER)
        put_literal(w, SYNTAX_PARAMETER, "?")->parameter = w->parameters++;
    else
        refuse(w, FAULT_PARSE, t);
}

token_list canonical_tokens(struct analysis *an, const char *sql, size_t len,
                            struct syntax_dialect dialect)
{
    struct lexer lexer = lexer_start(sql, len);
    token_list tokens = {0};
    struct token t;

    if (len > SYNTAX_MAX_BYTES)
        analysis_fail(an, FAULT_COMPLEX, "the statement is longer than %d bytes", SYNTAX_MAX_BYTES);
    if (!utf8_is_valid(sql, len))
        analysis_fail(an, FAULT_PARSE, "the statement is not valid UTF-8 text");
    do {
        t = lexer_next(&lexer);
        if (t.kind == TOKEN_HINT || t.kind == TOKEN_VERSIONED)
            analysis_fail(an, FAULT_SYNTAX, "a %s can change the answer; remove it to use Kylin",
                          t.kind == TOKEN_HINT ? "hint" : "versioned comment");
        /* MySQL needs a space after the dashes, and reads on past a lone carriage return. */
        if (dialect.mysql && t.kind == TOKEN_COMMENT && t.text[0] == '-' &&
            ((t.len > 2 && !g_ascii_isspace(t.text[2])) ||
             (lexer.end - lexer.at > 1 && lexer.at[0] == '\r' && lexer.at[1] != '\n')))
            refuse_text(an);
        if (t.kind != TOKEN_COMMENT)
            LIST_ADD(an, tokens, t);
        if (tokens.count > SYNTAX_MAX_TOKENS)
            analysis_fail(an, FAULT_COMPLEX, "the statement has more than %d tokens",
                          SYNTAX_MAX_TOKENS);
    } while (t.kind != TOKEN_END);
    if (tokens.count > 1 && token_is(tokens.at[tokens.count - 2], ";"))
        tokens.at[--tokens.count - 1] = t;
    return tokens;
}

void canonical_refill(struct analysis *an, struct canonical *canonical, token_list tokens)
{
    canonical->tokens = tokens.at;
    for (size_t i = 0; i < canonical->slots.count; i++) {
        struct syntax *literal = canonical->slots.at[i].literal;
        literal->text = value_in(an, tokens.at[canonical->slots.at[i].token]);
        literal->len = strlen(literal->text);
    }
}

struct canonical *canonical_make(struct analysis *an, token_list tokens,
                                 struct syntax_dialect dialect)
{
    struct writer w = {
        .an = an, .out = NEW(an, struct canonical), .dialect = dialect, .tokens = tokens};

    w.level = w.levels;
    w.out->tokens = w.tokens.at;
    w.out->token_count = w.tokens.count;
    for (; peek(&w, 0).kind != TOKEN_END; w.at++)
        put_token(&w, peek(&w, 0));
    if (w.level != w.levels)
        analysis_fail(an, FAULT_PARSE, "a bracket or CASE is never closed");
    end_item(&w);
    LIST_ADD(an, w.out->text, '\0');
    return w.out;
}

static int compare_offsets(const void *a, const void *b)
{
    const struct canonical_operator *x = a, *y = b;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

const struct canonical_operator *canonical_operator_at(const struct canonical *canonical,
                                                       size_t offset)
{
    struct canonical_operator key = {.offset = offset};

    if (!canonical->operators.count)
        return NULL;
    return bsearch(&key, canonical->operators.at, canonical->operators.count, sizeof key,
                   compare_offsets);
}

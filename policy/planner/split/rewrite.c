#include "policy/planner/split/rewrite.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

static bool is_loose(struct token t)
{
    static const char *const operators[] = {"&", "|", "^", "~", "REGEXP", "RLIKE"};

    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (token_is(t, operators[i]))
            return true;
    return false;
}

static bool has_prefix(struct token t)
{
    size_t quote = t.kind == TOKEN_QUOTED_NAME || t.kind == TOKEN_STRING;
    size_t len = strlen(REWRITE_PREFIX);

    return t.len > len + quote && g_ascii_strncasecmp(t.text + quote, REWRITE_PREFIX, len) == 0 &&
           (g_ascii_isdigit(t.text[quote + len]) ||
            g_ascii_strncasecmp(t.text + quote + len, "part", MIN(4, t.len - quote - len)) == 0);
}

struct rewrite *rewrite_new(struct analysis *an, const struct syntax_query *query)
{
    struct rewrite *r = NEW(an, struct rewrite);
    size_t parameters = 0;

    r->an = an;
    r->spans = spans_new(an, query);
    r->edits = NEW_ARRAY(an, struct edit, r->spans->count);
    for (size_t i = 0; i < r->spans->count; i++) {
        struct token t = r->spans->tokens[i];
        r->loose |= is_loose(t);
        if (t.kind == TOKEN_PARAMETER)
            rewrite_commit(r, (struct edit){{i, i}, analysis_printf(an, "?%zu ", parameters++)});
        if (has_prefix(t))
            analysis_fail(an, FAULT_NAME, "the statement has a name that turnout would use itself");
    }
    return r;
}

void rewrite_commit(struct rewrite *r, struct edit edit)
{
    r->edits[edit.span.first] = edit;
}

const char *rewrite_join(struct analysis *an, name_list texts, const char *separator)
{
    size_t size = 1;

    for (size_t i = 0; i < texts.count; i++)
        size += strlen(texts.at[i]) + strlen(separator);
    char *joined = NEW_ARRAY(an, char, size), *end = joined;
    for (size_t i = 0; i < texts.count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), texts.at[i]);
    analysis_spend(an, size / 16);
    return joined;
}

static int by_start(const void *left, const void *right)
{
    size_t a = ((const struct edit *)left)->span.first;
    size_t b = ((const struct edit *)right)->span.first;
    return (a > b) - (a < b);
}

/* Whether two tokens can stand together with no space, whatever replaces either. */
static bool can_touch(struct token before, struct token after)
{
    return token_is(before, "(") || token_is(after, ")") || token_is(after, ",");
}

const char *rewrite_copy(const struct rewrite *r, struct span span, edit_list edits)
{
    const struct token *tokens = r->spans->tokens;
    name_list pieces = {0};
    bool after_edit = false;
    size_t next = 0;

    if (edits.count)
        qsort(edits.at, edits.count, sizeof *edits.at, by_start);
    for (size_t i = span.first; i <= span.last; i++) {
        while (next < edits.count && edits.at[next].span.first < i)
            next++;
        bool own = next < edits.count && edits.at[next].span.first == i;
        const struct edit *edit = own ? &edits.at[next] : &r->edits[i];
        bool edited = edit->text && edit->span.last <= span.last;
        if (i > span.first && (tokens[i - 1].text + tokens[i - 1].len < tokens[i].text ||
                               ((edited || after_edit) && !can_touch(tokens[i - 1], tokens[i]))))
            LIST_ADD(r->an, pieces, " ");
        LIST_ADD(r->an, pieces,
                 edited ? edit->text : analysis_copy(r->an, tokens[i].text, tokens[i].len));
        i = edited ? edit->span.last : i;
        after_edit = edited;
        analysis_spend(r->an, 1);
    }
    return rewrite_join(r->an, pieces, "");
}

const char *rewrite_quote(struct analysis *an, const char *name)
{
    /* Releases of StarRocks differ on how one is escaped. */
    if (strchr(name, '`'))
        analysis_fail(an, FAULT_NAME, "a name has a backtick in it");
    return analysis_printf(an, "`%s`", name);
}

bool rewrite_same(struct analysis *an, const char *a, const char *b)
{
    struct lexer x = lexer_start(a, strlen(a)), y = lexer_start(b, strlen(b));

    for (;;) {
        struct token s = lexer_next(&x), t = lexer_next(&y);
        analysis_spend(an, 1);
        if (s.kind != t.kind || s.len != t.len)
            return false;
        if (s.kind == TOKEN_END)
            return true;
        if ((s.kind == TOKEN_WORD ? g_ascii_strncasecmp : strncmp)(s.text, t.text, s.len) != 0)
            return false;
    }
}

bool rewrite_has_parameter(const char *text)
{
    struct lexer lexer = lexer_start(text, strlen(text));

    for (struct token t = lexer_next(&lexer); t.kind != TOKEN_END; t = lexer_next(&lexer))
        if (t.kind == TOKEN_PARAMETER)
            return true;
    return false;
}

struct resolved rewrite_resolve(struct analysis *an, const char *text)
{
    struct lexer lexer = lexer_start(text, strlen(text));
    struct resolved resolved = {0};
    name_list piece = {0};

    for (struct token t = lexer_next(&lexer); t.kind != TOKEN_END; t = lexer_next(&lexer)) {
        if (t.kind != TOKEN_PARAMETER)
            continue;
        struct token mark = lexer_next(&lexer);
        bool rows = mark.kind == TOKEN_WORD;
        size_t number = strtoul(mark.text + (rows ? strlen("rows") : 0), NULL, 10);
        LIST_ADD(an, piece, analysis_copy(an, text, (size_t)(t.text - text) + !rows));
        text = mark.text + mark.len;
        if (rows) {
            LIST_ADD(an, resolved.parts, number);
            LIST_ADD(an, resolved.pieces, rewrite_join(an, piece, ""));
            piece = (name_list){0};
        } else {
            LIST_ADD(an, resolved.parameters, number);
        }
    }
    LIST_ADD(an, piece, text);
    LIST_ADD(an, resolved.pieces, rewrite_join(an, piece, ""));
    return resolved;
}

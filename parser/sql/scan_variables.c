#include "parser/sql/scan.h"

#include <string.h>

enum {
    NOT_OURS = STATEMENT_VARIABLE_COUNT,
    MAX_TEXT = 256, /* of a value, a column's name or a pattern */
    MAX_MIXED_SET = 64 << 10,
    MAX_LIMIT_DIGITS = 19,
};

const char *const statement_variable_names[STATEMENT_VARIABLE_COUNT] = {"turnout_max_staleness",
                                                                        "turnout_route"};

static struct token span_of(struct token first, struct token last)
{
    return (struct token){TOKEN_WORD, first.text, (size_t)(last.text + last.len - first.text)};
}

/* NULL if it is too long, or holds a NUL. */
static char *keep(struct statement *out, struct token t)
{
    size_t len = 0;
    char *text = t.len <= MAX_TEXT ? scan_keep_value(out, t, &len) : NULL;

    return text && strlen(text) == len ? text : NULL;
}

static bool add(struct statement_variables *list, size_t variable, const char *text)
{
    if (!text || list->count == STATEMENT_MAX_VARIABLES)
        return false;
    list->at[list->count].variable = variable;
    list->at[list->count++].text = text;
    return true;
}

struct variable_name {
    size_t variable; /* or NOT_OURS */
    bool global;
    struct token last;
};

/* Takes `[@@][scope[.]]name`. */
static struct variable_name take_variable(struct tokens *s)
{
    struct variable_name name = {0};

    tokens_take(s, "@@");
    name.global = tokens_take(s, "global");
    if (name.global || tokens_take(s, "session") || tokens_take(s, "local"))
        tokens_take(s, ".");
    name.last = tokens_pop(s);
    while (name.variable < NOT_OURS &&
           !token_is(token_unquote(name.last), statement_variable_names[name.variable]))
        name.variable++;
    return name;
}

/* Takes all up to the next comma outside brackets. One token comes back as it is. */
static struct token take_item(struct tokens *s)
{
    struct token first = s->next, last = {TOKEN_END, first.text, 0};

    for (size_t depth = 0; s->next.len && (depth || !token_is(s->next, ","));) {
        last = tokens_pop(s);
        if (token_is(last, "(") || token_is(last, "[") || token_is(last, "{"))
            depth++;
        else if (depth && (token_is(last, ")") || token_is(last, "]") || token_is(last, "}")))
            depth--;
    }
    return last.text == first.text ? last : span_of(first, last);
}

/* s is after the variable's name. */
static void read_assignment(struct tokens *s, struct variable_name name, struct statement *out)
{
    struct statement_variables *list = &out->variables;
    bool assigns = tokens_take(s, "=") || tokens_take(s, ":=");
    const char *value = keep(out, take_item(s));

    if (name.global)
        list->problem = "turnout's variables belong to a session, and have no GLOBAL value";
    else if (!assigns)
        list->problem = "write SET turnout_route = 'auto', or SET turnout_max_staleness = '5m'";
    else if (!value)
        list->problem = "the value for turnout's variable is too long, or holds a NUL";
    else if (!add(list, name.variable, value))
        list->problem = "set each of turnout's variables only once";
}

/* The SET without turnout's variables, or NULL if there is no room. */
static const char *keep_others(struct tokens s, struct statement *out, size_t *len)
{
    g_autoptr(GString) text = g_string_new("SET");
    const char *separator = " ";

    do {
        struct tokens ahead = s;
        struct token item = take_item(&s);
        if (take_variable(&ahead).variable != NOT_OURS)
            continue;
        g_string_append(text, separator);
        g_string_append_len(text, item.text, (gssize)item.len);
        separator = ", ";
    } while (tokens_take(&s, ","));
    return scan_keep_value(out, (struct token){TOKEN_WORD, text->str, text->len}, len);
}

bool scan_set_variables(struct tokens s, struct statement *out)
{
    struct statement_variables *list = &out->variables;
    struct tokens start = s;
    bool others = false, global = false;
    size_t len = 0;

    do {
        struct tokens ahead = s;
        struct variable_name name = take_variable(&ahead);
        if (name.variable == NOT_OURS) {
            others = true;
            global |= token_is(s.next, "global");
            take_item(&s);
        } else {
            s = ahead;
            read_assignment(&s, name, out);
        }
    } while (tokens_take(&s, ","));
    if (!list->count && !list->problem)
        return false;

    /* MySQL carries GLOBAL over to later items, and a backslash leaves in doubt where one ends. */
    bool whole = tokens_end_text(s);
    bool separable = whole && others && !global && out->len <= MAX_MIXED_SET &&
                     !memchr(out->sql, '\\', out->len);
    const char *rest = separable && !list->problem ? keep_others(start, out, &len) : NULL;
    if (rest) {
        list->mixed = true;
        out->sql = rest;
        out->len = len;
        return false;
    }
    if (!list->problem && (others || !whole))
        list->problem = "set turnout's variables in a statement of their own";
    out->kind = STATEMENT_SET_VARIABLES;
    return true;
}

static bool take_column(struct tokens *s, struct statement *out, struct statement_variables *list)
{
    struct token first = s->next;
    struct variable_name name = take_variable(s);
    struct token title = span_of(first, name.last);

    if (!token_is(first, "@@") || name.variable == NOT_OURS || name.global)
        return false;
    if (tokens_take(s, "as") || !token_is(s->next, "limit")) {
        if (token_is_name(s->next) || s->next.kind == TOKEN_STRING)
            title = tokens_pop(s);
    }
    return add(list, name.variable, keep(out, title));
}

bool scan_select_variables(struct tokens s, struct statement *out)
{
    struct statement_variables list = {0};
    uint64_t limit = 1;

    do {
        if (!take_column(&s, out, &list))
            return false;
    } while (tokens_take(&s, ","));
    if (tokens_take(&s, "limit") && (!tokens_take_count(&s, MAX_LIMIT_DIGITS, &limit) || !limit))
        return false;
    if (!tokens_end_text(s))
        return false;
    out->variables = list;
    out->kind = STATEMENT_SELECT_VARIABLES;
    return true;
}

/* From the wildcards of LIKE to those of g_pattern_match_simple(), in lower case. */
static void make_glob(char *pattern)
{
    char *end = pattern;

    for (const char *at = pattern; *at; at++) {
        if (*at == '\\' && at[1])
            *end++ = *++at;
        else if (*at == '%' || *at == '_')
            *end++ = *at == '%' ? '*' : '?';
        else
            *end++ = g_ascii_tolower(*at);
    }
    *end = '\0';
}

bool scan_show_variables(struct tokens s, struct statement *out)
{
    if (!tokens_take(&s, "session"))
        tokens_take(&s, "local");
    if (!tokens_take(&s, "variables") || !tokens_take(&s, "like") || s.next.kind != TOKEN_STRING)
        return false;
    char *pattern = keep(out, tokens_pop(&s));
    if (!pattern || !tokens_end_text(s))
        return false;
    make_glob(pattern);
    if (!g_str_has_prefix(pattern, "turnout"))
        return false;
    for (size_t i = 0; i < STATEMENT_VARIABLE_COUNT; i++) {
        if (g_pattern_match_simple(pattern, statement_variable_names[i]))
            add(&out->variables, i, statement_variable_names[i]);
    }
    out->kind = STATEMENT_SHOW_VARIABLES;
    return true;
}

#include "backends/starrocks/relay/blacklist.h"

#include <glib.h>
#include <string.h>

enum {
    ER_ACCESS_DENIED = 5203,
    ER_ACCESS_DENIED_BY_RANGER = 5204,
};

struct blacklist {
    enum blacklist_state state;
    struct error trouble;
    struct rows *listing; /* each pattern's id and text; NULL unless the list was read */
    GPtrArray *patterns;
};

/* Whether a pattern keeps to the syntax that means the same to Java and to PCRE. */
static bool is_portable(const char *pattern)
{
    bool in_class = false;

    for (const char *at = pattern; *at; at++) {
        if (*at == '\\') {
            if (!*++at || (g_ascii_isalnum(*at) && !strchr("dDsSwWbB", *at)))
                return false;
        } else if (in_class) {
            if (*at == '[' || g_str_has_prefix(at, "&&"))
                return false;
            in_class = *at != ']';
        } else if (*at == '[') {
            if (g_str_has_prefix(at, "[]") || g_str_has_prefix(at, "[^]"))
                return false;
            in_class = true;
        } else if (g_str_has_prefix(at, "(?") && (!at[2] || !strchr(":=!<", at[2]))) {
            return false;
        }
    }
    return g_utf8_validate(pattern, -1, NULL);
}

/* The end of the alternative that begins here, in a portable pattern. */
static const char *end_of_alternative(const char *at)
{
    bool in_class = false;

    for (int depth = 0; *at && (*at != '|' || in_class || depth); at++) {
        if (*at == '\\')
            at++;
        else if (in_class || *at == '[')
            in_class = *at != ']';
        else
            depth += (*at == '(') - (*at == ')');
    }
    return at;
}

/* A search tries every start anyway, so a leading `.*` adds nothing but quadratic time. */
static const char *shorten_wildcard(const char *at, GString *search)
{
    static const struct {
        const char *text, *shorter;
    } wildcards[] = {{".*", ""},  {".*?", ""},  {"(.*)", ""},  {"(.*?)", ""},
                     {".+", "."}, {".+?", "."}, {"(.+)", "."}, {"(.+?)", "."}};

    for (size_t i = 0; i < G_N_ELEMENTS(wildcards); i++) {
        if (!g_str_has_prefix(at, wildcards[i].text))
            continue;
        const char *rest = at + strlen(wildcards[i].text);
        if (*rest && strchr("*+?{", *rest))
            continue;
        g_string_append(search, wildcards[i].shorter);
        return rest;
    }
    return at;
}

/* The search is one anchored match, so that the limit on its steps holds for all of it. PCRE would
 * not count the characters of a repeat that it had made possessive. */
static GRegex *compile(const char *pattern, size_t steps)
{
    if (!pattern || !is_portable(pattern))
        return NULL;
    g_autoptr(GString) search = g_string_new(NULL);

    g_string_printf(search, "(*LIMIT_MATCH=%zu)(*NO_AUTO_POSSESS)\\A.*?(?:", steps);
    for (const char *at = pattern, *end;; at = end + 1) {
        at = shorten_wildcard(at, search);
        end = end_of_alternative(at);
        g_string_append_len(search, at, end - at);
        g_string_append_c(search, *end ? '|' : ')');
        if (!*end)
            return g_regex_new(search->str, 0, 0, NULL);
    }
}

static const char *id_of(const struct blacklist *list, size_t i)
{
    const char *id = rows_at(list->listing, i, 0);

    return id ? id : "";
}

static bool has_same_listing(const struct blacklist *list, const struct blacklist *before)
{
    if (!before || !before->listing || rows_count(before->listing) != rows_count(list->listing))
        return false;
    for (size_t i = 0; i < rows_count(list->listing); i++)
        if (strcmp(id_of(list, i), id_of(before, i)) != 0 ||
            g_strcmp0(rows_at(list->listing, i, 1), rows_at(before->listing, i, 1)) != 0)
            return false;
    return true;
}

static enum blacklist_state take_patterns(struct blacklist *list, const struct blacklist *before)
{
    const struct rows *rows = list->listing;

    if (has_same_listing(list, before)) {
        list->patterns = g_ptr_array_ref(before->patterns);
        list->trouble = before->trouble;
        return before->state;
    }
    list->patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    if (rows_count(rows) > BLACKLIST_MAX_PATTERNS) {
        error_set(&list->trouble, "StarRocks' SQL blacklist has more than %d patterns",
                  BLACKLIST_MAX_PATTERNS);
        return BLACKLIST_OPAQUE;
    }
    for (size_t i = 0; i < rows_count(rows); i++) {
        GRegex *regex = compile(rows_at(rows, i, 1), BLACKLIST_MAX_STEPS / rows_count(rows));
        if (!regex) {
            error_set(&list->trouble,
                      "pattern %.20s of StarRocks' SQL blacklist has syntax that only Java knows",
                      id_of(list, i));
            return BLACKLIST_OPAQUE;
        }
        g_ptr_array_add(list->patterns, regex);
    }
    return list->patterns->len ? BLACKLIST_KNOWN : BLACKLIST_OFF;
}

static bool was_denied(const struct connection *conn)
{
    unsigned code = connection_refusal(conn);

    return code == ER_ACCESS_DENIED || code == ER_ACCESS_DENIED_BY_RANGER;
}

static enum blacklist_state fail(struct blacklist *list, const struct error *err)
{
    error_set(&list->trouble, "StarRocks' SQL blacklist cannot be read: %s", err->text);
    return BLACKLIST_FAILED;
}

static enum blacklist_state fill(struct blacklist *list, const struct blacklist *before,
                                 struct connection *conn, int64_t timeout)
{
    struct error err;
    struct rows *rows = connection_query(
        conn, "ADMIN SHOW FRONTEND CONFIG LIKE 'enable_sql_blacklist'", timeout, &err);
    bool shown = rows, off = rows && g_strcmp0(rows_get(rows, 0, "Value"), "false") == 0;

    rows_free(rows);
    if (off)
        return BLACKLIST_OFF;
    if (!shown && !was_denied(conn))
        return fail(list, &err);

    list->listing = connection_query(conn, "SHOW SQLBLACKLIST", timeout, &err);
    if (list->listing)
        return take_patterns(list, before);
    if (!was_denied(conn))
        return fail(list, &err);
    error_set(&list->trouble,
              "StarRocks' SQL blacklist %s, and turnout's account cannot read it; grant it "
              "BLACKLIST ON SYSTEM",
              shown ? "is on" : "may be on");
    return shown ? BLACKLIST_OPAQUE : BLACKLIST_HIDDEN;
}

struct blacklist *blacklist_read(struct connection *conn, const struct blacklist *before,
                                 int64_t timeout)
{
    struct blacklist *list = g_atomic_rc_box_new0(struct blacklist);

    list->state = fill(list, before, conn, timeout);
    return list;
}

struct blacklist *blacklist_ref(struct blacklist *list)
{
    return g_atomic_rc_box_acquire(list);
}

static void clear(void *arg)
{
    struct blacklist *list = arg;

    g_clear_pointer(&list->patterns, g_ptr_array_unref);
    rows_free(list->listing);
}

void blacklist_unref(struct blacklist *list)
{
    if (list)
        g_atomic_rc_box_release_full(list, clear);
}

enum blacklist_state blacklist_state(const struct blacklist *list)
{
    return list->state;
}

const char *blacklist_trouble(const struct blacklist *list)
{
    return list->trouble.text;
}

/* The text as StarRocks matches it: trimmed, in lower case and with single spaces. NULL unless it
 * is printable ASCII, beyond which Java has other rules for case and classes. */
static char *normalize(const char *sql, size_t len)
{
    GString *text = g_string_sized_new(len);

    for (size_t i = 0; i < len; i++) {
        if (g_ascii_isgraph(sql[i]))
            g_string_append_c(text, g_ascii_tolower(sql[i]));
        else if (!g_ascii_isspace(sql[i]))
            return g_string_free(text, true);
        else if (i && !g_ascii_isspace(sql[i - 1]))
            g_string_append_c(text, ' ');
    }
    return g_strchomp(g_string_free(text, false));
}

static enum blacklist_outcome search(const GPtrArray *patterns, const char *sql, size_t len,
                                     unsigned *at)
{
    g_autofree char *text = normalize(sql, len);

    if (!text)
        return BLACKLIST_NOT_ASCII;
    gssize text_len = (gssize)strlen(text);
    for (*at = 0; *at < patterns->len; ++*at) {
        g_autoptr(GError) failure = NULL;
        if (g_regex_match_full(patterns->pdata[*at], text, text_len, 0, 0, NULL, &failure))
            return BLACKLIST_MATCHED;
        if (failure)
            return BLACKLIST_GAVE_UP;
    }
    return BLACKLIST_PASSED;
}

void blacklist_memo_clear(struct blacklist_memo *memo)
{
    g_clear_pointer(&memo->patterns, g_ptr_array_unref);
}

const char *blacklist_objection(const struct blacklist *list, const char *sql, size_t len,
                                bool prepared, struct blacklist_memo *memo, struct error *gave_up)
{
    gave_up->text[0] = '\0';
    if (list->state == BLACKLIST_OFF || list->state == BLACKLIST_HIDDEN)
        return NULL;
    if (list->state != BLACKLIST_KNOWN)
        return list->trouble.text;
    if (prepared) /* StarRocks matches a text of its own making */
        return "StarRocks' SQL blacklist is in use, and the statement is a prepared one";

    if (memo->patterns != list->patterns) {
        blacklist_memo_clear(memo);
        memo->patterns = g_ptr_array_ref(list->patterns);
        memo->outcome = search(list->patterns, sql, len, &memo->pattern);
    }
    if (memo->outcome == BLACKLIST_NOT_ASCII)
        return "StarRocks' SQL blacklist is in use, and the statement is not plain ASCII";
    if (memo->outcome == BLACKLIST_MATCHED)
        return "StarRocks' SQL blacklist may refuse the statement";
    if (memo->outcome == BLACKLIST_PASSED)
        return NULL;
    error_set(gave_up,
              "pattern %.20s of StarRocks' SQL blacklist takes too many steps on a statement of "
              "%zu bytes; simplify it, or shorten the list",
              id_of(list, memo->pattern), len);
    return gave_up->text;
}

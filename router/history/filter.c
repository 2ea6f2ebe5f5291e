#include "router/history/filter.h"

#include "common/suggest.h"
#include "router/history/time_parse.h"

#include <inttypes.h>

#define EXACT(id, member)                                                                          \
    {                                                                                              \
#member, COLUMN_##id, offsetof(struct search, member)                                      \
    }

static const struct {
    const char *name;
    enum record_column_id column;
    size_t offset;
} exact[] = {
    EXACT(USER, user),         EXACT(ENGINE, engine),           EXACT(REASON, reason),
    EXACT(KIND, kind),         EXACT(OUTCOME, outcome),         EXACT(FINGERPRINT, fingerprint),
    EXACT(DATABASE, database), EXACT(APPLICATION, application), EXACT(RULE, rule),
    EXACT(MODEL, model),
};

static bool is_set(const char *filter)
{
    return filter && *filter;
}

static const char *exact_value(const struct search *search, size_t i)
{
    return *(const char *const *)((const char *)search + exact[i].offset);
}

static bool check_choice(const char *label, const char *value, const char *const *choices,
                         struct error *err)
{
    if (g_strv_contains(choices, value))
        return true;
    error_set(err, "%s must be %s", label, *choices);
    while (*++choices)
        error_set(err, "%s%s%s", err->text, choices[1] ? ", " : " or ", *choices);
    return false;
}

static bool check_reason(const char *value, struct error *err)
{
    struct suggestion guess = {.typed = value};

    for (int i = 0; i < REASON_COUNT; i++) {
        if (strcmp(value, reason_code(i)) == 0)
            return true;
        suggest_consider(&guess, reason_code(i));
    }
    error_set(err, "unknown reason '%s'", value);
    if (guess.best)
        error_set(err, "%s; did you mean '%s'?", err->text, guess.best);
    return false;
}

static bool check_exact(enum record_column_id column, const char *label, const char *value,
                        struct error *err)
{
    static const char *const engines[] = {"kylin", "starrocks", "split", "none", NULL};
    static const char *const outcomes[] = {"ok", "error", "running", "unfinished", NULL};
    const char *kinds[HISTORY_KIND_COUNT + 1] = {0};

    switch (column) {
    case COLUMN_ENGINE:
        return check_choice(label, value, engines, err);
    case COLUMN_OUTCOME:
        return check_choice(label, value, outcomes, err);
    case COLUMN_KIND:
        for (int i = 0; i < HISTORY_KIND_COUNT; i++)
            kinds[i] = history_kind_name(i);
        return check_choice(label, value, kinds, err);
    case COLUMN_REASON:
        return check_reason(value, err);
    case COLUMN_FINGERPRINT:
        error_set(err, "%s must be 16 digits from 0 to f", label);
        return strlen(value) == 16 && strspn(value, "0123456789abcdef") == 16;
    default:
        return true;
    }
}

static bool set_time(struct search *search, const char *name, const char *label, const char *value,
                     struct error *err)
{
    struct period period;

    if (!time_parse(label, value, clock_unix_us(), &period, err))
        return false;
    if (strcmp(name, "running_at") == 0) {
        search->running_from = period.from;
        search->running_to = period.to;
    } else {
        *(strcmp(name, "from") == 0 ? &search->from : &search->to) = period.from;
    }
    error_set(err, "the period must end after it starts");
    return !search->to || search->from < search->to;
}

static bool set_number(int64_t *out, int64_t min, int64_t scale, const char *label,
                       const char *value, struct error *err)
{
    if (g_ascii_string_to_signed(value, 10, min, INT64_MAX / scale, out, NULL)) {
        *out *= scale;
        return true;
    }
    error_set(err, "%s must be a whole number from %" PRId64, label, min);
    return false;
}

bool filter_set(struct search *search, const char *name, const char *label, const char *value,
                struct error *err)
{
    if (!is_set(value))
        return true;
    if (strlen(value) > SEARCH_TEXT_LIMIT) {
        error_set(err, "%s is longer than %d bytes", label, SEARCH_TEXT_LIMIT);
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(exact); i++) {
        if (strcmp(name, exact[i].name) == 0) {
            *(const char **)((char *)search + exact[i].offset) = value;
            return check_exact(exact[i].column, label, value, err);
        }
    }
    if (strcmp(name, "index") == 0)
        return set_number(&search->index, 1, 1, label, value, err);
    if (strcmp(name, "connection_id") == 0)
        return set_number(&search->connection_id, 1, 1, label, value, err);
    if (strcmp(name, "min_duration_ms") == 0)
        return set_number(&search->min_duration, 0, US_PER_MS, label, value, err);
    if (strcmp(name, "search") == 0)
        search->text = value;
    else if (strcmp(name, "table") == 0)
        search->table = value;
    else
        return set_time(search, name, label, value, err);
    return true;
}

bool filter_set_order(struct search *search, const char *label, const char *value,
                      struct error *err)
{
    static const char *const orders[] = {"newest", "duration", "rows", "bytes", NULL};

    if (!is_set(value))
        return true;
    for (int i = 0; orders[i]; i++) {
        if (strcmp(value, orders[i]) == 0)
            search->order = i;
    }
    return check_choice(label, value, orders, err);
}

/* The format is SQLite's, whose %Q makes a string literal. */
static void add(GString *sql, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = sqlite3_vmprintf(format, args);
    va_end(args);
    if (!text)
        g_error("SQLite failed to allocate memory");
    g_string_append(sql, text);
    sqlite3_free(text);
}

static void add_like(GString *sql, const char *subject, const char *prefix, const char *text,
                     const char *suffix)
{
    g_autoptr(GString) pattern = g_string_new(text);

    g_string_replace(pattern, "!", "!!", 0);
    g_string_replace(pattern, "%", "!%", 0);
    g_string_replace(pattern, "_", "!_", 0);
    add(sql, "%s LIKE '%%%q%q%q%%' ESCAPE '!'", subject, prefix, pattern->str, suffix);
}

void filter_write(const struct search *s, GString *sql, const char *duration, const char *outcome)
{
    const struct {
        const char *left, *test;
        int64_t value;
    } numbers[] = {
        {"time", ">=", s->from},      {"time", "<", s->to},
        {"time", "<", s->running_to}, {duration, ">=", s->min_duration},
        {"`index`", "=", s->index},   {"connection_id", "=", s->connection_id},
    };

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i].value)
            g_string_append_printf(sql, " AND %s %s %" PRId64, numbers[i].left, numbers[i].test,
                                   numbers[i].value);
    }
    if (s->running_from)
        g_string_append_printf(sql,
                               " AND time + %s + (%s = 'unfinished') * %" PRId64 " >= %" PRId64,
                               duration, outcome, BLOCK_UNFINISHED_SLACK, s->running_from);
    for (size_t i = 0; i < COUNT_OF(exact); i++) {
        const char *value = exact_value(s, i);
        if (!is_set(value))
            continue;
        if (exact[i].column == COLUMN_USER)
            add(sql, " AND %Q IN (user, effective_user)", value);
        else if (exact[i].column == COLUMN_OUTCOME)
            add(sql, " AND %s = %Q", outcome, value);
        else
            add(sql, " AND `%s` = %Q", exact[i].name, value);
    }
    if (is_set(s->query_id))
        add(sql, " AND query_id = %Q", s->query_id);
    if (is_set(s->table)) {
        add_like(sql, " AND (',' || tables || ','", ",", s->table, ",");
        add_like(sql, " OR tables || ','", ".", s->table, ",");
        add(sql, ")");
    }
    if (is_set(s->text)) {
        add_like(sql, " AND (sql", "", s->text, "");
        add(sql, " OR %Q IN (query_id, starrocks_query_id))", s->text);
    }
}

void filter_prepare(struct filter_test *test, const struct search *s)
{
    *test = (struct filter_test){.search = s};
    for (size_t i = 0; i < COUNT_OF(exact); i++) {
        const char *value = exact_value(s, i);
        if (is_set(value))
            marks_add_value(&test->values, exact[i].column, value, strlen(value));
    }
    if (is_set(s->query_id) && !record_time_of_id(s->query_id, &test->id_time))
        marks_add_value(&test->values, COLUMN_QUERY_ID, s->query_id, strlen(s->query_id));
    if (is_set(s->table))
        marks_add_tables(&test->values, s->table);
    if (s->index)
        marks_add_number(&test->values, COLUMN_INDEX, s->index);
    if (s->connection_id)
        marks_add_number(&test->values, COLUMN_CONNECTION_ID,
                         s->connection_id >> BLOCK_CONNECTION_SHIFT);
    if (is_set(s->text)) {
        marks_add_text(&test->text, s->text, strlen(s->text));
        marks_add_value(&test->text_as_id, COLUMN_QUERY_ID, s->text, strlen(s->text));
        record_time_of_id(s->text, &test->text_time);
    }
    test->has_marks = is_set(s->text) || !marks_contain(&(struct marks){0}, &test->values);
}

static bool holds_time(const struct block *block, int64_t time)
{
    return block->first_time <= time && time <= block->last_time;
}

bool filter_may_pass(const struct filter_test *test, const struct block *block)
{
    const struct search *s = test->search;

    if (block->last_time < s->from || (s->to && block->first_time >= s->to) ||
        block->last_end < s->running_from ||
        (s->running_to && block->first_time >= s->running_to) ||
        block->max[BLOCK_DURATION] < s->min_duration ||
        (test->id_time && !holds_time(block, test->id_time)))
        return false;
    return !test->has_marks || (marks_contain(&block->marks, &test->values) &&
                                (marks_contain(&block->marks, &test->text) ||
                                 marks_contain(&block->marks, &test->text_as_id) ||
                                 holds_time(block, test->text_time)));
}

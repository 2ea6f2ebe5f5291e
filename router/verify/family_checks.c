#include "router/verify/family_checks.h"

#include "common/clock.h"
#include "router/verify/replay.h"

#include <string.h>

#define DERIVED SQL_TYPE_OTHER
#define FILTER "WHERE "

/* Expressions are separated by semicolons. $ is the dimension, and # one of its values. {x} is the
 * constant x, computed from the dimension so that neither engine's planner can fold it; a D or T
 * before a string makes it a date or a datetime. Expressions over $ cannot overflow. */
static const struct row {
    enum family family;
    enum sql_type_id type; /* of the dimension */
    const char *expressions;
} rows[] = {
    {FAMILY_INTEGER_ARITHMETIC, SQL_TYPE_INTEGER, "$ DIV 7; MOD($, 7); ABS($ DIV 3); $ DIV 4 * 3"},
    {FAMILY_INTEGER_ARITHMETIC, DERIVED,
     "{2147483647} + {1}; {-2147483647} - {2}; {65536} * {-65537}; {-7} DIV 2; {7} DIV {-2};"
     "{9007199254740993} DIV {3}; MOD({-7}, 3); MOD({7}, {-3}); {7} DIV {0}; MOD({7}, {0});"
     "ABS({-2147483648}); ABS({5})"},

    {FAMILY_COMPARISONS, SQL_TYPE_INTEGER,
     "$ = #; $ > #; $ IN (#, 258, 4294967298); $ IN (1, 2.5); WHERE $ <= #"},
    {FAMILY_COMPARISONS, SQL_TYPE_DECIMAL, "$ < #; $ <> #; $ IN (#, 1, 2.5); WHERE $ >= #"},
    {FAMILY_COMPARISONS, SQL_TYPE_DATE, "$ > #; $ <= #; $ IN (#, '2000-02-29'); WHERE $ = #"},
    {FAMILY_COMPARISONS, SQL_TYPE_DATETIME, "$ = #; $ < #; WHERE $ >= #"},
    {FAMILY_COMPARISONS, DERIVED,
     "{2} = {2}; {2} <> {-2}; {2} < {2}; {-3} < {2}; {2} <= {2}; {2} > {2}; {3} > {-4};"
     "{2} >= {2}; {2} <=> {2}; {7} DIV {0} <=> {7} DIV {0}; {3} IN (1, 2.5); {2} IN (2, 5);"
     "{2} NOT IN (3, 4294967298); {9007199254740993} = {9007199254740992}; {2.50} = {2.5};"
     "{2.51} > {2.5}; {2.5} IN (2, 3); {D'1999-12-31'} < {D'2000-01-01'};"
     "{T'2000-02-29 23:59:59'} > {T'2000-02-29 00:00:00'}; ({7} DIV {0} = 1 OR {1} = 1);"
     "({7} DIV {0} = 1 AND {1} = 1); NOT {1} = {2}; {7} DIV {0} IS NULL"},

    {FAMILY_CHOICES, SQL_TYPE_INTEGER, "COALESCE($, -1); CASE WHEN $ IS NULL THEN 0 ELSE $ END"},
    {FAMILY_CHOICES, DERIVED,
     "COALESCE({7} DIV {0}, {3}, {4}); CASE WHEN {1} = 2 THEN 'a' WHEN {1} = 1 THEN 'bcd' END;"
     "CASE WHEN {1} IS NOT NULL THEN 'a' ELSE 'bcd' END; CASE WHEN {7} DIV {0} = 1 THEN 1 ELSE 2 "
     "END;"
     "CASE WHEN {1} IS NULL THEN 1 END; NULLIF({3}, 3); IF({1} = 1, {2.25}, 10); GREATEST({-1}, "
     "{2})"},

    {FAMILY_TEXT_FUNCTIONS, SQL_TYPE_STRING,
     "CHAR_LENGTH($); SUBSTRING($, 2, 3); CONCAT($, '|'); TRIM($); RIGHT($, 2); LOCATE('a', $)"},
    {FAMILY_TEXT_FUNCTIONS, DERIVED,
     "CHAR_LENGTH({'aé漢😀 '}); SUBSTRING({'aé漢😀z'}, 2, 3); SUBSTRING({'ab'}, 5);"
     "CONCAT({'é'}, ' ''', {'漢'}); CONCAT({'a'}, {7} DIV {0}); REPLACE({'aéAé.'}, 'é', '.');"
     "REPLACE({'a.b'}, '.', ''); TRIM({'  a é  '}); LTRIM({'  a  '}); RTRIM({'  a  '});"
     "TRIM({'\ta\t'}); RIGHT({'aé漢'}, 2); RIGHT({'é'}, 3); LOCATE('漢', {'aé漢漢'});"
     "LOCATE('A', {'a'}); CAST({-9007199254740993} AS CHAR); LPAD({7}, 3, '0')"},

    {FAMILY_DATE_ARITHMETIC, SQL_TYPE_DATE,
     "DATE(DATE_ADD($, INTERVAL 1 MONTH)); DATE(DATE_ADD($, INTERVAL 45 DAY));"
     "DATEDIFF($, DATE '2000-02-29')"},
    {FAMILY_DATE_ARITHMETIC, DERIVED,
     "DATE(DATE_ADD({D'2000-01-31'}, INTERVAL 1 MONTH));"
     "DATE(DATE_ADD({D'2001-02-28'}, INTERVAL 1 MONTH));"
     "DATE(DATE_SUB({D'2000-02-29'}, INTERVAL 1 YEAR));"
     "DATE(DATE_ADD({D'1900-02-28'}, INTERVAL 1 DAY));"
     "DATE(DATE_SUB({D'1970-01-01'}, INTERVAL {366} DAY));"
     "DATE(DATE_ADD({D'9999-12-31'}, INTERVAL 1 DAY));"
     "DATEDIFF({D'1969-12-31'}, {D'2000-03-01'}); LAST_DAY({D'2024-02-10'});"
     "UNIX_TIMESTAMP({D'2021-03-28'}); UNIX_TIMESTAMP({T'2021-03-28 02:30:59'})"},

    {FAMILY_DECIMAL_ARITHMETIC, SQL_TYPE_DECIMAL, "ROUND($, 1); ABS($); $ - $; $ * 0.5"},
    {FAMILY_DECIMAL_ARITHMETIC, DERIVED,
     "{0.1} + {0.25}; {0.10} - {3}; {-1.25} * {0.333}; {99999999.99} * {99999999.99};"
     "ABS({-0.05}); ROUND({2.5}, 0); ROUND({-2.5}, 0); ROUND({1.005}, 2); ROUND({-0.124}, 2);"
     "CAST({-1.245} AS DECIMAL(10, 2)); CAST({7} AS DECIMAL(10, 2))"},

    {FAMILY_DECIMAL_DIVISION, SQL_TYPE_INTEGER, "MOD($, 1000) / 3.0"},
    {FAMILY_DECIMAL_DIVISION, DERIVED,
     "{2} / 3.0; {-2} / 3.0; {-1} / 1000.0; {999} / {1000.0}; {2.00} / {3}; {-1.00} / {0.7};"
     "{1} / {2000000.0}; {-1} / {2000000.0}; {123456789012} / {7.0}; {0.01} / {99999};"
     "{1.0} / {0}; FLOOR({-1} / 1000.0)"},

    {FAMILY_FLOATING_POINT, SQL_TYPE_INTEGER, "$ / 7"},
    {FAMILY_FLOATING_POINT, DERIVED,
     "{2} / {3}; {-1} / 1000; {1} / {0}; {1} / 10 + {2} / 10; {1} / 3 - {1}; {1} / 3 * {-7};"
     "ABS({-1} / 3); FLOOR({-1} / 1000); FLOOR({7} / {2}); CEIL({1} / 1000); CEIL({-7} / 2);"
     "ROUND({5} / 2); ROUND({-5} / 2); ROUND({1005} / 1000, 2); ROUND({-1} / 8, 2);"
     "CAST({0.1} AS DOUBLE)"},

    {FAMILY_TEXT_COMPARISONS, SQL_TYPE_STRING,
     "$ <> #; $ >= #; $ IN (#, 'a'); $ < 'a'; $ LIKE '_A%'; WHERE $ = #; WHERE $ LIKE '%e%'"},
    {FAMILY_TEXT_COMPARISONS, DERIVED,
     "{'a'} = 'A'; {'é'} = 'é'; {'e'} <> 'é'; {'a '} = 'a'; {'Z'} < 'a'; {'é'} > 'z';"
     "{'ab'} <= 'ab'; {'ab'} >= 'abc'; {'ab'} IN ('ab', 'abcde'); {'a'} <=> {'a'};"
     "{'aé漢'} LIKE 'a__'; {'Abc'} LIKE 'a%'; {'abc'} LIKE 'a.c'; {'abc'} LIKE '%b%';"
     "{'a!c'} LIKE '%!c'; {'a\nb'} LIKE 'a_b'"},

    {FAMILY_DATE_PARTS, SQL_TYPE_DATE,
     "YEAR($); QUARTER($); MONTH($); DAY($); DAYOFYEAR($); DAYOFWEEK($); WEEKOFYEAR($)"},
    {FAMILY_DATE_PARTS, DERIVED,
     "YEAR({D'2024-12-30'}); QUARTER({D'2000-03-31'}); QUARTER({D'2000-10-01'});"
     "MONTH({D'1969-12-31'}); DAY({D'2000-02-29'}); DAYOFYEAR({D'2000-12-31'});"
     "DAYOFYEAR({D'1900-03-01'}); DAYOFWEEK({D'2021-01-03'}); DAYOFWEEK({D'1969-12-27'});"
     "WEEKOFYEAR({D'2021-01-03'}); WEEKOFYEAR({D'2024-12-30'}); WEEK({D'2022-01-01'});"
     "YEARWEEK({D'2022-01-01'})"},

    {FAMILY_TIMES_OF_DAY, SQL_TYPE_DATETIME,
     "DATE($); HOUR($); MINUTE($); SECOND($); DATE_TRUNC('hour', $)"},
    {FAMILY_TIMES_OF_DAY, DERIVED,
     "DATE({T'2000-02-29 23:59:59'}); DATE({T'2000-03-01 00:00:01'});"
     "HOUR({T'2000-02-29 23:58:57'}); MINUTE({T'2000-02-29 23:58:57'});"
     "SECOND({T'2000-02-29 23:58:57'}); DATE_TRUNC('hour', {T'2000-02-29 23:58:57'});"
     "DATE_TRUNC('minute', {T'2000-02-29 23:58:57'});"
     "DATE_TRUNC('second', {T'2000-02-29 23:58:57'})"},

    {FAMILY_TIME_GRAINS, SQL_TYPE_DATE,
     "DATE_TRUNC('year', $); DATE_TRUNC('quarter', $); DATE_TRUNC('month', $);"
     "DATE_TRUNC('week', $)"},
    {FAMILY_TIME_GRAINS, DERIVED,
     "DATE_TRUNC('year', {D'1969-12-31'}); DATE_TRUNC('quarter', {D'2000-06-30'});"
     "DATE_TRUNC('month', {D'2000-02-29'}); DATE_TRUNC('week', {D'2021-01-03'});"
     "DATE_TRUNC('week', {D'2021-01-04'})"},

    {FAMILY_DATE_FORMATS, SQL_TYPE_DATE, "DATE_FORMAT($, '%Y-%m-%d %j'); MONTHNAME($); DAYNAME($)"},
    {FAMILY_DATE_FORMATS, DERIVED,
     "DATE_FORMAT({D'2024-12-30'}, '%Y %y %m %d %j'); DATE_FORMAT({D'2001-09-02'}, '%c/%e');"
     "DATE_FORMAT({D'2001-09-02'}, '%M %b %W %a'); DATE_FORMAT({D'1969-12-31'}, 'day %d é');"
     "DATE_FORMAT({T'2000-02-29 00:08:07'}, '%H %k %i %s');"
     "DATE_FORMAT({T'2000-02-29 23:58:57'}, '%T')"},
};

enum family family_checks_order(size_t position)
{
    size_t i = 0;

    while (rows[i].type != DERIVED || position-- > 0)
        i++;
    return rows[i].family;
}

bool family_checks_read(enum family family, enum sql_type_id type)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].family == family && rows[i].type == type)
            return true;
    return false;
}

struct session_state family_checks_session(bool starrocks)
{
    return (struct session_state){.starrocks = starrocks,
                                  .catalog = "default_catalog",
                                  .database = "",
                                  .time_zone = "+00:00",
                                  .sql_mode = "ONLY_FULL_GROUP_BY",
                                  .dialect = "",
                                  .select_limit = -1};
}

static void trust(void *arg, const struct source_model *model, struct model_options *model_options)
{
    (void)arg, (void)model;
    model_options->freshness = FRESHNESS_TRUST;
}

struct plan *family_key_plan(const struct family_key *key, const char *sql, struct error *why)
{
    struct plan *plan = sql ? plan_make(&(struct plan_request){.sql = sql,
                                                               .sql_len = strlen(sql),
                                                               .session = key->session,
                                                               .sources = key->sources,
                                                               .barred_families = key->barred,
                                                               .rules.adjust = trust,
                                                               .now_steady = clock_steady_us(),
                                                               .limits.model = key->slice.source})
                            : NULL;

    if (plan && plan->verdict.reason == REASON_COVERED)
        return plan;
    error_set(why, "%s", plan ? plan->verdict.detail.text : "no query can be written for it");
    plan_free(plan);
    return NULL;
}

/* How a constant is made to depend on the dimension. Spark folds an operation on a CASE of
 * constants before its engine sees it, so that form is the second choice. */
enum derivation {
    BY_ARITHMETIC,
    BY_CHOICE,
    AS_LABEL,
};

struct writer {
    const struct family_key *key;
    const struct source_column *dimension;
    const char *column;
    enum derivation derivation;
    struct buf out;
};

static void add_literal(struct buf *out, const struct writer *w, enum sql_type_id type,
                        const char *text)
{
    bool cast = type == SQL_TYPE_DATETIME && w->key->session->starrocks;

    if (sql_type_is_number((struct sql_type){.id = type})) {
        buf_adds(out, text);
        return;
    }
    buf_adds(out, cast                        ? "CAST("
                  : type == SQL_TYPE_DATETIME ? "TIMESTAMP "
                  : type == SQL_TYPE_DATE     ? "DATE "
                                              : "");
    replay_add_string(out, text, strlen(text));
    buf_adds(out, cast ? " AS DATETIME)" : "");
}

/* Zero for every value of the dimension. NULL if its type has no such expression. */
static char *zero_of(const struct writer *w)
{
    struct sql_type type = w->dimension->type;
    const char *number = type.id == SQL_TYPE_INTEGER  ? ""
                         : type.id == SQL_TYPE_STRING ? "CHAR_LENGTH"
                         : sql_type_is_temporal(type) ? "MONTH"
                                                      : NULL;

    return number ? g_strdup_printf("MOD(%s(%s), 1)", number, w->column) : NULL;
}

static void add_operand(struct writer *w, const char *start, const char *end)
{
    const char *quote = memchr(start, '\'', (size_t)(end - start));
    g_autofree char *text = quote ? g_strndup(quote + 1, (size_t)(end - quote) - 2)
                                  : g_strndup(start, (size_t)(end - start));
    const char *point = strchr(text, '.');
    enum sql_type_id type = *start == 'D'   ? SQL_TYPE_DATE
                            : *start == 'T' ? SQL_TYPE_DATETIME
                            : quote         ? SQL_TYPE_STRING
                            : point         ? SQL_TYPE_DECIMAL
                                            : SQL_TYPE_INTEGER;
    g_autofree char *zero = w->derivation == BY_ARITHMETIC ? zero_of(w) : NULL;
    buf_auto_t literal = {.limit = MODEL_SQL_LIMIT};

    add_literal(&literal, w, type, text);
    if (literal.failed)
        w->out.failed = true;
    else if (w->derivation == AS_LABEL)
        buf_adds(&w->out, literal.data);
    else if (!zero || type == SQL_TYPE_DATETIME)
        buf_addf(&w->out, "(CASE WHEN %s IS NOT NULL THEN %s END)", w->column, literal.data);
    else if (type == SQL_TYPE_DATE)
        buf_addf(&w->out, "DATE(DATE_ADD(%s, INTERVAL %s DAY))", literal.data, zero);
    else if (type == SQL_TYPE_STRING)
        buf_addf(&w->out, "SUBSTRING(CONCAT(%s, %s), 2)", zero, literal.data);
    else if (type == SQL_TYPE_DECIMAL)
        buf_addf(&w->out, "CAST(%s + %s AS DECIMAL(12, %zu))", zero, text, strlen(point + 1));
    else
        buf_addf(&w->out, "(%s + %s)", zero, text);
}

/* The caller calls g_free(). NULL if it is too long. */
static char *expand(struct writer *w, const char *expression, enum derivation derivation)
{
    w->derivation = derivation;
    for (const char *at = expression; *at; at++) {
        if (*at == '$') {
            buf_adds(&w->out, derivation == AS_LABEL ? w->dimension->name : w->column);
        } else if (*at == '#' && derivation == AS_LABEL) {
            buf_addc(&w->out, '?');
        } else if (*at == '#') {
            add_literal(&w->out, w, w->dimension->type.id, w->key->value);
        } else if (*at == '{') {
            add_operand(w, at + 1, strchr(at, '}'));
            at = strchr(at, '}');
        } else {
            buf_addc(&w->out, *at);
        }
    }
    char *text = g_strdup(buf_text(&w->out));
    buf_free(&w->out);
    return text;
}

/* False, and sets nothing, if Kylin would not be asked for these columns. */
static bool find_families(const struct family_key *key, const char *items, family_set *families)
{
    g_autofree char *sql = index_slice_query(&key->slice, items, NULL, FAMILY_CHECK_ROWS);
    struct error unused;
    struct plan *plan = family_key_plan(key, sql, &unused);

    if (plan)
        *families = plan->families;
    plan_free(plan);
    return plan != NULL;
}

static void clear_check(void *data)
{
    struct family_check *check = data;

    g_free(check->sql);
    g_free(check->label);
}

static void add_check(GArray *checks, struct writer *w, const struct row *row,
                      const char *expression)
{
    struct family_check check = {.stored = row->type != DERIVED,
                                 .filters = g_str_has_prefix(expression, FILTER)};

    expression += check.filters ? strlen(FILTER) : 0;
    for (enum derivation way = BY_ARITHMETIC; way <= BY_CHOICE; way++) {
        g_autofree char *sql = expand(w, expression, way);
        g_autofree char *item = g_strconcat(", ", sql, NULL);
        if (!sql || !find_families(w->key, item, &check.needs) ||
            !(check.needs & family_bit(row->family)))
            continue;
        /* The filter that picks the segment decides which values are compared, and no result. */
        struct family_key unfiltered = *w->key;
        unfiltered.slice.segment = -1;
        find_families(&unfiltered, item, &check.needs);
        check.label = expand(w, expression, AS_LABEL);
        check.sql = g_steal_pointer(&sql);
        if (check.label)
            g_array_append_val(checks, check);
        else
            clear_check(&check);
        return;
    }
}

GArray *family_checks_for(enum family family, const struct family_key *key, bool derived)
{
    GArray *checks = g_array_new(false, false, sizeof(struct family_check));
    g_autofree char *column = model_sql_column(key->slice.source, key->slice.column);
    struct writer w = {.key = key,
                       .dimension = model_sql_source_column(key->slice.source, key->slice.column),
                       .column = column,
                       .out.limit = MODEL_SQL_LIMIT};

    g_array_set_clear_func(checks, clear_check);
    for (const struct row *row = rows; column && row < rows + COUNT_OF(rows); row++) {
        if (row->family != family ||
            (row->type == DERIVED ? !derived : row->type != w.dimension->type.id))
            continue;
        g_auto(GStrv) expressions = g_strsplit(row->expressions, ";", -1);
        for (char **expression = expressions; *expression; expression++)
            add_check(checks, &w, row, g_strchug(*expression));
    }
    return checks;
}

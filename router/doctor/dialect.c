/* What StarRocks' SQL means and how it spells values, which Kylin's answers are made to match. No
 * table is read. */
#include "router/doctor/diagnosis.h"

#include "parser/wire/packet.h"
#include "policy/planner/emit/inline.h"

#include <string.h>

enum {
    MAX_TEXT = 4096
};

static const char keep_off[] =
    "Kylin's answers would differ from this server's. Undo the global variable or frontend setting "
    "behind this, or leave `kylin` out of the settings for this release of StarRocks.";

struct trial {
    const char *expression, *value;
    enum sql_type_id type; /* if set, the value is the text that Kylin sends for such a type */
};

static const struct trial meanings[] = {
    {"'a' = 'A'", .value = "0"},
    {"'a' = 'a '", .value = "0"},
    {"'B' < 'a'", .value = "1"},
    {"'A' LIKE 'a'", .value = "0"},
    {"\"x\"", .value = "x"},
    {"CHAR_LENGTH('\\\\\xc3\xa9')", .value = "2"},
    {"7 / 2", .value = "3.5"},
    {"-7 DIV 2", .value = "-3"},
    {"1 / 0", .value = NULL},
    {"CAST(2 AS DECIMAL(10, 2)) / 3", .value = "0.66666667"},
    {"ROUND(CAST(-2.5 AS DECIMAL(10, 1))) = -3", .value = "1"},
    {"DAYOFWEEK(CAST('2024-03-03' AS DATE))", .value = "1"},
    {"WEEK(CAST('2021-01-02' AS DATE))", .value = "0"},
    {"WEEKOFYEAR(CAST('2021-01-02' AS DATE))", .value = "53"},
    {"DATE(DATE_TRUNC('week', CAST('2024-03-03' AS DATE)))", .value = "2024-02-26"},
    {"DATE(DATE_ADD(CAST('2024-01-31' AS DATE), INTERVAL 1 MONTH))", .value = "2024-02-29"},
};

static const struct trial spellings[] = {
    {"CAST('1e7' AS DOUBLE)", "1.0E7", SQL_TYPE_DOUBLE},
    {"CAST('0.00001' AS DOUBLE)", "1.0E-5", SQL_TYPE_DOUBLE},
    {"CAST('1.5e16' AS DOUBLE)", "1.5E16", SQL_TYPE_DOUBLE},
    {"CAST('0.1' AS DOUBLE)", "0.1", SQL_TYPE_DOUBLE},
    {"CAST('12.5' AS DECIMAL(6, 2))", "12.5", SQL_TYPE_DECIMAL},
    {"CAST('2020-01-31' AS DATE)", "2020-01-31", SQL_TYPE_DATE},
    {"CAST('2020-01-31 10:00:00' AS DATETIME)", "2020-01-31 10:00:00", SQL_TYPE_DATETIME},
    {"CAST('2020-01-31 10:00:00.12' AS DATETIME)", "2020-01-31 10:00:00.12", SQL_TYPE_DATETIME},
    {"1 = 1", "true", SQL_TYPE_BOOLEAN},
};

static const char *shown(const char *value)
{
    return value ? value : "NULL";
}

static const char *respell(struct diagnosis *e, const struct rows_column *c, enum sql_type_id type,
                           const char *java)
{
    struct kylin_column column = {c->type,    c->decimals, c->flags,
                                  c->charset, c->length,   {.type.id = type}};
    buf_auto_t cell = {.limit = MAX_TEXT};

    if (!kylin_cell_encode(&column, (struct kylin_spelling){.starrocks = true}, java, strlen(java),
                           &cell))
        return "another type";
    struct wire_reader r = wire_reader_of(wire_span_of(&cell));
    struct wire_span value = wire_get_string(&r);
    return diagnosis_text(e, "%.*s", (int)value.len, (const char *)value.data);
}

static bool gives_value(struct diagnosis *e, struct connection *conn, const char *check,
                        const struct trial *trial)
{
    const char *sql = diagnosis_text(e, "SELECT %s LIMIT 1", trial->expression);
    struct error err;
    rows_auto_t *rows = connection_query(conn, sql, METADATA_TIMEOUT, &err);
    bool same = false;

    if (rows && rows_count(rows)) {
        const char *wanted =
            trial->type ? respell(e, rows_columns(rows), trial->type, trial->value) : trial->value;
        same = g_strcmp0(rows_at(rows, 0, 0), wanted) == 0;
        if (!same)
            diagnosis_fail(e, check, keep_off, "%s gives %s, and turnout expects %s",
                           trial->expression, shown(rows_at(rows, 0, 0)), shown(wanted));
    } else {
        diagnosis_fail(e, check, keep_off, "%s fails: %s", trial->expression,
                       rows ? "there is no row" : err.text);
    }
    return same;
}

static void check_trials(struct diagnosis *e, struct connection *conn, const char *check,
                         const struct trial *trials, size_t count, const char *success)
{
    bool ok = true;

    for (size_t i = 0; i < count; i++)
        ok &= gives_value(e, conn, check, &trials[i]);
    if (ok)
        diagnosis_ok(e, check, "%zu %s", count, success);
}

/* A split hands StarRocks rows in this form, and they must come out as they went in. */
static void check_inlining(struct diagnosis *e, struct connection *conn)
{
    static const char remedy[] = "Set split.max_rows to 0, which turns split queries off.";
    static const struct sql_type types[] = {{SQL_TYPE_INTEGER, 8, 0}, {SQL_TYPE_DECIMAL, 38, 4},
                                            {SQL_TYPE_DOUBLE, 0, 0},  {SQL_TYPE_STRING, 0, 0},
                                            {SQL_TYPE_DATE, 0, 0},    {SQL_TYPE_DATETIME, 0, 0}};
    static const char *const values[COUNT_OF(types)] = {
        "-9007199254740993",   "12345678901234567890.1230",
        "0.30000000000000004", "it's \\ \xc3\xa9 ",
        "2020-02-29",          "2020-01-31 10:00:00.000001"};
    struct inline_table table = {types, COUNT_OF(types), {.limit = MAX_TEXT}, 0, {false}};
    struct inline_cell cells[COUNT_OF(types)];
    buf_auto_t sql = {.limit = MAX_TEXT};
    struct error err;
    size_t same = 0;

    for (size_t i = 0; i < COUNT_OF(types); i++)
        cells[i] = (struct inline_cell){values[i], strlen(values[i])};
    inline_add_row(&table, cells);
    inline_write(&table, &sql);
    buf_adds(&sql, " LIMIT 1");
    rows_auto_t *rows = connection_query(conn, buf_text(&sql), METADATA_TIMEOUT, &err);
    while (rows && same < COUNT_OF(types) && g_strcmp0(rows_at(rows, 0, same), values[same]) == 0)
        same++;
    if (!rows)
        diagnosis_fail(e, "starrocks_split", remedy, "a VALUES table is refused: %s", err.text);
    else if (same < COUNT_OF(types))
        diagnosis_fail(e, "starrocks_split", remedy, "a VALUES table turns %s into %s",
                       values[same], shown(rows_at(rows, 0, same)));
    else
        diagnosis_ok(e, "starrocks_split", "values in a VALUES table keep every digit");
    buf_free(&table.rows);
}

void diagnose_dialect(struct diagnosis *e, struct connection *conn)
{
    struct session_modes modes;
    struct verdict unused;

    if (!e->has_session || !session_is_routable(&e->session, &modes, &unused))
        return;
    /* A frontend would answer constants itself, and spell them otherwise than a backend spells a
     * table's values. Older releases have neither that habit nor this variable. */
    connection_execute(conn, "SET enable_constant_execute_in_fe = false", METADATA_TIMEOUT,
                       &unused.detail);
    check_trials(e, conn, "starrocks_sql", meanings, COUNT_OF(meanings),
                 "expressions mean what turnout expects");
    check_trials(e, conn, "starrocks_values", spellings, COUNT_OF(spellings),
                 "values are spelled as turnout spells Kylin's");
    if (e->settings->split.max_rows)
        check_inlining(e, conn);
}

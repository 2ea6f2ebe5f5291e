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

static const struct {
    const char *expression, *value;
} meanings[] = {
    {"'a' = 'A'", "0"},
    {"'a' = 'a '", "0"},
    {"'B' < 'a'", "1"},
    {"'A' LIKE 'a'", "0"},
    {"\"x\"", "x"},
    {"CHAR_LENGTH('\\\\\xc3\xa9')", "2"},
    {"7 / 2", "3.5"},
    {"-7 DIV 2", "-3"},
    {"1 / 0", NULL},
    {"CAST(2 AS DECIMAL(10, 2)) / 3", "0.66666667"},
    {"ROUND(CAST(-2.5 AS DECIMAL(10, 1))) = -3", "1"},
    {"DAYOFWEEK(CAST('2024-03-03' AS DATE))", "1"},
    {"WEEK(CAST('2021-01-02' AS DATE))", "0"},
    {"WEEKOFYEAR(CAST('2021-01-02' AS DATE))", "53"},
    {"DATE(DATE_TRUNC('week', CAST('2024-03-03' AS DATE)))", "2024-02-26"},
    {"DATE(DATE_ADD(CAST('2024-01-31' AS DATE), INTERVAL 1 MONTH))", "2024-02-29"},
};

/* Each value, and the text that Kylin sends for it. */
static const struct {
    const char *expression, *java;
    enum sql_type_id type;
} spellings[] = {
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

/* NULL after reporting a failure. */
static struct rows *compute(struct diagnosis *e, struct connection *conn, const char *check,
                            const char *expression)
{
    struct error err;
    struct rows *rows = connection_query(conn, diagnosis_text(e, "SELECT %s LIMIT 1", expression),
                                         METADATA_TIMEOUT, &err);

    if (rows && rows_count(rows))
        return rows;
    diagnosis_fail(e, check, keep_off, "%s fails: %s", expression,
                   rows ? "there is no row" : err.text);
    rows_free(rows);
    return NULL;
}

static bool gives(struct diagnosis *e, const char *check, const char *expression,
                  const struct rows *rows, const char *wanted)
{
    bool same = g_strcmp0(rows_at(rows, 0, 0), wanted) == 0;

    if (!same)
        diagnosis_fail(e, check, keep_off, "%s gives %s, and turnout expects %s", expression,
                       shown(rows_at(rows, 0, 0)), shown(wanted));
    return same;
}

static void check_meanings(struct diagnosis *e, struct connection *conn)
{
    bool ok = true;

    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        struct rows *rows = compute(e, conn, "starrocks_sql", meanings[i].expression);
        ok &= rows && gives(e, "starrocks_sql", meanings[i].expression, rows, meanings[i].value);
        rows_free(rows);
    }
    if (ok)
        diagnosis_ok(e, "starrocks_sql", "%zu expressions mean what turnout expects",
                     COUNT_OF(meanings));
}

static const char *respell(struct diagnosis *e, const struct rows_column *c, enum sql_type_id type,
                           const char *java)
{
    struct kylin_column column = {c->type,    c->decimals, c->flags,
                                  c->charset, c->length,   {.type.id = type}};
    struct buf cell = {.limit = MAX_TEXT};
    const char *text = "another type";

    if (kylin_cell_encode(&column, (struct kylin_spelling){.starrocks = true}, java, strlen(java),
                          &cell)) {
        struct wire_reader r = wire_reader_of(wire_span_of(&cell));
        struct wire_span value = wire_get_string(&r);
        text = diagnosis_text(e, "%.*s", (int)value.len, (const char *)value.data);
    }
    buf_free(&cell);
    return text;
}

static void check_spellings(struct diagnosis *e, struct connection *conn)
{
    bool ok = true;

    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct rows *rows = compute(e, conn, "starrocks_values", spellings[i].expression);
        ok &= rows && gives(e, "starrocks_values", spellings[i].expression, rows,
                            respell(e, rows_columns(rows), spellings[i].type, spellings[i].java));
        rows_free(rows);
    }
    if (ok)
        diagnosis_ok(e, "starrocks_values", "%zu values are spelled as turnout spells Kylin's",
                     COUNT_OF(spellings));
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
    struct buf sql = {.limit = MAX_TEXT};
    struct error err;
    size_t same = 0;

    for (size_t i = 0; i < COUNT_OF(types); i++)
        cells[i] = (struct inline_cell){values[i], strlen(values[i])};
    inline_add_row(&table, cells);
    inline_write(&table, &sql);
    buf_adds(&sql, " LIMIT 1");
    struct rows *rows = connection_query(conn, buf_text(&sql), METADATA_TIMEOUT, &err);
    while (rows && same < COUNT_OF(types) && g_strcmp0(rows_at(rows, 0, same), values[same]) == 0)
        same++;
    if (!rows)
        diagnosis_fail(e, "starrocks_split", remedy, "a VALUES table is refused: %s", err.text);
    else if (same < COUNT_OF(types))
        diagnosis_fail(e, "starrocks_split", remedy, "a VALUES table turns %s into %s",
                       values[same], shown(rows_at(rows, 0, same)));
    else
        diagnosis_ok(e, "starrocks_split", "values in a VALUES table keep every digit");
    rows_free(rows);
    buf_free(&sql);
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
    rows_free(connection_query(conn, "SET enable_constant_execute_in_fe = false", METADATA_TIMEOUT,
                               &unused.detail));
    check_meanings(e, conn);
    check_spellings(e, conn);
    if (e->settings->split.max_rows)
        check_inlining(e, conn);
}

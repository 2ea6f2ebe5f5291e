#include "router/cli/listing.h"

#include "common/civil.h"
#include "common/escape.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SQL_WIDTH = 100,
    USER_WIDTH = 12,
    CELL_LIMIT = 20000, /* with the marks added, within Excel's 32,767: it spills more into a row */
};

/* Adds text with its runs of white space closed up, in at most width columns. Returns the columns
 * that it took. */
static int add_shortened(struct buf *out, const struct record_cell *cell, int width)
{
    buf_auto_t piece = {.limit = 64};
    int used = 0;

    for (size_t i = 0, size; i < cell->len; i += size) {
        const char *at = cell->text + i;
        size = strspn(at, " \t\r\n");
        if (size > 0 && (i == 0 || i + size == cell->len))
            continue;
        buf_clear(&piece);
        if (size > 0) {
            buf_addc(&piece, ' ');
        } else {
            size = MIN((size_t)(g_utf8_next_char(at) - at), cell->len - i);
            escape_plain(&piece, at, size);
        }
        if (piece.failed)
            break;
        gunichar c = g_utf8_get_char(piece.data);
        int columns = c < 0x80 ? (int)piece.len : g_unichar_iswide(c) + !g_unichar_iszerowidth(c);
        if (used + columns > width - (i + size < cell->len)) {
            buf_adds(out, "…");
            used++;
            break;
        }
        buf_add(out, piece.data, piece.len);
        used += columns;
    }
    return used;
}

static void add_column(struct buf *out, const struct record_cell *cell, int width)
{
    buf_addf(out, "%*s  ", width - add_shortened(out, cell, width), "");
}

static int reason_width(void)
{
    size_t width = 0;

    for (int i = 0; i < REASON_COUNT; i++)
        width = MAX(width, strlen(reason_code(i)));
    return (int)width;
}

static void add_line(struct listing *listing, const struct record_cell *cells)
{
    struct buf *out = &listing->out;
    char time[CIVIL_TEXT_SIZE], rows[32];

    if (listing->count == 0)
        buf_addf(out, "%-19s  %-*s  %-9s  %-*s  %9s  %10s  SQL\n", "TIME (UTC)", USER_WIDTH, "USER",
                 "ENGINE", reason_width(), "REASON", "MS", "ROWS");
    civil_format(civil_floor(cells[COLUMN_TIME].number, US_PER_SECOND), true, time);
    buf_addf(out, "%s  ", time);
    add_column(out, &cells[COLUMN_USER], USER_WIDTH);
    add_column(out, &cells[COLUMN_ENGINE], 9);
    add_column(out, &cells[cells[COLUMN_REASON].present ? COLUMN_REASON : COLUMN_KIND],
               reason_width());
    if (!record_cell_is(&cells[COLUMN_OUTCOME], "ok") && !cells[COLUMN_ERROR_CODE].present)
        snprintf(rows, sizeof rows, "%s", cells[COLUMN_OUTCOME].text);
    else if (cells[COLUMN_ERROR_CODE].present)
        snprintf(rows, sizeof rows, "error %" PRId64, cells[COLUMN_ERROR_CODE].number);
    else
        snprintf(rows, sizeof rows, "%" PRId64, cells[COLUMN_ROWS].number);
    buf_addf(out, "%9.1f  %10s  ", (double)cells[COLUMN_DURATION_US].number / US_PER_MS, rows);
    add_shortened(out, &cells[COLUMN_SQL], SQL_WIDTH);
    buf_addc(out, '\n');
}

static void add_plain(struct buf *out, const struct record_cell *cell, enum record_type type)
{
    char time[LOG_TIME_SIZE];

    if (cell->text)
        escape_plain(out, cell->text, cell->len);
    else if (type == RECORD_TIME)
        buf_adds(out, log_format_time(cell->number, time));
    else if (type == RECORD_BOOL)
        buf_adds(out, cell->number ? "true" : "false");
    else
        buf_addf(out, "%" PRId64, cell->number);
}

static void add_block(struct listing *listing, const struct record_cell *cells)
{
    struct buf *out = &listing->out;

    buf_adds(out, listing->count > 0 ? "\n" : "");
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (!cells[i].present)
            continue;
        buf_addf(out, "%23s: ", record_columns[i].name);
        add_plain(out, &cells[i], record_columns[i].type);
        buf_addc(out, '\n');
    }
}

/* Whether a spreadsheet could run a cell that starts with this text. */
static bool is_formula(const char *text)
{
    static const char *const starts[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠"};

    while (*text == '"' || g_unichar_isspace(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (g_str_has_prefix(text, starts[i]))
            return true;
    }
    return false;
}

/* Where a semicolon separates the cells, as in much of Europe, one in the text starts a cell too.
 */
static void add_csv_text(struct buf *out, const struct record_cell *cell)
{
    buf_auto_t plain = {.limit = 8 * cell->len};

    escape_plain(&plain, cell->text, cell->len);
    size_t len = escape_cut(plain.data, plain.len, CELL_LIMIT);
    out->failed |= plain.failed;
    buf_addc(out, '"');
    for (size_t i = 0; i < len; i++) {
        if ((i == 0 || plain.data[i - 1] == ';') && is_formula(plain.data + i))
            buf_addc(out, '\'');
        if (plain.data[i] == '"')
            buf_addc(out, '"');
        buf_addc(out, plain.data[i]);
    }
    buf_adds(out, len < plain.len ? "…\"" : "\"");
}

static void add_csv(struct buf *out, const struct record_cell *cells)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (cells[i].present && cells[i].text)
            add_csv_text(out, &cells[i]);
        else if (cells[i].present)
            add_plain(out, &cells[i], record_columns[i].type);
        buf_adds(out, i + 1 < COLUMN_COUNT ? "," : "\r\n");
    }
}

void listing_start(struct listing *listing)
{
    if (listing->style != LISTING_CSV)
        return;
    buf_adds(&listing->out, "\xef\xbb\xbf"); /* without which Excel does not read UTF-8 */
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        buf_addf(&listing->out, "%s%s", record_columns[i].name,
                 i + 1 < COLUMN_COUNT ? "," : "\r\n");
}

void listing_add(struct listing *listing, const struct record_row *row)
{
    switch (listing->style) {
    case LISTING_TABLE:
        add_line(listing, row->cells);
        break;
    case LISTING_VERBOSE:
        add_block(listing, row->cells);
        break;
    case LISTING_JSON:
        record_row_json(row, &listing->out);
        buf_addc(&listing->out, '\n');
        break;
    case LISTING_CSV:
        add_csv(&listing->out, row->cells);
        break;
    }
    listing->count++;
}

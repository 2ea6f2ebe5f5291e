#include "policy/planner/emit/inline.h"

#include "common/civil.h"
#include "policy/planner/bind/tree.h"

#include <glib.h>
#include <string.h>

static bool skip(struct inline_cell *cell, const char *one_of)
{
    if (!cell->len || !*cell->text || !strchr(one_of, *cell->text))
        return false;
    cell->text++;
    cell->len--;
    return true;
}

static bool skip_digits(struct inline_cell *cell)
{
    size_t before = cell->len;

    while (skip(cell, G_CSET_DIGITS))
        continue;
    return cell->len < before;
}

static bool is_number(struct inline_cell cell, bool fraction, bool exponent)
{
    skip(&cell, "-");
    if (!skip_digits(&cell) || (fraction && skip(&cell, ".") && !skip_digits(&cell)))
        return false;
    if (exponent && skip(&cell, "e")) {
        skip(&cell, "+-");
        return skip_digits(&cell) && !cell.len;
    }
    return !cell.len;
}

static bool is_value(struct sql_type type, struct inline_cell cell)
{
    bool has_time;
    int64_t time;

    switch (type.id) {
    case SQL_TYPE_BOOLEAN:
    case SQL_TYPE_INTEGER:
        return is_number(cell, false, false);
    case SQL_TYPE_DECIMAL:
        return is_number(cell, true, false);
    case SQL_TYPE_FLOAT:
    case SQL_TYPE_DOUBLE:
        return is_number(cell, true, true);
    case SQL_TYPE_DATE:
    case SQL_TYPE_DATETIME:
        return civil_parse(cell.text, cell.len, &time, &has_time) &&
               has_time == (type.id == SQL_TYPE_DATETIME);
    case SQL_TYPE_STRING:
        return g_utf8_validate_len(cell.text, cell.len, NULL);
    default:
        return false;
    }
}

/* StarRocks reads backslashes as escapes in every sql_mode. */
void inline_string(struct buf *out, const char *text, size_t len)
{
    buf_addc(out, '\'');
    for (size_t i = 0; i < len; i++) {
        if (text[i] == '\'' || text[i] == '\\')
            buf_addc(out, text[i]);
        buf_addc(out, text[i]);
    }
    buf_addc(out, '\'');
}

/* Only integers go bare: StarRocks would read 0.1 as a decimal, and give a column of them one
 * precision. */
bool inline_value(struct buf *out, struct sql_type type, struct inline_cell cell)
{
    if (!cell.text) {
        buf_adds(out, "NULL");
        return true;
    }
    if (!is_value(type, cell))
        return false;
    if (type.id == SQL_TYPE_BOOLEAN || type.id == SQL_TYPE_INTEGER)
        buf_add(out, cell.text, cell.len);
    else
        inline_string(out, cell.text, cell.len);
    return true;
}

bool inline_add_row(struct inline_table *table, const struct inline_cell *cells)
{
    buf_adds(&table->rows, table->row_count++ ? ",(" : "(");
    for (size_t i = 0; i < table->column_count; i++) {
        if (!inline_value(&table->rows, table->types[i], cells[i]))
            return false;
        table->has_value[i] |= cells[i].text != NULL;
        buf_addc(&table->rows, i + 1 < table->column_count ? ',' : ')');
    }
    return true;
}

static void add_type(struct buf *out, struct sql_type type)
{
    static const char *const integers[] = {
        [1] = "TINYINT", "SMALLINT", [4] = "INT", [8] = "BIGINT"};

    if (type.id == SQL_TYPE_DECIMAL)
        buf_addf(out, "DECIMAL(%d, %d)", type.precision, type.scale);
    else
        buf_adds(out,
                 type.id == SQL_TYPE_INTEGER ? integers[type.precision] : sql_type_name(type.id));
}

void inline_write(const struct inline_table *table, struct buf *out)
{
    for (size_t i = 0; i < table->column_count; i++) {
        buf_adds(out, i ? ", " : "SELECT ");
        /* A column of NULLs alone has no type that can be cast from. */
        buf_addf(out, table->has_value[i] ? "CAST(c%zu AS " : "CAST(NULL AS ", i);
        add_type(out, table->types[i]);
        buf_addf(out, ") AS " PART_COLUMN, i);
    }
    if (!table->row_count) {
        buf_adds(out, " FROM (VALUES (0)) AS v (c0) WHERE FALSE");
        return;
    }
    buf_adds(out, " FROM (VALUES ");
    buf_add(out, table->rows.data, table->rows.len);
    for (size_t i = 0; i < table->column_count; i++)
        buf_addf(out, "%sc%zu", i ? ", " : ") AS v (", i);
    buf_addc(out, ')');
}

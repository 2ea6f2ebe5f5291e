#include "router/verify/grid.h"

#include "common/civil.h"
#include "parser/wire/execute.h"
#include "parser/wire/result.h"

#include <string.h>

enum {
    FLAG_UNSIGNED = 32,
    NULL_BITS_OFFSET = 2,
    ROW_TEXT_LIMIT = 16 << 20,
};

static struct grid *grid_new(const struct kylin_column *columns, size_t width)
{
    struct grid *grid = g_new(struct grid, 1);

    *grid = (struct grid){columns, width, 0, g_ptr_array_new(), g_string_chunk_new(4096)};
    return grid;
}

void grid_free(struct grid *grid)
{
    if (!grid)
        return;
    g_ptr_array_unref(grid->cells);
    g_string_chunk_free(grid->text);
    g_free(grid);
}

struct kylin_column *grid_columns_of(const struct rows *rows, const struct plan *plan)
{
    if (rows_column_count(rows) != plan->column_count)
        return NULL;

    struct kylin_column *columns = g_new(struct kylin_column, plan->column_count);
    for (size_t i = 0; i < plan->column_count; i++) {
        const struct rows_column *c = &rows_columns(rows)[i];
        columns[i] = (struct kylin_column){c->type,    c->decimals, c->flags,
                                           c->charset, c->length,   plan->columns[i]};
    }
    return columns;
}

static bool is_exact_number(uint8_t type)
{
    return type <= WIRE_TYPE_LONG || type == WIRE_TYPE_LONGLONG || type == WIRE_TYPE_INT24 ||
           type == WIRE_TYPE_NEW_DECIMAL;
}

static bool is_moment(uint8_t type)
{
    return type == WIRE_TYPE_DATE || type == WIRE_TYPE_DATETIME || type == WIRE_TYPE_TIMESTAMP;
}

static void add_cell(struct grid *grid, const char *text, size_t len)
{
    uint8_t type = grid->columns[grid->cells->len % grid->width].type;
    char spelled[CIVIL_TEXT_SIZE];
    int64_t time;

    if (text && is_moment(type) && civil_parse(text, len, &time, NULL)) {
        text = civil_format(time, type != WIRE_TYPE_DATE, spelled);
        len = strlen(text);
    } else if (text && is_exact_number(type) && memchr(text, '.', len) && !memchr(text, 'e', len)) {
        while (text[len - 1] == '0')
            len--;
        len -= text[len - 1] == '.';
        if (len == 2 && memcmp(text, "-0", 2) == 0)
            text++, len--;
    }
    g_ptr_array_add(grid->cells,
                    text ? g_string_chunk_insert_len(grid->text, text, (gssize)len) : NULL);
}

static bool add_text_row(struct grid *grid, struct wire_span payload)
{
    g_autofree struct wire_span *cells = g_new(struct wire_span, grid->width);

    if (!wire_parse_text_row(payload, cells, grid->width))
        return false;
    for (size_t i = 0; i < grid->width; i++)
        add_cell(grid, (const char *)cells[i].data, cells[i].len);
    return true;
}

static struct wire_span get_binary_value(struct wire_reader *r, uint8_t type)
{
    static const uint8_t sizes[] = {
        [WIRE_TYPE_TINY] = 1,  [WIRE_TYPE_SHORT] = 2,  [WIRE_TYPE_LONG] = 4,
        [WIRE_TYPE_FLOAT] = 4, [WIRE_TYPE_DOUBLE] = 8, [WIRE_TYPE_LONGLONG] = 8,
        [WIRE_TYPE_INT24] = 4};

    return type < COUNT_OF(sizes) && sizes[type] ? wire_get_bytes(r, sizes[type])
                                                 : wire_get_string(r);
}

static bool add_binary_row(struct grid *grid, struct wire_span payload)
{
    struct wire_reader r = wire_reader_of(payload);
    struct arena *arena = arena_new(ROW_TEXT_LIMIT);

    wire_get_int(&r, 1);
    struct wire_span nulls = wire_get_bytes(&r, (grid->width + NULL_BITS_OFFSET + 7) / 8);
    for (size_t i = 0; !r.bad && i < grid->width; i++) {
        const struct kylin_column *column = &grid->columns[i];
        size_t bit = i + NULL_BITS_OFFSET;
        if (nulls.data[bit / 8] >> bit % 8 & 1) {
            add_cell(grid, NULL, 0);
            continue;
        }
        struct wire_value value = {.type = column->type == WIRE_TYPE_INT24 ? WIRE_TYPE_LONG
                                                                           : column->type,
                                   .is_unsigned = column->flags & FLAG_UNSIGNED,
                                   .bytes = get_binary_value(&r, column->type)};
        if (r.bad)
            break;
        struct sql_parameter spelled = wire_value_text(&value, arena);
        add_cell(grid, spelled.len ? spelled.text : "", spelled.len);
    }
    bool ok = !r.bad && !wire_left(&r);
    arena_free(arena);
    return ok;
}

struct grid *grid_from_packets(const struct kylin_column *columns, size_t width,
                               struct wire_span packets, bool binary)
{
    struct grid *grid = grid_new(columns, width);
    struct wire_reader r = wire_reader_of(packets);

    for (; wire_left(&r); grid->height++) {
        struct wire_span payload = wire_get_packet(&r);
        if (r.bad || !(binary ? add_binary_row(grid, payload) : add_text_row(grid, payload))) {
            grid_free(grid);
            return NULL;
        }
    }
    return grid;
}

struct grid *grid_from_rows(const struct kylin_column *columns, size_t width,
                            const struct rows *rows)
{
    if (rows_column_count(rows) != width)
        return NULL;

    struct grid *grid = grid_new(columns, width);
    for (; grid->height < rows_count(rows); grid->height++) {
        for (size_t i = 0; i < width; i++) {
            const char *cell = rows_at(rows, grid->height, i);
            add_cell(grid, cell, cell ? strlen(cell) : 0);
        }
    }
    return grid;
}

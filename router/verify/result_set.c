#include "router/verify/result_set.h"

#include "common/civil.h"
#include "parser/wire/execute.h"
#include "parser/wire/result.h"

#include <string.h>

enum {
    FLAG_UNSIGNED = 32,
    NULL_BITS_OFFSET = 2,
    ROW_TEXT_LIMIT = 16 << 20,
};

static struct result_set *result_set_new(const struct kylin_column *columns, size_t width)
{
    struct result_set *set = g_new(struct result_set, 1);

    *set = (struct result_set){.columns = g_memdup2(columns, width * sizeof *columns),
                               .width = width,
                               .cells = g_ptr_array_new(),
                               .text = g_string_chunk_new(4096),
                               .names = g_new0(const char *, width),
                               .realizations =
                                   g_array_new(false, false, sizeof(struct plan_realization))};
    return set;
}

void result_set_free(struct result_set *set)
{
    if (!set)
        return;
    g_ptr_array_unref(set->cells);
    g_string_chunk_free(set->text);
    g_array_unref(set->realizations);
    g_free(set->names);
    g_free(set->columns);
    g_free(set);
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

static void add_cell(struct result_set *set, const char *text, size_t len)
{
    uint8_t type = set->columns[set->cells->len % set->width].type;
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
    g_ptr_array_add(set->cells,
                    text ? g_string_chunk_insert_len(set->text, text, (gssize)len) : NULL);
}

static bool add_text_row(struct result_set *set, struct wire_span payload)
{
    g_autofree struct wire_span *cells = g_new(struct wire_span, set->width);

    if (!wire_parse_text_row(payload, cells, set->width))
        return false;
    for (size_t i = 0; i < set->width; i++)
        add_cell(set, (const char *)cells[i].data, cells[i].len);
    return true;
}

static bool add_binary_row(struct result_set *set, struct wire_span payload)
{
    struct wire_reader r = wire_reader_of(payload);
    struct arena *arena = arena_new(ROW_TEXT_LIMIT);

    wire_get_int(&r, 1);
    struct wire_span nulls = wire_get_bytes(&r, (set->width + NULL_BITS_OFFSET + 7) / 8);
    for (size_t i = 0; !r.bad && i < set->width; i++) {
        const struct kylin_column *column = &set->columns[i];
        size_t bit = i + NULL_BITS_OFFSET;
        if (nulls.data[bit / 8] >> bit % 8 & 1) {
            add_cell(set, NULL, 0);
            continue;
        }
        struct wire_value value = {.type = column->type == WIRE_TYPE_INT24 ? WIRE_TYPE_LONG
                                                                           : column->type,
                                   .is_unsigned = column->flags & FLAG_UNSIGNED,
                                   .bytes = wire_get_value(&r, column->type)};
        if (r.bad)
            break;
        struct sql_parameter spelled = wire_value_text(&value, arena);
        add_cell(set, spelled.len ? spelled.text : "", spelled.len);
    }
    bool ok = !r.bad && !wire_left(&r);
    arena_free(arena);
    return ok;
}

struct result_set *result_set_from_packets(const struct kylin_column *columns, size_t width,
                                           struct wire_span packets, bool binary)
{
    struct result_set *set = result_set_new(columns, width);
    struct wire_reader r = wire_reader_of(packets);

    for (; wire_left(&r); set->height++) {
        struct wire_span payload = wire_get_packet(&r);
        if (r.bad || !(binary ? add_binary_row(set, payload) : add_text_row(set, payload))) {
            result_set_free(set);
            return NULL;
        }
    }
    return set;
}

struct result_set *result_set_from_rows(const struct kylin_column *columns, size_t width,
                                        const struct rows *rows)
{
    if (rows_column_count(rows) != width)
        return NULL;

    struct result_set *set = result_set_new(columns, width);
    for (size_t i = 0; i < width; i++)
        set->names[i] = g_string_chunk_insert(set->text, rows_columns(rows)[i].name);
    for (; set->height < rows_count(rows); set->height++) {
        for (size_t i = 0; i < width; i++) {
            const char *cell = rows_at(rows, set->height, i);
            add_cell(set, cell, cell ? strlen(cell) : 0);
        }
    }
    return set;
}

struct result_set *result_set_for_plan(const struct plan *plan, const struct rows *rows)
{
    struct kylin_column *columns = g_new(struct kylin_column, plan->column_count);

    for (size_t i = 0; i < MIN(plan->column_count, rows_column_count(rows)); i++) {
        const struct rows_column *c = &rows_columns(rows)[i];
        columns[i] = (struct kylin_column){c->type,    c->decimals, c->flags,
                                           c->charset, c->length,   plan->columns[i]};
    }
    struct result_set *set = result_set_from_rows(columns, plan->column_count, rows);
    g_free(columns);
    return set;
}

bool result_set_reads(const struct result_set *set, const struct catalog_model *model,
                      int64_t index)
{
    for (size_t i = 0; set && i < set->realizations->len; i++) {
        struct plan_realization used = g_array_index(set->realizations, struct plan_realization, i);
        if (used.index == index && strcmp(used.model_uuid, model->uuid) == 0)
            return true;
    }
    return false;
}

#include "parser/wire/result.h"

#include <string.h>

enum {
    COLUMN_NAMES = 6, /* catalog, database, table and column, the last two as aliased and not */
    COLUMN_FIXED_SIZE = 12,
    CHARSET_UTF8 = 33,
    CHARSET_BINARY = 63,
    TEXT_LENGTH = 3 * 65533,
    INTEGER_LENGTH = 20,
};

bool wire_parse_result(struct wire_span reply, bool deprecate_eof, struct wire_result *result)
{
    struct wire_reader r = wire_reader_of(reply), first = wire_reader_of(wire_get_packet(&r));

    result->column_count = wire_get_lenenc(&first);
    result->definitions.data = r.at;
    for (size_t i = 0; i < result->column_count && !r.bad; i++)
        wire_get_packet(&r);
    result->definitions.len = (size_t)(r.at - result->definitions.data);
    if (!deprecate_eof)
        wire_get_packet(&r);
    result->first_row = wire_get_packet(&r);
    return result->column_count && !first.bad && !r.bad;
}

bool wire_parse_column(struct wire_span payload, struct wire_column *column)
{
    struct wire_reader r = wire_reader_of(payload);

    for (int i = 0; i < COLUMN_NAMES; i++)
        wire_get_string(&r);
    wire_get_lenenc(&r);
    column->charset = (uint16_t)wire_get_int(&r, 2);
    column->length = (uint32_t)wire_get_int(&r, 4);
    column->type = (uint8_t)wire_get_int(&r, 1);
    column->flags = (uint16_t)wire_get_int(&r, 2);
    column->decimals = (uint8_t)wire_get_int(&r, 1);
    return !r.bad;
}

bool wire_parse_text_row(struct wire_span payload, struct wire_span *cells, size_t count)
{
    struct wire_reader r = wire_reader_of(payload);

    for (size_t i = 0; i < count; i++) {
        bool null = wire_left(&r) && *r.at == WIRE_NULL;
        r.at += null;
        cells[i] = null ? (struct wire_span){0} : wire_get_string(&r);
    }
    return !r.bad && !wire_left(&r);
}

static void write_column_count(struct wire_writer *w, size_t count)
{
    size_t begin = wire_begin(w);

    wire_put_lenenc(&w->out, count);
    wire_end(w, begin);
}

void wire_write_columns(struct wire_writer *w, struct wire_span definitions, size_t count,
                        uint16_t status)
{
    struct wire_reader r = wire_reader_of(definitions);

    write_column_count(w, count);
    for (size_t i = 0; i < count; i++)
        wire_write(w, wire_get_packet(&r));
    wire_write_columns_end(w, status);
}

static void write_definition(struct wire_writer *w, const struct wire_field *field)
{
    const char *names[COLUMN_NAMES] = {"def", "", "", "", field->name, field->name};
    bool text = field->type == WIRE_TYPE_VAR_STRING;
    size_t begin = wire_begin(w);

    for (int i = 0; i < COLUMN_NAMES; i++)
        wire_put_string(&w->out, names[i], strlen(names[i]));
    wire_put_lenenc(&w->out, COLUMN_FIXED_SIZE);
    wire_put_int(&w->out, text ? CHARSET_UTF8 : CHARSET_BINARY, 2);
    wire_put_int(&w->out, text ? TEXT_LENGTH : INTEGER_LENGTH, 4);
    wire_put_int(&w->out, field->type, 1);
    wire_put_int(&w->out, 0, 5); /* flags, decimals and filler */
    wire_end(w, begin);
}

void wire_write_fields(struct wire_writer *w, const struct wire_field *fields, size_t count,
                       size_t rows, uint16_t status)
{
    write_column_count(w, count);
    for (size_t i = 0; i < count; i++)
        write_definition(w, &fields[i]);
    wire_write_columns_end(w, status);
    for (; rows > 0; rows--, fields += count) {
        size_t begin = wire_begin(w);
        for (size_t i = 0; i < count; i++) {
            if (fields[i].value)
                wire_put_string(&w->out, fields[i].value, strlen(fields[i].value));
            else
                wire_put_int(&w->out, WIRE_NULL, 1);
        }
        wire_end(w, begin);
    }
    wire_write_rows_end(w, status);
}

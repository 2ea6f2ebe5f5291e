/* Whole result sets: reading those that turnout asked for, and writing its own. */
#pragma once

#include "parser/wire/packet.h"

enum wire_type {
    WIRE_TYPE_DECIMAL = 0,
    WIRE_TYPE_TINY = 1,
    WIRE_TYPE_SHORT = 2,
    WIRE_TYPE_LONG = 3,
    WIRE_TYPE_FLOAT = 4,
    WIRE_TYPE_DOUBLE = 5,
    WIRE_TYPE_NULL = 6,
    WIRE_TYPE_TIMESTAMP = 7,
    WIRE_TYPE_LONGLONG = 8,
    WIRE_TYPE_INT24 = 9,
    WIRE_TYPE_DATE = 10,
    WIRE_TYPE_TIME = 11,
    WIRE_TYPE_DATETIME = 12,
    WIRE_TYPE_YEAR = 13,
    WIRE_TYPE_VARCHAR = 15,
    WIRE_TYPE_NEW_DECIMAL = 246,
    WIRE_TYPE_TINY_BLOB = 249,
    WIRE_TYPE_MEDIUM_BLOB = 250,
    WIRE_TYPE_LONG_BLOB = 251,
    WIRE_TYPE_BLOB = 252,
    WIRE_TYPE_VAR_STRING = 253,
    WIRE_TYPE_STRING = 254,
};

struct wire_column {
    uint32_t length;
    uint16_t charset, flags;
    uint8_t type, decimals;
};

struct wire_result {
    size_t column_count;
    struct wire_span definitions; /* their packets, headers included */
    struct wire_span first_row;   /* the payload of the packet after them, which may be an EOF */
};

/* reply holds the packets of a result set. False if it holds anything else. */
bool wire_parse_result(struct wire_span reply, bool deprecate_eof, struct wire_result *result);

bool wire_parse_column(struct wire_span payload, struct wire_column *column);

/* A NULL has no data. False unless the row has exactly count cells. */
bool wire_parse_text_row(struct wire_span payload, struct wire_span *cells, size_t count);

/* Writes all that precedes the rows, renumbering the packets of the definitions. */
void wire_write_columns(struct wire_writer *w, struct wire_span definitions, size_t count,
                        uint16_t status);

struct wire_field {
    const char *name;
    enum wire_type type; /* WIRE_TYPE_VAR_STRING, or an integer type */
    const char *value;   /* NULL for NULL */
};

/* A whole result set in the text protocol: `count` fields for each row in turn. Without rows,
 * they still give the columns. */
void wire_write_fields(struct wire_writer *w, const struct wire_field *fields, size_t count,
                       size_t rows, uint16_t status);

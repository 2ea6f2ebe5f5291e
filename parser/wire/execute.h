/* COM_STMT_EXECUTE and its bound values. */
#pragma once

#include "common/arena.h"
#include "parser/sql/parameter.h"
#include "parser/wire/packet.h"

struct wire_value {
    uint8_t type; /* enum wire_type */
    bool is_unsigned, null;
    bool sent_apart;        /* as long data; set it, and the bytes, before parsing */
    struct wire_span bytes; /* without their length */
};

struct wire_execute {
    uint32_t statement_id;
    uint8_t flags;          /* not zero if a cursor is asked for */
    struct wire_span types; /* two bytes for each value */
    bool has_new_types;
    struct wire_value *values;
    size_t count;
};

/* Reads a bound value, or a cell of a binary row. */
struct wire_span wire_get_value(struct wire_reader *r, uint8_t type);

/* The caller sets values, count and the types of the previous execution, if there was one. */
bool wire_parse_execute(struct wire_span argument, struct wire_execute *execute);

/* Appends the command's argument, with the types and every value in it. */
void wire_put_execute(struct buf *out, const struct wire_execute *execute);

/* The value as text, which lives in the arena or in the value's own bytes. */
struct sql_parameter wire_value_text(const struct wire_value *value, struct arena *arena);

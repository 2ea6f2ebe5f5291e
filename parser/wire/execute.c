#include "parser/wire/execute.h"

#include "common/civil.h"
#include "parser/wire/result.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    UNSIGNED_FLAG = 0x80,
    VALUE_TEXT_SIZE = 40,
};

/* -1 if the value has its length before it. */
static int fixed_size(uint8_t type)
{
    switch (type) {
    case WIRE_TYPE_NULL:
        return 0;
    case WIRE_TYPE_TINY:
        return 1;
    case WIRE_TYPE_SHORT:
    case WIRE_TYPE_YEAR:
        return 2;
    case WIRE_TYPE_LONG:
    case WIRE_TYPE_INT24:
    case WIRE_TYPE_FLOAT:
        return 4;
    case WIRE_TYPE_LONGLONG:
    case WIRE_TYPE_DOUBLE:
        return 8;
    default:
        return -1;
    }
}

struct wire_span wire_get_value(struct wire_reader *r, uint8_t type)
{
    int size = fixed_size(type);
    return size < 0 ? wire_get_string(r) : wire_get_bytes(r, (size_t)size);
}

bool wire_parse_execute(struct wire_span argument, struct wire_execute *execute)
{
    struct wire_reader r = wire_reader_of(argument);

    execute->statement_id = (uint32_t)wire_get_int(&r, 4);
    execute->flags = (uint8_t)wire_get_int(&r, 1);
    wire_get_int(&r, 4); /* iterations, always one */
    if (!execute->count)
        return !r.bad;

    struct wire_span nulls = wire_get_bytes(&r, (execute->count + 7) / 8);
    execute->has_new_types = wire_get_int(&r, 1) != 0;
    if (execute->has_new_types)
        execute->types = wire_get_bytes(&r, 2 * execute->count);
    if (r.bad || execute->types.len != 2 * execute->count)
        return false;

    for (size_t i = 0; i < execute->count; i++) {
        struct wire_value *value = &execute->values[i];
        value->type = execute->types.data[2 * i];
        value->is_unsigned = execute->types.data[2 * i + 1] & UNSIGNED_FLAG;
        value->null = !value->sent_apart && nulls.data[i / 8] >> i % 8 & 1;
        if (value->sent_apart && fixed_size(value->type) >= 0)
            return false;
        if (!value->sent_apart && !value->null)
            value->bytes = wire_get_value(&r, value->type);
    }
    return !r.bad;
}

void wire_put_execute(struct buf *out, const struct wire_execute *execute)
{
    wire_put_int(out, execute->statement_id, 4);
    wire_put_int(out, execute->flags, 1);
    wire_put_int(out, 1, 4);
    if (!execute->count)
        return;

    for (size_t first = 0; first < execute->count; first += 8) {
        unsigned nulls = 0;
        for (size_t i = first; i < first + 8 && i < execute->count; i++)
            nulls |= (unsigned)execute->values[i].null << i % 8;
        wire_put_int(out, nulls, 1);
    }
    wire_put_int(out, 1, 1);
    buf_add(out, execute->types.data, execute->types.len);
    for (size_t i = 0; i < execute->count; i++) {
        const struct wire_value *value = &execute->values[i];
        if (value->null)
            continue;
        if (fixed_size(value->type) < 0)
            wire_put_lenenc(out, value->bytes.len);
        buf_add(out, value->bytes.data, value->bytes.len);
    }
}

static enum sql_type_id spell_integer(const struct wire_value *value, char *text)
{
    struct wire_reader r = wire_reader_of(value->bytes);
    size_t bits = 8 * value->bytes.len;
    uint64_t number = wire_get_int(&r, value->bytes.len);
    bool negative = !value->is_unsigned && number >> (bits - 1);

    if (negative)
        number = -number & UINT64_MAX >> (64 - bits);
    snprintf(text, VALUE_TEXT_SIZE, "%s%" PRIu64, negative ? "-" : "", number);
    /* Past BIGINT, the engines disagree on the type. */
    return number > INT64_MAX && !negative ? SQL_TYPE_OTHER : SQL_TYPE_INTEGER;
}

/* With the fewest digits that read back as the same value. */
static enum sql_type_id spell_floating(const struct wire_value *value, char *text)
{
    struct wire_reader r = wire_reader_of(value->bytes);
    union {
        uint64_t bits;
        double value;
    } wide = {wire_get_int(&r, value->bytes.len)};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    bool single = value->type == WIRE_TYPE_FLOAT;
    double number = single ? narrow.value : wide.value;

    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, VALUE_TEXT_SIZE, "%.*g", digits, number);
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == number)
            break;
    }
    return !isfinite(number) ? SQL_TYPE_OTHER : single ? SQL_TYPE_FLOAT : SQL_TYPE_DOUBLE;
}

static enum sql_type_id spell_moment(const struct wire_value *value, char *text)
{
    struct wire_reader r = wire_reader_of(value->bytes);
    struct civil fields = {.year = (int)wire_get_int(&r, 2)};
    int *rest[] = {&fields.month, &fields.day, &fields.hour, &fields.minute, &fields.second};
    bool date = value->type == WIRE_TYPE_DATE;
    size_t len = value->bytes.len;
    int64_t time;

    for (size_t i = 0; i < COUNT_OF(rest); i++) /* those that are left out read as zero */
        *rest[i] = (int)wire_get_int(&r, 1);
    uint64_t micro = wire_get_int(&r, 4);
    fields.micro = (int)(micro % US_PER_SECOND);
    if ((len != 4 && len != 7 && len != 11) || micro >= US_PER_SECOND ||
        !civil_join(&fields, &time))
        return SQL_TYPE_OTHER;
    civil_format(time, !date, text);
    return !date ? SQL_TYPE_DATETIME : time % US_PER_DAY ? SQL_TYPE_OTHER : SQL_TYPE_DATE;
}

struct sql_parameter wire_value_text(const struct wire_value *value, struct arena *arena)
{
    struct sql_parameter out = {SQL_TYPE_OTHER, (const char *)value->bytes.data, value->bytes.len};
    char text[VALUE_TEXT_SIZE] = "";

    switch (value->null ? WIRE_TYPE_NULL : value->type) {
    case WIRE_TYPE_NULL:
        return (struct sql_parameter){SQL_TYPE_NULL, "", 0};
    case WIRE_TYPE_VARCHAR:
    case WIRE_TYPE_VAR_STRING:
    case WIRE_TYPE_STRING:
        out.type = SQL_TYPE_STRING;
        return out;
    case WIRE_TYPE_DECIMAL:
    case WIRE_TYPE_NEW_DECIMAL:
        out.type = SQL_TYPE_DECIMAL;
        return out;
    case WIRE_TYPE_TINY:
    case WIRE_TYPE_SHORT:
    case WIRE_TYPE_LONG:
    case WIRE_TYPE_LONGLONG:
        out.type = spell_integer(value, text);
        break;
    case WIRE_TYPE_FLOAT:
    case WIRE_TYPE_DOUBLE:
        out.type = spell_floating(value, text);
        break;
    case WIRE_TYPE_DATE:
    case WIRE_TYPE_DATETIME:
    case WIRE_TYPE_TIMESTAMP:
        out.type = spell_moment(value, text);
        break;
    default:
        return out;
    }
    out.text = arena_strdup(arena, text);
    out.len = strlen(text);
    return out.text ? out : (struct sql_parameter){SQL_TYPE_OTHER, "", 0};
}

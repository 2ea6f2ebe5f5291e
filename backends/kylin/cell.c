#include "backends/kylin/cell.h"

#include "backends/kylin/number.h"
#include "common/civil.h"
#include "common/utf8.h"
#include "parser/wire/result.h"

#include <float.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>

enum {
    FLAG_UNSIGNED = 32,
    FLAG_ZEROFILL = 64,
    DECIMALS_NOT_FIXED = 31,
    TIME_DECIMALS = 6,
};

/* java.sql.Types */
enum java_type {
    JAVA_TINYINT = -6,
    JAVA_BIGINT = -5,
    JAVA_NULL = 0,
    JAVA_CHAR = 1,
    JAVA_NUMERIC = 2,
    JAVA_DECIMAL = 3,
    JAVA_INTEGER = 4,
    JAVA_SMALLINT = 5,
    JAVA_FLOAT = 6,
    JAVA_REAL = 7,
    JAVA_DOUBLE = 8,
    JAVA_VARCHAR = 12,
    JAVA_BOOLEAN = 16,
    JAVA_DATE = 91,
    JAVA_TIMESTAMP = 93,
};

static enum sql_type_id from_java(int java_type)
{
    switch (java_type) {
    case JAVA_NULL:
        return SQL_TYPE_NULL;
    case JAVA_BOOLEAN:
        return SQL_TYPE_BOOLEAN;
    case JAVA_TINYINT:
    case JAVA_SMALLINT:
    case JAVA_INTEGER:
    case JAVA_BIGINT:
        return SQL_TYPE_INTEGER;
    case JAVA_NUMERIC:
    case JAVA_DECIMAL:
        return SQL_TYPE_DECIMAL;
    case JAVA_FLOAT:
    case JAVA_REAL:
        return SQL_TYPE_FLOAT;
    case JAVA_DOUBLE:
        return SQL_TYPE_DOUBLE;
    case JAVA_CHAR:
    case JAVA_VARCHAR:
        return SQL_TYPE_STRING;
    case JAVA_DATE:
        return SQL_TYPE_DATE;
    case JAVA_TIMESTAMP:
        return SQL_TYPE_DATETIME;
    default:
        return SQL_TYPE_OTHER;
    }
}

/* A column of text may hold the text of any type: the plan says which. */
static struct sql_type type_in_text(struct sql_type planned)
{
    if (planned.id == SQL_TYPE_BOOLEAN || planned.id == SQL_TYPE_INTEGER)
        return (struct sql_type){SQL_TYPE_INTEGER, 8, 0};
    if (planned.id != SQL_TYPE_DECIMAL)
        planned.scale = -1;
    return planned;
}

struct kylin_target kylin_cell_target(const struct kylin_column *column,
                                      struct kylin_spelling spelling)
{
    static const int integer_bytes[] = {[WIRE_TYPE_TINY] = 1,
                                        [WIRE_TYPE_SHORT] = 2,
                                        [WIRE_TYPE_LONG] = 4,
                                        [WIRE_TYPE_INT24] = 4,
                                        [WIRE_TYPE_LONGLONG] = 8};
    struct kylin_target t = {.is_unsigned = column->flags & FLAG_UNSIGNED,
                             .rounded = column->plan.rounded,
                             .packed = spelling.binary,
                             .planned = column->plan.type,
                             .spelling = spelling};
    int decimals = column->decimals;
    int shown = spelling.starrocks || decimals >= DECIMALS_NOT_FIXED ? -1 : decimals;
    /* Besides its digits, a decimal's length counts the point, the sign and StarRocks' margin. */
    int64_t digits =
        (int64_t)column->length - (decimals > 0) - (spelling.starrocks ? 3 : !t.is_unsigned);

    if (column->flags & FLAG_ZEROFILL || t.planned.id == SQL_TYPE_NULL)
        return t;
    switch (column->type) {
    case WIRE_TYPE_TINY:
    case WIRE_TYPE_SHORT:
    case WIRE_TYPE_LONG:
    case WIRE_TYPE_INT24:
    case WIRE_TYPE_LONGLONG:
        t.type = (struct sql_type){SQL_TYPE_INTEGER, integer_bytes[column->type], 0};
        break;
    case WIRE_TYPE_DECIMAL:
    case WIRE_TYPE_NEW_DECIMAL:
        t.type =
            (struct sql_type){SQL_TYPE_DECIMAL, (int)MIN(digits, KYLIN_NUMBER_DIGITS), decimals};
        break;
    case WIRE_TYPE_FLOAT:
        t.type = (struct sql_type){SQL_TYPE_FLOAT, 0, shown};
        break;
    case WIRE_TYPE_DOUBLE:
        t.type = (struct sql_type){SQL_TYPE_DOUBLE, 0, shown};
        break;
    case WIRE_TYPE_DATE:
        t.type.id = SQL_TYPE_DATE;
        break;
    case WIRE_TYPE_DATETIME:
    case WIRE_TYPE_TIMESTAMP:
        t.type = (struct sql_type){SQL_TYPE_DATETIME, 0, MIN(shown, TIME_DECIMALS)};
        break;
    case WIRE_TYPE_VARCHAR:
    case WIRE_TYPE_TINY_BLOB:
    case WIRE_TYPE_MEDIUM_BLOB:
    case WIRE_TYPE_LONG_BLOB:
    case WIRE_TYPE_BLOB:
    case WIRE_TYPE_VAR_STRING:
    case WIRE_TYPE_STRING:
        t.type = type_in_text(column->plan.type);
        t.packed = t.is_unsigned = false;
        break;
    default:
        break;
    }
    return t;
}

bool kylin_cell_accepts(const struct kylin_target *t, int java_type)
{
    enum sql_type_id from = from_java(java_type);
    bool exact = from == SQL_TYPE_BOOLEAN || from == SQL_TYPE_INTEGER || from == SQL_TYPE_DECIMAL;

    if (from == SQL_TYPE_NULL || t->planned.id == SQL_TYPE_NULL)
        return true;
    switch (t->type.id) {
    case SQL_TYPE_INTEGER:
        return exact || from == SQL_TYPE_DOUBLE;
    case SQL_TYPE_DECIMAL:
        return exact || (from == SQL_TYPE_DOUBLE && (t->rounded || t->type.scale == 0));
    case SQL_TYPE_FLOAT:
        return exact || from == SQL_TYPE_DOUBLE || from == SQL_TYPE_FLOAT;
    case SQL_TYPE_DOUBLE: /* a float's shortest text names another double than the float is */
        return exact || from == SQL_TYPE_DOUBLE;
    case SQL_TYPE_DATE:
    case SQL_TYPE_DATETIME:
        return from == SQL_TYPE_DATE || from == SQL_TYPE_DATETIME || from == SQL_TYPE_STRING ||
               from == SQL_TYPE_INTEGER;
    case SQL_TYPE_STRING: /* every engine spells these alike */
        return from == SQL_TYPE_STRING || from == SQL_TYPE_INTEGER || from == SQL_TYPE_DATE;
    default:
        return false;
    }
}

/* With its length in front. */
static bool add_text(struct buf *out, const char *text, size_t len)
{
    wire_put_string(out, text, len);
    return true;
}

static bool read_number(const char *text, size_t len, struct kylin_number *number)
{
    if (len == 4 && memcmp(text, "true", 4) == 0)
        return kylin_number_parse("1", 1, number);
    if (len == 5 && memcmp(text, "false", 5) == 0)
        return kylin_number_parse("0", 1, number);
    return kylin_number_parse(text, len, number);
}

static bool encode_integer(struct kylin_target t, const struct kylin_number *number,
                           struct buf *out)
{
    char text[KYLIN_NUMBER_TEXT_SIZE];
    size_t len = kylin_number_fixed(*number, 20, 0, false, text);
    if (len == 0)
        return false;

    bool negative = text[0] == '-';
    uint64_t size = 0, most = UINT64_MAX >> (64 - 8 * t.type.precision);
    for (size_t i = negative; i < len; i++)
        if (!g_uint64_checked_mul(&size, size, 10) ||
            !g_uint64_checked_add(&size, size, (uint64_t)(text[i] - '0')))
            return false;
    if (t.is_unsigned ? negative || size > most : size > most / 2 + negative)
        return false;
    if (!t.packed)
        return add_text(out, text, len);
    wire_put_int(out, negative ? -size : size, (size_t)t.type.precision);
    return true;
}

/* Whether a value that was rounded is known as far as the column's last decimal. */
static bool fills_decimal(struct sql_type planned, const struct kylin_number *number, int scale)
{
    if (planned.id == SQL_TYPE_DOUBLE)
        return number->point + scale <= DBL_DIG;
    return planned.id != SQL_TYPE_DECIMAL || planned.scale >= scale;
}

static bool encode_decimal(struct kylin_target t, const struct kylin_number *number,
                           struct buf *out)
{
    char text[KYLIN_NUMBER_TEXT_SIZE];
    size_t len = kylin_number_fixed(*number, t.type.precision, t.type.scale, t.rounded, text);
    return len > 0 && !(t.is_unsigned && text[0] == '-') && add_text(out, text, len);
}

static bool encode_floating(struct kylin_target t, const struct kylin_number *number,
                            struct buf *out)
{
    bool single = t.type.id == SQL_TYPE_FLOAT;
    char text[KYLIN_NUMBER_TEXT_SIZE];
    double value;

    if (!t.packed && t.type.scale < 0) {
        size_t len = kylin_number_floating(*number, single, t.spelling.starrocks, text);
        return len > 0 && add_text(out, text, len);
    }
    if (!kylin_number_value(number, single, &value))
        return false;
    if (t.packed) {
        union {
            float value;
            uint32_t bits;
        } narrow = {single ? (float)value : 0};
        union {
            double value;
            uint64_t bits;
        } wide = {value};
        wire_put_int(out, single ? narrow.bits : wide.bits, single ? 4 : 8);
        return true;
    }
    return add_text(out, text, (size_t)snprintf(text, sizeof text, "%.*f", t.type.scale, value));
}

/* A column that Kylin declares as text or as an integer arrives in its partition format. */
static bool read_time(const char *text, size_t len, int64_t *time)
{
    char copy[CIVIL_TEXT_SIZE];

    if (len == 10 && text[4] == '-')
        return civil_parse(text, len, time, NULL);
    if (len >= sizeof copy)
        return false;
    memcpy(copy, text, len);
    if (len == 8) {
        len = (size_t)snprintf(copy, sizeof copy, "%.4s-%.2s-%.2s", text, text + 4, text + 6);
    } else if (len == 10 && (text[4] == '/' || text[4] == '.') && text[7] == text[4]) {
        copy[4] = copy[7] = '-';
    } else if (len == 24 && text[10] == 'T' && text[23] == 'Z') {
        copy[10] = ' ';
        len--;
    }
    return civil_parse(copy, len, time, NULL);
}

static void pack_time(struct buf *out, int64_t time)
{
    struct civil c = civil_split(time);
    uint8_t size = c.micro ? 11 : time % US_PER_DAY ? 7 : 4;
    uint8_t bytes[] = {size,  c.year & 0xff, c.year >> 8, c.month,
                       c.day, c.hour,        c.minute,    c.second};

    buf_add(out, bytes, MIN(sizeof bytes, (size_t)size + 1));
    if (c.micro)
        wire_put_int(out, (uint64_t)c.micro, 4);
}

static bool encode_time(const struct kylin_target *t, const char *text, size_t len, struct buf *out)
{
    static const int64_t steps[] = {1000000, 100000, 10000, 1000, 100, 10, 1};
    bool with_time = t->type.id == SQL_TYPE_DATETIME;
    int64_t time, step = !with_time ? US_PER_DAY : t->type.scale < 0 ? 1 : steps[t->type.scale];
    char spelled[CIVIL_TEXT_SIZE];

    if (!read_time(text, len, &time))
        return false;
    if (!with_time && !t->packed && len == 10 && text[4] == '-')
        return add_text(out, text, len);
    if (time % step != 0)
        return false;
    if (t->packed) {
        pack_time(out, time);
        return true;
    }
    len = strlen(civil_format(time, with_time, spelled));
    if (with_time && t->type.scale > 0) {
        if (time % US_PER_SECOND == 0)
            g_strlcat(spelled, ".000000", sizeof spelled);
        len = strlen(spelled) - (size_t)(TIME_DECIMALS - t->type.scale);
    }
    return add_text(out, spelled, len);
}

static bool is_sound_text(const char *text, size_t len, bool ascii_only)
{
    const char *end = text + len;

    for (const char *at = text + utf8_plain_prefix(text, len); at < end;
         at = g_utf8_next_char(at)) {
        if (!(*at & 0x80))
            continue;
        /* U+FFFD is what Java makes of bytes that are not UTF-8; the backend would send those. */
        gunichar c = g_utf8_get_char_validated(at, end - at);
        if (ascii_only || !g_unichar_validate(c) || c == 0xfffd)
            return false;
    }
    return true;
}

/* Whether a number is sure to fit, and is spelled already as the backend would spell it. */
static bool is_spelled_right(const struct kylin_target *t, const char *text, size_t len)
{
    static const int safe_digits[] = {[1] = 2, [2] = 4, [4] = 9, [8] = 18};
    bool integer = t->type.id == SQL_TYPE_INTEGER;
    int room = integer ? safe_digits[t->type.precision] : t->type.precision - t->type.scale;
    size_t whole = 0, scale = (size_t)t->type.scale;

    while (whole < len && (unsigned)(text[whole] - '0') <= 9)
        whole++;
    if ((integer ? t->packed : t->rounded) || t->type.scale < 0 ||
        t->type.precision > KYLIN_NUMBER_DIGITS || !whole || (int64_t)whole > room ||
        (text[0] == '0' && whole > 1) || len != whole + (scale ? 1 + scale : 0) ||
        (scale && text[whole] != '.'))
        return false;
    for (size_t i = whole + 1; i < len; i++)
        if ((unsigned)(text[i] - '0') > 9)
            return false;
    return true;
}

bool kylin_cell_encode(const struct kylin_column *column, struct kylin_spelling spelling,
                       const char *text, size_t len, struct buf *out)
{
    struct kylin_target target = kylin_cell_target(column, spelling);

    return kylin_cell_encode_as(&target, text, len, out);
}

bool kylin_cell_encode_as(const struct kylin_target *t, const char *text, size_t len,
                          struct buf *out)
{
    struct kylin_number number;

    if ((t->type.id == SQL_TYPE_INTEGER || t->type.id == SQL_TYPE_DECIMAL) &&
        is_spelled_right(t, text, len))
        return add_text(out, text, len);
    switch (t->type.id) {
    case SQL_TYPE_INTEGER:
        return read_number(text, len, &number) && encode_integer(*t, &number, out);
    case SQL_TYPE_DECIMAL:
        return read_number(text, len, &number) &&
               (!t->rounded || fills_decimal(t->planned, &number, t->type.scale)) &&
               encode_decimal(*t, &number, out);
    case SQL_TYPE_FLOAT:
    case SQL_TYPE_DOUBLE:
        return read_number(text, len, &number) && encode_floating(*t, &number, out);
    case SQL_TYPE_DATE:
    case SQL_TYPE_DATETIME:
        return encode_time(t, text, len, out);
    case SQL_TYPE_STRING:
        return is_sound_text(text, len, t->spelling.ascii_only) && add_text(out, text, len);
    default:
        return false;
    }
}

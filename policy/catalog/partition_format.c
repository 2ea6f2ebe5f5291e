#include "policy/catalog/partition_format.h"

#include "common/civil.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

enum {
    YEAR,
    MONTH,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    MILLI,
    FIELD_COUNT
};

static const char *const patterns[FIELD_COUNT] = {"yyyy", "MM", "dd", "HH", "mm", "ss", "SSS"};
static const int64_t lengths[FIELD_COUNT] = {
    [DAY] = US_PER_DAY,       [HOUR] = US_PER_HOUR, [MINUTE] = US_PER_MINUTE,
    [SECOND] = US_PER_SECOND, [MILLI] = US_PER_MS,
};

/* The width of the field if the format goes on with it, otherwise 0. */
static size_t field_at(const char *format, int field)
{
    return field < FIELD_COUNT && g_str_has_prefix(format, patterns[field])
               ? strlen(patterns[field])
               : 0;
}

static bool is_temporal(const struct partition_format *f)
{
    return f->type == SQL_TYPE_DATE || f->type == SQL_TYPE_DATETIME;
}

bool partition_format_init(struct partition_format *f, enum sql_type_id type, const char *format)
{
    bool quoted = false;

    *f = (struct partition_format){type, format, 0};
    if (!format || (!is_temporal(f) && type != SQL_TYPE_STRING && type != SQL_TYPE_INTEGER))
        return false;
    while (*format) {
        size_t width = quoted ? 0 : field_at(format, f->fields);
        if (width)
            f->fields++;
        else if (*format == '\'')
            quoted = !quoted;
        else if (type == SQL_TYPE_INTEGER || !strchr(quoted ? "TZ" : "-/.: _", *format))
            return false;
        format += width ? width : 1;
    }
    if (type == SQL_TYPE_DATE)
        f->fields = MIN(f->fields, DAY + 1);
    return f->fields > 0;
}

/* The year, month, day or shorter unit, whichever the format ends with, that holds time. */
static struct range unit_around(const struct partition_format *f, int64_t time)
{
    int last = f->fields - 1;

    if (last >= DAY) {
        int64_t start = civil_floor(time, lengths[last]);
        return (struct range){start, start + lengths[last]};
    }
    struct civil c = civil_split(time);
    int64_t day = civil_floor(time, US_PER_DAY);
    int passed = last == YEAR ? c.day_of_year : c.day;
    int days =
        last == YEAR ? 337 + civil_days_in_month(c.year, 2) : civil_days_in_month(c.year, c.month);
    return (struct range){day - (passed - 1) * US_PER_DAY, day + (days - passed + 1) * US_PER_DAY};
}

static int64_t cut(const struct partition_format *f, int64_t time)
{
    return time < CIVIL_MIN ? INT64_MIN : time > CIVIL_MAX ? INT64_MAX : unit_around(f, time).start;
}

struct range partition_format_cut(const struct partition_format *f, struct range range)
{
    return (struct range){cut(f, range.start), cut(f, range.end)};
}

void partition_format_add_literal(const struct partition_format *f, int64_t time, struct buf *sql)
{
    const char *quote = f->type == SQL_TYPE_INTEGER ? "" : "'";
    char text[CIVIL_TEXT_SIZE];

    if (is_temporal(f)) {
        buf_addf(sql, "'%s'", civil_format(time, f->type == SQL_TYPE_DATETIME, text));
        return;
    }
    struct civil c = civil_split(time);
    const int values[FIELD_COUNT] = {c.year,   c.month,  c.day,         c.hour,
                                     c.minute, c.second, c.micro / 1000};
    int field = 0;
    buf_adds(sql, quote);
    for (const char *format = f->format; *format;) {
        size_t width = field_at(format, field);
        if (width)
            buf_addf(sql, "%0*d", (int)width, values[field++]);
        else if (*format != '\'')
            buf_addc(sql, *format);
        format += width ? width : 1;
    }
    buf_adds(sql, quote);
}

static bool read_formatted(const struct partition_format *f, const char *text, const char *end,
                           int64_t *time)
{
    int values[FIELD_COUNT] = {[MONTH] = 1, [DAY] = 1};
    int field = 0;

    for (const char *format = f->format; *format;) {
        size_t width = field_at(format, field);
        if (!width) {
            if (*format != '\'' && (text == end || *text++ != *format))
                return false;
            format++;
            continue;
        }
        values[field] = 0;
        for (; width; width--, format++, text++) {
            if (text == end || !g_ascii_isdigit(*text))
                return false;
            values[field] = values[field] * 10 + *text - '0';
        }
        field++;
    }
    struct civil c = {values[YEAR],
                      values[MONTH],
                      values[DAY],
                      values[HOUR],
                      values[MINUTE],
                      values[SECOND],
                      .micro = values[MILLI] * 1000};
    return text == end && civil_join(&c, time);
}

bool partition_format_read(const struct partition_format *f, const char *text, size_t len,
                           struct range *range)
{
    int64_t time;

    if (is_temporal(f)) {
        if (!civil_parse(text, len, &time, NULL))
            return false;
        *range = (struct range){time, time + (f->type == SQL_TYPE_DATE ? US_PER_DAY : 1)};
        return true;
    }
    if (!read_formatted(f, text, text + len, &time))
        return false;
    *range = unit_around(f, time);
    return true;
}

/* `[types: [DATE]; keys: [1992-01-01]; ..types: [DATE]; keys: [1993-01-01]; )` */
static struct range read_range(const struct partition_format *f, const char *text)
{
    static const char mark[] = "keys: [";
    struct range range = RANGE_ALL, value;
    const char *low = strstr(text, mark), *high = low ? strstr(low + 1, mark) : NULL;

    if (!high)
        return range;
    low += strlen(mark);
    high += strlen(mark);
    if (partition_format_read(f, low, strcspn(low, "]"), &value))
        range.start = value.start;
    if (partition_format_read(f, high, strcspn(high, "]"), &value))
        range.end = value.start;
    else if (g_str_has_prefix(high, "0000-")) /* where StarRocks puts NULL */
        range.end = CIVIL_MIN;
    return range;
}

/* `(('1992-01-01'), ('1992-01-02'))` or `[["1992-01-01"]]` */
static struct range read_list(const struct partition_format *f, const char *text)
{
    static const char punctuation[] = "()[],'\"";
    struct range range = {INT64_MAX, INT64_MIN}, value;

    while (*text) {
        size_t len = *text == ' ' ? 0 : strcspn(text, punctuation);
        if (len && !partition_format_read(f, text, len, &value))
            return RANGE_ALL;
        if (len)
            range = (struct range){MIN(range.start, value.start), MAX(range.end, value.end)};
        text += len ? len : 1;
    }
    return range.start < range.end ? range : RANGE_ALL;
}

struct range partition_format_read_bounds(const struct partition_format *f, const char *bounds)
{
    return strstr(bounds, "keys:") ? read_range(f, bounds) : read_list(f, bounds);
}

static const char *spell(int64_t time, char out[CIVIL_TEXT_SIZE])
{
    return civil_format(time, time != civil_floor(time, US_PER_DAY), out);
}

char *partition_format_describe(struct range range, char out[PARTITION_TEXT_SIZE])
{
    char start[CIVIL_TEXT_SIZE], end[CIVIL_TEXT_SIZE];
    bool has_start = range.start >= CIVIL_MIN && range.start <= CIVIL_MAX;
    bool has_end = range.end >= CIVIL_MIN && range.end <= CIVIL_MAX;

    if (has_start && has_end && range.end - range.start <= 1)
        snprintf(out, PARTITION_TEXT_SIZE, "at %s", spell(range.start, start));
    else if (has_start && has_end && range.end - range.start == US_PER_DAY)
        snprintf(out, PARTITION_TEXT_SIZE, "on %s", spell(range.start, start));
    else if (has_start && has_end)
        snprintf(out, PARTITION_TEXT_SIZE, "from %s to before %s", spell(range.start, start),
                 spell(range.end, end));
    else if (has_start)
        snprintf(out, PARTITION_TEXT_SIZE, "from %s on", spell(range.start, start));
    else if (has_end)
        snprintf(out, PARTITION_TEXT_SIZE, "before %s", spell(range.end, end));
    else
        snprintf(out, PARTITION_TEXT_SIZE, "of any date");
    return out;
}

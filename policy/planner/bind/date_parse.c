#include "policy/planner/bind/date_parse.h"

#include "common/civil.h"
#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/date_week.h"
#include "policy/planner/bind/number.h"

#include <glib.h>
#include <string.h>

enum field {
    FIELD_YEAR,
    FIELD_MONTH,
    FIELD_DAY,
    FIELD_HOUR,
    FIELD_MINUTE,
    FIELD_SECOND,
    FIELD_MICRO,
    FIELD_COUNT,
};

enum {
    MOST_ATOMS = 64
};

static const char field_codes[] = "YmdHisf";
static const int field_widths[] = {4, 2, 2, 2, 2, 2, 6};
static const enum unit field_units[] = {UNIT_YEAR, UNIT_MONTH,  UNIT_DAY,
                                        UNIT_HOUR, UNIT_MINUTE, UNIT_SECOND};

/* One character of the text, or the digits of a number that is known only when the query runs. */
struct atom {
    char c;
    const struct expr *number;
    int width; /* 0 if the number is not padded */
};

struct text {
    struct analysis *an;
    struct atom atoms[MOST_ATOMS + 1]; /* ends in a zeroed one */
    size_t count;
};

static int field_for(char code)
{
    const char *found = code ? strchr(field_codes, code == 'S' ? 's' : code) : NULL;
    return found ? (int)(found - field_codes) : -1;
}

static bool add_atom(struct text *t, struct atom atom)
{
    if (t->count == MOST_ATOMS)
        return false;
    t->atoms[t->count++] = atom;
    return true;
}

static bool add_characters(struct text *t, const struct expr *e)
{
    for (const char *at = e->text; *at; at++) {
        struct atom atom = {.c = *at};
        if (e->op == OP_FORMAT && *at == '%') {
            int field = field_for(*++at);
            if (field < 0 || field == FIELD_MICRO)
                return false;
            atom = (struct atom){0, date_part(t->an, field_units[field], expr_arg(e, 0)),
                                 field_widths[field]};
        }
        if (!add_atom(t, atom))
            return false;
    }
    return true;
}

/* The number in e, and its width, if text_pad() has filled one up with zeros. Otherwise NULL. */
static const struct expr *padded_number(struct analysis *an, const struct expr *e, int *width)
{
    const struct expr *joined = e->op == OP_RIGHT ? expr_arg(e, 0) : NULL;

    if (!joined || joined->op != OP_CONCAT || joined->args.count != 2)
        return NULL;
    const struct expr *zeros = expr_arg(joined, 0), *digits = expr_arg(joined, 1);
    *width = (int)expr_arg(e, 1)->number;
    bool filled = zeros->op == OP_CONSTANT && !zeros->text[strspn(zeros->text, "0")] &&
                  strlen(zeros->text) + 1 >= (size_t)*width;
    return filled && number_text_fits(an, digits, *width) ? expr_arg(digits, 0) : NULL;
}

static bool add_text(struct text *t, const struct expr *e)
{
    struct atom padded = {0};

    padded.number = padded_number(t->an, e, &padded.width);
    if (padded.number)
        return add_atom(t, padded);
    if (e->op == OP_CONSTANT || e->op == OP_FORMAT)
        return add_characters(t, e);
    if (e->op == OP_CAST && expr_is(expr_arg(e, 0), SQL_TYPE_INTEGER))
        return add_atom(t, (struct atom){.number = expr_arg(e, 0)});
    for (size_t i = 0; i < e->args.count; i++)
        if (e->op != OP_CONCAT || !add_text(t, expr_arg(e, i)))
            return false;
    return e->op == OP_CONCAT;
}

static bool is_digits(const struct atom *atom)
{
    return atom->number || g_ascii_isdigit(atom->c);
}

/* Reads one field and moves *at past it. NULL if the text there is not surely that field. */
static const struct expr *read_field(struct analysis *an, const struct atom **at, int field,
                                     bool *year_unpadded)
{
    const struct atom *atom = *at;
    int width = field_widths[field], value = 0, digits = 0;

    if (atom->number) {
        (*at)++;
        *year_unpadded |= field == FIELD_YEAR && !atom->width;
        return atom->width == width || (!atom->width && !is_digits(atom + 1)) ? atom->number : NULL;
    }
    for (; digits < width && g_ascii_isdigit(atom->c); atom++, digits++)
        value = value * 10 + (atom->c - '0');
    if (!digits || (digits < width && (field == FIELD_YEAR || atom->number)))
        return NULL;
    *at = atom;
    return expr_integer(an, field == FIELD_MICRO ? value * power_of_ten(width - digits) : value);
}

static const struct expr *join_constants(struct analysis *an, const struct expr *const *fields)
{
    int f[FIELD_COUNT];
    int64_t time;

    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (fields[i]->op != OP_CONSTANT)
            return NULL;
        f[i] = (int)fields[i]->number;
    }
    if (!civil_join(&(struct civil){f[0], f[1], f[2], f[3], f[4], f[5], f[6], 0, 0}, &time))
        return NULL;
    return expr_exact(an, TYPE_DATETIME, time);
}

/* The leading fields are those of one date: it is truncated there, and the rest is added on. */
static const struct expr *join_parts(struct analysis *an, const struct expr *const *fields,
                                     bool year_unpadded)
{
    if (fields[FIELD_YEAR]->op != OP_PART || fields[FIELD_YEAR]->unit != UNIT_YEAR)
        return NULL;

    const struct expr *day = expr_arg(fields[FIELD_YEAR], 0);
    const struct expr *date = day->op == OP_CAST ? expr_arg(day, 0) : day;
    size_t next = FIELD_MONTH;
    while (next < FIELD_MICRO && expr_equal(fields[next], date_part(an, field_units[next], date)))
        next++;
    /* A year of one or two digits would be read as one near 2000. */
    if (year_unpadded)
        date = expr_op(an, OP_FOUR_DIGIT_YEAR, date->type, date, NULL);
    date = date_truncate(an, field_units[next - 1], date);
    for (; next < FIELD_COUNT; next++) {
        int least = next <= FIELD_DAY, most = next == FIELD_MONTH ? 12 : next == FIELD_DAY ? 28 : 0;
        if (!bounds_within(bounds_of(an, fields[next]), least, most) ||
            (!most && fields[next]->op != OP_CONSTANT))
            return NULL;
        if (most)
            date = date_add(an, field_units[next], date, number_plus(an, fields[next], -1));
    }
    return date;
}

static const struct expr *read_text(const struct text *t, const char *format)
{
    const struct expr *fields[FIELD_COUNT] = {0};
    const struct atom *at = t->atoms;
    bool has_time = false, year_unpadded = false;

    for (; *format; format++) {
        int field = *format == '%' ? field_for(*++format) : FIELD_COUNT;
        if (field == FIELD_COUNT && at->c == *format) {
            at++;
            continue;
        }
        if (field < 0 || field == FIELD_COUNT || fields[field])
            return NULL;
        fields[field] = read_field(t->an, &at, field, &year_unpadded);
        if (!fields[field])
            return NULL;
        has_time |= field >= FIELD_HOUR;
    }
    if (at != t->atoms + t->count || !fields[FIELD_YEAR] || !fields[FIELD_MONTH] ||
        !fields[FIELD_DAY])
        return NULL;
    for (size_t i = FIELD_HOUR; i < FIELD_COUNT; i++)
        if (!fields[i])
            fields[i] = expr_integer(t->an, 0);

    const struct expr *date = fields[FIELD_YEAR]->op == OP_CONSTANT
                                  ? join_constants(t->an, fields)
                                  : join_parts(t->an, fields, year_unpadded);
    return !date ? NULL : has_time ? date_widen(t->an, date) : date_day(t->an, date);
}

/* A YEARWEEK, a space and the name of a day. */
static const struct expr *read_week(const struct text *t, bool from_monday)
{
    static const char *const days[] = {" Sunday",   " Monday", " Tuesday", " Wednesday",
                                       " Thursday", " Friday", " Saturday"};
    const struct expr *number = t->atoms[0].number;
    size_t digits = number ? 1 : 6;
    char text[MOST_ATOMS + 1] = "";

    for (size_t i = number ? 1 : 0; i < t->count; i++) {
        if (t->atoms[i].number)
            return NULL;
        text[i] = t->atoms[i].c;
    }
    if (!number && strspn(text, "0123456789") == digits)
        number = expr_integer(t->an, g_ascii_strtoll(text, NULL, 10));
    const struct expr *start =
        number && !t->atoms[0].width ? date_from_year_week(t->an, number, from_monday) : NULL;
    for (int day = 0; start && day < 7; day++)
        if (strcmp(text + digits, days[(day + from_monday) % 7]) == 0)
            return date_day(t->an, date_add(t->an, UNIT_DAY, start, expr_integer(t->an, day)));
    return NULL;
}

const struct expr *date_try_text(struct analysis *an, const struct expr *text, const char *format)
{
    static const char *const casts[] = {"%Y-%m-%d", "%Y-%m-%d %H:%i:%s", "%Y-%m-%d %H:%i:%s.%f",
                                        "%Y-%m-%dT%H:%i:%s"};
    struct text t = {.an = an};

    if (text->op == OP_NULL)
        return expr_null(an, TYPE_DATE);
    if (!expr_is(text, SQL_TYPE_STRING) || !add_text(&t, text))
        return NULL;
    if (format && (strcmp(format, "%X%V %W") == 0 || strcmp(format, "%x%v %W") == 0))
        return read_week(&t, format[1] == 'x');
    if (format)
        return read_text(&t, format);
    if (text->op == OP_CONSTANT && t.count == 8 && strspn(text->text, "0123456789") == 8)
        return read_text(&t, "%Y%m%d");
    const struct expr *date = NULL;
    for (size_t i = 0; !date && i < COUNT_OF(casts); i++)
        date = read_text(&t, casts[i]);
    return date;
}

const struct expr *date_from_text(struct analysis *an, const struct expr *text, const char *format)
{
    const struct expr *date = date_try_text(an, text, format);
    if (!date)
        analysis_fail(an, FAULT_TYPE,
                      "text is read as a date, and the engines could read it "
                      "differently; write dates as YYYY-MM-DD");
    return date;
}

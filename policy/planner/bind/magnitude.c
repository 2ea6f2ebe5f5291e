#include "policy/planner/bind/magnitude.h"

#include <glib.h>
#include <math.h>
#include <string.h>

enum {
    INT_BYTES = 4,
    BIGINT_BYTES = 8,
};

/* Functions that give a small INT whatever they are given. */
static const struct {
    const char *name;
    double most;
} counting[] = {
    {"year", 9999},
    {"quarter", 4},
    {"month", 12},
    {"day", 31},
    {"dayofmonth", 31},
    {"dayofweek", 7},
    {"dayofyear", 366},
    {"weekofyear", 53},
    {"hour", 23},
    {"minute", 59},
    {"second", 59},
    {"datediff", 3660000},
    {"char_length", 1 << 20},
    {"character_length", 1 << 20},
};

/* Functions whose value is no larger than the largest of their arguments. */
static const char *const choosing[] = {"case",   "if",  "coalesce", "ifnull",
                                       "nullif", "mod", "abs",      NULL};

double magnitude_limit(struct sql_type type)
{
    if (type.id == SQL_TYPE_INTEGER)
        return ldexp(1, type.precision * 8 - 1);
    return type.id == SQL_TYPE_DECIMAL ? pow(10, type.precision - type.scale) : INFINITY;
}

static struct magnitude uniform(const struct magnitude_input *input, double most, int width)
{
    return (struct magnitude){most, most * fmax(input->rows, 1), width, false};
}

static int width_of(struct sql_type type)
{
    return type.id == SQL_TYPE_INTEGER ? type.precision : 0;
}

struct magnitude magnitude_of_column(const struct magnitude_input *input, int column)
{
    const struct catalog_column *c = &input->model->columns[column];
    struct magnitude m = uniform(input, magnitude_limit(c->type), width_of(c->type));

    if (isinf(m.most) || c->expression)
        return m;
    if (input->operands)
        input->operands[column] = true;
    if (input->measured) {
        m.most = input->measured[column].most;
        m.total = fmin(input->measured[column].total, m.most * input->rows);
    }
    return m;
}

static struct magnitude of_name(const struct magnitude_input *input, const struct syntax_name *name)
{
    const struct catalog_model *model = input->model;

    for (size_t t = 0; name->count > 1 && t < model->table_count; t++) {
        int column = g_ascii_strcasecmp(model->tables[t].alias, name->parts[name->count - 2]) == 0
                         ? catalog_find_column(model, (int)t, name->parts[name->count - 1])
                         : -1;
        if (column >= 0)
            return magnitude_of_column(input, column);
    }
    /* A name without its table could be any column of that name. */
    for (size_t t = 0; name->count == 1 && t < model->table_count; t++)
        if (catalog_find_column(model, (int)t, name->parts[0]) >= 0)
            return magnitude_of_column(input, catalog_find_column(model, (int)t, name->parts[0]));
    return uniform(input, INFINITY, 0);
}

static struct magnitude of_number(const struct magnitude_input *input, const char *text)
{
    double value = g_ascii_strtod(text, NULL);
    return uniform(input, value,
                   strpbrk(text, ".eE") ? 0
                   : value > INT32_MAX  ? BIGINT_BYTES
                                        : INT_BYTES);
}

static double product(double a, double b)
{
    return a == 0 || b == 0 ? 0 : a * b;
}

static struct magnitude of_arithmetic(const struct magnitude_input *input,
                                      const struct syntax *call)
{
    struct magnitude a = magnitude_of(input, call->args.at[0]);

    if (call->args.count == 2) {
        struct magnitude b = magnitude_of(input, call->args.at[1]);
        bool times = call->text[0] == '*';
        a = (struct magnitude){times ? product(a.most, b.most) : a.most + b.most,
                               times ? fmin(product(a.total, b.most), product(a.most, b.total))
                                     : a.total + b.total,
                               a.width && b.width ? MAX(a.width, b.width) : 0, a.wraps || b.wraps};
    }
    return a;
}

static struct magnitude of_cast(const struct magnitude_input *input, const struct syntax *call)
{
    struct magnitude m = magnitude_of(input, call->args.at[0]);
    struct sql_type to = sql_type_parse(call->args.at[1]->text);

    /* Rounding can add a unit of the last place. */
    double unit = m.width ? 0 : pow(10, -to.scale);
    m.most = fmin(m.most + unit, magnitude_limit(to));
    m.total = fmin(m.total + unit * input->rows, product(m.most, input->rows));
    m.width = width_of(to);
    return m;
}

static struct magnitude of_other_call(const struct magnitude_input *input,
                                      const struct syntax *call)
{
    struct magnitude all = {0};

    for (size_t i = 0; i < call->args.count; i++) {
        struct magnitude arg = magnitude_of(input, call->args.at[i]);
        bool condition = i % 2 == 0 && i + 1 < call->args.count &&
                         (strcmp(call->text, "case") == 0 || strcmp(call->text, "if") == 0);
        all.wraps |= arg.wraps;
        if (!condition)
            all = (struct magnitude){fmax(all.most, arg.most), all.total + arg.total,
                                     MAX(all.width, arg.width), all.wraps};
    }
    if (g_strv_contains(choosing, call->text))
        return all;

    struct magnitude m = uniform(input, INFINITY, 0);
    for (size_t i = 0; i < COUNT_OF(counting); i++)
        if (strcmp(counting[i].name, call->text) == 0)
            m = uniform(input, counting[i].most, INT_BYTES);
    m.wraps = all.wraps;
    return m;
}

static struct magnitude of_call(const struct magnitude_input *input, const struct syntax *call)
{
    bool arithmetic = call->args.count && strlen(call->text) == 1 && strchr("+-*", call->text[0]);

    if (strcmp(call->text, "cast") == 0 && call->args.count == 2 &&
        call->args.at[1]->kind == SYNTAX_STRING)
        return of_cast(input, call);

    struct magnitude m = arithmetic ? of_arithmetic(input, call) : of_other_call(input, call);
    /* At 64 bits both engines wrap alike. */
    if ((arithmetic || strcmp(call->text, "abs") == 0) && m.width && m.width < BIGINT_BYTES)
        m.wraps |= m.most >= magnitude_limit((struct sql_type){SQL_TYPE_INTEGER, m.width, 0});
    return m;
}

struct magnitude magnitude_of(const struct magnitude_input *input, const struct syntax *definition)
{
    switch (definition->kind) {
    case SYNTAX_NAME:
        return of_name(input, &definition->name);
    case SYNTAX_NUMBER:
        return of_number(input, definition->text);
    case SYNTAX_CALL:
        return of_call(input, definition);
    case SYNTAX_NULL:
        return uniform(input, 0, 0);
    default:
        return uniform(input, INFINITY, 0);
    }
}

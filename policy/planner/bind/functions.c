#include "policy/planner/bind/function_table.h"

#include <glib.h>
#include <string.h>

_Noreturn void call_refuse(const struct call *c)
{
    analysis_fail(c->an, FAULT_FUNCTION, "%s with these arguments has no provably equal Kylin form",
                  c->function->name);
}

int64_t call_small_constant(const struct call *c, const struct expr *e)
{
    if (e->op != OP_CONSTANT || !expr_is(e, SQL_TYPE_INTEGER) || e->type.precision > 4)
        call_refuse(c);
    return (int64_t)e->number;
}

/* Opaque, but known to be no aggregates and to give the same for the same arguments. An unused
 * column may call them, and StarRocks may apply them to groups of rows in place of the rows. */
/* clang-format off */
static const char *const other_scalars[] = {
    "acos", "add_months", "append_trailing_char_if_absent", "array_contains", "array_length",
    "ascii", "asin", "atan", "atan2", "bin", "bit_shift_left", "bit_shift_right",
    "bit_shift_right_logical", "bitand", "bitnot", "bitor", "bitxor", "cbrt", "char", "conv", "cos",
    "cosh", "cot", "crc32", "date_diff", "date_slice", "days_diff", "degrees", "divide", "e",
    "ends_with", "exp", "field", "find_in_set", "format", "format_bytes", "from_base64",
    "get_json_bool", "get_json_double", "get_json_int", "get_json_string", "hex",
    "hex_decode_string", "hours_add", "hours_diff", "hours_sub", "initcap", "interval", "isnotnull",
    "jodatime_format", "json_exists", "json_length", "json_query", "ln", "log", "log10", "log2",
    "md5", "md5sum", "microseconds_add", "microseconds_sub", "milliseconds_add", "milliseconds_sub",
    "minutes_add", "minutes_diff", "minutes_sub", "money_format", "months_diff", "murmur_hash3_32",
    "negative", "next_day", "null_or_empty", "parse_json", "parse_url", "pi", "pmod", "positive",
    "pow", "power", "previous_day", "radians", "regexp", "regexp_count", "regexp_extract",
    "regexp_replace", "repeat", "reverse", "rpad", "sec_to_time", "seconds_add", "seconds_diff",
    "seconds_sub", "sha2", "sin", "sinh", "sm3", "space", "split_part", "sqrt", "square",
    "starts_with", "str_to_jodatime", "strcmp", "strleft", "strpos", "strright", "substring_index",
    "tan", "tanh", "time_slice", "time_to_sec", "timediff", "to_base64", "to_iso8601",
    "to_tera_date", "to_tera_timestamp", "translate", "truncate", "unhex", "url_decode",
    "url_encode", "url_extract_host", "url_extract_parameter", "weekday", "weeks_diff",
    "xx_hash3_64", "years_diff", NULL};
/* clang-format on */

static const struct function *find(const char *name)
{
    static const struct function *const tables[] = {logic_functions,  aggregate_functions,
                                                    number_functions, date_functions,
                                                    text_functions,   clock_functions};

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct function *f = tables[i]; f->name; f++)
            if (f->name[0] == name[0] && f->name[1] == name[1] && strcmp(f->name, name) == 0)
                return f;
    return NULL;
}

enum function_kind function_kind(const char *name)
{
    const struct function *f = find(name);

    if (f)
        return f->flags & AGGREGATE ? FUNCTION_AGGREGATE : FUNCTION_SCALAR;
    return g_strv_contains(other_scalars, name) ? FUNCTION_SCALAR : FUNCTION_UNKNOWN;
}

const struct expr *function_call(struct analysis *an, const struct function_context *context,
                                 const char *name, expr_list args, bool distinct)
{
    struct call c = {an, context, find(name), args, NULL, NULL, NULL, distinct};

    if (!c.function)
        analysis_fail(an, FAULT_FUNCTION, "%.64s has no provably equal Kylin form", name);
    if (context->portable && !(c.function->flags & PORTABLE))
        analysis_fail(an, FAULT_FUNCTION, "%s is translated for StarRocks only, not for MySQL",
                      name);
    if (args.count < c.function->least || args.count > c.function->most ||
        (distinct && !(c.function->flags & DISTINCT)))
        call_refuse(&c);
    c.a = args.count > 0 ? args.at[0] : NULL;
    c.b = args.count > 1 ? args.at[1] : NULL;
    c.c = args.count > 2 ? args.at[2] : NULL;
    if (c.function->unary)
        return c.function->unary(an, c.a);
    return c.function->variadic ? c.function->variadic(an, args) : c.function->make(&c);
}

int function_interval_sign(const char *name)
{
    const struct function *f = find(name);

    return !f || !(f->flags & SHIFTS) ? 0 : f->flags & NEGATED ? -1 : 1;
}

bool function_reads_clock(const char *name, size_t arguments)
{
    const struct function *f = find(name);

    return f && (f->flags & CLOCK || (f->flags & CLOCK_BY_DEFAULT && !arguments));
}

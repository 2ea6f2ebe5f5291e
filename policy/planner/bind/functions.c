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

/* Not translated, but known to be no aggregates: an unused column may call them. */
/* clang-format off */
static const char *const other_scalars[] = {
    "interval", "bitand", "bitor", "bitxor", "bitnot", "regexp", "rpad", "reverse", "md5", "sha2",
    "crc32", "hex", "unhex", "ascii", "repeat", "space", "format", "money_format", "starts_with",
    "ends_with", "strleft", "strright", "find_in_set", "split_part", "substring_index", "pow",
    "power", "sqrt", "exp", "ln", "log", "log2", "log10", "truncate", "conv", "sin", "cos", "tan",
    "pi", "time_slice", "date_slice", "date_diff", "add_months", "hours_add", "hours_sub",
    "minutes_add", "minutes_sub", "seconds_add", "seconds_sub", "time_to_sec", "regexp_replace",
    "regexp_extract", "get_json_string", "get_json_int", "get_json_double", "parse_json",
    "json_query", "array_length", "array_contains", NULL};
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
        (distinct && !(c.function->flags & AGGREGATE)))
        call_refuse(&c);
    c.a = args.count > 0 ? args.at[0] : NULL;
    c.b = args.count > 1 ? args.at[1] : NULL;
    c.c = args.count > 2 ? args.at[2] : NULL;
    return c.function->make(&c);
}

static bool is_interval(const struct syntax *node)
{
    return node->kind == SYNTAX_CALL && strcmp(node->text, "interval") == 0 &&
           node->args.count == 2;
}

struct interval_call function_interval(const struct syntax *call)
{
    const struct function *f = call->args.count == 2 && !call->window ? find(call->text) : NULL;

    if (!f || !(f->flags & SHIFTS))
        return (struct interval_call){0};
    if (strcmp(f->name, "+") == 0 && is_interval(call->args.at[0]))
        return (struct interval_call){call->args.at[1], call->args.at[0], 1};
    if (is_interval(call->args.at[1]))
        return (struct interval_call){call->args.at[0], call->args.at[1],
                                      f->flags & NEGATED ? -1 : 1};
    return (struct interval_call){0};
}

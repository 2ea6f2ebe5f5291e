/* String functions. */
#include "policy/planner/bind/function_table.h"

#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/text.h"

#include <glib.h>
#include <string.h>

enum {
    MOST_PADDED = 64, /* characters */
};

static const struct expr *make_concat(const struct call *c)
{
    return text_concat(c->an, c->args);
}

static const struct expr *make_substring(const struct call *c)
{
    return text_substring(c->an, c->a, call_small_constant(c, c->b),
                          c->c ? call_small_constant(c, c->c) : INT32_MAX);
}

static const struct expr *make_left(const struct call *c)
{
    return text_substring(c->an, c->a, 1, call_small_constant(c, c->b));
}

static const struct expr *make_right(const struct call *c)
{
    return text_right(c->an, c->a, call_small_constant(c, c->b));
}

/* Each part that is not NULL brings a separator, and the first one is cut off. */
static const struct expr *make_concat_ws(const struct call *c)
{
    const char *separator = text_constant(c->an, c->a);
    expr_list parts = {0};

    for (size_t i = 1; i < c->args.count; i++) {
        const struct expr *part = text_concat(c->an, expr_pair(c->an, c->a, c->args.at[i]));
        LIST_ADD(c->an, parts,
                 logic_coalesce(c->an, expr_pair(c->an, part, expr_string(c->an, ""))));
    }
    return text_substring(c->an, text_concat(c->an, parts), g_utf8_strlen(separator, -1) + 1,
                          INT32_MAX);
}

static const struct expr *make_lpad(const struct call *c)
{
    int64_t length = call_small_constant(c, c->b);
    const char *pad = text_constant(c->an, text_operand(c->an, c->c));

    if (length < 1 || length > MOST_PADDED || g_utf8_strlen(pad, -1) != 1)
        call_refuse(c);
    return text_pad(c->an, c->a, (int)length, pad);
}

/* detail is the place of the text that is looked for. */
static const struct expr *make_position(const struct call *c)
{
    int needle = c->function->detail;
    return text_position(c->an, text_constant(c->an, c->args.at[needle]), c->args.at[1 - needle]);
}

/* Spark counts no bytes. */
static const struct expr *make_length(const struct call *c)
{
    const struct expr *e = text_operand(c->an, c->a);

    if (e->op == OP_CONSTANT)
        return expr_integer(c->an, (int64_t)strlen(e->text));
    if (expr_is(c->a, SQL_TYPE_STRING) && e->op != OP_NULL)
        call_refuse(c);
    return text_call(c->an, OP_CHAR_LENGTH, c->args);
}

/* Only of a constant. lower_call.c takes a column where it is matched against constants. */
static const struct expr *make_case_change(const struct call *c)
{
    const struct expr *e = text_operand(c->an, c->a);

    if (e->op == OP_NULL)
        return e;
    if (e->op != OP_CONSTANT || !text_has_plain_case(e->text))
        analysis_fail(c->an, FAULT_FUNCTION,
                      "%s differs outside ASCII, so it is translated only where it is matched "
                      "against a constant",
                      c->function->name);
    return text_change_case(c->an, e, e->text, c->function->detail);
}

static const struct expr *make_text(const struct call *c)
{
    return text_call(c->an, call_op(c), c->args);
}

const struct function text_functions[] = {
    {"||", 2, 2, make_concat, 0, PORTABLE},
    {"concat", 1, MANY, make_concat, 0, PORTABLE},
    {"substring", 2, 3, make_substring, 0, PORTABLE},
    {"substr", 2, 3, make_substring, 0, PORTABLE},
    {"left", 2, 2, make_left, 0, PORTABLE},
    {"char_length", 1, 1, make_text, OP_CHAR_LENGTH, PORTABLE},
    {"character_length", 1, 1, make_text, OP_CHAR_LENGTH, PORTABLE},
    {"replace", 3, 3, make_text, OP_REPLACE, PORTABLE},
    {"trim", 1, 1, make_text, OP_TRIM, PORTABLE},
    {"ltrim", 1, 1, make_text, OP_LTRIM, PORTABLE},
    {"rtrim", 1, 1, make_text, OP_RTRIM, PORTABLE},
    {"right", 2, 2, make_right, 0, PORTABLE},
    {"concat_ws", 2, 64, make_concat_ws, 0, 0},
    {"lpad", 3, 3, make_lpad, 0, 0},
    {"locate", 2, 2, make_position, 0, 0},
    {"instr", 2, 2, make_position, 1, 0},
    {"length", 1, 1, make_length, 0, 0},
    {"lower", 1, 1, make_case_change, false, 0},
    {"lcase", 1, 1, make_case_change, false, 0},
    {"upper", 1, 1, make_case_change, true, 0},
    {"ucase", 1, 1, make_case_change, true, 0},
    {0},
};

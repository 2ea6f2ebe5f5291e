/* String functions. */
#include "policy/planner/bind/function_table.h"

#include "policy/planner/bind/choice.h"
#include "policy/planner/bind/text.h"

#include <glib.h>
#include <string.h>

enum {
    MOST_PADDED = 64, /* characters */
};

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
                 choice_coalesce(c->an, expr_pair(c->an, part, expr_string(c->an, ""))));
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

static const struct expr *make_like(const struct call *c)
{
    const char *pattern = text_constant(c->an, c->b);
    const struct expr *e = text_operand(c->an, c->a);
    char *escaped = NEW_ARRAY(c->an, char, 2 * strlen(pattern) + 1), *out = escaped;

    if (e->op == OP_NULL)
        return expr_null(c->an, TYPE_BOOLEAN);
    for (const char *at = pattern; *at; at++) {
        if (*at == '\\' && at[1] != '%' && at[1] != '_')
            analysis_fail(c->an, FAULT_FUNCTION,
                          "the engines read a backslash in LIKE differently");
        if (*at == '\\' || *at == '!')
            *out++ = '!';
        at += *at == '\\';
        *out++ = *at;
    }
    struct expr node = {.op = OP_LIKE, .type = TYPE_BOOLEAN, .text = escaped};
    node.args = expr_pair(c->an, e, NULL);
    return expr_make(c->an, node);
}

/* detail is the place of the text that is looked for. */
static const struct expr *make_position(const struct call *c)
{
    const char *needle = text_constant(c->an, c->args.at[c->function->detail]);
    const struct expr *e = text_operand(c->an, c->args.at[1 - c->function->detail]);

    if (!*needle)
        analysis_fail(c->an, FAULT_FUNCTION, "the engines could find an empty string elsewhere");
    if (e->op == OP_NULL)
        return expr_null(c->an, TYPE_INT);
    if (e->op != OP_CONSTANT)
        return expr_op(c->an, OP_POSITION, TYPE_INT, expr_string(c->an, needle), e);
    const char *found = strstr(e->text, needle);
    return expr_integer(c->an, found ? g_utf8_pointer_to_offset(e->text, found) + 1 : 0);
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
    {"||", 2, 2, PORTABLE, .variadic = text_concat},
    {"concat", 1, MANY, PORTABLE, .variadic = text_concat},
    {"substring", 2, 3, PORTABLE, .make = make_substring},
    {"substr", 2, 3, PORTABLE, .make = make_substring},
    {"left", 2, 2, PORTABLE, .make = make_left},
    {"char_length", 1, 1, PORTABLE, .make = make_text, .detail = OP_CHAR_LENGTH},
    {"character_length", 1, 1, PORTABLE, .make = make_text, .detail = OP_CHAR_LENGTH},
    {"replace", 3, 3, PORTABLE, .make = make_text, .detail = OP_REPLACE},
    {"trim", 1, 1, PORTABLE, .make = make_text, .detail = OP_TRIM},
    {"ltrim", 1, 1, PORTABLE, .make = make_text, .detail = OP_LTRIM},
    {"rtrim", 1, 1, PORTABLE, .make = make_text, .detail = OP_RTRIM},
    {"right", 2, 2, PORTABLE, .make = make_right},
    {"concat_ws", 2, 64, 0, .make = make_concat_ws},
    {"lpad", 3, 3, 0, .make = make_lpad},
    {"like", 2, 2, PORTABLE, .make = make_like},
    {"locate", 2, 2, 0, .make = make_position, .detail = 0},
    {"instr", 2, 2, 0, .make = make_position, .detail = 1},
    {"length", 1, 1, 0, .make = make_length},
    {"lower", 1, 1, 0, .make = make_case_change, .detail = false},
    {"lcase", 1, 1, 0, .make = make_case_change, .detail = false},
    {"upper", 1, 1, 0, .make = make_case_change, .detail = true},
    {"ucase", 1, 1, 0, .make = make_case_change, .detail = true},
    {0},
};

#include "policy/planner/bind/text.h"

#include "policy/planner/bind/date_format.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/number.h"

#include <assert.h>
#include <glib.h>
#include <string.h>

const struct expr *text_operand(struct analysis *an, const struct expr *e)
{
    e = logic_value(an, e);
    if (e->op == OP_NULL)
        return expr_null(an, TYPE_STRING);
    if (expr_is(e, SQL_TYPE_STRING))
        return e;
    if (expr_is(e, SQL_TYPE_DATE))
        return date_format(an, e, "%Y-%m-%d");
    if (!expr_is(e, SQL_TYPE_INTEGER))
        analysis_fail(an, FAULT_TYPE, "a %s is used as text; the engines spell it differently",
                      sql_type_name(e->type.id));
    if (e->op == OP_CONSTANT)
        return expr_string(an, number_text(an, e));
    return expr_op(an, OP_CAST, TYPE_STRING, e, NULL);
}

const char *text_constant(struct analysis *an, const struct expr *e)
{
    if (e->op != OP_CONSTANT || !expr_is(e, SQL_TYPE_STRING))
        analysis_fail(an, FAULT_FUNCTION, "a pattern, format or unit is not a constant string");
    return e->text;
}

const struct expr *text_concat(struct analysis *an, expr_list parts)
{
    expr_list args = {0};

    for (size_t i = 0; i < parts.count; i++) {
        const struct expr *part = text_operand(an, parts.at[i]);
        const struct expr **last = args.count ? &args.at[args.count - 1] : NULL;
        if (part->op == OP_NULL)
            return part;
        if (last && (*last)->op == OP_CONSTANT && part->op == OP_CONSTANT)
            *last = expr_string(an, analysis_printf(an, "%s%s", (*last)->text, part->text));
        else
            LIST_ADD(an, args, part);
    }
    if (args.count == 1)
        return args.at[0];
    return expr_call(an, OP_CONCAT, TYPE_STRING, args);
}

const struct expr *text_substring(struct analysis *an, const struct expr *e, int64_t start,
                                  int64_t length)
{
    e = text_operand(an, e);
    /* The engines disagree on position 0, and on positions before the start of the string. */
    if (start < 1 || length < 1)
        analysis_fail(an, FAULT_FUNCTION, "a substring's position and length must be positive");
    length = MIN(length, INT32_MAX - start);
    if (e->op == OP_NULL)
        return e;
    if (e->op == OP_CONSTANT) {
        glong count = g_utf8_strlen(e->text, -1);
        const char *from = g_utf8_offset_to_pointer(e->text, MIN(start - 1, count));
        const char *to = g_utf8_offset_to_pointer(e->text, MIN(start - 1 + length, count));
        return expr_string(an, analysis_copy(an, from, (size_t)(to - from)));
    }
    expr_list args = expr_pair(an, e, expr_integer(an, start));
    LIST_ADD(an, args, expr_integer(an, length));
    return expr_call(an, OP_SUBSTRING, TYPE_STRING, args);
}

const struct expr *text_right(struct analysis *an, const struct expr *e, int64_t length)
{
    e = text_operand(an, e);
    if (length < 1 || e->op == OP_NULL)
        return text_substring(an, e, 1, length);
    if (e->op == OP_CONSTANT)
        return text_substring(an, e, MAX(g_utf8_strlen(e->text, -1) - length, 0) + 1, length);
    return expr_op(an, OP_RIGHT, TYPE_STRING, e, expr_integer(an, length));
}

const struct expr *text_pad(struct analysis *an, const struct expr *e, int length, const char *pad)
{
    const char *padding = "";

    e = text_operand(an, e);
    for (int i = 0; i < length; i++)
        padding = analysis_printf(an, "%s%s", padding, pad);
    /* Longer text loses its end, not its start. */
    if (!number_text_fits(an, e, length))
        e = text_substring(an, e, 1, length);
    return text_right(an, text_concat(an, expr_pair(an, expr_string(an, padding), e)), length);
}

bool text_has_plain_case(const char *text)
{
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        if (c > 0x7f && (g_unichar_islower(c) || g_unichar_isupper(c) || g_unichar_istitle(c) ||
                         g_unichar_ismark(c) || g_unichar_type(c) == G_UNICODE_LETTER_NUMBER ||
                         (c >= 0x24b6 && c <= 0x24e9))) /* circled letters */
            return false;
    }
    return true;
}

const struct expr *text_change_case(struct analysis *an, const struct expr *e, const char *letters,
                                    bool upper)
{
    e = text_operand(an, e);
    analysis_spend(an, strlen(letters));
    for (const char *small = G_CSET_a_2_z; *small; small++) {
        char capital = g_ascii_toupper(*small);
        if (!strchr(letters, *small) && !strchr(letters, capital))
            continue;
        expr_list args =
            expr_pair(an, e, expr_string(an, analysis_copy(an, upper ? small : &capital, 1)));
        LIST_ADD(an, args, expr_string(an, analysis_copy(an, upper ? &capital : small, 1)));
        e = text_call(an, OP_REPLACE, args);
    }
    return e;
}

static const struct expr *replace_constant(struct analysis *an, const char *text, const char *from,
                                           const char *to)
{
    size_t count = 0, len = strlen(from);

    for (const char *at = text; len && (at = strstr(at, from)); at += len)
        count++;

    char *result = NEW_ARRAY(an, char, strlen(text) + count * strlen(to) + 1), *out = result;
    for (const char *at; len && (at = strstr(text, from)); text = at + len)
        out = stpcpy(mempcpy(out, text, (size_t)(at - text)), to);
    memcpy(out, text, strlen(text) + 1);
    return expr_string(an, result);
}

/* Calcite would compute these by other rules than Spark. */
static const struct expr *fold(struct analysis *an, enum op op, expr_list args)
{
    const char *start = args.at[0]->text, *end = start + strlen(start);

    if (op == OP_CHAR_LENGTH)
        return expr_integer(an, g_utf8_strlen(start, -1));
    if (op == OP_REPLACE)
        return replace_constant(an, start, text_constant(an, args.at[1]),
                                text_constant(an, args.at[2]));
    while (op != OP_RTRIM && *start == ' ')
        start++;
    while (op != OP_LTRIM && end > start && end[-1] == ' ')
        end--;
    return expr_string(an, analysis_copy(an, start, (size_t)(end - start)));
}

const struct expr *text_call(struct analysis *an, enum op op, expr_list args)
{
    struct expr node = {.op = op, .type = op == OP_CHAR_LENGTH ? TYPE_INT : TYPE_STRING};

    assert(args.count);
    for (size_t i = 0; i < args.count; i++) {
        LIST_ADD(an, node.args, text_operand(an, args.at[i]));
        if (node.args.at[i]->op == OP_NULL)
            return expr_null(an, node.type);
    }
    return node.args.at[0]->op == OP_CONSTANT ? fold(an, op, node.args) : expr_make(an, node);
}

/* Functions that have an equal Kylin form only where their result is matched against constants:
 * LOWER(name) LIKE '%air%' needs the case of three ASCII letters changed, and LENGTH(name) > 0 may
 * as well count characters. */
#include "policy/planner/bind/binder.h"

#include "policy/planner/bind/text.h"

#include <glib.h>
#include <string.h>

static const char *const lowering[] = {"lower", "lcase", NULL};
static const char *const raising[] = {"upper", "ucase", NULL};
static const char *const measuring[] = {"length", NULL};
static const char *const matching[] = {"=",    "<>",     "<=>",   "case =", "in",
                                       "like", "locate", "instr", NULL};
static const char *const comparing[] = {"=", "<>", "<", "<=", ">", ">=", NULL};

static bool calls(const struct syntax *node, const char *const *names)
{
    return node->kind == SYNTAX_CALL && !node->window && !node->distinct &&
           g_strv_contains(names, node->text);
}

static bool is_name(const struct syntax *node)
{
    return node->kind == SYNTAX_NAME;
}

static bool applies_to_column(const struct syntax *node, const char *const *names)
{
    return calls(node, names) && node->args.count == 1 && syntax_any(node, is_name);
}

/* NULL unless all the constants are text with no other letters than those of ASCII. */
static const char *letters_in(struct analysis *an, expr_list constants)
{
    char *letters = NEW_ARRAY(an, char, sizeof G_CSET_a_2_z);

    for (size_t i = 0; i < constants.count; i++) {
        const struct expr *e = constants.at[i];
        if (!e || e->op == OP_NULL)
            continue;
        if (e->op != OP_CONSTANT || !expr_is(e, SQL_TYPE_STRING) || !text_has_plain_case(e->text))
            return NULL;
        for (const char *at = e->text; *at; at++)
            if (g_ascii_isalpha(*at) && !strchr(letters, g_ascii_tolower(*at)))
                letters[strlen(letters)] = g_ascii_tolower(*at);
    }
    return letters;
}

/* others has the remaining arguments, and NULL in the place of this one. */
static const struct expr *bind_subject(const struct scope *scope, const struct syntax *subject,
                                       expr_list others)
{
    struct analysis *an = scope->select->binder->an;
    const struct expr *other = others.at[0] ? others.at[0] : others.at[1];
    bool length = calls(subject, measuring);
    const char *letters = length ? NULL : letters_in(an, others);

    if (length ? !other || !expr_is_integer(other, 0) : !letters)
        return bind_expression(scope, subject);
    const struct expr *text = bind_expression(scope, subject->args.at[0]);
    return length ? text_call(an, OP_CHAR_LENGTH, expr_pair(an, text, NULL))
                  : text_change_case(an, text, letters, calls(subject, raising));
}

static bool is_subject(const struct syntax *call, size_t at)
{
    const struct syntax *arg = call->args.at[at];

    if (applies_to_column(arg, measuring))
        return calls(call, comparing);
    return (applies_to_column(arg, lowering) || applies_to_column(arg, raising)) &&
           calls(call, matching) && (at == 0 || strcmp(call->text, "in") != 0);
}

expr_list bind_arguments(const struct scope *scope, const struct syntax *call)
{
    const struct binder *b = scope->select->binder;
    size_t subject = SIZE_MAX;
    expr_list args = {0};

    if (call->args.count >= 2 && !b->context->functions.portable)
        subject = is_subject(call, 0) ? 0 : is_subject(call, 1) ? 1 : SIZE_MAX;
    for (size_t i = 0; i < call->args.count; i++)
        LIST_ADD(b->an, args, i == subject ? NULL : bind_expression(scope, call->args.at[i]));
    if (subject < args.count)
        args.at[subject] = bind_subject(scope, call->args.at[subject], args);
    return args;
}

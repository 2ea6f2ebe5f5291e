#include "policy/planner/bind/lower_call.h"

#include "policy/planner/bind/aggregate.h"
#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/text.h"

#include <glib.h>
#include <string.h>

static const struct expr *lower_number(struct analysis *an, const struct bind_context *context,
                                       const char *text)
{
    const struct expr *number = number_parse(an, text);

    /* With an exponent, it is a decimal to StarRocks and a double to MySQL. */
    if (!number || (context->functions.portable && strpbrk(text, "eE")))
        analysis_fail(an, FAULT_TYPE, "the engines could read the number %.64s differently", text);
    return number;
}

static const struct expr *lower_parameter(struct analysis *an, const struct bind_context *context,
                                          size_t position)
{
    if (position >= context->parameter_count)
        analysis_fail(an, FAULT_SYNTAX, "a ? has no value");

    const struct sql_parameter *parameter = &context->parameters[position];
    if (parameter->type == SQL_TYPE_NULL)
        return expr_null(an, TYPE_NULL);
    if (parameter->type == SQL_TYPE_OTHER ||
        !g_utf8_validate_len(parameter->text, parameter->len, NULL))
        analysis_fail(an, FAULT_TYPE, "parameter %zu is not a number, a date or text",
                      position + 1);

    const char *text = analysis_copy(an, parameter->text, parameter->len);
    switch (parameter->type) {
    case SQL_TYPE_STRING:
        return expr_string(an, text);
    case SQL_TYPE_DATE:
        return date_day(an, expr_string(an, text));
    case SQL_TYPE_DATETIME:
        return date_widen(an, expr_string(an, text));
    case SQL_TYPE_DOUBLE:
        return expr_double(an, g_ascii_strtod(text, NULL));
    case SQL_TYPE_FLOAT:
        analysis_fail(an, FAULT_TYPE, "parameter %zu is a FLOAT; bind a DOUBLE", position + 1);
    default:
        if (parameter->type == SQL_TYPE_DECIMAL && !strpbrk(text, ".eE"))
            text = analysis_printf(an, "%s.", text);
        return lower_number(an, context, text);
    }
}

const struct expr *lower_literal(struct analysis *an, const struct bind_context *context,
                                 const struct node *literal)
{
    switch (literal->literal) {
    case SYNTAX_BOOLEAN:
        return expr_boolean(an, literal->text[0] == '1');
    case SYNTAX_NUMBER:
        return lower_number(an, context, literal->text);
    case SYNTAX_STRING:
        return expr_string(an, literal->text);
    case SYNTAX_PARAMETER:
        return lower_parameter(an, context, literal->column);
    default:
        return expr_null(an, TYPE_NULL);
    }
}

static const struct expr *lower_window(const struct operands *o, const struct node *call)
{
    const struct syntax_window *window = call->window;
    size_t first_order = call->args.count - window->order.count;
    expr_list args = {0}, keys = {0};

    for (size_t i = 0; i < call->args.count; i++) {
        const struct syntax_order *order =
            i < first_order ? NULL : &window->order.at[i - first_order];
        expr_list *list = i < first_order - window->partition.count ? &args : &keys;
        if (order &&
            (order->nulls == NULLS_DEFAULT ? o->context->nulls_sort_high
                                           : (order->nulls == NULLS_FIRST) == order->descending))
            analysis_fail(o->an, FAULT_SYNTAX, "Kylin always sorts NULLs low in a window");
        LIST_ADD(o->an, *list, o->lower(o, call->args.at[i]));
    }
    if (call->distinct || o->context->functions.portable)
        analysis_fail(o->an, FAULT_FUNCTION, "this window function has no equal Kylin form");
    return aggregate_window(o->an, call->text, args, keys, window);
}

static bool is_interval(const struct node *node)
{
    return node_is(node, "interval") && node->args.count == 2;
}

/* `date + INTERVAL amount unit` and the functions that take an INTERVAL. NULL for any other. */
static const struct expr *lower_interval(const struct operands *o, const struct node *call)
{
    if (call->args.count != 2)
        return NULL;

    bool first = node_is(call, "+") && is_interval(call->args.at[0]);
    const struct node *interval = call->args.at[!first];
    int sign = is_interval(interval) ? function_interval_sign(call->text) : 0;
    enum unit unit;

    if (!sign)
        return NULL;
    struct node *amount = interval->args.at[0], *unit_name = interval->args.at[1];
    if (o->context->functions.portable || unit_name->literal != SYNTAX_STRING ||
        !date_unit_named(unit_name->text, &unit))
        analysis_fail(o->an, FAULT_FUNCTION, "this INTERVAL has no equal Kylin form");

    const struct expr *count = amount->literal == SYNTAX_STRING
                                   ? lower_number(o->an, o->context, amount->text)
                                   : o->lower(o, amount);
    count = number_times(o->an, number_whole(o->an, count), sign);
    return date_add(o->an, unit, o->lower(o, call->args.at[first]), count);
}

/* Some functions have an equal Kylin form only where their result is matched against constants:
 * LOWER(name) LIKE '%air%' needs the case of three ASCII letters changed, and LENGTH(name) > 0 may
 * as well count characters. Such a call is the subject of the match. */
static const char *const lowering[] = {"lower", "lcase", NULL};
static const char *const raising[] = {"upper", "ucase", NULL};
static const char *const measuring[] = {"length", NULL};
static const char *const matching[] = {"=",    "<>",     "<=>",   "case =", "in",
                                       "like", "locate", "instr", NULL};
static const char *const comparing[] = {"=", "<>", "<", "<=", ">", ">=", NULL};

static bool is_subject(const struct node *call, size_t at)
{
    const struct node *arg = call->args.at[at];

    if (arg->args.count != 1 || !(arg->has & HAS_NAME))
        return false;
    if (node_is_one_of(arg, measuring))
        return node_is_one_of(call, comparing);
    return (node_is_one_of(arg, lowering) || node_is_one_of(arg, raising)) &&
           node_is_one_of(call, matching) && (at == 0 || strcmp(call->text, "in") != 0);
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
static const struct expr *lower_subject(const struct operands *o, struct node *subject,
                                        expr_list others)
{
    const struct expr *other = others.at[0] ? others.at[0] : others.at[1];
    bool length = node_is_one_of(subject, measuring);
    const char *letters = length ? NULL : letters_in(o->an, others);

    if (length ? !other || !expr_is_integer(other, 0) : !letters)
        return o->lower(o, subject);
    if (!length && o->context->session->letter_case == SESSION_CASE_UNICODE)
        analysis_fail(o->an, FAULT_FUNCTION,
                      "with lower_upper_support_utf8, %s turns other letters into ASCII ones too",
                      subject->text);

    const struct expr *text = o->lower(o, subject->args.at[0]);
    return length ? text_call(o->an, OP_CHAR_LENGTH, expr_pair(o->an, text, NULL))
                  : text_change_case(o->an, text, letters, node_is_one_of(subject, raising));
}

static expr_list lower_arguments(const struct operands *o, const struct node *call)
{
    size_t subject = SIZE_MAX;
    expr_list args = {0};

    if (call->args.count >= 2 && !o->context->functions.portable)
        subject = is_subject(call, 0) ? 0 : is_subject(call, 1) ? 1 : SIZE_MAX;
    for (size_t i = 0; i < call->args.count; i++)
        LIST_ADD(o->an, args, i == subject ? NULL : o->lower(o, call->args.at[i]));
    if (subject < args.count)
        args.at[subject] = lower_subject(o, call->args.at[subject], args);
    return args;
}

/* MySQL compares any other text than a column's by the connection's collation, which by default
 * ignores case and trailing spaces. */
static void refuse_collated(struct analysis *an, const struct expr *result, expr_list args)
{
    bool text = expr_is(result, SQL_TYPE_STRING), column = false;

    for (size_t i = 0; i < args.count; i++) {
        text |= expr_is(args.at[i], SQL_TYPE_STRING) && expr_is(result, SQL_TYPE_BOOLEAN);
        column |= args.at[i]->op == OP_COLUMN || op_is_aggregate(args.at[i]->op);
    }
    if (text && !op_is_aggregate(result->op) && (!column || expr_is(result, SQL_TYPE_STRING)))
        analysis_fail(an, FAULT_FUNCTION, "computed text is translated for StarRocks only");
}

const struct expr *lower_call(const struct operands *o, const struct node *call)
{
    const struct expr *result = call->window ? lower_window(o, call) : lower_interval(o, call);

    if (result)
        return result;
    expr_list args = lower_arguments(o, call);
    result = function_call(o->an, &o->context->functions, call->text, args, call->distinct);
    if (o->context->session->starrocks)
        return result;
    refuse_collated(o->an, result, args);
    if (!op_is_aggregate(result->op) && bounds_may_wrap(o->an, result))
        analysis_fail(o->an, FAULT_TYPE,
                      "the result could overflow a BIGINT, which is an error in MySQL");
    return result;
}

static const struct expr *value_of_operand(const struct operands *o, struct node *node)
{
    if (!node_value(o->an, o->context, node))
        analysis_fail(o->an, FAULT_FUNCTION, "an argument is opaque");
    return node->value;
}

static void find_value(void *arg)
{
    const struct operands *o = arg;
    struct node *node = o->arg;
    struct from *from = node->from;

    if (node->kind == NODE_LITERAL)
        node->value = lower_literal(o->an, o->context, node);
    if (node->kind == NODE_CALL)
        node->value = lower_call(o, node);
    if (node->kind != NODE_COLUMN || !from->table)
        return;
    if (!from->relation) {
        struct relation *relation = NEW(o->an, struct relation);
        *relation = (struct relation){.table = from->table, .left = from->optional};
        from->relation = relation;
    }
    node->value = relation_column(o->an, from->relation, node->column);
}

const struct expr *node_value(struct analysis *an, const struct bind_context *context,
                              struct node *node)
{
    if (!node->value && !node->opaque) {
        analysis_try(an, find_value, &(struct operands){an, context, value_of_operand, node});
        analysis_spend(an, 1);
        node->opaque = !node->value;
    }
    return node->value;
}

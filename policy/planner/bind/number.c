#include "policy/planner/bind/number.h"

#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/logic.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

int128 power_of_ten(int exponent)
{
    int128 power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

static _Noreturn void too_many_digits(struct analysis *an)
{
    analysis_fail(an, FAULT_TYPE, "a decimal needs more digits than both engines keep");
}

static const struct expr *decimal_constant(struct analysis *an, int128 digits, int scale)
{
    int precision = 1;

    for (int128 rest = digits / 10; rest; rest /= 10)
        precision++;
    if (MAX(precision, scale) > DECIMAL_MAX_DIGITS)
        too_many_digits(an);
    return expr_exact(an, TYPE_DECIMAL(MAX(precision, scale), scale), digits);
}

static int128 times(struct analysis *an, int128 a, int128 b)
{
    int128 limit = power_of_ten(DECIMAL_MAX_DIGITS - 1);
    if (b && (a < 0 ? -a : a) > limit / (b < 0 ? -b : b))
        too_many_digits(an);
    return a * b;
}

/* Half away from zero. */
static int128 rounded_quotient(int128 a, int128 b)
{
    int128 rest = a % b < 0 ? -(a % b) : a % b, size = b < 0 ? -b : b;
    return a / b + (rest >= size - rest ? ((a < 0) != (b < 0) ? -1 : 1) : 0);
}

static int128 at_scale(struct analysis *an, const struct expr *constant, int scale)
{
    int change = scale - constant->type.scale;
    return change >= 0 ? times(an, constant->number, power_of_ten(change))
                       : rounded_quotient(constant->number, power_of_ten(-change));
}

const struct expr *number_parse(struct analysis *an, const char *text)
{
    const char *at = text + (*text == '-');
    int128 digits = 0;
    int scale = 0;
    bool point = false, any = false;

    for (; g_ascii_isdigit(*at) || (*at == '.' && !point); at++) {
        if (*at == '.') {
            point = true;
            continue;
        }
        digits = times(an, digits, 10) + (*at - '0');
        scale += point;
        any = true;
    }
    digits = *text == '-' ? -digits : digits;
    gint64 exponent = 0;
    if (!any || (*at && (g_ascii_tolower(*at) != 'e' ||
                         !g_ascii_string_to_signed(at + 1, 10, -30, 30, &exponent, NULL))))
        return NULL;
    if (!point && !*at)
        return expr_integer(an, digits);
    scale -= (int)exponent;
    return decimal_constant(an, times(an, digits, power_of_ten(-scale)), MAX(scale, 0));
}

const char *number_text(struct analysis *an, const struct expr *constant)
{
    char text[DECIMAL_MAX_DIGITS + 8], *end = text + sizeof text, *at = end;
    int128 rest = constant->number < 0 ? -constant->number : constant->number;

    for (int place = 0; rest || place <= constant->type.scale; place++, rest /= 10) {
        if (place && place == constant->type.scale)
            *--at = '.';
        *--at = (char)('0' + (int)(rest % 10));
    }
    if (constant->number < 0)
        *--at = '-';
    return analysis_copy(an, at, (size_t)(end - at));
}

bool number_text_fits(struct analysis *an, const struct expr *text, int digits)
{
    return text->op == OP_CAST && expr_is(expr_arg(text, 0), SQL_TYPE_INTEGER) && digits <= 18 &&
           bounds_within(bounds_of(an, expr_arg(text, 0)), 0, power_of_ten(digits) - 1);
}

const struct expr *number_operand(struct analysis *an, const struct expr *e)
{
    e = logic_value(an, e);
    if (expr_is(e, SQL_TYPE_NULL))
        return expr_null(an, TYPE_BIGINT);
    if (!sql_type_is_number(e->type))
        analysis_fail(an, FAULT_TYPE,
                      "a %s is used as a number; the engines convert it differently",
                      sql_type_name(e->type.id));
    return e;
}

const struct expr *number_whole(struct analysis *an, const struct expr *e)
{
    e = number_operand(an, e);
    if (!expr_is(e, SQL_TYPE_INTEGER))
        analysis_fail(an, FAULT_TYPE,
                      "a %s is used as a whole number; the engines round differently",
                      sql_type_name(e->type.id));
    return e;
}

bool number_is_floating(struct sql_type type)
{
    return type.id == SQL_TYPE_DOUBLE || type.id == SQL_TYPE_FLOAT;
}

/* Digits before the point, as Spark counts them. */
static int whole_digits(struct sql_type type)
{
    if (type.id == SQL_TYPE_INTEGER)
        return type.precision > 4 ? 20 : 10;
    return type.precision - type.scale;
}

static struct sql_type decimal_type(struct analysis *an, int whole, int scale)
{
    if (whole + scale > DECIMAL_MAX_DIGITS && scale > DECIMAL_SAFE_SCALE)
        too_many_digits(an);
    return TYPE_DECIMAL(MIN(whole + scale, DECIMAL_MAX_DIGITS), scale);
}

struct sql_type number_common_type(struct sql_type a, struct sql_type b)
{
    if (number_is_floating(a) || number_is_floating(b))
        return a.id == b.id ? a : TYPE_DOUBLE;
    if (a.id == SQL_TYPE_INTEGER && b.id == SQL_TYPE_INTEGER)
        return a.precision > b.precision ? a : b;
    int whole = MAX(whole_digits(a), whole_digits(b)), scale = MAX(a.scale, b.scale);
    return whole + scale > DECIMAL_MAX_DIGITS ? TYPE_DOUBLE : TYPE_DECIMAL(whole + scale, scale);
}

int number_compare(struct analysis *an, const struct expr *a, const struct expr *b)
{
    if (expr_is(a, SQL_TYPE_DOUBLE))
        return (a->real > b->real) - (a->real < b->real);
    int scale = MAX(a->type.scale, b->type.scale);
    int128 x = at_scale(an, a, scale), y = at_scale(an, b, scale);
    return (x > y) - (x < y);
}

/* A double that is the quotient of an integer and a whole constant, both from `least` up, with its
 * fraction cut off. They are small, so that rounding cannot carry it to the next whole number. NULL
 * for anything else. */
static const struct expr *as_whole_quotient(struct analysis *an, const struct expr *e,
                                            int64_t least)
{
    if (e->op != OP_DIVIDE || !expr_is(e, SQL_TYPE_DOUBLE))
        return NULL;

    const struct expr *a = expr_arg(e, 0), *b = expr_arg(e, 1);
    if (a->op != OP_CAST || !expr_is(expr_arg(a, 0), SQL_TYPE_INTEGER) ||
        !bounds_within(bounds_of(an, expr_arg(a, 0)), least, INT32_MAX) || b->op != OP_CONSTANT ||
        b->real < (double)least || b->real > INT32_MAX || b->real != floor(b->real))
        return NULL;
    return number_binary(an, OP_DIV, expr_arg(a, 0), expr_integer(an, (int64_t)b->real));
}

static const struct expr *cast_to_integer(struct analysis *an, const struct expr *e,
                                          struct sql_type to)
{
    /* StarRocks cuts the fraction off a double, so a quotient of small integers becomes DIV. */
    if (e->op == OP_CONSTANT && expr_is(e, SQL_TYPE_DOUBLE) && fabs(e->real) < 1e15 &&
        e->real == floor(e->real))
        e = expr_integer(an, (int64_t)e->real);
    const struct expr *quotient = as_whole_quotient(an, e, INT32_MIN);
    e = quotient ? quotient : e;
    struct bounds room = bounds_of_type(to);
    if (!bounds_within(bounds_of(an, number_whole(an, e)), room.low, room.high))
        analysis_fail(an, FAULT_TYPE, "a cast to a narrower integer could overflow");
    return e;
}

const struct expr *number_cast(struct analysis *an, const struct expr *e, struct sql_type to)
{
    e = number_operand(an, e);
    if (e->op == OP_NULL)
        return expr_null(an, to);
    if (to.id == SQL_TYPE_INTEGER)
        return cast_to_integer(an, e, to);
    if (e->type.id == to.id && e->type.scale == to.scale && e->type.precision <= to.precision)
        return e;
    if (to.id == SQL_TYPE_FLOAT || (to.id == SQL_TYPE_DECIMAL && number_is_floating(e->type)))
        analysis_fail(an, FAULT_TYPE, "the engines round a %s to a %s differently",
                      sql_type_name(e->type.id), sql_type_name(to.id));
    if (e->op != OP_CONSTANT)
        return expr_op(an, OP_CAST, to, e, NULL);
    if (to.id == SQL_TYPE_DOUBLE)
        return expr_double(an, g_ascii_strtod(number_text(an, e), NULL));
    const struct expr *result = decimal_constant(an, at_scale(an, e, to.scale), to.scale);
    if (result->type.precision > to.precision)
        too_many_digits(an);
    return result;
}

static struct sql_type result_type(struct analysis *an, enum op op, struct sql_type a,
                                   struct sql_type b)
{
    if (number_is_floating(a) || number_is_floating(b))
        return TYPE_DOUBLE;
    if (a.id == SQL_TYPE_INTEGER && b.id == SQL_TYPE_INTEGER)
        return op == OP_DIVIDE ? TYPE_DOUBLE : TYPE_BIGINT;
    if (op == OP_MULTIPLY)
        return decimal_type(an, whole_digits(a) + whole_digits(b) + 1, a.scale + b.scale);
    if (op != OP_DIVIDE)
        return decimal_type(an, MAX(whole_digits(a), whole_digits(b)) + 1, MAX(a.scale, b.scale));
    if (a.scale > DECIMAL_SAFE_SCALE)
        too_many_digits(an);
    return TYPE_DECIMAL(DECIMAL_MAX_DIGITS, a.scale + 6);
}

static const struct expr *fold_doubles(struct analysis *an, enum op op, double a, double b)
{
    return expr_double(an, op == OP_ADD        ? a + b
                           : op == OP_SUBTRACT ? a - b
                           : op == OP_MULTIPLY ? a * b
                                               : a / b);
}

static const struct expr *fold_exact(struct analysis *an, enum op op, struct sql_type type,
                                     const struct expr *a, const struct expr *b)
{
    int128 value;

    if (op == OP_ADD || op == OP_SUBTRACT)
        value = at_scale(an, a, type.scale) + at_scale(an, b, type.scale) * (op == OP_ADD ? 1 : -1);
    else if (op == OP_MULTIPLY)
        value = times(an, a->number, b->number);
    else if (!b->number)
        return expr_null(an, type);
    else if (op == OP_DIVIDE && b->type.scale + type.scale <= DECIMAL_MAX_DIGITS)
        value = rounded_quotient(at_scale(an, a, type.scale + b->type.scale), b->number);
    else if (op == OP_DIVIDE)
        too_many_digits(an);
    else
        value = op == OP_DIV ? a->number / b->number : a->number % b->number;
    return type.id == SQL_TYPE_INTEGER ? expr_integer(an, value)
                                       : decimal_constant(an, value, type.scale);
}

static bool is_short_divisor(struct analysis *an, const struct expr *e)
{
    int128 most = power_of_ten(DIVISOR_MAX_DIGITS) - 1;

    return expr_is(e, SQL_TYPE_INTEGER) ? bounds_within(bounds_of(an, e), -most, most)
                                        : e->type.precision <= DIVISOR_MAX_DIGITS;
}

const struct expr *number_binary(struct analysis *an, enum op op, const struct expr *a,
                                 const struct expr *b)
{
    bool whole = op == OP_DIV || op == OP_MOD;

    a = whole ? number_whole(an, a) : number_operand(an, a);
    b = whole ? number_whole(an, b) : number_operand(an, b);
    struct sql_type type = result_type(an, op, a->type, b->type);
    if (type.id == SQL_TYPE_DOUBLE) {
        a = number_cast(an, a, type);
        b = number_cast(an, b, type);
    }
    bool by_zero = op >= OP_DIVIDE && b->op == OP_CONSTANT && !b->number && b->real == 0;
    if (by_zero && type.id == SQL_TYPE_DOUBLE && a->op != OP_CONSTANT && a->op != OP_NULL)
        analysis_fail(an, FAULT_FUNCTION, "StarRocks may multiply the 0 out of a quotient");
    if (a->op == OP_NULL || b->op == OP_NULL || by_zero)
        return expr_null(an, type);
    if (op == OP_DIVIDE && type.id == SQL_TYPE_DECIMAL &&
        (a->op != OP_CONSTANT || b->op != OP_CONSTANT) && !is_short_divisor(an, b))
        analysis_fail(an, FAULT_TYPE,
                      "Kylin would round twice in dividing a decimal by more than %d digits",
                      DIVISOR_MAX_DIGITS);
    if (a->op != OP_CONSTANT || b->op != OP_CONSTANT)
        return expr_op(an, op, type, a, b);
    return type.id == SQL_TYPE_DOUBLE ? fold_doubles(an, op, a->real, b->real)
                                      : fold_exact(an, op, type, a, b);
}

const struct expr *number_plus(struct analysis *an, const struct expr *e, int64_t amount)
{
    if (!amount)
        return e;
    return number_binary(an, amount < 0 ? OP_SUBTRACT : OP_ADD, e, expr_integer(an, llabs(amount)));
}

const struct expr *number_times(struct analysis *an, const struct expr *e, int64_t factor)
{
    return factor == 1 ? e : number_binary(an, OP_MULTIPLY, e, expr_integer(an, factor));
}

const struct expr *number_abs(struct analysis *an, const struct expr *e)
{
    e = number_operand(an, e);
    if (e->op == OP_NULL || e->op == OP_CONSTANT) {
        struct expr node = *number_times(an, e, e->number < 0 || e->real < 0 ? -1 : 1);
        node.wide = expr_is(e, SQL_TYPE_INTEGER);
        return expr_make(an, node);
    }
    if (expr_is(e, SQL_TYPE_INTEGER) && bounds_of(an, e).low == INT64_MIN)
        analysis_fail(an, FAULT_TYPE, "Kylin has no type for ABS of the least BIGINT");
    return expr_op(an, OP_ABS, expr_is(e, SQL_TYPE_INTEGER) ? TYPE_BIGINT : e->type, e, NULL);
}

const struct expr *number_to_whole(struct analysis *an, enum op floor_or_ceil, const struct expr *e)
{
    e = number_cast(an, e, TYPE_DOUBLE);
    if (e->op == OP_NULL)
        return expr_null(an, TYPE_BIGINT);
    if (e->op == OP_CONSTANT && fabs(e->real) < 1e18)
        return expr_integer(an, (int64_t)(floor_or_ceil == OP_FLOOR ? floor : ceil)(e->real));
    /* Bounds are known for DIV. */
    const struct expr *quotient = floor_or_ceil == OP_FLOOR ? as_whole_quotient(an, e, 0) : NULL;
    if (quotient)
        return quotient;
    if (bounds_size(an, e) > 9e18)
        analysis_fail(an, FAULT_TYPE,
                      "a number that is rounded to a BIGINT could lie beyond its ends, where the "
                      "engines differ");
    return expr_op(an, floor_or_ceil, TYPE_BIGINT, e, NULL);
}

const struct expr *number_round(struct analysis *an, const struct expr *e, int digits)
{
    e = number_operand(an, e);
    if (expr_is(e, SQL_TYPE_INTEGER))
        e = number_cast(an, e, TYPE_DECIMAL(whole_digits(e->type), 0));
    if (expr_is(e, SQL_TYPE_DECIMAL) && digits >= 0) {
        struct sql_type type = TYPE_DECIMAL(DECIMAL_MAX_DIGITS, MIN(digits, DECIMAL_MAX_DIGITS));
        /* The added zeros count: a quotient has six more decimals than its dividend. */
        if (digits > e->type.scale && whole_digits(e->type) + digits > DECIMAL_MAX_DIGITS)
            too_many_digits(an);
        if (e->op == OP_NULL || e->op == OP_CONSTANT)
            return number_cast(an, e, type);
        if (digits == e->type.scale && e->type.precision == type.precision)
            return e;
        return expr_op(an, digits < e->type.scale ? OP_ROUND : OP_CAST, type, e, NULL);
    }
    if (expr_is(e, SQL_TYPE_DECIMAL) || digits < 0 || digits > 15)
        analysis_fail(an, FAULT_FUNCTION, "ROUND to %d places has no equal Kylin form", digits);
    /* StarRocks scales a double, rounds it and scales it back; Spark's ROUND would round its
     * decimal text, which differs for values such as 1.005. */
    int64_t unit = (int64_t)power_of_ten(digits);
    const struct expr *scaled = number_times(an, number_cast(an, e, TYPE_DOUBLE), unit);
    if (scaled->op == OP_CONSTANT)
        scaled = expr_double(an, round(scaled->real));
    else if (scaled->op != OP_NULL)
        scaled = expr_op(an, OP_ROUND, TYPE_DOUBLE, scaled, NULL);
    return digits ? number_binary(an, OP_DIVIDE, scaled, expr_integer(an, unit)) : scaled;
}

static bool add_terms(const struct expr *e, int128 factor, struct linear *sum)
{
    const int128 most = INT32_MAX;

    if (factor > most || factor < -most)
        return false;
    if (e->op == OP_CONSTANT) {
        int128 constant = sum->constant + factor * e->number;
        sum->constant = (int64_t)constant;
        return constant <= most && constant >= -most;
    }
    if (e->op == OP_ADD || e->op == OP_SUBTRACT)
        return add_terms(expr_arg(e, 0), factor, sum) &&
               add_terms(expr_arg(e, 1), e->op == OP_ADD ? factor : -factor, sum);
    for (size_t i = 0; e->op == OP_MULTIPLY && i < 2; i++)
        if (expr_arg(e, i)->op == OP_CONSTANT)
            return add_terms(expr_arg(e, 1 - i), factor * expr_arg(e, i)->number, sum);
    if (sum->count == COUNT_OF(sum->terms))
        return false;
    sum->terms[sum->count++] = (struct linear_term){e, (int64_t)factor};
    return true;
}

bool number_linear(const struct expr *e, struct linear *sum)
{
    *sum = (struct linear){0};
    return expr_is(e, SQL_TYPE_INTEGER) && add_terms(e, 1, sum);
}

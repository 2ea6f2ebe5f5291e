/* Arithmetic and numeric conversions. */
#pragma once

#include "policy/planner/bind/expr.h"

enum {
    DECIMAL_MAX_DIGITS = 38,
    /* Past 38 digits Spark gives up decimals to keep whole digits, but never the first six. */
    DECIMAL_SAFE_SCALE = 6,
    /* The longest divisor for which Spark can be made to round a quotient to six decimals. */
    DIVISOR_MAX_DIGITS = 13,
};

/* `12` is an integer; `1.5` and `1e3` are decimals. NULL if text is not a number. */
const struct expr *number_parse(struct analysis *an, const char *text);

/* An integer or decimal constant, as SQL. */
const char *number_text(struct analysis *an, const struct expr *constant);

/* Whether text spells an integer that is never negative and has at most so many digits. */
bool number_text_fits(struct analysis *an, const struct expr *text, int digits);

/* e as a number: a condition counts as 0 or 1. Fails for other types. */
const struct expr *number_operand(struct analysis *an, const struct expr *e);
const struct expr *number_whole(struct analysis *an, const struct expr *e); /* an integer only */

bool number_is_floating(struct sql_type type);

/* The narrowest type that holds every value of both; DOUBLE, as in StarRocks, if no decimal does.
 */
struct sql_type number_common_type(struct sql_type a, struct sql_type b);

/* Negative, zero or positive. Both are constants, and both exact or both doubles. */
int number_compare(struct analysis *an, const struct expr *a, const struct expr *b);

/* op is OP_ADD to OP_MOD. */
const struct expr *number_binary(struct analysis *an, enum op op, const struct expr *a,
                                 const struct expr *b);

/* e + amount and e * factor. */
const struct expr *number_plus(struct analysis *an, const struct expr *e, int64_t amount);
const struct expr *number_times(struct analysis *an, const struct expr *e, int64_t factor);

const struct expr *number_cast(struct analysis *an, const struct expr *e, struct sql_type to);
const struct expr *number_abs(struct analysis *an, const struct expr *e);
const struct expr *number_to_whole(struct analysis *an, enum op floor_or_ceil,
                                   const struct expr *e);
const struct expr *number_round(struct analysis *an, const struct expr *e, int digits);

/* An integer expression as a constant plus multiples of other expressions. */
struct linear {
    int64_t constant;
    struct linear_term {
        const struct expr *e;
        int64_t factor;
    } terms[4];
    size_t count;
};

/* False if e has more terms, or larger factors, than fit. */
bool number_linear(const struct expr *e, struct linear *sum);

int128 power_of_ten(int exponent);

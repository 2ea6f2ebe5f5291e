/* Strings. Both engines compare them byte for byte and count them in code points. */
#pragma once

#include "policy/planner/bind/expr.h"

/* e as a string: an integer or a date is spelled as StarRocks spells it. */
const struct expr *text_operand(struct analysis *an, const struct expr *e);

/* The value of an argument that has to be a constant string. */
const char *text_constant(struct analysis *an, const struct expr *e);

const struct expr *text_concat(struct analysis *an, expr_list parts);

/* start counts from 1. */
const struct expr *text_substring(struct analysis *an, const struct expr *e, int64_t start,
                                  int64_t length);

/* The last `length` characters. */
const struct expr *text_right(struct analysis *an, const struct expr *e, int64_t length);

/* LPAD with one character. */
const struct expr *text_pad(struct analysis *an, const struct expr *e, int length, const char *pad);

/* False if text has a character outside ASCII that a change of case could give or alter. */
bool text_has_plain_case(const char *text);

/* e with those ASCII letters that occur in `letters`, in either case, put into one case. */
const struct expr *text_change_case(struct analysis *an, const struct expr *e, const char *letters,
                                    bool upper);

/* op is OP_CHAR_LENGTH, OP_REPLACE, OP_TRIM, OP_LTRIM or OP_RTRIM. */
const struct expr *text_call(struct analysis *an, enum op op, expr_list args);

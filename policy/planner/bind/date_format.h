/* Dates to text. */
#pragma once

#include "policy/planner/bind/expr.h"

/* DATE_FORMAT. */
const struct expr *date_format(struct analysis *an, const struct expr *e, const char *format);

/* Whether the text that an OP_FORMAT pattern gives sorts as its dates do. */
bool date_format_sorts(const char *format);

/* The Java form of an OP_FORMAT pattern. */
const char *date_format_in_java(struct analysis *an, const char *format);

/* The reverse, for a model's partition format. NULL if it has no such form. */
const char *date_format_from_java(struct analysis *an, const char *java);

/* Text to dates. */
#pragma once

#include "policy/planner/bind/expr.h"

/* STR_TO_DATE, or with a NULL format a cast. Gives a DATE unless the format has a time of day.
 *
 * The text is a constant, or is put together from the parts of a date, which is how tools truncate
 * dates on MySQL. It is read symbolically, so that no text is parsed by Kylin. Fails for any other
 * text, and for a constant that is not a valid date. */
const struct expr *date_from_text(struct analysis *an, const struct expr *text, const char *format);

/* Likewise, but NULL instead of failing. */
const struct expr *date_try_text(struct analysis *an, const struct expr *text, const char *format);

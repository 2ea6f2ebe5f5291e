/* Dates and datetimes.
 *
 * Kylin's timestamps are instants in its own time zone, so arithmetic on them goes wrong where the
 * clocks change. Everything that can be is therefore computed on DATEs: a DATETIME that is known to
 * be a midnight is a "widened" DATE, and these constructors work beneath the widening. */
#pragma once

#include "policy/planner/bind/expr.h"

/* e as a DATE or DATETIME; a string is read as StarRocks would cast it. */
const struct expr *date_operand(struct analysis *an, const struct expr *e);

const struct expr *date_day(struct analysis *an, const struct expr *e);   /* to DATE */
const struct expr *date_widen(struct analysis *an, const struct expr *e); /* to DATETIME */

/* e as a DATE if it is always a midnight, and otherwise as it is. */
const struct expr *date_narrow(struct analysis *an, const struct expr *e);

/* Turns the values into DATEs, in place, if every one is always a midnight. */
bool date_narrow_all(struct analysis *an, expr_list values);

/* Reads `month` or `MONTH`. False if it is no unit from years to seconds. */
bool date_unit_named(const char *name, enum unit *unit);
const char *date_unit_name(enum unit unit);

const struct expr *date_part(struct analysis *an, enum unit unit, const struct expr *e);

/* Keeps e's type. */
const struct expr *date_truncate(struct analysis *an, enum unit unit, const struct expr *e);

/* Gives a DATETIME, for a DATE too. */
const struct expr *date_add(struct analysis *an, enum unit unit, const struct expr *e,
                            const struct expr *amount);

const struct expr *date_days_between(struct analysis *an, const struct expr *end,
                                     const struct expr *start);

/* TO_DAYS and FROM_DAYS. */
const struct expr *date_to_day_number(struct analysis *an, const struct expr *e);
const struct expr *date_from_day_number(struct analysis *an, const struct expr *number);

/* Weeks, in the eight modes of WEEK(): bit 0 starts them on Monday instead of Sunday, bit 1 counts
 * from 1 instead of from 0, and bit 2 swaps the rule for a year's first week. */
#pragma once

#include "policy/planner/bind/expr.h"

enum {
    WEEK_MODES = 8,
};

/* Days since the start of the week, from 0 to 6. */
const struct expr *date_week_day(struct analysis *an, const struct expr *e, bool from_monday);

const struct expr *date_week(struct analysis *an, const struct expr *e, int mode);

/* The year that a week is counted in, and YEARWEEK. Both count from 1 in every mode. */
const struct expr *date_week_year(struct analysis *an, const struct expr *e, int mode);
const struct expr *date_year_week(struct analysis *an, const struct expr *e, int mode);

/* The first day of the week, if number is a date_year_week() in this mode. Otherwise NULL. */
const struct expr *date_from_year_week(struct analysis *an, const struct expr *number, int mode);

/* Aggregates and window functions. A result may be an expression over simpler aggregates: AVG is a
 * SUM over a COUNT. */
#pragma once

#include "policy/planner/bind/expr.h"

/* A sum of integers up to this size is taken not to wrap round. Where a model has rows enough for
 * that, regroup() and the freshness check see to it. */
#define AGGREGATE_SHORT_SUMMAND 0x1p32

const struct expr *aggregate_count_rows(struct analysis *an);
const struct expr *aggregate_count(struct analysis *an, const struct expr *e);
/* A sum of BIGINTs wraps round, so it cannot stand in for their sum in a wider type. */
bool aggregate_sum_may_wrap(const struct expr *e);
/* Whether the sum of e rounds at each step, so that no product or difference may stand for it. */
bool aggregate_sum_rounds(const struct expr *e);
/* What AVG adds up. */
const struct expr *aggregate_averaged(struct analysis *an, const struct expr *e);

const struct expr *aggregate_sum(struct analysis *an, const struct expr *e);
const struct expr *aggregate_extreme(struct analysis *an, enum op min_or_max, const struct expr *e);

/* op is OP_COUNT_DISTINCT or OP_ESTIMATE_DISTINCT. */
const struct expr *aggregate_distinct(struct analysis *an, enum op op, expr_list args);
const struct expr *aggregate_percentile(struct analysis *an, const struct expr *e,
                                        const struct expr *fraction);

struct sql_type aggregate_sum_type(struct sql_type of);

/* Whether a numeric cast keeps every value, so that it may as well follow a sum. */
bool aggregate_cast_widens(const struct expr *cast);

/* The name of an aggregate in Kylin's SQL. */
const char *aggregate_name(enum op op);

/* A window's frame after a space, as both engines spell it. */
const char *aggregate_frame_sql(struct analysis *an, struct frame frame);

/* A call with OVER. keys holds the partition keys, then the order keys, of the window as written.
 * NULLs must sort low. */
const struct expr *aggregate_window(struct analysis *an, const char *name, expr_list args,
                                    expr_list keys, const struct syntax_window *window);

/* StarRocks' operators and functions, as far as they have an equal form on Kylin. */
#pragma once

#include "common/zone.h"
#include "policy/planner/bind/expr.h"

/* What a function may depend on besides its arguments. */
struct function_context {
    const struct zone *zone; /* the connection's; NULL if turnout does not know it */
    const char *zone_name;
    int64_t now; /* Unix time */
    /* Take only what also means the same in MySQL, and in Kylin's computed columns. */
    bool portable;
};

enum function_kind {
    FUNCTION_UNKNOWN, /* it could be an aggregate */
    FUNCTION_SCALAR,  /* it gives the same for the same arguments, throughout a statement */
    FUNCTION_AGGREGATE,
};

enum function_kind function_kind(const char *name);

/* Fails if there is no equal form for these arguments. */
const struct expr *function_call(struct analysis *an, const struct function_context *context,
                                 const char *name, expr_list args, bool distinct);

/* 1 if it adds an INTERVAL that is its second argument, -1 if it subtracts it, and otherwise 0. */
int function_interval_sign(const char *name);

bool function_reads_clock(const char *name, size_t arguments);

/* What the functions_*.c files share. Each has one table, which ends in a zeroed row. */
#pragma once

#include "policy/planner/bind/functions.h"

struct call {
    struct analysis *an;
    const struct function_context *context;
    const struct function *function;
    expr_list args;
    const struct expr *a, *b, *c; /* the first three of them, or NULL */
    bool distinct;
};

enum {
    PORTABLE = 1, /* see function_context.portable */
    AGGREGATE = 2,
    NEGATED = 4, /* subtracts its amount */
    SHIFTS = 8,  /* takes an INTERVAL as its second argument */
    CLOCK = 16,
    CLOCK_BY_DEFAULT = 32, /* with no argument */
    DISTINCT = 64,         /* may be written in front of its arguments */
    MANY = 100000,
};

struct function {
    const char *name;
    size_t least, most; /* arguments */
    int flags;
    /* One of these three builds the value. */
    const struct expr *(*unary)(struct analysis *an, const struct expr *arg);
    const struct expr *(*variadic)(struct analysis *an, expr_list args);
    const struct expr *(*make)(const struct call *c);
    int detail; /* an enum op or enum unit, for a make that serves several */
};

extern const struct function logic_functions[], number_functions[], text_functions[],
    date_functions[], clock_functions[], aggregate_functions[];

_Noreturn void call_refuse(const struct call *c);

/* The value of an argument that has to be an INT constant. */
int64_t call_small_constant(const struct call *c, const struct expr *e);

static inline enum op call_op(const struct call *c)
{
    return (enum op)c->function->detail;
}

static inline enum unit call_unit(const struct call *c)
{
    return (enum unit)c->function->detail;
}

/* The memory and the way out that every stage of analysing one statement shares.
 *
 * The stages are deep recursions in which nearly every step can give up, and giving up is the usual
 * outcome. They own nothing but arena memory, so they leave by analysis_fail() instead of passing a
 * status up. Code that holds another resource does so inside analysis_try(). */
#pragma once

#include "common/arena.h"
#include "common/error.h"

#include <setjmp.h>
#include <stdbool.h>

enum fault {
    FAULT_PARSE,
    FAULT_COMPLEX,
    FAULT_NAME,
    FAULT_TABLE,  /* no model reads a table */
    FAULT_MODEL,  /* a model would, but the service account cannot */
    FAULT_ACCESS, /* a table is under access control that the probe cannot see */
    FAULT_SYNTAX,
    FAULT_FUNCTION,
    FAULT_TYPE,
    FAULT_CALENDAR,  /* a date could leave it */
    FAULT_OPTIMIZER, /* StarRocks' optimiser could change what an expression means */
    FAULT_BARRED,    /* an operation has not passed the self-check */
};

struct analysis {
    struct arena *arena;
    jmp_buf *exit;
    long steps_left;
    bool memory_is_work; /* it takes steps too */
    enum fault fault;
    struct error detail;
};

/* Runs stage(arg). False if it failed; fault and detail then say why. Calls may nest. */
bool analysis_try(struct analysis *an, void (*stage)(void *arg), void *arg);

_Noreturn void analysis_fail(struct analysis *an, enum fault fault, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Counts work that allocates nothing, so that no statement can hold an event loop for long. */
static inline void analysis_spend(struct analysis *an, size_t steps)
{
    an->steps_left -= (long)steps;
    if (an->steps_left < 0)
        analysis_fail(an, FAULT_COMPLEX, "the statement takes too much work to analyse");
}

/* These fail the analysis rather than return NULL. Memory is zeroed. */
void *analysis_alloc(struct analysis *an, size_t count, size_t size)
    __attribute__((returns_nonnull));
char *analysis_copy(struct analysis *an, const char *text, size_t len)
    __attribute__((returns_nonnull));
char *analysis_printf(struct analysis *an, const char *format, ...) PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull));

#define NEW(an, type) ((type *)analysis_alloc(an, 1, sizeof(type)))
#define NEW_ARRAY(an, type, count) ((type *)analysis_alloc(an, count, sizeof(type)))

/* A growing array in the arena; empty when zeroed. A copy of a list must not be added to. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        __typeof__(type) *at;                                                                      \
        size_t count;                                                                              \
    }

/* The value is computed first, so computing it may itself add to the list. */
#define LIST_ADD(an, list, value)                                                                  \
    do {                                                                                           \
        __typeof__(*(list).at) item_ = (value);                                                    \
        if (!(list).count || ((list).count >= 4 && !((list).count & ((list).count - 1))))          \
            (list).at = analysis_grow(an, (list).at, (list).count, sizeof item_);                  \
        (list).at[(list).count++] = item_;                                                         \
    } while (0)

/* For LIST_ADD: the same items, with room for one more. The capacity is implied: 4, then each power
 * of two. */
void *analysis_grow(struct analysis *an, void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));

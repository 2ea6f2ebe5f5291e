/* A model while it is being built. Private to the catalog*.c files.
 *
 * Nearly every step can find the model unusable, and they own nothing but what the draft holds. So
 * they leave by draft_fail() instead of passing a status up. */
#pragma once

#include "common/arena.h"
#include "policy/catalog/catalog_build.h"

#include <setjmp.h>

struct draft {
    const struct catalog_input *input;
    struct arena *arena;
    struct catalog_model *model;
    json_t *columns;  /* ALIAS.COLUMN to its position in model->columns */
    json_t *measures; /* a name to its position in model->measures */
    jmp_buf exit;
    struct error problem;
};

/* An empty model with one reference, and the arena that it owns. */
struct catalog_model *draft_model_new(struct arena **arena);

_Noreturn void draft_fail(struct draft *d, const char *format, ...) PRINTF_LIKE(2, 3);

/* These fail the draft when the model outgrows its memory. */
void *draft_array(struct draft *d, size_t count, size_t size);
const char *draft_copy(struct draft *d, const char *text);
const char *draft_upper(struct draft *d, const char *text, size_t len);

/* A column's or a measure's type, from Kylin's spelling. */
struct sql_type draft_type(const char *text);

/* Unix time from Kylin's milliseconds; 0 for a value that cannot be one. */
int64_t draft_millis(int64_t millis);

/* The position of ALIAS.COLUMN or DB.TABLE.COLUMN in model->columns, or -1. Accepts NULL. */
int draft_column(const struct draft *d, const char *name);

/* Once the columns are read. */
void draft_column_slots(struct draft *d);

/* The steps, in order. */
void draft_tables(struct draft *d);   /* tables, joins and columns */
void draft_segments(struct draft *d); /* partitioning and segments */
void draft_indexes(struct draft *d);  /* measures and indexes */

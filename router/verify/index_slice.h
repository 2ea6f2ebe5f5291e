/* Small parts of a model to try queries on: one dimension of one index, in one segment. */
#pragma once

#include "router/verify/model_sql.h"

#include <glib.h>

enum {
    INDEX_SLICE_FIRST_ITEM = 2, /* the column of index_slice_query() at which its items start */
};

struct index_slice {
    const struct source_model *source;
    const struct catalog_index *index;
    int column;  /* in model->columns; StarRocks has it too */
    int segment; /* in model->segments; -1 for the whole model */
};

/* Whether some query could be given to the model. */
bool model_is_queryable(const struct source_model *source);

/* Appends the slices whose dimension has this type in StarRocks; SQL_TYPE_OTHER stands for any.
 * Newer segments come first, and the whole model last. */
void index_slices_add(GArray *slices, const struct source_model *source, enum sql_type_id type);

/* How many rows of the source its build read. */
int64_t index_slice_rows(const struct index_slice *slice);

/* A query that groups the slice by its dimension, which is also its first column and its sort key,
 * and counts the rows. items are further columns, each after a comma. filter may be NULL. The
 * caller calls g_free(). NULL if it cannot be written. */
char *index_slice_query(const struct index_slice *slice, const char *items, const char *filter,
                        int limit);

/* Small parts of a model to try queries on: one dimension of one index, in one segment. */
#pragma once

#include "router/verify/model_sql.h"

#include <glib.h>

enum {
    MODEL_PART_FIRST_ITEM = 2, /* the column of model_part_query() at which its items start */
};

struct model_part {
    const struct source_model *source;
    const struct catalog_index *index;
    int column;  /* in model->columns; StarRocks has it too */
    int segment; /* in model->segments; -1 for the whole model */
};

/* Whether some query could be given to the model. */
bool model_is_queryable(const struct source_model *source);

/* Appends the parts whose dimension has this type in StarRocks; SQL_TYPE_OTHER stands for any.
 * Newer segments come first, and the whole model last. */
void model_parts_add(GArray *parts, const struct source_model *source, enum sql_type_id type);

/* How many rows of the source its build read. */
int64_t model_part_rows(const struct model_part *part);

/* A query that groups the part by its dimension, which is also its first column and its sort key,
 * and counts the rows. items are further columns, each after a comma. filter may be NULL. The
 * caller calls g_free(). NULL if it cannot be written. */
char *model_part_query(const struct model_part *part, const char *items, const char *filter,
                       int limit);

/* How that query names one of the model's columns. The caller calls g_free(). */
char *model_part_column(const struct model_part *part, int column);

/* Pieces of SQL over a model's own tables and joins, in either engine's dialect. Table i of the
 * model has the alias T<i>. What cannot be written sets sql.failed. */
#pragma once

#include "common/buf.h"
#include "policy/catalog/source.h"

enum {
    MODEL_SQL_LIMIT = 4 << 20,
};

struct model_sql {
    const struct source_model *source; /* it has no problem */
    bool kylin;
    struct buf sql;
};

/* Starts with SELECT, and for Kylin the hint that asks for this model. */
struct model_sql model_sql_start(const struct source_model *source, bool kylin);

/* The text, for g_free(). NULL if it could not be written. */
char *model_sql_finish(struct model_sql *m);

/* For StarRocks, a computed column is written out, if its definition is plain arithmetic. */
void model_sql_add_column(struct model_sql *m, const char *before, int column);

/* That alone, for StarRocks. The result is as that of model_sql_finish(). */
char *model_sql_column(const struct source_model *source, int column);

/* FROM and the joins. StarRocks gets only those that a build makes. */
void model_sql_add_from(struct model_sql *m);

/* A GROUP BY of the index's dimensions. */
void model_sql_add_groups(struct model_sql *m, const struct catalog_index *index);

/* A WHERE for the source rows of the chosen segments, if one is needed. NULL chooses all. */
void model_sql_add_segments(struct model_sql *m, const bool *chosen);

/* StarRocks' column behind one of the model's; NULL if it is computed or missing. */
const struct source_column *model_sql_source_column(const struct source_model *source, int column);

/* Whether a query on the index can tell the model's segments apart. */
bool model_sql_can_filter(const struct catalog_model *model, const struct catalog_index *index);

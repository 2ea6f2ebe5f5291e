/* Compares indexes with their source by totals that do not depend on how the rows are grouped: the
 * row count, and each SUM, COUNT, MIN and MAX. The SQL is written from the model alone, so a fault
 * of the planner cannot hide here. */
#pragma once

#include "router/verify/engine_client.h"

enum totals_outcome {
    TOTALS_SAME,
    TOTALS_DIFFERENT,
    TOTALS_UNREACHED, /* no query makes Kylin total this index over these segments */
    TOTALS_FAILED,
};

struct totals_difference {
    const char *measure;           /* `SUM(LINEORDER.LO_REVENUE)` */
    const char *kylin, *starrocks; /* NULL for NULL */
};

struct totals_finding {
    int64_t index;
    enum totals_outcome outcome;
    struct error detail; /* unless they are the same; it quotes no data */
    size_t compared;     /* measures */
    struct totals_difference *differences;
    size_t difference_count;
    char *kylin_sql; /* NULL if Kylin was not asked */
};

/* One reading of the source's totals over some segments. */
struct index_totals {
    char *sql;
    int64_t source_rows;
    struct totals_finding *findings; /* one for each index that has been compared with it */
    size_t finding_count;

    /* Private. */
    const struct source_model *source;
    bool *chosen;
    GArray *terms;
    struct rows *rows;
    GStringChunk *text;
};

/* Why the model's rows cannot be selected from the source, or NULL. */
const char *index_totals_obstacle(const struct source_model *source);

/* One scan of the chosen segments' rows; NULL chooses all. Borrows source. On failure, returns NULL
 * and fills err. */
struct index_totals *index_totals_read(struct engine_client *client,
                                       const struct source_model *source, const bool *chosen,
                                       int64_t timeout, struct error *err);
void index_totals_free(struct index_totals *totals); /* accepts NULL */

/* Asks Kylin, and adds the finding. At most once for each index. */
const struct totals_finding *index_totals_compare(struct engine_client *client,
                                                  struct index_totals *totals,
                                                  const struct catalog_index *index,
                                                  int64_t timeout);

/* Whether two readings show the same values, where Kylin has answered both times. */
bool index_totals_agree(const struct index_totals *a, const struct index_totals *b);

/* Compares indexes with their source by totals that do not depend on how the rows are grouped: the
 * row count, and each SUM, COUNT, MIN and MAX. The SQL is written from the model alone, so a fault
 * of the planner cannot hide here. */
#pragma once

#include "router/verify/sync_client.h"

/* The source's totals over some segments. */
struct totals;

/* Why the model's rows cannot be selected from the source, or NULL. */
const char *totals_obstacle(const struct source_model *source);

/* One scan of the chosen segments' rows; NULL chooses all. Borrows source and chosen. On failure,
 * returns NULL and fills err. */
struct totals *totals_read(const struct source_model *source, const bool *chosen,
                           struct connection *conn, int64_t timeout, struct error *err);
void totals_free(struct totals *totals); /* accepts NULL */

uint64_t totals_rows(const struct totals *totals);
const char *totals_sql(const struct totals *totals);

enum totals_outcome {
    TOTALS_SAME,
    TOTALS_DIFFERENT,
    TOTALS_UNREACHED, /* no query makes Kylin total this index over these segments */
    TOTALS_FAILED,
};

struct totals_difference {
    char *measure;           /* `SUM(LINEORDER.LO_REVENUE)` */
    char *kylin, *starrocks; /* NULL for NULL */
};

struct totals_finding {
    enum totals_outcome outcome;
    struct error detail; /* unless they are the same; it quotes no data */
    size_t compared;     /* measures */
    GArray *differences; /* of struct totals_difference */
    char *kylin_sql;     /* NULL if Kylin was not asked */
};

/* Asks Kylin. The caller calls totals_finding_clear(). */
struct totals_finding totals_check(const struct totals *totals, const struct catalog_index *index,
                                   struct sync_client *sync_client, int64_t timeout);
void totals_finding_clear(struct totals_finding *finding);

/* Whether two findings show the same values. */
bool totals_findings_agree(const struct totals_finding *a, const struct totals_finding *b);

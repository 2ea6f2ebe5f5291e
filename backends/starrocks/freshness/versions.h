/* Reads the present versions of tables, for the answers that wait to be confirmed. Those that wait
 * at the same time share one reading. Every function is safe from any thread, and only
 * versions_stop() waits. */
#pragma once

#include "backends/starrocks/metadata/table_version.h"

#define VERSIONS_PATIENCE (5 * US_PER_SECOND) /* for a reading, of an answer that is ready */

struct versions;

/* Borrows config, and connects when first needed. NULL if out of threads or file descriptors. */
struct versions *versions_start(const struct connection_config *config);
void versions_stop(struct versions *versions); /* after the last waiter has left; accepts NULL */
void versions_reconnect(struct versions *versions, const struct connection_config *config);

/* Zero it, and set the first two fields. */
struct versions_waiter {
    /* Runs once, when a reading of the table ends, on any thread and under the lock. */
    void (*wake)(void *arg);
    void *arg;
    GQueue *queue;
    GList link;
};

struct versions_question {
    const struct source_table *table;
    int64_t since;        /* the earliest steady time at which the reading may have begun */
    int64_t failed_since; /* the same for one that failed */
    struct versions_waiter *waiter; /* may be NULL */
};

struct versions_reading {
    int64_t began_at;
    struct table_version *version; /* for table_version_unref(); NULL if it failed */
    struct error err;
};

/* False if there is no such reading yet. One is then on its way. While a table's readings take
 * longer than VERSIONS_PATIENCE, the result is a failure at once. */
bool versions_get(struct versions *versions, struct versions_question question,
                  struct versions_reading *reading);
void versions_stop_waiting(struct versions *versions, struct versions_waiter *waiter);

uint64_t versions_count(struct versions *versions); /* of the readings since the start */

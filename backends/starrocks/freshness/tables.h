/* Keeps current the database_info of each database, and the table_info of each table, that is asked
 * for in every round. For one thread. */
#pragma once

#include "backends/starrocks/freshness/monitor.h"
#include "backends/starrocks/metadata/table_info.h"
#include "backends/starrocks/metadata/workers.h"

/* How long a model that has left the catalog is remembered, with its tables. It may come back, and
 * some changes show only against an earlier reading. */
#define MEMORY_SPAN (30 * US_PER_DAY)

/* Valid until the round ends. */
struct table_view {
    /* Why the table cannot be used; then the rest is unset, but for waiting and, if a mapping
     * covers the table, its catalog and database. */
    struct error problem;
    bool waiting; /* the problem is only that StarRocks has not answered yet */

    const char *catalog, *database, *name;
    bool view;
    const struct table_info *table_info;
    struct error access_problem; /* empty if there is none */
    const char *trouble;         /* why the last reading failed, or NULL */
    bool *read_again;            /* set it to get a newer reading soon */
};

struct tables;

struct tables *tables_new(const struct monitor_config *config, struct workers *workers,
                          struct writes *writes);
void tables_free(struct tables *tables); /* accepts NULL */

/* The StarRocks table behind a table of a Kylin project. False if there is a problem. */
bool tables_ask(struct tables *tables, const char *project, const struct catalog_table *table,
                struct table_view *view);

/* Notes the writes through turnout in the last reading of each table without versions. One counts
 * as running for `linger` after its end. The result differs whenever the notes must be stored. */
uint64_t tables_note_writes(struct tables *tables, int64_t linger);

/* Passes on the last reading of each table, under its folded name. */
void tables_each_reading(const struct tables *tables,
                         void (*take)(struct table_name name, const struct table_info *table_info,
                                      void *context),
                         void *context);

/* Takes over a reading that an earlier process made, to compare the next with. A write that was
 * running then is taken to end now. Call it between rounds. */
void tables_restore(struct tables *tables, struct table_name name, struct table_info *table_info);

/* Starts the readings that are due, and forgets what has long not been asked for. Returns the
 * steady time at which the next is due, or INT64_MAX. */
int64_t tables_end_round(struct tables *tables);

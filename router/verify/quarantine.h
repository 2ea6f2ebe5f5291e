/* The quarantined indexes with their evidence, kept in a file in data_dir that only the server
 * writes. Every function is safe from any thread; those that change the list wait for the disk, so
 * keep them off the workers' loops. docs/verification.md describes an entry. */
#pragma once

#include "policy/catalog/catalog.h"
#include "policy/catalog/quarantine_set.h"

#include <jansson.h>

struct history;
struct quarantine;

/* Never fails: while the file cannot be read, it is left alone and every index is held. The history
 * outlives the quarantine. */
struct quarantine *quarantine_open(const char *data_dir, struct history *history);
void quarantine_close(struct quarantine *q); /* accepts NULL */

/* While it is frozen the file is not written, since another process has read it. */
void quarantine_freeze(struct quarantine *q, bool frozen);
bool quarantine_is_unsaved(struct quarantine *q);

/* For plan requests. It lives as long as q. */
struct quarantine_set *quarantine_indexes(struct quarantine *q);

/* A new array, oldest first, of
 *   {id, time, project, model, model_uuid, index, detail,
 *    segments: [{id, name, start, end, created_us, built_us, gone, rebuilt}],
 *    evidence: {kind, query_id, user, catalog, database, sql, parameters, kylin_sql, masked,
 *               kylin_row_count, starrocks_row_count, columns, kylin_rows, starrocks_rows}}.
 * The evidence may be null, and so may any of its members. Its rows are users' data, which
 * turnout's own account read; without with_rows they are null. */
json_t *quarantine_list(struct quarantine *q, bool with_rows);

/* Who releases an index, for the history. */
struct quarantine_operator {
    const char *name;
    const char *client, *note; /* may be NULL */
};

enum quarantine_release {
    QUARANTINE_RELEASED,
    QUARANTINE_UNKNOWN_ID,
    QUARANTINE_NOT_SAVED, /* the file could not be written, so the index stays held */
};

/* Writes the history record itself. Fills err unless the index is released. */
enum quarantine_release quarantine_release(struct quarantine *q, const char *id,
                                           const struct quarantine_operator *who,
                                           struct error *err);

struct quarantine_stats {
    uint64_t held;                    /* now */
    uint64_t added, lifted, released; /* since the start; lifted by a rebuild */
    bool unreadable;                  /* the file cannot be read, so every index is held */
    struct error trouble;             /* why it cannot be read or written; else empty */
};

void quarantine_stats(struct quarantine *q, struct quarantine_stats *stats);

/* A confirmed wrong answer. */
struct quarantine_finding {
    const struct catalog_model *model;
    int64_t index;
    const char *detail; /* a sentence that quotes no data */
    json_t *evidence;   /* borrowed */
};

/* Holds the index at once, even if the file cannot be written. */
void quarantine_add(struct quarantine *q, const struct quarantine_finding *finding);

/* Call about once a second. Lifts what has been rebuilt, carries out the releases that the command
 * line has asked for, and tries a file again that could not be read or written. catalog may be
 * NULL. kylin_ahead is the most that Kylin's clock may be ahead of ours. */
void quarantine_tend(struct quarantine *q, struct catalog *catalog, int64_t kylin_ahead);

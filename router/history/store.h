/* Writes to the history file. It blocks, and one thread uses it at a time. */
#pragma once

#include "router/history/record.h"

enum {
    STORE_TIDY_STEP = 8192 /* records */
};

struct store;

/* Borrows config. */
struct store *store_open(const struct history_config *config, struct error *err);
void store_close(struct store *store); /* accepts NULL */

enum store_result {
    STORE_DONE,
    STORE_LOCKED, /* another process holds the file; worth another try */
    STORE_FAILED,
};

struct store_batch {
    bool recover;             /* what the file takes to be running was left by a crash */
    const struct record *gap; /* or NULL */
    const GPtrArray *records;
    int64_t noted_gap;        /* for store_last_gap(), unless 0 */
    const GPtrArray *running; /* or NULL */
    bool all_running;         /* rather than the new and changed ones */
    bool alive;               /* note that the running statements still run */
};

/* Writes all of it, or nothing. */
enum store_result store_write(struct store *store, const struct store_batch *batch,
                              struct error *err);

int64_t store_last_gap(struct store *store);

/* Digests new records and deletes old ones, about STORE_TIDY_STEP of each. *more says whether work
 * is left. */
bool store_tidy(struct store *store, bool *more, struct error *err);

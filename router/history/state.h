/* What history.c, running.c and writer.c share. */
#pragma once

#include "router/history/history.h"
#include "router/history/lock_file.h"
#include "router/history/record.h"

#include <stdatomic.h>

struct history {
    const struct history_config *config;
    struct writer *writer;
    struct ship *_Atomic ship; /* the writer starts and stops it */
    atomic_uint_fast64_t next_id;

    /* Changed under the lock, and read without it. */
    _Atomic int64_t full_from; /* the steady time from which new statements wait */
    atomic_bool refusing;

    GMutex lock; /* guards what follows */
    GCond wake, progress;
    GPtrArray *queue;                    /* of records, which the writer takes and frees */
    int64_t queued_since, writing_since; /* steady times of the oldest records; 0 for none */
    uint64_t accepted, settled;          /* the last ticket given; the last stored or lost */
    uint64_t syncs_asked, syncs_done;
    uint64_t holds, releases;
    bool idle, stopping;
    GQueue waiters;
    struct gap overflow;
    GHashTable *running; /* of struct running, by query id */
    bool running_changed;
    struct history_stats stats; /* `queued` includes the batch being written */
};

/* The thread that empties the queue into the log and the file, and keeps the file tidy. See
 * history_open() for may_join. */
struct writer *writer_start(struct history *h, bool may_join, struct error *err);

/* Stores what is queued, or leaves word of the gap. Accepts NULL. */
void writer_stop(struct writer *writer);

/* These are called with the lock held. */

/* After a change to the queue or to `refusing`. */
void history_update_full(struct history *h);

/* Wakes the writer if it has nothing to do. */
void history_wake_writer(struct history *h);

/* Forgets a statement that has ended, and passes on to its record what was learned of it. */
void running_end(struct history *h, const char *query_id, struct record *record);

/* An array that owns copies: of the statements that have changed since the last call, or of all. */
GPtrArray *running_take(struct history *h, bool all);

GHashTable *running_table_new(void);

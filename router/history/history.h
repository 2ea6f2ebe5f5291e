/* The record of every statement. Any thread adds to a bounded queue; a thread of its own
 * writes each record's log line, and stores the records in SQLite in batches. */
#pragma once

#include "common/error.h"
#include "router/history/entry.h"
#include "router/history/ship.h"

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct history;
struct record;

/* Creates or upgrades the file and starts the threads. config must outlive the history.
 *
 * With may_join, if another server has the file, starts as its guest: it stores records, and leaves
 * running statements, recovery and shipping alone until the other has gone. A guest does not
 * upgrade the file. */
struct history *history_open(const struct history_config *config, bool may_join, struct error *err);

/* Stores what is queued, then frees. No other thread may still use it. Accepts NULL. */
void history_close(struct history *history);

/* The rest is for any thread, and only history_sync() waits. */

/* A UUID (version 7) that holds this Unix time, which should be the entry's. */
void history_new_query_id(struct history *history, int64_t time, char out[HISTORY_QUERY_ID_SIZE]);

/* Masks the entry and copies it into the queue. The caller need not log or count the statement.
 * Returns a ticket for history_await().
 *
 * A query that reached an engine always finds room, as there is at most one for each connection.
 * Anything else is lost to a gap once the queue is HISTORY_QUEUE_RESERVE past queue_size. */
uint64_t history_record(struct history *history, const struct history_entry *entry);

/* history_record() in two steps, for a statement whose views are still being looked up. The second
 * takes the record, and adds the tables `beneath` unless that is NULL. */
struct record *history_hold(struct history *history, const struct history_entry *entry);
void history_release(struct history *history, struct record *record, const char *beneath);

/* True while the disk is behind, by queue_size or by HISTORY_MAX_LAG_MS: start no new statement,
 * and ask again in HISTORY_RETRY_MS. Takes no lock. */
bool history_is_full(const struct history *history);

/* True while nothing can be written and the settings say to refuse statements. Takes no lock. */
bool history_is_refusing(const struct history *history);

enum {
    HISTORY_RETRY_MS = 10,
    HISTORY_MAX_LAG_MS = 150,
    HISTORY_QUEUE_RESERVE = 64 << 20,
};

struct history_waiter {
    uint64_t ticket;
    void (*wake)(void *arg); /* runs on the writer's thread, and must not call the history */
    void *arg;
    GList node; /* zero at first */
};

/* True if the ticket's record is stored, or lost to a gap. If not, wake is called once it is,
 * unless history_abandon() comes first. May be repeated. */
bool history_await(struct history *history, struct history_waiter *waiter);
void history_abandon(struct history *history, struct history_waiter *waiter);

/* Waits until what was recorded before the call is in the file and in its totals. False after
 * timeout_us, or if it is kept for a disk that fails. */
bool history_sync(struct history *history, int64_t timeout_us);

/* The upper bounds, in microseconds, of all but the last bucket of history_stats.latency. */
enum {
    HISTORY_LATENCY_BOUNDS = 14
};
extern const int64_t history_latency_bounds[HISTORY_LATENCY_BOUNDS];

struct history_stats {
    uint64_t statements[HISTORY_ENGINE_COUNT][REASON_COUNT];
    struct history_latency {
        uint64_t buckets[HISTORY_LATENCY_BOUNDS + 1]; /* not cumulative */
        uint64_t sum_us;
    } latency[HISTORY_ENGINE_COUNT];
    uint64_t failed_logins, running;
    uint64_t queued, queued_bytes, written, dropped;
    bool failing;  /* the last write failed */
    bool refusing; /* and for that reason statements are refused, or kept waiting */
    struct ship_stats ship;
};

void history_stats(struct history *history, struct history_stats *stats);

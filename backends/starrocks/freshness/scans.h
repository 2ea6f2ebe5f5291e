/* Statements that read rows, run in the background and remembered. Ask again in every round: an
 * answer is kept for as long as someone asks for it, and models that ask alike share it. For one
 * thread. */
#pragma once

#include "backends/starrocks/metadata/workers.h"

enum {
    SCANS_MAX_WAITING = 10000, /* further scans are asked for in later rounds */
};

struct scan_request {
    const char *sql;
    const char *lane;   /* names the tables that it reads */
    uint64_t stamp;     /* stands for their contents: a new stamp needs a new scan */
    bool repeat;        /* the stamp can miss a change, so scan again from time to time */
    bool synced;        /* the stamp has partition versions, which the scan must not precede */
    int64_t not_before; /* steady time; an older answer will not do */
    int64_t read_at;    /* steady time at which the reading behind the stamp began */
    bool lasting;       /* the stamp means the same after a restart */
};

/* Valid until the next call. With neither rows nor error, the scan has not ended yet. */
struct scan_answer {
    const struct rows *rows;
    int64_t began_at, ended_at; /* steady times of the scan that gave the rows */
    const char *error;          /* of the last try; rows may be there from an earlier one */
    bool confirmed;             /* the stamp still held after the scan had ended */
};

struct scans;

struct scans *scans_new(struct workers *workers, int64_t interval, int64_t max_staleness,
                        int64_t timeout);
void scans_free(struct scans *scans); /* accepts NULL */

struct scan_answer scans_ask(struct scans *scans, const struct scan_request *request);

/* Forgets what was not asked for in this round. Returns the steady time at which a scan is next
 * due, or INT64_MAX. */
int64_t scans_end_round(struct scans *scans);

/* An answer that is worth keeping across a restart. */
struct scan_record {
    uint64_t statement, stamp;
    struct rows *rows;
};

void scans_each_record(const struct scans *scans,
                       void (*take)(const struct scan_record *record, void *context),
                       void *context);

/* Takes over the rows, and keeps them until they are asked for or scans_forget_restored(). */
void scans_restore(struct scans *scans, const struct scan_record *record);
void scans_forget_restored(struct scans *scans);

/* The time from one start to the next of scans that together take `cost`. */
int64_t scans_pace(int64_t cost, int64_t interval, int64_t max_staleness);

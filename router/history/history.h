/* The record of every statement. Any thread adds to a bounded queue; a thread of its own
 * writes each record's log line, and stores the records in SQLite in batches. */
#pragma once

#include "common/error.h"
#include "common/reason.h"
#include "parser/sql/parameter.h"
#include "router/history/ship.h"

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HISTORY_FILE_NAME "history.db"

/* Longer text is cut, in bytes. */
enum {
    HISTORY_SQL_LIMIT = 64 << 10, /* sql, kylin_sql, and all bound values together */
    HISTORY_TEXT_LIMIT = 1024,    /* every other text, and each bound value */
    HISTORY_PARAMETER_LIMIT = 1000,
    HISTORY_QUERY_ID_SIZE = 37,
};

enum history_engine {
    HISTORY_ENGINE_NONE, /* turnout itself answered or refused */
    HISTORY_ENGINE_STARROCKS,
    HISTORY_ENGINE_KYLIN,
    HISTORY_ENGINE_SPLIT,
    HISTORY_ENGINE_COUNT,
};

enum history_kind {
    HISTORY_KIND_QUERY,   /* a statement sent as text */
    HISTORY_KIND_PREPARE, /* the preparing of a statement */
    HISTORY_KIND_EXECUTE, /* one execution of a prepared statement */
    HISTORY_KIND_COMMAND, /* another command of the protocol; sql describes it: `USE ssb` */
    HISTORY_KIND_LOGIN,   /* a failed login; or a sign-in or sign-out of the dashboard */
    HISTORY_KIND_CANCEL,
    HISTORY_KIND_POLICY, /* an operator's action: user is who, sql says what, detail adds to it */
    HISTORY_KIND_GAP,    /* stands for records that were lost; only the history makes these */
    HISTORY_KIND_COUNT,
};

/* Only statements have an engine, a reason and a fingerprint. */
static inline bool history_is_statement(enum history_kind kind)
{
    return kind != HISTORY_KIND_LOGIN && kind != HISTORY_KIND_POLICY && kind != HISTORY_KIND_GAP;
}

const char *history_engine_name(enum history_engine engine);
const char *history_kind_name(enum history_kind kind);

struct statement;

/* Strings are borrowed and may hold any bytes. Leave what is unknown at NULL or 0. */
struct history_entry {
    int64_t time;         /* Unix time at which the statement arrived */
    const char *query_id; /* from history_new_query_id(); NULL has one made */
    uint64_t connection_id;
    const char *user, *effective_user, *client, *application, *catalog, *database;

    enum history_kind kind;
    const char *sql; /* need not end in NUL */
    size_t sql_len;
    const struct statement *statement; /* the scan of sql, or NULL */
    bool verbatim;                     /* sql is turnout's own text, and needs no masking */
    const struct sql_parameter *parameters;
    size_t parameter_count;
    uint64_t fingerprint; /* 0 has it computed from the stored text, off the event loop */
    const char *tables; /* separated by commas; NULL takes them from the scan, or the stored text */
    bool has_tables;    /* even if that is NULL */

    enum history_engine engine;
    enum reason reason;
    const char *detail, *rule, *model;
    int64_t index; /* stored only with a model */
    const char *kylin_sql;
    const char *starrocks_sql; /* what StarRocks got in place of sql, without inlined rows */
    const char *ranges;        /* of a split: {"kylin": [...], "starrocks": [...]} */
    const char *kylin_error;   /* why an attempt at Kylin failed */
    const char *kylin_query_id, *starrocks_query_id;
    const char *frontend; /* that the statement was sent to, and the connection's id there */
    uint32_t starrocks_connection_id;
    bool cached;
    bool announced; /* running_announce() was called with this query_id */

    int64_t duration_us; /* from arrival to the last byte of the reply */
    int64_t queue_us, plan_us, probe_us, kylin_us, starrocks_us;
    uint64_t rows, bytes; /* returned or affected; sent to the client */
    unsigned error_code;  /* the MySQL error that the client got */
    const char *error;
};

enum history_durability {
    HISTORY_RELAXED,
    HISTORY_STRICT, /* a reply ends only once its record is on the disk */
};

enum history_when_full {
    HISTORY_CONTINUE, /* what cannot be written is dropped, and leaves a gap record */
    HISTORY_REFUSE,   /* it is kept in memory, and statements are refused meanwhile */
};

enum history_mask {
    HISTORY_MASK_SECRETS,
    HISTORY_MASK_LITERALS,
};

struct history_config {
    const char *path;
    int64_t max_age;    /* microseconds; older records are deleted */
    int64_t max_size;   /* bytes; past it the oldest records are deleted */
    int64_t queue_size; /* bytes of records that may wait for the disk */
    enum history_durability durability;
    enum history_when_full when_full;
    enum history_mask mask;
    struct ship_config ship;
};

struct history;

/* Creates or upgrades the file and starts the threads. config must outlive the history. */
struct history *history_open(const struct history_config *config, struct error *err);

/* Likewise, but if another server has the file, starts as its guest: it stores records, and leaves
 * running statements, recovery and shipping alone until the other has gone. A guest does not
 * upgrade the file. */
struct history *history_join(const struct history_config *config, struct error *err);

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

#include "backends/starrocks/freshness/scans.h"

#include "common/clock.h"

#include <glib.h>
#include <string.h>
#include <xxhash.h>

enum {
    REST_PER_WASTE = 4,
};

struct attempt {
    char *sql;
    bool synced;
    int64_t timeout, began_at, ended_at;
    struct rows *rows;
    struct error err;
};

struct scan {
    char *sql, *lane;
    uint64_t stamp;
    bool repeat, asked;
    bool confirmed, lasting;
    struct job *job;
    struct rows *rows;
    int64_t began_at, ended_at;
    char *error;
    int64_t tried_at, cost; /* of the last try, good or bad */
    int64_t due_at, submitted_at;
};

struct scans {
    struct workers *workers;
    int64_t interval, max_staleness, timeout;
    GHashTable *all;
    GHashTable *restored; /* struct scan_record */
    GHashTable *rests;    /* for a lane, the steady time before which it starts no scan */
    size_t waiting;
};

static guint hash_scan(const void *key)
{
    const struct scan *scan = key;
    return g_str_hash(scan->sql) ^ (guint)scan->stamp;
}

static gboolean same_scan(const void *left, const void *right)
{
    const struct scan *a = left, *b = right;
    return a->stamp == b->stamp && g_str_equal(a->sql, b->sql);
}

static void free_scan(void *data)
{
    struct scan *scan = data;

    job_discard(scan->job);
    rows_free(scan->rows);
    g_free(scan->error);
    g_free(scan->lane);
    g_free(scan->sql);
    g_free(scan);
}

static guint hash_record(const void *key)
{
    const struct scan_record *record = key;
    return (guint)(record->statement ^ record->stamp);
}

static gboolean same_record(const void *left, const void *right)
{
    const struct scan_record *a = left, *b = right;
    return a->statement == b->statement && a->stamp == b->stamp;
}

static void free_record(void *record)
{
    rows_free(((struct scan_record *)record)->rows);
    g_free(record);
}

static struct scan_record record_of(const struct scan *scan)
{
    return (struct scan_record){XXH3_64bits(scan->sql, strlen(scan->sql)), scan->stamp, scan->rows};
}

static void run_attempt(void *data, struct connection *conn)
{
    struct attempt *attempt = data;

    attempt->began_at = clock_steady_us();
    attempt->rows = (attempt->synced ? connection_query_synced : connection_query)(
        conn, attempt->sql, attempt->timeout, &attempt->err);
    attempt->ended_at = clock_steady_us();
}

static void free_attempt(void *data)
{
    struct attempt *attempt = data;

    rows_free(attempt->rows);
    g_free(attempt->sql);
    g_free(attempt);
}

struct scans *scans_new(struct workers *workers, int64_t interval, int64_t max_staleness,
                        int64_t timeout)
{
    struct scans *scans = g_new(struct scans, 1);

    *scans = (struct scans){workers, interval, max_staleness, timeout, NULL, NULL, NULL, 0};
    scans->all = g_hash_table_new_full(hash_scan, same_scan, free_scan, NULL);
    scans->restored = g_hash_table_new_full(hash_record, same_record, free_record, NULL);
    scans->rests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return scans;
}

void scans_free(struct scans *scans)
{
    if (!scans)
        return;
    g_hash_table_unref(scans->all);
    g_hash_table_unref(scans->restored);
    g_hash_table_unref(scans->rests);
    g_free(scans);
}

static void collect(struct scan *scan)
{
    struct attempt *attempt = job_result(scan->job);

    if (!attempt)
        return;
    g_clear_pointer(&scan->error, g_free);
    if (attempt->rows) {
        rows_free(scan->rows);
        scan->rows = g_steal_pointer(&attempt->rows);
        scan->began_at = attempt->began_at;
        scan->ended_at = attempt->ended_at;
    } else {
        scan->error = g_strdup(attempt->err.text);
    }
    scan->tried_at = attempt->began_at;
    scan->cost = attempt->ended_at - attempt->began_at;
    scan->due_at = INT64_MAX; /* until the round ends */
    g_clear_pointer(&scan->job, job_discard);
}

static void take_restored(struct scans *scans, struct scan *scan)
{
    struct scan_record key = record_of(scan), *record = g_hash_table_lookup(scans->restored, &key);

    if (!record)
        return;
    scan->rows = g_steal_pointer(&record->rows);
    scan->due_at = INT64_MAX;
    g_hash_table_remove(scans->restored, record);
}

struct scan_answer scans_ask(struct scans *scans, const struct scan_request *request)
{
    struct scan key = {.sql = (char *)request->sql, .stamp = request->stamp};
    struct scan *scan = g_hash_table_lookup(scans->all, &key);

    if (!scan) {
        if (scans->waiting >= SCANS_MAX_WAITING)
            return (struct scan_answer){0};
        scan = g_new(struct scan, 1);
        *scan = (struct scan){.sql = g_strdup(request->sql),
                              .lane = g_strdup(request->lane),
                              .stamp = request->stamp};
        g_hash_table_add(scans->all, scan);
        take_restored(scans, scan);
    }
    scan->asked = true;
    scan->repeat = request->repeat;
    collect(scan);
    if (!scan->job && !g_hash_table_contains(scans->rests, scan->lane) &&
        (scan->tried_at < request->not_before || scan->due_at <= clock_steady_us())) {
        struct attempt *attempt = g_new0(struct attempt, 1);
        attempt->sql = g_strdup(scan->sql);
        attempt->synced = request->synced;
        attempt->timeout = scans->timeout;
        scan->job = workers_submit(scans->workers, scan->lane, run_attempt, attempt, free_attempt);
        scan->submitted_at = clock_steady_us();
        scans->waiting++;
    }
    scan->confirmed = scan->rows && scan->ended_at < request->read_at;
    scan->lasting = request->lasting;
    return (struct scan_answer){scan->began_at >= request->not_before ? scan->rows : NULL,
                                scan->began_at, scan->ended_at, scan->error, scan->confirmed};
}

void scans_each_record(const struct scans *scans,
                       void (*take)(const struct scan_record *record, void *context), void *context)
{
    const struct scan_record *restored;
    const struct scan *scan;
    GHashTableIter each;

    for (g_hash_table_iter_init(&each, scans->all);
         g_hash_table_iter_next(&each, (void **)&scan, NULL);) {
        if (!scan->confirmed || !scan->lasting)
            continue;
        struct scan_record record = record_of(scan);
        take(&record, context);
    }
    for (g_hash_table_iter_init(&each, scans->restored);
         g_hash_table_iter_next(&each, (void **)&restored, NULL);)
        take(restored, context);
}

void scans_restore(struct scans *scans, const struct scan_record *record)
{
    g_hash_table_add(scans->restored, g_memdup2(record, sizeof *record));
}

void scans_forget_restored(struct scans *scans)
{
    g_hash_table_remove_all(scans->restored);
}

/* A tenth of the time, or up to half of it where that keeps a model in use. */
int64_t scans_pace(int64_t cost, int64_t interval, int64_t max_staleness)
{
    int64_t spaced_out = MIN(10 * cost, max_staleness / 2);
    int64_t least = MAX(interval, 2 * cost);
    return MAX(spaced_out, least);
}

/* The table has changed again before the scan could be used. One that is loaded all the time must
 * not be scanned all the time. */
static void rest_after_waste(struct scans *scans, const struct scan *scan)
{
    int64_t now = clock_steady_us(), waste = scan->job ? now - scan->submitted_at : scan->cost;
    int64_t until = now + MIN(REST_PER_WASTE * waste, scans->interval);
    const int64_t *known = g_hash_table_lookup(scans->rests, scan->lane);

    if (!known || *known < until)
        g_hash_table_insert(scans->rests, g_strdup(scan->lane), g_memdup2(&until, sizeof until));
}

/* Returns when a round must come for the next rest's sake. */
static int64_t end_rests(struct scans *scans)
{
    int64_t next = INT64_MAX;
    const int64_t *until;
    GHashTableIter each;

    for (g_hash_table_iter_init(&each, scans->rests);
         g_hash_table_iter_next(&each, NULL, (void **)&until);) {
        next = MIN(next, *until);
        if (*until <= clock_steady_us())
            g_hash_table_iter_remove(&each);
    }
    return next;
}

int64_t scans_end_round(struct scans *scans)
{
    g_autoptr(GHashTable) costs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    GHashTableIter each;
    struct scan *scan;

    for (g_hash_table_iter_init(&each, scans->all);
         g_hash_table_iter_next(&each, (void **)&scan, NULL);) {
        if (!scan->asked) {
            if (scan->lasting && !scan->confirmed && (scan->job || scan->rows))
                rest_after_waste(scans, scan);
            g_hash_table_iter_remove(&each);
        } else if (scan->repeat || scan->error) {
            int64_t *cost = g_hash_table_lookup(costs, scan->lane);
            if (!cost)
                g_hash_table_insert(costs, scan->lane, cost = g_new0(int64_t, 1));
            *cost += scan->cost;
        }
    }
    int64_t next = end_rests(scans);
    scans->waiting = 0;
    for (g_hash_table_iter_init(&each, scans->all);
         g_hash_table_iter_next(&each, (void **)&scan, NULL);) {
        scan->asked = false;
        if (scan->job) {
            scans->waiting++;
        } else if (scan->repeat || scan->error) {
            const int64_t *cost = g_hash_table_lookup(costs, scan->lane);
            scan->due_at =
                scan->tried_at + scans_pace(*cost, scans->interval, scans->max_staleness);
            next = MIN(next, scan->due_at);
        }
    }
    return next;
}

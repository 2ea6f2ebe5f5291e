#include "backends/starrocks/freshness/scans.h"

#include "common/clock.h"

#include <glib.h>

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
    struct job *job;
    struct rows *rows;
    int64_t began_at, ended_at;
    char *error;
    int64_t tried_at, cost; /* of the last try, good or bad */
    int64_t due_at;
};

struct scans {
    struct workers *workers;
    int64_t interval, max_staleness, timeout;
    GHashTable *all;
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

    *scans = (struct scans){workers, interval, max_staleness, timeout, NULL, 0};
    scans->all = g_hash_table_new_full(hash_scan, same_scan, free_scan, NULL);
    return scans;
}

void scans_free(struct scans *scans)
{
    if (!scans)
        return;
    g_hash_table_unref(scans->all);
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
    }
    scan->asked = true;
    scan->repeat = request->repeat;
    collect(scan);
    if (!scan->job && (scan->tried_at < request->not_before || scan->due_at <= clock_steady_us())) {
        struct attempt *attempt = g_new0(struct attempt, 1);
        attempt->sql = g_strdup(scan->sql);
        attempt->synced = request->synced;
        attempt->timeout = scans->timeout;
        scan->job = workers_submit(scans->workers, scan->lane, run_attempt, attempt, free_attempt);
        scans->waiting++;
    }
    return (struct scan_answer){scan->began_at >= request->not_before ? scan->rows : NULL,
                                scan->began_at, scan->ended_at, scan->error};
}

/* A tenth of the time, or up to half of it where that keeps a model in use. */
int64_t scans_pace(int64_t cost, int64_t interval, int64_t max_staleness)
{
    int64_t spaced_out = MIN(10 * cost, max_staleness / 2);
    int64_t least = MAX(interval, 2 * cost);
    return MAX(spaced_out, least);
}

int64_t scans_end_round(struct scans *scans)
{
    g_autoptr(GHashTable) costs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    int64_t next = INT64_MAX;
    GHashTableIter each;
    struct scan *scan;

    for (g_hash_table_iter_init(&each, scans->all);
         g_hash_table_iter_next(&each, (void **)&scan, NULL);) {
        if (!scan->asked) {
            g_hash_table_iter_remove(&each);
        } else if (scan->repeat || scan->error) {
            int64_t *cost = g_hash_table_lookup(costs, scan->lane);
            if (!cost)
                g_hash_table_insert(costs, scan->lane, cost = g_new0(int64_t, 1));
            *cost += scan->cost;
        }
    }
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

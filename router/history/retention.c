#include "router/history/retention.h"

#include "common/clock.h"
#include "router/history/block.h"
#include "router/history/totals.h"

struct limits {
    int64_t now, cutoff, max_records;
    int64_t digested, shipped; /* the last ids that may go by size, and by age */
};

/* Ids are in the order in which statements ended, so old records are at the start. Those from the
 * future were made under a wrong clock, and must not stop the search. */
static bool delete_expired(struct db *db, const struct limits *limits)
{
    sqlite3_stmt *scan = db_query(db, "SELECT id, time FROM history WHERE id <= ? AND time <= ?",
                                  DB_NUMBERS(MIN(limits->digested, limits->shipped), limits->now));
    int64_t last = 0, count = 0;

    for (; count < limits->max_records && db_next(db, scan); count++) {
        if (sqlite3_column_int64(scan, 1) >= limits->cutoff)
            break;
        last = sqlite3_column_int64(scan, 0);
    }
    sqlite3_reset(scan);
    db_change(db, "DELETE FROM history WHERE id <= ? AND time < ?",
              DB_NUMBERS(last, limits->cutoff));
    return count == limits->max_records;
}

static bool delete_excess(struct db *db, const struct limits *limits, int64_t max_size,
                          int64_t *horizon)
{
    /* Few enough that even the largest records cost only a small part of the history. */
    int64_t step = CLAMP(max_size >> 20, 4, 256), page = db_number(db, "PRAGMA page_size");

    for (int64_t deleted = 0;;) {
        int64_t size = page * db_number(db, "PRAGMA page_count");
        int64_t used = size - page * db_number(db, "PRAGMA freelist_count");
        if (used <= max_size) {
            /* New records reuse free pages; the file need only shrink if max_size was lowered. */
            bool shrink = size > max_size + max_size / 8;
            if (shrink)
                db_run(db, "PRAGMA incremental_vacuum(1024)");
            return shrink;
        }
        if (deleted >= MIN(limits->max_records, 256 * step))
            return true;
        int64_t time = db_number(db, SCHEMA_OLDEST_TIME);
        int64_t count = db_change(
            db, "DELETE FROM history WHERE id <= min((SELECT min(id) FROM history) + ? - 1, ?)",
            DB_NUMBERS(step, limits->digested));
        if (count == 0)
            return false;
        deleted += count;
        *horizon = MAX(*horizon, MIN(time, limits->now));
    }
}

static void delete_blocks(struct db *db)
{
    int64_t oldest =
        db_number(db, "SELECT ifnull((SELECT min(id) FROM history), digested + 1) FROM progress");

    for (int level = 0; level < BLOCK_LEVELS; level++)
        db_change(db, "DELETE FROM blocks WHERE id >= ? AND id < ?",
                  DB_NUMBERS(block_key(level, 0), block_key(level, oldest)));
}

static bool delete_totals(struct db *db, int64_t now, int64_t horizon)
{
    enum {
        PERIODS_AT_ONCE = 10
    };
    int64_t deleted = 0;

    for (int span = 0; span < SPAN_COUNT; span++) {
        int64_t end = span == SPAN_MINUTE ? MAX(horizon, now - TOTALS_MINUTES_KEPT) : horizon;
        int64_t length = totals_span_length(span);
        for (int facet = 0; facet < FACET_COUNT; facet++)
            deleted += db_change(db,
                                 "DELETE FROM totals WHERE span = ?1 AND facet = ?2 AND start <= "
                                 "min(?3, ?4 + (SELECT min(start) FROM totals"
                                 " WHERE span = ?1 AND facet = ?2))",
                                 DB_NUMBERS(span, facet, end - length, PERIODS_AT_ONCE * length));
    }
    return deleted > 0;
}

bool retention_step(struct db *db, const struct history_config *config, int64_t max_records,
                    int64_t *horizon)
{
    struct limits limits = {.now = clock_unix_us(),
                            .max_records = max_records,
                            .digested = db_number(db, "SELECT digested FROM progress"),
                            .shipped = INT64_MAX};
    int64_t calm = clock_calm_us();

    /* A clock that jumps ahead must not empty the history. */
    limits.now = MIN(limits.now, calm);
    limits.cutoff = limits.now - config->max_age;
    *horizon = MAX(MIN(*horizon, limits.now), limits.cutoff);
    if (config->ship.url_count > 0)
        limits.shipped = db_number(db, "SELECT shipped FROM progress");

    bool more = delete_expired(db, &limits);
    more |= delete_totals(db, limits.now, *horizon);
    more |= delete_excess(db, &limits, config->max_size, horizon);
    delete_blocks(db);
    return more;
}

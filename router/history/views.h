/* What the history's totals say, as JSON. The time that these take does not grow with the number of
 * records. They block: keep them off the event loops. Call history_sync() first to see the latest
 * statements. Each returns a new reference, or NULL after filling err.
 *
 * from and to are Unix times, 0 for no bound. They are widened to whole minutes, or to whole hours
 * if they are far apart or long ago. Times in the results are ISO 8601. */
#pragma once

#include "router/history/search.h"

#include <jansson.h>

enum {
    VIEWS_MAX_POINTS = 150,
    VIEWS_GROUPED_RECORDS = 2000,
};

enum views_order {
    VIEWS_TOTAL,
    VIEWS_COUNT,
    VIEWS_MEAN,
    VIEWS_MAX,
};

json_t *views_overview(const char *path, int64_t from, int64_t to, struct error *err);

/* The first search->limit groups. The totals answer filters on time, engine, reason, database and
 * fingerprint; with any other, the newest VIEWS_GROUPED_RECORDS that pass are grouped. */
json_t *views_fingerprints(const char *path, const struct search *search, enum views_order order,
                           struct error *err);

/* {"since": time of the oldest record or null,
 *  "indexes": [{"model", "index", "hits", "duration_us", "last_used"}],
 *  "rules": [{"rule", "hits", "last_used"}]}, most hits first. */
json_t *views_hits(const char *path, int64_t from, int64_t to, struct error *err);

/* The queries that StarRocks answered, in whole or in part, by shape, database, engine and reason;
 * the `limit` that took most of its time, in that order. The text is that of the latest one without
 * an error:
 *
 * [{"fingerprint", "engine", "reason", "count", "starrocks_us", "last_seen", "query_id", "catalog",
 *   "database", "user", "detail", "sql", "parameters": null or [string or null]}] */
json_t *views_misses(const char *path, int64_t from, int64_t limit, struct error *err);

/* Writes a history of 30 days through the real writer, for tests/bench/history_views.py.
 *
 * The traffic is seeded: 2,000 shapes of query and 200 users, both with a Zipf distribution, and
 * one query in 50 with a shape that never comes again. */
#include "common/clock.h"
#include "router/history/history.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define PERIOD (30 * US_PER_DAY)

enum {
    SHAPES = 2000,
    USERS = 200,
};

/* From 0 to count - 1, each about as likely as the inverse of its rank. */
static int zipf(GRand *random, int count)
{
    return (int)pow(count + 1, g_rand_double(random)) - 1;
}

static void write_sql(GString *sql, GRand *random, int shape, int64_t serial)
{
    static const char *const columns[] = {
        "lo_shipmode", "lo_orderpriority", "lo_discount", "lo_quantity", "lo_orderdate",
        "lo_custkey",  "lo_suppkey",       "lo_partkey",  "lo_tax",      "lo_linenumber"};
    static const char *const measures[] = {"SUM(lo_revenue)", "COUNT(*)", "MAX(lo_supplycost)",
                                           "SUM(lo_extendedprice)"};
    bool once = g_rand_int_range(random, 0, 50) == 0;

    g_string_printf(sql,
                    "SELECT %s, %s AS %s_%" PRId64 " FROM lineorder WHERE lo_orderdate >= DATE "
                    "'199%d-0%d-01' AND lo_quantity < %d GROUP BY 1 ORDER BY 2 DESC LIMIT 1000",
                    columns[shape % 10], measures[shape / 10 % 4], once ? "adhoc" : "chart",
                    once ? serial : shape, g_rand_int_range(random, 2, 9),
                    g_rand_int_range(random, 1, 10), g_rand_int_range(random, 1, 51));
}

static void add(struct history *history, GRand *random, GString *sql, int64_t serial, int64_t time)
{
    int shape = zipf(random, SHAPES);
    bool hit = shape % 10 < 4 && g_rand_int_range(random, 0, 20) > 0;
    bool failed = g_rand_int_range(random, 0, 200) == 0;
    int64_t duration = (int64_t)(2000 * pow(hit ? 100 : 10000, g_rand_double(random)));
    char user[16];

    snprintf(user, sizeof user, "user%d", zipf(random, USERS));
    write_sql(sql, random, shape, serial);
    history_record(history, &(struct history_entry){
                                .time = time - duration,
                                .connection_id = (uint64_t)serial / 20,
                                .user = user,
                                .effective_user = user,
                                .client = "192.0.2.7:50000",
                                .application = shape % 3 ? "superset" : "jdbc",
                                .catalog = "default_catalog",
                                .database = "ssb",
                                .sql = sql->str,
                                .sql_len = sql->len,
                                .engine = hit ? HISTORY_ENGINE_KYLIN : HISTORY_ENGINE_STARROCKS,
                                .reason = hit ? REASON_COVERED : REASON_MISSING_MEASURE,
                                .rule = shape % 7 ? NULL : "reports",
                                .model = hit ? "sales" : NULL,
                                .index = 1 + 10000 * (shape % 4),
                                .duration_us = duration,
                                .kylin_us = hit ? duration : 0,
                                .starrocks_us = hit ? 0 : duration,
                                .rows = (uint64_t)zipf(random, 1000),
                                .bytes = (uint64_t)zipf(random, 1000000),
                                .error_code = failed ? 1064 : 0,
                                .error = failed ? "Memory of process exceed limit" : NULL,
                            });
}

int main(int argc, char **argv)
{
    struct error err;
    int64_t count, end;

    if (argc != 4 || !g_ascii_string_to_signed(argv[2], 10, 1, INT32_MAX, &count, NULL) ||
        !g_ascii_string_to_signed(argv[3], 10, 0, UINT32_MAX, &end, NULL)) {
        fputs("Usage: history_fill FILE RECORDS UNIX_TIME_OF_THE_LAST\n", stderr);
        return 2;
    }
    const struct history_config config = {.path = argv[1],
                                          .max_age = 2 * PERIOD,
                                          .max_size = INT64_C(1) << 40,
                                          .queue_size = 4 << 20};
    struct history *history = history_open(&config, false, &err);
    if (!history) {
        fprintf(stderr, "%s\n", err.text);
        return 1;
    }

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) sql = g_string_new("");
    struct history_stats stats;
    for (int64_t i = 1; i <= count; i++) {
        add(history, random, sql, i, end * US_PER_SECOND - (count - i) * (PERIOD / count));
        if (i % 4096 == 0 || i == count)
            history_sync(history, US_PER_HOUR);
    }
    history_stats(history, &stats);
    history_close(history);
    return stats.written != (uint64_t)count;
}

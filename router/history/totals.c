#include "router/history/totals.h"

#include "common/civil.h"

static int64_t round_up(int64_t time, int64_t unit)
{
    return civil_floor(time + unit - 1, unit);
}

struct period totals_widen(int64_t from, int64_t to)
{
    int64_t now = clock_unix_us(), minutes_from = now - TOTALS_MINUTES_KEPT + US_PER_HOUR;

    to = to ? to : now + 1;
    return (struct period){
        civil_floor(from, from >= minutes_from ? US_PER_MINUTE : US_PER_HOUR),
        round_up(to, to >= minutes_from ? US_PER_MINUTE : US_PER_HOUR),
    };
}

sqlite3_stmt *totals_select(struct db *db, enum totals_span span, enum totals_facet facet,
                            struct period period)
{
    return db_query(db,
                    "SELECT start, key, tally FROM totals WHERE span = ? AND facet = ?"
                    " AND start >= ? AND start < ? ORDER BY start",
                    DB_NUMBERS(span, facet, period.from, period.to));
}

static void group_free(void *group)
{
    tally_clear(&((struct group *)group)->tally);
    g_free(group);
}

GHashTable *groups_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, group_free);
}

struct tally *groups_add(GHashTable *groups, const char *key, const struct tally *tally)
{
    struct group *group = g_hash_table_lookup(groups, key);

    if (!group) {
        size_t size = strlen(key) + 1;
        group = g_malloc0(sizeof *group + size);
        memcpy(group->key, key, size);
        g_hash_table_insert(groups, group->key, group);
    }
    tally_merge(&group->tally, tally);
    return &group->tally;
}

static void add_rows(struct db *db, sqlite3_stmt *rows, GHashTable *groups)
{
    while (db_next(db, rows)) {
        const char *key = (const char *)sqlite3_column_text(rows, 1);
        tally_merge_column(groups_add(groups, key ? key : "", &(struct tally){0}), rows, 2);
    }
}

GHashTable *totals_sum(struct db *db, enum totals_facet facet, struct period period)
{
    GHashTable *groups = groups_new();
    enum totals_span span = SPAN_MINUTE;

    if (period.to > clock_unix_us()) /* nothing has happened yet in the rest of the day */
        period.to = round_up(period.to, US_PER_DAY);
    for (; span != SPAN_DAY; span++) {
        int64_t unit = totals_span_length(span + 1);
        struct period inner = {round_up(period.from, unit), civil_floor(period.to, unit)};
        struct period before = {period.from, inner.from}, after = {inner.to, period.to};
        if (inner.from >= inner.to)
            break;
        add_rows(db, totals_select(db, span, facet, before), groups);
        add_rows(db, totals_select(db, span, facet, after), groups);
        period = inner;
    }
    add_rows(db, totals_select(db, span, facet, period), groups);
    return groups;
}

#include "router/history/digest.h"

#include "common/civil.h"
#include "router/history/block.h"
#include "router/history/totals.h"

#define ONE_PERIOD "totals WHERE span = ?1 AND facet = ?2 AND start = ?3"

static const enum record_column_id wanted[] = {
    COLUMN_ID,           COLUMN_TIME,
    COLUMN_DURATION_US,  COLUMN_ROWS,
    COLUMN_BYTES,        COLUMN_QUERY_ID,
    COLUMN_KIND,         COLUMN_OUTCOME,
    COLUMN_ENGINE,       COLUMN_REASON,
    COLUMN_USER,         COLUMN_EFFECTIVE_USER,
    COLUMN_FINGERPRINT,  COLUMN_CONNECTION_ID,
    COLUMN_APPLICATION,  COLUMN_CATALOG,
    COLUMN_DATABASE,     COLUMN_RULE,
    COLUMN_MODEL,        COLUMN_INDEX,
    COLUMN_STARROCKS_US, COLUMN_STARROCKS_QUERY_ID,
    COLUMN_TABLES,       COLUMN_SQL,
};

/* The totals of one minute, hour or day, as far as the new records go. */
struct sums {
    int64_t start;
    GHashTable *groups[FACET_COUNT];
};

static void sums_free(void *sums)
{
    for (int facet = 0; facet < FACET_COUNT; facet++)
        g_hash_table_destroy(((struct sums *)sums)->groups[facet]);
    g_free(sums);
}

/* Of struct sums, by their start. */
static GHashTable *periods_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, sums_free);
}

static struct sums *sums_at(GHashTable *periods, enum totals_span span, int64_t time)
{
    int64_t start = civil_floor(time, totals_span_length(span));
    struct sums *sums = g_hash_table_lookup(periods, &start);

    if (!sums) {
        sums = g_new(struct sums, 1);
        sums->start = start;
        for (int facet = 0; facet < FACET_COUNT; facet++)
            sums->groups[facet] = groups_new();
        g_hash_table_insert(periods, &sums->start, sums);
    }
    return sums;
}

static void add_to_sums(GHashTable *minutes, const struct record_row *row)
{
    const struct record_cell *cells = row->cells, *reason = &cells[COLUMN_REASON];
    GHashTable **groups = sums_at(minutes, SPAN_MINUTE, cells[COLUMN_TIME].number)->groups;
    struct tally tally = tally_of_row(row);

    if (!reason->present) {
        if (record_cell_is(&cells[COLUMN_KIND], history_kind_name(HISTORY_KIND_GAP)))
            groups_add(groups[FACET_GAP], "", &tally);
        return;
    }
    tally_add_duration(groups_add(groups[FACET_ENGINE], cells[COLUMN_ENGINE].text, &tally),
                       tally.of[TALLY_DURATION]);
    if (tally.of[TALLY_QUERIES] && tally.of[TALLY_ENGINES + HISTORY_ENGINE_STARROCKS])
        groups_add(groups[FACET_MISS], reason->text, &tally);
    if (cells[COLUMN_RULE].present)
        groups_add(groups[FACET_RULE], cells[COLUMN_RULE].text, &tally);
    if (cells[COLUMN_MODEL].present) {
        g_autofree char *key =
            g_strdup_printf("%" G_GINT64_FORMAT TOTALS_SEPARATOR "%s", cells[COLUMN_INDEX].number,
                            cells[COLUMN_MODEL].text);
        groups_add(groups[FACET_INDEX], key, &tally);
    }
    if (cells[COLUMN_FINGERPRINT].present) { /* in the order of enum totals_shape_part */
        g_autofree char *key =
            g_strjoin(TOTALS_SEPARATOR, cells[COLUMN_FINGERPRINT].text, cells[COLUMN_ENGINE].text,
                      reason->text, cells[COLUMN_CATALOG].text, cells[COLUMN_DATABASE].text, NULL);
        groups_add(groups[FACET_SHAPE], key, &tally);
    }
}

/* Stores the blocks that hold record `id` but not record `next`, which is 0 at the end. */
static void close_blocks(struct db *db, struct block blocks[BLOCK_LEVELS], int64_t id, int64_t next)
{
    struct block stored;

    for (int level = 0; level < BLOCK_LEVELS; level++) {
        int64_t key = block_key(level, id);
        if (next && key == block_key(level, next))
            break;
        if (level + 1 < BLOCK_LEVELS)
            block_merge(&blocks[level + 1], &blocks[level]);
        block_read(db, key, true, &stored);
        block_merge(&stored, &blocks[level]);
        block_clear(&blocks[level]);
        block_write(db, key, &stored);
    }
}

/* Adds what the file has to the group, and stores that. True if the file had nothing. */
static bool store_group(struct db *db, enum totals_span span, enum totals_facet facet,
                        int64_t start, struct group *group)
{
    sqlite3_stmt *read = db_query(db, "SELECT tally FROM " ONE_PERIOD " AND key = ?4",
                                  DB_NUMBERS(span, facet, start));
    uint8_t encoded[TALLY_MAX_SIZE];
    bool is_new = true;

    sqlite3_bind_text(read, 4, group->key, -1, SQLITE_STATIC);
    for (; db_next(db, read); is_new = false)
        tally_merge_column(&group->tally, read, 0);

    sqlite3_stmt *write = db_query(db, "REPLACE INTO totals VALUES (?1, ?2, ?3, ?5, ?4, ?6)",
                                   DB_NUMBERS(span, facet, start, group->tally.of[TALLY_DURATION]));
    sqlite3_bind_text(write, 5, group->key, -1, SQLITE_STATIC);
    sqlite3_bind_blob(write, 6, encoded, (int)tally_encode(&group->tally, encoded), SQLITE_STATIC);
    db_next(db, write);
    return is_new;
}

/* Also adds them to the sums of the next span, which are `wider`. */
static void store_sums(struct db *db, enum totals_span span, const struct sums *sums,
                       const struct sums *wider, int64_t max_shapes)
{
    bool kept = span != SPAN_MINUTE || sums->start >= clock_unix_us() - TOTALS_MINUTES_KEPT;
    bool more_shapes = false;
    GHashTableIter iter;

    for (int facet = 0; facet < FACET_COUNT; facet++) {
        g_hash_table_iter_init(&iter, sums->groups[facet]);
        for (struct group *group; g_hash_table_iter_next(&iter, NULL, (void **)&group);) {
            if (span != SPAN_DAY)
                groups_add(wider->groups[facet], group->key, &group->tally);
            if (kept && store_group(db, span, facet, sums->start, group))
                more_shapes |= facet == FACET_SHAPE;
        }
    }
    if (more_shapes)
        db_change(
            db,
            "DELETE FROM " ONE_PERIOD " AND (SELECT count(*) FROM " ONE_PERIOD ") > ?4 * 3 / 2"
            " AND key IN (SELECT key FROM " ONE_PERIOD " ORDER BY weight DESC LIMIT -1 OFFSET ?4)",
            DB_NUMBERS(span, FACET_SHAPE, sums->start, max_shapes));
}

/* Stores the periods of one span, and then those of the wider ones. */
static void store_periods(struct db *db, enum totals_span span, GHashTable *periods,
                          int64_t max_shapes)
{
    g_autoptr(GHashTable) wider = periods_new();
    GHashTableIter iter;

    g_hash_table_iter_init(&iter, periods);
    for (struct sums *sums; g_hash_table_iter_next(&iter, NULL, (void **)&sums);)
        store_sums(db, span, sums, sums_at(wider, span + 1, sums->start), max_shapes);
    if (span != SPAN_DAY)
        store_periods(db, span + 1, wider, max_shapes);
}

static sqlite3_stmt *select_new(struct db *db, int64_t limit)
{
    g_autoptr(GString) sql = g_string_new("");

    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        g_string_append_printf(sql, "%s `%s`", i ? "," : "SELECT", record_columns[wanted[i]].name);
    g_string_append(sql, " FROM history WHERE id > (SELECT digested FROM progress)"
                         " ORDER BY id LIMIT ?");
    return db_query(db, sql->str, &limit, 1);
}

bool digest_step(struct db *db, int64_t max_records, int64_t max_shapes)
{
    g_autoptr(GHashTable) minutes = periods_new();
    struct block blocks[BLOCK_LEVELS]; /* as far as the new records go */
    struct record_row row = {0};
    int64_t last = 0, count = 0;

    for (int level = 0; level < BLOCK_LEVELS; level++)
        block_clear(&blocks[level]);
    for (sqlite3_stmt *scan = select_new(db, max_records); db_next(db, scan); count++) {
        int64_t id = sqlite3_column_int64(scan, 0);
        if (last)
            close_blocks(db, blocks, last, id);
        for (int i = 0; i < (int)COUNT_OF(wanted); i++)
            schema_read_cell(scan, i, wanted[i], &row);
        last = id;
        block_add_row(&blocks[0], &row);
        add_to_sums(minutes, &row);
    }
    if (last) {
        close_blocks(db, blocks, last, 0);
        store_periods(db, SPAN_MINUTE, minutes, max_shapes);
        db_change(db, "UPDATE progress SET digested = ?", &last, 1);
    }
    return count == max_records;
}

#include "router/history/digest.h"

#include "common/civil.h"
#include "router/history/block.h"
#include "router/history/totals.h"

#include <xxhash.h>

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

/* A row of `totals`, as far as the new records go. */
struct sum {
    int64_t start;
    enum totals_facet facet;
    const char *key;
    size_t len;
    struct tally tally;
};

enum digest_statement {
    READ_BLOCK,
    WRITE_BLOCK,
    READ_TOTAL,
    WRITE_TOTAL,
    PRUNE,
    STATEMENT_COUNT,
};

struct digest {
    sqlite3_stmt *scan, *statements[STATEMENT_COUNT];
    struct block blocks[BLOCK_LEVELS]; /* as far as the new records go */
    GHashTable *sums;
    GString *key;
};

static guint hash_sum(const void *arg)
{
    const struct sum *sum = arg;
    return (guint)XXH3_64bits_withSeed(sum->key, sum->len, (uint64_t)sum->start + sum->facet);
}

static gboolean is_same_sum(const void *a, const void *b)
{
    const struct sum *x = a, *y = b;
    return x->start == y->start && x->facet == y->facet && x->len == y->len &&
           memcmp(x->key, y->key, x->len) == 0;
}

static void sum_free(void *sum)
{
    tally_clear(&((struct sum *)sum)->tally);
    g_free(sum);
}

static GHashTable *sums_new(void)
{
    return g_hash_table_new_full(hash_sum, is_same_sum, sum_free, NULL);
}

static struct tally *add_sum(GHashTable *sums, const struct sum *part)
{
    struct sum *sum = g_hash_table_lookup(sums, part);

    if (!sum) {
        sum = g_malloc(sizeof *sum + part->len);
        *sum = (struct sum){part->start, part->facet, memcpy(sum + 1, part->key, part->len),
                            part->len, .tally.durations = NULL};
        g_hash_table_add(sums, sum);
    }
    tally_merge(&sum->tally, &part->tally);
    return &sum->tally;
}

static struct tally *add_under(struct digest *d, struct sum *part, enum totals_facet facet,
                               const char *key, size_t len)
{
    part->facet = facet;
    part->key = key;
    part->len = len;
    return add_sum(d->sums, part);
}

static void add_to_sums(struct digest *d, const struct record_row *row)
{
    static const enum record_column_id shape[SHAPE_PARTS] = {
        COLUMN_FINGERPRINT, COLUMN_ENGINE, COLUMN_REASON, COLUMN_CATALOG, COLUMN_DATABASE};
    const struct record_cell *cells = row->cells, *engine = &cells[COLUMN_ENGINE];
    const struct record_cell *reason = &cells[COLUMN_REASON], *rule = &cells[COLUMN_RULE];
    struct sum part = {.start = civil_floor(cells[COLUMN_TIME].number, US_PER_MINUTE),
                       .tally = tally_of_row(row)};
    const int64_t *of = part.tally.of;

    if (!reason->present) {
        if (record_cell_is(&cells[COLUMN_KIND], history_kind_name(HISTORY_KIND_GAP)))
            add_under(d, &part, FACET_GAP, "", 0);
        return;
    }
    tally_add_duration(add_under(d, &part, FACET_ENGINE, engine->text, engine->len),
                       of[TALLY_DURATION]);
    if (of[TALLY_QUERIES] && of[TALLY_ENGINES + HISTORY_ENGINE_STARROCKS])
        add_under(d, &part, FACET_MISS, reason->text, reason->len);
    if (rule->present)
        add_under(d, &part, FACET_RULE, rule->text, rule->len);
    if (cells[COLUMN_MODEL].present) {
        g_string_printf(d->key, "%" G_GINT64_FORMAT TOTALS_SEPARATOR "%s",
                        cells[COLUMN_INDEX].number, cells[COLUMN_MODEL].text);
        add_under(d, &part, FACET_INDEX, d->key->str, d->key->len);
    }
    if (cells[COLUMN_FINGERPRINT].present) {
        g_string_truncate(d->key, 0);
        for (int i = 0; i < SHAPE_PARTS; i++) {
            g_string_append_len(d->key, cells[shape[i]].text, (gssize)cells[shape[i]].len);
            g_string_append_c(d->key, *TOTALS_SEPARATOR);
        }
        add_under(d, &part, FACET_SHAPE, d->key->str, d->key->len - 1);
    }
}

/* Stores the blocks that hold record `id` but not record `next`, which is 0 at the end. */
static int close_blocks(struct digest *d, int64_t id, int64_t next)
{
    struct block stored;
    int code = SQLITE_OK;

    for (int level = 0; level < BLOCK_LEVELS && code == SQLITE_OK; level++) {
        int64_t key = block_key(level, id);
        if (next && key == block_key(level, next))
            break;
        if (level + 1 < BLOCK_LEVELS)
            block_merge(&d->blocks[level + 1], &d->blocks[level]);
        code = block_read(d->statements[READ_BLOCK], key, true, &stored);
        block_merge(&stored, &d->blocks[level]);
        block_clear(&d->blocks[level]);
        if (code == SQLITE_OK)
            code = block_write(d->statements[WRITE_BLOCK], key, &stored);
    }
    return code;
}

static void bind_sum(sqlite3_stmt *statement, enum totals_span span, const struct sum *sum)
{
    schema_bind(statement, SCHEMA_NUMBERS(span, sum->facet, sum->start));
    sqlite3_bind_text(statement, 4, sum->key, (int)sum->len, SQLITE_STATIC);
}

static int store_sum(struct digest *d, enum totals_span span, struct sum *sum, bool *is_new)
{
    sqlite3_stmt *read = d->statements[READ_TOTAL], *write = d->statements[WRITE_TOTAL];
    uint8_t encoded[TALLY_MAX_SIZE];

    bind_sum(read, span, sum);
    *is_new = sqlite3_step(read) != SQLITE_ROW;
    if (!*is_new) {
        const uint8_t *stored = sqlite3_column_blob(read, 0);
        tally_merge_encoded(&sum->tally, stored, (size_t)sqlite3_column_bytes(read, 0));
    }
    int code = sqlite3_reset(read);
    bind_sum(write, span, sum);
    sqlite3_bind_int64(write, 5, sum->tally.of[TALLY_DURATION]);
    sqlite3_bind_blob(write, 6, encoded, (int)tally_encode(&sum->tally, encoded), SQLITE_STATIC);
    return code == SQLITE_OK ? schema_step(write) : code;
}

/* Stores the sums of one span, and replaces them with those of the next. */
static int store_sums(struct digest *d, enum totals_span span, int64_t max_shapes)
{
    g_autoptr(GHashTable) sums = g_steal_pointer(&d->sums);
    g_autoptr(GHashTable) grown = g_hash_table_new(g_int64_hash, g_int64_equal);
    int64_t oldest = span == SPAN_MINUTE ? clock_unix_us() - TOTALS_MINUTES_KEPT : INT64_MIN;
    GHashTableIter iter;
    int code = SQLITE_OK;
    void *item;

    d->sums = sums_new();
    g_hash_table_iter_init(&iter, sums);
    while (code == SQLITE_OK && g_hash_table_iter_next(&iter, &item, NULL)) {
        struct sum *sum = item, wider = *sum;
        bool is_new = false;
        wider.start = civil_floor(sum->start, totals_span_length(span + 1));
        if (span != SPAN_DAY)
            add_sum(d->sums, &wider);
        if (sum->start >= oldest)
            code = store_sum(d, span, sum, &is_new);
        if (is_new && sum->facet == FACET_SHAPE)
            g_hash_table_add(grown, &sum->start);
    }
    g_hash_table_iter_init(&iter, grown);
    while (code == SQLITE_OK && g_hash_table_iter_next(&iter, &item, NULL)) {
        schema_bind(d->statements[PRUNE],
                    SCHEMA_NUMBERS(span, FACET_SHAPE, *(int64_t *)item, max_shapes));
        code = schema_step(d->statements[PRUNE]);
    }
    return code;
}

static int prepare_scan(sqlite3 *db, sqlite3_stmt **scan)
{
    g_autoptr(GString) sql = g_string_new("");

    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        g_string_append_printf(sql, "%s `%s`", i ? "," : "SELECT", record_columns[wanted[i]].name);
    g_string_append(sql, " FROM history WHERE id > (SELECT digested FROM progress) ORDER BY id");
    return schema_prepare(db, sql->str, scan);
}

static int prepare_writes(sqlite3 *db, sqlite3_stmt **statements)
{
#define PERIOD "totals WHERE span = ?1 AND facet = ?2 AND start = ?3"
    static const char *const texts[STATEMENT_COUNT] = {
        [READ_BLOCK] = BLOCK_SELECT,
        [WRITE_BLOCK] = BLOCK_REPLACE,
        [READ_TOTAL] = "SELECT tally FROM " PERIOD " AND key = ?4",
        [WRITE_TOTAL] = "REPLACE INTO totals VALUES (?, ?, ?, ?, ?, ?)",
        [PRUNE] =
            "DELETE FROM " PERIOD " AND (SELECT count(*) FROM " PERIOD ") > ?4 * 3 / 2"
            " AND key IN (SELECT key FROM " PERIOD " ORDER BY weight DESC LIMIT -1 OFFSET ?4)",
    };
#undef PERIOD
    int code = SQLITE_OK;

    for (int i = 0; i < STATEMENT_COUNT && code == SQLITE_OK; i++)
        code = schema_prepare(db, texts[i], &statements[i]);
    return code;
}

int digest_step(sqlite3 *db, int64_t max_records, int64_t max_shapes, bool *more)
{
    struct digest d = {.sums = sums_new(), .key = g_string_new("")};
    struct record_row row = {0};
    int64_t last = 0, count = 0;
    int code = prepare_scan(db, &d.scan);

    for (int level = 0; level < BLOCK_LEVELS; level++)
        block_clear(&d.blocks[level]);
    for (; code == SQLITE_OK && count < max_records && sqlite3_step(d.scan) == SQLITE_ROW;
         count++) {
        for (int i = 0; i < (int)COUNT_OF(wanted); i++)
            schema_read_cell(d.scan, i, wanted[i], &row);
        int64_t id = row.cells[COLUMN_ID].number;
        code = last ? close_blocks(&d, last, id) : prepare_writes(db, d.statements);
        last = id;
        block_add_row(&d.blocks[0], &row);
        add_to_sums(&d, &row);
    }
    int scanned = sqlite3_finalize(d.scan);
    code = code == SQLITE_OK ? scanned : code;
    *more |= count == max_records;

    if (code == SQLITE_OK && last)
        code = close_blocks(&d, last, 0);
    for (int span = 0; span < SPAN_COUNT && code == SQLITE_OK; span++)
        code = store_sums(&d, span, max_shapes);
    if (code == SQLITE_OK && last)
        code = schema_run_with(db, "UPDATE progress SET digested = ?", &last, 1);
    for (int i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(d.statements[i]);
    g_hash_table_destroy(d.sums);
    g_string_free(d.key, true);
    return code;
}

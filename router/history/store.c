#include "router/history/store.h"

#include "common/clock.h"
#include "common/utf8.h"
#include "router/history/digest.h"
#include "router/history/retention.h"
#include "router/history/schema.h"

struct store {
    const struct history_config *config;
    struct db *db;
    sqlite3_stmt *add_record, *add_running;
    struct record_scratch scratch;
    int64_t horizon;
};

struct store *store_open(const struct history_config *config, struct error *err)
{
    struct db *db = schema_open(config->path, true, err);

    if (!db)
        return NULL;
    struct store *store = g_new(struct store, 1);
    *store = (struct store){config, db, .add_record = schema_insert(db, "INSERT INTO history"),
                            .add_running = schema_insert(db, "REPLACE INTO running")};
    if (config->durability == HISTORY_STRICT)
        db_run(db, "PRAGMA synchronous = FULL");
    db_run(db, "PRAGMA secure_delete = ON");
    db_query(db, "SELECT " SCHEMA_LAST_ID, NULL, 0); /* so that a missing table stops the start */
    if (db_take_error(db, err)) {
        error_set(err, "cannot use the history %s: %s", config->path, err->text);
        store_close(store);
        return NULL;
    }
    return store;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    db_close(store->db);
    record_scratch_free(&store->scratch);
    g_free(store);
}

/* Every reader of SQLite expects UTF-8 without NULs, so other bytes are stored as \xNN. */
static int bind_text(sqlite3_stmt *insert, int position, const struct record_cell *cell)
{
    const char *text = cell->text, *end = text + cell->len, *bad;

    if (utf8_is_valid(text, cell->len))
        return sqlite3_bind_text(insert, position, text, (int)cell->len, SQLITE_STATIC);
    GString *valid = g_string_new("");
    for (; !g_utf8_validate_len(text, (size_t)(end - text), &bad); text = bad + 1)
        g_string_append_printf(valid, "%.*s\\x%02x", (int)(bad - text), text, (unsigned char)*bad);
    g_string_append_len(valid, text, end - text);
    return sqlite3_bind_text(insert, position, g_string_free(valid, false), -1, g_free);
}

/* A running statement has no id. */
static void insert(struct store *store, const struct record *record, int64_t id)
{
    sqlite3_stmt *statement = id ? store->add_record : store->add_running;
    struct record_row row;

    record_to_row(record, id == 0, &row, &store->scratch);
    row.cells[COLUMN_ID] = (struct record_cell){.present = id, .number = id};
    sqlite3_clear_bindings(statement);
    for (int i = 0; i < COLUMN_COUNT; i++) {
        const struct record_cell *cell = &row.cells[i];
        if (cell->present)
            db_note(store->db, cell->text ? bind_text(statement, i + 1, cell)
                                          : sqlite3_bind_int64(statement, i + 1, cell->number));
    }
    db_next(store->db, statement);
}

static void add_records(struct store *store, const struct store_batch *batch)
{
    struct db *db = store->db;
    sqlite3_stmt *end_running = db_query(db, "DELETE FROM running WHERE query_id = ?", NULL, 0);
    int64_t id = db_number(db, "SELECT " SCHEMA_LAST_ID);

    if (batch->gap)
        insert(store, batch->gap, ++id);
    for (guint i = 0; i < batch->records->len && !db->code; i++) {
        const struct record *record = batch->records->pdata[i];
        insert(store, record, ++id);
        if (record->entry.announced) {
            sqlite3_bind_text(end_running, 1, record->entry.query_id, -1, SQLITE_STATIC);
            db_next(db, end_running);
        }
    }
}

static void recover(struct db *db)
{
    db_run(db, "UPDATE running SET id = " SCHEMA_LAST_ID " + numbered.n,"
               "  outcome = 'unfinished',"
               "  duration_us = max(duration_us, (SELECT alive FROM progress) - time)"
               " FROM (SELECT query_id, row_number() OVER (ORDER BY time) AS n"
               "  FROM running) AS numbered WHERE numbered.query_id = running.query_id;"
               "INSERT INTO history SELECT * FROM running;"
               "DELETE FROM running");
}

static enum store_result commit(struct db *db, struct error *err)
{
    int code = db_commit(db, err);

    if (code == SQLITE_OK)
        return STORE_DONE;
    if (code == SQLITE_BUSY)
        return STORE_LOCKED;
    /* An emptied log can be written over, where a longer one would find no room. */
    sqlite3_wal_checkpoint(db->handle, NULL);
    return STORE_FAILED;
}

enum store_result store_write(struct store *store, const struct store_batch *batch,
                              struct error *err)
{
    struct db *db = store->db;
    int moved = 0;

    /* SQLite would go on writing to a file that nobody can find. */
    sqlite3_file_control(db->handle, NULL, SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved) {
        error_set(err, "the file has been moved or deleted; put it back, or restart turnout");
        return STORE_FAILED;
    }
    db_run(db, "BEGIN IMMEDIATE");
    if (batch->recover)
        recover(db);
    if (batch->all_running)
        db_run(db, "DELETE FROM running");
    add_records(store, batch);
    for (guint i = 0; batch->running && i < batch->running->len && !db->code; i++)
        insert(store, batch->running->pdata[i], 0);
    if (batch->alive)
        db_change(db, "UPDATE progress SET alive = ?", DB_NUMBERS(clock_unix_us()));
    if (batch->noted_gap)
        db_change(db, "UPDATE progress SET last_gap = ?", DB_NUMBERS(batch->noted_gap));
    return commit(db, err);
}

int64_t store_last_gap(struct store *store)
{
    int64_t start = db_number(store->db, "SELECT last_gap FROM progress");

    db_take_error(store->db, &(struct error){0}); /* a gap told twice is better than none */
    return start;
}

bool store_tidy(struct store *store, bool *more, struct error *err)
{
    /* Totals must leave room for records, however small the file is to be. */
    int64_t max_shapes = CLAMP(store->config->max_size >> 15, 32, DIGEST_MAX_SHAPES);
    int64_t horizon = store->horizon;

    db_run(store->db, "BEGIN IMMEDIATE");
    *more = digest_step(store->db, STORE_TIDY_STEP, max_shapes);
    *more |= retention_step(store->db, store->config, STORE_TIDY_STEP, &horizon);
    bool ok = commit(store->db, err) == STORE_DONE;
    if (ok)
        store->horizon = horizon;
    *more &= ok;
    return ok;
}

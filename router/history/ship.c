#include "router/history/ship.h"

#include "backends/starrocks/metadata/connection.h"
#include "common/background.h"
#include "common/civil.h"
#include "common/escape.h"
#include "router/history/history.h"
#include "router/history/lock_file.h"
#include "router/history/schema.h"
#include "router/history/stream_load.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <xxhash.h>

#define GRACE (3 * US_PER_SECOND)
#define MAX_BACKOFF US_PER_MINUTE

struct ship {
    const struct ship_config *config;
    struct history *history;
    struct db *db;
    struct stream_load load;
    struct background thread;
    struct error trouble;     /* the last that was logged */
    _Atomic int64_t deadline; /* of a stop, by g_get_monotonic_time(); else 0 */

    GMutex lock;
    struct ship_stats stats;
};

struct batch {
    struct buf body;
    int64_t count, first, last, first_time;
    XXH128_hash_t hash;
    bool full;
};

/* How many of a record's columns each format of the table has. A load drops the keys that are no
 * columns, so an older table still gets every record. */
static const int format_columns[] = {[1] = COLUMN_EVIDENCE_AGE_US, [SHIP_FORMAT] = COLUMN_COUNT};

#define FORMAT_COMMENT "'turnout history, format " G_STRINGIFY(SHIP_FORMAT) "'"

static const char *column_type(enum record_column_id column)
{
    static const char *const types[] = {[RECORD_NUMBER] = "BIGINT",
                                        [RECORD_TEXT] = "VARCHAR(65533)",
                                        [RECORD_BOOL] = "BOOLEAN",
                                        [RECORD_JSON] = "VARCHAR(1048576)"};
    bool is_long = column == COLUMN_SQL || column == COLUMN_KYLIN_SQL ||
                   column == COLUMN_STARROCKS_SQL || column == COLUMN_TABLES;

    return types[is_long ? RECORD_JSON : record_columns[column].type];
}

static void add_table(struct buf *out, const char *verb, const char *database, const char *table)
{
    buf_addf(out, "%s TABLE ", verb);
    if (database) {
        connection_add_name(out, database);
        buf_addc(out, '.');
    }
    connection_add_name(out, table);
}

void ship_write_ddl(const char *database, const char *table, struct buf *out)
{
    add_table(out, "CREATE", database, table);
    buf_adds(out, " (\n  `time` DATETIME NOT NULL COMMENT 'UTC',\n"
                  "  `query_id` VARCHAR(36) NOT NULL,\n"
                  "  `router` VARCHAR(65533) NOT NULL");
    for (int i = 0; i < COLUMN_COUNT; i++) {
        if (i != COLUMN_TIME && i != COLUMN_QUERY_ID)
            buf_addf(out, ",\n  `%s` %s", record_columns[i].name, column_type(i));
    }
    buf_adds(out, "\n)\nPRIMARY KEY (`time`, `query_id`)\n"
                  "COMMENT " FORMAT_COMMENT "\n"
                  "PARTITION BY date_trunc('day', `time`)\n"
                  "DISTRIBUTED BY HASH (`query_id`);\n");
}

void ship_write_upgrade(const char *database, const char *table, int format, struct buf *out)
{
    if (format == SHIP_FORMAT)
        return;
    add_table(out, "ALTER", database, table);
    for (int i = format_columns[format]; i < COLUMN_COUNT; i++)
        buf_addf(out, " ADD COLUMN `%s` %s%s", record_columns[i].name, column_type(i),
                 i + 1 < COLUMN_COUNT ? "," : ";\n");
    add_table(out, "ALTER", database, table);
    buf_adds(out, " COMMENT = " FORMAT_COMMENT ";\n");
}

static void add_row(struct batch *batch, const char *router, const struct record_row *row)
{
    const struct record_cell *query_id = &row->cells[COLUMN_QUERY_ID];
    struct buf *out = &batch->body;
    char time[CIVIL_TEXT_SIZE];

    buf_adds(out, batch->count ? ",\n{\"router\":" : "[{\"router\":");
    escape_json(out, router, strlen(router));
    for (int i = 0; i < COLUMN_COUNT; i++) {
        const struct record_cell *cell = &row->cells[i];
        buf_addf(out, ",\"%s\":", record_columns[i].name);
        if (!cell->present)
            buf_adds(out, "null");
        else if (cell->text)
            escape_json(out, cell->text, cell->len);
        else if (record_columns[i].type == RECORD_TIME)
            buf_addf(out, "\"%s\"", civil_format(cell->number, true, time));
        else
            buf_addf(out, "%" PRId64, cell->number);
    }
    buf_addc(out, '}');

    batch->last = row->cells[COLUMN_ID].number;
    if (batch->count++ == 0) {
        batch->first = batch->last;
        batch->first_time = row->cells[COLUMN_TIME].number;
    }
    batch->hash = XXH3_128bits_withSeed(query_id->text, query_id->len,
                                        batch->hash.low64 ^ batch->hash.high64);
}

/* The records after `after`: up to `last`, or if that is 0, as many as make a load. */
static void read_batch(struct ship *ship, int64_t after, int64_t last, struct batch *batch)
{
    const char *router = ship->config->router ? ship->config->router : g_get_host_name();
    sqlite3_stmt *scan = schema_select(ship->db, "history WHERE id > ? AND id <= ? ORDER BY id",
                                       DB_NUMBERS(after, last ? last : INT64_MAX));
    struct record_row row;

    while (!batch->full && db_next(ship->db, scan)) {
        schema_read_row(scan, &row);
        add_row(batch, router, &row);
        batch->full = !last && (int64_t)batch->body.len >= ship->config->batch_size;
    }
    sqlite3_reset(scan);
    if (batch->count > 0)
        buf_addc(&batch->body, ']');
    if (batch->body.failed)
        db_note(ship->db, SQLITE_NOMEM);
}

/* Returns the last id that is shipped. */
static int64_t choose_batch(struct ship *ship, struct batch *batch)
{
    struct db *db = ship->db;

    /* The first time: what retention has deleted so far is no loss. */
    if (db_number(db, "SELECT shipped IS NULL FROM progress"))
        db_run(db, "UPDATE progress SET shipped = ifnull("
                   "(SELECT min(id) - 1 FROM history), digested)");
    int64_t shipped = db_number(db, "SELECT shipped FROM progress");
    int64_t shipping = db_number(db, "SELECT shipping FROM progress");

    if (shipping > shipped)
        read_batch(ship, shipped, shipping, batch);
    if (batch->count > 0) {
        batch->full = true;
        return shipped;
    }
    read_batch(ship, shipped, 0, batch);
    if (batch->count > 0)
        db_change(db, "UPDATE progress SET shipping = ?", &batch->last, 1);
    return shipped;
}

static void record_loss(struct ship *ship, int64_t records, int64_t time)
{
    struct gap gap = {
        records, time, time, {"retention deleted them before they were known to be shipped"}};
    struct history_entry entry = gap_entry(&gap);

    log_event(LOG_LEVEL_ERROR, "history records were deleted before they were shipped",
              LOG_NUMBER("records", records));
    history_record(ship->history, &entry);
}

static bool check_file(struct db *db, struct error *err)
{
    if (db_take_error(db, err) == SQLITE_OK)
        return true;
    error_set(err, "cannot use the history's file: %s", err->text);
    return false;
}

static bool send_batch(struct ship *ship, int64_t shipped, const struct batch *batch,
                       struct error *err)
{
    g_autofree char *label =
        g_strdup_printf("turnout_%016" PRIx64 "%016" PRIx64, batch->hash.high64, batch->hash.low64);
    int64_t lost = batch->first - shipped - 1;

    if (!stream_load_send(&ship->load, label, &batch->body, batch->count, err))
        return false;
    db_change(ship->db, "UPDATE progress SET shipped = ?", &batch->last, 1);
    if (!check_file(ship->db, err))
        return false;
    if (lost > 0)
        record_loss(ship, lost, batch->first_time);
    g_mutex_lock(&ship->lock);
    ship->stats.shipped += (uint64_t)batch->count;
    ship->stats.lost += (uint64_t)lost;
    ship->stats.last_success = clock_unix_us();
    g_mutex_unlock(&ship->lock);
    return true;
}

static void report(struct ship *ship, bool ok, const struct error *err)
{
    int64_t pending = db_number(ship->db, "SELECT " SCHEMA_LAST_ID " - shipped FROM progress");

    db_take_error(ship->db, &(struct error){0}); /* the next load meets it again */
    if (!ok && strcmp(err->text, ship->trouble.text) != 0)
        log_event(LOG_LEVEL_WARNING, "cannot ship the history", LOG_TEXT("cause", err->text),
                  LOG_NUMBER("pending", pending));
    else if (ok && ship->trouble.text[0])
        log_info("the history is being shipped again");
    error_set(&ship->trouble, "%s", ok ? "" : err->text);

    g_mutex_lock(&ship->lock);
    ship->stats.failing = !ok;
    ship->stats.pending = (uint64_t)pending;
    g_mutex_unlock(&ship->lock);
}

/* Sets *more if another load should follow at once. */
static bool ship_once(struct ship *ship, bool *more)
{
    struct batch batch = {.body.limit = 128 << 20};
    struct error err;
    int64_t shipped = choose_batch(ship, &batch);
    bool ok =
        check_file(ship->db, &err) && (batch.count == 0 || send_batch(ship, shipped, &batch, &err));

    *more = ok && batch.full;
    buf_free(&batch.body);
    report(ship, ok, &err);
    return ok;
}

static bool is_out_of_time(void *arg)
{
    int64_t deadline = ((struct ship *)arg)->deadline;
    return deadline && g_get_monotonic_time() >= deadline;
}

static void *run(void *arg)
{
    struct ship *ship = arg;
    int64_t interval = ship->config->interval, delay = interval;

    for (bool more, last_turn = false; !is_out_of_time(ship);) {
        bool ok = ship_once(ship, &more);
        if (last_turn && !more)
            break;
        delay = ok ? interval : MIN(2 * delay, MAX(MIN(16 * interval, MAX_BACKOFF), interval));
        if (!more)
            background_rest(&ship->thread, delay);
        last_turn = ship->deadline != 0;
    }
    return NULL;
}

struct ship *ship_start(const struct ship_config *config, const char *path, struct history *history,
                        struct error *err)
{
    struct db *db = schema_open(path, true, err);

    if (!db)
        return NULL;
    struct ship *ship = g_new(struct ship, 1);
    *ship = (struct ship){config, history, db, .load = {config, is_out_of_time, .arg = ship},
                          .stats.enabled = true};
    g_mutex_init(&ship->lock);
    /* The commit before a load then makes its records durable too, so that no power cut can give
     * their ids to others. */
    db_run(db, "PRAGMA synchronous = FULL");
    if (check_file(db, err) && background_start(&ship->thread, "ship", run, ship, err))
        return ship;
    ship_stop(ship);
    return NULL;
}

void ship_stop(struct ship *ship)
{
    ship->deadline = g_get_monotonic_time() + GRACE;
    background_join(&ship->thread);
    db_close(ship->db);
    g_mutex_clear(&ship->lock);
    g_free(ship);
}

void ship_stats(struct ship *ship, struct ship_stats *stats)
{
    g_mutex_lock(&ship->lock);
    *stats = ship->stats;
    g_mutex_unlock(&ship->lock);
}

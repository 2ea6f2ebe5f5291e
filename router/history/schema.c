#include "router/history/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define APPLICATION_ID 1414877780 /* "TURT" */

/* Step n takes a file from version n to n + 1. Add steps; never change one that was released. */
/* clang-format off */
static const char *const migrations[] = {
    "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) ";"
    /* What searches test comes first in a row, and long text last. There is no index: each would
     * cost a third of an insert. */
    "CREATE TABLE history (\n"
    "  id INTEGER PRIMARY KEY, time INTEGER NOT NULL, duration_us INTEGER NOT NULL,\n"
    "  `rows` INTEGER NOT NULL, bytes INTEGER NOT NULL, query_id TEXT NOT NULL,\n"
    "  kind TEXT NOT NULL, outcome TEXT NOT NULL, engine TEXT NOT NULL, reason TEXT,\n"
    "  user TEXT, effective_user TEXT, fingerprint TEXT, connection_id INTEGER NOT NULL,\n"
    "  application TEXT, catalog TEXT, `database` TEXT, rule TEXT, model TEXT, `index` INTEGER,\n"
    "  starrocks_us INTEGER, starrocks_query_id TEXT, tables TEXT, sql TEXT NOT NULL,\n"
    "  client TEXT, cached INTEGER NOT NULL, queue_us INTEGER, plan_us INTEGER,\n"
    "  probe_us INTEGER, kylin_us INTEGER, sql_bytes INTEGER NOT NULL, error_code INTEGER,\n"
    "  kylin_query_id TEXT, frontend TEXT, starrocks_connection_id INTEGER, detail TEXT,\n"
    "  error TEXT, kylin_error TEXT, parameters TEXT, ranges TEXT, kylin_sql TEXT,\n"
    "  starrocks_sql TEXT);"
    "CREATE TABLE running AS SELECT * FROM history;"
    "CREATE UNIQUE INDEX running_by_query_id ON running (query_id);"
    "CREATE TABLE blocks (\n"
    "  id INTEGER PRIMARY KEY, first_time INTEGER NOT NULL, last_time INTEGER NOT NULL,\n"
    "  last_end INTEGER NOT NULL, max_duration INTEGER NOT NULL, max_rows INTEGER NOT NULL,\n"
    "  max_bytes INTEGER NOT NULL, marks BLOB NOT NULL);"
    "CREATE TABLE totals (\n"
    "  span INTEGER, facet INTEGER, start INTEGER, key TEXT, weight INTEGER NOT NULL,\n"
    "  tally BLOB NOT NULL, PRIMARY KEY (span, facet, start, key)) WITHOUT ROWID;"
    /* One row. The last id that is in blocks and totals; that is shipped; that is in the load under
     * way; when `running` was last known to be true; and the start of the last gap. */
    "CREATE TABLE progress (digested INTEGER NOT NULL, shipped INTEGER,\n"
    "  shipping INTEGER NOT NULL, alive INTEGER NOT NULL, last_gap INTEGER NOT NULL);"
    "INSERT INTO progress VALUES (0, NULL, 0, 0, 0);",

    "ALTER TABLE history ADD COLUMN evidence_age_us INTEGER;"
    "ALTER TABLE running ADD COLUMN evidence_age_us INTEGER;",
};

/* A reader leaves the file as it is. These give it the present format over the one of their place,
 * since a temporary view hides the table of its name. */
static const char *const present_views[COUNT_OF(migrations)] = {
    [1] = "CREATE TEMP VIEW history AS SELECT *, NULL AS evidence_age_us FROM main.history;"
          "CREATE TEMP VIEW running AS SELECT *, NULL AS evidence_age_us FROM main.running;",
};
/* clang-format on */

#define COLUMN_NAME(id, name, type) ",`" #name "`"
#define COLUMN_PARAMETER(id, name, type) ",?"

/* Each without its first comma. */
static const char *const column_names = &RECORD_COLUMNS(COLUMN_NAME)[1];
static const char *const column_parameters = &RECORD_COLUMNS(COLUMN_PARAMETER)[1];

sqlite3_stmt *schema_insert(struct db *db, const char *start)
{
    g_autofree char *sql =
        g_strdup_printf("%s (%s) VALUES (%s)", start, column_names, column_parameters);

    return db_query(db, sql, NULL, 0);
}

sqlite3_stmt *schema_select(struct db *db, const char *rest, const int64_t *numbers, size_t count)
{
    g_autofree char *sql = g_strconcat("SELECT ", column_names, " FROM ", rest, NULL);

    return db_query(db, sql, numbers, count);
}

void schema_read_cell(sqlite3_stmt *statement, int position, enum record_column_id column,
                      struct record_row *row)
{
    sqlite3_value *value = sqlite3_column_value(statement, position);
    struct record_cell *cell = &row->cells[column];
    enum record_type type = record_columns[column].type;

    *cell = (struct record_cell){.present = sqlite3_value_type(value) != SQLITE_NULL};
    if (type == RECORD_TEXT || type == RECORD_JSON) {
        const char *text = (const char *)sqlite3_value_text(value);
        cell->text = text ? text : "";
        cell->len = strlen(cell->text);
    } else {
        cell->number = sqlite3_value_int64(value);
    }
}

void schema_read_row(sqlite3_stmt *statement, struct record_row *row)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        schema_read_cell(statement, i, i, row);
}

struct record_row *schema_copy_row(sqlite3_stmt *statement)
{
    struct record_row row;
    size_t size = sizeof row;

    schema_read_row(statement, &row);
    for (int i = 0; i < COLUMN_COUNT; i++)
        size += row.cells[i].len + 1;
    struct record_row *copy = g_malloc(size);
    char *at = (char *)(copy + 1);
    for (int i = 0; i < COLUMN_COUNT; i++) {
        struct record_cell *cell = &row.cells[i];
        if (cell->text)
            cell->text = memcpy(at, cell->text, cell->len + 1);
        at += cell->len + 1;
    }
    *copy = row;
    return copy;
}

struct record_row *schema_find_row(struct db *db, int64_t id)
{
    sqlite3_stmt *select = schema_select(db, "history WHERE id = ?", &id, 1);
    struct record_row *row = db_next(db, select) ? schema_copy_row(select) : NULL;

    sqlite3_reset(select);
    return row;
}

bool schema_migrate(struct db *db, const char *const *steps, int count, struct error *err)
{
    db_run(db, "BEGIN IMMEDIATE");
    for (int64_t version = db_number(db, "PRAGMA user_version"); version < count; version++) {
        g_autofree char *stamp = g_strdup_printf("PRAGMA user_version = %" PRId64, version + 1);
        db_run(db, steps[version]);
        db_run(db, stamp);
    }
    return db_commit(db, err) == SQLITE_OK;
}

static bool check_identity(struct db *db, bool writing, struct error *err)
{
    int64_t application = db_number(db, "PRAGMA application_id");
    int64_t version = db_number(db, "PRAGMA user_version"), current = COUNT_OF(migrations);
    int64_t objects = db_number(db, "SELECT count(*) FROM sqlite_schema");

    if (db_take_error(db, err))
        return false;
    if (version < 0 || (application != APPLICATION_ID && (application || version || objects)))
        error_set(err, "it is some other program's database");
    else if (version > current)
        error_set(err,
                  "a newer turnout wrote it (format %" PRId64 "; this one reads up to %" PRId64 ")",
                  version, current);
    else if (version == 0 && !writing)
        error_set(err, "it is empty; `turnout serve` sets it up");
    else
        return true;
    return false;
}

/* SQLite would let everyone read a new file. Its -wal and -shm files inherit this mode. */
static bool create_private(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd >= 0)
        close(fd);
    else if (errno != EEXIST)
        return false;
    return access(path, R_OK | W_OK) == 0;
}

static bool make_writable(struct db *db, struct error *err)
{
    /* Setting it writes to the file, which a full disk would refuse. */
    if (db_number(db, "PRAGMA page_count") == 0)
        db_run(db, "PRAGMA auto_vacuum = INCREMENTAL");
    db_run(db, "PRAGMA journal_mode = WAL;"
               "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16777216");
    return schema_migrate(db, migrations, COUNT_OF(migrations), err);
}

bool schema_is_current(struct db *db)
{
    return db_number(db, "PRAGMA user_version") == COUNT_OF(migrations);
}

static bool make_readable(struct db *db, struct error *err)
{
    int64_t version = db_number(db, "PRAGMA user_version");

    if (version > 0 && version < (int64_t)COUNT_OF(migrations)) {
        db_run(db, "PRAGMA temp_store = MEMORY");
        db_run(db, present_views[version]);
    }
    return db_take_error(db, err) == SQLITE_OK;
}

struct db *schema_open(const char *path, bool writing, struct error *err)
{
    struct db *db = NULL;

    if (writing ? create_private(path) : access(path, R_OK) == 0)
        db = db_open(path, writing);
    else
        error_set(err, "%s", strerror(errno));
    if (db && check_identity(db, writing, err) &&
        (writing ? make_writable : make_readable)(db, err))
        return db;
    error_set(err, "cannot open the history %s: %s", path, err->text);
    db_close(db);
    return NULL;
}

bool schema_finish_reading(struct db *db, const char *path, struct error *err)
{
    bool ok = db_take_error(db, err) == SQLITE_OK;

    if (!ok)
        error_set(err, "cannot read the history %s: %s", path, err->text);
    db_close(db);
    return ok;
}

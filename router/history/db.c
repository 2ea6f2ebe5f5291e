#include "router/history/db.h"

enum {
    BUSY_TIMEOUT_MS = 2000
};

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

struct db *db_open(const char *path, bool writing)
{
    int flags = (writing ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX;
    struct db *db = g_new0(struct db, 1);

    db->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
    db_note(db, sqlite3_open_v2(path, &db->handle, flags, NULL));
    if (!db->code)
        sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
    return db;
}

void db_close(struct db *db)
{
    if (!db)
        return;
    g_hash_table_destroy(db->statements);
    sqlite3_close(db->handle);
    g_free(db);
}

void db_note(struct db *db, int code)
{
    if (code == SQLITE_OK || db->code)
        return;
    int system_error = code == SQLITE_IOERR ? sqlite3_system_errno(db->handle) : 0;

    db->code = code;
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        error_set(&db->cause,
                  "the file is damaged (%s). With turnout stopped, move it aside together with its "
                  "-wal file; sqlite3's .recover may save its records",
                  sqlite3_errstr(code));
    else if (system_error)
        error_set(&db->cause, "%s: %s", sqlite3_errstr(code), g_strerror(system_error));
    else
        error_set(&db->cause, "%s",
                  code == SQLITE_ERROR ? sqlite3_errmsg(db->handle) : sqlite3_errstr(code));
}

int db_take_error(struct db *db, struct error *err)
{
    int code = db->code;

    if (code)
        *err = db->cause;
    db->code = SQLITE_OK;
    return code;
}

int db_commit(struct db *db, struct error *err)
{
    db_run(db, "COMMIT");
    if (db->code)
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    return db_take_error(db, err);
}

sqlite3_stmt *db_query(struct db *db, const char *sql, const int64_t *numbers, size_t count)
{
    if (db->code)
        return NULL;
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);

    if (!statement) {
        db_note(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL));
        g_hash_table_insert(db->statements, g_strdup(sql), statement);
    }
    for (size_t i = 0; i < count; i++)
        db_note(db, sqlite3_bind_int64(statement, (int)i + 1, numbers[i]));
    return statement;
}

bool db_next(struct db *db, sqlite3_stmt *statement)
{
    if (!db->code && sqlite3_step(statement) == SQLITE_ROW)
        return true;
    db_note(db, sqlite3_reset(statement));
    return false;
}

int64_t db_change(struct db *db, const char *sql, const int64_t *numbers, size_t count)
{
    db_next(db, db_query(db, sql, numbers, count));
    return db->code ? 0 : sqlite3_changes(db->handle);
}

int64_t db_number(struct db *db, const char *sql)
{
    sqlite3_stmt *query = db_query(db, sql, NULL, 0);

    if (!db_next(db, query)) {
        db_note(db, SQLITE_CORRUPT); /* a row is missing, unless there was an error before */
        return 0;
    }
    int64_t number = sqlite3_column_int64(query, 0);
    sqlite3_reset(query);
    return number;
}

void db_run(struct db *db, const char *sql)
{
    if (!db->code)
        db_note(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

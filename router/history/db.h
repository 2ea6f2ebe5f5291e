/* A connection to SQLite that keeps its prepared statements. One thread uses it at a time.
 *
 * Failure is sticky, as a buffer's is: after the first error nothing runs and no query has rows, so
 * a caller checks once, at the end, with db_commit() or db_take_error(). */
#pragma once

#include "common/error.h"

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

struct db {
    sqlite3 *handle;
    GHashTable *statements; /* by their text */
    int code;               /* of the first error, or SQLITE_OK */
    struct error cause;
};

/* The file must exist. Never NULL: a failure to open is the first error. */
struct db *db_open(const char *path, bool writing);
void db_close(struct db *db); /* accepts NULL */

/* Notes what a call of SQLite has returned. */
void db_note(struct db *db, int code);

/* Returns the first error, or SQLITE_OK, and forgets it. err is filled only if there was one. */
int db_take_error(struct db *db, struct error *err);

/* Likewise, and ends the transaction: by a commit, or after an error by a rollback. */
int db_commit(struct db *db, struct error *err);

/* Two arguments: the numbers for a statement's first parameters. */
#define DB_NUMBERS(...) (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))

/* The statement with this text, ready for db_next(); the connection owns it. After an error it is
 * NULL, which db_next(), sqlite3_reset() and the sqlite3_bind functions accept. */
sqlite3_stmt *db_query(struct db *db, const char *sql, const int64_t *numbers, size_t count);

/* True if the statement has another row. To leave before the end, call sqlite3_reset(). */
bool db_next(struct db *db, sqlite3_stmt *statement);

/* Runs a statement that writes, and returns how many rows it has changed. */
int64_t db_change(struct db *db, const char *sql, const int64_t *numbers, size_t count);

/* Runs a query that must yield one number. NULL is 0, and so is the result after an error. */
int64_t db_number(struct db *db, const char *sql);

/* Runs any number of statements, and keeps none of them. */
void db_run(struct db *db, const char *sql);

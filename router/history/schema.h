/* Opens the history file, knows its versions, and reads records from it. */
#pragma once

#include "router/history/db.h"
#include "router/history/record.h"

/* The id of the newest record that there ever was, as an SQL expression. Retention deletes only
 * what has been digested. */
#define SCHEMA_LAST_ID                                                                             \
    "(SELECT max(digested, ifnull((SELECT max(id) FROM history), 0)) FROM progress)"

/* A query for the time of the oldest record, or NULL. */
#define SCHEMA_OLDEST_TIME "SELECT (SELECT time FROM history ORDER BY id LIMIT 1)"

/* For writing, creates the file or brings it up to date. For reading, an older file looks as if it
 * were. A file that is newer than this program, or is not a history, is refused untouched. The
 * caller calls db_close(). */
struct db *schema_open(const char *path, bool writing, struct error *err);

/* Whether opening it for writing would leave its format as it is. */
bool schema_is_current(struct db *db);

/* Closes a file that was open for reading. After an error, fills err and returns false. */
bool schema_finish_reading(struct db *db, const char *path, struct error *err);

/* Applies, in one transaction, the steps that the file's user_version has not seen. */
bool schema_migrate(struct db *db, const char *const *steps, int count, struct error *err);

/* `<start> (<every column>) VALUES (?, ...)`, as from db_query(). */
sqlite3_stmt *schema_insert(struct db *db, const char *start);

/* `SELECT <every column> FROM <rest>`, likewise, for schema_read_row(). */
sqlite3_stmt *schema_select(struct db *db, const char *rest, const int64_t *numbers, size_t count);

/* The text lasts until the statement steps again, and is never NULL. */
void schema_read_row(sqlite3_stmt *statement, struct record_row *row);
void schema_read_cell(sqlite3_stmt *statement, int position, enum record_column_id column,
                      struct record_row *row);

/* A row that owns its text, for g_free(). So no statement is open while the caller is busy. */
struct record_row *schema_copy_row(sqlite3_stmt *statement);

/* Likewise, by its id. NULL if retention has deleted it. */
struct record_row *schema_find_row(struct db *db, int64_t id);

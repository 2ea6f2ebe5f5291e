/* A history entry that owns its text, and the table that maps it to the file's columns. */
#pragma once

#include "common/buf.h"
#include "common/log.h"
#include "router/history/config.h"
#include "router/history/entry.h"

#include <glib.h>
#include <string.h>

struct record {
    size_t size;     /* of this allocation, text included */
    size_t sql_kept; /* the bytes at entry.sql; entry.sql_len is the length before any cut */
    struct history_entry entry;
    char found_id[HISTORY_QUERY_ID_SIZE]; /* the room for record_set_starrocks_id() */
};

/* One allocation, masked and with all text cut to its limit. Release with g_free(). */
struct record *record_new(const struct history_entry *entry, enum history_mask mask);
struct record *record_clone(const struct record *record);

/* Replaces the record with one whose tables include these, which commas separate. */
struct record *record_add_tables(struct record *record, const char *names);

/* Sets entry.starrocks_query_id, after the copy was made. */
void record_set_starrocks_id(struct record *record, const char *id);

/* The Unix time in one of turnout's query ids, rounded down to milliseconds. */
bool record_time_of_id(const char *query_id, int64_t *time);

/* Writes the statement's line to the log. */
void record_log(const struct record *record);

enum record_type {
    RECORD_NUMBER,
    RECORD_TEXT,
    RECORD_TIME, /* stored as Unix microseconds, shown as ISO 8601 */
    RECORD_BOOL,
    RECORD_JSON,
};

struct record_column {
    const char *name;
    enum record_type type;
};

/* A new column goes last, with a step in schema.c and a format in ship.c. */
/* clang-format off */
#define RECORD_COLUMNS(X) \
    X(ID, id, NUMBER) X(TIME, time, TIME) X(QUERY_ID, query_id, TEXT) \
    X(CONNECTION_ID, connection_id, NUMBER) X(USER, user, TEXT) \
    X(EFFECTIVE_USER, effective_user, TEXT) X(CLIENT, client, TEXT) \
    X(APPLICATION, application, TEXT) X(CATALOG, catalog, TEXT) X(DATABASE, database, TEXT) \
    X(KIND, kind, TEXT) X(SQL, sql, TEXT) X(SQL_BYTES, sql_bytes, NUMBER) \
    X(PARAMETERS, parameters, JSON) X(FINGERPRINT, fingerprint, TEXT) X(TABLES, tables, TEXT) \
    X(ENGINE, engine, TEXT) X(REASON, reason, TEXT) X(DETAIL, detail, TEXT) X(RULE, rule, TEXT) \
    X(MODEL, model, TEXT) X(INDEX, index, NUMBER) X(KYLIN_SQL, kylin_sql, TEXT) \
    X(KYLIN_ERROR, kylin_error, TEXT) X(KYLIN_QUERY_ID, kylin_query_id, TEXT) \
    X(STARROCKS_QUERY_ID, starrocks_query_id, TEXT) X(CACHED, cached, BOOL) \
    X(DURATION_US, duration_us, NUMBER) X(QUEUE_US, queue_us, NUMBER) X(PLAN_US, plan_us, NUMBER) \
    X(PROBE_US, probe_us, NUMBER) X(KYLIN_US, kylin_us, NUMBER) \
    X(STARROCKS_US, starrocks_us, NUMBER) X(ROWS, rows, NUMBER) X(BYTES, bytes, NUMBER) \
    X(ERROR_CODE, error_code, NUMBER) X(ERROR, error, TEXT) X(OUTCOME, outcome, TEXT) \
    X(STARROCKS_SQL, starrocks_sql, TEXT) X(RANGES, ranges, JSON) X(FRONTEND, frontend, TEXT) \
    X(STARROCKS_CONNECTION_ID, starrocks_connection_id, NUMBER) \
    X(EVIDENCE_AGE_US, evidence_age_us, NUMBER)
/* clang-format on */

enum record_column_id {
#define RECORD_ENUM(id, name, type) COLUMN_##id,
    RECORD_COLUMNS(RECORD_ENUM)
#undef RECORD_ENUM
    COLUMN_COUNT
};

extern const struct record_column record_columns[COLUMN_COUNT];

/* A record as the file holds it. */
struct record_row {
    struct record_cell {
        bool present; /* false for NULL */
        int64_t number;
        const char *text; /* NUL-terminated when read from the file */
        size_t len;
    } cells[COLUMN_COUNT];
    char fingerprint[17];
};

/* What a row's computed text is kept in. Zero it. */
struct record_scratch {
    struct buf parameters, tables;
};

void record_scratch_free(struct record_scratch *scratch);

/* The row borrows from the record and from scratch. */
void record_to_row(const struct record *record, bool running, struct record_row *row,
                   struct record_scratch *scratch);

struct record_cell record_text_cell(const char *text);

static inline bool record_cell_is(const struct record_cell *cell, const char *text)
{
    return cell->present && strcmp(cell->text, text) == 0;
}

/* Adds one JSON object with every column, on one line. */
void record_row_json(const struct record_row *row, struct buf *out);

#include "router/history/record.h"

#include "common/clock.h"
#include "common/escape.h"
#include "parser/sql/fingerprint.h"
#include "parser/sql/statement.h"
#include "router/history/redact.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

const struct record_column record_columns[COLUMN_COUNT] = {
#define RECORD_ROW(id, name, type) {#name, RECORD_##type},
    RECORD_COLUMNS(RECORD_ROW)
#undef RECORD_ROW
};

#define TEXT_FIELD(id, member, limit)                                                              \
    {                                                                                              \
        COLUMN_##id, offsetof(struct history_entry, member), HISTORY_##limit##_LIMIT               \
    }

/* The entry's NUL-terminated strings. */
static const struct {
    enum record_column_id column;
    size_t offset, limit;
} text_fields[] = {
    TEXT_FIELD(QUERY_ID, query_id, TEXT),
    TEXT_FIELD(USER, user, TEXT),
    TEXT_FIELD(EFFECTIVE_USER, effective_user, TEXT),
    TEXT_FIELD(CLIENT, client, TEXT),
    TEXT_FIELD(APPLICATION, application, TEXT),
    TEXT_FIELD(CATALOG, catalog, TEXT),
    TEXT_FIELD(DATABASE, database, TEXT),
    TEXT_FIELD(TABLES, tables, SQL),
    TEXT_FIELD(DETAIL, detail, TEXT),
    TEXT_FIELD(RULE, rule, TEXT),
    TEXT_FIELD(MODEL, model, TEXT),
    TEXT_FIELD(KYLIN_SQL, kylin_sql, SQL),
    TEXT_FIELD(KYLIN_ERROR, kylin_error, TEXT),
    TEXT_FIELD(KYLIN_QUERY_ID, kylin_query_id, TEXT),
    TEXT_FIELD(STARROCKS_QUERY_ID, starrocks_query_id, TEXT),
    TEXT_FIELD(ERROR, error, TEXT),
    TEXT_FIELD(STARROCKS_SQL, starrocks_sql, SQL),
    TEXT_FIELD(RANGES, ranges, SQL),
    TEXT_FIELD(FRONTEND, frontend, TEXT),
};

static const char *text_field(const struct history_entry *entry, size_t i)
{
    return *(const char *const *)((const char *)entry + text_fields[i].offset);
}

/* Copies text to *at, with a terminator, and moves *at past it. */
static const char *place(char **at, const char *text, size_t len)
{
    char *start = *at;

    if (len > 0)
        memcpy(start, text, len);
    start[len] = '\0';
    *at += len + 1;
    return start;
}

/* How much of a bound value to keep, out of the room that all of them share. */
static size_t take_parameter(const struct sql_parameter *parameter, size_t *room)
{
    size_t limit = MIN(*room, (size_t)HISTORY_TEXT_LIMIT);
    size_t len = parameter->text ? escape_cut(parameter->text, parameter->len, limit) : 0;

    *room -= len;
    return len;
}

/* Only `available` bytes of the SQL are there to be read. */
static struct record *copy(const struct history_entry *entry, size_t available)
{
    size_t count = MIN(entry->parameter_count, (size_t)HISTORY_PARAMETER_LIMIT);
    size_t sql_len = entry->sql ? escape_cut(entry->sql, available, HISTORY_SQL_LIMIT) : 0;
    size_t size = sizeof(struct record) + count * sizeof *entry->parameters + sql_len + 1;
    size_t lengths[COUNT_OF(text_fields)], room = HISTORY_SQL_LIMIT;

    for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
        const char *text = text_field(entry, i);
        size_t limit = text_fields[i].limit;
        lengths[i] = text ? escape_cut(text, strnlen(text, limit + 1), limit) : 0;
        size += lengths[i] + 1;
    }
    for (size_t i = 0; i < count; i++)
        size += take_parameter(&entry->parameters[i], &room) + 1;

    struct record *record = g_malloc(size);
    *record = (struct record){.size = size, .sql_kept = sql_len, .entry = *entry};
    struct sql_parameter *parameters = (struct sql_parameter *)(record + 1);
    char *at = (char *)(parameters + count);

    record->entry.sql = place(&at, entry->sql, sql_len);
    for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
        *(const char **)((char *)&record->entry + text_fields[i].offset) =
            lengths[i] ? place(&at, text_field(entry, i), lengths[i]) : NULL;
    }
    room = HISTORY_SQL_LIMIT;
    for (size_t i = 0; i < count; i++) {
        parameters[i].type = entry->parameters[i].type;
        parameters[i].len = take_parameter(&entry->parameters[i], &room);
        parameters[i].text = place(&at, entry->parameters[i].text, parameters[i].len);
    }
    record->entry.parameters = parameters;
    record->entry.parameter_count = count;
    return record;
}

static const char *list_tables(const struct statement *statement, struct buf *list)
{
    buf_clear(list);
    list->limit = HISTORY_SQL_LIMIT;
    statement_list_tables(statement, list);
    return list->len ? list->data : NULL;
}

static const char *find_tables(const struct history_entry *e, size_t len, struct buf *list)
{
    struct statement statement = {0};

    statement_scan(&statement, &(struct statement_request){
                                   .sql = e->sql, .len = len, .place = {e->catalog, e->database}});
    const char *tables = list_tables(&statement, list);
    statement_clear(&statement);
    return tables;
}

/* A piece of a secret can look like a name, and a scan that had no database qualifies nothing, so
 * then the stored text is scanned instead. But a table may be named after that text's cut. */
static bool scan_gives_tables(const struct history_entry *entry, bool masked)
{
    return entry->statement &&
           (entry->sql_len > HISTORY_SQL_LIMIT ||
            (!masked && (entry->statement->place.database || !entry->database)));
}

struct record *record_new(const struct history_entry *entry, enum history_mask mask)
{
    struct history_entry safe = *entry;
    struct redaction redaction;
    struct buf tables = {0};

    if (safe.ranges && strlen(safe.ranges) > HISTORY_SQL_LIMIT) /* a part of it is not JSON */
        safe.ranges = NULL;
    size_t available = redact(&safe, mask, &redaction);
    if (!safe.tables && scan_gives_tables(entry, safe.sql != entry->sql)) {
        safe.tables = list_tables(entry->statement, &tables);
        safe.has_tables = true;
    }
    /* The fingerprint is that of the stored text, so that it tells nothing of what was masked. */
    if (entry->statement && entry->statement->sql == safe.sql && safe.sql_len <= HISTORY_SQL_LIMIT)
        safe.fingerprint = entry->statement->fingerprint;
    safe.statement = NULL;
    safe.beneath = NULL;
    struct record *record = copy(&safe, available);
    redaction_free(&redaction);
    buf_free(&tables);
    return entry->beneath ? record_add_tables(record, entry->beneath) : record;
}

struct record *record_add_tables(struct record *record, const char *names)
{
    struct history_entry e = record->entry;
    buf_auto_t found = {0};
    buf_auto_t all = {.limit = HISTORY_SQL_LIMIT};
    const char *own =
        e.tables || e.has_tables ? e.tables : find_tables(&e, record->sql_kept, &found);
    g_auto(GStrv) had = g_strsplit(own ? own : "", ",", -1);
    g_auto(GStrv) added = g_strsplit(names, ",", -1);

    buf_adds(&all, own ? own : "");
    for (char **name = added; *name; name++)
        if (!g_strv_contains((const char *const *)had, *name) &&
            all.len + strlen(*name) + 2 <= all.limit)
            buf_addf(&all, "%s%s", all.len ? "," : "", *name);
    e.tables = all.data;
    struct record *whole = copy(&e, record->sql_kept);
    g_free(record);
    return whole;
}

struct record *record_clone(const struct record *record)
{
    return copy(&record->entry, record->sql_kept);
}

void record_set_starrocks_id(struct record *record, const char *id)
{
    g_strlcpy(record->found_id, id, sizeof record->found_id);
    record->entry.starrocks_query_id = record->found_id;
}

bool record_time_of_id(const char *query_id, int64_t *time)
{
    int64_t ms = 0;

    if (strlen(query_id) != HISTORY_QUERY_ID_SIZE - 1 || query_id[8] != '-' || query_id[14] != '7')
        return false;
    for (int i = 0; i < 13; i++) {
        int digit = g_ascii_xdigit_value(query_id[i]);
        if (digit >= 0)
            ms = ms * 16 + digit;
        else if (i != 8)
            return false;
    }
    *time = ms * US_PER_MS;
    return true;
}

void record_log(const struct record *record)
{
    const struct history_entry *e = &record->entry;
    bool statement = history_is_statement(e->kind);

    log_event(
        LOG_LEVEL_INFO, "statement", LOG_TEXT("query_id", e->query_id),
        LOG_NUMBER("connection_id", e->connection_id), LOG_TEXT("user", e->user),
        LOG_TEXT("effective_user",
                 g_strcmp0(e->effective_user, e->user) ? e->effective_user : NULL),
        LOG_TEXT("client", e->client), LOG_TEXT("database", e->database),
        LOG_TEXT("kind", history_kind_name(e->kind)),
        LOG_TEXT("engine", history_engine_name(e->engine)),
        LOG_TEXT("reason", statement ? reason_code(e->reason) : NULL), LOG_TEXT("rule", e->rule),
        LOG_TEXT("model", e->model), LOG_NUMBER(e->model ? "index" : NULL, e->index),
        LOG_NUMBER(history_has_evidence(e->engine) ? "evidence_age_us" : NULL, e->evidence_age_us),
        LOG_NUMBER("duration_us", e->duration_us), LOG_NUMBER("rows", e->rows),
        LOG_NUMBER(e->error_code ? "error_code" : NULL, e->error_code), LOG_TEXT("error", e->error),
        LOG_TEXT("kylin_error", e->kylin_error),
        {.key = "sql", .text = e->sql, .len = record->sql_kept});
}

static struct record_cell number_cell(int64_t number, bool present)
{
    return (struct record_cell){.present = present, .number = number};
}

struct record_cell record_text_cell(const char *text)
{
    return (struct record_cell){.present = text, .text = text, .len = text ? strlen(text) : 0};
}

static struct record_cell parameters_cell(const struct history_entry *e, struct buf *json)
{
    if (e->parameter_count == 0)
        return record_text_cell(NULL);
    buf_clear(json);
    json->limit = 8 * (size_t)HISTORY_SQL_LIMIT; /* an escape takes up to six bytes */
    for (size_t i = 0; i < e->parameter_count; i++) {
        buf_addc(json, i == 0 ? '[' : ',');
        if (e->parameters[i].type == SQL_TYPE_NULL)
            buf_adds(json, "null");
        else
            escape_json(json, e->parameters[i].text, e->parameters[i].len);
    }
    buf_addc(json, ']');
    return record_text_cell(json->failed ? NULL : json->data);
}

static struct record_cell fingerprint_cell(const struct record *record, char *text)
{
    const struct history_entry *e = &record->entry;
    uint64_t hash = e->fingerprint ? e->fingerprint : fingerprint_of(e->sql, record->sql_kept);

    for (int i = 0; i < 16; i++)
        text[i] = "0123456789abcdef"[hash >> (60 - 4 * i) & 15];
    text[16] = '\0';
    return record_text_cell(text);
}

void record_scratch_free(struct record_scratch *scratch)
{
    buf_free(&scratch->parameters);
    buf_free(&scratch->tables);
}

void record_to_row(const struct record *record, bool running, struct record_row *row,
                   struct record_scratch *scratch)
{
    const struct history_entry *e = &record->entry;
    struct record_cell *cells = row->cells;
    bool statement = history_is_statement(e->kind), has_sql = statement && record->sql_kept;

    for (size_t i = 0; i < COUNT_OF(text_fields); i++)
        cells[text_fields[i].column] = record_text_cell(text_field(e, i));
    if (has_sql && !e->tables && !e->has_tables)
        cells[COLUMN_TABLES] = record_text_cell(find_tables(e, record->sql_kept, &scratch->tables));
    cells[COLUMN_ID] = number_cell(0, false);
    cells[COLUMN_TIME] = number_cell(e->time, true);
    cells[COLUMN_CONNECTION_ID] = number_cell((int64_t)e->connection_id, true);
    cells[COLUMN_KIND] = record_text_cell(history_kind_name(e->kind));
    cells[COLUMN_SQL] =
        (struct record_cell){.present = true, .text = e->sql, .len = record->sql_kept};
    cells[COLUMN_SQL_BYTES] = number_cell((int64_t)e->sql_len, true);
    cells[COLUMN_PARAMETERS] = parameters_cell(e, &scratch->parameters);
    cells[COLUMN_FINGERPRINT] =
        has_sql ? fingerprint_cell(record, row->fingerprint) : record_text_cell(NULL);
    cells[COLUMN_ENGINE] =
        record_text_cell(history_engine_name(statement ? e->engine : HISTORY_ENGINE_NONE));
    cells[COLUMN_REASON] = record_text_cell(statement ? reason_code(e->reason) : NULL);
    cells[COLUMN_INDEX] = number_cell(e->index, e->model);
    cells[COLUMN_CACHED] = number_cell(e->cached, true);
    cells[COLUMN_DURATION_US] = number_cell(e->duration_us, true);
    cells[COLUMN_QUEUE_US] = number_cell(e->queue_us, e->queue_us);
    cells[COLUMN_PLAN_US] = number_cell(e->plan_us, e->plan_us);
    cells[COLUMN_PROBE_US] = number_cell(e->probe_us, e->probe_us);
    cells[COLUMN_KYLIN_US] = number_cell(e->kylin_us, e->kylin_us);
    cells[COLUMN_STARROCKS_US] = number_cell(e->starrocks_us, e->starrocks_us);
    cells[COLUMN_ROWS] = number_cell((int64_t)e->rows, true);
    cells[COLUMN_BYTES] = number_cell((int64_t)e->bytes, true);
    cells[COLUMN_ERROR_CODE] = number_cell(e->error_code, e->error_code);
    cells[COLUMN_OUTCOME] = record_text_cell(running                     ? "running"
                                             : e->error_code || e->error ? "error"
                                                                         : "ok");
    cells[COLUMN_STARROCKS_CONNECTION_ID] = number_cell(e->starrocks_connection_id, e->frontend);
    cells[COLUMN_EVIDENCE_AGE_US] =
        number_cell(e->evidence_age_us, history_has_evidence(e->engine) && !running);
}

void record_row_json(const struct record_row *row, struct buf *out)
{
    char time[LOG_TIME_SIZE];

    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const struct record_cell *cell = &row->cells[i];

        buf_addf(out, "%c\"%s\":", i == 0 ? '{' : ',', record_columns[i].name);
        if (!cell->present) {
            buf_adds(out, "null");
            continue;
        }
        switch (record_columns[i].type) {
        case RECORD_NUMBER:
            buf_addf(out, "%" PRId64, cell->number);
            break;
        case RECORD_TEXT:
            escape_json(out, cell->text, cell->len);
            break;
        case RECORD_TIME:
            buf_addf(out, "\"%s\"", log_format_time(cell->number, time));
            break;
        case RECORD_BOOL:
            buf_adds(out, cell->number ? "true" : "false");
            break;
        case RECORD_JSON:
            escape_plain(out, cell->text, cell->len);
            break;
        }
    }
    buf_addc(out, '}');
}

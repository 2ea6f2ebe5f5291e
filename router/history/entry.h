/* What a caller tells the history of one statement or event. */
#pragma once

#include "common/reason.h"
#include "parser/sql/parameter.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Longer text is cut, in bytes. */
enum {
    HISTORY_SQL_LIMIT = 64 << 10, /* sql, kylin_sql, and all bound values together */
    HISTORY_TEXT_LIMIT = 1024,    /* every other text, and each bound value */
    HISTORY_PARAMETER_LIMIT = 1000,
    HISTORY_QUERY_ID_SIZE = 37,
};

enum history_engine {
    HISTORY_ENGINE_NONE, /* turnout itself answered or refused */
    HISTORY_ENGINE_STARROCKS,
    HISTORY_ENGINE_KYLIN,
    HISTORY_ENGINE_SPLIT,
    HISTORY_ENGINE_COUNT,
};

enum history_kind {
    HISTORY_KIND_QUERY,   /* a statement sent as text */
    HISTORY_KIND_PREPARE, /* the preparing of a statement */
    HISTORY_KIND_EXECUTE, /* one execution of a prepared statement */
    HISTORY_KIND_COMMAND, /* another command of the protocol; sql describes it: `USE ssb` */
    HISTORY_KIND_LOGIN,   /* a failed login; or a sign-in or sign-out of the dashboard */
    HISTORY_KIND_CANCEL,
    HISTORY_KIND_POLICY, /* an operator's action: user is who, sql says what, detail adds to it */
    HISTORY_KIND_GAP,    /* stands for records that were lost; only the history makes these */
    HISTORY_KIND_COUNT,
};

/* Only statements have an engine, a reason and a fingerprint. */
static inline bool history_is_statement(enum history_kind kind)
{
    return kind != HISTORY_KIND_LOGIN && kind != HISTORY_KIND_POLICY && kind != HISTORY_KIND_GAP;
}

/* Whether an answer of this engine rests on evidence that Kylin's rows equal the source's. */
static inline bool history_has_evidence(enum history_engine engine)
{
    return engine == HISTORY_ENGINE_KYLIN || engine == HISTORY_ENGINE_SPLIT;
}

const char *history_engine_name(enum history_engine engine);
const char *history_kind_name(enum history_kind kind);

struct statement;

/* Strings are borrowed and may hold any bytes. Leave what is unknown at NULL or 0. */
struct history_entry {
    int64_t time;         /* Unix time at which the statement arrived */
    const char *query_id; /* from history_new_query_id(); NULL has one made */
    uint64_t connection_id;
    const char *user, *effective_user, *client, *application, *catalog, *database;

    enum history_kind kind;
    const char *sql; /* need not end in NUL */
    size_t sql_len;
    const struct statement *statement; /* the scan of sql, or NULL */
    bool verbatim;                     /* sql is turnout's own text, and needs no masking */
    const struct sql_parameter *parameters;
    size_t parameter_count;
    uint64_t fingerprint; /* 0 has it computed from the stored text, off the event loop */
    const char *tables; /* separated by commas; NULL takes them from the scan, or the stored text */
    const char *beneath; /* the tables beneath its views, likewise, which are added to those */
    bool has_tables;     /* even if `tables` is NULL */

    enum history_engine engine;
    enum reason reason;
    const char *detail, *rule, *model;
    int64_t index; /* stored only with a model */
    const char *kylin_sql;
    const char *starrocks_sql; /* what StarRocks got in place of sql, without inlined rows */
    const char *ranges;        /* of a split: {"kylin": [...], "starrocks": [...]} */
    const char *kylin_error;   /* why an attempt at Kylin failed */
    const char *kylin_query_id, *starrocks_query_id;
    const char *frontend; /* that the statement was sent to, and the connection's id there */
    uint32_t starrocks_connection_id;
    bool cached;
    bool announced; /* running_announce() was called with this query_id */

    int64_t duration_us; /* from arrival to the last byte of the reply */
    int64_t queue_us, plan_us, probe_us, kylin_us, starrocks_us;
    int64_t evidence_age_us; /* stored only if history_has_evidence() */
    uint64_t rows, bytes;    /* returned or affected; sent to the client */
    unsigned error_code;     /* the MySQL error that the client got */
    const char *error;
};

/* Writes a client's query for turnout's own connection, as it was meant when the client sent it. */
#pragma once

#include "common/buf.h"
#include "parser/sql/parameter.h"
#include "policy/planner/bind/session.h"

struct replay_query {
    const char *sql; /* one that was planned */
    size_t sql_len;
    const struct sql_parameter *parameters;
    size_t parameter_count;
    const struct session_state *session;
    int64_t now_unix;
};

struct replay {
    /* The query with literals for its bound values and for the clock, and without its LIMIT. */
    struct buf sql;
    int64_t limit, offset; /* that LIMIT, or else the session's; limit is -1 if there is none */
    bool inner_limit;      /* there is another LIMIT, in brackets */
};

/* False if no text would mean the same. The caller frees replay->sql either way. */
bool replay_write(const struct replay_query *query, struct replay *replay, struct error *err);

/* Adds a string literal, which ends where it should whether or not backslashes escape. */
void replay_add_string(struct buf *sql, const char *text, size_t len);

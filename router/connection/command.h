/* A client's command, from its arrival to its one record in the history. */
#pragma once

#include "backends/kylin/client.h"
#include "parser/sql/statement.h"
#include "parser/wire/reply.h"
#include "router/cache/probe_cache.h"
#include "router/connection/enforcement.h"
#include "router/execute/answer.h"
#include "router/history/history.h"

struct client;

struct command {
    bool active;
    bool deferred; /* it has arrived, but the history has no room for its record */
    enum wire_command code;
    struct buf message;        /* one header, then the whole payload */
    struct wire_span argument; /* the payload after the code */
    bool rewritten;            /* the argument is no longer the one in the message */
    struct buf rewrite;
    size_t skip_left; /* while CLIENT_SKIPPING */
    bool skip_more;

    /* Its text, if it has one; such a command is recorded. */
    enum history_kind kind;
    const char *sql;
    size_t sql_len;
    struct statement statement;
    struct execution *execution; /* of a prepared statement */

    /* Routing. */
    const char *query; /* the part of sql that is routed */
    size_t query_len;
    enum {
        COMMAND_ROUTE_FREELY,
        COMMAND_ROUTE_TO_KYLIN, /* or fail */
        COMMAND_ROUTE_EXPLAIN,
    } purpose;
    enum statement_route route; /* that the client asks for */
    struct passage passage;
    struct sources *sources;
    struct plan *plan;
    struct buf probe_key, definitions;
    struct probe_stamp probe_stamp;
    uint32_t probe_statement;
    void (*after_probe)(struct client *);
    bool probe_passed, cancelled, held;
    struct asking asking;
    struct kylin_query *kylin_query; /* for a part of a split query */
    struct evbuffer *answer;
    struct combination *combination; /* while a split query runs */
    struct kill *kill;               /* that this command asks for */
    unsigned kills_awaited;

    /* The outcome. */
    enum history_engine engine;
    bool relayed, tried_kylin, cached;
    int64_t arrived_unix, arrived, phase_start, plan_us, probe_us, kylin_us;
    uint64_t rows, bytes;
    char kylin_query_id[KYLIN_QUERY_ID_SIZE];
    struct verdict verdict;
    struct wire_error error; /* that the client got, if the code is not zero */
};

/* What SHOW LAST ROUTE tells. */
struct last_route {
    bool known, cached;
    enum history_engine engine;
    struct verdict verdict;
    char query_id[HISTORY_QUERY_ID_SIZE];
    char *model, *kylin_sql;
    int64_t index;
};

void last_route_clear(struct last_route *last);

/* The steps of CLIENT_IDLE and CLIENT_SKIPPING. */
bool command_read(struct client *c);
bool command_skip(struct client *c);

/* Replaces the argument that StarRocks will get with what the caller adds to the result. */
struct buf *command_rewrite(struct client *c);

/* A command ends in exactly one of these, or in answer_start(). The first may wait in a queue
 * before it sends anything, and may end in an error instead. */
void command_relay(struct client *c);
void command_reply(struct client *c, struct wire_writer *w);
void command_reply_ok(struct client *c);
void command_reply_error(struct client *c); /* with c->command.error */

/* Records the command, frees what it holds, and makes the client idle. */
void command_finish(struct client *c);

#define command_refuse(c, code, ...)                                                               \
    (client_set_error(&(c)->command.error, code, __VA_ARGS__), command_reply_error(c))

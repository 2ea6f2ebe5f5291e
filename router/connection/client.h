/* One client's connection, as the files of this folder share it. machine.c drives it. */
#pragma once

#include "router/connection/state.h"
#include "router/execute/channel.h"
#include "router/history/running.h"

/* See name_scope.h. */
struct name_scope {
    bool asked;
    bool known; /* the session's catalog and database are StarRocks' own word, and not a guess */
    uint64_t moves;
    GHashTable *prepared; /* by SQL, under the name in lower case */
    size_t prepared_bytes;
};

/* See prepared.h. */
struct prepared_set {
    GHashTable *by_id;
    size_t bytes;    /* held for all of them; at most clients.max_packet_size */
    size_t overhead; /* what their memory is besides */
};

/* See holdings.h. */
struct holdings {
    struct memory_charge kept; /* between commands */
    struct event *timer;       /* made when first needed */
    int64_t waited;            /* for the client, since it began to hold much */
};

/* A command that is read only to be refused, while CLIENT_SKIPPING. */
struct skipped {
    size_t size, left; /* of its packets so far, and of the current one */
    bool more;
    enum wire_command code;
    char *shortage; /* why the budget had no room; NULL if it is past clients.max_packet_size */
};

/* See record.h. */
struct recording {
    struct event *event; /* the timer of an announcement, and the writer's call */
    bool armed;
    struct history_waiter waiter; /* in the strict mode, for the last record */
    char *impersonated;           /* by EXECUTE AS; NULL for nobody, and empty if it is not known */

    /* Of the current command, once it has run long enough to be announced. */
    bool announced;
    enum running_phase phase;
    bool has_id;
    char query_id[HISTORY_QUERY_ID_SIZE];
};

/* What SHOW LAST ROUTE tells. */
struct last_route {
    const char *engine; /* NULL if there is nothing to tell */
    bool cached;
    struct verdict verdict;
    char query_id[HISTORY_QUERY_ID_SIZE];
    char *model, *kylin_sql;
    int64_t index, evidence_age; /* only with a model */
    size_t kylin_sql_len;
};

enum client_timer {
    CLIENT_TIMER_NONE,
    CLIENT_TIMER_LOGIN,
    CLIENT_TIMER_REFUSAL,
    CLIENT_TIMER_STALL,
    CLIENT_TIMER_HISTORY,
};

struct client {
    struct channel channel;  /* first, so that a callback from router/execute leads here */
    enum client_state state; /* only client_advance() changes it */
    struct event *timer;
    enum client_timer timer_use;
    bool killed; /* by KILL CONNECTION */

    struct wire_endpoints endpoints;
    char address[INET6_ADDRSTRLEN + 8];
    bool greeted;
    struct login *login;           /* while one is under way */
    struct host_check *host_check; /* part of the login, while CLIENT_AUTH_HOST */
    int64_t refuse_at;             /* while CLIENT_REFUSING; the command has the error */
    struct wire_login negotiated;  /* its spans are not kept */
    char *application;
    struct registry_entry entry;

    bool deferred; /* a command has arrived, but the history has no room for its record */
    struct skipped skipped;
    struct holdings holdings;

    struct ruleset *ruleset; /* as of the running or last statement */
    int64_t ruleset_version;
    struct name_scope scope;
    struct prepared_set prepared;
    struct recording recording;
    struct last_route last;
};

static inline struct client *client_of(struct channel *ch)
{
    return (struct client *)ch;
}

static inline void client_advance(struct client *c, enum client_event event)
{
    c->state = state_after(c->state, event);
    g_assert(c->state != CLIENT_INVALID);
}

/* Asks both engines as turnout's own accounts, and blocks. For one thread that is not a worker,
 * except for engine_client_interrupt(). */
#pragma once

#include "backends/kylin/client.h"
#include "backends/kylin/fetch.h"
#include "router/runtime/accelerator.h"
#include "router/verify/result_set.h"

#include <stdatomic.h>

struct engine_client {
    struct accelerator *accelerator;
    struct kylin_fetcher *fetcher; /* for Kylin's metadata */
    atomic_bool interrupted;
    int64_t starrocks_us; /* spent waiting for StarRocks, since the owner last reset it */
    unsigned refusal;     /* the code of StarRocks' error for the last statement, or 0 */

    /* Private. */
    struct event_base *base;
    struct event *tick; /* wakes the loop, to look at `interrupted` */
    struct kylin_client *kylin;
    GMutex lock; /* keeps conn alive for an interruption */
    struct connection *conn;
};

/* Borrows the accelerator. NULL if out of file descriptors. */
struct engine_client *engine_client_new(struct accelerator *accelerator);
void engine_client_free(struct engine_client *client); /* accepts NULL */

/* From any thread: the running request soon fails, and so does every later one. */
void engine_client_interrupt(struct engine_client *client);

/* A statement gets a new connection, so that no session's state outlasts it. */
struct starrocks_request {
    const char *sql;
    const struct session_state *session; /* whose catalog, database and variables it has, or NULL */
    int64_t max_rows;     /* of a query with no LIMIT; 0 leaves the connection as it is at login */
    int64_t timeout;      /* after which the server stops the query too, unless max_rows is 0 */
    bool keep_connection; /* the next requests get it as it is, until engine_client_disconnect() */
};

/* The caller calls rows_free(). On failure, returns NULL and fills err. */
struct rows *engine_client_ask_starrocks(struct engine_client *client,
                                         const struct starrocks_request *request,
                                         struct error *err);
void engine_client_disconnect(struct engine_client *client);

/* The request's spelling is text. The caller calls result_set_free(). NULL unless the verdict is
 * REASON_COVERED. */
struct result_set *engine_client_ask_kylin(struct engine_client *client,
                                           const struct kylin_request *request,
                                           struct verdict *verdict);

/* Likewise for a covered query, in the columns of StarRocks' answer. node is NULL for any. */
struct result_set *engine_client_ask_plan(struct engine_client *client, const struct plan *plan,
                                          const struct result_set *reference,
                                          const struct session_state *session, const char *node,
                                          struct verdict *verdict);

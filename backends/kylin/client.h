/* Runs queries on Kylin from one event loop. A client, its queries and their callbacks all belong
 * to that loop's thread. */
#pragma once

#include "backends/kylin/cell.h"
#include "backends/kylin/cluster.h"
#include "common/memory_budget.h"

struct event_base;
struct evbuffer;

enum {
    KYLIN_QUERY_ID_SIZE = 64
};

struct kylin_request {
    const char *project, *sql; /* plan->project and plan->kylin_sql */
    const char *node;          /* the URL of the one node to ask; NULL for any */
    const struct kylin_column *columns;
    size_t column_count;
    struct kylin_spelling spelling;
    struct memory_account *account; /* that the reply is charged to; may be NULL */
    uint8_t sequence;               /* the sequence id of the first row packet */
    int64_t timeout;                /* µs; 0 for the cluster's query_timeout */
    /* If a catalog is set, the reply counts only if it was read from that catalog's segments and
     * snapshots. The plan was made from it, and says which models Kylin is likely to read. */
    struct catalog *catalog;
    const struct plan *plan;
};

/* Valid only during the callback. */
struct kylin_result {
    /* REASON_COVERED if the reply is whole and passed every check but plan_accept(), which is the
     * caller's to make. Otherwise a REASON_KYLIN_*, REASON_CELL_MISMATCH, REASON_MEMORY_FULL or
     * REASON_SEGMENTS_CHANGED. After that one, REASON_KYLIN_NO_INDEX, REASON_KYLIN_UNSAFE_INDEX or
     * a refusal by plan_accept(), the catalog may be behind: call kylin_loader_refresh(). */
    struct verdict verdict;
    char query_id[KYLIN_QUERY_ID_SIZE]; /* Kylin's; empty if it was not reached */

    /* The rest is set only with REASON_COVERED. */
    struct evbuffer *rows;        /* row packets with their headers, and no EOF; take them with
                                     evbuffer_add_buffer() */
    struct memory_charge *memory; /* for the rows; whoever keeps them takes it, and zeroes it */
    uint64_t row_count;
    uint8_t sequence;                            /* the id of the packet after the last row */
    const struct plan_realization *realizations; /* none if Kylin saw that no row can pass */
    size_t realization_count;
    const char *signature; /* Kylin's; empty if it gave none */
    uint64_t segments;     /* stands for those that it was proved to be read from; else 0 */
};

/* What a result has as its `segments`, if it was read from the plan's models as they are there. */
uint64_t kylin_segments_of(const struct plan *plan);

typedef void kylin_query_done(const struct kylin_result *result, void *arg);

struct kylin_client;
struct kylin_query;

/* The cluster and the base must outlive the client. */
struct kylin_client *kylin_client_new(struct kylin_cluster *cluster, struct event_base *base);

/* Cancels the queries that are left, without callbacks, and waits up to a second for Kylin to hear
 * of it. The loop need not be running. Not from a callback. Accepts NULL. */
void kylin_client_free(struct kylin_client *client);

/* Copies the request. done runs once, later, from the loop, unless the query is cancelled; the
 * query is gone by then, and done may start and cancel others. If the query cannot start (no node
 * is up, too many queries, a refused password), returns NULL and fills the verdict. */
struct kylin_query *kylin_query_start(struct kylin_client *client,
                                      const struct kylin_request *request, kylin_query_done *done,
                                      void *arg, struct verdict *verdict);

/* Frees the query at once, and tells Kylin in the background to stop it. Accepts NULL. */
void kylin_query_cancel(struct kylin_query *query);

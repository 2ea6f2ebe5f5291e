/* Kylin queries that block, for one thread that is not a worker. */
#pragma once

#include "backends/kylin/client.h"
#include "router/verify/grid.h"

#include <stdatomic.h>

struct sync_client;

struct sync_reply {
    struct verdict verdict; /* REASON_COVERED if there are rows */
    struct grid *grid;
    GArray *realizations; /* of struct plan_realization; their text lives in the grid */
};

/* A query ends soon after *stop is set; stop may be NULL. Returns NULL if out of file descriptors.
 */
struct sync_client *sync_client_new(struct kylin_cluster *cluster, const atomic_bool *stop);
void sync_client_free(struct sync_client *sync_client); /* accepts NULL */

/* The request's columns outlive the reply, and its spelling is text. False, with the reply's
 * verdict, if there are no rows. The caller calls sync_reply_clear() either way. */
bool sync_client_query(struct sync_client *sync_client, const struct kylin_request *request,
                       struct sync_reply *reply);
void sync_reply_clear(struct sync_reply *reply);

/* Whether the reply was read from this index. */
bool sync_reply_reads(const struct sync_reply *reply, const struct catalog_model *model,
                      int64_t index);

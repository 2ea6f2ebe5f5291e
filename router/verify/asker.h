/* Kylin queries that block, for one thread that is not a worker. */
#pragma once

#include "backends/kylin/client.h"
#include "router/verify/grid.h"

#include <stdatomic.h>

struct asker;

struct asker_reply {
    struct verdict verdict; /* REASON_COVERED if there are rows */
    struct grid *grid;
    GArray *realizations; /* of struct plan_realization; their text lives in the grid */
};

/* A query ends soon after *stop is set; stop may be NULL. Returns NULL if out of memory. */
struct asker *asker_new(struct kylin_cluster *cluster, const atomic_bool *stop);
void asker_free(struct asker *asker); /* accepts NULL */

/* The request's columns outlive the reply, and its spelling is text. False, with the reply's
 * verdict, if there are no rows. The caller calls asker_reply_clear() either way. */
bool asker_ask(struct asker *asker, const struct kylin_request *request, struct asker_reply *reply);
void asker_reply_clear(struct asker_reply *reply);

/* Whether the reply was read from this index. */
bool asker_reply_reads(const struct asker_reply *reply, const struct catalog_model *model,
                       int64_t index);

/* Proves that a reply was read from the segments and snapshots of a catalog. No I/O.
 *
 * A reply does not name its segments. So the node must have shown them before the query was sent,
 * and again after it ran; a segment that is gone never comes back. A list of the model's segments
 * shows them. So does a reply's signature, at no cost, once it was seen between two such lists. */
#pragma once

#include "backends/kylin/client.h"
#include "backends/kylin/node.h"

struct segment_proof;

/* For a request with a catalog. Borrows the lease. */
struct segment_proof *segment_proof_new(const struct kylin_request *request,
                                        const struct kylin_lease *lease);
void segment_proof_free(struct segment_proof *proof); /* accepts NULL */

/* Before the first request to the lease's node. That can change only before any reply has come. */
void segment_proof_restart(struct segment_proof *proof);

/* The model whose segments the node must list next, or NULL. segment_proof_listed() is told whether
 * they were the catalog's. */
const struct catalog_model *segment_proof_next(struct segment_proof *proof);
void segment_proof_listed(struct segment_proof *proof, bool equal);

void segment_proof_sending(struct segment_proof *proof); /* just before each query */

/* Takes a good reply, and sets its `segments`. If it is from other snapshots, sets its verdict. */
void segment_proof_replied(struct segment_proof *proof, struct kylin_result *result);

/* Once no list is wanted: whether the reply is proved. If not, the node has by now shown what was
 * lacking, and the query can be sent again. */
bool segment_proof_holds(const struct segment_proof *proof);

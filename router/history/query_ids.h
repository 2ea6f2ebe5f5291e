/* Learns StarRocks' ids for statements that run long, on connections of turnout's own. A reply does
 * not hold the id, and to ask on the client's connection would change its last_query_id() and its
 * warnings. */
#pragma once

#include "backends/starrocks/metadata/connection.h"

struct history;
struct query_ids;

/* Copies config but not its ca_file, and ignores its frontends. NULL if it has no user. */
struct query_ids *query_ids_start(struct history *history, const struct connection_config *config);
void query_ids_stop(struct query_ids *ids); /* accepts NULL */

/* Copies both. Does nothing if ids or user is NULL. */
void query_ids_set_account(struct query_ids *ids, const char *user, const char *password);

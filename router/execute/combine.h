/* Runs a split query: gets each part's rows from Kylin, and sends StarRocks the statement that has
 * them inline. Until that has begun to answer well, any failure leaves the client's own statement
 * to be routed again. */
#pragma once

#include "router/execute/channel.h"

bool combine_fetch_backoff(struct channel *ch); /* FACT_SPLIT_BACKOFF */
bool combine_fetch_parts(struct channel *ch);   /* FACT_SPLIT_PARTS */

/* Is shown the row packets of a reply that has arrived whole. */
typedef void combine_observer(struct channel *ch, struct evbuffer *rows, uint64_t row_count);

/* For relay_start(), once the route is decided. NULL unless it is a split. */
const struct buf *combine_argument(const struct command *cmd);

/* StarRocks' reply is held back until it has ended or has grown large, and then goes to the client
 * under the column definitions of the client's own statement. So long, combine_hold() comes before
 * limit_forward(). After DONE the reply may pass; or else it has been dropped, and the command is
 * no longer `relayed`. */
bool combine_is_holding(const struct command *cmd);
enum link_progress combine_hold(struct channel *ch, combine_observer *observer);

/* As the history stores them, while the command has a combination. */
const char *combine_ranges(const struct command *cmd);

/* After a failure: makes the command the client's own again. May be repeated. */
void combine_abandon(struct channel *ch);

void combine_finish(struct channel *ch); /* when any command ends */

size_t combine_size(const struct command *cmd); /* its memory; 0 if there is no split */

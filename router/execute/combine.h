/* Runs a split query: gets each part's rows from Kylin, and sends StarRocks the statement that has
 * them inline. Until that has begun to answer well, any failure relays the client's own statement.
 */
#pragma once

#include <stdbool.h>

struct client;
struct command;

/* Withdraws the plan's split if one like it has lately failed. */
void combine_recall(struct client *c);

/* For a split whose probe has passed. Ends in route_miss(), whichever statement that is to send. */
void combine_start(struct client *c);

/* While StarRocks' reply is held back, combine_hold() is the step of CLIENT_RELAYING. */
bool combine_is_holding(const struct client *c);
bool combine_hold(struct client *c);

/* From combine_start() until the command ends or the split is abandoned. */
bool combine_is_under_way(const struct command *cmd);
const char *combine_ranges(const struct command *cmd); /* meanwhile, as the history stores them */

void combine_finish(struct client *c); /* when any command ends */

/* The last stop before StarRocks: the guards, and that engine's queues.
 *
 * The guards know a table through turnout's own account. So before the client hears anything from
 * one, StarRocks is asked on the client's connection whether it may read that table; if not, its
 * refusal is all that the client gets. */
#pragma once

#include <stdbool.h>

struct client;

/* For command_relay(), if must_stop_at_relay is set. Ends in command_relay(), or in an error. */
void guards_relay(struct client *c);

/* A split has failed, and the client's own statement may read more than the split's would have. */
void guards_start_over(struct client *c);

/* Answers EXPLAIN ROUTE for a statement that would go to StarRocks, or that a guard would refuse.
 */
void guards_explain(struct client *c);

/* Whether it is known, without waiting, that no guard would queue or refuse the statement. */
bool guards_are_content(const struct client *c);

/* The queue that a guard sent the command to has no place for it. */
void guards_turn_away(struct client *c);

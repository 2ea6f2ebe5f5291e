/* KILL, for a connection that may be on another worker, on another frontend, or waiting for Kylin.
 *
 * StarRocks decides who may kill. On the killer's own frontend the statement is relayed. For
 * another frontend turnout applies StarRocks' rule (the same user, or OPERATE) and sends the KILL
 * as its own account. Either way the target's worker then hears the outcome, and stops what
 * StarRocks could not see. */
#pragma once

#include <stdbool.h>

struct client;

void cancel_start(struct client *c);

/* When any command ends: if it was a KILL, tells its target how that went. */
void cancel_finish(struct client *c);

/* Stops the running command unless StarRocks has it. The caller then calls client_run(). */
void cancel_stop(struct client *c);

/* Whether the command must wait, as `held`, for the outcome of a KILL. It waits only for as many as
 * were under way at first, so that a stream of refused ones cannot keep it for ever. */
bool cancel_is_pending(struct client *c);

/* Answers `SELECT CONNECTION_ID()` if KILL takes only the greeting's id. False for any other text.
 */
bool cancel_tell_id(struct client *c);

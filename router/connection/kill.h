/* KILL, for a connection that may be on another worker, on another frontend, or waiting for Kylin.
 *
 * StarRocks decides who may kill. On the killer's own frontend the statement is relayed. For
 * another frontend turnout applies StarRocks' rule (the same user, or OPERATE) and sends the KILL
 * as its own account. Either way the target's worker then hears the outcome, and stops what
 * StarRocks could not see. */
#pragma once

#include "router/connection/client.h"

enum client_event kill_start(struct client *c);
bool kill_is_answered(const struct client *c); /* while CLIENT_KILLING */

/* When any command ends: if it was a KILL, tells its target how that went. */
void kill_finish(struct client *c);

/* Whether the command must wait for the outcome of a KILL, which StarRocks may be running before it
 * has seen the statement. It waits only for as many as were under way at first, so that a stream of
 * refused ones cannot keep it for ever. */
bool kill_may_have_missed(struct client *c);

/* A command's limits on time and rows. Past either, the engine is told to stop, and the reply ends
 * in an error after a whole message, so the connection stays in step. */
#pragma once

#include "router/execute/channel.h"

/* FACT_LIMITS. Time in queues does not count. */
bool limit_start(struct channel *ch);

/* From now on the time does not matter. May be repeated. */
void limit_lift(struct channel *ch);

/* Moves what has arrived of StarRocks' reply to the client, within any limits. A cancel ends its
 * rows as a limit does. */
enum link_progress limit_forward(struct channel *ch);

/* Sets the verdict and the error of a command that is past a limit. */
void limit_blame(struct channel *ch);

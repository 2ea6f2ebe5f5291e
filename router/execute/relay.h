/* Hands a command to StarRocks, and its reply to the client, undecoded. */
#pragma once

#include "router/execute/channel.h"

/* split is the argument to send in place of the command's own, or NULL. limit_forward() then moves
 * the reply. */
void relay_start(struct channel *ch, const struct buf *split);

void relay_finish(struct channel *ch); /* when any command ends, whether or not the reply has */

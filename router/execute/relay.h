/* Hands a command to StarRocks, and its reply to the client, undecoded. */
#pragma once

#include "router/execute/channel.h"

void relay_start(struct channel *ch);

/* Moves what has arrived of the reply, within the command's limits. */
enum link_progress relay_forward(struct channel *ch);

void relay_finish(struct channel *ch); /* when any command ends, whether or not the reply has */

/* A command's places in the policy's queues. */
#pragma once

#include "router/execute/channel.h"

bool queue_fetch_place(struct channel *ch); /* FACT_QUEUE_PLACE */

void queue_leave(struct channel *ch, size_t queue); /* may be repeated */
bool queue_holds_any(const struct channel *ch);
void queue_finish(struct channel *ch); /* when any command ends */

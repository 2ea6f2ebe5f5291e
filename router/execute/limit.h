/* A command's limits on time and rows. Past either, the engine is told to stop, and the reply ends
 * in an error after a whole message, so the connection stays in step. */
#pragma once

#include "backends/starrocks/relay/link.h"

struct client;

/* Takes the limits from the judgement. Time in queues does not count. */
void limit_start(struct client *c);

bool limit_is_set(const struct client *c);

/* In place of link_forward(), for a command that has a limit. */
enum link_progress limit_forward(struct client *c);

/* Ends a command that is past a limit, and of whose reply nothing has been sent. */
void limit_refuse(struct client *c);

/* A command's waits: for a place in a queue, or for a table's facts. Meanwhile the client is in
 * CLIENT_WAITING, and StarRocks has heard nothing of the statement. */
#pragma once

#include "router/connection/enforcement.h"

/* Calls then, now or later, once the command holds a place in this queue of the ruleset. It may end
 * in an error instead, or for Kylin's queue in route_miss(). */
void waiting_enter(struct client *c, size_t queue, enforcement_step *then);
bool waiting_holds(const struct client *c, size_t queue);
bool waiting_holds_any(const struct client *c);

/* Whether it has no place in a queue that has a limit. */
bool waiting_lacks(const struct client *c, size_t queue);

void waiting_leave(struct client *c, size_t queue);
void waiting_leave_all(struct client *c);

/* Gives the error for the queue that last turned the command away. */
void waiting_refuse(struct client *c);

/* Calls then after a waiting_wake(), or after the timeout. A wake-up may be an earlier wait's. */
void waiting_pause(struct client *c, int64_t timeout, enforcement_step *then);
void waiting_wake(void *c); /* from any thread */

/* Ends any wait without its callback. Returns whether there was one. */
bool waiting_stop(struct client *c);

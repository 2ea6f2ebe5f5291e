/* Gives a simulated route the running program's snapshots, and its knowledge of tables and views.
 */
#pragma once

#include "policy/route/simulate.h"
#include "router/admin/parts.h"

/* In place of simulate_start(), for a simulation that has its text and sources. client is
 * host:port or NULL, and address is room for it that lasts as long as the simulation. Views are as
 * they were at the steady time `since`, or later. It may wait for them. */
void offline_route_start(struct simulation *simulation, const struct admin_parts *parts,
                         const char *client, struct sockaddr_storage *address, int64_t since);

/* Takes a statement to its engine: asks route_decide(), fetches the fact that it names, asks again,
 * and at last carries out the route. */
#pragma once

#include "router/connection/client.h"

/* For a command whose statement has been scanned. The caller then enters CLIENT_ROUTING. */
void routing_start(struct client *c);

/* The step of that state, while StarRocks has no question to answer. */
bool routing_step(struct client *c);

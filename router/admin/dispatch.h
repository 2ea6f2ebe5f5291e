/* Takes a request through its checks to its handler, and the handler's answer back. */
#pragma once

#include "router/admin/api.h"
#include "router/admin/connections.h"

struct dispatch;

/* Borrows its arguments, and starts the pools' threads. NULL if it cannot. */
struct dispatch *dispatch_new(struct event_base *base, const struct admin_parts *parts,
                              struct access *access, struct connections *connections);

/* Ends the handlers that run. Call it once the loop has stopped, and before evhttp_free(). Accepts
 * NULL. */
void dispatch_free(struct dispatch *dispatch);

/* For evhttp_set_gencb(). */
void dispatch_request(struct evhttp_request *request, void *dispatch);

/* What a client holds of the memory budget, and for how long it has kept turnout waiting on that.
 *
 * clients.stall_timeout starts over with each byte, so it lets a client hold memory for ever. That
 * is left alone as long as nobody else is short of it. */
#pragma once

#include "router/connection/client.h"

#include <event2/event.h>

/* Before each command. The charges are for the user who is logged in. */
void holdings_open(struct client *c);

/* Whenever the client gives up the loop. From then on, check is called with the client at
 * intervals, for as long as that holds much. */
void holdings_update(struct client *c, event_callback_fn check);

/* For that callback: whether the connection must close. If so, fills err. */
bool holdings_are_forfeit(struct client *c, struct error *err);

/* Whether the connection may keep this much more between commands. err may be NULL. */
bool holdings_may_keep(struct client *c, size_t bytes, struct error *err);

void holdings_close(struct client *c);

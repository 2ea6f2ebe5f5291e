/* Listening sockets, new or taken over from another process. */
#pragma once

#include "common/address.h"
#include "common/error.h"

/* Returns a non-blocking socket that the caller closes. That is a duplicate of `inherited` if it is
 * bound to this address; pass -1 for none. On failure, returns -1 and fills err. */
int listener_open(const struct address *address, int inherited, struct error *err);

/* The port that the socket is bound to, which matters when the settings say 0. */
int listener_port(int listener);

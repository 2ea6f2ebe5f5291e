/* The end of a client's connection. */
#pragma once

#include "router/connection/client.h"

/* An orderly end, between commands. The first keeps the client's socket, for a new login. */
void disconnect_link(struct client *c);
void disconnect(struct client *c);

/* Each cancels what is running and closes the connection, after telling the client why if an error
 * can be sent at this point of the protocol. */
void disconnect_because(struct client *c, enum client_error code, const char *format, ...)
    PRINTF_LIKE(3, 4);
void disconnect_with(struct client *c, struct wire_error error);
void disconnect_lost_link(struct client *c);

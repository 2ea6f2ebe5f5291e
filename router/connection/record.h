/* Tells the history what a client does. */
#pragma once

#include "router/connection/client.h"

void record_open(struct client *c); /* once the stream is open */
void record_close(struct client *c);

/* Writes a refusal and returns false if the history could not hold the command. */
bool record_admit(struct client *c);

/* The id that the current command's record will have. */
const char *record_query_id(struct client *c);

/* Also keeps what SHOW LAST ROUTE will say of it. */
void record_command(struct client *c);
void record_forget_last(struct client *c);

/* A command that was refused before it could be read. */
void record_unread(struct client *c);

/* Does nothing for a peer that never named a user, such as a balancer's health check. */
void record_failed_login(struct client *c, const struct wire_error *error);

/* When no step gets any further. Announces a command that is taking a while. In the strict mode,
 * lets out what was written to the client unless a record of it is not yet durable, and returns
 * whether there was any. */
bool record_pause(struct client *c);

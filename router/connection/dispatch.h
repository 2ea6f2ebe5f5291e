/* Reads a client's next command, and starts it. */
#pragma once

#include "router/connection/client.h"

/* The steps of CLIENT_IDLE and CLIENT_SKIPPING. */
bool dispatch_read(struct client *c);
bool dispatch_skip(struct client *c);

/* Starts a command whose scan on another thread is over. */
void dispatch_scanned(struct client *c);

/* The end of a command, which every command reaches exactly once. */
#pragma once

#include "router/connection/client.h"

/* Records the command, frees what it holds, and makes the client idle. */
void finish_command(struct client *c);

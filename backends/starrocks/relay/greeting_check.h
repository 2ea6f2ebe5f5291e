/* A health check that needs no account. */
#pragma once

#include "parser/wire/proxy.h"

/* Connects and waits for the start of a MySQL greeting. Blocks until then, the timeout or input on
 * stop_fd. Returns NULL if the server answered, and otherwise a static string that says why not. */
const char *greeting_check(const union wire_address *address, bool proxy_header, int64_t timeout,
                           int stop_fd);

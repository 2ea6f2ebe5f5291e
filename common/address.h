/* Network addresses as people write them. Nothing here resolves a name. */
#pragma once

#include "common/network.h"

enum {
    ADDRESS_HOST_SIZE = 256,
    ADDRESS_TEXT_SIZE = ADDRESS_HOST_SIZE + 16,
};

struct address {
    char host[ADDRESS_HOST_SIZE]; /* a name or an IP address, without brackets; empty if unset */
    int port;
};

/* Reads `host:port`, `[::1]:port`, or a host alone, which gets default_port. For a listener, a
 * port alone (`9033`, `:9033`) means loopback, and port 0 means any free one. */
bool address_parse(const char *text, bool listener, int default_port, struct address *out,
                   struct error *err);

/* Returns out. */
char *address_format(const struct address *address, char out[ADDRESS_TEXT_SIZE]);

/* The relayed login. StarRocks judges it, and turnout keeps no password. Only the account's host is
 * left to check. */
#pragma once

#include "router/connection/client.h"

void login_start(struct client *c);

/* COM_CHANGE_USER is a new login on a new link, so nothing of the old user can outlive it. If it
 * fails, the connection closes. */
void login_change_user(struct client *c, struct wire_span argument);

void login_free(struct login *login); /* accepts NULL */

/* The steps of the states before CLIENT_IDLE. */
bool login_read_proxy_header(struct client *c);
bool login_greet(struct client *c);
bool login_read_request(struct client *c);
bool login_read_backend(struct client *c);
bool login_read_client(struct client *c);
bool login_check_host(struct client *c);
bool login_refuse(struct client *c);

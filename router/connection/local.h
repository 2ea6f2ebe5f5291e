/* The statements that turnout answers itself. Each function writes the reply. */
#pragma once

#include "router/connection/client.h"

/* A mixed SET with good values gets EVENT_ROUTE instead, and takes effect if StarRocks accepts. */
enum client_event local_set_variables(struct client *c);
enum client_event local_select_variables(struct client *c);
enum client_event local_show_variables(struct client *c);
enum client_event local_show_last_route(struct client *c);
enum client_event local_explain_route(struct client *c); /* once the route is decided */

/* `SELECT CONNECTION_ID()`, where KILL takes only the greeting's id. */
enum client_event local_tell_id(struct client *c);

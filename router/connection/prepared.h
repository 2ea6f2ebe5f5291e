/* Server-side prepared statements. StarRocks prepares each and owns its id; turnout keeps the text,
 * so as to route every execution with its bound values. */
#pragma once

#include "router/connection/client.h"

enum {
    PREPARED_MAX_STATEMENTS = 16384, /* for one connection */
};

/* Writes a refusal and returns false if the connection has no room for one more. */
bool prepared_admit(struct client *c);

/* The other commands. Each returns what is to happen next. */
enum client_event prepared_execute(struct client *c);
enum client_event prepared_add_long_data(struct client *c);
enum client_event prepared_reset(struct client *c);
enum client_event prepared_close(struct client *c);

/* For long data or an execution that finds no memory, given the start of its argument. */
void prepared_skip(struct client *c, enum wire_command code, struct wire_span start);

void prepared_finish(struct client *c); /* when any command ends */
void prepared_clear(struct client *c);

/* Whether the text means now what it meant when prepared. The session must have been read.
 * True for a command that is no execution. */
bool prepared_means_the_same(const struct client *c);

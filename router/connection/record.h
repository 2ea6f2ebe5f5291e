/* Tells the history what a client does. */
#pragma once

#include "parser/wire/packet.h"
#include "router/history/running.h"

struct client;
struct event;

/* Part of a client. */
struct recording {
    struct event *event; /* the timer of an announcement, and the writer's call */
    bool armed;
    struct history_waiter waiter; /* in the strict mode, for the last record */

    char *impersonated;  /* by EXECUTE AS; NULL for nobody, and empty if it is not known */
    unsigned interrupts; /* KILLs that StarRocks has yet to run, and that could hit what is next */

    /* Of the current command, once it has run long enough to be announced. */
    bool announced;
    enum running_phase phase;
    bool has_id;
    char query_id[HISTORY_QUERY_ID_SIZE];
};

bool record_open(struct client *c); /* once the stream is open; false if out of memory */
void record_close(struct client *c);

/* Refuses the command and returns false if the history could not hold it. */
bool record_admit(struct client *c);

/* The id that the current command's record will have. */
const char *record_query_id(struct client *c);

/* Also keeps what SHOW LAST ROUTE will say of it. */
void record_command(struct client *c);

/* A command that was refused before it could be read. */
void record_unread(struct client *c);

/* Does nothing for a peer that never named a user, such as a balancer's health check. */
void record_failed_login(struct client *c, const struct wire_error *error);

/* When no step gets any further. Announces a command that is taking a while. In the strict mode,
 * lets out what was written to the client unless a record of it is not yet durable, and returns
 * whether there was any. */
bool record_pause(struct client *c);

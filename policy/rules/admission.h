/* The queues. Each bounds what runs and what waits, and gives a free place to the waiting user who
 * has the fewest running. They keep no time: a waiter leaves when it has had enough. Every function
 * is safe from any thread. */
#pragma once

#include "policy/rules/ruleset.h"

#include <glib.h>

enum ticket_state {
    TICKET_UNUSED,
    TICKET_WAITING,
    TICKET_RUNNING,
    TICKET_REFUSED, /* the queue was full, or a user with fewer waiting needed the place */
};

/* A place in one queue. Zero it, set the first two fields, and do not move it until it has left. */
struct ticket {
    /* Runs when the wait ends, on any thread and under the lock: it may only pass the word on. */
    void (*wake)(void *arg);
    void *arg;
    _Atomic enum ticket_state state;
    struct queue_user *user;
    GList node;
};

struct queue_status {
    char name[RULESET_NAME_SIZE];
    int64_t max_running, max_running_per_user, max_waiting, max_wait;
    int64_t running, waiting;
    uint64_t admitted, refused, timed_out; /* since the queue was first defined */
};

struct admission;

struct admission *admission_new(void);
void admission_free(struct admission *admission); /* once all have left; accepts NULL */

/* Queues keep their occupants by key. One that is no longer listed keeps its limits for the
 * statements that began under it. */
void admission_configure(struct admission *admission, const struct queue_limits *queues,
                         size_t count);

/* The given limits count only for a queue that has been removed and forgotten since. */
enum ticket_state admission_enter(struct admission *admission, const struct queue_limits *queue,
                                  const char *user, struct ticket *ticket);

/* From any state to TICKET_UNUSED. wake() does not run afterwards. */
void admission_leave(struct admission *admission, struct ticket *ticket, bool timed_out);

/* The listed queues that have a limit. Returns how many. */
size_t admission_status(struct admission *admission, struct queue_status out[QUEUE_MAX]);

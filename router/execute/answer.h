/* Gets Kylin's rows, from the cache or by asking, and sends them under the probe's column
 * definitions. */
#pragma once

#include "router/cache/answers.h"

struct client;

/* A command's part in an answer. */
struct asking {
    struct kylin_request request;
    struct buf key, head; /* the head is all that the client gets before the rows */
    struct answer *answer;
    struct answer_waiter waiter;
    int64_t found_at;
    bool waiting;
    bool shared;  /* it was asked for on behalf of another command */
    bool reports; /* it is the one waiter that tells the breaker how the request ended */
};

/* For a covered query whose probe has passed. Ends in the answer, or in route_miss(). */
void answer_start(struct client *c);

/* The same without a request of its own: the first takes only a cached answer, the second also one
 * that Kylin is working on. False if there is none. */
bool answer_recall(struct client *c);
bool answer_share(struct client *c);

/* Stops waiting for Kylin. False if the command was not. */
bool answer_cancel(struct client *c);

void answer_finish(struct client *c); /* when any command ends */

/* The step of CLIENT_ANSWERING. */
bool answer_send(struct client *c);

/* Fills one column for each of the plan's. False unless there are just as many definitions. */
bool answer_read_columns(const struct plan *plan, struct wire_span definitions,
                         struct kylin_column *columns);

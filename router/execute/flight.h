/* The request to Kylin behind an answer. It belongs to a worker, not to the client that caused it,
 * and goes on for as long as any client of any worker waits for the answer. */
#pragma once

#include "router/cache/answers.h"

struct worker;

/* On the worker's thread. Finishes the answer: at once, if the request cannot start. */
void flight_start(struct worker *worker, struct answer *answer,
                  const struct kylin_request *request);

/* From any thread. If the waiter was the last, the request is cancelled. */
void flight_leave(struct answers *cache, struct answer *answer, struct answer_waiter *waiter);

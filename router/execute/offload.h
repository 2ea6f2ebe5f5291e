/* Work on a command that would hold up the other clients of a worker's loop, and so is done on
 * another thread.
 *
 * While command.offload is set, the client takes no step. So the work may read the command and the
 * session, but for `route.facts.cancelled`. It must write only to its own argument. */
#pragma once

#include "router/execute/channel.h"

enum {
    OFFLOAD_MIN_BYTES = 16 << 10, /* a shorter text is tried on the loop first */
    OFFLOAD_HUGE_BYTES = 1 << 20, /* longer ones have a pool of their own, and delay no others */
    OFFLOAD_MAX_JOBS = 65536,     /* in each pool */
};

/* False if the threads cannot be started. offload_stop() comes after the workers have ended and
 * before they are freed, and also after a failure. */
bool offload_start_pools(struct shared *shared, int threads);
void offload_stop(struct shared *shared);

/* Runs exactly once, on the loop. done is false if the work was never begun. */
typedef void offload_then(struct channel *ch, void *arg, bool done);

void offload(struct channel *ch, void (*work)(void *arg), offload_then *then, void *arg);

enum offload_progress {
    OFFLOAD_WAITING,
    OFFLOAD_OVER,
    OFFLOAD_REFUSED, /* the pool is full, and the command must not go on */
};

/* With `withdraw`, work that has not begun is dropped, and the command counts as cancelled. Work
 * that has begun runs to its end. */
enum offload_progress offload_step(struct channel *ch, bool withdraw);

/* When any command ends. It blocks while work is running, as only a stop of turnout makes it do. */
void offload_finish(struct channel *ch);

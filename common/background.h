/* A thread that works in rounds and sleeps between them, until its owner stops it:
 *
 *     do
 *         run_round(owner);
 *     while (background_wait(&owner->thread, INTERVAL));
 */
#pragma once

#include "common/error.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts as zeros, and needs no freeing, as GLib's locks hold no resource on Linux. So every call
 * is safe before the start and after the join. Any may be made with another lock held, but for
 * those that wait. */
struct background {
    GThread *thread;
    GMutex lock;
    GCond changed;
    bool woken, stopping;
};

bool background_start(struct background *bg, const char *name, GThreadFunc run, void *arg,
                      struct error *err);

/* Tells the thread to stop, so that the owner can interrupt its round before the join. */
void background_stop(struct background *bg);
bool background_is_stopping(struct background *bg);

/* Tells the thread to stop, and waits until it has. */
void background_join(struct background *bg);

/* From any thread. Ends the present background_wait(), or else the next. */
void background_wake(struct background *bg);

/* For the thread itself. Both sleep for timeout µs of steady time at most, and return false as soon
 * as it is to stop. A wake-up does not end a rest, and is kept for the next wait. */
bool background_wait(struct background *bg, int64_t timeout);
bool background_rest(struct background *bg, int64_t timeout);

/* The proposals that have been shown, and those that are being carried out. A thread sends each
 * one's requests in turn, and follows Kylin's jobs in between. Safe from any thread. */
#pragma once

#include "router/runtime/accelerator.h"

#include <jansson.h>

struct builds;

/* Borrows both. NULL if out of threads. */
struct builds *builds_start(const struct accelerator *accelerator, struct history *history,
                            struct error *err);

/* Prompt. Kylin's jobs go on, and the requests that are left are not sent. Accepts NULL. */
void builds_stop(struct builds *builds);

/* Remembers an array of proposals for an hour, so that what is applied is what was shown. */
void builds_offer(struct builds *builds, const json_t *proposals);

enum builds_outcome {
    BUILDS_STARTED,
    BUILDS_UNKNOWN, /* no such proposal is on offer */
    BUILDS_BUSY,
};

/* Sets *job to a new Job of openapi.json, or fills err. */
enum builds_outcome builds_apply(struct builds *builds, const char *proposal, const char *author,
                                 const char *client, json_t **job, struct error *err);

/* A new array of Job, newest first. Accepts NULL. */
json_t *builds_list(struct builds *builds);

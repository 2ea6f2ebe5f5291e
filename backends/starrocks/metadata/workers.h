/* Threads that run jobs, each on a connection of its own. The jobs of one lane run one at a time,
 * in order, and lanes take turns, so a slow table holds up only one thread. */
#pragma once

#include "backends/starrocks/metadata/connection.h"

struct workers;
struct job;

/* finished(context) is called on a worker's thread after each job. NULL, with err, on failure. */
struct workers *workers_start(const struct connection_config *config, size_t count,
                              void (*finished)(void *context), void *context, struct error *err);

/* Interrupts running jobs and waits for them. Discard every job first. Accepts NULL. */
void workers_stop(struct workers *workers);

/* From any thread; see connection_reconfigure(). */
void workers_reconfigure(struct workers *workers, const struct connection_config *config);

/* Leave data alone until the job is done. The caller calls job_discard(). */
struct job *workers_submit(struct workers *workers, const char *lane,
                           void (*run)(void *data, struct connection *conn), void *data,
                           void (*free_data)(void *data));

/* The job's data once it has run, otherwise NULL. Accepts NULL. */
void *job_result(struct job *job);

/* Frees the job and its data, now or when it ends; if it is waiting, it never runs. Accepts NULL.
 */
void job_discard(struct job *job);

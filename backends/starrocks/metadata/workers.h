/* A pool of threads that run jobs, each on a connection of its own. The jobs of one lane run one at
 * a time, in order, and lanes take turns, so a slow table holds up only one thread. */
#pragma once

#include "backends/starrocks/metadata/connection.h"

struct workers;
struct job;

/* At most max_lanes can have jobs at once. finished(context), unless NULL, is called on a worker's
 * thread after each job. NULL if there are not enough threads or file descriptors. */
struct workers *workers_start(const struct connection_config *config, int count, size_t max_lanes,
                              void (*finished)(void *context), void *context);

/* Interrupts the connections and waits for the jobs. Release or discard each first. Accepts NULL.
 */
void workers_stop(struct workers *workers);

/* From any thread; see connection_reconfigure(). */
void workers_reconfigure(struct workers *workers, const struct connection_config *config);

/* Leave data alone until the job is done. The caller calls job_discard() or job_release(). If there
 * is no room for its lane, frees data and returns NULL. */
struct job *workers_submit(struct workers *workers, const char *lane,
                           void (*run)(void *data, struct connection *conn), void *data,
                           void (*free_data)(void *data));

/* The job's data once it has run, otherwise NULL. Accepts NULL. */
void *job_result(struct job *job);

/* These free the job and its data, now or when it ends, and accept NULL. A job that is waiting
 * still runs if it is released, and never if it is discarded. */
void job_release(struct job *job);
void job_discard(struct job *job);

/* GLib's thread pool, with a limit on its queue. Jobs start in the order in which they come. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct thread_pool;

/* max_jobs counts those that run and those that wait. If run() returns true, the job goes to the
 * back of the queue for another turn. NULL if the threads cannot be started. */
struct thread_pool *thread_pool_new(int threads, size_t max_jobs,
                                    bool (*run)(void *job, void *context), void *context);

/* Waits until every job has ended. Accepts NULL. */
void thread_pool_free(struct thread_pool *pool);

/* From any thread. False if the pool is full. */
bool thread_pool_push(struct thread_pool *pool, void *job);

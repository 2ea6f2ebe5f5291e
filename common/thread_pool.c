#include "common/thread_pool.h"

#include <glib.h>

struct thread_pool {
    GThreadPool *threads;
    bool (*run)(void *job, void *context);
    void *context;
    GMutex lock;
    GCond ended;
    size_t jobs, max_jobs;
};

static void take_turn(void *job, void *arg)
{
    struct thread_pool *pool = arg;

    /* ThreadSanitizer cannot see GLib's own lock, but learns from this one who pushed the job. */
    g_mutex_lock(&pool->lock);
    g_mutex_unlock(&pool->lock);
    bool again = pool->run(job, pool->context);
    g_mutex_lock(&pool->lock);
    if (again)
        g_thread_pool_push(pool->threads, job, NULL);
    else if (!--pool->jobs)
        g_cond_signal(&pool->ended);
    g_mutex_unlock(&pool->lock);
}

struct thread_pool *thread_pool_new(int threads, size_t max_jobs,
                                    bool (*run)(void *job, void *context), void *context)
{
    struct thread_pool *pool = g_new(struct thread_pool, 1);
    g_autoptr(GError) failure = NULL;

    /* GLib does not join its threads, so one that ended could run OpenSSL's destructors while the
     * process exits. This has them sleep instead. */
    g_thread_pool_set_max_unused_threads(-1);
    g_thread_pool_set_max_idle_time(0);
    *pool = (struct thread_pool){.run = run, .context = context, .max_jobs = max_jobs};
    g_mutex_init(&pool->lock);
    g_cond_init(&pool->ended);
    pool->threads = g_thread_pool_new(take_turn, pool, threads, true, &failure);
    if (failure)
        g_clear_pointer(&pool, thread_pool_free);
    return pool;
}

void thread_pool_free(struct thread_pool *pool)
{
    if (!pool)
        return;
    g_mutex_lock(&pool->lock);
    while (pool->jobs)
        g_cond_wait(&pool->ended, &pool->lock);
    g_mutex_unlock(&pool->lock);
    if (pool->threads)
        g_thread_pool_free(pool->threads, false, true);
    g_cond_clear(&pool->ended);
    g_mutex_clear(&pool->lock);
    g_free(pool);
}

bool thread_pool_push(struct thread_pool *pool, void *job)
{
    g_mutex_lock(&pool->lock);
    bool has_room = pool->jobs < pool->max_jobs;
    pool->jobs += has_room;
    if (has_room)
        g_thread_pool_push(pool->threads, job, NULL);
    g_mutex_unlock(&pool->lock);
    return has_room;
}

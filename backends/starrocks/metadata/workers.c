#include "backends/starrocks/metadata/workers.h"

#include "common/thread_pool.h"

#include <glib.h>

/* A lane exists while the pool has it. */
struct lane {
    GQueue waiting;
    char name[];
};

struct job {
    struct workers *workers;
    struct lane *lane; /* while it waits */
    GList place;       /* in lane->waiting */
    bool done, released;
    void (*run)(void *data, struct connection *conn);
    void (*free_data)(void *data);
    void *data;
};

struct workers {
    struct thread_pool *pool;
    GPtrArray *connections;
    void (*finished)(void *context);
    void *context;
    GMutex lock;
    GHashTable *lanes;
    GQueue idle; /* of connections */
};

static void free_job(struct job *job)
{
    job->free_data(job->data);
    g_free(job);
}

/* Called, and returns, with the lock held. */
static void run_job(struct workers *workers, struct job *job)
{
    struct connection *conn = g_queue_pop_head(&workers->idle);

    job->lane = NULL;
    g_mutex_unlock(&workers->lock);
    job->run(job->data, conn);
    g_mutex_lock(&workers->lock);
    g_queue_push_tail(&workers->idle, conn);
    job->done = true;
    if (job->released)
        free_job(job);
    if (workers->finished)
        workers->finished(workers->context);
}

static bool take_turn(void *data, void *context)
{
    struct lane *lane = data;
    struct workers *workers = context;

    g_mutex_lock(&workers->lock);
    if (lane->waiting.length)
        run_job(workers, g_queue_pop_head_link(&lane->waiting)->data);
    bool again = lane->waiting.length;
    if (!again)
        g_hash_table_remove(workers->lanes, lane->name);
    g_mutex_unlock(&workers->lock);
    return again;
}

struct workers *workers_start(const struct connection_config *config, int count, size_t max_lanes,
                              void (*finished)(void *context), void *context)
{
    struct workers *workers = g_new(struct workers, 1);
    struct connection *conn = NULL;

    *workers = (struct workers){
        .connections = g_ptr_array_new_with_free_func((GDestroyNotify)connection_free),
        .finished = finished,
        .context = context,
        .lanes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
    };
    g_mutex_init(&workers->lock);
    for (int i = 0; i < count && (conn = connection_new(config)); i++) {
        g_ptr_array_add(workers->connections, conn);
        g_queue_push_tail(&workers->idle, conn);
    }
    workers->pool = conn ? thread_pool_new(count, max_lanes, take_turn, workers) : NULL;
    if (!workers->pool)
        g_clear_pointer(&workers, workers_stop);
    return workers;
}

void workers_stop(struct workers *workers)
{
    if (!workers)
        return;
    for (guint i = 0; i < workers->connections->len; i++)
        connection_interrupt(workers->connections->pdata[i]);
    thread_pool_free(workers->pool);
    g_ptr_array_unref(workers->connections);
    g_queue_clear(&workers->idle);
    g_hash_table_unref(workers->lanes);
    g_mutex_clear(&workers->lock);
    g_free(workers);
}

void workers_reconfigure(struct workers *workers, const struct connection_config *config)
{
    for (guint i = 0; i < workers->connections->len; i++)
        connection_reconfigure(workers->connections->pdata[i], config);
}

/* NULL if there is no room for it. */
static struct lane *open_lane(struct workers *workers, const char *name)
{
    struct lane *lane = g_hash_table_lookup(workers->lanes, name);

    if (lane)
        return lane;
    lane = g_malloc0(sizeof *lane + strlen(name) + 1);
    memcpy(lane->name, name, strlen(name) + 1);
    if (thread_pool_push(workers->pool, lane))
        g_hash_table_insert(workers->lanes, lane->name, lane);
    else
        g_clear_pointer(&lane, g_free);
    return lane;
}

struct job *workers_submit(struct workers *workers, const char *name,
                           void (*run)(void *data, struct connection *conn), void *data,
                           void (*free_data)(void *data))
{
    struct job *job = g_new(struct job, 1);

    g_mutex_lock(&workers->lock);
    *job = (struct job){workers,    open_lane(workers, name), {.data = job},
                        .run = run, .free_data = free_data,   .data = data};
    if (job->lane)
        g_queue_push_tail_link(&job->lane->waiting, &job->place);
    else
        g_clear_pointer(&job, free_job);
    g_mutex_unlock(&workers->lock);
    return job;
}

void *job_result(struct job *job)
{
    if (!job)
        return NULL;
    g_mutex_lock(&job->workers->lock);
    void *data = job->done ? job->data : NULL;
    g_mutex_unlock(&job->workers->lock);
    return data;
}

static void let_go(struct job *job, bool may_start)
{
    if (!job)
        return;
    struct workers *workers = job->workers;

    g_mutex_lock(&workers->lock);
    bool withdrawn = job->lane && !may_start;
    if (withdrawn)
        g_queue_unlink(&job->lane->waiting, &job->place);
    job->released = true;
    if (withdrawn || job->done)
        free_job(job);
    g_mutex_unlock(&workers->lock);
}

void job_release(struct job *job)
{
    let_go(job, true);
}

void job_discard(struct job *job)
{
    let_go(job, false);
}

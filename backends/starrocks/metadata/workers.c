#include "backends/starrocks/metadata/workers.h"

#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <string.h>

/* A lane exists while it has a job that waits or runs. */
struct lane {
    char *name;
    GQueue waiting;
    bool busy;
    GList turn; /* in workers->turns, unless busy */
};

struct job {
    struct workers *workers;
    struct lane *lane;
    GList place; /* in lane->waiting */
    enum {
        JOB_WAITING,
        JOB_RUNNING,
        JOB_DISCARDED, /* and still running */
        JOB_DONE
    } state;
    void (*run)(void *data, struct connection *conn);
    void (*free_data)(void *data);
    void *data;
};

struct worker {
    struct workers *workers;
    struct connection *conn;
    pthread_t thread;
};

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t work;
    GHashTable *lanes;
    GQueue turns;
    bool stopping;
    void (*finished)(void *context);
    void *context;
    size_t count;
    struct worker all[];
};

static void free_lane(void *data)
{
    struct lane *lane = data;
    g_free(lane->name);
    g_free(lane);
}

static void free_job(struct job *job)
{
    job->free_data(job->data);
    g_free(job);
}

/* Called, and returns, with the lock held. */
static void take_turn(struct worker *worker)
{
    struct workers *workers = worker->workers;
    struct lane *lane = g_queue_pop_head_link(&workers->turns)->data;
    struct job *job = g_queue_pop_head_link(&lane->waiting)->data;

    lane->busy = true;
    job->state = JOB_RUNNING;
    pthread_mutex_unlock(&workers->lock);
    job->run(job->data, worker->conn);
    pthread_mutex_lock(&workers->lock);

    if (job->state == JOB_DISCARDED)
        free_job(job);
    else
        job->state = JOB_DONE;
    lane->busy = false;
    if (lane->waiting.length)
        g_queue_push_tail_link(&workers->turns, &lane->turn);
    else
        g_hash_table_remove(workers->lanes, lane->name);
    workers->finished(workers->context);
}

static void *work(void *arg)
{
    struct worker *worker = arg;
    struct workers *workers = worker->workers;

    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        if (workers->turns.length)
            take_turn(worker);
        else
            pthread_cond_wait(&workers->work, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

struct workers *workers_start(const struct connection_config *config, size_t count,
                              void (*finished)(void *context), void *context, struct error *err)
{
    struct workers *workers = g_malloc0(sizeof *workers + count * sizeof *workers->all);

    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->work, NULL);
    workers->lanes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_lane);
    workers->finished = finished;
    workers->context = context;
    for (; workers->count < count; workers->count++) {
        struct worker *worker = &workers->all[workers->count];
        worker->workers = workers;
        worker->conn = connection_new(config);
        int failure = worker->conn ? pthread_create(&worker->thread, NULL, work, worker) : errno;
        if (failure) {
            error_set(err, "cannot start the freshness checks: %s", g_strerror(failure));
            connection_free(worker->conn);
            workers_stop(workers);
            return NULL;
        }
    }
    return workers;
}

void workers_stop(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->work);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->count; i++) {
        connection_interrupt(workers->all[i].conn);
        pthread_join(workers->all[i].thread, NULL);
        connection_free(workers->all[i].conn);
    }
    g_hash_table_unref(workers->lanes);
    pthread_cond_destroy(&workers->work);
    pthread_mutex_destroy(&workers->lock);
    g_free(workers);
}

void workers_reconfigure(struct workers *workers, const struct connection_config *config)
{
    for (size_t i = 0; i < workers->count; i++)
        connection_reconfigure(workers->all[i].conn, config);
}

struct job *workers_submit(struct workers *workers, const char *name,
                           void (*run)(void *data, struct connection *conn), void *data,
                           void (*free_data)(void *data))
{
    struct job *job = g_new(struct job, 1);

    pthread_mutex_lock(&workers->lock);
    struct lane *lane = g_hash_table_lookup(workers->lanes, name);
    if (!lane) {
        lane = g_new(struct lane, 1);
        *lane = (struct lane){.name = g_strdup(name), .turn.data = lane};
        g_hash_table_insert(workers->lanes, lane->name, lane);
        g_queue_push_tail_link(&workers->turns, &lane->turn);
        pthread_cond_signal(&workers->work);
    }
    *job = (struct job){workers, lane, {.data = job}, JOB_WAITING, run, free_data, data};
    g_queue_push_tail_link(&lane->waiting, &job->place);
    pthread_mutex_unlock(&workers->lock);
    return job;
}

void *job_result(struct job *job)
{
    if (!job)
        return NULL;
    pthread_mutex_lock(&job->workers->lock);
    void *data = job->state == JOB_DONE ? job->data : NULL;
    pthread_mutex_unlock(&job->workers->lock);
    return data;
}

void job_discard(struct job *job)
{
    if (!job)
        return;

    struct workers *workers = job->workers;
    pthread_mutex_lock(&workers->lock);
    if (job->state == JOB_WAITING) {
        struct lane *lane = job->lane;
        g_queue_unlink(&lane->waiting, &job->place);
        if (!lane->busy && !lane->waiting.length) {
            g_queue_unlink(&workers->turns, &lane->turn);
            g_hash_table_remove(workers->lanes, lane->name);
        }
    }
    if (job->state == JOB_RUNNING)
        job->state = JOB_DISCARDED;
    else
        free_job(job);
    pthread_mutex_unlock(&workers->lock);
}

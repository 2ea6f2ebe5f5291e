#include "router/execute/offload.h"

#include "common/thread_pool.h"

enum stage {
    STAGE_QUEUED,
    STAGE_RUNNING,
    STAGE_DONE,
    STAGE_WITHDRAWN,
    STAGE_REFUSED,
};

/* The command and the pool each hold a reference. */
struct offload {
    void (*work)(void *arg);
    offload_then *then;
    void *arg;
    struct worker *worker;
    uint64_t client_id;

    GMutex lock;
    GCond changed;
    enum stage stage;
};

/* Does nothing unless the job is at `from`. Returns the stage that it is then at. */
static enum stage advance(struct offload *job, enum stage from, enum stage to)
{
    g_mutex_lock(&job->lock);
    if (job->stage == from)
        job->stage = to;
    enum stage stage = job->stage;
    g_cond_signal(&job->changed);
    g_mutex_unlock(&job->lock);
    return stage;
}

static bool run(void *arg, void *unused)
{
    struct offload *job = arg;
    struct worker_mail wake_up = {.client_id = job->client_id};
    (void)unused;

    if (advance(job, STAGE_QUEUED, STAGE_RUNNING) == STAGE_RUNNING) {
        job->work(job->arg);
        advance(job, STAGE_RUNNING, STAGE_DONE);
        worker_post(job->worker, g_memdup2(&wake_up, sizeof wake_up));
    }
    g_atomic_rc_box_release(job);
    return false;
}

bool offload_start_pools(struct shared *shared, int threads)
{
    shared->large_work = thread_pool_new(threads, OFFLOAD_MAX_JOBS, run, NULL);
    shared->huge_work = thread_pool_new(threads, OFFLOAD_MAX_JOBS, run, NULL);
    return shared->large_work && shared->huge_work;
}

void offload_stop(struct shared *shared)
{
    thread_pool_free(shared->large_work);
    thread_pool_free(shared->huge_work);
}

void offload(struct channel *ch, void (*work)(void *arg), offload_then *then, void *arg)
{
    struct command *cmd = &ch->command;
    struct offload *job = g_atomic_rc_box_new(struct offload);
    struct thread_pool *pool =
        cmd->sql_len > OFFLOAD_HUGE_BYTES ? ch->shared->huge_work : ch->shared->large_work;

    *job = (struct offload){work, then, arg, ch->worker, ch->id, .stage = STAGE_QUEUED};
    cmd->offload = job;
    cmd->paused = true;
    if (thread_pool_push(pool, g_atomic_rc_box_acquire(job)))
        return;
    job->stage = STAGE_REFUSED;
    g_atomic_rc_box_release(job);
}

enum offload_progress offload_step(struct channel *ch, bool withdraw)
{
    struct offload *job = ch->command.offload;
    enum stage stage = advance(job, STAGE_QUEUED, withdraw ? STAGE_WITHDRAWN : STAGE_QUEUED);

    if (stage == STAGE_QUEUED || stage == STAGE_RUNNING)
        return OFFLOAD_WAITING;
    ch->command.offload = NULL;
    ch->command.route.facts.cancelled |= stage != STAGE_DONE;
    job->then(ch, job->arg, stage == STAGE_DONE);
    g_atomic_rc_box_release(job);
    return stage == STAGE_REFUSED ? OFFLOAD_REFUSED : OFFLOAD_OVER;
}

void offload_finish(struct channel *ch)
{
    struct offload *job = ch->command.offload;

    while (job && offload_step(ch, true) == OFFLOAD_WAITING) {
        g_mutex_lock(&job->lock);
        while (job->stage == STAGE_RUNNING)
            g_cond_wait(&job->changed, &job->lock);
        g_mutex_unlock(&job->lock);
    }
}

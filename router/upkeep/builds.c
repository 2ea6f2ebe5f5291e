#include "router/upkeep/builds.h"

#include "backends/kylin/jobs.h"
#include "common/background.h"
#include "common/clock.h"
#include "common/json_member.h"
#include "common/lru.h"
#include "router/runtime/json_values.h"

#include <mysqld_error.h>
#include <string.h>

#define OFFER_LIFETIME US_PER_HOUR
#define PATIENCE (10 * US_PER_MINUTE) /* with a job that cannot be found */
#define LEAST_PAUSE (100 * US_PER_MS)
#define MOST_PAUSE (10 * US_PER_SECOND)

enum {
    MAX_OFFERS = 500,
    MAX_RUNNING = 16,
    MAX_JOBS = 100,
};

struct offer {
    json_t *proposal;
    int64_t made_at; /* steady time */
};

struct job {
    json_t *proposal; /* never changes */
    char *author, *client;
    int64_t started_at; /* Unix time */

    /* The thread writes these under the lock. */
    GPtrArray *kylin_jobs;
    double progress;
    int64_t ended_at;
    bool failed;
    struct error trouble;

    /* The thread's alone. */
    size_t sent;
    unsigned first,
        done; /* in kylin_jobs: the last request's first, and those that have finished */
    int64_t next_step, heard_at;
};

struct builds {
    const struct accelerator *accelerator;
    struct history *history;
    struct kylin_fetcher *fetcher;
    struct background thread;

    GMutex lock;
    struct lru *offers; /* by id */
    GQueue jobs;        /* newest first */
};

static bool same_at(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static void record(const struct builds *b, const struct job *job, const char *verb,
                   const char *requests, const char *failure)
{
    g_autofree char *what = g_strdup_printf(
        "%s proposal %s for model %s.%s: %s%s%s", verb, member_text_or_null(job->proposal, "id"),
        member_text_or_null(job->proposal, "project"), member_text_or_null(job->proposal, "model"),
        member_text_or_null(job->proposal, "summary"), requests ? "\n" : "",
        requests ? requests : "");

    history_record(b->history, &(struct history_entry){.time = clock_unix_us(),
                                                       .kind = HISTORY_KIND_POLICY,
                                                       .user = job->author,
                                                       .client = job->client,
                                                       .sql = what,
                                                       .sql_len = strlen(what),
                                                       .error_code = failure ? ER_UNKNOWN_ERROR : 0,
                                                       .error = failure});
}

static void free_offer(void *data)
{
    json_decref(((struct offer *)data)->proposal);
    g_free(data);
}

static void withdraw(struct builds *b, const struct job *job)
{
    const char *id = member_text_or_null(job->proposal, "id");

    lru_remove(b->offers, id, strlen(id));
}

/* Once this returns, another thread may free the job. */
static void end(struct builds *b, struct job *job, const char *failure)
{
    record(b, job, failure ? "give up" : "finish", NULL, failure);
    kylin_loader_refresh(b->accelerator->loader);
    g_mutex_lock(&b->lock);
    if (!failure) /* advice that was asked for meanwhile has offered it again */
        withdraw(b, job);
    job->failed = failure;
    error_set(&job->trouble, "%s", failure ? failure : "");
    job->progress = failure ? job->progress : 1;
    job->ended_at = clock_unix_us();
    g_mutex_unlock(&b->lock);
}

static bool may_add_group(struct builds *b, const json_t *proposal, struct error *err)
{
    struct catalog *catalog = kylin_loader_catalog(b->accelerator->loader, NULL);
    const char *project = member_text_or_null(proposal, "project");
    bool safe = false;

    error_set(err, "the model is no longer in Kylin");
    for (size_t i = 0; catalog && i < catalog_model_count(catalog); i++) {
        const struct catalog_model *model = catalog_model_at(catalog, i);
        if (strcmp(model->project->name, project) == 0 &&
            strcmp(model->name, member_text_or_null(proposal, "model")) == 0)
            safe = kylin_jobs_may_add_group(b->accelerator->cluster, b->fetcher, project,
                                            model->uuid, err);
    }
    catalog_unref(catalog);
    error_set(err, "nothing was changed: %s", err->text);
    return safe;
}

static void send_next(struct builds *b, struct job *job, const json_t *request)
{
    const char *path = member_text_or_null(request, "path") + strlen("/kylin/api");
    struct error err;
    json_t *ids = NULL;

    if (strcmp(path, KYLIN_ADD_GROUP_PATH) != 0 || may_add_group(b, job->proposal, &err))
        ids = kylin_jobs_start(b->accelerator->cluster, b->fetcher,
                               member_text_or_null(request, "method"), path,
                               json_object_get(request, "body"), &err);
    if (!ids) {
        end(b, job, err.text);
        return;
    }
    job->sent++;
    job->first = job->done;
    job->heard_at = clock_steady_us();
    g_mutex_lock(&b->lock);
    for (size_t i = 0; i < json_array_size(ids); i++)
        g_ptr_array_add(job->kylin_jobs, g_strdup(json_string_value(json_array_get(ids, i))));
    g_mutex_unlock(&b->lock);
    json_decref(ids);
}

static void follow(struct builds *b, struct job *job, size_t request_count)
{
    double progress = 0;
    struct error err;
    enum kylin_job_state state = kylin_jobs_ask(b->accelerator->cluster, b->fetcher,
                                                member_text_or_null(job->proposal, "project"),
                                                job->kylin_jobs->pdata[job->done], &progress, &err);
    int64_t now = clock_steady_us();

    if (state == KYLIN_JOB_FAILED ||
        (state == KYLIN_JOB_UNKNOWN && now - job->heard_at > PATIENCE)) {
        end(b, job, err.text);
        return;
    }
    double of_request = (job->done - job->first + progress) / (job->kylin_jobs->len - job->first);
    g_mutex_lock(&b->lock);
    job->progress =
        MAX(job->progress, ((double)job->sent - 1 + of_request) / (double)request_count);
    error_set(&job->trouble, "%s", state == KYLIN_JOB_UNKNOWN ? err.text : "");
    g_mutex_unlock(&b->lock);

    job->heard_at = state == KYLIN_JOB_UNKNOWN ? job->heard_at : now;
    if (state == KYLIN_JOB_FINISHED)
        job->done++;
    else
        job->next_step = g_get_monotonic_time() +
                         CLAMP((clock_unix_us() - job->started_at) / 10, LEAST_PAUSE, MOST_PAUSE);
}

static void step(struct builds *b, struct job *job)
{
    const json_t *requests = json_object_get(job->proposal, "requests");

    if (job->done < job->kylin_jobs->len)
        follow(b, job, json_array_size(requests));
    else if (job->sent < json_array_size(requests))
        send_next(b, job, json_array_get(requests, job->sent));
    else
        end(b, job,
            job->done ? NULL
                      : "Kylin found nothing to build; it adds no index that was once deleted, "
                        "and none that it already has");
}

static struct job *next_due(const struct builds *b)
{
    struct job *next = NULL;

    for (const GList *node = b->jobs.head; node; node = node->next) {
        struct job *job = node->data;
        if (!job->ended_at && (!next || job->next_step < next->next_step))
            next = job;
    }
    return next;
}

static void *work(void *arg)
{
    struct builds *b = arg;
    int64_t pause = 0;

    while (background_wait(&b->thread, pause)) {
        g_mutex_lock(&b->lock);
        struct job *job = next_due(b); /* it stays, since only a job that has ended is freed */
        g_mutex_unlock(&b->lock);
        pause = job ? job->next_step - g_get_monotonic_time() : INT64_MAX;
        if (pause <= 0)
            step(b, job);
    }
    return NULL;
}

static void free_job(void *data)
{
    struct job *job = data;

    json_decref(job->proposal);
    g_ptr_array_unref(job->kylin_jobs);
    g_free(job->author);
    g_free(job->client);
    g_free(job);
}

struct builds *builds_start(const struct accelerator *accelerator, struct history *history,
                            struct error *err)
{
    struct builds *b = g_new0(struct builds, 1);

    b->accelerator = accelerator;
    b->history = history;
    b->offers = lru_new(MAX_OFFERS, free_offer);
    g_mutex_init(&b->lock);
    b->fetcher = kylin_fetcher_new();
    if (background_start(&b->thread, "builds", work, b, err))
        return b;
    builds_stop(b);
    return NULL;
}

void builds_stop(struct builds *b)
{
    if (!b)
        return;
    background_stop(&b->thread);
    kylin_fetcher_stop(b->fetcher);
    background_join(&b->thread);
    for (struct job *job; (job = next_due(b));)
        end(b, job, "turnout stopped; Kylin's jobs go on, and no further request is sent");
    lru_free(b->offers);
    g_queue_clear_full(&b->jobs, free_job);
    kylin_fetcher_free(b->fetcher);
    g_mutex_clear(&b->lock);
    g_free(b);
}

void builds_offer(struct builds *b, const json_t *proposals)
{
    g_mutex_lock(&b->lock);
    for (size_t i = 0; i < json_array_size(proposals); i++) {
        struct offer offer = {json_deep_copy(json_array_get(proposals, i)), clock_steady_us()};
        json_object_del(offer.proposal, "fingerprints");
        const char *id = member_text_or_null(offer.proposal, "id");
        lru_put(b->offers, id, strlen(id), g_memdup2(&offer, sizeof offer), 1);
    }
    g_mutex_unlock(&b->lock);
}

static json_t *describe(const struct job *job)
{
    const json_t *p = job->proposal;
    json_t *ids = json_array();

    for (unsigned i = 0; i < job->kylin_jobs->len; i++)
        json_array_append_new(ids, json_string(job->kylin_jobs->pdata[i]));
    return json_pack(
        "{ss,ss,ss,ss,so,so,so,ss,sf,so,so}", "id", member_text_or_null(p, "id"), "summary",
        member_text_or_null(p, "summary"), "project", member_text_or_null(p, "project"), "model",
        member_text_or_null(p, "model"), "author", value_text(job->author), "started_at",
        value_time(job->started_at), "ended_at", value_time(job->ended_at), "state",
        !job->ended_at ? "running"
        : job->failed  ? "failed"
                       : "finished",
        "progress", job->progress, "kylin_jobs", ids, "error", value_text(job->trouble.text));
}

/* Kylin refuses two jobs on one segment, and the second proposal may no longer be needed. */
static bool make_room(struct builds *b, const json_t *proposal, struct error *err)
{
    struct job *oldest_ended = NULL;
    size_t running = 0;

    for (const GList *node = b->jobs.head; node; node = node->next) {
        struct job *job = node->data;
        oldest_ended = job->ended_at ? job : oldest_ended;
        running += !job->ended_at;
        if (!job->ended_at && same_at(job->proposal, proposal, "project") &&
            same_at(job->proposal, proposal, "model")) {
            error_set(err, "a job for model %s is running; wait for it",
                      member_text_or_null(proposal, "model"));
            return false;
        }
    }
    if (b->jobs.length >= MAX_JOBS && oldest_ended) {
        g_queue_remove(&b->jobs, oldest_ended);
        free_job(oldest_ended);
    }
    error_set(err, "%d jobs are running; wait for one to end", MAX_RUNNING);
    return running < MAX_RUNNING;
}

enum builds_outcome builds_apply(struct builds *b, const char *proposal, const char *author,
                                 const char *client, json_t **described, struct error *err)
{
    enum builds_outcome outcome = BUILDS_STARTED;

    g_mutex_lock(&b->lock);
    const struct offer *offer = lru_peek(b->offers, proposal, strlen(proposal));
    if (!offer || clock_steady_us() - offer->made_at > OFFER_LIFETIME) {
        error_set(err,
                  "that proposal is unknown, applied or over an hour old; ask for advice again");
        outcome = BUILDS_UNKNOWN;
    } else if (!make_room(b, offer->proposal, err)) {
        outcome = BUILDS_BUSY;
    } else {
        struct job *job = g_new(struct job, 1);
        *job = (struct job){.proposal = json_incref(offer->proposal),
                            .author = g_strdup(author),
                            .client = g_strdup(client),
                            .started_at = clock_unix_us(),
                            .kylin_jobs = g_ptr_array_new_with_free_func(g_free)};
        g_autofree char *requests =
            json_dumps(json_object_get(job->proposal, "requests"), JSON_COMPACT);
        record(b, job, "apply", requests, NULL);
        withdraw(b, job);
        g_queue_push_head(&b->jobs, job);
        background_wake(&b->thread);
        *described = describe(job);
    }
    g_mutex_unlock(&b->lock);
    return outcome;
}

json_t *builds_list(struct builds *b)
{
    json_t *list = json_array();

    if (!b)
        return list;
    g_mutex_lock(&b->lock);
    for (const GList *node = b->jobs.head; node; node = node->next)
        json_array_append_new(list, describe(node->data));
    g_mutex_unlock(&b->lock);
    return list;
}

#include "backends/kylin/jobs.h"

#include <glib.h>
#include <string.h>

/* The answer lasts until the fetcher's next request. */
static const struct kylin_answer *ask(struct kylin_cluster *cluster, struct kylin_fetcher *fetcher,
                                      struct kylin_get get, struct error *err)
{
    struct kylin_lease lease;

    if (!kylin_lease_take(cluster, NULL, false, &lease, err))
        return NULL;
    const struct kylin_answer *answer = kylin_fetch(fetcher, &lease, get);
    kylin_lease_release(&lease);
    if (answer->outcome == KYLIN_FETCHED)
        return answer;
    error_set(err, "%s%s", answer->trouble.text,
              get.body && answer->outcome != KYLIN_FETCH_FAILED
                  ? "; Kylin may have taken the request all the same"
                  : "");
    return NULL;
}

static void add_id(json_t *ids, const json_t *job)
{
    json_t *id = json_object_get(job, "job_id");

    if (json_string_length(id))
        json_array_append(ids, id);
}

/* Kylin tells nobody of the cap, but it does count what saving the groups without it would do. */
bool kylin_jobs_may_add_group(struct kylin_cluster *cluster, struct kylin_fetcher *fetcher,
                              const char *project, const char *model_uuid, struct error *err)
{
    g_autofree char *path =
        kylin_path("/index_plans/rule?project=%s&model=%s", project, model_uuid);
    const struct kylin_answer *answer =
        ask(cluster, fetcher, (struct kylin_get){.path = path}, err);
    json_int_t added, removed;

    if (!answer)
        return false;
    json_t *groups = json_object_get(answer->data, "aggregation_groups");
    if (json_is_array(groups) && json_array_size(groups) == 0)
        return true;

    json_auto_t *same = json_pack("{ss,ss,sO}", "project", project, "model_id", model_uuid,
                                  "aggregation_groups", groups);
    g_autofree char *text = json_dumps(same, JSON_COMPACT);
    const struct kylin_get dry_run = {
        .path = "/index_plans/rule_based_index_diff", .method = "PUT", .body = text};
    error_set(err, "Kylin's account of the model's aggregate groups cannot be read");
    answer = text ? ask(cluster, fetcher, dry_run, err) : NULL;
    if (!answer || json_unpack(answer->data, "{sI,sI}", "increase_layouts", &added,
                               "decrease_layouts", &removed) != 0)
        return false;
    error_set(err,
              "Kylin would add %lld indexes to the model's other groups and remove %lld, as it "
              "does when it drops the model's dimension cap; give each group a cap of its own",
              added, removed);
    return !added && !removed;
}

/* A new group adds its own index, and Kylin replaces the one that spans all groups. Anything more
 * means that the other groups have changed. */
static bool check_layouts(const json_t *data, struct error *err)
{
    json_int_t added = json_integer_value(json_object_get(data, "added_layouts_size"));
    json_int_t removed = json_integer_value(json_object_get(data, "removed_layouts_size"));

    error_set(err,
              "Kylin added %lld indexes to the model and removed %lld, where one was asked for; "
              "none has been built. Check the model's aggregate groups and their dimension cap",
              added, removed);
    return added <= 2 && removed <= 1;
}

json_t *kylin_jobs_start(struct kylin_cluster *cluster, struct kylin_fetcher *fetcher,
                         const char *method, const char *path, const json_t *body,
                         struct error *err)
{
    g_autofree char *text = json_dumps(body, JSON_COMPACT);
    const struct kylin_get change = {.path = path, .method = method, .body = text};

    const struct kylin_answer *answer = ask(cluster, fetcher, change, err);
    if (!answer || !check_layouts(answer->data, err))
        return NULL;

    json_t *ids = json_array(), *job;
    size_t i;
    add_id(ids, answer->data);
    json_array_foreach (json_object_get(answer->data, "jobs"), i, job)
        add_id(ids, job);
    return ids;
}

enum kylin_job_state kylin_jobs_ask(struct kylin_cluster *cluster, struct kylin_fetcher *fetcher,
                                    const char *project, const char *id, double *progress,
                                    struct error *err)
{
    /* A job in ERROR or STOPPED waits for a person, who may never come. */
    static const char *const ended[] = {"ERROR",    "DISCARDED",       "STOPPED",
                                        "SUICIDAL", "LAUNCHING_ERROR", NULL};
    static const char *const succeeded[] = {"FINISHED", "WARNING", "SKIP", NULL};
    g_autofree char *path = kylin_path("/jobs?project=%s&time_filter=4&key=%s", project, id);
    const struct kylin_answer *answer =
        ask(cluster, fetcher, (struct kylin_get){.path = path}, err);
    json_t *job;
    size_t i;

    if (!answer)
        return KYLIN_JOB_UNKNOWN;
    json_array_foreach (json_object_get(answer->data, "value"), i, job) {
        const char *listed, *status;
        if (json_unpack(job, "{ss,ss}", "id", &listed, "job_status", &status) != 0 ||
            strcmp(listed, id) != 0)
            continue;
        *progress = CLAMP(json_number_value(json_object_get(job, "step_ratio")), 0, 1);
        error_set(err, "Kylin's job %s is in state %s; its page in Kylin has the cause", id,
                  status);
        return g_strv_contains(succeeded, status) ? KYLIN_JOB_FINISHED
               : g_strv_contains(ended, status)   ? KYLIN_JOB_FAILED
                                                  : KYLIN_JOB_RUNNING;
    }
    error_set(err, "Kylin does not list the job %s", id);
    return KYLIN_JOB_UNKNOWN;
}

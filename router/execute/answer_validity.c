#include "router/execute/answer_validity.h"

#include "policy/catalog/freshness_state.h"
#include "policy/freshness/writes.h"
#include "router/verify/self_check.h"

static int64_t since_writes(const struct writes *writes, const struct plan_read *read)
{
    const struct source_model *source = read->source;
    uint64_t tables = 1 | read->need.joined | read->need.derived;
    int64_t since = 0;

    for (size_t i = 0; i < source->model->table_count; i++) {
        if (!(tables >> i & 1))
            continue;
        bool view = source->freshness->views >> i & 1;
        struct writes_status status = writes_status(writes, view ? NULL : source->tables[i]->name);
        since = MAX(since, status.ended_at);
    }
    return since;
}

static int64_t since_model(const struct settings *settings, const struct source_model *source,
                           int64_t now)
{
    /* A trusted model is used however old the list of its segments is, and a rebuild would then go
     * unseen. */
    if (now - source->freshness->confirmed_at > source->freshness->max_staleness)
        return now;
    /* The node that answered may have learnt of the change later than turnout did. */
    int64_t settled_at = source->model->loaded_at + settings->cache.settle_time;
    return now >= settled_at ? settled_at : source->model->loaded_at;
}

int64_t answer_valid_since(const struct shared *shared, const struct plan *plan, int64_t now)
{
    const struct server_parts *parts = &shared->parts;
    int64_t quarantine = quarantine_set_released_at(parts->quarantined);
    int64_t lifted = self_check_lifted_at(parts->self_check);
    int64_t since = MAX(now - parts->settings->cache.max_age, MAX(quarantine, lifted));

    for (const struct plan_read *read = plan->reads; read < plan->reads + plan->read_count;
         read++) {
        int64_t model = since_model(parts->settings, read->source, now);
        int64_t written = read->model_options.freshness == FRESHNESS_STRICT
                              ? since_writes(parts->writes, read)
                              : 0;
        since = MAX(since, MAX(model, written));
    }
    return since;
}

#include "router/admin/routes.h"
#include "router/upkeep/advisor.h"
#include "router/upkeep/builds.h"
#include "router/verify/quarantine.h"

static bool has_kylin(struct api_call *call)
{
    return call->parts->builds || api_fail(call, API_CONFLICT, "the settings name no Kylin");
}

static void get_advice(struct api_call *call)
{
    const struct admin_parts *parts = call->parts;
    struct kylin_loader_status loader;
    struct advisor_request request = {.time_zone = loader.time_zone,
                                      .limit = ADVISOR_DEFAULT_PROPOSALS,
                                      .give_up = api_should_stop,
                                      .arg = call};
    struct error err;

    if (!api_query_since(call, ADVISOR_DEFAULT_SINCE, &request.since) ||
        !api_query_number(call, "limit", ADVISOR_MAX_PROPOSALS, &request.limit) || !has_kylin(call))
        return;
    request.history_path = api_synced_history(call);
    request.sources = accelerator_sources(parts->accelerator);
    request.quarantined = quarantine_indexes(parts->quarantine);
    catalog_unref(kylin_loader_catalog(parts->accelerator->loader, &loader));
    if (!request.sources) {
        api_fail(call, API_UNAVAILABLE, "Kylin's models have not been loaded yet. %s",
                 loader.trouble.text);
        return;
    }

    json_t *advice = advisor_run(&request, &err);
    sources_unref(request.sources);
    if (!advice) {
        api_fail(call, API_INTERNAL, "%s", err.text);
        return;
    }
    builds_offer(parts->builds, json_object_get(advice, "proposals"));
    api_send_json(call, API_OK, advice);
}

static void list_jobs(struct api_call *call)
{
    api_send_json(call, API_OK, json_pack("{so}", "items", builds_list(call->parts->builds)));
}

static void apply(struct api_call *call)
{
    const char *proposal;
    struct error err;
    json_t *job;

    if (!api_unpack(call, "{ss!}", "proposal", &proposal) || !has_kylin(call))
        return;
    enum builds_outcome outcome =
        builds_apply(call->parts->builds, proposal, call->who.name, call->client, &job, &err);
    if (outcome == BUILDS_STARTED)
        api_send_json(call, API_ACCEPTED, job);
    else
        api_fail(call, outcome == BUILDS_BUSY ? API_CONFLICT : API_NOT_FOUND, "%s", err.text);
}

const struct api_route advisor_routes[] = {
    {"GET", "/api/advisor", API_VIEWER, get_advice, "since limit", API_STUDIES},
    {"GET", "/api/advisor/jobs", API_VIEWER, list_jobs, NULL, API_LOOP},
    {"POST", "/api/advisor/jobs", API_ADMIN, apply, NULL, API_POOL},
    {0},
};

/* Each Kylin node: the way in, its clock and its projects. Then the catalog. */
#include "router/doctor/diagnosis.h"

#include "common/zone.h"

#include <string.h>

#define POLL (20 * US_PER_MS)

/* What the first node that is up said, for the others to agree with. */
struct consensus {
    const char *zone;
    const char **models; /* for each of settings->databases, a digest of its project's */
};

static size_t await_nodes(struct diagnosis *e, struct kylin_node_status nodes[KYLIN_MAX_NODES])
{
    /* Every request has a time limit, so each node gets its verdict. */
    for (;; g_usleep(POLL)) {
        size_t count = kylin_cluster_nodes(e->engines.accelerator.cluster, nodes), checked = 0;
        while (checked < count && nodes[checked].checked)
            checked++;
        if (checked == count)
            return count;
    }
}

static void check_login(struct diagnosis *e, const struct kylin_node_status *node,
                        const struct kylin_lease *lease)
{
    static const struct diagnosis_remedy remedies[] = {
        {"is locked",
         "Unlock or enable the account in Kylin, and correct kylin.password before you try again."},
        {"refused the password",
         "Correct kylin.user and kylin.password before you try again: three "
         "wrong passwords in a row lock the account."},
        {"not Kylin 5", "Point kylin.nodes at Kylin 5, usually on port 7070."},
        {"redirects", "Put the address that it redirects to in kylin.nodes."},
        {"not report its health", "Let GET /kylin/api/health through any gateway."},
        {"its health", "Repair the node, or set its `drain`."},
        {"certificate",
         "Set kylin.tls.ca_file to the authority of the node's certificate, and name "
         "the node as that certificate does."},
        {NULL, "Check the scheme, host and port in kylin.nodes, and that Kylin is running."},
    };
    const struct settings_kylin *kylin = &e->settings->kylin;

    if (!lease)
        diagnosis_fail(e, "kylin_login", diagnosis_remedy_for(remedies, node->trouble.text), "%s",
                       node->trouble.text);
    else if (!lease->cookie[0])
        diagnosis_warn(
            e, "kylin_login", "Let cookies pass any gateway, and keep a session on one node.",
            "no session cookie works, so every request carries the password, and a change of "
            "it can lock the account");
    else if (g_str_has_prefix(node->url, "https") && !kylin->tls.verify)
        diagnosis_warn(e, "kylin_login", "Set kylin.tls.verify to true, with a ca_file.",
                       "%s is signed in, but the node's certificate is not verified", kylin->user);
    else
        diagnosis_ok(e, "kylin_login", "it is Kylin 5, and %s is signed in", kylin->user);
}

/* Going by their clocks in each season. */
static bool zones_agree(const struct zone *a, const struct zone *b)
{
    int64_t now = clock_unix_us();

    for (int64_t days = 0; days < 365; days += 7)
        if (zone_to_civil(a, now - days * US_PER_DAY) != zone_to_civil(b, now - days * US_PER_DAY))
            return false;
    return true;
}

static struct zone *open_zone(const char *name)
{
    return name ? zone_open(strcmp(name, "Z") == 0 ? "UTC" : name) : NULL;
}

static void check_time_zone(struct diagnosis *e, const char *name, struct consensus *others)
{
    const char *set = e->settings->kylin.time_zone;
    struct zone *own = open_zone(name), *chosen = open_zone(set), *first = open_zone(others->zone);

    if (!own && !chosen)
        diagnosis_fail(e, "kylin_time_zone", "Install tzdata here, or set kylin.time_zone.",
                       "the time zone '%s' is unknown on this machine", name);
    else if (own && first && !zones_agree(own, first))
        diagnosis_fail(
            e, "kylin_time_zone", "Give every node the same kylin.web.timezone.",
            "its time zone is %s and another node's %s, so they prune segments differently", name,
            others->zone);
    else if (own && chosen && !zones_agree(own, chosen))
        diagnosis_fail(
            e, "kylin_time_zone", "Remove kylin.time_zone from the settings.",
            "its time zone is %s and kylin.time_zone is %s, so turnout would misread the "
            "bounds of segments",
            name, set);
    else
        diagnosis_ok(e, "kylin_time_zone", "%s", own ? name : set);
    if (!others->zone)
        others->zone = diagnosis_text(e, "%s", name);
    zone_free(own);
    zone_free(chosen);
    zone_free(first);
}

static void check_time(struct diagnosis *e, const struct kylin_lease *lease,
                       struct consensus *others)
{
    const char *set = e->settings->kylin.time_zone;
    const struct kylin_answer *answer =
        kylin_fetch(e->engines.client->fetcher, lease, (struct kylin_get){.path = KYLIN_ZONE_PATH});

    const char *zone = json_string_value(json_object_get(answer->data, "instance.timezone"));
    if (zone)
        check_time_zone(e, zone, others);
    else if (set)
        diagnosis_skip(e, "kylin_time_zone",
                       "it does not tell its time zone, so %s is taken on trust", set);
    else
        diagnosis_fail(
            e, "kylin_time_zone",
            "Set kylin.time_zone to Kylin's kylin.web.timezone. Under SAML, only a system "
            "administrator may read it.",
            "its time zone cannot be read: %s", answer->trouble.text);
    if (!answer->status)
        return;
    /* The figure is an upper bound, which a slow reply raises. */
    if (ABS(answer->clock_ahead) > 2 * DIAGNOSIS_CLOCK_MARGIN)
        diagnosis_warn(
            e, "kylin_clock",
            "Keep both machines' clocks with NTP. A build's time decides which loads it holds.",
            "its clock is about %.0f s %s this machine's",
            (double)ABS(answer->clock_ahead) / US_PER_SECOND,
            answer->clock_ahead > 0 ? "ahead of" : "behind");
    else
        diagnosis_ok(e, "kylin_clock", "its clock agrees with this machine's");
}

static const char *digest_of(struct diagnosis *e, const json_t *models)
{
    unsigned sum = 0;

    for (size_t i = 0; i < json_array_size(models); i++) {
        const char *uuid = json_string_value(json_object_get(json_array_get(models, i), "uuid"));
        sum += uuid ? g_str_hash(uuid) : 0;
    }
    return diagnosis_text(e, "%zu %u", json_array_size(models), sum);
}

/* Listing needs READ, and a query DATA_QUERY as well, which a grant need not bring with it. */
static bool may_query(struct diagnosis *e, const struct kylin_lease *lease, const char *project)
{
    json_auto_t *request = json_pack("{ss,ss}", "project", project, "sql", "SELECT 1");
    g_autofree char *body = json_dumps(request, JSON_COMPACT);
    const struct kylin_answer *answer =
        kylin_fetch(e->engines.client->fetcher, lease,
                    (struct kylin_get){.path = "/query", .method = "POST", .body = body});

    return !kylin_error_is(answer, KYLIN_NO_ACCESS);
}

static void check_project(struct diagnosis *e, const struct kylin_lease *lease, const char *project,
                          const char **digest)
{
    static const char *const keep[] = {"uuid", NULL};
    g_autofree char *escaped = g_uri_escape_string(project, NULL, false);
    struct kylin_list list = {.what = "models",
                              .path = diagnosis_text(e, "/models?lite=true&project=%s", escaped),
                              .page_size = 100,
                              .limit = (size_t)e->settings->kylin.max_models,
                              .key = "uuid",
                              .keep = keep};
    struct error trouble;
    json_t *models;
    enum kylin_fetched outcome =
        kylin_fetch_list(e->engines.client->fetcher, lease, &list, &models, &trouble);

    if (outcome == KYLIN_FETCH_TOO_LARGE)
        diagnosis_warn(e, "kylin_project", "Raise kylin.max_models.",
                       "project %s is loaded in part: %s", project, trouble.text);
    else if (outcome != KYLIN_FETCHED)
        diagnosis_fail(
            e, "kylin_project",
            diagnosis_text(e,
                           "Check kylin_project under `databases`, and give %s the Query "
                           "permission in that project.",
                           e->settings->kylin.user),
            "the models of project %s cannot be listed: %s", project, trouble.text);
    else if (!may_query(e, lease, project))
        diagnosis_fail(e, "kylin_project",
                       "Give the account the DATA_QUERY permission in that project.",
                       "%s may list the models of project %s, but may not query it",
                       e->settings->kylin.user, project);
    else if (*digest && strcmp(*digest, digest_of(e, models)) != 0)
        diagnosis_fail(e, "kylin_project", "List only the nodes of one deployment in kylin.nodes.",
                       "project %s has other models here than on another node", project);
    else if (!json_array_size(models))
        diagnosis_warn(e, "kylin_project", "Create and build a model in it.",
                       "project %s has no model", project);
    else
        diagnosis_ok(e, "kylin_project", "project %s can be read (models: %zu)", project,
                     json_array_size(models));
    if (outcome == KYLIN_FETCHED && !*digest)
        *digest = digest_of(e, models);
    json_decref(models);
}

static void check_projects(struct diagnosis *e, const struct kylin_lease *lease,
                           struct consensus *others)
{
    const struct monitor_mapping *databases = e->settings->databases;

    for (size_t i = 0; i < e->settings->database_count; i++) {
        size_t first = 0;
        while (g_ascii_strcasecmp(databases[first].kylin_project, databases[i].kylin_project) != 0)
            first++;
        if (first == i)
            check_project(e, lease, databases[i].kylin_project, &others->models[i]);
    }
}

static bool check_catalog(struct diagnosis *e)
{
    const struct kylin_loader_status *status = &e->engines.loader;
    bool loaded = standalone_await_catalog(&e->engines);

    e->subject = "Kylin";
    if (!loaded)
        diagnosis_fail(e, "kylin_catalog",
                       "Kylin is not used until its catalog loads. If it is only slow, raise "
                       "kylin.catalog_timeout.",
                       "%s", status->trouble.text);
    else if (status->warning.text[0])
        diagnosis_warn(e, "kylin_catalog",
                       "Check the projects under `databases`, and kylin.max_models.", "%s",
                       status->warning.text);
    else
        diagnosis_ok(e, "kylin_catalog", "it is loaded (models: %zu)",
                     catalog_model_count(e->engines.catalog));
    return loaded;
}

bool diagnose_nodes(struct diagnosis *e)
{
    struct kylin_node_status nodes[KYLIN_MAX_NODES];
    struct consensus others = {.models = g_new0(const char *, e->settings->database_count + 1)};

    e->node_count = await_nodes(e, nodes);
    for (size_t i = 0; i < e->node_count; i++) {
        struct kylin_lease lease = {0};
        bool up = nodes[i].up && kylin_lease_at(e->engines.accelerator.cluster, i, &lease);
        e->subject = diagnosis_text(e, "%s", nodes[i].url);
        check_login(e, &nodes[i], up ? &lease : NULL);
        if (up) {
            e->nodes[e->nodes_up++] = nodes[i];
            check_time(e, &lease, &others);
            check_projects(e, &lease, &others);
        }
        kylin_lease_release(&lease);
    }
    g_free(others.models);
    return e->nodes_up && check_catalog(e);
}

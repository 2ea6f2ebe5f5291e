#include "router/admin/replay.h"
#include "router/runtime/json_values.h"
#include "router/runtime/policy_runtime.h"

#include <inttypes.h>
#include <string.h>

static struct policy_store *store_of(const struct api_call *call)
{
    return call->parts->policy_runtime->store;
}

static void add_etag(struct api_call *call, int64_t version)
{
    g_autofree char *tag = g_strdup_printf("\"%" PRId64 "\"", version);
    api_add_header(call, "ETag", tag);
}

static void send_problem(struct api_call *call, enum api_status status,
                         const struct policy_problem *problem)
{
    g_autofree char *text =
        g_strconcat(problem->path, *problem->path ? ": " : "", problem->cause.text, NULL);

    api_send_json(call, status,
                  json_pack("{so,so*,so*,so*}", "error", value_text(text), "line",
                            problem->line ? json_integer(problem->line) : NULL, "column",
                            problem->line ? json_integer(problem->column) : NULL, "path",
                            *problem->path ? value_text(problem->path) : NULL));
}

static json_t *describe_version(const struct policy_version *version)
{
    return json_pack("{sI,so,so,so}", "version", (json_int_t)version->number, "time",
                     value_time(version->time), "author", value_text(version->author), "comment",
                     value_text(version->note));
}

/* Answers 404 if it is not kept. */
static bool get_version(struct api_call *call, int64_t number, struct policy_version *out)
{
    return policy_store_get(store_of(call), number, out) ||
           api_fail(call, API_NOT_FOUND, "there is no version %" PRId64 "; the last %d are kept",
                    number, POLICY_KEPT_VERSIONS);
}

/* As it was written, so that a script that puts it back changes nothing. */
static void get_policy(struct api_call *call)
{
    struct policy_version version;

    if (!get_version(call, 0, &version))
        return;
    add_etag(call, version.number);
    api_send_text(call, API_JSON, version.text);
    policy_version_clear(&version);
}

/* A proxy that compresses replies makes the tag weak, and a script may drop its quotes. */
static bool read_change(struct api_call *call, struct policy_change *change)
{
    const char *header = api_header(call, "If-Match");
    g_autofree char *tag =
        g_strdup(header ? header + (g_str_has_prefix(header, "W/") ? 2 : 0) : "*");

    *change = (struct policy_change){
        .author = call->who.name, .note = api_query(call, "comment"), .client = call->client};
    if (!header && !call->by_token)
        return api_fail(call, API_PRECONDITION_REQUIRED,
                        "send If-Match with the ETag of the version that was edited");
    g_strstrip(g_strdelimit(tag, "\"", ' '));
    return strcmp(tag, "*") == 0 ||
           g_ascii_string_to_signed(tag, 10, 1, INT64_MAX, &change->expected, NULL) ||
           api_fail(call, API_PRECONDITION_FAILED,
                    "If-Match must be the ETag of GET /api/policy, such as \"3\"");
}

static void send_outcome(struct api_call *call, const struct policy_change *change,
                         enum policy_outcome outcome, int64_t number,
                         const struct policy_problem *problem)
{
    static const enum api_status statuses[] = {
        [POLICY_INVALID] = API_BAD_REQUEST,
        [POLICY_CONFLICT] = API_CONFLICT,
        [POLICY_NO_SUCH_VERSION] = API_NOT_FOUND,
        [POLICY_NOT_SAVED] = API_INTERNAL,
    };
    bool outdated = outcome == POLICY_CONFLICT && change->expected && change->expected != number;
    struct policy_version version;

    add_etag(call, number);
    if (outcome != POLICY_APPLIED) {
        send_problem(call, outdated ? API_PRECONDITION_FAILED : statuses[outcome], problem);
    } else if (get_version(call, number, &version)) {
        api_send_json(call, API_OK, describe_version(&version));
        policy_version_clear(&version);
    }
}

static void put_policy(struct api_call *call)
{
    struct policy_change change;
    struct policy_problem problem;
    int64_t number;

    if (!read_change(call, &change))
        return;
    enum policy_outcome outcome =
        policy_store_put(store_of(call), call->body, call->body_len, &change, &number, &problem);
    send_outcome(call, &change, outcome, number, &problem);
}

static void roll_back(struct api_call *call)
{
    struct policy_change change;
    struct policy_problem problem;
    json_int_t to;
    int64_t number;

    if (!api_unpack(call, "{sI!}", "version", &to) || !read_change(call, &change))
        return;
    if (to < 1) {
        api_fail(call, API_NOT_FOUND, "versions count from 1");
        return;
    }
    enum policy_outcome outcome =
        policy_store_roll_back(store_of(call), to, &change, &number, &problem);
    send_outcome(call, &change, outcome, number, &problem);
}

static void get_schema(struct api_call *call)
{
    api_send_text(call, API_JSON, ruleset_schema);
}

/* Answers 400 if it is bad. */
static struct ruleset *read_draft(struct api_call *call)
{
    struct policy_problem problem;
    struct ruleset *draft = policy_read(call->body, call->body_len, &problem);

    if (!draft)
        send_problem(call, API_BAD_REQUEST, &problem);
    return draft;
}

static void validate(struct api_call *call)
{
    struct ruleset *draft = read_draft(call);

    if (draft)
        api_send_json(call, API_OK,
                      json_pack("{sb,so}", "valid", true, "warning",
                                value_text(policy_caveat(call->parts->settings, draft))));
    ruleset_unref(draft);
}

static void replay(struct api_call *call)
{
    struct ruleset *draft = read_draft(call);

    if (draft)
        replay_answer(call, draft);
    ruleset_unref(draft);
}

static void get_hits(struct api_call *call)
{
    int64_t number = policy_store_number(store_of(call));
    struct ruleset *ruleset = policy_store_current(store_of(call));
    json_t *items = json_array();

    for (size_t i = 0; i < ruleset->rule_count; i++)
        json_array_append_new(items, json_pack("{ss,sI}", "name", ruleset->rules[i].name, "hits",
                                               (json_int_t)*ruleset->hits[i]));
    ruleset_unref(ruleset);
    api_send_json(call, API_OK,
                  json_pack("{sI,so,so}", "version", (json_int_t)number, "since",
                            value_time(call->parts->started_at), "items", items));
}

static void list_versions(struct api_call *call)
{
    struct policy_version versions[POLICY_KEPT_VERSIONS];
    size_t count = policy_store_list(store_of(call), versions);
    int64_t current = count ? versions[0].number : policy_store_number(store_of(call));
    json_t *items = json_array();

    for (size_t i = 0; i < count; i++) {
        json_array_append_new(items, describe_version(&versions[i]));
        policy_version_clear(&versions[i]);
    }
    api_send_json(call, API_OK,
                  json_pack("{sI,so}", "current", (json_int_t)current, "items", items));
}

static void get_change(struct api_call *call)
{
    struct policy_version version, previous = {0};
    int64_t number;

    if (!g_ascii_string_to_signed(api_path_value(call, "version"), 10, 1, INT64_MAX, &number,
                                  NULL)) {
        api_fail(call, API_NOT_FOUND, "a version is a whole number, from 1");
        return;
    }
    if (!get_version(call, number, &version))
        return;
    bool has_previous = number > 1 && policy_store_get(store_of(call), number - 1, &previous);
    json_t *change = describe_version(&version);
    json_object_set_new(change, "document", json_loads(version.text, 0, NULL));
    json_object_set_new(change, "previous",
                        has_previous ? json_loads(previous.text, 0, NULL) : json_null());
    api_send_json(call, API_OK, change);
    policy_version_clear(&version);
    policy_version_clear(&previous);
}

const struct api_route policy_routes[] = {
    {"GET", "/api/policy", API_VIEWER, get_policy, NULL, API_POOL},
    {"PUT", "/api/policy", API_ADMIN, put_policy, "comment", API_POOL},
    {"GET", "/api/policy/schema", API_VIEWER, get_schema, NULL, API_LOOP},
    {"POST", "/api/policy/validate", API_VIEWER, validate, NULL, API_POOL},
    {"POST", "/api/policy/replay", API_VIEWER, replay, "since limit", API_STUDIES},
    {"GET", "/api/policy/hits", API_VIEWER, get_hits, NULL, API_LOOP},
    {"GET", "/api/policy/versions", API_VIEWER, list_versions, NULL, API_POOL},
    {"GET", "/api/policy/versions/{version}", API_VIEWER, get_change, NULL, API_POOL},
    {"POST", "/api/policy/rollback", API_ADMIN, roll_back, "comment", API_POOL},
    {0},
};

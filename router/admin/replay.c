#include "router/admin/replay.h"

#include "common/clock.h"
#include "common/escape.h"
#include "router/admin/offline_route.h"
#include "router/history/search.h"
#include "router/runtime/json_values.h"
#include "router/runtime/policy_runtime.h"

#define TIME_LIMIT (10 * US_PER_SECOND)

enum {
    DEFAULT_STATEMENTS = 10000,
    MAX_STATEMENTS = 200000,
    MAX_GROUPS = 10000,
    SHOWN_GROUPS = 200,
    SHOWN_SQL = 4096,
};

/* What becomes of a statement. The strings are a ruleset's. */
struct side {
    enum route_engine engine;
    enum reason reason;
    const char *rule, *queue;
};

struct group {
    json_t *json; /* lacks the totals */
    int64_t count, duration;
};

struct replay {
    struct api_call *call;
    struct sources *sources;
    const struct ruleset *current, *draft;
    int64_t deadline, limit;

    int64_t examined, moved;
    bool incomplete;
    int64_t *hits; /* for each of the draft's rules */
    GHashTable *groups;
};

static const char *text_of(const struct record_row *row, enum record_column_id column)
{
    return row->cells[column].present ? row->cells[column].text : NULL;
}

static struct side side_under(const struct ruleset *ruleset, struct simulation *simulation,
                              const struct record_row *row)
{
    struct route route;

    simulation->ruleset = ruleset;
    plan_free(simulate_route(simulation, &route));

    struct side side = {route.engine, route.verdict.reason, route_rule_name(&route),
                        route_queue_name(&route)};
    const struct rule *rows = route.rules.by[RULE_ROW_LIMIT],
                      *time = route.rules.by[RULE_TIME_LIMIT];
    if (side.engine == ROUTE_REFUSED)
        return side;
    /* For any other statement, the history has the rows that it changed. */
    if (rows && side.reason != REASON_NOT_A_QUERY &&
        row->cells[COLUMN_ROWS].number > rows->row_limit)
        side = (struct side){side.engine, REASON_ROW_LIMIT, rows->name, side.queue};
    else if (time && row->cells[COLUMN_DURATION_US].number > time->time_limit)
        side = (struct side){side.engine, REASON_TIME_LIMIT, time->name, side.queue};
    return side;
}

static bool is_ended(const struct side *side)
{
    return side->reason == REASON_ROW_LIMIT || side->reason == REASON_TIME_LIMIT ||
           side->engine == ROUTE_REFUSED;
}

static bool differ(const struct side *a, const struct side *b)
{
    return a->engine != b->engine || is_ended(a) != is_ended(b) ||
           g_strcmp0(a->queue, b->queue) != 0;
}

static json_t *describe_side(const struct side *side)
{
    return json_pack("{ss,so,ss,so}", "engine", route_engine_name(side->engine), "rule",
                     value_text(side->rule), "reason", reason_code(side->reason), "queue",
                     value_text(side->queue));
}

static void add_move(struct replay *r, const struct record_row *row, const struct side *from,
                     const struct side *to)
{
    const struct record_cell *sql = &row->cells[COLUMN_SQL];
    const char *fingerprint = text_of(row, COLUMN_FINGERPRINT);
    g_autofree char *key = g_strdup_printf(
        "%s %d %d %p %p %d %d %p %p", fingerprint ? fingerprint : "", from->engine, from->reason,
        from->rule, from->queue, to->engine, to->reason, to->rule, to->queue);
    struct group *group = g_hash_table_lookup(r->groups, key);

    r->moved++;
    if (!group && g_hash_table_size(r->groups) == MAX_GROUPS)
        return;
    if (!group) {
        g_autofree char *start = g_strndup(sql->text, escape_cut(sql->text, sql->len, SHOWN_SQL));
        group = g_new0(struct group, 1);
        group->json =
            json_pack("{ss,so,so,so,so}", "fingerprint", fingerprint ? fingerprint : "", "sql",
                      value_text(start), "query_id", value_text(text_of(row, COLUMN_QUERY_ID)),
                      "from", describe_side(from), "to", describe_side(to));
        g_hash_table_insert(r->groups, g_steal_pointer(&key), group);
    }
    group->count++;
    group->duration += row->cells[COLUMN_DURATION_US].number;
}

static bool same_guards(const struct guard_config *a, const struct guard_config *b)
{
    return a->jni == b->jni && a->wide == b->wide && a->columns == b->columns &&
           a->max_limit == b->max_limit && a->unless == b->unless;
}

/* Most statements meet no rule, and need no plan. */
static bool may_move(struct replay *r, const struct rule_facts *facts)
{
    struct rule_result now, then;

    rules_evaluate(r->current, facts, &now);
    rules_evaluate(r->draft, facts, &then);
    for (size_t i = 0; i < r->draft->rule_count; i++)
        r->hits[i] += rule_result_hit(&then, i);
    return rule_result_rule(r->current, &now) || rule_result_rule(r->draft, &then) ||
           r->current->routing.split != r->draft->routing.split ||
           !same_guards(&r->current->guards, &r->draft->guards);
}

static enum reason reason_of(const struct record_row *row)
{
    enum reason reason = 0;

    while (reason < REASON_COUNT &&
           !record_cell_is(&row->cells[COLUMN_REASON], reason_code(reason)))
        reason++;
    return reason;
}

static const struct source_model *model_of(const struct replay *r, const struct record_row *row)
{
    for (size_t i = 0; r->sources && i < sources_model_count(r->sources); i++) {
        const struct source_model *source = sources_model_at(r->sources, i);
        if (!source->problem && record_cell_is(&row->cells[COLUMN_MODEL], source->model->name))
            return source;
    }
    return NULL;
}

static void compare(struct replay *r, struct simulation *simulation, const struct record_row *row)
{
    const char *values = text_of(row, COLUMN_PARAMETERS);
    json_t *parameters = values ? json_loads(values, 0, NULL) : NULL;
    enum reason reason = reason_of(row);
    struct plan_read read = {.source = model_of(r, row)};
    struct plan recorded = {.verdict.reason = reason, .reads = &read, .read_count = !!read.source};
    bool text_lost = r->call->parts->settings->history.mask == HISTORY_MASK_LITERALS ||
                     row->cells[COLUMN_SQL_BYTES].number > (int64_t)row->cells[COLUMN_SQL].len;

    simulate_bind(simulation, parameters);
    simulation->overridden = reason == REASON_OVERRIDE;
    /* What a connection's state or permissions caused, they would cause again. */
    if (reason == REASON_SESSION_STATE || reason == REASON_PROBE_FAILED ||
        reason == REASON_BLACKLIST)
        simulation->obstacle = reason;
    if (text_lost &&
        (reason == REASON_COVERED || reason == REASON_SPLIT_RANGE || reason == REASON_SPLIT_FINISH))
        simulation->known_plan = &recorded;

    struct side from = side_under(r->current, simulation, row);
    struct side to = side_under(r->draft, simulation, row);
    if (differ(&from, &to))
        add_move(r, row, &from, &to);
    simulation->known_plan = NULL;
    json_decref(parameters);
}

static bool replay_row(const struct record_row *row, void *arg)
{
    struct replay *r = arg;

    r->incomplete = r->examined == r->limit || clock_steady_us() > r->deadline;
    if (r->incomplete)
        return false;
    if (!(record_cell_is(&row->cells[COLUMN_KIND], history_kind_name(HISTORY_KIND_QUERY)) ||
          record_cell_is(&row->cells[COLUMN_KIND], history_kind_name(HISTORY_KIND_EXECUTE))) ||
        !row->cells[COLUMN_SQL].len ||
        record_cell_is(&row->cells[COLUMN_REASON], reason_code(REASON_LOCAL_COMMAND)))
        return true;

    struct sockaddr_storage address;
    struct simulation simulation = {
        .request = {.sql = text_of(row, COLUMN_SQL), .sources = r->sources},
        .catalog = text_of(row, COLUMN_CATALOG),
        .database = text_of(row, COLUMN_DATABASE),
        .caller = {.user = text_of(row, COLUMN_USER),
                   .application = text_of(row, COLUMN_APPLICATION),
                   .time = row->cells[COLUMN_TIME].number},
    };
    offline_route_start(&simulation, r->call->parts, text_of(row, COLUMN_CLIENT), &address,
                        r->deadline - TIME_LIMIT);
    struct rule_facts facts = simulation.caller;
    facts.statement = expansion_of(&simulation.views, &simulation.statement);
    if (may_move(r, &facts))
        compare(r, &simulation, row);
    simulate_clear(&simulation);
    r->examined++;
    return true;
}

static bool should_give_up(void *replay)
{
    return api_should_stop(((struct replay *)replay)->call);
}

static int largest_first(const void *left, const void *right)
{
    const struct group *a = left, *b = right;

    if (a->count != b->count)
        return a->count < b->count ? 1 : -1;
    return (a->duration < b->duration) - (a->duration > b->duration);
}

static json_t *describe(const struct replay *r, int64_t since)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(r->groups), largest_first);
    json_t *rules = json_array(), *groups = json_array();

    for (size_t i = 0; i < r->draft->rule_count; i++)
        json_array_append_new(rules, json_pack("{ss,sI}", "name", r->draft->rules[i].name, "hits",
                                               (json_int_t)r->hits[i]));
    for (const GList *node = sorted; node && json_array_size(groups) < SHOWN_GROUPS;
         node = node->next) {
        const struct group *group = node->data;
        json_object_set_new(group->json, "count", json_integer(group->count));
        json_object_set_new(group->json, "duration_us", json_integer(group->duration));
        json_array_append(groups, group->json);
    }
    return json_pack("{so,sI,sI,sb,so,so}", "since", value_time(since), "examined",
                     (json_int_t)r->examined, "moved", (json_int_t)r->moved, "complete",
                     !r->incomplete, "rules", rules, "groups", groups);
}

static void free_group(void *group)
{
    json_decref(((struct group *)group)->json);
    g_free(group);
}

void replay_answer(struct api_call *call, const struct ruleset *draft)
{
    const struct admin_parts *parts = call->parts;
    struct replay r = {.call = call, .draft = draft, .limit = DEFAULT_STATEMENTS};
    struct search search = {.found = replay_row, .give_up = should_give_up, .arg = &r};
    struct error err;

    if (!api_query_since(call, "24h", &search.from) ||
        !api_query_number(call, "limit", MAX_STATEMENTS, &r.limit))
        return;
    struct ruleset *current = policy_store_current(parts->policy_runtime->store);
    r.current = current;
    r.sources = accelerator_sources(parts->accelerator);
    r.hits = g_new0(int64_t, draft->rule_count + 1);
    r.groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_group);

    const char *path = api_synced_history(call);
    r.deadline = clock_steady_us() + TIME_LIMIT;
    if (search_run(path, &search, &err))
        api_send_json(call, API_OK, describe(&r, search.from));
    else
        api_fail_work(call, &err);
    g_hash_table_unref(r.groups);
    g_free(r.hits);
    sources_unref(r.sources);
    ruleset_unref(current);
}

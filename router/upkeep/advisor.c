#include "router/upkeep/advisor.h"

#include "common/clock.h"
#include "common/json_member.h"
#include "router/history/views.h"
#include "router/runtime/json_values.h"
#include "router/upkeep/advice_json.h"
#include "router/upkeep/hits.h"

#include <string.h>

#define ANALYSIS_TIME (10 * US_PER_SECOND)
#define CHOICE_TIME (5 * US_PER_SECOND)

enum {
    MAX_SHAPES = 2000,  /* read from the history */
    MAX_ANALYSED = 300, /* of those that name a model's table */
    MAX_SHOWN = 10,     /* of a proposal, and of the obstacles */
    MAX_UNUSED = 200,
};

struct shape {
    struct miss miss; /* first, so that a proposal's misses lead here */
    json_t *entry;    /* of views_misses() */
};

struct run {
    const struct advisor_request *request;
    int64_t deadline, missed_count, missed_cost;
    bool incomplete;
    struct advice *advice;
    struct shape shapes[MAX_ANALYSED + 1]; /* the last is only looked at */
    size_t shape_count;
};

static bool give_up(void *arg)
{
    struct run *run = arg;
    const struct advisor_request *request = run->request;
    bool over =
        clock_steady_us() > run->deadline || (request->give_up && request->give_up(request->arg));

    run->incomplete |= over;
    return over;
}

/* Not by a rule, an override, the connection's state or a failure: no build changes those. */
static bool missed_by_plan(const char *code)
{
    enum reason reason = 0;

    while (reason < REASON_COUNT && strcmp(code, reason_code(reason)) != 0)
        reason++;
    return (reason >= REASON_NO_MODEL && reason <= REASON_SOURCE_CHANGED) ||
           reason == REASON_UNVERSIONED || reason == REASON_SPLIT_RANGE ||
           reason == REASON_SPLIT_TOO_LARGE;
}

/* For the next shape, whose simulation has started. False if it is not kept. */
static bool analyse(struct run *run, json_t *entry)
{
    struct miss *miss = &run->shapes[run->shape_count].miss;

    if (!missed_by_plan(member_text(entry, "reason")) ||
        !route_names_fact_table(&miss->query.statement, run->request->sources))
        return false;
    miss->count = member_integer(entry, "count");
    miss->cost = member_integer(entry, "starrocks_us");
    run->missed_count += miss->count;
    run->missed_cost += miss->cost;
    run->incomplete |= run->shape_count == MAX_ANALYSED;
    if (run->shape_count == MAX_ANALYSED || give_up(run))
        return false;
    simulate_bind(&miss->query, json_object_get(entry, "parameters"));
    advice_analyse(run->advice, miss);
    return miss->prospect != MISS_UNFIXABLE || !give_up(run);
}

static void add_shape(struct run *run, struct plan_request request, json_t *entry)
{
    struct shape *shape = &run->shapes[run->shape_count];

    request.sql = member_text(entry, "sql");
    *shape = (struct shape){.miss.query = {.request = request,
                                           .catalog = member_text(entry, "catalog"),
                                           .database = member_text(entry, "database")},
                            .entry = entry};
    simulate_start(&shape->miss.query);
    if (analyse(run, entry))
        run->shape_count++;
    else
        simulate_clear(&shape->miss.query);
}

static json_t *describe_shape(const struct shape *shape)
{
    return json_pack("{ss,ss,sI,sI}", "fingerprint", member_text(shape->entry, "fingerprint"),
                     "sql", shape->miss.query.request.sql, "queries", (json_int_t)shape->miss.count,
                     "starrocks_us", (json_int_t)shape->miss.cost);
}

static json_t *list_proposals(struct run *run, const struct zone *zone)
{
    json_t *list = json_array();
    const struct proposal *proposal;

    run->deadline = clock_steady_us() + CHOICE_TIME;
    while ((int64_t)json_array_size(list) < run->request->limit &&
           (proposal = advice_next(run->advice))) {
        json_t *item = advice_json_proposal(proposal, zone), *shapes = json_array();
        for (size_t i = 0; i < run->shape_count && json_array_size(shapes) < MAX_SHOWN; i++)
            if (g_ptr_array_find(proposal->misses, &run->shapes[i].miss, NULL))
                json_array_append_new(shapes, describe_shape(&run->shapes[i]));
        json_object_set_new(item, "fingerprints", shapes);
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *list_obstacles(const struct run *run)
{
    json_t *list = json_array();

    for (size_t i = 0; i < run->shape_count && json_array_size(list) < MAX_SHOWN; i++) {
        const struct miss *miss = &run->shapes[i].miss;
        if (miss->prospect != MISS_UNFIXABLE)
            continue;
        json_t *item = describe_shape(&run->shapes[i]);
        const char *then = member_text(run->shapes[i].entry, "reason");
        const char *now = reason_code(miss->verdict.reason);
        bool text_lost = (miss->verdict.reason == REASON_PARSE_ERROR ||
                          miss->verdict.reason == REASON_UNSUPPORTED_SYNTAX) &&
                         strcmp(then, now) != 0;
        json_object_set_new(item, "reason", json_string(text_lost ? then : now));
        json_object_set_new(item, "detail",
                            value_text(text_lost ? "the history has masked or cut the text, so it "
                                                   "cannot be planned; paste the query into Explain"
                                                 : miss->verdict.detail.text));
        json_array_append_new(list, item);
    }
    return list;
}

struct unused {
    const struct catalog_model *model;
    const struct catalog_index *index;
};

static int largest_first(const void *left, const void *right)
{
    const struct unused *a = left, *b = right;
    return (a->index->bytes < b->index->bytes) - (a->index->bytes > b->index->bytes);
}

static json_t *list_unused(const struct run *run, const struct hits *hits)
{
    const struct sources *sources = run->request->sources;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct unused));
    json_t *list = json_array();

    for (size_t m = 0; m < sources_model_count(sources); m++) {
        const struct source_model *source = sources_model_at(sources, m);
        const struct catalog_model *model = source->model;
        /* A model that turnout cannot use has had no chance. */
        bool usable = !source->problem && !freshness_state_needs_staleness(source->freshness);
        for (size_t i = 0; usable && i < model->index_count; i++)
            if (model->indexes[i].bytes > 0 && !hits_of_index(hits, model, model->indexes[i].id) &&
                !advice_wants(run->advice, model, model->indexes[i].id))
                g_array_append_vals(all, &(struct unused){model, &model->indexes[i]}, 1);
    }
    g_array_sort(all, largest_first);
    for (unsigned i = 0; i < MIN(all->len, MAX_UNUSED); i++) {
        const struct unused *unused = &g_array_index(all, struct unused, i);
        json_array_append_new(list, advice_json_unused(unused->model, unused->index));
    }
    return list;
}

static json_t *advise(const struct advisor_request *request, json_t *misses,
                      const struct hits *hits, const struct zone *zone)
{
    const struct plan_request base = {.sources = request->sources,
                                      .quarantined = request->quarantined,
                                      .now_steady = clock_steady_us(),
                                      .now_unix = clock_unix_us()};
    g_autofree struct run *run = g_new0(struct run, 1);

    run->request = request;
    run->deadline = base.now_steady + ANALYSIS_TIME;
    run->incomplete = json_array_size(misses) == MAX_SHAPES;
    run->advice = advice_new(zone_to_civil(zone, base.now_unix), give_up, run);
    for (size_t i = 0; i < json_array_size(misses); i++)
        add_shape(run, base, json_array_get(misses, i));

    json_t *proposals = list_proposals(run, zone);
    json_t *advice =
        json_pack("{so,sI,sI,sb,so,so,so}", "since", value_time(hits->since), "missed_queries",
                  (json_int_t)run->missed_count, "missed_us", (json_int_t)run->missed_cost,
                  "complete", !run->incomplete, "proposals", proposals, "unused",
                  list_unused(run, hits), "obstacles", list_obstacles(run));
    advice_free(run->advice);
    for (size_t i = 0; i < run->shape_count; i++)
        simulate_clear(&run->shapes[i].miss.query);
    return advice;
}

json_t *advisor_run(const struct advisor_request *request, struct error *err)
{
    struct zone *zone = zone_open(request->time_zone);

    error_set(err, "Kylin's time zone is unknown");
    json_t *misses =
        zone ? views_misses(request->history_path, request->since, MAX_SHAPES, err) : NULL;
    struct hits *hits = misses ? hits_read(request->history_path, request->since, err) : NULL;
    json_t *advice = NULL;

    if (hits) {
        error_set(err, "the advice cannot be written as JSON");
        advice = advise(request, misses, hits, zone);
        hits_free(hits);
    }
    json_decref(misses);
    zone_free(zone);
    return advice;
}

#include "router/upkeep/advice_json.h"

#include "backends/kylin/jobs.h"
#include "common/clock.h"
#include "router/runtime/json_values.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

struct draft {
    const struct catalog_model *model;
    char *model_path; /* of its routes */
    json_t *dimensions, *measures, *ranges, *requests;
    GString *summary;
    const char *kind; /* of the first thing to do */
};

static json_t *request_of(const char *method, const char *path, json_t *body)
{
    return json_pack("{ss,ss+,ss,so}", "method", method, "path", "/kylin/api", path, "accept",
                     &KYLIN_ACCEPT_PUBLIC[strlen("Accept: ")], "body", body);
}

/* Takes over the body, and adds the project to it. */
static void add_request(struct draft *d, const char *method, const char *route, json_t *body)
{
    g_autofree char *path =
        *route == '/' ? g_strdup(route) : g_strconcat(d->model_path, route, NULL);
    json_t *whole = json_pack("{ss}", "project", d->model->project->name);

    json_object_update_new(whole, body);
    json_array_append_new(d->requests, request_of(method, path, whole));
}

static void add_step(struct draft *d, const char *kind, const char *verb, size_t count,
                     const char *thing)
{
    g_string_append_printf(d->summary, "%s%s ", d->kind ? ", and " : "", verb);
    if (count)
        g_string_append_printf(d->summary, "%zu ", count);
    g_string_append_printf(d->summary, "%s%s", thing, count > 1 ? "s" : "");
    d->kind = d->kind ? d->kind : kind;
}

static void add_range(struct draft *d, struct range range)
{
    json_array_append_new(d->ranges, json_pack("{so,so}", "start", value_bound(range.start), "end",
                                               value_bound(range.end)));
}

/* A group whose dimensions are all mandatory stands for one index. Kylin adds COUNT(*) itself. */
static void define_index(struct draft *d, const struct proposal *p)
{
    struct forecast forecast;
    json_t *measures = json_array();

    forecast_make(&forecast, p->steps, p->chosen);
    const struct catalog_index *index = &forecast.model.indexes[forecast.model.index_count - 1];
    d->dimensions = value_dimensions(d->model, index);
    for (size_t i = 0; i < index->measure_count; i++) {
        const struct catalog_measure *measure = &d->model->measures[index->measures[i]];
        json_array_append_new(d->measures, value_text(measure->name));
        if (measure->function != CATALOG_COUNT_ALL)
            json_array_append_new(measures, value_text(measure->name));
    }
    add_step(d, "new_index", "add", 0, "an index on");
    for (size_t i = 0; i < index->dimension_count; i++)
        g_string_append_printf(d->summary, "%s %s", i ? "," : "",
                               d->model->columns[index->dimensions[i]].name);
    add_request(d, "PUT", KYLIN_ADD_GROUP_PATH,
                json_pack("{ss,s[{sO,so,sO}]}", "model", d->model->name, "aggregation_groups",
                          "dimensions", d->dimensions, "measures", measures, "mandatory_dims",
                          d->dimensions));
    forecast_clear(&forecast);
}

static bool needs_refresh(const struct proposal *p, const struct catalog_segment *segment)
{
    const struct freshness_state *state = p->steps->source->freshness;

    for (size_t i = 0; state && i < state->fault_count; i++) {
        const struct freshness_fault *fault = &state->faults[i];
        if (fault->range.start >= segment->range.end || fault->range.end <= segment->range.start)
            continue;
        for (size_t w = p->steps->index_count; w < p->steps->count; w++)
            if (p->chosen[w] && build_steps_refreshes(&p->steps->at[w], fault))
                return true;
    }
    return false;
}

static void refresh_segments(struct draft *d, const struct proposal *p)
{
    json_auto_t *ids = json_array();

    for (size_t i = 0; i < d->model->segment_count; i++) {
        if (needs_refresh(p, &d->model->segments[i])) {
            json_array_append_new(ids, json_string(d->model->segments[i].id));
            add_range(d, d->model->segments[i].range);
        }
    }
    if (json_array_size(ids)) {
        add_step(d, "refresh_segment", "refresh", json_array_size(ids), "stale segment");
        add_request(d, "PUT", "segments", json_pack("{ss,sO}", "type", "REFRESH", "ids", ids));
    }
}

/* Where the clocks change at midnight, the day starts an hour before the next time that is clear.
 */
static json_t *millis_of(const struct zone *zone, int64_t civil)
{
    int64_t time = 0, later = 0;

    while (!zone_to_unix(zone, civil + later, &time) && later < US_PER_DAY)
        later += US_PER_HOUR;
    while (later && zone_to_civil(zone, time - US_PER_HOUR) >= civil)
        time -= US_PER_HOUR;
    return json_sprintf("%" PRId64, time / US_PER_MS);
}

static void build_segments(struct draft *d, const struct proposal *p, const struct zone *zone)
{
    size_t count = 0;

    for (size_t i = 0; i < p->steps->count; i++) {
        const struct build_step *step = &p->steps->at[i];
        if (!p->chosen[i] || step->kind != STEP_BUILD)
            continue;
        add_range(d, step->range);
        add_request(d, "POST", "segments",
                    json_pack("{so,so,so*}", "start", millis_of(zone, step->range.start), "end",
                              millis_of(zone, step->range.end), "build_all_sub_partitions",
                              d->model->part_column_count ? json_true() : NULL));
        count++;
    }
    if (count)
        add_step(d, "build_segment", "build", count, "new segment");
}

json_t *advice_json_proposal(const struct proposal *p, const struct zone *zone)
{
    const struct catalog_model *model = p->steps->source->model;
    g_autofree char *name = g_uri_escape_string(model->name, NULL, FALSE);
    g_autofree char *path = g_strconcat("/models/", name, "/", NULL);
    g_autoptr(GString) summary = g_string_new("");
    struct draft d = {model,
                      path,
                      .measures = json_array(),
                      .ranges = json_array(),
                      .requests = json_array(),
                      .summary = summary};
    bool new_index = memchr(p->chosen, true, p->steps->index_count);

    if (new_index)
        define_index(&d, p);
    else
        d.dimensions = json_array();
    refresh_segments(&d, p);
    build_segments(&d, p, zone);
    if (!new_index && p->chosen[p->steps->index_count])
        add_step(&d, "build_index", "build", 0, "the indexes that some segments lack");
    if (new_index || p->chosen[p->steps->index_count])
        add_request(&d, "POST", "indexes", json_object());

    g_autofree char *text = json_dumps(d.requests, JSON_COMPACT);
    return json_pack("{so,ss,ss,ss,so,so,so,so,sI,sI,so}", "id",
                     json_sprintf("%016" PRIx64, XXH3_64bits(text, strlen(text))), "kind", d.kind,
                     "project", model->project->name, "model", model->name, "summary",
                     value_text(summary->str), "dimensions", d.dimensions, "measures", d.measures,
                     "ranges", d.ranges, "queries", (json_int_t)p->count, "starrocks_us",
                     (json_int_t)p->cost, "requests", d.requests);
}

json_t *advice_json_unused(const struct catalog_model *model, const struct catalog_index *index)
{
    g_autofree char *project = g_uri_escape_string(model->project->name, NULL, FALSE);
    g_autofree char *name = g_uri_escape_string(model->name, NULL, FALSE);
    g_autofree char *path = g_strdup_printf(
        "/index_plans/index?project=%s&model_name=%s&index_ids=%" PRId64, project, name, index->id);

    return json_pack("{ss,ss,sI,so,so,sI,so}", "project", model->project->name, "model",
                     model->name, "index", (json_int_t)index->id, "dimensions",
                     value_dimensions(model, index), "measures", value_measures(model, index),
                     "bytes", (json_int_t)index->bytes, "request",
                     request_of("DELETE", path, json_object()));
}

#include "common/clock.h"
#include "router/admin/model_health.h"
#include "router/admin/routes.h"
#include "router/runtime/json_values.h"
#include "router/runtime/policy_runtime.h"
#include "router/upkeep/hits.h"
#include "router/verify/quarantine.h"

struct view {
    int64_t since, now;
    struct sources *sources; /* NULL if there are none */
    struct quarantine_set *quarantined;
    struct ruleset *ruleset;
    struct hits *hits;
};

/* Answers the call on failure. */
static bool open_view(struct api_call *call, struct view *view)
{
    const struct admin_parts *parts = call->parts;
    struct error err;

    if (!api_query_since(call, "7d", &view->since))
        return false;
    view->hits = hits_read(api_synced_history(call), view->since, &err);
    if (!view->hits)
        return api_fail(call, API_INTERNAL, "%s", err.text);
    view->sources = accelerator_sources(parts->accelerator);
    view->quarantined = parts->quarantine ? quarantine_indexes(parts->quarantine) : NULL;
    view->ruleset = policy_store_current(parts->policy_runtime->store);
    view->now = clock_steady_us();
    return true;
}

static void close_view(struct view *view)
{
    hits_free(view->hits);
    ruleset_unref(view->ruleset);
    sources_unref(view->sources);
}

static json_t *table_name(const struct source_model *source, size_t t)
{
    const struct catalog_table *table = &source->model->tables[t];

    if (source->problem)
        return json_sprintf("%s.%s", table->database, table->name);
    return json_sprintf("%s.%s", source->tables[t]->database, source->tables[t]->name);
}

static json_t *summarize(const struct view *view, const struct source_model *source)
{
    static const char *const modes[] = {"strict", "tolerate", "trust"};
    const struct catalog_model *model = source->model;
    struct model_health health =
        model_health_of(source, view->quarantined, view->ruleset, view->now);
    bool unversioned = health.state == MODEL_UNVERSIONED;
    g_autofree char *problem =
        unversioned ? model_describe_unversioned(source) : g_strdup(model_problem_of(source));
    g_autofree char *line = unversioned ? freshness_staleness_line(model) : NULL;
    int64_t bytes = 0;

    for (size_t i = 0; i < model->index_count; i++)
        bytes += model->indexes[i].bytes;
    return json_pack(
        "{ss,ss,so?,ss,so,so,ss,sI,so,sI,sI,sI,sI,sI,sI}", "project", model->project->name, "name",
        model->name, "fact_table", model->table_count ? table_name(source, 0) : NULL, "state",
        model_state_names[health.state], "problem", value_text(problem), "staleness_line",
        value_text(line), "freshness", modes[freshness_mode_of(source)], "max_staleness_us",
        (json_int_t)source->freshness->max_staleness, "check_age_us",
        value_integer_if(health.check_age >= 0, health.check_age), "index_count",
        (json_int_t)model->index_count, "segment_count", (json_int_t)model->segment_count,
        "gap_count", (json_int_t)health.gap_count, "quarantine_count",
        (json_int_t)health.quarantined, "bytes", (json_int_t)bytes, "hits",
        (json_int_t)hits_of_model(view->hits, model));
}

static void list_models(struct api_call *call)
{
    struct view view;

    if (!open_view(call, &view))
        return;
    json_t *items = json_array();
    for (size_t i = 0; view.sources && i < sources_model_count(view.sources); i++)
        json_array_append_new(items, summarize(&view, sources_model_at(view.sources, i)));
    api_send_json(call, API_OK,
                  json_pack("{so,so}", "since", value_time(view.since), "items", items));
    close_view(&view);
}

static json_t *describe_indexes(const struct view *view, const struct catalog_model *model)
{
    json_t *list = json_array();
    struct verdict unused;

    for (size_t i = 0; i < model->index_count; i++) {
        const struct catalog_index *index = &model->indexes[i];
        json_int_t built = 0;
        for (size_t s = 0; s < model->segment_count; s++)
            built += index->built[s];
        json_array_append_new(
            list,
            json_pack("{sI,ss,so,so,sI,sI,sI,sb}", "id", (json_int_t)index->id, "kind",
                      index->detail ? "table" : "aggregate", "dimensions",
                      value_dimensions(model, index), "measures", value_measures(model, index),
                      "bytes", (json_int_t)index->bytes, "built_segments", built, "hits",
                      (json_int_t)hits_of_index(view->hits, model, index->id), "quarantined",
                      !quarantine_set_admits(view->quarantined, model, index->id, &unused)));
    }
    return list;
}

static json_t *describe_segments(const struct catalog_model *model)
{
    json_t *list = json_array();

    for (size_t s = 0; s < model->segment_count; s++) {
        const struct catalog_segment *segment = &model->segments[s];
        json_int_t built = 0;
        for (size_t i = 0; i < model->index_count; i++)
            built += model->indexes[i].built[s];
        json_array_append_new(
            list,
            json_pack("{ss,ss,so,so,so,so,sI}", "id", segment->id, "name", segment->name, "start",
                      value_bound(segment->range.start), "end", value_bound(segment->range.end),
                      "built_at", value_time(segment->built_at), "source_rows",
                      value_integer_if(segment->source_rows >= 0, segment->source_rows),
                      "built_indexes", built));
    }
    return list;
}

static json_t *describe_gaps(const struct source_model *source)
{
    g_autoptr(GArray) gaps = model_gaps_of(source);
    json_t *list = json_array();

    for (unsigned i = 0; i < gaps->len; i++) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);
        json_array_append_new(
            list, json_pack("{ss,so,so,ss,so}", "kind", gap_kind_names[gap->kind], "start",
                            value_bound(gap->range.start), "end", value_bound(gap->range.end),
                            "reason", reason_code(gap->reason), "detail", value_text(gap->detail)));
    }
    return list;
}

static json_t *describe_model(const struct view *view, const struct source_model *source)
{
    const struct catalog_model *model = source->model;
    bool partitioned = model->partition_column >= 0 && model->column_count > 0;
    json_t *detail = summarize(view, source), *tables = json_array();

    for (size_t t = 0; t < model->table_count; t++)
        json_array_append_new(tables, table_name(source, t));
    json_object_update_new(
        detail,
        json_pack("{so,so,so,so,so,so}", "since", value_time(view->since), "partition_column",
                  value_text(partitioned ? model->columns[model->partition_column].name : NULL),
                  "tables", tables, "indexes", describe_indexes(view, model), "segments",
                  describe_segments(model), "gaps", describe_gaps(source)));
    return detail;
}

static void get_model(struct api_call *call)
{
    const char *project = api_path_value(call, "project"), *name = api_path_value(call, "model");
    const struct source_model *found = NULL;
    struct view view;

    if (!open_view(call, &view))
        return;
    for (size_t i = 0; view.sources && i < sources_model_count(view.sources); i++) {
        const struct source_model *source = sources_model_at(view.sources, i);
        if (g_ascii_strcasecmp(source->model->project->name, project) == 0 &&
            g_ascii_strcasecmp(source->model->name, name) == 0)
            found = source;
    }
    if (found)
        api_send_json(call, API_OK, describe_model(&view, found));
    else
        api_fail(call, API_NOT_FOUND, "turnout knows no model %s in project %s", name, project);
    close_view(&view);
}

/* A viewer may read everybody's SQL, but not the rows of tables. */
static void list_quarantines(struct api_call *call)
{
    struct quarantine *quarantine = call->parts->quarantine;

    api_send_json(call, API_OK,
                  json_pack("{so}", "items",
                            quarantine ? quarantine_list(quarantine, call->who.role == API_ADMIN)
                                       : json_array()));
}

static void release(struct api_call *call)
{
    const struct quarantine_operator who = {call->who.name, call->client,
                                            api_query(call, "comment")};
    struct quarantine *quarantine = call->parts->quarantine;
    struct error err = {"no Kylin is configured, so nothing is in quarantine"};
    enum quarantine_release outcome =
        quarantine ? quarantine_release(quarantine, api_path_value(call, "id"), &who, &err)
                   : QUARANTINE_UNKNOWN_ID;

    if (outcome == QUARANTINE_RELEASED)
        api_send_json(call, API_OK, json_object());
    else
        api_fail(call, outcome == QUARANTINE_UNKNOWN_ID ? API_NOT_FOUND : API_INTERNAL, "%s",
                 err.text);
}

const struct api_route indexes_routes[] = {
    {"GET", "/api/indexes", API_VIEWER, list_models, "since", API_POOL},
    {"GET", "/api/indexes/{project}/{model}", API_VIEWER, get_model, "since", API_POOL},
    {"GET", "/api/quarantines", API_VIEWER, list_quarantines, NULL, API_POOL},
    {"DELETE", "/api/quarantines/{id}", API_ADMIN, release, "comment", API_POOL},
    {0},
};

/* Builds a model step by step, or sets it aside. */
#include "policy/catalog/catalog_draft.h"

#include "common/json_member.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NAME = 1024, /* of a model that is set aside, whose input may be of any size */
};

void draft_fail(struct draft *d, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_vset(&d->problem, format, args);
    va_end(args);
    longjmp(d->exit, 1);
}

static void *checked(struct draft *d, void *memory)
{
    if (!memory)
        draft_fail(d, "it is too large to hold in memory");
    return memory;
}

void *draft_array(struct draft *d, size_t count, size_t size)
{
    return checked(d, arena_array(d->arena, count ? count : 1, size));
}

const char *draft_copy(struct draft *d, const char *text)
{
    return checked(d, arena_strdup(d->arena, text));
}

const char *draft_upper(struct draft *d, const char *text, size_t len)
{
    char *copy = checked(d, arena_strndup(d->arena, text, len));
    for (size_t i = 0; i < len; i++)
        copy[i] = g_ascii_toupper(copy[i]);
    return copy;
}

bool catalog_model_is_served(const json_t *model, struct error *why)
{
    const char *status = member_text(model, "status");
    const char *type = member_text(model, "model_type");
    /* Only 0 and 1 keep an index's rows by segment. */
    json_int_t storage = member_integer(model, "storage_type");

    if (json_is_true(json_object_get(model, "model_broken")) || strcmp(status, "BROKEN") == 0)
        error_set(why, "Kylin reports it as broken");
    else if (strcmp(status, "OFFLINE") == 0)
        error_set(why, "it is offline in Kylin");
    else if (strcmp(status, "ONLINE") != 0 && strcmp(status, "WARNING") != 0)
        error_set(why, "Kylin gives it the unknown status \"%s\"", status);
    else if ((*type && strcmp(type, "BATCH") != 0) || *member_text(model, "fusion_id") ||
             json_is_true(json_object_get(model, "is_streaming")))
        error_set(why, "it is a streaming or hybrid model, and only batch models are used");
    else if (storage != 0 && storage != 1)
        error_set(why,
                  "it uses %s storage (type %lld), whose segments turnout cannot check; create it "
                  "with storage_type 1",
                  storage == 3   ? "Delta"
                  : storage == 4 ? "Iceberg"
                                 : "unknown",
                  storage);
    else
        return true;
    return false;
}

static const char *setting_of(const struct draft *d, const char *key)
{
    return member_text(json_object_get(d->input->project, "override_kylin_properties"), key);
}

/* As Java's Boolean.parseBoolean reads it. */
static bool flag_of(const struct draft *d, const char *key, bool otherwise)
{
    const char *value = setting_of(d, key);
    return *value ? g_ascii_strcasecmp(value, "true") == 0 : otherwise;
}

static const char *short_copy(struct draft *d, const char *text)
{
    return draft_copy(d, strlen(text) <= MAX_NAME ? text : "");
}

/* What even a model that is set aside has. */
static void read_identity(struct draft *d)
{
    struct catalog_project *project = draft_array(d, 1, sizeof *project);
    *project = (struct catalog_project){
        .name = short_copy(d, member_text(d->input->project, "name")),
        .count_column_as_star =
            flag_of(d, "kylin.query.replace-count-column-with-count-star", false),
        .vacant_indexes = strcasestr(setting_of(d, "kylin.query.index-match-rules"),
                                     "use-vacant-indexes") != NULL,
        .prunes_segments = flag_of(d, "kylin.query.heterogeneous-segment-enabled", true),
        .manual_snapshots = flag_of(d, "kylin.snapshot.manual-management-enabled", false),
    };
    const char *zone = zone_name_if_changing(d->input->zone);
    project->changing_zone = zone ? draft_copy(d, zone) : NULL;
    d->model->project = project;
    d->model->uuid = short_copy(d, member_text(d->input->model, "uuid"));
    d->model->name = short_copy(d, member_text(d->input->model, "alias"));
}

/* Settings under which Kylin leaves rows out and its reply does not say so. */
static void check_project(struct draft *d)
{
    static const struct {
        const char *key;
        long harmful_from;
    } limits[] = {
        {"kylin.query.max-result-rows", 1},
        {"kylin.query.max-measure-segment-pruner-before-days", 0},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const char *value = setting_of(d, limits[i].key);
        if (*value && strtol(value, NULL, 10) >= limits[i].harmful_from)
            draft_fail(d, "its project sets %s, which silently leaves rows out", limits[i].key);
    }
    if (flag_of(d, "kylin.query.big-query-pushdown", false))
        draft_fail(d, "its project sets kylin.query.big-query-pushdown, which can silently "
                      "leave rows out");
}

static void read_filter(struct draft *d)
{
    const json_t *value = json_object_get(d->input->model, "filter_condition");
    const char *filter = member_text(d->input->model, "filter_condition");

    if (value && !json_is_string(value) && !json_is_null(value))
        draft_fail(d, "its filter is not text");
    if (filter[strspn(filter, " \t\r\n")])
        d->model->filter = draft_copy(d, filter);
}

/* False if the draft failed. */
static bool read_model(struct draft *d)
{
    if (setjmp(d->exit))
        return false;
    if (d->input->problem)
        draft_fail(d, "%s", d->input->problem);
    read_identity(d);
    if (!catalog_model_is_served(d->input->model, &d->problem))
        return false;
    if (!*d->model->uuid || !*d->model->name)
        draft_fail(d, "it has no id or no name");
    check_project(d);
    read_filter(d);
    draft_tables(d);
    draft_segments(d);
    draft_indexes(d);
    return true;
}

static void name_fact_table(struct draft *d)
{
    const char *fact = member_text(d->input->model, "fact_table");
    const char *dot = strchr(fact, '.');
    if (!dot || strlen(fact) > MAX_NAME)
        return;

    struct catalog_table *table = draft_array(d, 1, sizeof *table);
    table->database = draft_upper(d, fact, (size_t)(dot - fact));
    table->alias = table->name = draft_upper(d, dot + 1, strlen(dot + 1));
    table->parent = -1;
    d->model->tables = table;
    d->model->table_count = 1;
}

/* A new model, so that nothing half-built is kept. */
static const struct catalog_model *set_aside(const struct catalog_input *input, const char *problem)
{
    struct draft d = {.input = input};
    d.model = draft_model_new(&d.arena);
    /* All of this is short, and far from the arena's limit. */
    d.model->problem = draft_copy(&d, problem);
    read_identity(&d);
    name_fact_table(&d);
    return d.model;
}

const struct catalog_model *catalog_model_build(const struct catalog_input *input)
{
    struct draft d = {.input = input, .columns = json_object(), .measures = json_object()};
    d.model = draft_model_new(&d.arena);
    bool usable = read_model(&d);

    json_decref(d.columns);
    json_decref(d.measures);
    if (usable)
        return d.model;
    catalog_model_unref(d.model);
    return set_aside(input, d.problem.text);
}

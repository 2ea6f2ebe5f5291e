#include "router/admin/model_problems.h"

#include "common/clock.h"
#include "router/admin/model_health.h"
#include "router/config/policy_store.h"
#include "router/runtime/problems.h"

static GHashTable *new_failures(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* NULL if the project has a usable model. */
static char *project_failure(const struct sources *sources, const char *project)
{
    const struct source_model *first = NULL;

    for (size_t i = 0; i < sources_model_count(sources); i++) {
        const struct source_model *source = sources_model_at(sources, i);
        if (g_ascii_strcasecmp(source->model->project->name, project) != 0)
            continue;
        if (!model_problem_of(source))
            return NULL;
        first = first ? first : source;
    }
    if (first)
        return g_strdup_printf("every model is set aside, such as %s: %s", first->model->name,
                               model_problem_of(first));
    return g_strdup(
        "Kylin lists no model in it: it has none, does not exist, or is closed to kylin.user");
}

/* NULL if the checks of all its tables run. */
static char *freshness_failure(const struct source_model *source, int64_t now)
{
    const struct freshness_state *state = source->freshness;
    bool checked = !source->problem && state->mode != FRESHNESS_TRUST;

    for (size_t i = 0; i < source->model->table_count; i++) {
        const struct catalog_table *table = &source->model->tables[i];
        if (state->trouble[i])
            return g_strdup(state->trouble[i]);
        if (checked && model_check_is_overdue(state, i, now))
            return g_strdup_printf("the check of table %s.%s is overdue", table->database,
                                   table->name);
    }
    return NULL;
}

static char *unversioned_failure(const struct source_model *source)
{
    g_autofree char *cause = model_describe_unversioned(source);
    g_autofree char *line = freshness_staleness_line(source->model);

    return g_strdup_printf("%s; add `%s` under `models` in the settings", cause, line);
}

static char *subject_of(const struct catalog_model *model)
{
    return g_strjoin("/", model->project->name, model->name, NULL);
}

static void note_models(const struct accelerator *a, const struct sources *sources,
                        struct policy_store *policy)
{
    struct ruleset *ruleset = policy_store_current(policy);
    g_autoptr(GHashTable) unversioned = new_failures();
    g_autoptr(GHashTable) freshness = new_failures();
    g_autoptr(GHashTable) access = new_failures();
    int64_t now = clock_steady_us();

    for (size_t i = 0; i < sources_model_count(sources); i++) {
        const struct source_model *source = sources_model_at(sources, i);
        const struct catalog_model *model = source->model;
        char *failure = model->problem ? NULL : freshness_failure(source, now);
        if (failure)
            g_hash_table_insert(freshness, subject_of(model), failure);
        if (model_needs_staleness(source, ruleset))
            g_hash_table_insert(unversioned, subject_of(model), unversioned_failure(source));
        for (size_t t = 0; !source->problem && t < model->table_count; t++) {
            const struct source_table *table = source->tables[t];
            if (table->access_problem)
                g_hash_table_insert(
                    access, g_strjoin(".", table->catalog, table->database, table->name, NULL),
                    g_strdup(table->access_problem));
        }
    }
    problems_note_all(a->problems, PROBLEM_FRESHNESS, freshness);
    problems_note_all(a->problems, PROBLEM_ACCESS_CONTROL, access);
    problems_note_all(a->problems, PROBLEM_UNVERSIONED, unversioned);
    ruleset_unref(ruleset);
}

void model_problems_note(const struct accelerator *a, struct policy_store *policy)
{
    struct kylin_loader_status loader;
    struct error cause;
    bool ready = monitor_is_ready(a->monitor);
    struct sources *sources = monitor_sources(a->monitor);

    catalog_unref(kylin_loader_catalog(a->loader, &loader));
    problems_note(a->problems, PROBLEM_CATALOG, "",
                  *loader.trouble.text ? loader.trouble.text : NULL);
    problems_note(a->problems, PROBLEM_FINDINGS, "",
                  monitor_findings_problem(a->monitor, &cause) ? cause.text : NULL);
    if (sources)
        note_models(a, sources, policy);
    for (size_t i = 0; ready && i < a->settings->database_count; i++) {
        const char *project = a->settings->databases[i].kylin_project;
        g_autofree char *failure = project_failure(sources, project);
        problems_note(a->problems, PROBLEM_PROJECT, project, failure);
    }
    sources_unref(sources);
}

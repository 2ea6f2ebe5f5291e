/* Settings in kylin.properties that change answers. No route shows them, so each node is asked a
 * query whose fate gives one away. */
#include "router/doctor/diagnosis.h"

#include "parser/wire/result.h"

#include <string.h>

/* What became of a query. */
struct fate {
    enum reason reason;
    const char *trouble;
    bool read_aggregate; /* Kylin read an aggregate index of the model: the given one, if any */
};

static struct fate ask_count(struct diagnosis *e, size_t node, const struct catalog_model *model,
                             const struct catalog_index *index, const char *sql)
{
    static const struct kylin_column count = {
        .type = WIRE_TYPE_LONGLONG, .length = 20, .plan.type = {SQL_TYPE_INTEGER, 8, 0}};
    struct kylin_request request = {.project = model->project->name,
                                    .sql = sql,
                                    .node = e->nodes[node].url,
                                    .columns = &count,
                                    .column_count = 1,
                                    .spelling.starrocks = true};
    struct verdict verdict;
    struct result_set *answer = engine_client_ask_kylin(e->engines.client, &request, &verdict);
    struct fate fate = {verdict.reason, diagnosis_text(e, "%s", verdict.detail.text), false};

    for (size_t i = 0; i < model->index_count; i++)
        if (index ? index == &model->indexes[i] : !model->indexes[i].detail)
            fate.read_aggregate |= result_set_reads(answer, model, model->indexes[i].id);
    result_set_free(answer);
    return fate;
}

/* The index's rows, or with none the model's one total, counted. The caller calls g_free(). */
static char *nested_count(const struct source_model *source, const struct catalog_index *index,
                          const char *inner_end, const char *outer_end)
{
    struct model_sql m = model_sql_start(source, true);

    buf_adds(&m.sql, "COUNT(N) FROM (SELECT COUNT(*) AS N");
    model_sql_add_from(&m);
    if (index)
        model_sql_add_groups(&m, index);
    buf_addf(&m.sql, "%s) G%s", inner_end, outer_end);
    return model_sql_finish(&m);
}

/* Kylin appends its limit as text to a query that lacks the word, and after FETCH that does not
 * parse. This shows a limit of any size. Returns whether the model was fit to try it on. */
static bool try_row_limit(struct diagnosis *e, const struct source_model *source)
{
    static const char fetch[] = " FETCH FIRST 1 ROWS ONLY";
    g_autofree char *control = nested_count(source, NULL, " LIMIT 1", fetch);
    g_autofree char *sql = nested_count(source, NULL, "", fetch);

    if (!control)
        return false;
    struct fate fate = ask_count(e, 0, source->model, NULL, control);
    for (size_t n = 0; fate.reason == REASON_COVERED && n < e->nodes_up; n++) {
        fate = ask_count(e, n, source->model, NULL, sql);
        if (fate.reason == REASON_KYLIN_ERROR && strcasestr(fate.trouble, "limit")) {
            diagnosis_fail(
                e, "kylin_row_limit",
                "Set kylin.query.max-result-rows to 0 and kylin.query.big-query-pushdown to "
                "false, in kylin.properties or in the project.",
                "%s adds a LIMIT to queries, which cuts answers short with no sign",
                diagnosis_node_name(e, n));
            return true;
        }
    }
    if (fate.reason == REASON_COVERED)
        diagnosis_ok(e, "kylin_row_limit", "Kylin adds no LIMIT of its own");
    return fate.reason == REASON_COVERED;
}

static bool is_counted(const struct catalog_model *model, int column)
{
    for (size_t i = 0; i < model->measure_count; i++)
        if (model->measures[i].function == CATALOG_COUNT && model->measures[i].column_count &&
            model->measures[i].columns[0] == column)
            return true;
    return false;
}

/* A COUNT that no aggregate index holds. The caller calls g_free(). */
static char *uncovered_count(const struct source_model *source)
{
    const struct catalog_model *model = source->model;

    for (int i = 0; i < (int)model->column_count; i++) {
        const struct source_column *found = model_sql_source_column(source, i);
        if (model->columns[i].table || !found || !found->nullable || is_counted(model, i))
            continue;
        struct model_sql m = model_sql_start(source, true);
        model_sql_add_column(&m, "COUNT(", i);
        buf_addc(&m.sql, ')');
        model_sql_add_from(&m);
        return model_sql_finish(&m);
    }
    return NULL;
}

static bool try_miss(struct diagnosis *e, const struct source_model *source)
{
    g_autofree char *sql = uncovered_count(source);

    for (size_t n = 0; sql && n < e->nodes_up; n++) {
        struct fate fate = ask_count(e, n, source->model, NULL, sql);
        if (fate.reason == REASON_KYLIN_NO_INDEX)
            continue;
        if (fate.read_aggregate && source->model->project->count_column_as_star)
            diagnosis_ok(e, "kylin_miss", "the project says that COUNT(column) counts NULLs too");
        else if (fate.read_aggregate)
            diagnosis_fail(
                e, "kylin_miss",
                "Set kylin.query.replace-count-column-with-count-star to false, or to true "
                "in the project too, where turnout sees it.",
                "%s answers COUNT(column) with COUNT(*), which counts NULLs",
                diagnosis_node_name(e, n));
        else if (strstr(fate.trouble, "pushed the query down"))
            diagnosis_fail(e, "kylin_miss", "Set kylin.query.pushdown-enabled to false.",
                           "%s ignores forced_to_index, so each miss scans the source twice",
                           diagnosis_node_name(e, n));
        else if (fate.reason == REASON_KYLIN_ERROR)
            diagnosis_warn(
                e, "kylin_miss",
                "Unless that is a missing permission, use Kylin 5.0.2 in English. Misses "
                "count as failures of Kylin until then.",
                "%s does not report a miss as turnout expects: %s", diagnosis_node_name(e, n),
                fate.trouble);
        else
            return false; /* something else holds that count */
        return true;
    }
    if (sql)
        diagnosis_ok(e, "kylin_miss",
                     "a query that no index holds is refused, and not pushed down");
    return sql != NULL;
}

/* Without pruning Kylin looks at the latest segment alone, so an index that is built there shows
 * more. */
static const struct catalog_index *partly_built(const struct catalog_model *model)
{
    const struct catalog_index *found = NULL;

    for (size_t i = 0; i < model->index_count; i++) {
        const struct catalog_index *index = &model->indexes[i];
        if (!index->detail && memchr(index->built, false, model->segment_count) &&
            (!found || index->built[model->segment_count - 1]))
            found = index;
    }
    return found;
}

static bool try_unbuilt_index(struct diagnosis *e, const struct source_model *source)
{
    const struct catalog_model *model = source->model;
    const struct catalog_index *index = partly_built(model);
    g_autofree char *sql = index ? nested_count(source, index, "", "") : NULL;
    bool declared = model->project->vacant_indexes || !model->project->prunes_segments;

    for (size_t n = 0; sql && !declared && n < e->nodes_up; n++) {
        struct fate fate = ask_count(e, n, model, index, sql);
        if (fate.read_aggregate || strstr(fate.trouble, "from an unbuilt index")) {
            diagnosis_fail(
                e, "kylin_unbuilt_index",
                "Repeat the server's kylin.query.index-match-rules and "
                "kylin.query.heterogeneous-segment-enabled in the project, where turnout "
                "sees them.",
                "%s answers from index %lld of model %s, which some segments lack",
                diagnosis_node_name(e, n), (long long)index->id, model->name);
            return true;
        }
        if (fate.reason != REASON_COVERED && fate.reason != REASON_KYLIN_NO_INDEX)
            return false;
    }
    if (sql)
        diagnosis_ok(e, "kylin_unbuilt_index", "%s",
                     declared ? "the project says that Kylin may read a partly built index"
                              : "Kylin leaves a partly built index alone");
    return sql != NULL;
}

static void check_project(struct diagnosis *e, const struct sources *sources, size_t first,
                          size_t end)
{
    enum {
        MAX_MODELS = 50
    };
    static const struct {
        const char *check;
        bool (*try_on)(struct diagnosis *e, const struct source_model *source);
        const char *otherwise;
    } trials[] = {
        {"kylin_row_limit", try_row_limit, "Kylin answers the trial query for no model"},
        {"kylin_miss", try_miss, "no model gives a query that must miss"},
        {"kylin_unbuilt_index", try_unbuilt_index, "there is no partly built index to try it on"},
    };

    e->subject =
        diagnosis_text(e, "project %s", sources_model_at(sources, first)->model->project->name);
    for (size_t t = 0; t < COUNT_OF(trials); t++) {
        bool done = false;
        for (size_t i = first, tried = 0; !done && i < end && tried < MAX_MODELS; i++) {
            const struct source_model *source = sources_model_at(sources, i);
            tried += model_is_queryable(source);
            done = model_is_queryable(source) && trials[t].try_on(e, source);
        }
        if (!done)
            diagnosis_skip(e, trials[t].check, "%s", trials[t].otherwise);
    }
}

/* The models are sorted by project. */
void diagnose_hidden_settings(struct diagnosis *e, const struct sources *sources)
{
    size_t count = sources_model_count(sources);

    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *project = sources_model_at(sources, first)->model->project->name;
        while (end < count &&
               strcmp(sources_model_at(sources, end)->model->project->name, project) == 0)
            end++;
        check_project(e, sources, first, end);
    }
}

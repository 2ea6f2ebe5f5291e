/* Queries over the user's own models that take a client's way: planned, probed, answered by each
 * Kylin node, and then compared with StarRocks' answer. */
#include "router/doctor/diagnosis.h"

#include "parser/wire/result.h"
#include "router/verify/compare.h"

#include <string.h>

enum {
    MAX_ROWS = 1000,
    MAX_MEASURES = 20,
};

struct query {
    const char *sql;
    struct plan *plan;
};

/* The measures of the slice's index, each after a comma. The caller calls g_free(). */
static char *measures_of(const struct index_slice *slice)
{
    static const char *const calls[] = {[CATALOG_COUNT] = "COUNT(",
                                        [CATALOG_SUM] = "SUM(",
                                        [CATALOG_MIN] = "MIN(",
                                        [CATALOG_MAX] = "MAX(",
                                        [CATALOG_DISTINCT_EXACT] = "COUNT(DISTINCT "};
    const struct source_model *source = slice->source;
    GString *items = g_string_new(NULL);

    for (size_t i = 0; i < MIN(slice->index->measure_count, MAX_MEASURES); i++) {
        const struct catalog_measure *measure = &source->model->measures[slice->index->measures[i]];
        if (measure->function >= COUNT_OF(calls) || !calls[measure->function] ||
            measure->column_count != 1 || !model_sql_source_column(source, measure->columns[0]))
            continue;
        g_autofree char *column = model_sql_column(source, measure->columns[0]);
        if (column)
            g_string_append_printf(items, ", %s%s)", calls[measure->function], column);
    }
    return g_string_free(items, false);
}

/* Prefers one segment, which bounds StarRocks' scan. The caller frees q->plan. */
static bool find_query(struct diagnosis *e, struct sources *sources,
                       const struct source_model *source, bool with_measures, struct query *q,
                       struct verdict *why)
{
    g_autoptr(GArray) slices = g_array_new(false, false, sizeof(struct index_slice));

    index_slices_add(slices, source, SQL_TYPE_OTHER);
    for (unsigned i = 0; i < slices->len; i++) {
        const struct index_slice *slice = &g_array_index(slices, struct index_slice, i);
        g_autofree char *measures = with_measures ? measures_of(slice) : NULL;
        g_autofree char *sql = index_slice_query(slice, measures ? measures : "", NULL, MAX_ROWS);
        if (!sql)
            continue;
        q->sql = diagnosis_text(e, "%s", sql);
        q->plan = plan_make(&(struct plan_request){.sql = sql,
                                                   .sql_len = strlen(sql),
                                                   .session = &e->session,
                                                   .sources = sources,
                                                   .now_steady = clock_steady_us(),
                                                   .now_unix = sources_now(sources),
                                                   .limits.model = source});
        if (q->plan->verdict.reason == REASON_COVERED)
            return true;
        *why = q->plan->verdict;
        plan_free(q->plan);
    }
    return false;
}

/* A scanned CHAR has another code and length than under LIMIT 0, and is spelled alike. */
static bool are_alike(const struct rows_column *a, const struct rows_column *b)
{
    bool text = a->type >= WIRE_TYPE_VAR_STRING && b->type >= WIRE_TYPE_VAR_STRING;

    return strcmp(a->name, b->name) == 0 &&
           (text || (a->type == b->type && a->decimals == b->decimals));
}

static bool check_probe(struct diagnosis *e, const struct query *q, const struct rows *probe,
                        const struct rows *real)
{
    static const char remedy[] = "Clients would get other columns from Kylin than from StarRocks. "
                                 "Leave `kylin` out of the settings for this release of StarRocks.";
    size_t width = q->plan->column_count, same = 0;

    if (rows_count(probe) || rows_column_count(probe) != width ||
        rows_column_count(real) != width) {
        diagnosis_fail(e, "probe", remedy, "LIMIT 0 gives rows, or other columns, for: %s", q->sql);
        return false;
    }
    while (same < width && are_alike(&rows_columns(probe)[same], &rows_columns(real)[same]))
        same++;
    if (same < width)
        diagnosis_fail(e, "probe", remedy, "LIMIT 0 changes the name or type of column %zu of: %s",
                       same + 1, q->sql);
    return same == width;
}

static const char *describe_difference(struct diagnosis *e, const struct result_set *answer,
                                       const struct result_set *reference,
                                       const struct comparison *c)
{
    if (answer->height != reference->height || !c->unexpected.count || !c->missing.count)
        return diagnosis_text(e, "%zu rows, and StarRocks %zu", answer->height, reference->height);

    const char *const *ours = result_set_row(answer, c->unexpected.rows[0]);
    const char *const *theirs = result_set_row(reference, c->missing.rows[0]);
    size_t i = 0;
    while (i + 1 < answer->width && g_strcmp0(ours[i], theirs[i]) == 0)
        i++;
    return diagnosis_text(e, "%.80s for %s, and StarRocks %.80s", ours[i] ? ours[i] : "NULL",
                          reference->names[i], theirs[i] ? theirs[i] : "NULL");
}

static void report_no_answer(struct diagnosis *e, const struct query *q, const char *node,
                             const struct verdict *verdict)
{
    static const struct diagnosis_remedy remedies[] = {
        {"KE-010024001", "Give kylin.user the Query permission in the project."},
        {"kylin_timeout", "Raise kylin.timeout, or give Kylin more resources."},
        {"kylin_bad_reply",
         "Check for a gateway that changes Kylin's replies, and use Kylin 5.0.2."},
        {"without an index",
         "Check for a gateway that changes Kylin's replies, and use Kylin 5.0.2."},
        {"kylin_unsafe_index", "Refresh the index that Kylin prefers, or take its model offline."},
        {NULL, "StarRocks answers such queries instead. Run this one in Kylin to learn more, and "
               "check that kylin.user may read every table and column."},
    };
    const char *trouble =
        diagnosis_text(e, "%s: %s", reason_code(verdict->reason), verdict->detail.text);

    diagnosis_fail(e, "answer", diagnosis_remedy_for(remedies, trouble),
                   "%s gives no usable answer (%s) to: %s", node, trouble, q->plan->kylin_sql);
}

static bool check_answer(struct diagnosis *e, const struct query *q,
                         const struct result_set *reference, size_t n)
{
    static const char remedy[] =
        "Lift any row or column restrictions of kylin.user. If it has none, run `turnout verify`, "
        "and refresh the segments that differ.";
    const char *node = diagnosis_node_name(e, n);
    struct verdict verdict;
    struct result_set *answer = engine_client_ask_plan(e->engines.client, q->plan, reference,
                                                       &e->session, e->nodes[n].url, &verdict);
    bool ok = answer && plan_accept(q->plan, (void *)answer->realizations->data,
                                    answer->realizations->len, &verdict);

    if (ok) {
        struct tolerance tolerance = tolerance_of(q->plan, reference->width);
        struct comparison c =
            compare_answers(answer, &(struct reference){reference, true, -1, 0}, &tolerance);
        ok = c.agreement != AGREEMENT_DIFFERENT;
        if (!ok)
            diagnosis_fail(e, "answer", remedy, "%s gives %s, in: %s", node,
                           describe_difference(e, answer, reference, &c), q->sql);
        tolerance_clear(&tolerance);
    } else {
        report_no_answer(e, q, node, &verdict);
    }
    result_set_free(answer);
    return ok;
}

static void check_answers(struct diagnosis *e, const struct query *q, const struct rows *probe,
                          const struct rows *real)
{
    struct result_set *probed = result_set_for_plan(q->plan, probe);
    struct result_set *reference = result_set_from_rows(probed->columns, probed->width, real);
    bool ok = true;

    diagnosis_ok(e, "probe", "LIMIT 0 gives no rows, and the columns of the real query");
    for (size_t n = 0; ok && n < e->nodes_up; n++)
        ok = check_answer(e, q, reference, n);
    if (ok)
        diagnosis_ok(e, "answer", "index %lld gives StarRocks' %zu rows of %zu columns",
                     (long long)q->plan->index, reference->height, reference->width);
    result_set_free(reference);
    result_set_free(probed);
}

static void try_query(struct diagnosis *e, const struct query *q)
{
    struct engine_client *client = e->engines.client;
    struct starrocks_request request = {q->plan->probe_sql, &e->session, MAX_ROWS,
                                        e->settings->freshness.scan_timeout,
                                        .keep_connection = true};
    struct error err;
    rows_auto_t *probe = engine_client_ask_starrocks(client, &request, &err);

    request.sql = q->sql;
    rows_auto_t *real = probe ? engine_client_ask_starrocks(client, &request, &err) : NULL;
    engine_client_disconnect(client);
    if (!real)
        diagnosis_fail(
            e, probe ? "answer" : "probe",
            "Grant turnout's account SELECT on the model's tables. If the query ran out of "
            "time, raise freshness.scan_timeout.",
            "%s, for: %s", err.text, probe ? q->sql : q->plan->probe_sql);
    if (real && check_probe(e, q, probe, real))
        check_answers(e, q, probe, real);
    plan_free(q->plan);
}

static void check_model(struct diagnosis *e, struct sources *sources,
                        const struct source_model *source)
{
    struct verdict why = {.detail = {"it has no aggregate index with a plain dimension"}};
    struct query q;

    diagnosis_about_model(e, source->model);
    if (freshness_mode_of(source) != FRESHNESS_STRICT)
        diagnosis_skip(e, "answer", "its freshness is not strict, so it need not equal its source");
    else if (find_query(e, sources, source, true, &q, &why) ||
             find_query(e, sources, source, false, &q, &why))
        try_query(e, &q);
    else
        diagnosis_skip(e, "answer", "no query would go to Kylin: %s", why.detail.text);
}

void diagnose_queries(struct diagnosis *e)
{
    /* A snapshot's checks expire, so each model gets the latest. */
    for (size_t i = 0, count = 1; i < count; i++) {
        struct sources *sources = monitor_sources(e->engines.accelerator.monitor);
        count = sources_model_count(sources);
        if (i < count && model_is_queryable(sources_model_at(sources, i)))
            check_model(e, sources, sources_model_at(sources, i));
        sources_unref(sources);
    }
}

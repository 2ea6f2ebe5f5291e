/* Queries over the user's own models that take a client's way: planned, probed, answered by each
 * Kylin node, and then compared with StarRocks' answer. */
#include "router/doctor/diagnosis.h"

#include "parser/wire/result.h"
#include "router/verify/compare.h"
#include "router/verify/model_parts.h"

#include <string.h>

enum {
    MAX_ROWS = 1000,
    MAX_MEASURES = 20,
};

struct query {
    const char *sql;
    struct plan *plan;
};

/* The measures of the part's index, each after a comma. The caller calls g_free(). */
static char *measures_of(const struct model_part *part)
{
    static const char *const calls[] = {[CATALOG_COUNT] = "COUNT(",
                                        [CATALOG_SUM] = "SUM(",
                                        [CATALOG_MIN] = "MIN(",
                                        [CATALOG_MAX] = "MAX(",
                                        [CATALOG_DISTINCT_EXACT] = "COUNT(DISTINCT "};
    const struct source_model *source = part->source;
    GString *items = g_string_new(NULL);

    for (size_t i = 0; i < MIN(part->index->measure_count, MAX_MEASURES); i++) {
        const struct catalog_measure *measure = &source->model->measures[part->index->measures[i]];
        if (measure->function >= COUNT_OF(calls) || !calls[measure->function] ||
            measure->column_count != 1 || !model_sql_source_column(source, measure->columns[0]))
            continue;
        g_autofree char *column = model_part_column(part, measure->columns[0]);
        if (column)
            g_string_append_printf(items, ", %s%s)", calls[measure->function], column);
    }
    return g_string_free(items, false);
}

static bool plan_query(struct diagnosis *e, struct sources *sources,
                       const struct source_model *source, struct query *q, struct verdict *why)
{
    q->plan = q->sql ? plan_make(&(struct plan_request){.sql = q->sql,
                                                        .sql_len = strlen(q->sql),
                                                        .session = &e->session,
                                                        .sources = sources,
                                                        .now_steady = clock_steady_us(),
                                                        .now_unix = sources_now(sources),
                                                        .limits.model = source})
                     : NULL;
    if (q->plan && q->plan->verdict.reason == REASON_COVERED)
        return true;
    if (q->plan)
        *why = q->plan->verdict;
    g_clear_pointer(&q->plan, plan_free);
    return false;
}

/* Prefers one segment, which bounds StarRocks' scan. The caller frees q->plan. */
static bool find_query(struct diagnosis *e, struct sources *sources,
                       const struct source_model *source, bool with_measures, struct query *q,
                       struct verdict *why)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct model_part));

    model_parts_add(parts, source, SQL_TYPE_OTHER);
    for (unsigned i = 0; i < parts->len; i++) {
        const struct model_part *part = &g_array_index(parts, struct model_part, i);
        g_autofree char *measures = with_measures ? measures_of(part) : NULL;
        g_autofree char *sql = model_part_query(part, measures ? measures : "", NULL, MAX_ROWS);
        q->sql = sql ? diagnosis_text(e, "%s", sql) : NULL;
        if (plan_query(e, sources, source, q, why))
            return true;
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

static const char *describe_difference(struct diagnosis *e, const struct grid *answer,
                                       const struct grid *reference, const struct rows *real,
                                       const struct comparison *c)
{
    if (answer->height != reference->height || !c->unexpected.count || !c->missing.count)
        return diagnosis_text(e, "%zu rows, and StarRocks %zu", answer->height, reference->height);

    const char *const *ours = grid_row(answer, c->unexpected.rows[0]);
    const char *const *theirs = grid_row(reference, c->missing.rows[0]);
    size_t i = 0;
    while (i + 1 < answer->width && g_strcmp0(ours[i], theirs[i]) == 0)
        i++;
    return diagnosis_text(e, "%.80s for %s, and StarRocks %.80s", ours[i] ? ours[i] : "NULL",
                          rows_columns(real)[i].name, theirs[i] ? theirs[i] : "NULL");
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

static bool check_answer(struct diagnosis *e, const struct query *q, const struct grid *reference,
                         const struct rows *real)
{
    static const char remedy[] =
        "Lift any row or column restrictions of kylin.user. If it has none, run `turnout verify`, "
        "and refresh the segments that differ.";
    const char *node;
    struct kylin_request request = {.project = q->plan->project,
                                    .sql = q->plan->kylin_sql,
                                    .columns = reference->columns,
                                    .column_count = reference->width,
                                    .spelling.starrocks = !e->mysql};
    struct sync_reply reply;
    bool ok = diagnosis_ask_kylin(e, &request, &reply, &node) &&
              plan_accept(q->plan, (void *)reply.realizations->data, reply.realizations->len,
                          &reply.verdict);

    if (ok) {
        struct tolerance tolerance = tolerance_of(q->plan, reference->width);
        struct comparison c =
            compare_answers(reply.grid, &(struct reference){reference, true, -1, 0}, &tolerance);
        ok = c.agreement != AGREEMENT_DIFFERENT;
        if (!ok)
            diagnosis_fail(e, "answer", remedy, "%s gives %s, in: %s", node,
                           describe_difference(e, reply.grid, reference, real, &c), q->sql);
        tolerance_clear(&tolerance);
    } else {
        report_no_answer(e, q, node, &reply.verdict);
    }
    sync_reply_clear(&reply);
    return ok;
}

static void check_answers(struct diagnosis *e, const struct query *q, const struct rows *probe,
                          const struct rows *real)
{
    g_autofree struct kylin_column *columns = grid_columns_of(probe, q->plan);
    struct grid *reference = grid_from_rows(columns, q->plan->column_count, real);
    bool ok = true;

    diagnosis_ok(e, "probe", "LIMIT 0 gives no rows, and the columns of the real query");
    for (size_t n = 0; ok && n < e->nodes_up; n++)
        ok = check_answer(e, q, reference, real);
    if (ok)
        diagnosis_ok(e, "answer", "index %lld gives StarRocks' %zu rows of %zu columns",
                     (long long)q->plan->index, reference->height, reference->width);
    grid_free(reference);
}

static void try_query(struct diagnosis *e, const struct query *q)
{
    int64_t timeout = e->settings->freshness.scan_timeout;
    struct error err;
    struct connection *conn = engines_connect(&e->engines, &e->session, MAX_ROWS, timeout, &err);
    struct rows *probe = conn ? connection_query(conn, q->plan->probe_sql, timeout, &err) : NULL;
    struct rows *real = probe ? connection_query(conn, q->sql, timeout, &err) : NULL;

    connection_free(conn);
    if (!real)
        diagnosis_fail(
            e, probe ? "answer" : "probe",
            "Grant turnout's account SELECT on the model's tables. If the query ran out of "
            "time, raise freshness.scan_timeout.",
            "%s, for: %s", err.text, probe ? q->sql : q->plan->probe_sql);
    if (real && check_probe(e, q, probe, real))
        check_answers(e, q, probe, real);
    rows_free(probe);
    rows_free(real);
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

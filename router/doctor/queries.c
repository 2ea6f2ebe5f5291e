/* Queries over the user's own models that take a client's way: planned, probed, answered by each
 * Kylin node, and then compared with StarRocks' answer. */
#include "router/doctor/exam.h"

#include "parser/wire/result.h"
#include "router/verify/compare.h"
#include "router/verify/model_sql.h"

#include <string.h>

enum {
    MAX_ROWS = 1000,
    MAX_INDEXES = 50,  /* of a model, that are tried for a query */
    MAX_SEGMENTS = 20, /* likewise, newest first */
    MAX_MEASURES = 20,
};

/* Expressions of one dimension, for which $ stands. */
static const struct group {
    const char *name;
    enum sql_type_id type;
    const char *expressions;
} families[] = {
    {"parts of dates", SQL_TYPE_DATE, "YEAR($), QUARTER($), MONTH($), DAY($), DAYOFYEAR($)"},
    {"weeks", SQL_TYPE_DATE, "DAYOFWEEK($), WEEKDAY($), WEEKOFYEAR($), WEEK($), YEARWEEK($)"},
    {"date arithmetic", SQL_TYPE_DATE,
     "DATE(DATE_ADD($, INTERVAL 1 MONTH)), DATEDIFF($, DATE '2000-02-29'), LAST_DAY($)"},
    {"date formats", SQL_TYPE_DATE, "DATE_FORMAT($, '%Y-%m-%d %j'), MONTHNAME($), DAYNAME($)"},
    {"time grains", SQL_TYPE_DATE,
     "DATE_TRUNC('week', $), DATE_TRUNC('month', $), DATE_TRUNC('quarter', $)"},
    {"times of day", SQL_TYPE_DATETIME, "DATE($), HOUR($), MINUTE($), SECOND($)"},
    {"text functions", SQL_TYPE_STRING,
     "CHAR_LENGTH($), SUBSTRING($, 2, 3), CONCAT($, ' ''\xc3\xa9'), TRIM($), COALESCE($, 'null')"},
    {"text comparisons", SQL_TYPE_STRING, "$ < 'a', $ >= 'M', $ LIKE '%a%', $ LIKE '_A%'"},
    {"integer arithmetic", SQL_TYPE_INTEGER, "$ / 7, $ DIV 7, MOD($, 7), ABS($)"},
    {"decimal arithmetic", SQL_TYPE_DECIMAL, "$ * 3, ROUND($, 1), FLOOR($)"},
};

/* Groups by one dimension, and selects a family of expressions, or the index's measures. */
struct shape {
    const struct group *family;
    bool measures;
};

struct query {
    const char *sql;
    struct plan *plan;
};

static void add_family(struct model_sql *m, const struct group *family, int column)
{
    buf_adds(&m->sql, ", ");
    for (const char *at = family->expressions; *at; at++) {
        if (*at == '$')
            model_sql_add_column(m, column);
        else
            buf_addc(&m->sql, *at);
    }
}

static void add_measures(struct model_sql *m, const struct catalog_index *index)
{
    static const char *const calls[] = {[CATALOG_COUNT] = "COUNT(",
                                        [CATALOG_SUM] = "SUM(",
                                        [CATALOG_MIN] = "MIN(",
                                        [CATALOG_MAX] = "MAX(",
                                        [CATALOG_DISTINCT_EXACT] = "COUNT(DISTINCT "};

    for (size_t i = 0; i < MIN(index->measure_count, MAX_MEASURES); i++) {
        const struct catalog_measure *measure = &m->source->model->measures[index->measures[i]];
        if (measure->function >= COUNT_OF(calls) || !calls[measure->function] ||
            measure->column_count != 1 || !model_sql_source_column(m->source, measure->columns[0]))
            continue;
        buf_addf(&m->sql, ", %s", calls[measure->function]);
        model_sql_add_column(m, measure->columns[0]);
        buf_addc(&m->sql, ')');
    }
}

/* -1 if the index has none for the shape. */
static int dimension_for(const struct source_model *source, const struct catalog_index *index,
                         struct shape shape)
{
    for (size_t i = 0; !index->detail && i < index->dimension_count; i++) {
        const struct source_column *found = model_sql_source_column(source, index->dimensions[i]);
        enum sql_type_id type = found ? found->type.id : SQL_TYPE_OTHER;
        if (shape.family ? type == shape.family->type : type != SQL_TYPE_OTHER)
            return index->dimensions[i];
    }
    return -1;
}

/* The sort key is unique, so the LIMIT leaves no ties. chosen may be NULL. */
static const char *write_sql(struct exam *e, const struct source_model *source,
                             const struct catalog_index *index, struct shape shape,
                             const bool *chosen)
{
    struct model_sql m = model_sql_start(source, false);
    int column = dimension_for(source, index, shape);

    model_sql_add_column(&m, column);
    if (shape.family)
        add_family(&m, shape.family, column);
    buf_adds(&m.sql, ", COUNT(*)");
    if (shape.measures)
        add_measures(&m, index);
    model_sql_add_from(&m, false);
    if (chosen)
        model_sql_add_segments(&m, chosen);
    buf_addf(&m.sql, " GROUP BY 1 ORDER BY 1 LIMIT %d", MAX_ROWS);
    const char *sql = m.sql.failed ? NULL : exam_text(e, "%s", m.sql.data);
    buf_free(&m.sql);
    return sql;
}

static bool plan_query(struct exam *e, struct sources *sources, const struct source_model *source,
                       struct query *q, struct verdict *why)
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
static bool find_query(struct exam *e, struct sources *sources, const struct source_model *source,
                       struct shape shape, struct query *q, struct verdict *why)
{
    const struct catalog_model *model = source->model;
    bool *chosen = g_new0(bool, model->segment_count), found = false;
    size_t segments = model->partition_column < 0 ? 0 : MIN(model->segment_count, MAX_SEGMENTS);

    for (size_t age = 0; !found && age <= segments; age++) {
        size_t at = model->segment_count - 1 - age;
        bool whole = age == segments;
        if (!whole && model->segments[at].source_rows == 0)
            continue;
        memset(chosen, false, model->segment_count);
        if (!whole)
            chosen[at] = true;
        for (size_t i = 0, tried = 0; !found && i < model->index_count && tried < MAX_INDEXES;
             i++) {
            const struct catalog_index *index = &model->indexes[i];
            if (dimension_for(source, index, shape) < 0 ||
                !(whole || (index->built[at] && model_sql_can_filter(model, index))))
                continue;
            tried++;
            q->sql = write_sql(e, source, index, shape, whole ? NULL : chosen);
            found = plan_query(e, sources, source, q, why);
        }
    }
    g_free(chosen);
    return found;
}

/* A scanned CHAR has another code and length than under LIMIT 0, and is spelled alike. */
static bool are_alike(const struct rows_column *a, const struct rows_column *b)
{
    bool text = a->type >= WIRE_TYPE_VAR_STRING && b->type >= WIRE_TYPE_VAR_STRING;

    return strcmp(a->name, b->name) == 0 &&
           (text || (a->type == b->type && a->decimals == b->decimals));
}

static bool check_probe(struct exam *e, const struct query *q, const struct rows *probe,
                        const struct rows *real)
{
    static const char remedy[] = "Clients would get other columns from Kylin than from StarRocks. "
                                 "Leave `kylin` out of the settings for this release of StarRocks.";
    size_t width = q->plan->column_count, same = 0;

    if (rows_count(probe) || rows_column_count(probe) != width ||
        rows_column_count(real) != width) {
        exam_fail(e, "probe", remedy, "LIMIT 0 gives rows, or other columns, for: %s", q->sql);
        return false;
    }
    while (same < width && are_alike(&rows_columns(probe)[same], &rows_columns(real)[same]))
        same++;
    if (same < width)
        exam_fail(e, "probe", remedy, "LIMIT 0 changes the name or type of column %zu of: %s",
                  same + 1, q->sql);
    return same == width;
}

static const char *describe_difference(struct exam *e, const struct grid *answer,
                                       const struct grid *reference, const struct rows *real,
                                       const struct comparison *c)
{
    if (answer->height != reference->height || !c->unexpected.count || !c->missing.count)
        return exam_text(e, "%zu rows, and StarRocks %zu", answer->height, reference->height);

    const char *const *ours = grid_row(answer, c->unexpected.rows[0]);
    const char *const *theirs = grid_row(reference, c->missing.rows[0]);
    size_t i = 0;
    while (i + 1 < answer->width && g_strcmp0(ours[i], theirs[i]) == 0)
        i++;
    return exam_text(e, "%.80s for %s, and StarRocks %.80s", ours[i] ? ours[i] : "NULL",
                     rows_columns(real)[i].name, theirs[i] ? theirs[i] : "NULL");
}

static void report_no_answer(struct exam *e, const char *check, const struct query *q,
                             const char *node, const struct verdict *verdict)
{
    static const struct exam_remedy remedies[] = {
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
        exam_text(e, "%s: %s", reason_code(verdict->reason), verdict->detail.text);

    exam_fail(e, check, exam_remedy_for(remedies, trouble), "%s gives no usable answer (%s) to: %s",
              node, trouble, q->plan->kylin_sql);
}

static bool check_answer(struct exam *e, const struct query *q, struct shape shape,
                         const struct grid *reference, const struct rows *real)
{
    static const char by_rows[] =
        "Lift any row or column restrictions of kylin.user. If it has none, run `turnout verify`, "
        "and refresh the segments that differ.";
    static const char by_function[] =
        "The engines compute this differently. Send such queries to StarRocks with a rule, and "
        "check Kylin's time zone if they have dates.";
    const char *check = shape.family ? "functions" : "answer", *node;
    struct kylin_request request = {.project = q->plan->project,
                                    .sql = q->plan->kylin_sql,
                                    .columns = reference->columns,
                                    .column_count = reference->width,
                                    .spelling.starrocks = !e->mysql};
    struct asker_reply reply;
    bool ok = exam_ask_kylin(e, &request, &reply, &node) &&
              plan_accept(q->plan, (void *)reply.realizations->data, reply.realizations->len,
                          &reply.verdict);

    if (ok) {
        struct tolerance tolerance = tolerance_of(q->plan, reference->width);
        struct comparison c =
            compare_answers(reply.grid, &(struct reference){reference, true, -1, 0}, &tolerance);
        ok = c.likeness != LIKENESS_DIFFERENT;
        if (!ok)
            exam_fail(e, check, shape.family ? by_function : by_rows, "%s gives %s, in: %s", node,
                      describe_difference(e, reply.grid, reference, real, &c), q->sql);
        tolerance_clear(&tolerance);
    } else {
        report_no_answer(e, check, q, node, &reply.verdict);
    }
    asker_reply_clear(&reply);
    return ok;
}

static bool check_answers(struct exam *e, const struct query *q, struct shape shape,
                          const struct rows *probe, const struct rows *real)
{
    g_autofree struct kylin_column *columns = grid_columns_of(probe, q->plan);
    struct grid *reference = grid_from_rows(columns, q->plan->column_count, real);
    bool ok = true;

    if (!shape.family)
        exam_ok(e, "probe", "LIMIT 0 gives no rows, and the columns of the real query");
    for (size_t n = 0; ok && n < e->nodes_up; n++)
        ok = check_answer(e, q, shape, reference, real);
    if (ok && shape.family)
        exam_ok(e, "functions", "%s agree on %zu values", shape.family->name, reference->height);
    else if (ok)
        exam_ok(e, "answer", "index %lld gives StarRocks' %zu rows of %zu columns",
                (long long)q->plan->index, reference->height, reference->width);
    grid_free(reference);
    return ok;
}

static bool try_query(struct exam *e, const struct query *q, struct shape shape)
{
    int64_t timeout = e->settings->freshness.scan_timeout;
    struct error err;
    struct connection *conn = engines_connect(&e->engines, &e->session, MAX_ROWS, timeout, &err);
    struct rows *probe = conn ? connection_query(conn, q->plan->probe_sql, timeout, &err) : NULL;
    struct rows *real = probe ? connection_query(conn, q->sql, timeout, &err) : NULL;

    connection_free(conn);
    if (!real)
        exam_fail(e, probe ? "answer" : "probe",
                  "Grant turnout's account SELECT on the model's tables. If the query ran out of "
                  "time, raise freshness.scan_timeout.",
                  "%s, for: %s", err.text, probe ? q->sql : q->plan->probe_sql);
    bool ok = real && check_probe(e, q, probe, real) && check_answers(e, q, shape, probe, real);
    rows_free(probe);
    rows_free(real);
    plan_free(q->plan);
    return ok;
}

/* Functions are tried only on a model whose plain answer is right, and each family once. */
static void check_model(struct exam *e, struct sources *sources, const struct source_model *source,
                        bool tried[COUNT_OF(families)])
{
    struct verdict why = {.detail = {"it has no aggregate index with a plain dimension"}};
    struct query q;

    exam_about_model(e, source->model);
    if (freshness_mode_of(source) != FRESHNESS_STRICT) {
        exam_skip(e, "answer", "its freshness is not strict, so it need not equal its source");
        return;
    }
    if (!find_query(e, sources, source, (struct shape){.measures = true}, &q, &why) &&
        !find_query(e, sources, source, (struct shape){0}, &q, &why)) {
        exam_skip(e, "answer", "no query would go to Kylin: %s", why.detail.text);
        return;
    }
    if (!try_query(e, &q, (struct shape){0}))
        return;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        struct shape shape = {.family = &families[i]};
        /* MySQL has no DATE_TRUNC. */
        if (tried[i] || (e->mysql && strstr(families[i].expressions, "DATE_TRUNC")) ||
            !find_query(e, sources, source, shape, &q, &why))
            continue;
        tried[i] = true;
        try_query(e, &q, shape);
    }
}

void exam_queries(struct exam *e)
{
    g_autoptr(GString) untried = g_string_new(NULL);
    bool tried[COUNT_OF(families)] = {false};

    /* A snapshot's checks expire, so each model gets the latest. */
    for (size_t i = 0, count = 1; i < count; i++) {
        struct sources *sources = monitor_sources(e->engines.accelerator.monitor);
        count = sources_model_count(sources);
        if (i < count && exam_model_is_usable(sources_model_at(sources, i)))
            check_model(e, sources, sources_model_at(sources, i), tried);
        sources_unref(sources);
    }
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (!tried[i])
            g_string_append_printf(untried, "%s%s", untried->len ? ", " : "", families[i].name);
    e->subject = "all models";
    if (untried->len)
        exam_skip(e, "functions", "no sound index has a dimension to try these on: %s",
                  untried->str);
}

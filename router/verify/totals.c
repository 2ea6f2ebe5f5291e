#include "router/verify/totals.h"

#include "parser/wire/result.h"
#include "policy/catalog/freshness_state.h"
#include "router/verify/model_sql.h"

#include <math.h>
#include <string.h>

/* Shares of the sum of the terms' sizes, by which the order of adding can change a sum. */
#define DOUBLE_TOLERANCE 1e-9
#define FLOAT_TOLERANCE 1e-6

enum {
    DECIMAL_LENGTH = 80,
    DECIMALS_NOT_FIXED = 31,
};

/* A measure that both engines can total. */
struct term {
    int measure;
    size_t cell;      /* of the source's row; after a floating sum comes the sum of the sizes */
    double tolerance; /* 0 for an exact value */
};

struct totals {
    const struct source_model *source;
    const bool *chosen;
    GArray *terms;
    char *sql;
    struct rows *rows;
};

static const char *function_name(enum catalog_function function)
{
    switch (function) {
    case CATALOG_COUNT_ALL:
    case CATALOG_COUNT:
        return "COUNT";
    case CATALOG_SUM:
        return "SUM";
    case CATALOG_MIN:
        return "MIN";
    case CATALOG_MAX:
        return "MAX";
    default:
        return NULL;
    }
}

static bool is_count(const struct catalog_measure *measure)
{
    return measure->function == CATALOG_COUNT_ALL || measure->function == CATALOG_COUNT;
}

static bool is_exact(struct sql_type type)
{
    return type.id == SQL_TYPE_INTEGER || type.id == SQL_TYPE_DECIMAL;
}

static bool can_write(const struct source_model *source, int column)
{
    struct model_sql attempt = model_sql_start(source, false);

    model_sql_add_column(&attempt, column);
    bool ok = !attempt.sql.failed;
    buf_free(&attempt.sql);
    return ok;
}

/* A rebuild would overflow again, and the freshness check already keeps queries off the column. */
static bool is_known_to_overflow(const struct source_model *source, int column)
{
    for (size_t i = 0; i < source->freshness->fault_count; i++) {
        const struct freshness_fault *fault = &source->freshness->faults[i];
        if ((fault->scope == FRESHNESS_COMPUTES || fault->scope == FRESHNESS_SUMS) &&
            fault->which == column)
            return true;
    }
    return false;
}

/* Leaves out a measure whose type loses some of the source's values: no query is given to it. */
static bool is_comparable(const struct source_model *source, const struct catalog_measure *measure)
{
    const struct catalog_model *model = source->model;

    if (measure->function == CATALOG_COUNT_ALL)
        return true;
    if (!function_name(measure->function) || measure->column_count != 1)
        return false;
    int column = measure->columns[0], table = model->columns[column].table;
    if (!can_write(source, column) || is_known_to_overflow(source, column) ||
        (table && !model->tables[table].flattened))
        return false;
    if (is_count(measure))
        return !model->project->count_column_as_star;

    const struct source_column *found = model_sql_source_column(source, column);
    struct sql_type type = model->columns[column].type;
    if (!sql_type_is_number(type) || (found && found->type.id != type.id))
        return false;
    if (!is_exact(type))
        return measure->function == CATALOG_SUM;
    return measure->type.id == type.id &&
           MIN(measure->type.scale, type.scale) >= (found ? found->type.scale : type.scale);
}

static void add_aggregate(struct model_sql *m, const struct catalog_measure *measure)
{
    buf_addf(&m->sql, "%s(", function_name(measure->function));
    if (measure->column_count)
        model_sql_add_column(m, measure->columns[0]);
    buf_adds(&m->sql, measure->column_count ? ")" : "*)");
}

static struct model_sql write_source_sql(const struct source_model *source, const bool *chosen,
                                         GArray *terms)
{
    const struct catalog_model *model = source->model;
    struct model_sql m = model_sql_start(source, false);
    size_t cells = 1;

    buf_adds(&m.sql, "COUNT(*)");
    for (size_t i = 0; terms && i < model->measure_count; i++) {
        const struct catalog_measure *measure = &model->measures[i];
        struct term term = {.measure = (int)i};
        if (!is_comparable(source, measure))
            continue;
        if (measure->column_count) {
            term.cell = cells++;
            buf_adds(&m.sql, ", ");
            add_aggregate(&m, measure);
        }
        if (!is_count(measure) && !is_exact(model->columns[measure->columns[0]].type)) {
            const struct catalog_column *column = &model->columns[measure->columns[0]];
            term.tolerance = column->expression || column->type.id == SQL_TYPE_FLOAT
                                 ? FLOAT_TOLERANCE
                                 : DOUBLE_TOLERANCE;
            buf_adds(&m.sql, ", SUM(ABS(");
            model_sql_add_column(&m, measure->columns[0]);
            buf_adds(&m.sql, "))");
            cells++;
        }
        g_array_append_val(terms, term);
    }
    model_sql_add_from(&m, false);
    model_sql_add_segments(&m, chosen);
    return m;
}

const char *totals_obstacle(const struct source_model *source)
{
    if (source->problem)
        return source->problem;
    if (source->model->filter)
        return "it has a filter condition, so turnout never uses it";
    if (!source->model->segment_count)
        return "it has no built segment";

    struct model_sql attempt = write_source_sql(source, NULL, NULL);
    bool failed = attempt.sql.failed;
    buf_free(&attempt.sql);
    return failed ? "a join or its partition column has no equal form in StarRocks" : NULL;
}

struct totals *totals_read(const struct source_model *source, const bool *chosen,
                           struct connection *conn, int64_t timeout, struct error *err)
{
    struct totals *totals = g_new(struct totals, 1);

    *totals =
        (struct totals){source, chosen, g_array_new(false, false, sizeof(struct term)), NULL, NULL};
    struct model_sql m = write_source_sql(source, chosen, totals->terms);
    error_set(err, "the rows of model %s cannot be selected from StarRocks", source->model->name);
    if (!m.sql.failed) {
        totals->sql = g_strdup(m.sql.data);
        totals->rows = connection_query(conn, totals->sql, timeout, err);
    }
    buf_free(&m.sql);
    if (totals->rows && rows_at(totals->rows, 0, 0))
        return totals;
    totals_free(totals);
    return NULL;
}

void totals_free(struct totals *totals)
{
    if (!totals)
        return;
    g_array_unref(totals->terms);
    g_free(totals->sql);
    rows_free(totals->rows);
    g_free(totals);
}

uint64_t totals_rows(const struct totals *totals)
{
    return g_ascii_strtoull(rows_at(totals->rows, 0, 0), NULL, 10);
}

const char *totals_sql(const struct totals *totals)
{
    return totals->sql;
}

static void add_groups(struct model_sql *m, const struct catalog_index *index, const bool *chosen)
{
    model_sql_add_from(m, false);
    model_sql_add_segments(m, chosen);
    for (size_t i = 0; i < index->dimension_count; i++) {
        buf_adds(&m->sql, i ? ", " : " GROUP BY ");
        model_sql_add_column(m, index->dimensions[i]);
    }
}

/* NULL if the text could not be written. */
static char *take_text(struct model_sql *m)
{
    char *text = m->sql.failed ? NULL : g_strdup(m->sql.data);

    buf_free(&m->sql);
    return text;
}

/* Kylin takes the smallest index that has what a query needs, so the query groups by every
 * dimension of this one. Counting the groups keeps the two steps from being merged into one. */
static char *write_kylin_sql(const struct totals *totals, const struct catalog_index *index,
                             const GArray *terms)
{
    const struct catalog_measure *measures = totals->source->model->measures;
    struct model_sql m = model_sql_start(totals->source, true);

    for (unsigned i = 0; i < terms->len; i++) {
        const struct catalog_measure *measure =
            &measures[g_array_index(terms, struct term, i).measure];
        buf_addf(&m.sql, "%s(M%u), ", is_count(measure) ? "SUM" : function_name(measure->function),
                 i);
    }
    buf_adds(&m.sql, "COUNT(*) FROM (SELECT ");
    for (unsigned i = 0; i < terms->len; i++) {
        buf_adds(&m.sql, i ? ", " : "");
        add_aggregate(&m, &measures[g_array_index(terms, struct term, i).measure]);
        buf_addf(&m.sql, " AS M%u", i);
    }
    add_groups(&m, index, totals->chosen);
    buf_adds(&m.sql, ") G");
    return take_text(&m);
}

static size_t decimals_of(const char *number)
{
    const char *point = number ? strchr(number, '.') : NULL;
    return point ? strlen(point + 1) : 0;
}

static GArray *terms_of(const struct totals *totals, const struct catalog_index *index)
{
    GArray *terms = g_array_new(false, false, sizeof(struct term));

    for (unsigned t = 0; t < totals->terms->len; t++) {
        struct term term = g_array_index(totals->terms, struct term, t);
        const struct catalog_model *model = totals->source->model;
        const struct catalog_measure *measure = &model->measures[term.measure];
        /* A computed column may be declared with fewer decimals than its definition gives. */
        if (!term.tolerance && !is_count(measure) &&
            decimals_of(rows_at(totals->rows, 0, term.cell)) >
                (size_t)model->columns[measure->columns[0]].type.scale)
            continue;
        for (size_t i = 0; i < index->measure_count; i++)
            if (index->measures[i] == term.measure)
                g_array_append_val(terms, term);
    }
    return terms;
}

static struct kylin_column *columns_for(const struct totals *totals, const GArray *terms)
{
    struct kylin_column *columns = g_new(struct kylin_column, terms->len + 1);

    for (unsigned i = 0; i <= terms->len; i++) {
        const struct term *term = i < terms->len ? &g_array_index(terms, struct term, i) : NULL;
        const struct catalog_measure *measure =
            term ? &totals->source->model->measures[term->measure] : NULL;
        int scale = measure && !is_count(measure) ? measure->type.scale : 0;
        columns[i] = term && term->tolerance
                         ? (struct kylin_column){.type = WIRE_TYPE_DOUBLE,
                                                 .decimals = DECIMALS_NOT_FIXED,
                                                 .plan.type.id = SQL_TYPE_DOUBLE}
                         : (struct kylin_column){.type = WIRE_TYPE_NEW_DECIMAL,
                                                 .decimals = (uint8_t)scale,
                                                 .length = DECIMAL_LENGTH,
                                                 .plan.type.id = SQL_TYPE_DECIMAL};
    }
    return columns;
}

static char *without_final_zeros(const char *number)
{
    size_t len = number ? strlen(number) : 0;

    for (size_t left = decimals_of(number); left && number[len - 1] == '0'; left--)
        len--;
    return number ? g_strndup(number, len - (len && number[len - 1] == '.')) : NULL;
}

static char *describe(const struct catalog_model *model, const struct catalog_measure *measure)
{
    if (!measure->column_count)
        return g_strdup("COUNT(*)");

    const struct catalog_column *column = &model->columns[measure->columns[0]];
    return g_strdup_printf("%s(%s.%s)", function_name(measure->function),
                           model->tables[column->table].alias, column->name);
}

static void compare_term(const struct totals *totals, const struct term *term, const char *kylin,
                         struct totals_finding *finding)
{
    const struct catalog_measure *measure = &totals->source->model->measures[term->measure];
    const char *theirs = rows_at(totals->rows, 0, term->cell);
    g_autofree char *source = term->tolerance ? g_strdup(theirs) : without_final_zeros(theirs);
    const char *sizes = term->tolerance ? rows_at(totals->rows, 0, term->cell + 1) : NULL;

    if (!kylin && is_count(measure))
        kylin = "0";
    if (g_strcmp0(kylin, source) == 0 ||
        (kylin && source && sizes &&
         fabs(g_ascii_strtod(kylin, NULL) - g_ascii_strtod(source, NULL)) <=
             term->tolerance * g_ascii_strtod(sizes, NULL)))
        return;

    struct totals_difference difference = {describe(totals->source->model, measure),
                                           g_strdup(kylin), g_steal_pointer(&source)};
    g_array_append_val(finding->differences, difference);
}

static void judge(const struct totals *totals, const struct catalog_index *index,
                  const GArray *terms, const struct sync_reply *reply,
                  struct totals_finding *finding)
{
    const struct catalog_model *model = totals->source->model;

    if (!reply->realizations->len) {
        error_set(&finding->detail, "Kylin answers without an index");
        return;
    }
    if (!sync_reply_reads(reply, model, index->id)) {
        struct plan_realization used =
            g_array_index(reply->realizations, struct plan_realization, 0);
        error_set(&finding->detail, "Kylin answers from index %lld%s in its place",
                  (long long)used.index,
                  strcmp(used.model_uuid, model->uuid) == 0 ? "" : " of another model");
        return;
    }
    for (unsigned i = 0; i < terms->len; i++)
        compare_term(totals, &g_array_index(terms, struct term, i),
                     reply->grid->height ? grid_row(reply->grid, 0)[i] : NULL, finding);
    finding->compared = terms->len;
    finding->outcome = finding->differences->len ? TOTALS_DIFFERENT : TOTALS_SAME;
    if (finding->differences->len)
        error_set(&finding->detail, "%u of its %u totals differ from the source's, such as %s",
                  finding->differences->len, terms->len,
                  g_array_index(finding->differences, struct totals_difference, 0).measure);
}

static const char *obstacle_to(const struct totals *totals, const struct catalog_index *index)
{
    const struct catalog_model *model = totals->source->model;
    bool all = !totals->chosen || !memchr(totals->chosen, false, model->segment_count);
    bool empty = true;

    if (index->detail)
        return "Kylin does not total a table index";
    if (!all && !model_sql_can_filter(model, index))
        return "it lacks the partition column";
    for (size_t i = 0; i < model->segment_count; i++) {
        bool chosen = all || totals->chosen[i];
        if (!index->built[i] && (chosen || !model->project->prunes_segments))
            return "it is not built in every segment that Kylin would read";
        empty &= !chosen || model->segments[i].source_rows == 0;
    }
    return empty ? "the build read no rows" : NULL;
}

static void clear_difference(void *data)
{
    struct totals_difference *difference = data;

    g_free(difference->measure);
    g_free(difference->kylin);
    g_free(difference->starrocks);
}

struct totals_finding totals_check(const struct totals *totals, const struct catalog_index *index,
                                   struct sync_client *sync_client, int64_t timeout)
{
    struct totals_finding finding = {
        .outcome = TOTALS_UNREACHED,
        .differences = g_array_new(false, false, sizeof(struct totals_difference))};
    g_autoptr(GArray) terms = terms_of(totals, index);
    const char *obstacle = obstacle_to(totals, index);
    struct sync_reply reply;

    g_array_set_clear_func(finding.differences, clear_difference);
    if (!obstacle && terms->len)
        finding.kylin_sql = write_kylin_sql(totals, index, terms);
    if (!finding.kylin_sql) {
        error_set(&finding.detail, "%s", obstacle ? obstacle : "it has no total to compare");
        return finding;
    }

    g_autofree struct kylin_column *columns = columns_for(totals, terms);
    struct kylin_request request = {.project = totals->source->model->project->name,
                                    .sql = finding.kylin_sql,
                                    .columns = columns,
                                    .column_count = terms->len + 1,
                                    .spelling.starrocks = true,
                                    .timeout = timeout};
    if (sync_client_query(sync_client, &request, &reply)) {
        judge(totals, index, terms, &reply, &finding);
    } else {
        finding.outcome = TOTALS_FAILED;
        error_set(&finding.detail, "%s: %s", reason_code(reply.verdict.reason),
                  reply.verdict.detail.text);
    }
    sync_reply_clear(&reply);
    return finding;
}

void totals_finding_clear(struct totals_finding *finding)
{
    g_clear_pointer(&finding->differences, g_array_unref);
    g_clear_pointer(&finding->kylin_sql, g_free);
}

/* A sum of doubles may come out a little otherwise each time. */
static bool is_steady(const char *a, const char *b)
{
    if (!a || !b || strcmp(a, b) == 0)
        return g_strcmp0(a, b) == 0;

    double x = g_ascii_strtod(a, NULL), y = g_ascii_strtod(b, NULL);
    return strpbrk(a, ".e") && fabs(x - y) <= DOUBLE_TOLERANCE * fabs(x);
}

bool totals_findings_agree(const struct totals_finding *a, const struct totals_finding *b)
{
    bool agree = a->outcome == b->outcome && a->differences->len == b->differences->len;

    for (unsigned i = 0; agree && i < a->differences->len; i++) {
        const struct totals_difference *x =
            &g_array_index(a->differences, struct totals_difference, i);
        const struct totals_difference *y =
            &g_array_index(b->differences, struct totals_difference, i);
        agree = is_steady(x->kylin, y->kylin) && is_steady(x->starrocks, y->starrocks);
    }
    return agree;
}

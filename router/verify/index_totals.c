#include "router/verify/index_totals.h"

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
    const struct catalog_measure *measure;
    size_t cell;      /* of the source's row; after a floating sum comes the sum of the sizes */
    double tolerance; /* 0 for an exact value */
};

/* NULL if the measure is no total. */
static const char *function_name(const struct catalog_measure *measure)
{
    static const char *const names[] = {[CATALOG_COUNT_ALL] = "COUNT",
                                        [CATALOG_COUNT] = "COUNT",
                                        [CATALOG_SUM] = "SUM",
                                        [CATALOG_MIN] = "MIN",
                                        [CATALOG_MAX] = "MAX"};

    return measure->function < COUNT_OF(names) ? names[measure->function] : NULL;
}

static bool is_count(const struct catalog_measure *measure)
{
    return measure->function == CATALOG_COUNT_ALL || measure->function == CATALOG_COUNT;
}

static bool is_exact(struct sql_type type)
{
    return type.id == SQL_TYPE_INTEGER || type.id == SQL_TYPE_DECIMAL;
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
    if (!function_name(measure) || measure->column_count != 1)
        return false;
    int column = measure->columns[0], table = model->columns[column].table;
    g_autofree char *written = model_sql_column(source, column);
    if (!written || is_known_to_overflow(source, column) ||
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

static void add_aggregate(struct model_sql *m, const char *before,
                          const struct catalog_measure *measure)
{
    buf_addf(&m->sql, "%s%s(", before, function_name(measure));
    if (measure->column_count)
        model_sql_add_column(m, "", measure->columns[0]);
    buf_adds(&m->sql, measure->column_count ? ")" : "*)");
}

static char *write_source_sql(const struct source_model *source, const bool *chosen, GArray *terms)
{
    const struct catalog_model *model = source->model;
    struct model_sql m = model_sql_start(source, false);
    size_t cells = 1;

    buf_adds(&m.sql, "COUNT(*)");
    for (size_t i = 0; terms && i < model->measure_count; i++) {
        const struct catalog_measure *measure = &model->measures[i];
        struct term term = {.measure = measure};
        if (!is_comparable(source, measure))
            continue;
        if (measure->column_count) {
            term.cell = cells++;
            add_aggregate(&m, ", ", measure);
        }
        if (!is_count(measure) && !is_exact(model->columns[measure->columns[0]].type)) {
            const struct catalog_column *column = &model->columns[measure->columns[0]];
            term.tolerance = column->expression || column->type.id == SQL_TYPE_FLOAT
                                 ? FLOAT_TOLERANCE
                                 : DOUBLE_TOLERANCE;
            model_sql_add_column(&m, ", SUM(ABS(", measure->columns[0]);
            buf_adds(&m.sql, "))");
            cells++;
        }
        g_array_append_val(terms, term);
    }
    model_sql_add_from(&m);
    model_sql_add_segments(&m, chosen);
    return model_sql_finish(&m);
}

const char *index_totals_obstacle(const struct source_model *source)
{
    if (source->problem)
        return source->problem;
    if (source->model->filter)
        return "it has a filter condition, so turnout never uses it";
    if (!source->model->segment_count)
        return "it has no built segment";

    g_autofree char *sql = write_source_sql(source, NULL, NULL);
    return sql ? NULL : "a join or its partition column has no equal form in StarRocks";
}

struct index_totals *index_totals_read(struct engine_client *client,
                                       const struct source_model *source, const bool *chosen,
                                       int64_t timeout, struct error *err)
{
    struct index_totals *totals = g_new(struct index_totals, 1);

    *totals =
        (struct index_totals){.findings = g_new0(struct totals_finding, source->model->index_count),
                              .source = source,
                              .chosen = g_memdup2(chosen, source->model->segment_count),
                              .terms = g_array_new(false, false, sizeof(struct term)),
                              .text = g_string_chunk_new(256)};
    totals->sql = write_source_sql(source, chosen, totals->terms);

    struct starrocks_request request = {.sql = totals->sql, .max_rows = 1, .timeout = timeout};
    totals->rows = totals->sql ? engine_client_ask_starrocks(client, &request, err) : NULL;
    if (totals->rows && rows_at(totals->rows, 0, 0)) {
        totals->source_rows = g_ascii_strtoll(rows_at(totals->rows, 0, 0), NULL, 10);
        return totals;
    }
    if (totals->rows || !totals->sql)
        error_set(err, "the rows of model %s cannot be selected from StarRocks",
                  source->model->name);
    index_totals_free(totals);
    return NULL;
}

void index_totals_free(struct index_totals *totals)
{
    if (!totals)
        return;
    for (size_t i = 0; i < totals->finding_count; i++) {
        g_free(totals->findings[i].differences);
        g_free(totals->findings[i].kylin_sql);
    }
    g_free(totals->findings);
    g_free(totals->sql);
    g_free(totals->chosen);
    g_array_unref(totals->terms);
    rows_free(totals->rows);
    g_string_chunk_free(totals->text);
    g_free(totals);
}

/* Kylin takes the smallest index that has what a query needs, so the query groups by every
 * dimension of this one. Counting the groups keeps the two steps from being merged into one. */
static char *write_kylin_sql(const struct index_totals *totals, const struct catalog_index *index,
                             const struct term *terms, size_t count)
{
    struct model_sql m = model_sql_start(totals->source, true);

    for (size_t i = 0; i < count; i++)
        buf_addf(&m.sql, "%s(M%zu), ",
                 is_count(terms[i].measure) ? "SUM" : function_name(terms[i].measure), i);
    buf_adds(&m.sql, "COUNT(*) FROM (SELECT ");
    for (size_t i = 0; i < count; i++) {
        add_aggregate(&m, i ? ", " : "", terms[i].measure);
        buf_addf(&m.sql, " AS M%zu", i);
    }
    model_sql_add_from(&m);
    model_sql_add_segments(&m, totals->chosen);
    model_sql_add_groups(&m, index);
    buf_adds(&m.sql, ") G");
    return model_sql_finish(&m);
}

static size_t decimals_of(const char *number)
{
    const char *point = number ? strchr(number, '.') : NULL;
    return point ? strlen(point + 1) : 0;
}

/* Those that the index has. The caller calls g_free(). */
static struct term *terms_of(const struct index_totals *totals, const struct catalog_index *index,
                             size_t *count)
{
    const struct catalog_model *model = totals->source->model;
    struct term *terms = g_new(struct term, index->measure_count);

    for (unsigned t = 0; t < totals->terms->len; t++) {
        struct term term = g_array_index(totals->terms, struct term, t);
        /* A computed column may be declared with fewer decimals than its definition gives. */
        if (!term.tolerance && !is_count(term.measure) &&
            decimals_of(rows_at(totals->rows, 0, term.cell)) >
                (size_t)model->columns[term.measure->columns[0]].type.scale)
            continue;
        for (size_t i = 0; i < index->measure_count; i++)
            if (&model->measures[index->measures[i]] == term.measure)
                terms[(*count)++] = term;
    }
    return terms;
}

/* term is NULL for the count of groups. */
static struct kylin_column column_for(const struct term *term)
{
    if (term && term->tolerance)
        return (struct kylin_column){.type = WIRE_TYPE_DOUBLE,
                                     .decimals = DECIMALS_NOT_FIXED,
                                     .plan.type.id = SQL_TYPE_DOUBLE};
    int scale = term && !is_count(term->measure) ? term->measure->type.scale : 0;
    return (struct kylin_column){.type = WIRE_TYPE_NEW_DECIMAL,
                                 .decimals = (uint8_t)scale,
                                 .length = DECIMAL_LENGTH,
                                 .plan.type.id = SQL_TYPE_DECIMAL};
}

static const char *without_final_zeros(GStringChunk *text, const char *number)
{
    size_t len = number ? strlen(number) : 0;

    for (size_t left = decimals_of(number); left && number[len - 1] == '0'; left--)
        len--;
    len -= len && number[len - 1] == '.';
    return number ? g_string_chunk_insert_len(text, number, (gssize)len) : NULL;
}

static const char *describe(const struct index_totals *totals,
                            const struct catalog_measure *measure)
{
    if (!measure->column_count)
        return "COUNT(*)";

    const struct catalog_model *model = totals->source->model;
    const struct catalog_column *column = &model->columns[measure->columns[0]];
    g_autofree char *text = g_strdup_printf("%s(%s.%s)", function_name(measure),
                                            model->tables[column->table].alias, column->name);
    return g_string_chunk_insert(totals->text, text);
}

static void compare_term(const struct index_totals *totals, const struct term *term,
                         const char *kylin, struct totals_finding *finding)
{
    const char *theirs = rows_at(totals->rows, 0, term->cell);
    const char *source = term->tolerance ? theirs : without_final_zeros(totals->text, theirs);
    const char *sizes = term->tolerance ? rows_at(totals->rows, 0, term->cell + 1) : NULL;

    if (!kylin && is_count(term->measure))
        kylin = "0";
    if (g_strcmp0(kylin, source) == 0 ||
        (kylin && source && sizes &&
         fabs(g_ascii_strtod(kylin, NULL) - g_ascii_strtod(source, NULL)) <=
             term->tolerance * g_ascii_strtod(sizes, NULL)))
        return;
    finding->differences[finding->difference_count++] = (struct totals_difference){
        describe(totals, term->measure), kylin ? g_string_chunk_insert(totals->text, kylin) : NULL,
        source};
}

static void judge(const struct index_totals *totals, const struct term *terms, size_t count,
                  const struct result_set *answer, struct totals_finding *finding)
{
    const struct catalog_model *model = totals->source->model;

    if (!answer->realizations->len) {
        error_set(&finding->detail, "Kylin answers without an index");
        return;
    }
    if (!result_set_reads(answer, model, finding->index)) {
        struct plan_realization used =
            g_array_index(answer->realizations, struct plan_realization, 0);
        error_set(&finding->detail, "Kylin answers from index %lld%s in its place",
                  (long long)used.index,
                  strcmp(used.model_uuid, model->uuid) == 0 ? "" : " of another model");
        return;
    }
    finding->compared = count;
    finding->differences = g_new0(struct totals_difference, count);
    for (size_t i = 0; i < count; i++)
        compare_term(totals, &terms[i], answer->height ? result_set_row(answer, 0)[i] : NULL,
                     finding);
    finding->outcome = finding->difference_count ? TOTALS_DIFFERENT : TOTALS_SAME;
    if (finding->difference_count)
        error_set(&finding->detail, "%zu of its %zu totals differ from the source's, such as %s",
                  finding->difference_count, count, finding->differences[0].measure);
}

static const char *obstacle_to(const struct index_totals *totals, const struct catalog_index *index)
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

const struct totals_finding *index_totals_compare(struct engine_client *client,
                                                  struct index_totals *totals,
                                                  const struct catalog_index *index,
                                                  int64_t timeout)
{
    struct totals_finding *finding = &totals->findings[totals->finding_count++];
    size_t count = 0;
    struct term *terms = terms_of(totals, index, &count);
    const char *obstacle = obstacle_to(totals, index);
    struct verdict verdict;

    *finding = (struct totals_finding){.index = index->id, .outcome = TOTALS_UNREACHED};
    if (!obstacle && count)
        finding->kylin_sql = write_kylin_sql(totals, index, terms, count);
    if (!finding->kylin_sql) {
        error_set(&finding->detail, "%s", obstacle ? obstacle : "it has no total to compare");
        g_free(terms);
        return finding;
    }

    struct kylin_column *columns = g_new(struct kylin_column, count + 1);
    for (size_t i = 0; i <= count; i++)
        columns[i] = column_for(i < count ? &terms[i] : NULL);
    struct kylin_request request = {.project = totals->source->model->project->name,
                                    .sql = finding->kylin_sql,
                                    .columns = columns,
                                    .column_count = count + 1,
                                    .spelling.starrocks = true,
                                    .timeout = timeout};
    struct result_set *answer = engine_client_ask_kylin(client, &request, &verdict);
    if (answer) {
        judge(totals, terms, count, answer, finding);
    } else {
        finding->outcome = TOTALS_FAILED;
        error_set(&finding->detail, "%s: %s", reason_code(verdict.reason), verdict.detail.text);
    }
    result_set_free(answer);
    g_free(columns);
    g_free(terms);
    return finding;
}

/* A sum of doubles may come out a little otherwise each time. */
static bool is_steady(const char *a, const char *b)
{
    if (!a || !b || strcmp(a, b) == 0)
        return g_strcmp0(a, b) == 0;

    double x = g_ascii_strtod(a, NULL), y = g_ascii_strtod(b, NULL);
    return strpbrk(a, ".e") && fabs(x - y) <= DOUBLE_TOLERANCE * fabs(x);
}

bool index_totals_agree(const struct index_totals *a, const struct index_totals *b)
{
    bool agree = a->source_rows == b->source_rows && a->finding_count == b->finding_count;

    for (size_t f = 0; agree && f < a->finding_count; f++) {
        const struct totals_finding *x = &a->findings[f], *y = &b->findings[f];
        if (x->outcome == TOTALS_FAILED || y->outcome == TOTALS_FAILED)
            continue;
        agree = x->outcome == y->outcome && x->difference_count == y->difference_count;
        for (size_t i = 0; agree && i < x->difference_count; i++)
            agree = is_steady(x->differences[i].kylin, y->differences[i].kylin) &&
                    is_steady(x->differences[i].starrocks, y->differences[i].starrocks);
    }
    return agree;
}

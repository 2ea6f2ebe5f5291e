/* Finds the columns whose values outgrow Kylin's types: a computed column that wraps round at 32
 * bits or fewer, a sum of decimals, which Kylin keeps in as few as 19 digits, and a sum of BIGINTs.
 * The last wraps round in StarRocks too, but its average does not. So only averages wait for that
 * measurement, which is made apart. A sum of INTs can only wrap round past 2^32 rows.
 *
 * Where the types alone rule that out, nothing is read. Otherwise the operands are measured, once
 * for each build of a segment. */
#include "backends/starrocks/freshness/check_internal.h"

#include "policy/planner/bind/magnitude.h"

#include <math.h>

enum {
    LEAST_SUM_DIGITS = 19,
    BIGINT_BYTES = 8,
};

/* Taken for a segment whose rows Kylin has not counted. */
static const double uncounted_rows = 1e12;

/* A column that the types alone do not keep from overflowing. */
struct candidate {
    int column;
    double sum_limit; /* infinite unless a measure sums it */
    double total;
};

struct overflow {
    struct check *check;
    bool bigints; /* which of the two measurements this is */
    GArray *candidates;
    bool *operands;
    struct magnitude *measured;
};

static double rows_of(const struct catalog_segment *segment)
{
    return segment->source_rows < 0 ? uncounted_rows : (double)segment->source_rows;
}

static double sum_limit(const struct catalog_model *model, int column, bool bigints)
{
    struct sql_type type = model->columns[column].type;
    bool integer = type.id == SQL_TYPE_INTEGER;
    bool wanted = integer ? bigints == (type.precision == BIGINT_BYTES)
                          : !bigints && type.id == SQL_TYPE_DECIMAL;
    double limit = INFINITY;

    type.precision = MAX(type.precision, integer ? BIGINT_BYTES : LEAST_SUM_DIGITS);
    for (size_t i = 0; wanted && i < model->measure_count; i++) {
        const struct catalog_measure *m = &model->measures[i];
        if (m->function == CATALOG_SUM && m->column_count == 1 && m->columns[0] == column)
            limit = fmin(limit, fmin(magnitude_limit(type), magnitude_limit(m->type)));
    }
    /* The measurements are doubles. */
    return limit * (1 - 1e-9);
}

static struct magnitude magnitude_in(const struct magnitude_input *input, const struct candidate *s)
{
    const struct syntax *definition = input->model->columns[s->column].parsed;

    return definition ? magnitude_of(input, definition) : magnitude_of_column(input, s->column);
}

static void find_candidates(struct overflow *o)
{
    const struct catalog_model *model = o->check->model;
    struct magnitude_input by_type = {.model = model};

    for (size_t i = 0; i < model->segment_count; i++)
        by_type.rows += rows_of(&model->segments[i]);
    for (size_t i = 0; i < model->column_count; i++) {
        const struct catalog_column *column = &model->columns[i];
        struct candidate next = {.column = (int)i,
                                 .sum_limit = sum_limit(model, (int)i, o->bigints)};
        if (o->bigints && isinf(next.sum_limit))
            continue;
        /* The planner uses no definition that cannot be parsed. */
        if (column->expression ? !column->parsed : isinf(next.sum_limit))
            continue;
        by_type.operands = NULL;
        struct magnitude m = magnitude_in(&by_type, &next);
        if ((m.wraps && !o->bigints) || m.total > next.sum_limit) {
            by_type.operands = o->operands;
            magnitude_in(&by_type, &next);
            g_array_append_val(o->candidates, next);
        }
    }
}

static double number_at(const struct rows *rows, size_t column)
{
    const char *text = rows_at(rows, 0, column);
    return text ? g_ascii_strtod(text, NULL) : 0;
}

/* Measures the operands in one table. False, with a fault at place, while there is no answer. */
static bool measure(struct overflow *o, int table, struct place place, uint64_t stamp)
{
    struct check *c = o->check;
    const struct rows *rows = NULL;
    size_t next = 0;

    place.scope = o->bigints ? FRESHNESS_WIDENS : FRESHNESS_ANY_QUERY;
    stamp = check_built_rows_stamp(c, stamp, table, place.range);

    for (size_t i = 0; i < c->model->column_count; i++) {
        const struct catalog_column *column = &c->model->columns[i];
        if (!o->operands[i] || column->table != table)
            continue;
        o->measured[i] = (struct magnitude){.most = INFINITY, .total = INFINITY};
        if (!table_info_find(c->tables[table].table_info, column->name))
            continue;
        if (!rows && check_sql_magnitudes(c, table, o->operands, place.range))
            rows = check_scan(c, BIT(table), (struct scan_request){.stamp = stamp}, place).rows;
        if (!rows)
            return false;
        o->measured[i].most = number_at(rows, next++);
        /* A join can put a row into the build many times. */
        double total = number_at(rows, next++);
        o->measured[i].total = table == 0 && !c->repeating ? total : INFINITY;
    }
    return true;
}

static void check_segment(struct overflow *o, const struct catalog_segment *segment)
{
    struct check *c = o->check;
    struct place place = {.range = check_range_of(c, segment)};
    struct magnitude_input input = {c->model, rows_of(segment), o->measured, NULL};
    char when[PARTITION_TEXT_SIZE];

    if (place.range.start >= place.range.end || !measure(o, 0, place, check_build_stamp(segment)))
        return;
    for (size_t i = 0; i < o->candidates->len; i++) {
        struct candidate *s = &g_array_index(o->candidates, struct candidate, i);
        struct magnitude m = magnitude_in(&input, s);
        s->total += m.total;
        if (m.wraps && !o->bigints)
            check_fault(c, (struct place){place.range, FRESHNESS_COMPUTES, s->column, false},
                        REASON_UNSUPPORTED_TYPE,
                        "computed column %s of model %s could have overflowed in the segment %s; "
                        "cast an operand to BIGINT in its definition",
                        c->model->columns[s->column].name, c->model->name,
                        partition_format_describe(place.range, when));
    }
}

static void check_candidates(struct overflow *o)
{
    struct check *c = o->check;
    const struct catalog_model *model = c->model;

    for (size_t t = 1; t < model->table_count; t++)
        if (!measure(o, (int)t, (struct place){.range = RANGE_ALL}, check_all_builds(c)))
            return;
    for (size_t i = 0; i < model->segment_count; i++)
        check_segment(o, &model->segments[i]);
    for (size_t i = 0; i < o->candidates->len; i++) {
        const struct candidate *s = &g_array_index(o->candidates, struct candidate, i);
        if (s->total > s->sum_limit)
            check_fault(c, (struct place){RANGE_ALL, FRESHNESS_SUMS, s->column, true},
                        REASON_UNSUPPORTED_TYPE,
                        "sums of %s could outgrow the %s in which model %s keeps them; make "
                        "the column a DECIMAL with more digits",
                        model->columns[s->column].name,
                        model->columns[s->column].type.id == SQL_TYPE_INTEGER ? "BIGINT"
                                                                              : "DECIMAL",
                        model->name);
    }
}

static void check_sums(struct check *c, bool bigints)
{
    struct overflow o = {
        .check = c,
        .bigints = bigints,
        .candidates = g_array_new(false, false, sizeof(struct candidate)),
        .operands = g_new0(bool, c->model->column_count),
        .measured = g_new0(struct magnitude, c->model->column_count),
    };

    find_candidates(&o);
    if (o.candidates->len)
        check_candidates(&o);
    g_free(o.measured);
    g_free(o.operands);
    g_array_unref(o.candidates);
}

void check_overflow(struct check *c)
{
    check_sums(c, false);
    check_sums(c, true);
}

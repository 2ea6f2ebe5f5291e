#include "policy/planner/match/segment_pruning.h"

#include "common/civil.h"
#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/text.h"

#include <glib.h>
#include <string.h>

struct pruned_column {
    const struct match *match;
    int column;
    bool by_keys;
};

static bool is_the_column(const struct pruned_column *c, const struct expr *e)
{
    int column = match_column(c->match, e);
    return column >= 0 &&
           (c->by_keys ? match_equivalent(c->match, column, c->column) : column == c->column);
}

/* The civil times that equal a constant. False if it is no value of the column's kind. */
static bool span_of(const struct pruned_column *c, const struct expr *constant, struct range *span)
{
    if (!sql_type_is_temporal(constant->type))
        constant = match_spelled_date(c->match->an, c->match->model, c->column, constant);
    if (!constant)
        return false;
    span->start = (int64_t)constant->number;
    span->end = span->start + (expr_is(constant, SQL_TYPE_DATE) ? US_PER_DAY : 1);
    return true;
}

static struct range_set of_comparison(const struct pruned_column *c, enum op op,
                                      const struct expr *constant)
{
    struct range_set values = range_set_of(INT64_MIN, INT64_MAX);
    struct range span;

    if (constant->op != OP_CONSTANT || op == OP_NE || !span_of(c, constant, &span))
        return values;
    return range_set_of(op == OP_GT                  ? span.end
                        : op == OP_LT || op == OP_LE ? INT64_MIN
                                                     : span.start,
                        op == OP_LT                  ? span.start
                        : op == OP_GT || op == OP_GE ? INT64_MAX
                                                     : span.end);
}

static bool tests_another_column(const struct pruned_column *c, const struct expr *e)
{
    return (op_is_comparison(e->op) || e->op == OP_IN) && !is_the_column(c, expr_arg(e, 0));
}

static struct range_set of_condition(const struct pruned_column *c, const struct expr *e)
{
    struct range_set set = e->op == OP_AND ? range_set_all() : (struct range_set){0};

    analysis_spend(c->match->an, 1);
    if (e->op == OP_AND || e->op == OP_OR) {
        for (size_t i = 0; i < e->args.count; i++) {
            if (e->op == OP_AND && tests_another_column(c, expr_arg(e, i)))
                continue;
            struct range_set term = of_condition(c, expr_arg(e, i));
            set = e->op == OP_AND ? range_set_intersect(&set, &term) : range_set_union(&set, &term);
        }
        return set;
    }
    if (e->op == OP_NOT && (expr_arg(e, 0)->op == OP_IS_NULL || expr_arg(e, 0)->op == OP_IN) &&
        is_the_column(c, expr_arg(expr_arg(e, 0), 0)))
        return range_set_of(INT64_MIN, INT64_MAX);
    if (!(op_is_comparison(e->op) || e->op == OP_IN || e->op == OP_IS_NULL) ||
        !is_the_column(c, expr_arg(e, 0)))
        return range_set_all();
    set.null = e->op == OP_IS_NULL;
    for (size_t i = 1; i < e->args.count; i++) {
        struct range_set term = of_comparison(c, e->op == OP_IN ? OP_EQ : e->op, expr_arg(e, i));
        set = range_set_union(&set, &term);
    }
    return set;
}

struct range_set pruning_range(const struct match *match, expr_list conditions, int column,
                               bool by_keys)
{
    struct expr all = {.op = OP_AND, .args = conditions};
    return column < 0 ? range_set_all()
                      : of_condition(&(struct pruned_column){match, column, by_keys}, &all);
}

/* The distinct values, as text, to which the filter confines a column. None if it does not. */
static name_list listed_values(const struct match *m, int column)
{
    name_list values = {0};

    for (size_t i = 0; i < m->filter.count && !values.count; i++) {
        const struct expr *e = m->filter.at[i];
        if ((e->op != OP_EQ && e->op != OP_IN) || match_column(m, expr_arg(e, 0)) != column)
            continue;
        for (size_t j = 1; j < e->args.count; j++) {
            const struct expr *value = expr_arg(e, j);
            if (value->op != OP_CONSTANT ||
                !(expr_is(value, SQL_TYPE_STRING) || expr_is(value, SQL_TYPE_INTEGER) ||
                  expr_is(value, SQL_TYPE_DATE)))
                return (name_list){0};
            analysis_spend(m->an, j);
            if (expr_find(e->args, value) == (int)j)
                LIST_ADD(m->an, values, text_operand(m->an, value)->text);
        }
    }
    return values;
}

const bool *pruning_parts(const struct match *m)
{
    const struct catalog_model *model = m->model;
    bool *reached = memset(NEW_ARRAY(m->an, bool, model->part_count), true, model->part_count);
    size_t combinations = 1, found = 0;

    for (size_t c = 0; c < model->part_column_count; c++) {
        name_list values = listed_values(m, model->part_columns[c]);
        combinations *= values.count;
        if (!combinations || combinations > model->part_count)
            return NULL;
        analysis_spend(m->an, values.count * model->part_count);
        for (size_t p = 0; p < model->part_count; p++) {
            bool listed = false;
            for (size_t v = 0; v < values.count; v++)
                listed |= strcmp(values.at[v], model->parts[p].values[c]) == 0;
            reached[p] &= listed;
        }
    }
    for (size_t p = 0; p < model->part_count; p++)
        found += reached[p];
    return model->part_column_count && found == combinations ? reached : NULL;
}

const struct bounds *pruning_bounds(const struct match *m, size_t t)
{
    const struct catalog_model *model = m->model;
    const struct source_table *table = m->relations[t]->table;
    struct bounds *all = NULL;

    for (size_t i = 0; i < table->column_count; i++) {
        if (!sql_type_is_temporal(table->columns[i].type))
            continue;
        all = all ? all : NEW_ARRAY(m->an, struct bounds, table->column_count);
        all[i] = bounds_of_type(table->columns[i].type);
        int column = catalog_find_column(model, (int)t, table->columns[i].name);
        struct range_set set = pruning_range(m, m->filter, column, true);
        if (column >= 0 && model->segment_count && model->partition_column >= 0 &&
            match_equivalent(m, column, model->partition_column)) {
            struct range_set built =
                range_set_of(model->segments[0].range.start,
                             model->segments[model->segment_count - 1].range.end);
            set = range_set_intersect(&set, &built);
        }
        if (column >= 0 && set.count)
            all[i] = (struct bounds){MAX(all[i].low, set.ranges[0].start),
                                     MIN(all[i].high, (int128)set.ranges[set.count - 1].end - 1)};
    }
    return all;
}

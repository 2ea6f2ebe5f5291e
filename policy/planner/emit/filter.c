/* The conditions of WHERE and ON.
 *
 * Kylin skips segments by every condition that looks like a test of a column, and looks carelessly.
 * It drops casts, sorts text by UTF-16, misreads the fractions of a segment's first and last times,
 * and takes a condition on a group or an aggregate for one on the rows beneath. So it is shown only
 * the conditions that it reads rightly. Any other is hidden in a form that it evaluates, but that
 * neither Calcite nor Spark sees through. */
#include "policy/planner/emit/emitter.h"

#include "policy/planner/match/match.h"

#include <string.h>

/* The first bytes of the characters from U+E000 on, where the order of UTF-16 is another. */
static const char late_characters[] = "\xee\xef\xf0\xf1\xf2\xf3\xf4";

static bool is_stored(const struct expr *e)
{
    return e->op == OP_COMPUTED || (e->op == OP_COLUMN && e->relation->table);
}

static bool is_partition_column(const struct expr *e)
{
    return is_stored(e) && emit_model_column(e) == e->relation->model->partition_column;
}

static bool reads_only(const struct expr *e, const struct expr *column)
{
    for (size_t i = 0; i < e->args.count; i++)
        if (!reads_only(expr_arg(e, i), column))
            return false;
    return !e->relation || expr_equal(e, column);
}

static bool is_plain_value(struct analysis *an, const struct expr *column, const struct expr *value)
{
    if (value->op != OP_CONSTANT ||
        (expr_is(column, SQL_TYPE_INTEGER) && !expr_is(value, SQL_TYPE_INTEGER)))
        return false;
    if (!expr_is(value, SQL_TYPE_STRING))
        return true;
    /* Kylin reads the text as a date, however it is spelled. */
    if (is_partition_column(column) ||
        match_date_format(an, column->relation->model, emit_model_column(column)))
        return match_spelled_date(an, column->relation->model, emit_model_column(column), value);
    return !strpbrk(value->text, late_characters);
}

/* whole is the condition that test is a part of. */
static bool is_plain_test(struct analysis *an, const struct expr *test, const struct expr *whole)
{
    test = test->op == OP_NOT ? expr_arg(test, 0) : test;
    const struct expr *column = test->args.count ? expr_arg(test, 0) : NULL;

    if (!column || !is_stored(column))
        return false;
    if (test->op == OP_IS_NULL)
        return true;
    if (!op_is_comparison(test->op) && test->op != OP_IN && test->op != OP_LIKE)
        return false;
    analysis_spend(an, whole->size);
    /* Alone, the partition column is judged by the segment's bounds and not by its values. */
    if (emit_is_padded(column) || (expr_is(column, SQL_TYPE_DATETIME) &&
                                   !(is_partition_column(column) && reads_only(whole, column))))
        return false;
    for (size_t i = 1; i < test->args.count; i++)
        if (!is_plain_value(an, column, expr_arg(test, i)))
            return false;
    return true;
}

static void emit_hidden(struct emitter *out, const struct expr *condition)
{
    emit(out, "((CASE WHEN %e THEN 'y' ELSE 'n' END || '') = 'y')", condition);
}

static bool has_plain_test(struct analysis *an, const struct expr *e, const struct expr *whole)
{
    if (e->op != OP_AND && e->op != OP_OR)
        return is_plain_test(an, e, whole);
    for (size_t i = 0; i < e->args.count; i++)
        if (has_plain_test(an, expr_arg(e, i), whole))
            return true;
    return false;
}

/* Under AND and OR alone, a NULL may as well be false. */
static void emit_part(struct emitter *out, const struct expr *e, const struct expr *whole)
{
    if (!has_plain_test(out->an, e, whole)) {
        emit_hidden(out, e);
    } else if (e->op == OP_AND || e->op == OP_OR) {
        for (size_t i = 0; i < e->args.count; i++) {
            emit(out, !i ? "(" : e->op == OP_AND ? " AND " : " OR ");
            emit_part(out, expr_arg(e, i), whole);
        }
        emit(out, ")");
    } else {
        emit_expression(out, e);
    }
}

/* Whether a test of e would skip only segments that have no part in the rows that pass it. `cut`
 * says that a cast, a LIMIT or a window lies in between. */
static bool is_plain_key(const struct expr *e, bool cut)
{
    if (e->op == OP_CAST)
        return is_plain_key(expr_arg(e, 0), true);
    if (is_stored(e))
        return !cut && !emit_is_padded(e) && !expr_is(e, SQL_TYPE_DATETIME);
    if (e->op != OP_COLUMN)
        return !op_is_aggregate(e->op) && e->op != OP_WINDOW;

    const struct block *block = e->relation->block;
    return !block->branches.count &&
           is_plain_key(block->outputs.at[e->column], cut || block_reads_other_rows(block));
}

/* Calcite makes a filter of a join's key if it finds the other side's to be a constant. */
static bool is_plain_join(const struct expr *e)
{
    return e->op == OP_EQ && expr_arg(e, 0)->op == OP_COLUMN && expr_arg(e, 1)->op == OP_COLUMN &&
           expr_arg(e, 0)->relation != expr_arg(e, 1)->relation && !is_stored(expr_arg(e, 0)) &&
           is_plain_key(expr_arg(e, 0), false) && is_plain_key(expr_arg(e, 1), false);
}

void emit_filter(struct emitter *out, expr_list conditions)
{
    for (size_t i = 0; i < conditions.count; i++) {
        emit(out, i ? " AND " : "");
        if (is_plain_join(conditions.at[i]))
            emit_expression(out, conditions.at[i]);
        else
            emit_part(out, conditions.at[i], conditions.at[i]);
    }
}

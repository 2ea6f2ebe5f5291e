#include "policy/planner/bind/aggregate.h"

#include "policy/planner/bind/block.h"
#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/choice.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/predicate.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct expr *call(struct analysis *an, enum op op, struct sql_type type,
                               expr_list args)
{
    for (size_t i = 0; i < args.count; i++)
        if (args.at[i]->has_aggregate || args.at[i]->has_window)
            analysis_fail(an, FAULT_SYNTAX, "aggregates are nested");
    return expr_call(an, op, type, args);
}

static const struct expr *any_rows(struct analysis *an)
{
    return predicate_compare(an, OP_GT, aggregate_count_rows(an), expr_integer(an, 0));
}

const struct expr *aggregate_count_rows(struct analysis *an)
{
    return call(an, OP_COUNT, TYPE_BIGINT, (expr_list){0});
}

const struct expr *aggregate_count(struct analysis *an, const struct expr *e)
{
    e = logic_plain(an, e);
    if (e->op == OP_CAST && expr_is(e, SQL_TYPE_DOUBLE))
        e = expr_arg(e, 0);
    if (e->op == OP_NULL)
        return expr_integer(an, 0);
    if (!expr_nullable(e))
        return aggregate_count_rows(an);
    return call(an, OP_COUNT, TYPE_BIGINT, expr_pair(an, e, NULL));
}

struct sql_type aggregate_sum_type(struct sql_type of)
{
    if (of.id == SQL_TYPE_DECIMAL)
        return TYPE_DECIMAL(DECIMAL_MAX_DIGITS, of.scale);
    return of.id == SQL_TYPE_INTEGER ? TYPE_BIGINT : TYPE_DOUBLE;
}

bool aggregate_cast_widens(const struct expr *cast)
{
    struct sql_type from = expr_arg(cast, 0)->type, to = cast->type;

    if (to.id != SQL_TYPE_DECIMAL)
        return to.id == SQL_TYPE_DOUBLE && from.id != SQL_TYPE_DECIMAL;
    int whole = from.id == SQL_TYPE_DECIMAL ? from.precision - from.scale
                : from.precision > 4        ? 19
                                            : 10;
    return to.scale >= from.scale && to.precision - to.scale >= whole;
}

bool aggregate_sum_may_wrap(const struct expr *e)
{
    return expr_is(e, SQL_TYPE_INTEGER) && e->type.precision >= TYPE_BIGINT.precision;
}

bool aggregate_sum_rounds(const struct expr *e)
{
    if (!number_is_floating(e->type) || e->op == OP_NULL)
        return false;
    if (e->op == OP_CONSTANT)
        return e->real != floor(e->real);
    return e->op != OP_CAST || !expr_is(expr_arg(e, 0), SQL_TYPE_INTEGER);
}

static const struct expr *summand(struct analysis *an, const struct expr *e)
{
    e = number_operand(an, e);
    if (e->wide && bounds_size(an, e) > AGGREGATE_SHORT_SUMMAND)
        analysis_fail(an, FAULT_TYPE,
                      "a sum of ABS could wrap round in Kylin, and not in StarRocks");
    return e;
}

const struct expr *aggregate_averaged(struct analysis *an, const struct expr *e)
{
    return aggregate_sum_may_wrap(e) ? number_cast(an, e, TYPE_DOUBLE) : e;
}

const struct expr *aggregate_sum(struct analysis *an, const struct expr *e)
{
    e = summand(an, e);
    struct sql_type type = aggregate_sum_type(e->type);

    /* StarRocks sums with at most 18 decimals. */
    if (type.scale > 18)
        analysis_fail(an, FAULT_TYPE, "the engines sum more than 18 decimals differently");
    if (e->op == OP_NULL)
        return expr_null(an, type);
    if (e->op == OP_CONSTANT && aggregate_sum_rounds(e))
        analysis_fail(an, FAULT_TYPE, "a product would round otherwise than the sum of a DOUBLE");
    if (e->op == OP_CONSTANT) {
        const struct expr *rows = choice_if(an, any_rows(an), aggregate_count_rows(an), NULL);
        return expr_is_integer(e, 1) ? rows : number_binary(an, OP_MULTIPLY, rows, e);
    }
    if (e->op == OP_CAST && aggregate_cast_widens(e) && !aggregate_sum_may_wrap(expr_arg(e, 0)))
        return number_cast(an, aggregate_sum(an, expr_arg(e, 0)), type);
    return call(an, OP_SUM, type, expr_pair(an, e, NULL));
}

const struct expr *aggregate_extreme(struct analysis *an, enum op min_or_max, const struct expr *e)
{
    const struct expr *value = logic_plain(an, e);

    if (value->op == OP_NULL || value->op == OP_CONSTANT)
        return choice_if(an, any_rows(an), value, NULL);
    if (value->op == OP_CAST && expr_is(value, SQL_TYPE_DOUBLE))
        return number_cast(an, aggregate_extreme(an, min_or_max, expr_arg(value, 0)), value->type);
    const struct expr *result = call(an, min_or_max, value->type, expr_pair(an, value, NULL));
    return expr_is_widened(e) ? date_widen(an, result) : result;
}

const struct expr *aggregate_distinct(struct analysis *an, enum op op, expr_list args)
{
    expr_list values = {0};

    for (size_t i = 0; i < args.count; i++) {
        if (!args.at[i]->has_column)
            analysis_fail(an, FAULT_FUNCTION, "a distinct count of a constant needs no index");
        LIST_ADD(an, values, logic_plain(an, args.at[i]));
    }
    return call(an, op, TYPE_BIGINT, values);
}

const struct expr *aggregate_percentile(struct analysis *an, const struct expr *e,
                                        const struct expr *fraction)
{
    if (fraction->op != OP_CONSTANT || !expr_is(fraction, SQL_TYPE_DECIMAL))
        analysis_fail(an, FAULT_FUNCTION, "a percentile must be a constant such as 0.5");
    return call(an, OP_PERCENTILE, TYPE_DOUBLE, expr_pair(an, number_operand(an, e), fraction));
}

const char *aggregate_name(enum op op)
{
    return op == OP_SUM          ? "SUM"
           : op == OP_MIN        ? "MIN"
           : op == OP_MAX        ? "MAX"
           : op == OP_PERCENTILE ? "PERCENTILE_APPROX"
                                 : "COUNT";
}

static const char *frame_bound(struct analysis *an, int64_t rows)
{
    const char *side = rows < 0 ? "PRECEDING" : "FOLLOWING";

    if (rows == INT64_MIN || rows == INT64_MAX)
        return analysis_printf(an, "UNBOUNDED %s", side);
    return rows ? analysis_printf(an, "%lld %s", llabs(rows), side) : "CURRENT ROW";
}

const char *aggregate_frame_sql(struct analysis *an, struct frame frame)
{
    return analysis_printf(an, " %s BETWEEN %s AND %s", frame.rows ? "ROWS" : "RANGE",
                           frame_bound(an, frame.start), frame_bound(an, frame.end));
}

enum window_result {
    RESULT_COUNT,
    RESULT_SUM,
    RESULT_VALUE,
};

static const struct window_function {
    const char *name;
    size_t least, most; /* arguments */
    enum window_result result;
    bool framed; /* reads a frame; the others need an order */
} window_functions[] = {
    {"ROW_NUMBER", 0, 0, RESULT_COUNT, false}, {"RANK", 0, 0, RESULT_COUNT, false},
    {"DENSE_RANK", 0, 0, RESULT_COUNT, false}, {"NTILE", 1, 1, RESULT_COUNT, false},
    {"LAG", 1, 2, RESULT_VALUE, false},        {"LEAD", 1, 2, RESULT_VALUE, false},
    {"COUNT", 0, 1, RESULT_COUNT, true},       {"SUM", 1, 1, RESULT_SUM, true},
    {"MIN", 1, 1, RESULT_VALUE, true},         {"MAX", 1, 1, RESULT_VALUE, true},
    {"FIRST_VALUE", 1, 1, RESULT_VALUE, true}, {"LAST_VALUE", 1, 1, RESULT_VALUE, true},
};

static _Noreturn void refuse_window(struct analysis *an, const char *what)
{
    analysis_fail(an, FAULT_FUNCTION, "%s has no equal Kylin form", what);
}

static bool is_small_or_unbounded(int64_t rows, int64_t most)
{
    return rows == INT64_MIN || rows == INT64_MAX || (rows >= -most && rows <= most);
}

static const struct window *make_window(struct analysis *an, const struct window_function *f,
                                        const struct syntax_window *written)
{
    struct window *window = NEW(an, struct window);
    struct frame frame = written->frame;
    int64_t most = frame.rows ? INT32_MAX : 0;

    /* Kylin ignores a frame that has no order. */
    if (!written->order.count && (!f->framed || frame.rows || frame.start != INT64_MIN))
        refuse_window(an, "this window without ORDER BY");
    if (!is_small_or_unbounded(frame.start, most) || !is_small_or_unbounded(frame.end, most))
        refuse_window(an, "a window frame with such offsets");
    /* Calcite takes a RANGE frame with several keys only as the unwritten default. */
    bool is_default = !frame.rows && frame.start == INT64_MIN && frame.end == 0;
    if (frame.start == INT64_MIN && frame.end == INT64_MAX)
        frame.rows = true;
    if (!is_default && !frame.rows && written->order.count > 1)
        refuse_window(an, "a RANGE frame with several sort keys");
    *window = (struct window){written, f->framed && written->order.count && !is_default, frame};
    return window;
}

const struct expr *aggregate_window(struct analysis *an, const char *name, expr_list args,
                                    expr_list keys, const struct syntax_window *window)
{
    const struct window_function *f = window_functions;

    if (strcmp(name, "avg") == 0 && args.count == 1) {
        expr_list terms = expr_pair(an, aggregate_averaged(an, args.at[0]), NULL);
        return number_binary(an, OP_DIVIDE, aggregate_window(an, "sum", terms, keys, window),
                             aggregate_window(an, "count", args, keys, window));
    }
    while (f < window_functions + COUNT_OF(window_functions) && strcasecmp(f->name, name) != 0)
        f++;
    if (f == window_functions + COUNT_OF(window_functions) || args.count < f->least ||
        args.count > f->most)
        refuse_window(an,
                      analysis_printf(an, "the window function %.64s with these arguments", name));

    struct expr node = {.op = OP_WINDOW, .type = TYPE_BIGINT, .text = f->name};
    node.window = make_window(an, f, window);
    for (size_t i = 0; i < args.count + keys.count; i++) {
        const struct expr *arg =
            logic_plain(an, i < args.count ? args.at[i] : keys.at[i - args.count]);
        bool offset = i < args.count && i == (size_t)(f->result == RESULT_VALUE) && !f->framed;
        if (offset ? arg->op != OP_CONSTANT || !expr_is(arg, SQL_TYPE_INTEGER) || arg->number < 1 ||
                         arg->number > INT32_MAX
                   : arg->has_window || !(arg->has_column || arg->has_aggregate))
            refuse_window(an, "a window over a constant, or with an offset that is none");
        /* Kylin cuts a timestamp to whole seconds to find its peers. */
        if (i >= args.count + window->partition.count && expr_is(arg, SQL_TYPE_DATETIME) &&
            arg->op != OP_TRUNCATE && !window->frame.rows)
            refuse_window(an, "a window ordered by a DATETIME");
        LIST_ADD(an, node.args, arg);
    }
    assert(node.args.count || (f->result != RESULT_SUM && f->result != RESULT_VALUE));
    if (f->result == RESULT_SUM)
        node.type = aggregate_sum_type(summand(an, node.args.at[0])->type);
    if (f->result == RESULT_VALUE)
        node.type = node.args.at[0]->type;
    const struct expr *result = expr_make(an, node);
    return f->result == RESULT_VALUE && expr_is_widened(args.at[0]) ? date_widen(an, result)
                                                                    : result;
}

/* Expressions. Calcite types each one and Spark computes it, by different rules, so every form here
 * is one on which the two agree with each other and with StarRocks. */
#include "policy/planner/emit/emitter.h"

#include "common/civil.h"
#include "policy/planner/bind/aggregate.h"
#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/date_format.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/match/match.h"

#include <glib.h>
#include <string.h>

static const char *const symbols[] = {
    [OP_AND] = " AND ",
    [OP_OR] = " OR ",
    [OP_EQ] = " = ",
    [OP_NE] = " <> ",
    [OP_LT] = " < ",
    [OP_LE] = " <= ",
    [OP_GT] = " > ",
    [OP_GE] = " >= ",
    [OP_ADD] = " + ",
    [OP_SUBTRACT] = " - ",
    [OP_MULTIPLY] = " * ",
    [OP_CONCAT] = " || ",
    [OP_SAME] = " IS NOT DISTINCT FROM ",
    [OP_COALESCE] = "COALESCE",
    [OP_SUBSTRING] = "SUBSTRING",
    [OP_REPLACE] = "REPLACE",
};

static const char *type_name(struct analysis *an, struct sql_type type)
{
    if (type.id == SQL_TYPE_DECIMAL)
        return analysis_printf(an, "DECIMAL(%d, %d)", type.precision, type.scale);
    return type.id == SQL_TYPE_INTEGER    ? "BIGINT"
           : type.id == SQL_TYPE_DATETIME ? "TIMESTAMP"
           : type.id == SQL_TYPE_NULL     ? "INTEGER"
                                          : sql_type_name(type.id);
}

/* Kylin's literals can lose a fraction of a second, and pass through a Julian calendar. */
static void emit_time(struct emitter *out, const struct expr *e)
{
    char text[CIVIL_TEXT_SIZE];
    bool date = expr_is(e, SQL_TYPE_DATE);

    if (e->number % US_PER_SECOND)
        analysis_fail(out->an, FAULT_TYPE, "Kylin would drop a literal's fraction of a second");
    if (civil_split((int64_t)e->number).year < 1583)
        analysis_fail(out->an, FAULT_TYPE, "Kylin would shift a date before 1583");
    civil_format((int64_t)e->number, !date, text);
    if (!date && out->kylin_zone_name && !out->kylin_zone)
        out->kylin_zone = zone_open(out->kylin_zone_name);
    if (!date && out->kylin_zone && zone_skips(out->kylin_zone, (int64_t)e->number))
        analysis_fail(out->an, FAULT_TYPE,
                      "the clocks skip %s in Kylin's zone, so it would read a later time", text);
    emit(out, "%s %q", date ? "DATE" : "TIMESTAMP", text);
}

static void emit_constant(struct emitter *out, const struct expr *e)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    if (expr_is(e, SQL_TYPE_STRING)) {
        emit(out, "%q", e->text);
    } else if (sql_type_is_temporal(e->type)) {
        emit_time(out, e);
    } else if (expr_is(e, SQL_TYPE_BOOLEAN)) {
        emit(out, e->number ? "TRUE" : "FALSE");
    } else if (expr_is(e, SQL_TYPE_DOUBLE)) {
        g_ascii_formatd(text, sizeof text, "%.15g", e->real);
        if (g_ascii_strtod(text, NULL) != e->real)
            g_ascii_formatd(text, sizeof text, "%.17g", e->real);
        emit(out, "%s%s", text, strchr(text, 'e') ? "" : "e0");
    } else if (e->type.precision > 18 && expr_is(e, SQL_TYPE_DECIMAL)) {
        analysis_fail(out->an, FAULT_TYPE, "Kylin cannot take a literal of more than 18 digits");
    } else if (expr_is(e, SQL_TYPE_DECIMAL) && !e->type.scale) {
        emit(out, "CAST(%s AS %s)", number_text(out->an, e), type_name(out->an, e->type));
    } else {
        emit(out, "%s", number_text(out->an, e));
    }
}

void emit_typed(struct emitter *out, const struct expr *e)
{
    bool literal = e->op == OP_CONSTANT && expr_is(e, SQL_TYPE_STRING);
    emit(out, literal ? "CAST(%e AS VARCHAR)" : "%e", e);
}

int emit_model_column(const struct expr *e)
{
    const struct relation *r = e->relation;

    if (e->op == OP_COMPUTED)
        return catalog_find_column(r->model, r->model_table, e->text);
    return catalog_find_keyed(r->model, r->model_table, r->table->columns[e->column].name,
                              r->table->name_keys[e->column]);
}

bool emit_is_padded(const struct expr *e)
{
    return e->relation && e->relation->table &&
           e->relation->model->columns[emit_model_column(e)].padded;
}

/* Whether e is a DATE that Kylin holds as text or as an integer. */
static bool is_spelled_date(const struct expr *e)
{
    return e->op == OP_COLUMN && e->relation->table && expr_is(e, SQL_TYPE_DATE) &&
           e->relation->model->columns[emit_model_column(e)].type.id != SQL_TYPE_DATE;
}

bool emit_is_name(const struct expr *e)
{
    return e->relation && !emit_is_padded(e) && !is_spelled_date(e);
}

void emit_stored(struct emitter *out, const struct expr *e)
{
    int number = emit_relation_number(out, e->relation);

    if (e->op == OP_COMPUTED)
        emit(out, "T%d.%n", number, e->text);
    else if (e->relation->table)
        emit(out, "T%d.%n", number, e->relation->model->columns[emit_model_column(e)].name);
    else
        emit(out, "T%d.C%d", number, (int)e->column);
}

static void emit_unpadded(struct emitter *out, const struct expr *e)
{
    emit(out, emit_is_padded(e) ? "CAST(" : "");
    emit_stored(out, e);
    emit(out, emit_is_padded(e) ? " AS VARCHAR)" : "");
}

/* A spelled date column, or with `around` MIN or MAX of it, as a DATE. */
static void emit_parsed(struct emitter *out, const char *around, const struct expr *column)
{
    emit(out, "TO_DATE(CAST(%s(", around);
    emit_stored(out, column);
    emit(out, ") AS VARCHAR), %q)", column->relation->model->partition_format);
}

static bool is_bound_within_second(const struct expr *e)
{
    const struct expr *bound = expr_arg(e, 1);

    return e->op >= OP_LT && e->op <= OP_LE && bound->op == OP_CONSTANT &&
           expr_is(bound, SQL_TYPE_DATETIME) && bound->number % US_PER_SECOND;
}

/* Calcite rounds such a literal when it merges ranges, so texts are compared. Spark's has no
 * trailing zeros. Kylin passes over segments by the whole second beside it, and must not see the
 * bare cast, which it would drop. */
static void emit_bound_within_second(struct emitter *out, const struct expr *e)
{
    const struct expr *left = expr_arg(e, 0), *bound = expr_arg(e, 1);
    bool upper = e->op == OP_LT || e->op == OP_LE;
    int128 second =
        bound->number - civil_split((int64_t)bound->number).micro + (upper ? US_PER_SECOND : 0);
    char text[CIVIL_TEXT_SIZE];

    civil_format((int64_t)bound->number, true, text);
    for (size_t len = strlen(text); text[--len] == '0';)
        text[len] = '\0';
    emit(out, "(");
    if (second <= CIVIL_MAX)
        emit(out, "(%e%s%e) AND ", left, symbols[upper ? OP_LT : OP_GE],
             expr_exact(out->an, bound->type, second));
    emit(out, "((CAST(%e AS VARCHAR) || '')%s%q))", left, symbols[e->op], text);
}

/* A comparison or IN list. A spelled date is compared as it is stored, so that Kylin can still
 * pass over segments. */
static void emit_comparison(struct emitter *out, const struct expr *e)
{
    const struct expr *left = expr_arg(e, 0);
    const char *format =
        is_spelled_date(left) && expr_arg(e, 1)->op == OP_CONSTANT
            ? match_date_format(out->an, left->relation->model, emit_model_column(left))
            : NULL;

    /* Kylin does not know that no date lies between two days, and would read the segment there. */
    if (e->op == OP_GT && expr_is(left, SQL_TYPE_DATE) && expr_arg(e, 1)->op == OP_CONSTANT &&
        expr_arg(e, 1)->number < CIVIL_MAX - US_PER_DAY)
        e = expr_op(out->an, OP_GE, e->type, left,
                    expr_exact(out->an, TYPE_DATE, expr_arg(e, 1)->number + US_PER_DAY));
    if (expr_is(left, SQL_TYPE_DATETIME) &&
        (expr_is_widened(left) || expr_is_widened(expr_arg(e, 1))))
        analysis_fail(out->an, FAULT_TYPE,
                      "Kylin compares a DATE with a DATETIME by the day alone");
    if (is_bound_within_second(e)) {
        emit_bound_within_second(out, e);
        return;
    }
    emit(out, "(");
    (format ? emit_unpadded : emit_expression)(out, left);
    for (size_t i = 1; i < e->args.count; i++) {
        const struct expr *right = expr_arg(e, i);
        if (format) {
            right = date_format(out->an, right, format);
            if (left->relation->model->columns[emit_model_column(left)].type.id == SQL_TYPE_INTEGER)
                right = number_parse(out->an, right->text);
        }
        /* Calcite ignores trailing spaces when it reasons about literals. */
        if (!right ||
            (right->op == OP_CONSTANT && right->text && g_str_has_suffix(right->text, " ")))
            analysis_fail(out->an, FAULT_TYPE, "Kylin could misread a string that ends in a space");
        emit(out, e->op != OP_IN ? symbols[e->op] : i == 1 ? " IN (" : ", ");
        /* Calcite would cast a listed integer to the decimal's own type, and so perhaps to NULL. */
        if (e->op == OP_IN && expr_is(left, SQL_TYPE_DECIMAL) && expr_is(right, SQL_TYPE_INTEGER))
            emit(out, "CAST(%e AS DECIMAL(19, 0))", right);
        else
            emit_expression(out, right);
    }
    emit(out, e->op == OP_IN ? "))" : ")");
}

static void emit_case(struct emitter *out, const struct expr *e)
{
    size_t last = e->args.count - 1;

    emit(out, "CASE");
    for (size_t i = 0; i < last; i += 2) {
        emit(out, " WHEN %e THEN ", expr_arg(e, i));
        emit_typed(out, expr_arg(e, i + 1));
    }
    emit(out, " ELSE ");
    emit_typed(out, expr_arg(e, last));
    emit(out, " END");
}

static void emit_call(struct emitter *out, const struct expr *e)
{
    emit(out, "%s(", symbols[e->op]);
    for (size_t i = 0; i < e->args.count; i++) {
        emit(out, i ? ", " : "");
        emit_typed(out, expr_arg(e, i));
    }
    emit(out, ")");
}

static void emit_cast(struct emitter *out, const struct expr *e)
{
    if (expr_is_widened(e))
        analysis_fail(
            out->an, FAULT_TYPE,
            "a DATE is mixed with DATETIMEs; Kylin would convert it in its own time zone");
    emit(out, "CAST(%e AS %s)", expr_arg(e, 0), type_name(out->an, e->type));
}

/* Spark adds and multiplies in its operands' own width, where StarRocks widens them. */
static void emit_arithmetic(struct emitter *out, const struct expr *e)
{
    const struct expr *a = expr_arg(e, 0), *b = expr_arg(e, 1);
    bool narrow_will_do = !expr_is(e, SQL_TYPE_INTEGER) ||
                          ((a->op == OP_CONSTANT || b->op == OP_CONSTANT) &&
                           bounds_within(bounds_of(out->an, e), INT32_MIN, INT32_MAX));

    emit(out,
         narrow_will_do         ? "(%e%s%e)"
         : a->op == OP_CONSTANT ? "(%e%sCAST(%e AS BIGINT))"
                                : "(CAST(%e AS BIGINT)%s%e)",
         a, symbols[e->op], b);
}

/* Spark gives a quotient decimals by its operands' digits, in one of two ways that a setting picks.
 * Both give exactly six for a divisor of n digits if the dividend has 38, with 6 - n / 2 of them
 * decimals. StarRocks rounds to six more than the dividend has, so the point is moved before and
 * after. */
static void emit_decimal_quotient(struct emitter *out, const struct expr *e)
{
    const struct expr *a = expr_arg(e, 0), *b = expr_arg(e, 1);
    int shift = a->type.scale;

    /* A literal has the digits that it is written with, whatever it is cast to. */
    const struct expr *whole = b->op == OP_CONSTANT ? expr_integer(out->an, b->number) : NULL;
    int digits =
        whole ? (int)strlen(number_text(out->an, number_abs(out->an, whole))) : DIVISOR_MAX_DIGITS;
    int128 factor = power_of_ten(MIN(shift + (whole ? b->type.scale : 0), DECIMAL_MAX_DIGITS));

    if (!whole && expr_is(b, SQL_TYPE_INTEGER) && b->type.precision == TYPE_BIGINT.precision &&
        out->most_rows > (double)BOUNDS_MOST_ROWS)
        analysis_fail(out->an, FAULT_TYPE,
                      "a decimal is divided by a count that a join could take past %d digits",
                      DIVISOR_MAX_DIGITS);
    if (factor > INT64_MAX)
        analysis_fail(out->an, FAULT_TYPE,
                      "a divisor has more decimals than Kylin's quotient keeps");
    emit(out, "(CAST(CAST(CAST(%e AS DECIMAL(%d, %d)) * %l AS DECIMAL(38, %d)) / ", a,
         DECIMAL_MAX_DIGITS, shift, (int64_t)factor, DECIMAL_SAFE_SCALE - digits / 2);
    if (whole)
        emit_expression(out, whole);
    else
        emit(out, "CAST(%z AS DECIMAL(%d, %d))", b, digits, b->type.scale);
    emit(out, " AS DECIMAL(%d, 6))", DECIMAL_MAX_DIGITS - (shift ? 2 + shift : 0));
    emit(out, shift ? " * %e)" : ")", expr_exact(out->an, TYPE_DECIMAL(shift, shift), 1));
}

static void emit_whole_quotient(struct emitter *out, const struct expr *e)
{
    const struct expr *a = expr_arg(e, 0), *b = expr_arg(e, 1);
    const int128 exact = (int128)1 << 52;

    if (bounds_within(bounds_of(out->an, a), -exact, exact))
        emit(out, "CAST(CAST(%e AS DOUBLE) / %z AS BIGINT)", a, b);
    else
        emit(out, "CAST(CAST(%e - MOD(%e, %z) AS DECIMAL(38, 0)) / %z AS BIGINT)", a, a, b, b);
}

/* Calcite takes these for BIGINTs and Spark for INTs; the cast keeps a later one from being
 * dropped. */
static void emit_part(struct emitter *out, const struct expr *e)
{
    static const char *const names[] = {"YEAR", "QUARTER", "MONTH",  "WEEK",      "DAYOFMONTH",
                                        "HOUR", "MINUTE",  "SECOND", "DAYOFWEEK", "DAYOFYEAR"};
    emit(out, "CAST(%s(%e) AS INTEGER)", names[e->unit], expr_arg(e, 0));
}

static void emit_date_sum(struct emitter *out, const struct expr *e)
{
    const char *sum = e->op == OP_ADD_DAYS ? "DATE_ADD(%e, CAST(%e AS INTEGER))"
                                           : "ADD_MONTHS(%e, CAST(%e AS INTEGER))";
    /* Past the year 9999, StarRocks gives NULL and Spark goes on. */
    bool guarded =
        bounds_of(out->an, expr_arg(e, 1)).high > 0 && bounds_of(out->an, e).high == CIVIL_MAX;

    if (!expr_is(e, SQL_TYPE_DATE))
        analysis_fail(out->an, FAULT_FUNCTION,
                      "Kylin adds to a DATETIME in its own time zone; take DATE() of it first");
    if (guarded) {
        emit(out, "CASE WHEN ");
        emit(out, sum, expr_arg(e, 0), expr_arg(e, 1));
        emit(out, " <= DATE '9999-12-31' THEN ");
    }
    emit(out, sum, expr_arg(e, 0), expr_arg(e, 1));
    emit(out, guarded ? " END" : "");
}

static void emit_civil_seconds(struct emitter *out, const struct expr *time)
{
    emit(out, "(CAST(CAST(DATEDIFF(%e, DATE '1970-01-01') AS INTEGER) AS BIGINT) * 86400",
         date_day(out->an, time));
    if (expr_is(time, SQL_TYPE_DATETIME))
        emit(out, " + HOUR(%e) * 3600 + MINUTE(%e) * 60 + SECOND(%e)", time, time, time);
    emit(out, ")");
}

/* How far the connection's clocks are ahead of UTC at a civil time, in seconds. */
static int64_t zone_offset(struct emitter *out, int64_t civil)
{
    int64_t time;

    analysis_spend(out->an, 10);
    if (!zone_to_unix(out->zone, civil, &time) || time < 0 || time / US_PER_SECOND > INT32_MAX)
        analysis_fail(out->an, FAULT_FUNCTION,
                      "UNIX_TIMESTAMP is translated from 1970 to 2037, where the clocks do not "
                      "skip or repeat the time; bound the column in WHERE");
    return (civil - time) / US_PER_SECOND;
}

/* Kylin's own UNIX_TIMESTAMP would use its own time zone, so the connection's offsets are written
 * out for the days that the column can hold. */
static void emit_unix_time(struct emitter *out, const struct expr *e)
{
    const struct expr *time = expr_arg(e, 0);
    struct bounds b = bounds_of(out->an, time);
    int64_t day = civil_floor((int64_t)b.low, US_PER_DAY), offset = zone_offset(out, day);
    int64_t last = (int64_t)b.high + (expr_is(time, SQL_TYPE_DATE) ? 0 : US_PER_DAY);
    bool changes = false;

    zone_offset(out, civil_floor(last, US_PER_DAY));
    emit(out, "(");
    emit_civil_seconds(out, time);
    emit(out, " - ");
    for (; day <= last; day += US_PER_DAY) {
        int64_t next = zone_offset(out, day);
        if (next == offset)
            continue;
        if (!expr_is(time, SQL_TYPE_DATE))
            analysis_fail(out->an, FAULT_FUNCTION,
                          "the connection's clocks change within the range of a DATETIME");
        emit(out, "%sWHEN %e < %e THEN %l ", changes ? "" : "CASE ", time,
             expr_exact(out->an, TYPE_DATE, day), offset);
        changes = true;
        offset = next;
    }
    emit(out, changes ? "ELSE %l END)" : "%l)", offset);
}

static void emit_four_digit_year(struct emitter *out, const struct expr *e)
{
    if (civil_split((int64_t)bounds_of(out->an, e).low).year < 1000)
        analysis_fail(out->an, FAULT_FUNCTION,
                      "YEAR() is read back as text, which goes wrong before the year 1000; bound "
                      "the column in WHERE");
    emit_expression(out, expr_arg(e, 0));
}

/* Calcite sums decimals in as few as 19 digits, unless the operand has more. */
static void emit_summand(struct emitter *out, const struct expr *e, bool stored)
{
    if (expr_is(e, SQL_TYPE_DECIMAL) && !stored)
        emit(out, "CAST(%e AS %s)", e, type_name(out->an, aggregate_sum_type(e->type)));
    else
        emit_expression(out, e);
}

static void emit_aggregate(struct emitter *out, const struct expr *e)
{
    const struct expr *first = e->args.count ? expr_arg(e, 0) : NULL;
    const char *name = aggregate_name(e->op);

    if (!first) {
        emit(out, "COUNT(*)");
    } else if ((e->op == OP_MIN || e->op == OP_MAX) && is_spelled_date(first)) {
        if (!match_date_format(out->an, first->relation->model, emit_model_column(first)))
            analysis_fail(out->an, FAULT_TYPE, "Kylin holds the date as text that sorts otherwise");
        emit_parsed(out, name, first);
    } else if (e->op == OP_SUM) {
        emit(out, "SUM(");
        emit_summand(out, first,
                     (first->op == OP_COLUMN || first->op == OP_COMPUTED) &&
                         first->relation->table);
        emit(out, ")");
    } else {
        bool padded = emit_is_padded(first) && expr_is(e, SQL_TYPE_STRING);
        emit(out, "%s%s(%s", padded ? "CAST(" : "", name,
             e->op == OP_COUNT_DISTINCT || e->op == OP_ESTIMATE_DISTINCT ? "DISTINCT " : "");
        for (size_t i = 0; i < e->args.count; i++) {
            emit(out, i ? ", " : "");
            (expr_arg(e, i)->relation ? emit_stored : emit_expression)(out, expr_arg(e, i));
        }
        emit(out, padded ? ") AS VARCHAR)" : ")");
    }
}

static void emit_window(struct emitter *out, const struct expr *e)
{
    const struct window *w = e->window;
    size_t order = e->args.count - w->written->order.count;
    size_t partition = order - w->written->partition.count;

    emit(out, "%s(%s", e->text, !partition && strcmp(e->text, "COUNT") == 0 ? "*" : "");
    for (size_t i = 0; i < partition; i++) {
        emit(out, i ? ", " : "");
        emit_summand(out, expr_arg(e, i), strcmp(e->text, "SUM") != 0);
    }
    emit(out, ") OVER (");
    for (size_t i = partition; i < order; i++)
        emit(out, i == partition ? "PARTITION BY %e" : ", %e", expr_arg(e, i));
    for (size_t i = order; i < e->args.count; i++)
        emit(out, "%s%e%s", i == order ? " ORDER BY " : ", ", expr_arg(e, i),
             w->written->order.at[i - order].descending ? " DESC" : "");
    emit(out, "%s)", w->framed ? aggregate_frame_sql(out->an, w->frame) : "");
}

/* Operations whose Kylin form is fixed text around their one or two arguments. */
static const char *const fixed_forms[OP_WINDOW + 1] = {
    [OP_NOT] = "(NOT %e)",
    [OP_IS_NULL] = "(%e IS NULL)",
    /* Calcite gives it the divisor's type, and would drop a cast that Spark needs. */
    [OP_MOD] = "MOD(%e, CAST(%z AS BIGINT))",
    [OP_FLOOR] = "CAST(FLOOR(%e) AS BIGINT)",
    [OP_CEIL] = "CAST(CEIL(%e) AS BIGINT)",
    [OP_DAYS_BETWEEN] = "CAST(DATEDIFF(%e, %e) AS INTEGER)",
    [OP_CHAR_LENGTH] = "CHAR_LENGTH(%e)",
    [OP_TRIM] = "TRIM(%e)",
    [OP_LTRIM] = "LTRIM(%e)",
    [OP_RTRIM] = "RTRIM(%e)",
    [OP_RIGHT] = "RIGHT(%e, %e)",
    [OP_POSITION] = "POSITION(%e IN %e)",
};

static void use_family(struct emitter *out, enum family family)
{
    if (family == FAMILY_COUNT)
        return;
    if (out->barred & family_bit(family))
        analysis_fail(out->an, FAULT_BARRED,
                      "the self-check has not shown that Kylin and StarRocks agree in %s",
                      family_summary(family));
    out->result.families |= family_bit(family);
}

void emit_expression(struct emitter *out, const struct expr *e)
{
    const struct expr *first = e->args.count ? expr_arg(e, 0) : NULL;

    analysis_spend(out->an, 1);
    use_family(out, family_of(e));
    if (fixed_forms[e->op]) {
        emit(out, fixed_forms[e->op], first, e->args.count > 1 ? expr_arg(e, 1) : NULL);
        return;
    }
    switch (e->op) {
    case OP_NULL:
        emit(out, "CAST(NULL AS %s)", type_name(out->an, e->type));
        break;
    case OP_CONSTANT:
        emit_constant(out, e);
        break;
    case OP_COLUMN:
    case OP_COMPUTED:
        if (is_spelled_date(e))
            emit_parsed(out, "", e);
        else
            emit_unpadded(out, e);
        break;
    case OP_DIVIDE:
        if (expr_is(e, SQL_TYPE_DOUBLE))
            emit(out, "(%e / %z)", first, expr_arg(e, 1));
        else
            emit_decimal_quotient(out, e);
        break;
    case OP_ABS:
        emit(out, expr_is(e, SQL_TYPE_INTEGER) ? "ABS(CAST(%e AS BIGINT))" : "ABS(%e)", first);
        break;
    case OP_AND:
    case OP_OR:
    case OP_CONCAT:
        for (size_t i = 0; i < e->args.count; i++)
            emit(out, "%s%e", i ? symbols[e->op] : "(", expr_arg(e, i));
        emit(out, ")");
        break;
    case OP_LIKE:
        emit(out, strchr(e->text, '!') ? "(%e LIKE %q ESCAPE '!')" : "(%e LIKE %q)", first,
             e->text);
        break;
    case OP_CASE:
        emit_case(out, e);
        break;
    case OP_COALESCE:
    case OP_SUBSTRING:
    case OP_REPLACE:
        emit_call(out, e);
        break;
    case OP_CAST:
        emit_cast(out, e);
        break;
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
        emit_arithmetic(out, e);
        break;
    case OP_DIV:
        emit_whole_quotient(out, e);
        break;
    case OP_ROUND:
        emit(out, "CAST(ROUND(%e, %d) AS %s)", first, e->type.scale, type_name(out->an, e->type));
        break;
    case OP_PART:
        emit_part(out, e);
        break;
    case OP_TRUNCATE:
        emit(out,
             expr_is(e, SQL_TYPE_DATE) ? "CAST(DATE_TRUNC(%q, %e) AS DATE)" : "DATE_TRUNC(%q, %e)",
             date_unit_name(e->unit), first);
        break;
    case OP_ADD_DAYS:
    case OP_ADD_MONTHS:
        emit_date_sum(out, e);
        break;
    case OP_FORMAT:
        emit(out, "DATE_FORMAT(%e, %q)", first, date_format_in_java(out->an, e->text));
        break;
    case OP_UNIX_TIME:
        emit_unix_time(out, e);
        break;
    case OP_FOUR_DIGIT_YEAR:
        emit_four_digit_year(out, e);
        break;
    case OP_WINDOW:
        emit_window(out, e);
        break;
    default:
        (op_is_aggregate(e->op) ? emit_aggregate : emit_comparison)(out, e);
    }
}

#include "policy/planner/split/grain.h"

#include "policy/planner/bind/aggregate.h"
#include "policy/planner/bind/optimizer.h"
#include "policy/planner/split/scalars.h"

#include <glib.h>
#include <string.h>

static bool is_call(const struct syntax *node, const char *name)
{
    return node->kind == SYNTAX_CALL && !node->window && strcmp(node->text, name) == 0;
}

static void add_edit(const struct grain *g, edit_list *edits, const struct syntax *node,
                     const char *text)
{
    LIST_ADD(g->rewrite->an, *edits, ((struct edit){span_of(g->rewrite->spans, node), text}));
}

static const char *copy(const struct grain *g, const struct syntax *node, edit_list edits)
{
    return rewrite_copy(g->rewrite, span_of(g->rewrite->spans, node), edits);
}

/* A derived table's item leads on to the names in it, and those to the next. */
static struct scope enter(struct grain *g, const struct field *item)
{
    if (++g->depth > SYNTAX_MAX_DEPTH / 10)
        analysis_fail(g->rewrite->an, FAULT_COMPLEX, "derived tables nest too deep");
    return (struct scope){.select = item->select, .fields = item->select->source};
}

/* In brackets alone, a number would be a position to GROUP BY and ORDER BY. */
static const char *leave(struct grain *g, const struct field *item, const char *text)
{
    const struct syntax *node = item->item;

    while (node->args.count == 1 && (is_call(node, "+") || is_call(node, "-")))
        node = node->args.at[0];
    g->depth--;
    return analysis_printf(g->rewrite->an, node->kind == SYNTAX_CALL ? "(%s)" : "COALESCE(%s)",
                           text);
}

struct binding {
    const struct scope *scope;
    const struct syntax *node;
    const struct expr *result;
};

static void bind(void *arg)
{
    struct binding *b = arg;
    b->result = bind_expression(b->scope, b->node);
}

const struct expr *grain_bind(const struct scope *scope, const struct syntax *node)
{
    struct binder *binder = scope->select->binder;
    struct binding binding = {scope, node, NULL};
    int depth = binder->depth;

    analysis_try(binder->an, bind, &binding);
    binder->depth = depth;
    analysis_spend(binder->an, 1);
    return binding.result;
}

const char *grain_table_alias(struct analysis *an, const struct flat *flat,
                              const struct relation *relation)
{
    size_t position = 0;

    while (flat->sources.at[position]->relation != relation)
        position++;
    return analysis_printf(an, "t%zu", position);
}

const char *grain_table_column(struct analysis *an, const struct flat *flat,
                               const struct relation *relation, size_t column)
{
    return analysis_printf(an, "%s.%s", grain_table_alias(an, flat, relation),
                           rewrite_quote(an, relation->table->columns[column].name));
}

const char *grain_field_over_tables(struct grain *g, const struct field *field)
{
    field = flat_origin(g->rewrite->an, field);
    if (!field->item)
        return grain_table_column(g->rewrite->an, g->flat, field->relation, field->column);
    struct scope scope = enter(g, field);
    return leave(g, field, grain_over_tables(g, &scope, field->item));
}

static void edit_names(struct grain *g, const struct scope *scope, const struct syntax *node,
                       edit_list *edits)
{
    analysis_spend(g->rewrite->an, 1);
    if (node->kind == SYNTAX_NAME) {
        const struct field *field = field_find(scope->select->binder, scope->fields, &node->name);
        if (!field)
            analysis_fail(g->rewrite->an, FAULT_NAME, "a name is unknown");
        add_edit(g, edits, node, grain_field_over_tables(g, field));
    }
    for (size_t i = 0; i < node->args.count; i++)
        edit_names(g, scope, node->args.at[i], edits);
}

const char *grain_over_tables(struct grain *g, const struct scope *scope, const struct syntax *node)
{
    edit_list edits = {0};

    edit_names(g, scope, node, &edits);
    return copy(g, node, edits);
}

static struct grain_column *find_column(const struct grain *g, const char *text)
{
    for (size_t i = 0; i < g->columns.count; i++)
        if (rewrite_same(g->rewrite->an, g->columns.at[i].text, text))
            return &g->columns.at[i];
    return NULL;
}

static struct grain_column *add_column(struct grain *g, const char *text, const struct expr *key)
{
    if (!find_column(g, text))
        LIST_ADD(g->rewrite->an, g->columns, ((struct grain_column){text, key, false}));
    return find_column(g, text);
}

static const char *name_of(const struct grain *g, const struct grain_column *column)
{
    return analysis_printf(g->rewrite->an, GRAIN_COLUMN, (size_t)(column - g->columns.at));
}

const char *grain_row_count(struct grain *g)
{
    return name_of(g, add_column(g, "COUNT(*)", NULL));
}

/* The key that can stand for the whole of node, or NULL. */
static const char *as_key(struct grain *g, const struct scope *scope, const struct syntax *node,
                          enum grain_stage stage)
{
    bool call = node->kind == SYNTAX_CALL && node->at && !g->plain &&
                (!g->rewrite->loose || span_is_closed(g->rewrite->spans, node));
    const struct expr *e = call || node->kind == SYNTAX_NAME ? grain_bind(scope, node) : NULL;

    /* Where both engines compute a key, a rounded one could put equal rows in two groups. Months
     * stay in StarRocks' text, which it may rewrite. */
    if (!e || !e->has_column || e->has_aggregate || e->has_window ||
        (e->op != OP_COLUMN && (g->plain || e->rounded || optimizer_may_move_months(e))))
        return NULL;
    const char *text = grain_over_tables(g, scope, node);
    if (rewrite_has_parameter(text))
        return NULL;
    struct grain_column *column =
        stage == GRAIN_OF_GROUPS ? find_column(g, text) : add_column(g, text, e);
    if (!column || (stage == GRAIN_OF_GROUPS && !column->grouped))
        return NULL;
    column->grouped |= stage == GRAIN_OF_GROUPING;
    return name_of(g, column);
}

/* The partial aggregate that Kylin can give for `name(argument)`, or NULL. */
static const char *as_aggregate(struct grain *g, const struct scope *scope, const char *name,
                                const struct syntax *argument)
{
    struct analysis *an = g->rewrite->an;
    struct syntax *arguments[] = {(struct syntax *)argument};
    struct syntax call = {.kind = SYNTAX_CALL, .text = name, .args = {arguments, 1}};

    if (!argument->at || !grain_bind(scope, &call))
        return NULL;
    const char *text = analysis_printf(an, "%s(%s)", name, grain_over_tables(g, scope, argument));
    return rewrite_has_parameter(text) ? NULL : name_of(g, add_column(g, text, NULL));
}

static const char *total_of(struct grain *g, const struct scope *scope, const char *name,
                            const struct syntax *node);

static bool is_choice(const struct syntax *node)
{
    return is_call(node, "case") || (is_call(node, "if") && node->args.count == 3);
}

static bool is_condition(const struct syntax *choice, size_t i)
{
    return i % 2 == 0 && i + 1 < choice->args.count;
}

enum {
    SCALE_NONE = -1,
    SCALE_UNKNOWN = -2,
};

/* The one scale of the decimals that node can give, and of those before it. Sums of decimals have
 * 38 digits, so StarRocks makes a choice between sums of different scales a DOUBLE. */
static int sole_scale(struct grain *g, const struct scope *scope, const struct syntax *node,
                      int before)
{
    const struct expr *e = node->kind == SYNTAX_NULL ? NULL : grain_bind(scope, node);

    if (!e && is_choice(node)) {
        for (size_t i = 0; i < node->args.count; i++)
            if (!is_condition(node, i))
                before = sole_scale(g, scope, node->args.at[i], before);
        return before;
    }
    bool decimal = e && expr_is(e, SQL_TYPE_DECIMAL);
    if (node->kind == SYNTAX_NULL || (e && !decimal && !expr_is(e, SQL_TYPE_STRING)))
        return before;
    if (before != SCALE_NONE && !(decimal && e->type.scale == before))
        analysis_fail(g->rewrite->an, FAULT_TYPE, "sums of decimals could differ in scale");
    return decimal ? e->type.scale : SCALE_UNKNOWN;
}

static const char *total_of_choice(struct grain *g, const struct scope *scope, const char *name,
                                   const struct syntax *node)
{
    edit_list edits = {0};
    int scale = SCALE_NONE;

    for (size_t i = 0; i < node->args.count; i++) {
        const struct syntax *arg = node->args.at[i];
        if (is_condition(node, i)) {
            grain_edit(g, scope, arg, GRAIN_OF_ROWS, &edits);
        } else if (arg->kind != SYNTAX_NULL) {
            scale = strcmp(name, "sum") == 0 ? sole_scale(g, scope, arg, scale) : scale;
            add_edit(g, &edits, arg, total_of(g, scope, name, arg));
        }
    }
    return copy(g, node, edits);
}

/* A measure times something that is the same throughout a group, such as a joined rate. */
static const char *sum_of_product(struct grain *g, const struct scope *scope,
                                  const struct syntax *node)
{
    for (size_t side = 0; side < 2 && !g->rewrite->loose; side++) {
        const struct expr *e = grain_bind(scope, node->args.at[side]);
        const char *sum =
            e && e->has_column ? as_aggregate(g, scope, "sum", node->args.at[side]) : NULL;
        if (sum)
            return analysis_printf(g->rewrite->an, "%s * (%s)", sum,
                                   grain_text(g, scope, node->args.at[1 - side], GRAIN_OF_ROWS));
    }
    return NULL;
}

/* The "sum" or "count" of node within one group. */
static const char *total_of(struct grain *g, const struct scope *scope, const char *name,
                            const struct syntax *node)
{
    struct analysis *an = g->rewrite->an;
    const char *total = as_aggregate(g, scope, name, node);
    bool sum = strcmp(name, "sum") == 0;

    if (total)
        return total;
    if (is_choice(node))
        return total_of_choice(g, scope, name, node);
    if (sum && is_call(node, "*") && (total = sum_of_product(g, scope, node)))
        return total;
    const struct field *field = node->kind == SYNTAX_NAME
                                    ? field_find(scope->select->binder, scope->fields, &node->name)
                                    : NULL;
    if (field && (field = flat_origin(an, field))->item) {
        struct scope inner = enter(g, field);
        return leave(g, field, total_of(g, &inner, name, field->item));
    }
    const char *value = grain_text(g, scope, node, GRAIN_OF_ROWS);
    return analysis_printf(an, sum ? "(%s) * %s" : "IF((%s) IS NULL, 0, %s)", value,
                           grain_row_count(g));
}

static const char *count_of(struct grain *g, const char *partial_count)
{
    return analysis_printf(g->rewrite->an, "COALESCE(SUM(%s), 0)", partial_count);
}

/* For an aggregate that does not care how often a value occurs. */
static const char *over_keys(struct grain *g, const struct scope *scope, const struct syntax *call)
{
    edit_list edits = {0};

    for (size_t i = 0; i < call->args.count; i++)
        grain_edit(g, scope, call->args.at[i], GRAIN_OF_ROWS, &edits);
    return copy(g, call, edits);
}

static const char *distinct_count(struct grain *g, const struct scope *scope,
                                  const struct syntax *call)
{
    const char *text =
        g->whole_groups && grain_bind(scope, call) ? grain_over_tables(g, scope, call) : NULL;

    if (!text || rewrite_has_parameter(text))
        return over_keys(g, scope, call);
    g->took_whole = true;
    return count_of(g, name_of(g, add_column(g, text, NULL)));
}

/* The partial sum of an average, which must not wrap round. */
static const char *sum_to_average(struct grain *g, const struct scope *scope,
                                  const struct syntax *argument)
{
    const struct expr *e = argument->at ? grain_bind(scope, argument) : NULL;

    if (!e || !aggregate_sum_may_wrap(e))
        return as_aggregate(g, scope, "sum", argument);
    const char *text = analysis_printf(g->rewrite->an, "sum(CAST(%s AS DOUBLE))",
                                       grain_over_tables(g, scope, argument));
    return rewrite_has_parameter(text) ? NULL : name_of(g, add_column(g, text, NULL));
}

static const char *combine(struct grain *g, const struct scope *scope, const struct syntax *call)
{
    struct analysis *an = g->rewrite->an;
    const struct syntax *argument = call->args.count == 1 ? call->args.at[0] : NULL;
    const char *name = call->text, *first, *second;

    if ((call->distinct && is_call(call, "count")) || is_call(call, "multi_distinct_count") ||
        is_call(call, "approx_count_distinct") || is_call(call, "ndv"))
        return distinct_count(g, scope, call);
    if (argument && (is_call(call, "min") || is_call(call, "max")))
        return (first = as_aggregate(g, scope, name, argument))
                   ? analysis_printf(an, "%s(%s)", name, first)
                   : over_keys(g, scope, call);
    if (call->distinct && (is_call(call, "sum") || is_call(call, "avg")))
        return over_keys(g, scope, call);
    if (is_call(call, "count") && call->args.count < 2)
        return count_of(g, argument ? total_of(g, scope, name, argument) : grain_row_count(g));
    if (is_call(call, "sum") && argument)
        return analysis_printf(an, "SUM(%s)", total_of(g, scope, name, argument));
    /* StarRocks types and rounds this quotient as it does the average. */
    if (is_call(call, "avg") && argument && (first = sum_to_average(g, scope, argument)) &&
        (second = as_aggregate(g, scope, "count", argument)))
        return analysis_printf(an, "(SUM(%s) / SUM(%s))", first, second);
    analysis_fail(an, FAULT_FUNCTION, "%.64s cannot be put together from parts", name);
}

static void edit_name(struct grain *g, const struct scope *scope, const struct syntax *node,
                      enum grain_stage stage, edit_list *edits)
{
    struct analysis *an = g->rewrite->an;
    const struct field *field = field_find(scope->select->binder, scope->fields, &node->name);

    if (!field && scope->select == g->flat->select)
        return;
    if (!field || !(field = flat_origin(an, field))->item)
        analysis_fail(an, FAULT_NAME, "%.128s cannot be read from groups of rows",
                      node->name.parts[node->name.count - 1]);
    struct scope inner = enter(g, field);
    add_edit(g, edits, node, leave(g, field, grain_text(g, &inner, field->item, stage)));
}

/* Whatever takes an aggregate as an argument is no aggregate, and runs once for a whole group. */
static void check_call(const struct grain *g, const struct syntax *node, enum grain_stage stage)
{
    bool after_grouping = stage == GRAIN_OF_GROUPS;

    if (node->window || bind_is_aggregate(node)
            ? !after_grouping
            : !scalar_is_pure(node->text) &&
                  !(after_grouping && syntax_any(node, bind_is_aggregate)))
        analysis_fail(g->rewrite->an, FAULT_FUNCTION, "%.64s cannot be applied to groups of rows",
                      node->text);
}

void grain_edit(struct grain *g, const struct scope *scope, const struct syntax *node,
                enum grain_stage stage, edit_list *edits)
{
    const struct syntax_window *window = node->window;
    const char *whole;

    analysis_spend(g->rewrite->an, 1);
    if (node->kind == SYNTAX_STAR)
        analysis_fail(g->rewrite->an, FAULT_SYNTAX, "a * stands for columns of single rows");
    if (node->kind == SYNTAX_CALL)
        check_call(g, node, stage);
    if ((whole =
             bind_is_aggregate(node) ? combine(g, scope, node) : as_key(g, scope, node, stage))) {
        add_edit(g, edits, node, whole);
        return;
    }
    if (node->kind == SYNTAX_NAME)
        edit_name(g, scope, node, stage, edits);
    for (size_t i = 0; i < node->args.count; i++)
        grain_edit(g, scope, node->args.at[i], stage, edits);
    for (size_t i = 0; window && i < window->partition.count; i++)
        grain_edit(g, scope, window->partition.at[i], stage, edits);
    for (size_t i = 0; window && i < window->order.count; i++)
        grain_edit(g, scope, window->order.at[i].key, stage, edits);
}

const char *grain_text(struct grain *g, const struct scope *scope, const struct syntax *node,
                       enum grain_stage stage)
{
    edit_list edits = {0};

    grain_edit(g, scope, node, stage, &edits);
    return copy(g, node, edits);
}

#include "policy/planner/split/pushdown.h"

#include "policy/planner/bind/binder.h"

#include <glib.h>
#include <string.h>
#include <strings.h>

/* What an expression does last, leaving aside what StarRocks looks through. */
enum last_step {
    STEP_NONE,
    STEP_OTHER,
    STEP_SUM,      /* adds or subtracts a constant */
    STEP_QUOTIENT, /* divides by one */
    STEP_MONTHS,   /* adds a constant number of months, quarters or years */
};

struct alias {
    const char *name;
    enum last_step step;
};

struct walk {
    struct analysis *an;
    LIST(struct alias) aliases; /* the computed ones, from any query so far */
};

static const char *const comparisons[] = {
    "=", "<>", "<", "<=", ">", ">=", "<=>", "in", "between", "case =", "nullif", NULL};
static const char *const month_shifts[] = {
    "months_add", "months_sub", "quarters_add", "quarters_sub", "years_add", "years_sub", NULL};
static const char *const day_shifts[] = {"date_add", "date_sub", "adddate", "subdate",
                                         "days_add", "days_sub", NULL};

static void walk_query(struct walk *w, const struct syntax_query *query, name_list names);

static bool calls(const struct syntax *node, const char *name)
{
    return node->kind == SYNTAX_CALL && strcmp(node->text, name) == 0;
}

static bool calls_any(const struct syntax *node, const char *const *names)
{
    return node->kind == SYNTAX_CALL && g_strv_contains(names, node->text);
}

static bool is_variable(const struct syntax *node)
{
    return node->kind == SYNTAX_NAME || node->query || node->window ||
           (node->kind == SYNTAX_CALL && function_kind(node->text) == FUNCTION_AGGREGATE);
}

static bool is_constant(const struct syntax *node)
{
    return !syntax_any(node, is_variable);
}

static enum last_step step_of_unit(const struct syntax *unit)
{
    const char *name = unit->kind == SYNTAX_STRING ? unit->text : "";

    return !strcasecmp(name, "month") || !strcasecmp(name, "quarter") || !strcasecmp(name, "year")
               ? STEP_MONTHS
               : STEP_OTHER;
}

/* The operand that node shifts, casts or computes with by a constant; NULL if it does not. */
static const struct syntax *operand_of(const struct syntax *node, enum last_step *step)
{
    struct interval_call shift =
        node->kind == SYNTAX_CALL ? function_interval(node) : (struct interval_call){0};
    struct syntax *const *args = node->args.at;

    *step = STEP_OTHER;
    if (shift.date) {
        *step = step_of_unit(shift.interval->args.at[1]);
        return is_constant(shift.interval) ? shift.date : NULL;
    }
    if (calls(node, "timestampadd") && node->args.count == 3) {
        *step = step_of_unit(args[0]);
        return is_constant(args[1]) ? args[2] : NULL;
    }
    if (node->args.count != 2)
        return NULL;
    bool adds = calls(node, "+") || calls(node, "-");
    if (adds || calls(node, "/"))
        *step = adds ? STEP_SUM : STEP_QUOTIENT;
    else if (calls_any(node, month_shifts))
        *step = STEP_MONTHS;
    else if (!calls(node, "cast") && !calls_any(node, day_shifts))
        return NULL;
    return is_constant(args[1]) ? args[0] : adds && is_constant(args[0]) ? args[1] : NULL;
}

static enum last_step step_of_name(const struct walk *w, const char *name)
{
    enum last_step step = STEP_NONE;

    analysis_spend(w->an, w->aliases.count);
    for (size_t i = 0; i < w->aliases.count; i++)
        if (strcasecmp(w->aliases.at[i].name, name) == 0)
            step = MAX(step, w->aliases.at[i].step);
    return step;
}

/* Steps that are written in node itself count only if `written`. No condition is pushed down past
 * an aggregate. */
static enum last_step step_of(const struct walk *w, const struct syntax *node, bool written)
{
    enum last_step step, last = STEP_NONE;

    for (const struct syntax *operand; (operand = operand_of(node, &step)); node = operand) {
        analysis_spend(w->an, 1);
        last = written ? MAX(last, step) : last;
    }
    if (node->kind == SYNTAX_NAME)
        return MAX(last, step_of_name(w, node->name.parts[node->name.count - 1]));
    if (is_constant(node) || syntax_any(node, bind_is_aggregate))
        return STEP_NONE;
    return written ? MAX(last, STEP_OTHER) : last;
}

static bool is_in_last_year(const struct syntax *node)
{
    return node->kind == SYNTAX_STRING && g_str_has_prefix(node->text, "9999");
}

/* The step of a subquery's value, which IN compares as a join does. */
static enum last_step step_of_subquery(const struct walk *w, const struct syntax_query *query)
{
    if (query->set)
        return MAX(step_of_subquery(w, query->left), step_of_subquery(w, query->right));
    return query->items.count ? step_of(w, query->items.at[0].value, true) : STEP_NONE;
}

static bool is_rewritten(const struct walk *w, const struct syntax *node, bool having)
{
    enum last_step step;
    const struct syntax *operand = operand_of(node, &step);
    enum last_step seen = STEP_NONE, written = STEP_NONE;
    bool constant = false, last_year = false;

    if (operand && step == STEP_MONTHS)
        return step_of(w, operand, false) == STEP_MONTHS;
    if (node->query)
        written = step_of_subquery(w, node->query);
    else if (!calls_any(node, comparisons))
        return false;
    for (size_t i = 0; i < node->args.count; i++) {
        const struct syntax *arg = node->args.at[i];
        constant |= is_constant(arg);
        last_year |= syntax_any(arg, is_in_last_year);
        seen = MAX(seen, step_of(w, arg, having));
        written = MAX(written, step_of(w, arg, true));
    }
    if (constant)
        return seen >= STEP_SUM || (last_year && written != STEP_NONE);
    /* Each side of an equality gets the bounds of the other. */
    return written >= STEP_QUOTIENT && node->args.count &&
           (node->query || calls(node, "=") || calls(node, "<=>"));
}

static void walk_expression(struct walk *w, const struct syntax *node, bool having)
{
    if (!node)
        return;
    analysis_spend(w->an, 1);
    if (node->query)
        walk_query(w, node->query, (name_list){0});
    if (is_rewritten(w, node, having))
        analysis_fail(w->an, FAULT_FUNCTION, "StarRocks could rewrite arithmetic across an alias");
    for (size_t i = 0; i < node->args.count; i++)
        walk_expression(w, node->args.at[i], having && !bind_is_aggregate(node));
}

static void walk_from(struct walk *w, const struct syntax_from *from)
{
    if (!from)
        return;
    if (from->query)
        walk_query(w, from->query, from->column_names);
    walk_from(w, from->left);
    walk_from(w, from->right);
    walk_expression(w, from->on, false);
}

static name_list names_of(struct analysis *an, const struct syntax_query *query)
{
    name_list names = {0};

    while (query->set)
        query = query->left;
    for (size_t i = 0; i < query->items.count; i++) {
        const struct syntax_item *item = &query->items.at[i];
        const struct syntax_name *name = &item->value->name;
        LIST_ADD(an, names,
                 item->alias   ? item->alias
                 : name->count ? name->parts[name->count - 1]
                               : "");
    }
    return names;
}

/* names are those of its columns, unless the list is empty. */
static void walk_query(struct walk *w, const struct syntax_query *query, name_list names)
{
    names = names.count ? names : names_of(w->an, query);
    for (size_t i = 0; i < query->ctes.count; i++)
        walk_query(w, query->ctes.at[i].query, query->ctes.at[i].column_names);
    if (query->set) {
        walk_query(w, query->left, names);
        walk_query(w, query->right, names);
    }
    walk_from(w, query->from);
    walk_expression(w, query->where, false);
    for (size_t i = 0; i < query->items.count; i++)
        walk_expression(w, query->items.at[i].value, false);
    for (size_t i = 0; i < query->group.count; i++)
        walk_expression(w, query->group.at[i], false);
    for (size_t i = 0; i < MIN(query->items.count, names.count); i++) {
        struct alias alias = {names.at[i], step_of(w, query->items.at[i].value, true)};
        if (alias.step != STEP_NONE)
            LIST_ADD(w->an, w->aliases, alias);
    }
    walk_expression(w, query->having, true);
    for (size_t i = 0; i < query->order.count; i++)
        walk_expression(w, query->order.at[i].key, false);
}

void pushdown_check(struct analysis *an, const struct syntax_query *query)
{
    walk_query(&(struct walk){.an = an}, query, (name_list){0});
}

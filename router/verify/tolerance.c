#include "router/verify/tolerance.h"

#include "policy/planner/bind/block.h"

#include <glib.h>

struct walk {
    bool estimates_allowed; /* some model may answer exact SQL with a sketch */
    bool rows_open;
    GHashTable *known;    /* the grade of each expression and block that was seen, plus one */
    GHashTable *searched; /* the expressions that were found to hold no quotient */
};

static enum tolerance_grade grade_of(struct walk *w, const struct expr *e);

static bool is_floating(const struct expr *e)
{
    return expr_is(e, SQL_TYPE_DOUBLE) || expr_is(e, SQL_TYPE_FLOAT);
}

static enum tolerance_grade worst_of(struct walk *w, expr_list list)
{
    enum tolerance_grade worst = TOLERANCE_EXACT;

    for (size_t i = 0; i < list.count; i++) {
        enum tolerance_grade grade = grade_of(w, list.at[i]);
        worst = MAX(worst, grade);
    }
    return worst;
}

static enum tolerance_grade output_grade(struct walk *w, const struct block *block, size_t column)
{
    enum tolerance_grade worst = TOLERANCE_EXACT;

    if (!block->branches.count)
        return grade_of(w, block->outputs.at[column]);
    for (size_t i = 0; i < block->branches.count; i++) {
        enum tolerance_grade grade = output_grade(w, block->branches.at[i], column);
        worst = MAX(worst, grade);
    }
    return worst;
}

/* Whether the function gives tied rows the same value. */
static bool ignores_ties(const struct expr *window)
{
    static const char *const ranks[] = {"RANK", "DENSE_RANK", NULL};
    static const char *const totals[] = {"COUNT", "SUM", "MIN", "MAX", NULL};
    g_autofree char *name = g_ascii_strup(window->text, -1);

    return g_strv_contains(ranks, name) ||
           (g_strv_contains(totals, name) && !is_floating(window) &&
            !(window->window->framed && window->window->frame.rows));
}

static enum tolerance_grade compute_grade(struct walk *w, const struct expr *e)
{
    enum tolerance_grade args = worst_of(w, e->args);
    /* A small error can grow without bound in a comparison, a rounding or a divisor. */
    enum tolerance_grade grown = args == TOLERANCE_SUMMED ? TOLERANCE_LOOSE : args;

    switch (e->op) {
    case OP_COLUMN:
        return e->relation->block ? output_grade(w, e->relation->block, e->column)
                                  : TOLERANCE_EXACT;
    case OP_COMPUTED:
    case OP_CONSTANT: /* either may be a quotient */
        return e->rounded ? TOLERANCE_CLOSE : TOLERANCE_EXACT;
    case OP_CASE:
    case OP_COALESCE:
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
    case OP_ABS:
    case OP_MIN:
    case OP_MAX:
        return args;
    case OP_DIVIDE:
        return MAX(TOLERANCE_CLOSE, grade_of(w, expr_arg(e, 1)) > TOLERANCE_CLOSE ? grown : args);
    case OP_SUM:
        return is_floating(e) ? MAX(TOLERANCE_SUMMED, args) : args;
    case OP_COUNT_DISTINCT:
        return w->estimates_allowed ? TOLERANCE_OPEN : grown;
    case OP_ESTIMATE_DISTINCT:
    case OP_PERCENTILE:
        return TOLERANCE_OPEN;
    case OP_WINDOW:
        return ignores_ties(e) ? grown : MAX(TOLERANCE_LOOSE, grown);
    default:
        return grown;
    }
}

static enum tolerance_grade grade_of(struct walk *w, const struct expr *e)
{
    int known = GPOINTER_TO_INT(g_hash_table_lookup(w->known, e));

    if (!known) {
        known = 1 + (int)compute_grade(w, e);
        g_hash_table_insert(w->known, (void *)e, GINT_TO_POINTER(known));
    }
    return (enum tolerance_grade)(known - 1);
}

static bool has_quotient(struct walk *w, const struct expr *e);

static bool output_has_quotient(struct walk *w, const struct block *block, size_t column)
{
    for (size_t i = 0; i < block->branches.count; i++)
        if (output_has_quotient(w, block->branches.at[i], column))
            return true;
    return !block->branches.count && has_quotient(w, block->outputs.at[column]);
}

static bool has_quotient(struct walk *w, const struct expr *e)
{
    if (g_hash_table_contains(w->searched, e))
        return false;

    bool found = e->op == OP_DIVIDE ||
                 (e->op == OP_COMPUTED && e->definition && has_quotient(w, e->definition)) ||
                 (e->op == OP_COLUMN && e->relation->block &&
                  output_has_quotient(w, e->relation->block, e->column));
    for (size_t i = 0; !found && i < e->args.count; i++)
        found = has_quotient(w, expr_arg(e, i));
    if (!found)
        g_hash_table_add(w->searched, (void *)e);
    return found;
}

static void visit(struct walk *w, const struct block *block, bool top)
{
    if (!g_hash_table_add(w->known, (void *)block))
        return;
    w->rows_open |= (!top && block->limit >= 0) || worst_of(w, block->filter) > TOLERANCE_CLOSE ||
                    worst_of(w, block->keys) > TOLERANCE_CLOSE;
    for (size_t i = 0; i < block->branches.count; i++)
        visit(w, block->branches.at[i], false);
    for (size_t i = 0; i < block->relations.count; i++) {
        const struct relation *relation = block->relations.at[i];
        w->rows_open |= worst_of(w, relation->on) > TOLERANCE_CLOSE;
        if (relation->block)
            visit(w, relation->block, false);
    }
}

static bool may_estimate_top_n(const struct plan_read *read)
{
    const struct source_model *source = read->source;

    for (size_t i = 0; read->model_options.approximate && i < source->model->measure_count; i++)
        if (source->model->measures[i].function == CATALOG_TOP_N)
            return true;
    return false;
}

static void find_keys(struct tolerance *tolerance, const struct block *top)
{
    tolerance->keys = g_new(size_t, top->order.count);
    for (size_t i = 0; i < top->order.count; i++) {
        int column = expr_find(top->outputs, top->order.at[i].key);
        if (column < 0 || tolerance->grades[column] > TOLERANCE_CLOSE)
            break;
        tolerance->keys[tolerance->key_count++] = (size_t)column;
        /* Values that are nearly equal may change places, and take the later keys with them. */
        if (tolerance->grades[column] == TOLERANCE_CLOSE)
            break;
    }
    tolerance->keys_complete = tolerance->key_count == top->order.count;
}

struct tolerance tolerance_of(const struct plan *plan, size_t width)
{
    const struct block *top = plan->tree;
    struct tolerance tolerance = {.grades = g_new0(enum tolerance_grade, width), .rows_open = true};

    /* Nothing is known of a split's rows: every difference counts, and none is proof. */
    if (!top || top->outputs.count != width)
        return tolerance;

    struct walk w = {.known = g_hash_table_new(NULL, NULL),
                     .searched = g_hash_table_new(NULL, NULL)};
    for (size_t i = 0; i < plan->read_count; i++) {
        w.estimates_allowed |= plan->reads[i].model_options.approximate;
        w.rows_open |= top->limit >= 0 && may_estimate_top_n(&plan->reads[i]);
    }
    visit(&w, top, true);
    for (size_t i = 0; i < width; i++) {
        tolerance.grades[i] = output_grade(&w, top, i);
        /* An index's totals settle a doubt about such a sum, but show nothing of a quotient. */
        if (tolerance.grades[i] == TOLERANCE_SUMMED && !output_has_quotient(&w, top, i))
            tolerance.grades[i] = TOLERANCE_LOOSE;
    }
    tolerance.rows_open = w.rows_open;
    find_keys(&tolerance, top);
    g_hash_table_unref(w.known);
    g_hash_table_unref(w.searched);
    return tolerance;
}

void tolerance_clear(struct tolerance *tolerance)
{
    g_free(tolerance->grades);
    g_free(tolerance->keys);
    *tolerance = (struct tolerance){0};
}

#include "policy/planner/emit/emitter.h"

#include "policy/planner/bind/bounds.h"
#include "policy/planner/bind/logic.h"

#include <glib.h>
#include <string.h>

static void emit_block(struct emitter *out, const struct block *block, bool top);

/* A block that only picks and sorts the columns of the one beneath it is written as that one. */
static const struct block *simplified(struct analysis *an, const struct block *block)
{
    if (block->relations.count != 1 || block->filter.count || block->grouped)
        return block;
    const struct block *inner = block->relations.at[0]->block;
    if (!inner || !(inner = simplified(an, inner))->grouped || inner->limit >= 0)
        return block;

    struct block *merged = NEW(an, struct block);
    *merged = *inner;
    merged->outputs.count = merged->order.count = 0;
    merged->limit = block->limit;
    merged->offset = block->offset;
    for (size_t i = 0; i < block->outputs.count; i++) {
        if (block->outputs.at[i]->op != OP_COLUMN)
            return block;
        LIST_ADD(an, merged->outputs, inner->outputs.at[block->outputs.at[i]->column]);
    }
    for (size_t i = 0; i < block->order.count; i++) {
        struct order order = block->order.at[i];
        if (order.key->op != OP_COLUMN)
            return block;
        order.key = inner->outputs.at[order.key->column];
        LIST_ADD(an, merged->order, order);
    }
    return merged;
}

static void emit_table(struct emitter *out, const struct block *block, size_t position)
{
    const struct relation *relation = block->relations.at[position];
    const struct catalog_model *model = relation->model;
    const struct catalog_table *table = &model->tables[relation->model_table];
    int number = emit_relation_number(out, relation);

    emit(out, "%s%n.%n AS T%d",
         !position     ? ""
         : table->left ? " LEFT JOIN "
                       : " INNER JOIN ",
         table->database, table->name, number);
    for (size_t i = 0; i < position; i++) {
        const struct relation *parent = block->relations.at[i];
        for (size_t k = 0; parent->model_table == table->parent && k < table->key_count; k++)
            emit(out, " %s T%d.%n = T%d.%n", k ? "AND" : "ON", emit_relation_number(out, parent),
                 model->columns[table->keys[k].foreign].name, number,
                 model->columns[table->keys[k].primary].name);
    }
}

static expr_list conditions_at(struct analysis *an, const struct block *block, size_t position)
{
    expr_list conditions = {0};

    for (size_t i = 0; i < block->filter.count; i++) {
        analysis_spend(an, block->filter.at[i]->size);
        if (block_join_of(block, block->filter.at[i]) == position)
            LIST_ADD(an, conditions, block->filter.at[i]);
    }
    return conditions;
}

static void emit_derived(struct emitter *out, const struct block *block, size_t position)
{
    const struct relation *relation = block->relations.at[position];
    expr_list on = relation->left ? relation->on : conditions_at(out->an, block, position);

    emit(out, !position        ? "("
              : relation->left ? " LEFT JOIN ("
              : on.count       ? " INNER JOIN ("
                               : " CROSS JOIN (");
    emit_block(out, relation->block, false);
    emit(out, ") AS T%d", emit_relation_number(out, relation));
    if (position && (on.count || relation->left)) {
        emit(out, on.count ? " ON " : " ON TRUE");
        emit_filter(out, on);
    }
}

/* The hint only orders Kylin's candidates; the reply is checked whichever it takes. Kylin reads it
 * up to the last end of a comment on its line, even one in a string. */
static void emit_hint(struct emitter *out)
{
    const char *separator = "/*+ MODEL_PRIORITY(";

    for (size_t i = 0; i < out->models.count; i++) {
        const char *name = out->models.at[i];
        if (name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")] ||
            g_ascii_isdigit(name[0]))
            continue;
        emit(out, "%s%s", separator, name);
        separator = ", ";
    }
    emit(out, separator[0] == ',' ? ") */\n" : "");
    out->models.count = 0;
}

static const struct expr *first_column(const struct expr *e)
{
    for (size_t i = 0; !e->relation; i++)
        if (expr_arg(e, i)->has_column)
            return first_column(expr_arg(e, i));
    return e;
}

/* While it tries the models, Kylin swaps a key for an equal computed column of any of them, and
 * does not swap it back: an index without that column then gives 1 for the key. So a computed key
 * stands in a CASE that always chooses it, and that Calcite cannot see through. */
static void emit_item(struct emitter *out, const struct block *block, const struct expr *e)
{
    if (!block->grouped || !block_reads_tables(block) || e->has_aggregate || !e->has_column ||
        emit_is_name(e)) {
        emit_expression(out, e);
        return;
    }
    emit(out, "CASE WHEN (CASE WHEN ");
    emit_stored(out, first_column(e));
    emit(out, " IS NULL THEN 'y' ELSE 'n' END || '') <> '' THEN %e END", e);
}

static void emit_outputs(struct emitter *out, const struct block *block, bool top)
{
    for (size_t i = 0; i < block->outputs.count; i++) {
        const struct expr *e = block->outputs.at[i];
        emit(out, i ? ", " : "");
        /* Kylin cuts a timestamp in a reply to milliseconds, but not its text. */
        bool text = top && expr_is(e, SQL_TYPE_DATETIME) && e->has_column && e->op != OP_TRUNCATE;
        emit(out, text ? "CAST(" : "");
        if (e->has_column)
            emit_item(out, block, e);
        else
            emit_typed(out, e);
        emit(out, text ? " AS VARCHAR)" : "");
        emit(out, " AS C%d", (int)i);
    }
}

static void emit_order(struct emitter *out, const struct block *block)
{
    for (size_t i = 0; i < block->order.count; i++) {
        const struct order *order = &block->order.at[i];
        int output = expr_find(block->outputs, order->key);
        emit(out, i ? ", " : " ORDER BY ");
        if (output >= 0)
            emit(out, "C%d", output);
        else
            emit_item(out, block, order->key);
        emit(out, "%s NULLS %s", order->descending ? " DESC" : "",
             order->nulls_first ? "FIRST" : "LAST");
    }
}

static void emit_block(struct emitter *out, const struct block *block, bool top)
{
    for (size_t i = 0; i < block->branches.count; i++) {
        emit(out, i ? " UNION ALL " : "");
        emit_block(out, block->branches.at[i], false);
    }
    if (block->branches.count)
        return;
    block = simplified(out->an, block);
    emit(out, "SELECT ");
    emit_hint(out);
    emit_outputs(out, block, top);
    emit(out, " FROM ");
    for (size_t i = 0; i < block->relations.count; i++) {
        if (block->relations.at[i]->table)
            emit_table(out, block, i);
        else
            emit_derived(out, block, i);
    }
    expr_list where = conditions_at(out->an, block, 0);
    emit(out, where.count ? " WHERE " : "");
    emit_filter(out, where);
    for (size_t i = 0; i < block->keys.count; i++) {
        emit(out, i ? ", " : " GROUP BY ");
        emit_item(out, block, block->keys.at[i]);
    }
    emit_order(out, block);

    /* Without a LIMIT of its own, a statement gets Kylin's, which cuts the result silently. */
    if (block->offset >= INT32_MAX)
        analysis_fail(out->an, FAULT_SYNTAX, "Kylin cannot take so large an OFFSET");
    if (top || block->limit >= 0)
        emit(out, " LIMIT %l",
             MIN(block->limit < 0 ? INT32_MAX : block->limit, INT32_MAX - block->offset));
    if (block->offset)
        emit(out, " OFFSET %l", block->offset);
}

/* Calcite turns comparisons and lists into ranges in the order of UTF-16, and both engines sort by
 * code point. The two differ only in that UTF-16 puts U+E000 to U+FFFF last. */
static bool has_disputed_order(const char *sql)
{
    return strpbrk(sql, "\xee\xef") && strpbrk(sql, "\xf0\xf1\xf2\xf3\xf4");
}

/* How many rows the block's FROM could give. Notes in `out` what holds for the whole query. */
static double survey(struct emitter *out, const struct block *block)
{
    double rows = !block->branches.count;

    for (size_t i = 0; i < block->branches.count; i++)
        rows += survey(out, block->branches.at[i]);
    for (size_t i = 0; i < block->relations.count; i++) {
        const struct relation *r = block->relations.at[i];
        if (r->block) {
            double given = survey(out, r->block);
            /* A row of the first may stand for all those of its group. */
            if (i && r->block->grouped && !r->block->keys.count)
                given = 1;
            rows *= i && r->block->limit >= 0 ? MIN(given, (double)r->block->limit) : given;
        } else if (!r->model_table) {
            rows *= MAX(catalog_model_rows(r->model), 1);
            if (rows > (double)BOUNDS_MOST_ROWS)
                analysis_fail(out->an, FAULT_TYPE, "model %s has 10^13 rows or more",
                              r->model->name);
            out->kylin_zone_name = r->model->project->changing_zone;
        }
    }
    if (block->grouped || block_reads_other_rows(block))
        out->most_rows = MAX(out->most_rows, rows);
    return rows;
}

static void emit_statement(void *arg)
{
    struct emitter *out = arg;
    struct analysis *an = out->an;

    for (size_t i = 0; i < out->top->outputs.count; i++)
        out->top->outputs.at[i] = logic_plain(an, out->top->outputs.at[i]);
    survey(out, out->top);
    emit_block(out, out->top, true);
    out->result.text = analysis_copy(an, out->sql.data, out->sql.len);
    if (has_disputed_order(out->result.text))
        analysis_fail(an, FAULT_TYPE,
                      "Kylin would put characters beyond U+FFFF, such as emoji, before those from "
                      "U+E000, such as full-width letters");
}

struct kylin_sql kylin_sql_write(struct analysis *an, struct block *top, name_list models,
                                 const struct zone *zone, family_set barred)
{
    struct emitter out = {an, top, models, zone, barred, .sql.limit = KYLIN_SQL_MAX_BYTES};
    bool written = analysis_try(an, emit_statement, &out);

    buf_free(&out.sql);
    zone_free(out.kylin_zone);
    if (!written)
        analysis_fail(an, an->fault, "%s", an->detail.text);
    return out.result;
}

#include "policy/planner/bind/block.h"

#include <glib.h>
#include <string.h>

struct block *block_new(struct analysis *an)
{
    struct block *block = NEW(an, struct block);
    block->limit = -1;
    return block;
}

struct block *block_over(struct analysis *an, struct block *inner)
{
    struct block *block = block_new(an);
    struct relation *relation = NEW(an, struct relation);

    relation->block = inner;
    LIST_ADD(an, block->relations, relation);
    return block;
}

const struct expr *relation_column(struct analysis *an, const struct relation *relation,
                                   size_t column)
{
    struct expr node = {.op = OP_COLUMN, .relation = relation, .column = column};

    if (relation->table) {
        node.type = relation->table->columns[column].type;
        if (node.type.id == SQL_TYPE_OTHER)
            analysis_fail(an, FAULT_TYPE,
                          "column %s has a type or collation that Kylin could treat differently",
                          relation->table->columns[column].name);
    } else {
        node.type = relation->block->outputs.at[column]->type;
        node.rounded = relation->block->outputs.at[column]->rounded;
        node.wide = relation->block->outputs.at[column]->wide;
        for (size_t i = 0; i < relation->block->branches.count; i++)
            node.wide |= relation->block->branches.at[i]->outputs.at[column]->wide;
    }
    return expr_make(an, node);
}

bool block_has_relation(const struct block *block, const struct relation *relation)
{
    for (size_t i = 0; i < block->relations.count; i++)
        if (block->relations.at[i] == relation)
            return true;
    return false;
}

bool block_reads_tables(const struct block *block)
{
    for (size_t i = 0; i < block->relations.count; i++)
        if (block->relations.at[i]->table)
            return true;
    return false;
}

table_list block_tables(struct analysis *an, const struct block *block)
{
    table_list tables = {0};

    for (size_t i = 0; i < block->relations.count; i++) {
        size_t first = 0;
        while (block->relations.at[first]->table != block->relations.at[i]->table)
            first++;
        if (first == i)
            LIST_ADD(an, tables, block->relations.at[i]->table);
    }
    return tables;
}

/* The position of the last of the relations that e reads. Lowers *first to that of the first. */
static size_t last_relation(const struct block *block, const struct expr *e, size_t *first)
{
    size_t last = 0;

    for (size_t i = 0; e->op == OP_COLUMN && i < block->relations.count; i++)
        if (block->relations.at[i] == e->relation)
            *first = MIN(*first, last = i);
    for (size_t i = 0; i < e->args.count; i++) {
        size_t position = last_relation(block, expr_arg(e, i), first);
        last = MAX(last, position);
    }
    return last;
}

size_t block_join_of(const struct block *block, const struct expr *condition)
{
    size_t first = SIZE_MAX, last = last_relation(block, condition, &first);
    const struct relation *relation = block->relations.at[last];
    return first < last && relation->block && !relation->left ? last : 0;
}

bool block_reads_other_rows(const struct block *block)
{
    for (size_t i = 0; i < block->outputs.count; i++)
        if (block->outputs.at[i]->has_window)
            return true;
    return block->limit >= 0;
}

bool expr_nullable(const struct expr *e)
{
    if (e->op == OP_COLUMN)
        return !e->relation->table || e->relation->left ||
               e->relation->table->columns[e->column].nullable;
    if (e->op == OP_CONSTANT || e->op == OP_IS_NULL || e->op == OP_SAME || e->op == OP_COUNT ||
        e->op == OP_COUNT_DISTINCT || e->op == OP_ESTIMATE_DISTINCT)
        return false;

    /* A decimal can overflow to NULL, and so can a date. */
    bool total =
        e->op == OP_AND || e->op == OP_OR || e->op == OP_NOT || e->op == OP_IN ||
        e->op == OP_CASE || e->op == OP_COALESCE || op_is_comparison(e->op) ||
        (e->op == OP_CAST && !expr_is(e, SQL_TYPE_DECIMAL)) ||
        ((e->op == OP_ADD || e->op == OP_SUBTRACT || e->op == OP_MULTIPLY || e->op == OP_ABS) &&
         expr_is(e, SQL_TYPE_INTEGER));
    size_t nullable = 0;
    for (size_t i = 0; total && i < e->args.count; i++) {
        bool condition = e->op == OP_CASE && case_is_condition(i, e->args.count);
        nullable += !condition && expr_nullable(expr_arg(e, i));
    }
    return !total || (e->op == OP_COALESCE ? nullable == e->args.count : nullable > 0);
}

void names_add_once(struct analysis *an, name_list *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->at[i], name) == 0)
            return;
    LIST_ADD(an, *names, name);
}

static void find_names(struct analysis *an, const struct expr *e, name_list *names)
{
    analysis_spend(an, 1);
    if (e->op == OP_COMPUTED)
        find_names(an, e->definition, names);
    else if (e->op == OP_COLUMN && !e->relation->table)
        find_names(an, e->relation->block->outputs.at[e->column], names);
    else if (e->op == OP_COLUMN && names->count < 3)
        LIST_ADD(an, *names, e->relation->table->columns[e->column].name);
    for (size_t i = 0; i < e->args.count && names->count < 3; i++)
        find_names(an, expr_arg(e, i), names);
}

const char *expr_describe(struct analysis *an, const struct expr *e)
{
    name_list names = {0};

    find_names(an, e, &names);
    if (!names.count)
        return "a constant";
    if (e->op == OP_COLUMN)
        return names.at[0];
    if (names.count == 1)
        return analysis_printf(an, "an expression of %s", names.at[0]);
    return analysis_printf(an, "an expression of %s%s%s%s", names.at[0],
                           names.count > 2 ? ", " : " and ", names.at[1],
                           names.count > 2 ? " and more" : "");
}

#include "policy/planner/match/match.h"

#include "policy/planner/bind/date_format.h"
#include "policy/planner/bind/date_parse.h"
#include "policy/planner/bind/lower.h"
#include "policy/planner/bind/text.h"

#include <string.h>
#include <strings.h>

struct computed {
    int column; /* in model->columns */
    const struct expr *definition;
};

/* The computed columns that mean the same in both engines. Few queries need them. */
struct computed_list {
    bool read;
    LIST(struct computed) all;
};

static int table_of(const struct match *m, const struct relation *relation)
{
    for (size_t t = 0; t < m->model->table_count; t++)
        if (m->relations[t] == relation)
            return (int)t;
    return -1;
}

static bool is_column(const struct expr *e, const struct relation *relation, const char *name)
{
    return e->op == OP_COLUMN && e->relation == relation &&
           strcasecmp(relation->table->columns[e->column].name, name) == 0;
}

/* Keys are matched pair by pair: Kylin would take a = x AND b = y for a = y AND b = x. */
static bool is_key(const struct match *m, const struct catalog_table *table, size_t key,
                   const struct relation *child, const struct expr *condition)
{
    const char *foreign = m->model->columns[table->keys[key].foreign].name;
    const char *primary = m->model->columns[table->keys[key].primary].name;

    for (size_t side = 0; condition->op == OP_EQ && side < 2; side++)
        if (is_column(expr_arg(condition, side), m->relations[table->parent], foreign) &&
            is_column(expr_arg(condition, 1 - side), child, primary))
            return true;
    return false;
}

/* Takes the join's keys out of the conditions. False, and no change, if one is missing. */
static bool take_keys(const struct match *m, const struct catalog_table *table,
                      const struct relation *child, expr_list *conditions)
{
    expr_list rest = *conditions;

    analysis_spend(m->an, rest.count * table->key_count);
    for (size_t key = 0; key < table->key_count; key++) {
        expr_list kept = {0};
        for (size_t i = 0; i < rest.count; i++)
            if (!is_key(m, table, key, child, rest.at[i]))
                LIST_ADD(m->an, kept, rest.at[i]);
        if (kept.count == rest.count)
            return false;
        rest = kept;
    }
    *conditions = rest;
    return table->key_count > 0;
}

static void match_table(struct match *m, size_t t)
{
    const struct catalog_table *table = &m->model->tables[t];

    for (size_t i = 0; i < m->block->relations.count && !m->relations[t]; i++) {
        const struct relation *relation = m->block->relations.at[i];
        expr_list on = relation->on;
        if (relation->table != m->source->tables[t] || relation->left != table->left ||
            table_of(m, relation) >= 0)
            continue;
        if (table->left ? take_keys(m, table, relation, &on) && !on.count
                        : take_keys(m, table, relation, &m->filter)) {
            m->relations[t] = relation;
            m->joined |= UINT64_C(1) << t;
        }
    }
}

static bool check_joins(const struct match *m, struct verdict *verdict)
{
    const struct catalog_model *model = m->model;

    for (size_t i = 0; i < m->block->relations.count; i++) {
        const struct relation *relation = m->block->relations.at[i];
        if (table_of(m, relation) < 0)
            return verdict_miss(verdict, REASON_JOIN_MISMATCH,
                                "model %s has no %s join to %s on just the query's conditions",
                                model->name, relation->left ? "LEFT" : "INNER",
                                relation->table->name);
    }
    /* The user may have no right to know the tables that are left out, so they are not named. */
    for (size_t t = 1; t < model->table_count; t++) {
        const struct catalog_table *table = &model->tables[t];
        if (!m->relations[t] && (!table->left || table->to_many || table->non_equi))
            return verdict_miss(verdict, REASON_JOIN_MISMATCH,
                                "the query leaves out a join of model %s that can %s rows",
                                model->name, table->left ? "repeat" : "remove");
    }
    /* Kylin would move such a condition into the join, which is then not the model's. */
    for (size_t i = 0; i < m->filter.count; i++) {
        const struct expr *e = m->filter.at[i];
        if (e->op == OP_EQ && expr_arg(e, 0)->op == OP_COLUMN && expr_arg(e, 1)->op == OP_COLUMN &&
            expr_arg(e, 0)->relation != expr_arg(e, 1)->relation)
            return verdict_miss(verdict, REASON_JOIN_MISMATCH, "model %s does not join %s to %s",
                                model->name, expr_describe(m->an, expr_arg(e, 0)),
                                expr_describe(m->an, expr_arg(e, 1)));
    }
    return true;
}

/* Whether a column of Kylin's type holds every value of the other type. */
static bool holds(struct sql_type kylin, struct sql_type source)
{
    if (kylin.id != source.id)
        return false;
    if (kylin.id == SQL_TYPE_DECIMAL)
        return kylin.scale == source.scale && kylin.precision >= source.precision;
    return kylin.id != SQL_TYPE_INTEGER || kylin.precision >= source.precision;
}

struct reading {
    const struct match *match;
    int column;
};

static void read_computed(void *arg)
{
    const struct match *m = ((struct reading *)arg)->match;
    int at = ((struct reading *)arg)->column;
    const struct catalog_column *column = &m->model->columns[at];
    const struct expr *e = lower_computed(m->an, m->model, m->relations, column->parsed);

    /* Kylin types the result by its own rules, so only the kind and the scale must agree. */
    if (e && e->has_column && e->op != OP_COLUMN && !e->has_aggregate &&
        column->type.id == e->type.id && column->type.scale == e->type.scale)
        LIST_ADD(m->an, m->computed->all, ((struct computed){at, e}));
}

static void read_all_computed(const struct match *m)
{
    m->computed->read = true;
    for (size_t i = 0; i < m->model->column_count; i++) {
        const struct catalog_column *column = &m->model->columns[i];
        /* One that cannot be read is of no use, and of no harm. */
        if (column->parsed && m->relations[column->table])
            analysis_try(m->an, read_computed, &(struct reading){m, (int)i});
    }
}

static struct match *match_from(struct analysis *an, const struct block *block,
                                const struct source_model *source, const struct relation *fact)
{
    struct match *m = NEW(an, struct match);

    *m = (struct match){.an = an,
                        .block = block,
                        .source = source,
                        .model = source->model,
                        .relations = {fact},
                        .joined = 1,
                        .filter = block->filter};
    for (size_t t = 1; t < m->model->table_count; t++)
        if (m->relations[m->model->tables[t].parent] && !m->model->tables[t].non_equi)
            match_table(m, t);
    return m;
}

struct match *match_joins(struct analysis *an, const struct block *block,
                          const struct source_model *source, struct model_options_hook rules,
                          struct verdict *verdict)
{
    bool tried = false;

    for (size_t i = 0; i < block->relations.count; i++) {
        const struct relation *fact = block->relations.at[i];
        if (fact->left || fact->table != source->tables[0])
            continue;
        struct match *m = match_from(an, block, source, fact);
        tried = true;
        if (check_joins(m, verdict)) {
            m->computed = NEW(an, struct computed_list);
            m->model_options = model_options_for(rules, source);
            return m;
        }
    }
    if (!tried)
        verdict_miss(verdict, REASON_JOIN_MISMATCH,
                     "the query keeps rows that have no match in the fact table of model %s",
                     source->model->name);
    return NULL;
}

struct match *match_for(const struct match *match, const struct block *block)
{
    struct match *m = NEW(match->an, struct match);
    *m = *match;
    m->block = block;
    return m;
}

int match_computed(const struct match *m, const struct expr *e)
{
    if (e->op == OP_COLUMN || !e->has_column)
        return -1;
    if (!m->computed->read)
        read_all_computed(m);
    for (size_t i = 0; i < m->computed->all.count; i++)
        if (expr_equal(m->computed->all.at[i].definition, e))
            return m->computed->all.at[i].column;
    return -1;
}

int match_column(const struct match *m, const struct expr *e)
{
    if (e->op == OP_COMPUTED) {
        int column = match_computed(m, e->definition);
        return column >= 0 && strcmp(m->model->columns[column].name, e->text) == 0 ? column : -1;
    }
    int t = e->op == OP_COLUMN ? table_of(m, e->relation) : -1;
    if (t < 0)
        return -1;
    const struct source_table *table = e->relation->table;
    int column = catalog_find_keyed(m->model, t, table->columns[e->column].name,
                                    table->name_keys[e->column]);
    return column >= 0 && !m->model->columns[column].expression ? column : -1;
}

static bool are_keys(const struct catalog_table *table, int a, int b)
{
    for (size_t i = 0; i < table->key_count; i++)
        if ((table->keys[i].foreign == a && table->keys[i].primary == b) ||
            (table->keys[i].foreign == b && table->keys[i].primary == a))
            return true;
    return false;
}

bool match_equivalent(const struct match *m, int a, int b)
{
    for (size_t t = 1; a != b && t < m->model->table_count; t++) {
        const struct catalog_table *table = &m->model->tables[t];
        if (!table->left && table->flattened && are_keys(table, a, b))
            return true;
    }
    return a == b;
}

static bool follows_partition(const struct catalog_model *model, int column)
{
    for (size_t t = 1; t < model->table_count && model->partition_column >= 0; t++)
        if (are_keys(&model->tables[t], column, model->partition_column))
            return true;
    return column == model->partition_column;
}

static bool spells_dates(const struct catalog_model *model, int column)
{
    enum sql_type_id type = model->columns[column].type.id;
    return (type == SQL_TYPE_STRING || type == SQL_TYPE_INTEGER) && model->partition_format &&
           follows_partition(model, column);
}

const char *match_date_format(struct analysis *an, const struct catalog_model *model, int column)
{
    const char *format =
        spells_dates(model, column) ? date_format_from_java(an, model->partition_format) : NULL;
    return format && date_format_sorts(format) ? format : NULL;
}

const struct expr *match_spelled_date(struct analysis *an, const struct catalog_model *model,
                                      int column, const struct expr *constant)
{
    const char *format = match_date_format(an, model, column);

    if (!format || !(expr_is(constant, SQL_TYPE_STRING) || expr_is(constant, SQL_TYPE_INTEGER)))
        return NULL;
    /* A coarser format than days is read as the first day of its month or year. */
    const char *text = text_operand(an, constant)->text;
    const char *missing = strstr(format, "%d") ? "" : strstr(format, "%m") ? " %d" : " %m %d";
    const char *first = &" 01 01"[6 - strlen(missing)];
    const struct expr *date =
        date_try_text(an, expr_string(an, analysis_printf(an, "%s%s", text, first)),
                      analysis_printf(an, "%s%s", format, missing));
    /* Only text that is spelled in full sorts as its date does. */
    return date && strcmp(date_format(an, date, format)->text, text) == 0 ? date : NULL;
}

bool match_type_fits(const struct catalog_model *model, int column, struct sql_type source)
{
    if (source.id == SQL_TYPE_DATE && spells_dates(model, column))
        return strstr(model->partition_format, "yyyy") && strstr(model->partition_format, "dd");
    return holds(model->columns[column].type, source);
}

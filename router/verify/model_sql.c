#include "router/verify/model_sql.h"

#include "backends/starrocks/metadata/database_info.h"
#include "parser/sql/lexer.h"
#include "policy/catalog/partition_format.h"
#include "router/verify/replay.h"

#include <string.h>

struct model_sql model_sql_start(const struct source_model *source, bool kylin)
{
    struct model_sql m = {source, kylin, {.limit = MODEL_SQL_LIMIT}};
    const char *name = source->model->name;

    buf_adds(&m.sql, "SELECT ");
    if (kylin && !g_ascii_isdigit(name[0]) &&
        !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")])
        buf_addf(&m.sql, "/*+ MODEL_PRIORITY(%s) */ ", name);
    return m;
}

char *model_sql_finish(struct model_sql *m)
{
    char *text = g_strdup(buf_text(&m->sql));

    buf_free(&m->sql);
    return text;
}

static void add_name(struct model_sql *m, const char *name)
{
    if (!m->kylin) {
        connection_add_name(&m->sql, name);
        return;
    }
    buf_addc(&m->sql, '"');
    for (; *name; name++)
        buf_add(&m->sql, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    buf_addc(&m->sql, '"');
}

const struct source_column *model_sql_source_column(const struct source_model *source, int column)
{
    const struct catalog_column *wanted = &source->model->columns[column];
    const struct source_table *table = source->tables[wanted->table];

    for (size_t i = 0; !wanted->expression && i < table->column_count; i++)
        if (g_ascii_strcasecmp(table->columns[i].name, wanted->name) == 0)
            return &table->columns[i];
    return NULL;
}

/* Kylin quotes names with double quotes or backticks, or not at all. */
static char *name_of(struct token t)
{
    char *name = g_malloc0(t.len + 1);

    if (t.kind == TOKEN_WORD || t.kind == TOKEN_QUOTED_NAME ||
        (t.kind == TOKEN_STRING && t.text[0] == '"'))
        token_value(t, name);
    return name;
}

/* The plain column that ALIAS.NAME stands for, if it is a number; otherwise -1. */
static int read_operand(const struct source_model *source, struct token first, struct lexer *lexer)
{
    const struct catalog_model *model = source->model;
    char *alias = name_of(first);
    bool dotted = token_is(lexer_next_code(lexer), ".");
    char *name = name_of(lexer_next_code(lexer));
    int operand = -1;

    for (size_t t = 0; dotted && operand < 0 && t < model->table_count; t++) {
        int column = g_ascii_strcasecmp(model->tables[t].alias, alias) == 0
                         ? catalog_find_column(model, (int)t, name)
                         : -1;
        const struct source_column *found =
            column >= 0 ? model_sql_source_column(source, column) : NULL;
        if (found && sql_type_is_number(found->type) &&
            (found->type.id == model->columns[column].type.id))
            operand = column;
    }
    g_free(name);
    g_free(alias);
    return operand;
}

/* A cast to BIGINT keeps Spark from overflowing. StarRocks widens by itself, so it is left out. */
static void add_definition(struct model_sql *m, const struct catalog_column *computed)
{
    struct lexer lexer = lexer_start(computed->expression, strlen(computed->expression));
    bool whole = computed->type.id == SQL_TYPE_INTEGER;

    buf_addc(&m->sql, '(');
    for (struct token t; !m->sql.failed && (t = lexer_next_code(&lexer)).kind != TOKEN_END;) {
        if (t.kind == TOKEN_NUMBER ||
            (t.kind == TOKEN_SYMBOL && t.len == 1 && strchr("+-*()", t.text[0]))) {
            buf_addf(&m->sql, " %.*s ", (int)t.len, t.text);
        } else if (token_is(t, "AS")) {
            m->sql.failed |= !whole || !token_is(lexer_next_code(&lexer), "BIGINT");
        } else if (!token_is(t, "CAST")) {
            int column = read_operand(m->source, t, &lexer);
            if (column < 0)
                m->sql.failed = true;
            else
                model_sql_add_column(m, "", column);
        }
    }
    buf_addc(&m->sql, ')');
}

void model_sql_add_column(struct model_sql *m, const char *before, int column)
{
    const struct catalog_column *wanted = &m->source->model->columns[column];
    const struct source_column *found = model_sql_source_column(m->source, column);

    buf_adds(&m->sql, before);
    if (m->kylin || found) {
        buf_addf(&m->sql, "T%d.", wanted->table);
        add_name(m, m->kylin ? wanted->name : found->name);
    } else if (wanted->expression) {
        add_definition(m, wanted);
    } else {
        m->sql.failed = true;
    }
}

char *model_sql_column(const struct source_model *source, int column)
{
    struct model_sql m = {source, false, {.limit = MODEL_SQL_LIMIT}};

    model_sql_add_column(&m, "", column);
    return model_sql_finish(&m);
}

static void add_table(struct model_sql *m, size_t t)
{
    const struct catalog_table *ours = &m->source->model->tables[t];
    const struct source_table *theirs = m->source->tables[t];

    if (m->kylin)
        add_name(m, ours->database);
    else
        add_database_name(&m->sql, theirs->catalog, theirs->database);
    buf_addc(&m->sql, '.');
    add_name(m, m->kylin ? ours->name : theirs->name);
    buf_addf(&m->sql, " T%zu", t);
}

void model_sql_add_from(struct model_sql *m)
{
    const struct catalog_model *model = m->source->model;

    buf_adds(&m->sql, " FROM ");
    add_table(m, 0);
    for (size_t t = 1; t < model->table_count; t++) {
        const struct catalog_table *join = &model->tables[t];
        if (!join->flattened && (!m->kylin || join->left))
            continue;
        m->sql.failed |= join->non_equi;
        buf_adds(&m->sql, join->left ? " LEFT JOIN " : " INNER JOIN ");
        add_table(m, t);
        for (size_t k = 0; k < join->key_count; k++) {
            model_sql_add_column(m, k ? " AND " : " ON ", join->keys[k].foreign);
            model_sql_add_column(m, " = ", join->keys[k].primary);
        }
    }
}

static void add_bound(struct model_sql *m, const struct partition_format *format,
                      const char *before, const char *relation, int64_t bound)
{
    model_sql_add_column(m, before, m->source->model->partition_column);
    buf_adds(&m->sql, relation);
    if (m->kylin && (format->type == SQL_TYPE_DATE || format->type == SQL_TYPE_DATETIME))
        buf_adds(&m->sql, format->type == SQL_TYPE_DATE ? "DATE " : "TIMESTAMP ");
    partition_format_add_literal(format, bound, &m->sql);
}

static void add_range(struct model_sql *m, struct range range)
{
    const struct catalog_model *model = m->source->model;
    struct partition_format format;

    if (range.start == INT64_MIN) {
        buf_adds(&m->sql, "1 = 1");
        return;
    }
    const struct source_column *found = model_sql_source_column(m->source, model->partition_column);
    enum sql_type_id type = m->kylin ? model->columns[model->partition_column].type.id
                            : found  ? found->type.id
                                     : SQL_TYPE_OTHER;
    if (!partition_format_init(&format, type, model->partition_format)) {
        m->sql.failed = true;
        return;
    }
    range = partition_format_cut(&format, range);
    add_bound(m, &format, "", " >= ", range.start);
    add_bound(m, &format, " AND ", " < ", range.end);
}

static void add_parts(struct model_sql *m, const struct catalog_segment *segment)
{
    const struct catalog_model *model = m->source->model;

    buf_adds(&m->sql, " AND (1 = 0");
    for (size_t p = 0; p < model->part_count; p++) {
        for (size_t c = 0; segment->has_part[p] && c < model->part_column_count; c++) {
            model_sql_add_column(m, c ? " AND " : " OR ", model->part_columns[c]);
            buf_adds(&m->sql, " = ");
            replay_add_string(&m->sql, model->parts[p].values[c],
                              strlen(model->parts[p].values[c]));
        }
    }
    buf_addc(&m->sql, ')');
}

static bool continues(const struct catalog_model *model, size_t i)
{
    const struct catalog_segment *before = &model->segments[i - 1], *next = &model->segments[i];

    return before->range.end == next->range.start &&
           (!model->part_count || memcmp(before->has_part, next->has_part, model->part_count) == 0);
}

void model_sql_add_segments(struct model_sql *m, const bool *chosen)
{
    const struct catalog_model *model = m->source->model;
    const char *before = " WHERE (";

    if (m->kylin && (!chosen || !memchr(chosen, false, model->segment_count)))
        return;
    for (size_t i = 0; i < model->segment_count; i++) {
        struct range range = model->segments[i].range;
        if (chosen && !chosen[i])
            continue;
        while (i + 1 < model->segment_count && (!chosen || chosen[i + 1]) &&
               continues(model, i + 1))
            range.end = model->segments[++i].range.end;
        buf_adds(&m->sql, before);
        add_range(m, range);
        if (model->part_column_count && !m->kylin)
            add_parts(m, &model->segments[i]);
        buf_addc(&m->sql, ')');
        before = " OR (";
    }
}

void model_sql_add_groups(struct model_sql *m, const struct catalog_index *index)
{
    for (size_t i = 0; i < index->dimension_count; i++)
        model_sql_add_column(m, i ? ", " : " GROUP BY ", index->dimensions[i]);
}

bool model_sql_can_filter(const struct catalog_model *model, const struct catalog_index *index)
{
    for (size_t t = 1; t < model->table_count; t++) {
        const struct catalog_table *join = &model->tables[t];
        for (size_t k = 0; !join->left && join->flattened && k < join->key_count; k++)
            if (join->keys[k].foreign == model->partition_column &&
                catalog_has_dimension(index, join->keys[k].primary))
                return true;
    }
    return catalog_has_dimension(index, model->partition_column);
}

/* A model's tables, their columns and the joins between them. */
#include "policy/catalog/catalog_draft.h"

#include "common/json_member.h"
#include "parser/sql/syntax.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_COLUMNS = 20000,
    KEY_SIZE = 1024,
};

/* Writes FIRST.SECOND in upper case. False if it is too long. */
static bool make_key(char key[KEY_SIZE], const char *first, const char *second)
{
    int len = snprintf(key, KEY_SIZE, "%s.%s", first, second);
    for (char *c = key; *c; c++)
        *c = g_ascii_toupper(*c);
    return len < KEY_SIZE;
}

bool catalog_tables_add(json_t *tables, json_t *table)
{
    char key[KEY_SIZE];
    return *member_text(table, "name") &&
           make_key(key, member_text(table, "database"), member_text(table, "name")) &&
           json_object_set(tables, key, table) == 0;
}

/* Drops the database of DB.TABLE.COLUMN, which Kylin reads as the table's default alias. */
static const char *without_database(const char *name)
{
    const char *dot = strchr(name, '.');
    return dot && strchr(dot + 1, '.') ? dot + 1 : name;
}

int draft_column(const struct draft *d, const char *name)
{
    if (!name)
        return -1;
    g_autofree char *key = g_ascii_strup(without_database(name), -1);
    const json_t *position = json_object_get(d->columns, key);
    return position ? (int)json_integer_value(position) : -1;
}

struct sql_type draft_type(const char *text)
{
    /* Kylin's default precision and scale are not SQL's. */
    return sql_type_parse(g_ascii_strcasecmp(text, "decimal") == 0 ? "decimal(19,4)" : text);
}

static int find_alias(const struct catalog_model *model, const char *alias, size_t len)
{
    for (size_t i = 0; i < model->table_count; i++)
        if (strlen(model->tables[i].alias) == len &&
            g_ascii_strncasecmp(model->tables[i].alias, alias, len) == 0)
            return (int)i;
    return -1;
}

/* The table's entry in /tables, or else the summary that comes with the model. */
static const json_t *describe(const struct draft *d, const struct catalog_table *table)
{
    char key[KEY_SIZE];
    size_t i;
    const json_t *entry;

    if (!make_key(key, table->database, table->name))
        return NULL;
    if (json_object_get(d->input->tables, key))
        return json_object_get(d->input->tables, key);
    json_array_foreach (json_object_get(d->input->model, "simplified_tables"), i, entry)
        if (g_ascii_strcasecmp(member_text(entry, "table"), key) == 0)
            return entry;
    return NULL;
}

static void name_table(struct draft *d, struct catalog_table *table, const char *identity,
                       const char *alias)
{
    const char *dot = strchr(identity, '.');
    if (!dot)
        draft_fail(d, "its table \"%s\" is not named DATABASE.TABLE", identity);
    if (!*alias)
        alias = dot + 1;
    if (find_alias(d->model, alias, strlen(alias)) >= 0)
        draft_fail(d, "two of its tables have the alias %s", alias);
    table->database = draft_upper(d, identity, (size_t)(dot - identity));
    table->name = draft_upper(d, dot + 1, strlen(dot + 1));
    table->alias = draft_upper(d, alias, strlen(alias));

    const json_t *entry = describe(d, table);
    if (json_array_size(json_object_get(entry, "columns")) == 0)
        draft_fail(d, "Kylin lists no columns for its table %s", identity);
    d->model->table_count++;
    if (!*member_text(entry, "last_snapshot_path"))
        return;
    table->has_snapshot = true;
    table->snapshot_partitioned = *member_text(entry, "snapshot_partition_col");
    table->snapshot_at = draft_millis(member_integer(entry, "snapshot_last_modified"));
    table->modified_at = draft_millis(member_integer(entry, "last_modified"));
}

static void read_join(struct draft *d, struct catalog_table *table, const json_t *entry)
{
    const json_t *join = json_object_get(entry, "join");
    const json_t *condition = json_object_get(join, "non_equi_join_condition");
    const char *type = member_text(join, "type");

    name_table(d, table, member_text(entry, "table"), member_text(entry, "alias"));
    table->left = g_ascii_strcasecmp(type, "LEFT") == 0;
    if (!table->left && g_ascii_strcasecmp(type, "INNER") != 0)
        draft_fail(d, "the join of %s has the unknown type \"%s\"", table->alias, type);
    table->non_equi = condition && !json_is_null(condition);
    table->flattened = g_ascii_strcasecmp(member_text(entry, "flattenable"), "normalized") != 0;
    table->to_many = g_str_has_suffix(member_text(entry, "join_relation_type"), "_TO_MANY");
}

/* The position of the table that this one is joined to, or -1 if that has none yet. */
static int find_parent(const struct draft *d, const json_t *entry)
{
    const json_t *join = json_object_get(entry, "join");
    const char *key = json_string_value(json_array_get(json_object_get(join, "foreign_key"), 0));
    const char *alias = key ? without_database(key) : member_text(join, "foreign_table");
    return find_alias(d->model, alias, strcspn(alias, "."));
}

/* Kylin lists joins in any order. entries[] receives the entry behind each joined table. */
static void order_tables(struct draft *d, struct catalog_table *tables, const json_t *joins,
                         const json_t **entries)
{
    uint64_t placed = 0;
    while (d->model->table_count <= json_array_size(joins)) {
        uint64_t before = placed;
        const char *orphan = "";
        size_t i;
        const json_t *entry;
        json_array_foreach (joins, i, entry) {
            if (placed >> i & 1)
                continue;
            struct catalog_table *table = &tables[d->model->table_count];
            table->parent = find_parent(d, entry);
            if (table->parent < 0) {
                orphan = member_text(entry, "table");
                continue;
            }
            entries[d->model->table_count] = entry;
            placed |= UINT64_C(1) << i;
            read_join(d, table, entry);
        }
        if (placed == before)
            draft_fail(d, "no chain of joins leads from its fact table to %s", orphan);
    }
}

static void add_column(struct draft *d, struct catalog_column *columns, int table, const char *name,
                       const char *type, const char *expression)
{
    char key[KEY_SIZE];
    if (!*name || !make_key(key, d->model->tables[table].alias, name))
        draft_fail(d, "a column of %s has no usable name", d->model->tables[table].alias);

    /* A table's entry may list a computed column as if it were stored. */
    const json_t *known = json_object_get(d->columns, key);
    if (known && !expression)
        return;
    size_t position = known ? (size_t)json_integer_value(known) : d->model->column_count++;
    struct catalog_column *column = &columns[position];
    *column = (struct catalog_column){
        .table = table,
        .name = draft_upper(d, name, strlen(name)),
        .type = draft_type(type),
        .padded = g_ascii_strncasecmp(type, "char", strlen("char")) == 0,
        .expression = expression ? draft_copy(d, expression) : NULL,
        .parsed = expression ? syntax_try_computed(d->arena, expression) : NULL,
    };
    json_object_set_new(d->columns, key, json_integer((json_int_t)position));
}

static void read_columns(struct draft *d)
{
    struct catalog_model *model = d->model;
    const json_t *computed = json_object_get(d->input->model, "computed_columns");
    size_t most = json_array_size(computed), i;
    const json_t *entry;

    for (size_t t = 0; t < model->table_count; t++)
        most += json_array_size(json_object_get(describe(d, &model->tables[t]), "columns"));
    size_t size = MAX(most, json_array_size(json_object_get(d->input->model, "all_named_columns")));
    if (size > MAX_COLUMNS)
        draft_fail(d, "it has %zu columns, and the limit is %d", size, MAX_COLUMNS);
    struct catalog_column *columns = draft_array(d, most, sizeof *columns);
    model->columns = columns;

    for (int t = 0; t < (int)model->table_count; t++) {
        const json_t *listed = json_object_get(describe(d, &model->tables[t]), "columns");
        json_array_foreach (listed, i, entry) {
            if (json_is_true(json_object_get(entry, "is_computed_column")) ||
                *member_text(entry, "cc_expr"))
                continue;
            add_column(d, columns, t, member_text(entry, "name"), member_text(entry, "datatype"),
                       NULL);
        }
    }
    json_array_foreach (computed, i, entry) {
        const char *name = member_text(entry, "columnName");
        const char *alias = member_text(entry, "tableAlias");
        int table = *alias ? find_alias(model, alias, strlen(alias)) : 0;
        if (table < 0 || !*member_text(entry, "expression"))
            draft_fail(d, "its computed column %s has no table or no expression", name);
        add_column(d, columns, table, name, member_text(entry, "datatype"),
                   member_text(entry, "expression"));
    }
}

static void read_keys(struct draft *d, struct catalog_table *table, int position,
                      const json_t *join)
{
    const json_t *foreign = json_object_get(join, "foreign_key");
    const json_t *primary = json_object_get(join, "primary_key");
    size_t count = json_array_size(foreign);

    if (count != json_array_size(primary) || (count == 0 && !table->non_equi))
        draft_fail(d, "the keys of the join of %s do not pair up", table->alias);
    struct catalog_key *keys = draft_array(d, count, sizeof *keys);
    for (size_t i = 0; i < count; i++) {
        keys[i].foreign = draft_column(d, json_string_value(json_array_get(foreign, i)));
        keys[i].primary = draft_column(d, json_string_value(json_array_get(primary, i)));
        if (keys[i].foreign < 0 || keys[i].primary < 0)
            draft_fail(d, "the join of %s names an unknown column", table->alias);
        if (d->model->columns[keys[i].foreign].table != table->parent ||
            d->model->columns[keys[i].primary].table != position)
            draft_fail(d, "the join of %s spans more than two tables", table->alias);
    }
    table->keys = keys;
    table->key_count = count;
}

void draft_tables(struct draft *d)
{
    const json_t *joins = json_object_get(d->input->model, "join_tables");
    const json_t *entries[CATALOG_MAX_MODEL_TABLES] = {0};
    size_t count = json_array_size(joins) + 1;

    if (!json_is_array(joins))
        draft_fail(d, "Kylin does not list its joins");
    if (count > CATALOG_MAX_MODEL_TABLES)
        draft_fail(d, "it has %zu tables, and the limit is %d", count, CATALOG_MAX_MODEL_TABLES);
    struct catalog_table *tables = draft_array(d, count, sizeof *tables);
    d->model->tables = tables;
    d->model->table_count = 0; /* those that have been named */
    tables[0] = (struct catalog_table){.parent = -1, .flattened = true};

    /* Kylin names the fact table's columns by the table, whatever fact_table_alias says. */
    name_table(d, &tables[0], member_text(d->input->model, "fact_table"), "");
    order_tables(d, tables, joins, entries);
    read_columns(d);
    draft_column_slots(d);
    for (int t = 1; t < (int)count; t++)
        read_keys(d, &tables[t], t, json_object_get(entries[t], "join"));
}

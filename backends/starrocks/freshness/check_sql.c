/* The text of every scan. Table i of the model has the alias t<i>. Conditions on the partition
 * column are plain comparisons with literals, so that StarRocks prunes partitions by them. */
#include "backends/starrocks/freshness/check_internal.h"

#include <string.h>
#include <xxhash.h>

static void begin(struct check *c, const char *text)
{
    buf_clear(&c->sql);
    buf_adds(&c->sql, text);
}

static void add_table(struct check *c, const char *before, int table)
{
    const struct source_table *source = c->tables[table].source;

    buf_adds(&c->sql, before);
    add_database_name(&c->sql, source->catalog, source->database);
    buf_addc(&c->sql, '.');
    connection_add_name(&c->sql, source->name);
    buf_addf(&c->sql, " t%d", table);
}

static void add_name(struct check *c, int table, const char *name)
{
    buf_addf(&c->sql, "t%d.", table);
    connection_add_name(&c->sql, name);
}

/* A column that the source lacks fails the statement, as running out of room would. */
static void add_column(struct check *c, const char *before, int index)
{
    const struct catalog_column *column = &c->model->columns[index];
    const struct table_info_column *found =
        column->expression ? NULL
                           : table_info_find(c->tables[column->table].table_info, column->name);

    buf_adds(&c->sql, before);
    if (found)
        add_name(c, column->table, found->source.name);
    else
        c->sql.failed = true;
}

static void add_partition_column(struct check *c, const char *before)
{
    add_column(c, before, c->model->partition_column);
}

static void add_range(struct check *c, struct range range)
{
    if (range.start != INT64_MIN) {
        add_partition_column(c, " WHERE ");
        buf_adds(&c->sql, " >= ");
        partition_format_add_literal(&c->partition_format, range.start, &c->sql);
    }
    if (range.end != INT64_MAX) {
        add_partition_column(c, range.start != INT64_MIN ? " AND " : " WHERE ");
        buf_adds(&c->sql, " < ");
        partition_format_add_literal(&c->partition_format, range.end, &c->sql);
    }
}

static bool has_text_form(const char *declared)
{
    static const char *const others[] = {"array",      "map",    "struct", "json",     "hll",
                                         "percentile", "binary", "blob",   "geometry", "variant"};

    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcasestr(declared, others[i]))
            return false;
    return true;
}

/* A sum does not depend on the order of the rows. The separators keep ('ab', 'c') from passing
 * for ('a', 'bc'), and the marks a NULL for any text. CRC32 alone is linear: it would miss one in
 * some thousands of the updates by which two rows trade a value. */
static void add_checksum(struct check *c, int table, bool checksum)
{
    if (!checksum) {
        buf_adds(&c->sql, ", 0");
        return;
    }
    buf_adds(&c->sql, ", SUM(CRC32(MD5(CONCAT_WS('|', ''");
    for (int i = 0; i < (int)c->model->column_count; i++) {
        const struct table_info_column *column =
            c->model->columns[i].table == table ? check_used_column(c, i) : NULL;
        bool text = column && has_text_form(column->declared);
        /* Of the others, Kylin can only be asked which values are NULL. */
        if (!column || !(text || c->memory->stored[i]))
            continue;
        buf_adds(&c->sql, text ? ", COALESCE(CONCAT('=', " : ", IF(");
        add_name(c, table, column->source.name);
        buf_adds(&c->sql, text ? "), '')" : " IS NULL, '', '=')");
    }
    buf_adds(&c->sql, "))))");
}

uint64_t check_sql_checksum_stamp(struct check *c, int table)
{
    buf_clear(&c->sql);
    add_checksum(c, table, true);
    return XXH3_64bits(c->sql.data, c->sql.len);
}

static void add_join(struct check *c, int table)
{
    const struct catalog_table *join = &c->model->tables[table];

    add_table(c, join->left ? " LEFT JOIN " : " JOIN ", table);
    for (size_t i = 0; i < join->key_count; i++) {
        add_column(c, i ? " AND " : " ON ", join->keys[i].foreign);
        add_column(c, " = ", join->keys[i].primary);
    }
}

/* Rows, checksum, then the sub-partition's values. */
bool check_sql_count(struct check *c, struct range range, uint64_t joins, bool checksum)
{
    const struct catalog_model *model = c->model;

    begin(c, "SELECT COUNT(*)");
    add_checksum(c, 0, checksum);
    for (size_t i = 0; i < model->part_column_count; i++) {
        add_column(c, ", ", model->part_columns[i]);
        c->sql.failed |= model->columns[model->part_columns[i]].table != 0;
    }
    add_table(c, " FROM ", 0);
    for (size_t i = 1; i < model->table_count; i++)
        if (joins & BIT(i))
            add_join(c, (int)i);
    add_range(c, range);
    for (size_t i = 0; i < model->part_column_count; i++)
        add_column(c, i ? ", " : " GROUP BY ", model->part_columns[i]);
    if (model->part_column_count)
        buf_addf(&c->sql, " LIMIT %d", CHECK_MAX_GROUPS + 1);
    return !c->sql.failed;
}

bool check_sql_lookup_count(struct check *c, int table, bool checksum)
{
    begin(c, "SELECT COUNT(*)");
    add_checksum(c, table, checksum);
    add_table(c, " FROM ", table);
    return !c->sql.failed;
}

/* Rows, then for each struct table_info_column whether all of them may have its default. */
void check_sql_defaults(struct check *c, int table, const GPtrArray *columns, struct range range)
{
    begin(c, "SELECT COUNT(*)");
    for (guint i = 0; i < columns->len; i++) {
        const struct table_info_column *column = columns->pdata[i];
        buf_adds(&c->sql, ", IF(COUNT(");
        add_name(c, table, column->source.name);
        if (!column->has_default) {
            buf_adds(&c->sql, ") = 0, 1, 0)");
            continue;
        }
        buf_adds(&c->sql, ") = COUNT(*) AND MIN(");
        add_name(c, table, column->source.name);
        buf_adds(&c->sql, ") = MAX(");
        add_name(c, table, column->source.name);
        buf_adds(&c->sql, "), 1, 0)");
    }
    add_table(c, " FROM ", table);
    add_range(c, range);
}

/* A row if some key repeats. NULL keys join nothing, so they may. */
bool check_sql_repeated_key(struct check *c, int table)
{
    const struct catalog_table *join = &c->model->tables[table];

    begin(c, "SELECT COUNT(*)");
    add_table(c, " FROM ", table);
    for (size_t i = 0; i < join->key_count; i++) {
        add_column(c, i ? " AND " : " WHERE ", join->keys[i].primary);
        buf_adds(&c->sql, " IS NOT NULL");
    }
    for (size_t i = 0; i < join->key_count; i++)
        add_column(c, i ? ", " : " GROUP BY ", join->keys[i].primary);
    buf_adds(&c->sql, " HAVING COUNT(*) > 1 LIMIT 1");
    return !c->sql.failed;
}

/* The first and last value of each day that has rows. */
void check_sql_extent(struct check *c, struct range range)
{
    bool by_day = c->partition_format.type == SQL_TYPE_DATETIME;

    buf_clear(&c->sql);
    add_partition_column(c, "SELECT MIN(");
    add_partition_column(c, "), MAX(");
    add_table(c, ") FROM ", 0);
    add_range(c, range);
    add_partition_column(c, by_day ? " GROUP BY DATE(" : " GROUP BY ");
    buf_addf(&c->sql, "%s ORDER BY 1 LIMIT %d", by_day ? ")" : "", CHECK_MAX_GROUPS + 1);
}

/* A row if some row has no partition value. */
void check_sql_null(struct check *c)
{
    begin(c, "SELECT 1");
    add_table(c, " FROM ", 0);
    add_partition_column(c, " WHERE ");
    buf_adds(&c->sql, " IS NULL LIMIT 1");
}

/* The largest absolute value, and the sum of them, for each marked column that the table has. */
bool check_sql_magnitudes(struct check *c, int table, const bool *columns, struct range range)
{
    buf_clear(&c->sql);
    for (size_t i = 0; i < c->model->column_count; i++) {
        const struct catalog_column *column = &c->model->columns[i];
        if (!columns[i] || column->table != table ||
            !table_info_find(c->tables[table].table_info, column->name))
            continue;
        add_column(c, c->sql.len ? ", MAX(ABS(CAST(" : "SELECT MAX(ABS(CAST(", (int)i);
        add_column(c, " AS DOUBLE))), SUM(ABS(CAST(", (int)i);
        buf_adds(&c->sql, " AS DOUBLE)))");
    }
    add_table(c, " FROM ", table);
    add_range(c, range);
    return !c->sql.failed;
}

/* A row if one of the columns, which are indexes into the model's, has a value that Kylin skips.
 * CONVERT_TZ gives NULL at the ends of the calendar, and for a zone that the server lacks. */
void check_sql_skipped_time(struct check *c, int table, const GArray *columns, struct range range)
{
    const char *zone = c->model->project->changing_zone;

    begin(c, "SELECT 1");
    add_table(c, " FROM ", table);
    add_range(c, range);
    buf_adds(&c->sql, range_is_all(range) ? " WHERE (" : " AND (");
    for (size_t i = 0; i < columns->len; i++) {
        int column = g_array_index(columns, int, i);
        add_column(c, i ? " OR " : "", column);
        add_column(c, " >= '1582-10-05' AND ", column);
        buf_adds(&c->sql, " < '1582-10-15'");
        if (!zone || c->model->columns[column].type.id != SQL_TYPE_DATETIME)
            continue;
        add_column(c, " OR ", column);
        add_column(c, " BETWEEN '1800-01-01' AND '9999-12-01' AND NOT (", column);
        add_column(c, " <=> CONVERT_TZ(CONVERT_TZ(", column);
        buf_addf(&c->sql, ", '%s', '+00:00'), '+00:00', '%s'))", zone, zone);
    }
    buf_adds(&c->sql, ") LIMIT 1");
}

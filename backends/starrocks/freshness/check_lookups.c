/* Finds when each joined table last changed, what it holds, and whether its key repeats. */
#include "backends/starrocks/freshness/check_internal.h"

static const struct place everywhere = {.range = {INT64_MIN, INT64_MAX}};

static struct lookup_memory *recall(struct check *c, int table)
{
    g_autofree char *key =
        g_strjoin(" ", check_name(c, table), c->model->tables[table].alias, NULL);
    struct lookup_memory *memory = g_hash_table_lookup(c->memory->lookups, key);
    int64_t first_read_at = c->tables[table].table_info->first_read_at;

    if (!memory) {
        memory = g_new0(struct lookup_memory, 1);
        g_hash_table_insert(c->memory->lookups, g_strdup(key), memory);
    } else if (memory->first_read_at != first_read_at) {
        /* The earlier readings, and what they told, have been forgotten. */
        memory->changed_at = MAX(memory->changed_at, first_read_at);
    }
    memory->first_read_at = first_read_at;
    memory->current = true;
    return memory;
}

/* Also makes those that stay ready for the next round. */
static gboolean is_gone(void *key, void *value, void *unused)
{
    struct lookup_memory *memory = value;
    bool gone = !memory->current;

    (void)key, (void)unused;
    memory->current = false;
    return gone;
}

static bool lacks_column(struct check *c, int table)
{
    check_fault(c, (struct place){.range = RANGE_ALL, .which = table}, REASON_FRESHNESS_UNKNOWN,
                "model %s joins table %s on a column that the table lacks; reload the table in "
                "Kylin",
                c->model->name, check_name(c, table));
    return false;
}

static bool fits_checksum(const struct check *c, int table, const struct rows *count)
{
    return check_number(count, 0, 0) * c->tables[table].table_info->column_count <
           (uint64_t)c->input->max_checksum_values;
}

/* A count and, if the table is small enough, a checksum. Without rows, it has recorded a fault. */
static struct scan_answer scan_contents(struct check *c, int table, struct lookup_memory *memory)
{
    struct scan_request request = {.stamp = c->lookups[table].slice.stamp,
                                   .repeat = !c->tables[table].table_info->versioned};

    memory->checksummed &= c->input->max_checksum_values > 0;
    if (!memory->sized) {
        check_sql_lookup_count(c, table, false);
        struct scan_answer size = check_scan_early(c, BIT(table), request, everywhere);
        if (!size.rows)
            return size;
        memory->sized = true;
        memory->checksummed = fits_checksum(c, table, size.rows);
    }
    check_sql_lookup_count(c, table, memory->checksummed);
    return check_scan(c, BIT(table), request, everywhere);
}

static uint64_t contents_of(const struct rows *rows)
{
    return check_mix(check_number(rows, 0, 0), check_number(rows, 0, 1));
}

/* Versions tell when it changed. The checksum tells that a reload has left the rows as they were.
 */
static bool read_versioned(struct check *c, int table, struct lookup_memory *memory)
{
    struct lookup *lookup = &c->lookups[table];
    const struct rows *rows = scan_contents(c, table, memory).rows;
    struct place place = {.range = RANGE_ALL, .which = table};
    const struct table_info_column *emptied;

    if (rows && memory->checksummed != fits_checksum(c, table, rows)) {
        memory->checksummed = !memory->checksummed;
        rows = scan_contents(c, table, memory).rows;
    }
    if (!check_find_emptied(c, 1, false, lookup->slice.stamp, place, &emptied) || !rows)
        return false;
    lookup->emptied_at = emptied ? emptied->added_at : 0;
    if (emptied && !check_find_emptied(c, 1, true, lookup->slice.stamp, place, &emptied))
        return false;
    lookup->stored.added_at = emptied ? emptied->added_at : 0;
    if (memory->checksummed)
        lookup->contents = check_mix(contents_of(rows), check_sql_checksum_stamp(c, table));
    return true;
}

/* Dates a change by when a count or a checksum shows it. */
static bool read_unversioned(struct check *c, int table, struct lookup_memory *memory)
{
    struct slice *slice = &c->lookups[table].slice;
    struct scan_answer answer = scan_contents(c, table, memory);
    uint64_t columns = memory->checksummed ? check_sql_checksum_stamp(c, table) : 0;

    memory->seen &= memory->columns == columns;
    /* A count misses an UPDATE, and a first checksum may include it. */
    if (!memory->checksummed || !memory->seen)
        memory->changed_at = MAX(memory->changed_at, slice->changed_at);
    if (!answer.rows)
        return false;
    if (!memory->seen || answer.began_at > memory->seen_at) {
        if (memory->seen && contents_of(answer.rows) != memory->contents)
            memory->changed_at = check_unix(answer.ended_at);
        if (!memory->seen && check_is_being_written(c, table))
            memory->changed_at = clock_calm_us();
        memory->seen = true;
        memory->seen_at = answer.began_at;
        memory->columns = columns;
        memory->contents = contents_of(answer.rows);
    }
    slice->stamp =
        check_mix(check_mix(slice->stamp, memory->contents), (uint64_t)memory->changed_at);
    c->lookups[table].stored.changed_at = slice->changed_at = memory->changed_at;
    return true;
}

static bool check_key(struct check *c, int table)
{
    const struct catalog_table *join = &c->model->tables[table];

    if (!check_sql_repeated_key(c, table))
        return lacks_column(c, table);
    struct scan_request request = {.stamp = c->lookups[table].slice.stamp,
                                   .repeat = c->state->mode == FRESHNESS_TOLERATE &&
                                             !c->tables[table].table_info->versioned};
    const struct rows *rows = check_scan(c, BIT(table), request, everywhere).rows;
    if (!rows)
        return false;
    if (!rows_count(rows))
        return true;

    if (join->flattened) {
        c->repeating |= BIT(table);
        check_fault(c, (struct place){RANGE_ALL, FRESHNESS_OMITS, table, true},
                    REASON_LOOKUP_NOT_UNIQUE,
                    "the join key of table %s repeats, so model %s holds some rows more than once; "
                    "remove the duplicates and refresh its segments",
                    check_name(c, table), c->model->name);
    }
    check_fault(c, (struct place){RANGE_ALL, FRESHNESS_DERIVES, table, true},
                REASON_LOOKUP_NOT_UNIQUE,
                "the join key of table %s repeats, so model %s cannot derive columns from it; "
                "remove the duplicates and refresh its snapshot",
                check_name(c, table), c->model->name);
    return true;
}

static bool check_lookup(struct check *c, int table)
{
    const struct table_info *table_info = c->tables[table].table_info;
    struct lookup_memory *memory = recall(c, table);
    struct lookup *lookup = &c->lookups[table];

    lookup->slice = check_slice(c, table, RANGE_ALL);
    if (c->state->mode == FRESHNESS_TOLERATE)
        return check_key(c, table);
    if (!table_info->versioned && !read_unversioned(c, table, memory))
        return false;
    bool read = true;
    if (table_info->versioned) {
        int64_t changed_at = MAX(table_info->dropped_at, memory->changed_at);
        changed_at = MAX(changed_at, table_info->replaced_at);
        changed_at = MAX(changed_at, lookup->slice.loaded_at);
        lookup->stored.changed_at = MAX(changed_at, c->stored_changed_at[table]);
        lookup->slice.changed_at = MAX(lookup->slice.changed_at, changed_at);
        if (!check_versions_span(c, table, RANGE_ALL))
            lookup->watched_since = table_info->first_read_at;
        read = read_versioned(c, table, memory);
    }
    bool known = check_key(c, table);
    if (read)
        check_snapshot(c, table, memory);
    return read && known;
}

bool check_lookups(struct check *c)
{
    const struct catalog_model *model = c->model;
    bool known = true;

    for (int i = 1; i < (int)model->table_count; i++) {
        known &= check_lookup(c, i);
        if (model->tables[i].flattened)
            c->flattened |= BIT(i);
        /* An inner join drops rows by way of every table between it and the fact table. */
        if (model->tables[i].flattened && !model->tables[i].left)
            for (int t = i; t > 0; t = model->tables[t].parent)
                c->filtering |= BIT(t);
    }
    g_hash_table_foreach_remove(c->memory->lookups, is_gone, NULL);
    return known;
}

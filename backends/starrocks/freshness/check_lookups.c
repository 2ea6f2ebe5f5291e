/* Finds when each joined table last changed, whether its key repeats, and whether Kylin's snapshot
 * of it is current. */
#include "backends/starrocks/freshness/check_internal.h"

/* A table without versions. */
struct lookup_memory {
    bool sized, checksummed;
    uint64_t contents;
    int64_t seen_at; /* steady; 0 before the first answer */
    int64_t changed_at;
};

static const struct place everywhere = {.range = {INT64_MIN, INT64_MAX}};

static struct lookup_memory *recall(struct check *c, int table)
{
    const char *name = check_name(c, table);
    struct lookup_memory *memory = g_hash_table_lookup(c->memory->lookups, name);

    if (!memory) {
        memory = g_new0(struct lookup_memory, 1);
        g_hash_table_insert(c->memory->lookups, g_strdup(name), memory);
    }
    return memory;
}

static bool lacks_column(struct check *c, int table)
{
    check_fault(c, (struct place){.range = RANGE_ALL, .which = table}, REASON_FRESHNESS_UNKNOWN,
                "model %s joins table %s on a column that the table lacks; reload the table in "
                "Kylin",
                c->model->name, check_name(c, table));
    return false;
}

/* Adds what a count and a checksum show to c->lookups[table]. */
static bool read_contents(struct check *c, int table)
{
    struct lookup_memory *memory = recall(c, table);
    struct slice *slice = &c->lookups[table];
    struct scan_request request = {.stamp = slice->stamp, .repeat = true};
    struct scan_answer answer;

    if (!memory->sized) {
        check_sql_lookup_count(c, table, false);
        answer = check_scan(c, BIT(table), request, everywhere);
        if (!answer.rows)
            return false;
        memory->sized = true;
        memory->checksummed =
            check_number(answer.rows, 0, 0) * c->tables[table].table_info->column_count <
            (uint64_t)c->input->max_checksum_values;
    }
    if (!check_sql_lookup_count(c, table, memory->checksummed))
        return lacks_column(c, table);
    answer = check_scan(c, BIT(table), request, everywhere);
    if (!answer.rows)
        return false;

    /* A table joined under two aliases is scanned for each, and the scans end in any order. */
    if (answer.began_at > memory->seen_at) {
        uint64_t contents =
            check_mix(check_number(answer.rows, 0, 0), check_number(answer.rows, 0, 1));
        if (memory->seen_at && contents != memory->contents)
            memory->changed_at = check_unix(answer.ended_at);
        if (!memory->seen_at) /* the first checksum may include a write */
            memory->changed_at = check_is_being_written(c, table)
                                     ? clock_calm_us()
                                     : check_slice(c, table, RANGE_ALL).changed_at;
        memory->seen_at = answer.began_at;
        memory->contents = contents;
    }
    slice->stamp =
        check_mix(check_mix(slice->stamp, memory->contents), (uint64_t)memory->changed_at);
    /* A count misses an UPDATE, so without a checksum every write is taken for a change. */
    slice->changed_at =
        memory->checksummed ? memory->changed_at : MAX(slice->changed_at, memory->changed_at);
    return true;
}

static bool check_key(struct check *c, int table)
{
    const struct catalog_table *join = &c->model->tables[table];

    if (!check_sql_repeated_key(c, table))
        return lacks_column(c, table);
    struct scan_request request = {.stamp = c->lookups[table].stamp,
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

static void check_snapshot(struct check *c, int table)
{
    const struct catalog_table *join = &c->model->tables[table];
    struct place place = check_snapshot_place(c, table);

    if (!join->has_snapshot)
        return;
    if (!join->snapshot_at)
        check_fault(c, place, REASON_FRESHNESS_UNKNOWN,
                    "Kylin does not say when it took the snapshot of table %s that model %s reads; "
                    "refresh the snapshot",
                    check_name(c, table), c->model->name);
    else if (c->lookups[table].changed_at >= join->snapshot_at - c->input->margin)
        check_fault(c, place, REASON_SOURCE_CHANGED,
                    "table %s has changed since Kylin took the snapshot that model %s reads; "
                    "refresh the snapshot",
                    check_name(c, table), c->model->name);
}

static bool check_lookup(struct check *c, int table)
{
    const struct table_info *table_info = c->tables[table].table_info;
    struct slice *slice = &c->lookups[table];

    *slice = check_slice(c, table, RANGE_ALL);
    slice->changed_at = MAX(slice->changed_at, table_info->dropped_at);
    if (c->state->mode == FRESHNESS_TOLERATE)
        return check_key(c, table);
    if (!table_info->versioned && !read_contents(c, table))
        return false;
    bool known = check_key(c, table);
    check_snapshot(c, table);
    return known;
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
    return known;
}

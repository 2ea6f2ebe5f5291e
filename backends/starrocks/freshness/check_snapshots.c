/* Decides whether Kylin's snapshot of a joined table equals the table. Kylin records when a
 * snapshot ended, but it is the start that tells which changes it holds. */
#include "backends/starrocks/freshness/check_internal.h"

static bool joins(const struct catalog_model *model, const struct catalog_table *table)
{
    for (size_t i = 1; i < model->table_count; i++)
        if (g_str_equal(model->tables[i].database, table->database) &&
            g_str_equal(model->tables[i].name, table->name))
            return true;
    return false;
}

/* The first start among the builds that can have taken the snapshot, or 0. A project's models share
 * their snapshots. */
static int64_t start_of_build(const struct check *c, const struct catalog_table *table)
{
    const struct catalog_project *project = c->model->project;
    int64_t start = INT64_MAX;

    for (size_t i = 0; !project->manual_snapshots && i < catalog_model_count(c->input->catalog);
         i++) {
        const struct catalog_model *model = catalog_model_at(c->input->catalog, i);
        if (!g_str_equal(model->project->name, project->name) || !joins(model, table))
            continue;
        for (size_t k = 0; k < model->segment_count; k++) {
            const struct catalog_segment *segment = &model->segments[k];
            if (segment->created_at <= table->snapshot_at &&
                table->snapshot_at <= segment->built_at)
                start = MIN(start, segment->created_at);
        }
    }
    return start == INT64_MAX ? 0 : start;
}

/* Kylin runs one snapshot job for a table at a time, so one that no build took began after the last
 * had ended. */
static void follow(const struct check *c, const struct catalog_table *table,
                   struct lookup_memory *memory)
{
    if (memory->snapshot_at == table->snapshot_at)
        return;
    int64_t start = start_of_build(c, table);
    if (!start && memory->snapshot_at < table->snapshot_at)
        start = memory->snapshot_at;
    memory->snapshot_at = table->snapshot_at;
    memory->snapshot_begun_at = start ? start - c->input->margin : 0;
    memory->snapshot_seen_at = clock_calm_us();
    memory->snapshot_known_at = c->model->loaded_at;
    memory->snapshot_contents = 0;
}

void check_snapshot(struct check *c, int table, struct lookup_memory *memory)
{
    const struct catalog_table *join = &c->model->tables[table];
    const struct lookup *lookup = &c->lookups[table];
    struct place place = check_snapshot_place(c, table);
    const char *name = check_name(c, table), *model = c->model->name;

    if (!join->has_snapshot)
        return;
    follow(c, join, memory);
    if (join->snapshot_partitioned) {
        check_fault(c, place, REASON_FRESHNESS_UNKNOWN,
                    "the snapshot of table %s that model %s reads is partitioned, so Kylin may "
                    "have refreshed only a part; build it again without a partition column",
                    name, model);
        return;
    }
    if (lookup->contents && lookup->contents == memory->snapshot_contents)
        return;

    /* Kylin's clock may have been set back since. */
    int64_t ended_at = MIN(join->snapshot_at - c->input->margin, memory->snapshot_seen_at);
    int64_t begun_at = MAX(memory->snapshot_begun_at, ended_at - c->input->snapshot_time);
    begun_at = MIN(begun_at, memory->snapshot_seen_at);
    if (!join->snapshot_at)
        check_fault(c, place, REASON_FRESHNESS_UNKNOWN,
                    "Kylin does not say when it took the snapshot of table %s that model %s reads; "
                    "refresh the snapshot",
                    name, model);
    else if (lookup->slice.changed_at >= ended_at)
        check_fault(c, place, REASON_SOURCE_CHANGED,
                    "table %s has changed since Kylin took the snapshot that model %s reads; "
                    "refresh the snapshot",
                    name, model);
    else if (lookup->slice.changed_at >= begun_at)
        check_fault(c, place, REASON_SOURCE_CHANGED,
                    "table %s may have changed while Kylin took the snapshot that model %s reads; "
                    "refresh the snapshot again, or lower freshness.snapshot_time",
                    name, model);
    else if (lookup->emptied_at >= begun_at)
        check_fault(c, place, REASON_SOURCE_CHANGED,
                    "a column of table %s may have been dropped and added again since Kylin took "
                    "the snapshot that model %s reads; refresh the snapshot",
                    name, model);
    else if (lookup->watched_since >= begun_at)
        check_fault(c, place, REASON_SOURCE_CHANGED,
                    "table %s may have lost a partition between the snapshot that model %s reads "
                    "and turnout's first look; refresh the snapshot",
                    name, model);
    else if (check_was_read_after(c, BIT(table), memory->snapshot_known_at, place))
        memory->snapshot_contents = lookup->contents;
}

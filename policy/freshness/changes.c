#include "policy/freshness/changes.h"

#include "policy/catalog/partition_format.h"

#include <glib.h>

struct comparison {
    const struct catalog_model *model;
    const struct freshness_need *need;
    bool fact;
    bool ranged; /* the table is partitioned by the model's partition column */
    struct partition_format format;
};

static bool find_format(struct comparison *c, const struct source_table *table)
{
    const struct catalog_model *model = c->model;
    const char *key = table->version.partition_key;

    if (model->partition_column < 0)
        return false;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct source_column *column = &table->columns[i];
        if (catalog_find_column(model, 0, column->name) == model->partition_column &&
            partition_format_init(&c->format, column->type.id, model->partition_format)) {
            c->ranged = key && g_ascii_strcasecmp(key, column->name) == 0;
            return true;
        }
    }
    return false;
}

static struct range bounds_of(const struct comparison *c, const struct source_partition *partition)
{
    return c->ranged && partition->bounds
               ? partition_format_read_bounds(&c->format, partition->bounds)
               : RANGE_ALL;
}

/* NULL sorts below every value, so it is the lowest partition that may hold it. */
static bool may_hold_null(const struct comparison *c, const struct source_version *version,
                          struct range bounds)
{
    for (size_t i = 0; bounds.start != INT64_MIN && i < version->partition_count; i++)
        if (bounds_of(c, &version->partitions[i]).start < bounds.start)
            return false;
    return true;
}

static bool is_built(const struct comparison *c, struct range range)
{
    for (size_t i = 0; i < c->model->segment_count && range.start < range.end; i++) {
        struct range segment = c->format.format
                                   ? partition_format_cut(&c->format, c->model->segments[i].range)
                                   : c->model->segments[i].range;
        if (segment.start <= range.start)
            range.start = MAX(range.start, segment.end);
    }
    return range.start >= range.end;
}

/* Whether the query minds a change to this partition. */
static bool matters(const struct comparison *c, const struct source_version *version,
                    const struct source_partition *partition)
{
    const struct range_set *needed = &c->need->range;

    if (!c->fact)
        return true;
    struct range bounds = bounds_of(c, partition);
    bool tolerant = c->need->mode == FRESHNESS_TOLERATE && !c->model->part_column_count;
    if (needed->null && may_hold_null(c, version, bounds) && !(tolerant && is_built(c, RANGE_ALL)))
        return true;
    for (size_t i = 0; i < needed->count; i++) {
        struct range both = {MAX(bounds.start, needed->ranges[i].start),
                             MIN(bounds.end, needed->ranges[i].end)};
        if (both.start < both.end && !(tolerant && is_built(c, both)))
            return true;
    }
    return false;
}

/* Whether a partition of `a` that matters is missing from `b`, or has another version there. */
static bool has_lost(const struct comparison *c, const struct source_version *a,
                     const struct source_version *b)
{
    for (size_t i = 0, j = 0; i < a->partition_count; i++) {
        const struct source_partition *partition = &a->partitions[i];
        while (j < b->partition_count && b->partitions[j].id < partition->id)
            j++;
        bool kept = j < b->partition_count && b->partitions[j].id == partition->id &&
                    b->partitions[j].version == partition->version;
        if (!kept && matters(c, a, partition))
            return true;
    }
    return false;
}

bool changes_spare(const struct source_model *model, const struct freshness_need *need,
                   size_t table, const struct source_version *now, struct verdict *verdict)
{
    const struct source_table *source = model->tables[table];
    const struct source_version *checked = &source->version;
    struct comparison c = {.model = model->model, .need = need, .fact = table == 0};

    if (c.fact && !find_format(&c, source))
        c.format = (struct partition_format){0};
    if (now->versioned && now->schema == checked->schema &&
        now->under_ranger == checked->under_ranger &&
        (!now->partition_count || g_strcmp0(now->partition_key, checked->partition_key) == 0) &&
        !has_lost(&c, checked, now) && !has_lost(&c, now, checked))
        return true;
    if (!freshness_may_name(need, table))
        return freshness_miss_discreetly(model, REASON_SOURCE_CHANGED, verdict);
    return verdict_miss(verdict, REASON_SOURCE_CHANGED,
                        "table %s.%s of model %s has just changed, and is being checked again",
                        source->database, source->name, model->model->name);
}

/* Follows a model's segments from catalog to catalog, and hands what is known of those that have
 * gone to those that replace them. */
#include "backends/starrocks/freshness/check_internal.h"

#include <string.h>

/* A segment whose last build ended this long after it was last known to be unbuilt may have had
 * two. */
#define LONGEST_BUILD (6 * US_PER_HOUR)

/* A merge makes a segment with a new creation time out of old rows, and Kylin keeps no time of its
 * parts. A refresh may miss a change made while it ran, which only the segment that it replaces has
 * seen. */
static void inherit(struct check *c, struct segment_memory *successor)
{
    struct segment_memory merged = *successor, *old, *last = NULL;
    uint64_t unseen = (uint64_t)successor->range.end - (uint64_t)successor->range.start;
    size_t count = 0;
    GHashTableIter each;

    for (g_hash_table_iter_init(&each, c->memory->segments);
         g_hash_table_iter_next(&each, NULL, (void **)&old);) {
        if (old->current || old->range.end <= successor->range.start ||
            successor->range.end <= old->range.start)
            continue;
        merged.begun_at = merged.cleared_at = MIN(merged.begun_at, old->cleared_at);
        merged.joined_at = MIN(merged.joined_at, old->joins_cleared_at);
        merged.unseen_merge |= old->unseen_merge && old->cleared_at == old->begun_at;
        unseen -= (uint64_t)MIN(old->range.end, successor->range.end) -
                  (uint64_t)MAX(old->range.start, successor->range.start);
        merged.changed |= old->changed;
        merged.recounted |= old->recounted;
        merged.built_late |= old->built_late;
        merged.may_be_merged |= old->may_be_merged;
        last = old;
        count++;
    }
    bool same = count == 1 && last->range.start == successor->range.start &&
                last->range.end == successor->range.end;
    if (successor->may_be_merged && (unseen || same)) {
        int64_t earliest = MAX(c->memory->listed_until, 1);
        merged.begun_at = merged.cleared_at = MIN(merged.begun_at, earliest);
        merged.joined_at = MIN(merged.joined_at, earliest);
        merged.unseen_merge = true;
    }
    if (!same || successor->may_be_merged) {
        *successor = merged;
    } else if (last->proved && last->matched_at >= successor->begun_at) {
        successor->proved =
            last->parts == successor->parts && last->source_rows == successor->source_rows;
        successor->changed = last->changed;
        successor->checksummed = last->checksummed;
        successor->tally = last->tally;
        successor->columns = last->columns;
        successor->matched_at = last->matched_at;
    }
    successor->joins_cleared_at = successor->joined_at;
    successor->current = true;
}

static gboolean is_gone(void *id, void *memory, void *unused)
{
    (void)id, (void)unused;
    return !((struct segment_memory *)memory)->current;
}

static uint64_t parts_of(const struct check *c, const struct catalog_segment *segment)
{
    uint64_t parts = 0;

    for (size_t i = 0; i < c->model->part_count; i++)
        if (segment->has_part[i])
            parts = check_mix(parts, i);
    return parts;
}

static void follow_count(struct check *c, struct segment_memory *memory,
                         const struct catalog_segment *segment)
{
    uint64_t parts = parts_of(c, segment);

    if (memory->parts != parts || memory->source_rows < 0) {
        memory->proved = false;
        memory->cleared_at = memory->begun_at;
        memory->recounted |= segment->recounted;
        memory->built_late |= segment->built_at - segment->created_at > LONGEST_BUILD;
        memory->may_be_merged |= segment->may_be_merged;
    } else {
        memory->changed |= memory->source_rows != segment->source_rows;
    }
    memory->parts = parts;
    memory->source_rows = segment->source_rows;
}

/* A build of further indexes may read the source again, and Kylin does not say when it began. */
static void follow_builds(const struct check *c, struct segment_memory *memory,
                          const struct catalog_segment *segment)
{
    if (memory->built_at == segment->built_at)
        return;
    memory->built_at = segment->built_at;
    memory->build_known_at = c->model->loaded_at;
    memory->joins_cleared_at = memory->joined_at;
    memset(memory->joined, 0, sizeof memory->joined);
}

void check_succession(struct check *c)
{
    const struct catalog_model *model = c->model;
    struct segment_memory *memory;
    GHashTableIter each;

    if (!c->memory->listed_until)
        c->memory->listed_until = model->created_at - c->input->margin;
    for (g_hash_table_iter_init(&each, c->memory->segments);
         g_hash_table_iter_next(&each, NULL, (void **)&memory);)
        memory->current = false;
    for (size_t i = 0; i < model->segment_count; i++) {
        memory = g_hash_table_lookup(c->memory->segments, model->segments[i].id);
        if (!memory)
            continue;
        memory->current = true;
        follow_count(c, memory, &model->segments[i]);
        follow_builds(c, memory, &model->segments[i]);
    }
    for (size_t i = 0; i < model->segment_count; i++) {
        const struct catalog_segment *segment = &model->segments[i];
        if (g_hash_table_contains(c->memory->segments, segment->id))
            continue;
        /* Kylin's clock may have been set back since. */
        int64_t now = clock_calm_us(), begun_at = MIN(segment->created_at - c->input->margin, now);
        int64_t unbuilt_at = MAX(segment->created_at, c->memory->followed_at + c->input->margin);
        memory = g_new(struct segment_memory, 1);
        *memory =
            (struct segment_memory){.range = segment->range,
                                    .begun_at = begun_at,
                                    .joined_at = begun_at,
                                    .cleared_at = begun_at,
                                    .known_at = clock_steady_us(),
                                    .built_at = segment->built_at,
                                    .build_known_at = model->loaded_at,
                                    .parts = parts_of(c, segment),
                                    .source_rows = segment->source_rows,
                                    .recounted = segment->recounted,
                                    .built_late = segment->built_at - unbuilt_at > LONGEST_BUILD,
                                    .may_be_merged = segment->may_be_merged};
        inherit(c, memory);
        g_hash_table_insert(c->memory->segments, g_strdup(segment->id), memory);
    }
    g_hash_table_foreach_remove(c->memory->segments, is_gone, NULL);
    c->memory->listed_until = model->listed_until - c->input->margin;
    c->memory->followed_at = check_unix(c->state->confirmed_at);
}

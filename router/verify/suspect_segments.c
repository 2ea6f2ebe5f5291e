/* A refresh replaces a segment with one of the same range and another id. A merge also gives a new
 * id, but copies the old indexes, so the suspicion passes to the merged segment. */
#include "router/verify/suspect_segments.h"

#include "common/civil.h"
#include "router/runtime/json_values.h"

#include <glib.h>
#include <string.h>

struct suspect {
    const char *id;
    struct range range;
    json_int_t created_at, built_at;
    int gone;    /* the index is not built there, or the segment was dropped */
    int rebuilt; /* final */
};

static bool read_bound(const json_t *json, int64_t none, int64_t *bound)
{
    *bound = none;
    return json_is_null(json) ||
           (json_is_string(json) &&
            civil_parse(json_string_value(json), json_string_length(json), bound, NULL));
}

static json_t *suspect_json(const struct catalog_segment *segment)
{
    return json_pack("{ss ss so so sI sI sb sb}", "id", segment->id, "name", segment->name, "start",
                     value_bound(segment->range.start), "end", value_bound(segment->range.end),
                     "created_us", (json_int_t)segment->created_at, "built_us",
                     (json_int_t)segment->built_at, "gone", false, "rebuilt", false);
}

static bool read_suspect(const json_t *json, struct suspect *s)
{
    const char *name;
    json_t *start, *end;

    return json_unpack((json_t *)json, "{ss ss so so sI sI sb sb}", "id", &s->id, "name", &name,
                       "start", &start, "end", &end, "created_us", &s->created_at, "built_us",
                       &s->built_at, "gone", &s->gone, "rebuilt", &s->rebuilt) == 0 &&
           read_bound(start, INT64_MIN, &s->range.start) &&
           read_bound(end, INT64_MAX, &s->range.end);
}

json_t *suspect_segments_new(const struct catalog_model *model)
{
    json_t *suspects = json_array();

    for (size_t i = 0; i < model->segment_count; i++)
        json_array_append_new(suspects, suspect_json(&model->segments[i]));
    return suspects;
}

bool suspect_segments_are_valid(const json_t *suspects)
{
    struct suspect s;

    for (size_t i = 0; i < json_array_size(suspects); i++)
        if (!read_suspect(json_array_get(suspects, i), &s))
            return false;
    return json_is_array(suspects);
}

/* The segment itself, or else the first one in its place. -1 if there is neither. */
static ssize_t find_successor(const struct suspect *s, const struct catalog_model *model,
                              GHashTable *by_id)
{
    const struct catalog_segment *same = g_hash_table_lookup(by_id, s->id);

    if (same)
        return same - model->segments;
    for (size_t i = 0; i < model->segment_count; i++)
        if (model->segments[i].range.start < s->range.end &&
            s->range.start < model->segments[i].range.end)
            return (ssize_t)i;
    return -1;
}

static bool is_wider(struct range outer, struct range inner)
{
    return outer.start <= inner.start && inner.end <= outer.end &&
           (outer.start != inner.start || outer.end != inner.end);
}

/* now is NULL unless the index is built in a segment in the suspect's place. */
static void follow(json_t *json, const struct suspect *s, const struct catalog_segment *now,
                   int64_t since)
{
    json_object_set_new(json, "gone", json_boolean(!now));
    if (!now)
        return;
    bool same = strcmp(now->id, s->id) == 0;
    /* A refresh that was under way when the fault was found may share it. */
    bool begun_before = now->created_at >= s->created_at && now->created_at <= since;
    if (same && s->gone)
        json_object_set_new(json, "rebuilt", json_boolean(now->built_at > s->built_at));
    else if (same) /* The time of the last build also moves when another index is built. */
        json_object_set_new(json, "built_us", json_integer(MAX(s->built_at, now->built_at)));
    else if (begun_before || ((!s->gone || now->may_be_merged) && is_wider(now->range, s->range)))
        json_object_update_new(json, suspect_json(now));
    else
        json_object_set_new(json, "rebuilt", json_boolean(now->created_at >= s->created_at));
}

static int by_start(const void *left, const void *right)
{
    int64_t a = ((const struct range *)left)->start, b = ((const struct range *)right)->start;
    return (a > b) - (a < b);
}

/* Whether the ranges, which are sorted by start, leave no part of this one out. */
static bool covers(const GArray *ranges, struct range range)
{
    for (size_t i = 0; i < ranges->len && range.start < range.end; i++) {
        struct range next = g_array_index(ranges, struct range, i);
        if (next.start <= range.start)
            range.start = MAX(range.start, next.end);
    }
    return range.start >= range.end;
}

/* A segment that the array does not account for is suspect too, unless it has been built from the
 * source since. A catalog can lack one for a moment, and turnout 0.1.0 listed only those that the
 * wrong answer read. */
static void add_unlisted(json_t *suspects, const struct catalog_model *model, const bool *built,
                         int64_t since)
{
    g_autoptr(GArray) listed = g_array_new(false, false, sizeof(struct range));
    struct suspect s;

    for (size_t i = 0; i < json_array_size(suspects); i++)
        if (read_suspect(json_array_get(suspects, i), &s))
            g_array_append_val(listed, s.range);
    g_array_sort(listed, by_start);
    for (size_t i = 0; i < model->segment_count; i++) {
        const struct catalog_segment *segment = &model->segments[i];
        if ((segment->created_at > since && !segment->may_be_merged) ||
            covers(listed, segment->range))
            continue;
        json_t *json = suspect_json(segment);
        json_object_set_new(json, "gone", json_boolean(!built || !built[i]));
        json_array_append_new(suspects, json);
    }
}

bool suspect_segments_follow(json_t *suspects, const struct catalog_model *model, int64_t index,
                             int64_t since)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    json_auto_t *before = json_deep_copy(suspects);
    json_t *json;
    const bool *built = NULL;
    struct suspect s;
    size_t i;

    for (i = 0; i < model->index_count; i++)
        if (model->indexes[i].id == index)
            built = model->indexes[i].built;
    for (i = 0; i < model->segment_count; i++)
        g_hash_table_insert(by_id, (char *)model->segments[i].id, (void *)&model->segments[i]);
    json_array_foreach (suspects, i, json) {
        if (!read_suspect(json, &s) || s.rebuilt)
            continue;
        ssize_t at = find_successor(&s, model, by_id);
        follow(json, &s, at >= 0 && built && built[at] ? &model->segments[at] : NULL, since);
    }
    for (i = json_array_size(suspects); i > 1; i--) /* the parts of a merge are now alike */
        if (json_equal(json_array_get(suspects, i - 1), json_array_get(suspects, i - 2)))
            json_array_remove(suspects, i - 1);
    add_unlisted(suspects, model, built, since);
    return !json_equal(before, suspects);
}

bool suspect_segments_are_cleared(const json_t *suspects)
{
    bool any_rebuilt = false;
    struct suspect s;

    for (size_t i = 0; i < json_array_size(suspects); i++) {
        if (!read_suspect(json_array_get(suspects, i), &s) || !(s.gone || s.rebuilt))
            return false;
        any_rebuilt |= s.rebuilt;
    }
    return any_rebuilt;
}

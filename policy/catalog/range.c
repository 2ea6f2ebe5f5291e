#include "policy/catalog/range.h"

#include <string.h>

struct range_set range_set_all(void)
{
    return (struct range_set){.ranges = {{INT64_MIN, INT64_MAX}}, .count = 1, .null = true};
}

struct range_set range_set_of(int64_t start, int64_t end)
{
    return (struct range_set){.ranges = {{start, end}}, .count = start < end};
}

static uint64_t gap_after(const struct range *range)
{
    return (uint64_t)range[1].start - (uint64_t)range[0].end;
}

/* next starts no earlier than any range in the set. */
static void append(struct range_set *set, struct range next)
{
    struct range all[RANGE_SET_MAX + 1];
    size_t count = set->count;

    if (count && next.start <= set->ranges[count - 1].end) {
        if (next.end > set->ranges[count - 1].end)
            set->ranges[count - 1].end = next.end;
        return;
    }
    if (count < RANGE_SET_MAX) {
        set->ranges[set->count++] = next;
        return;
    }
    memcpy(all, set->ranges, sizeof set->ranges);
    all[count] = next;
    size_t closest = 0;
    for (size_t i = 1; i < count; i++)
        if (gap_after(&all[i]) < gap_after(&all[closest]))
            closest = i;
    all[closest + 1].start = all[closest].start;
    for (size_t i = 0; i < count; i++)
        set->ranges[i] = all[i < closest ? i : i + 1];
}

struct range_set range_set_union(const struct range_set *a, const struct range_set *b)
{
    struct range_set set = {.null = a->null || b->null};

    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        bool from_a = j == b->count || (i < a->count && a->ranges[i].start < b->ranges[j].start);
        append(&set, from_a ? a->ranges[i++] : b->ranges[j++]);
    }
    return set;
}

struct range_set range_set_intersect(const struct range_set *a, const struct range_set *b)
{
    struct range_set set = {.null = a->null && b->null};

    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        struct range x = a->ranges[i], y = b->ranges[j];
        struct range both = {x.start > y.start ? x.start : y.start, x.end < y.end ? x.end : y.end};
        if (both.start < both.end)
            append(&set, both);
        if (x.end < y.end)
            i++;
        else
            j++;
    }
    return set;
}

bool range_set_overlaps(const struct range_set *set, struct range range)
{
    for (size_t i = 0; i < set->count && range.start < range.end; i++)
        if (set->ranges[i].start < range.end && range.start < set->ranges[i].end)
            return true;
    return false;
}

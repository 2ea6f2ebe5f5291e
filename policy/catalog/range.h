/* Sets of values of a partition column. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    RANGE_SET_MAX = 16
};

/* [start, end) in civil time (common/civil.h). INT64_MIN and INT64_MAX stand for no bound. */
struct range {
    int64_t start, end;
};

#define RANGE_ALL ((struct range){INT64_MIN, INT64_MAX})

static inline bool range_is_all(struct range range)
{
    return range.start == INT64_MIN && range.end == INT64_MAX;
}

/* Sorted, disjoint ranges. A set that would need more than RANGE_SET_MAX closes its smallest gaps,
 * so it may hold more values than it should, never fewer. */
struct range_set {
    struct range ranges[RANGE_SET_MAX];
    size_t count;
    bool null; /* holds NULL too */
};

struct range_set range_set_all(void); /* NULL included */
struct range_set range_set_of(int64_t start, int64_t end);
struct range_set range_set_union(const struct range_set *a, const struct range_set *b);
struct range_set range_set_intersect(const struct range_set *a, const struct range_set *b);
bool range_set_overlaps(const struct range_set *set, struct range range);

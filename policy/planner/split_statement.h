/* A statement that both engines answer: Kylin gives each part's rows, and StarRocks gets the pieces
 * of text with those rows between them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    SPLIT_MAX_PARTS = 8
};

struct split_part {
    /* Covered; its rows are partial aggregates. It lives as long as the statement's plan. */
    struct plan *plan;
    const char *types_sql; /* has StarRocks describe those rows' columns */
    bool unfiltered;       /* only the ends of its segments keep StarRocks' ranges out */
};

/* Such as "lo_orderdate before 1998-01-01". Both lists are empty if Kylin has every row. */
struct split_ranges {
    const char *const *at;
    size_t count;
};

struct split {
    const struct split_part *parts;
    size_t part_count;
    const char *const *pieces; /* one more than there are parts */
    /* For each `?` in the pieces, the client's parameter that it takes. */
    const size_t *parameters;
    size_t parameter_count;

    /* For people. */
    const char *kylin_sql, *starrocks_sql;
    struct split_ranges kylin_ranges, starrocks_ranges;
};

/* Tallies by minute, hour and day, so that a view of any period reads few rows. The numbers of the
 * spans and facets are part of the file's format. */
#pragma once

#include "common/clock.h"
#include "router/history/tally.h"

#define TOTALS_MINUTES_KEPT (49 * US_PER_HOUR)
#define TOTALS_SEPARATOR "\x1f" /* between the parts of a key */

enum totals_span {
    SPAN_MINUTE,
    SPAN_HOUR,
    SPAN_DAY,
    SPAN_COUNT,
};

enum totals_facet {
    FACET_ENGINE, /* all statements, with their durations */
    FACET_MISS,   /* queries that StarRocks answered, by reason */
    FACET_SHAPE,  /* statements, by the parts below; the lightest are let go */
    FACET_INDEX,  /* by index and model */
    FACET_RULE,
    FACET_GAP, /* one empty key */
    FACET_COUNT,
};

enum totals_shape_part {
    SHAPE_FINGERPRINT,
    SHAPE_ENGINE,
    SHAPE_REASON,
    SHAPE_CATALOG,
    SHAPE_DATABASE,
    SHAPE_PARTS,
};

static inline int64_t totals_span_length(enum totals_span span)
{
    return span == SPAN_MINUTE ? US_PER_MINUTE : span == SPAN_HOUR ? US_PER_HOUR : US_PER_DAY;
}

/* Unix times; `to` is not included. */
struct period {
    int64_t from, to;
};

/* Widens a period to what the totals can tell apart. A `to` of 0 is the present. */
struct period totals_widen(int64_t from, int64_t to);

/* For db_next(): the start, the key and the tally of one span's rows, in order of time. */
sqlite3_stmt *totals_select(struct db *db, enum totals_span span, enum totals_facet facet,
                            struct period period);

/* Tallies by key. */
struct group {
    struct tally tally;
    char key[];
};

GHashTable *groups_new(void);

/* Merges a tally into the group with this key, which may be new, and returns the group's. */
struct tally *groups_add(GHashTable *groups, const char *key, const struct tally *tally);

/* New groups that add up a widened period, from the fewest rows that cover it. */
GHashTable *totals_sum(struct db *db, enum totals_facet facet, struct period period);

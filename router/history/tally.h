/* The sums over some records, and their form in the file. */
#pragma once

#include "router/history/schema.h"

/* Add to the end only: the order is part of the file's format. */
enum tally_field {
    TALLY_COUNT,
    TALLY_ERRORS,
    TALLY_QUERIES, /* that read tables and reached an engine */
    TALLY_ENGINES, /* one count for each history_engine */
    TALLY_DURATION = TALLY_ENGINES + 4,
    TALLY_STARROCKS,
    TALLY_ROWS,
    TALLY_BYTES,
    /* These are maxima. */
    TALLY_MAX_DURATION,
    TALLY_LAST_TIME,
    TALLY_LAST_ID,
    TALLY_LAST_GOOD_ID,
    TALLY_FIELDS,
};

enum {
    TALLY_BUCKETS = 320, /* eight for each doubling */
    TALLY_MAX_SIZE = 10 * (1 + TALLY_FIELDS + 2 * TALLY_BUCKETS),
};

struct tally {
    int64_t of[TALLY_FIELDS];
    int64_t *durations; /* NULL, or TALLY_BUCKETS counts */
};

/* The tally of one record, without durations. */
struct tally tally_of_row(const struct record_row *row);

void tally_add_duration(struct tally *tally, int64_t duration);
void tally_merge(struct tally *into, const struct tally *from);
void tally_clear(struct tally *tally);

/* Within 7% of the true value. The tally must have durations. */
int64_t tally_percentile(const struct tally *tally, double fraction);

size_t tally_encode(const struct tally *tally, uint8_t out[TALLY_MAX_SIZE]);

/* Merges the encoded tally in a column of the statement's row. */
void tally_merge_column(struct tally *into, sqlite3_stmt *statement, int column);

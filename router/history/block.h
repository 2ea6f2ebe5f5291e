/* Summaries of runs of records, which let a search pass over most of the file.
 *
 * A block of level 0 stands for 256 consecutive ids, and a block of each higher level for 16 of the
 * level below. It holds the bounds of its records' times and sizes, and a Bloom filter of their
 * values and of the trigrams of their SQL. All of this is part of the file's format. */
#pragma once

#include "common/clock.h"
#include "router/history/schema.h"

/* How long after the last sign of life an unfinished statement may still have run. */
#define BLOCK_UNFINISHED_SLACK US_PER_SECOND

enum {
    BLOCK_LEVELS = 4,
    BLOCK_MARK_BITS = 15,
    BLOCK_CONNECTION_SHIFT = 8,
};

enum block_measure {
    BLOCK_DURATION,
    BLOCK_ROWS,
    BLOCK_BYTES,
    BLOCK_MEASURES,
};

struct marks {
    uint8_t bits[1 << BLOCK_MARK_BITS >> 3];
};

struct block {
    int64_t first_time, last_time, last_end;
    int64_t max[BLOCK_MEASURES];
    struct marks marks;
};

/* The base 2 logarithm of the number of ids. */
static inline int block_shift(int level)
{
    return 8 + 4 * level;
}

/* The key in the table `blocks` of the block that holds this record. */
static inline int64_t block_key(int level, int64_t id)
{
    return (int64_t)level << 56 | id >> block_shift(level);
}

void block_clear(struct block *block);
void block_add_row(struct block *block, const struct record_row *row);
void block_merge(struct block *into, const struct block *from);

/* A block that is not there is read as an empty one. */
void block_read(struct db *db, int64_t key, bool with_marks, struct block *block);
void block_write(struct db *db, int64_t key, const struct block *block);

/* A search sets the marks that it wants in the same way as a record does. */
void marks_add_value(struct marks *marks, enum record_column_id column, const char *text,
                     size_t len);
void marks_add_number(struct marks *marks, enum record_column_id column, int64_t number);
void marks_add_tables(struct marks *marks, const char *list);
void marks_add_text(struct marks *marks, const char *text, size_t len);
bool marks_contain(const struct marks *marks, const struct marks *wanted);

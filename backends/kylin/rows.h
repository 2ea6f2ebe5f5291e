/* Builds the row packets of a result, cell by cell. */
#pragma once

#include "backends/kylin/cell.h"

struct evbuffer;

/* Fill in the first group, and leave the rest zero. */
struct kylin_rows {
    const struct kylin_column *columns;
    const struct kylin_target *targets; /* for each of them */
    size_t column_count;
    struct kylin_spelling spelling;
    uint8_t sequence;         /* of the next packet */
    struct evbuffer *packets; /* borrowed */
    struct buf row;           /* its limit is that of all the packets together */

    size_t cell; /* how many the open row has */
    uint64_t count;
    size_t bytes;
    struct buf pending; /* small packets, which are added to the others many at a time */
};

void kylin_rows_open(struct kylin_rows *rows);

/* The open row must have room for it. text is NULL for NULL. False if the value does not fit its
 * column; the row then counts it, but is spoilt. */
bool kylin_rows_add(struct kylin_rows *rows, const char *text, size_t len);

/* False past the limit. */
bool kylin_rows_close(struct kylin_rows *rows);

/* After the last row. */
void kylin_rows_flush(struct kylin_rows *rows);

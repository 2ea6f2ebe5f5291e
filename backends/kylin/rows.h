/* Builds the row packets of a result, cell by cell. */
#pragma once

#include "backends/kylin/client.h"
#include "parser/wire/packet.h"

struct kylin_rows {
    struct kylin_target *targets; /* for each column */
    size_t column_count;
    bool binary;
    struct buf row; /* its limit is that of all the packets together */
    size_t cell;    /* how many the open row has */
    uint64_t count;
    struct evbuffer *packets;
    struct wire_writer pending; /* packets that are added to the others many at a time */
};

void kylin_rows_init(struct kylin_rows *rows, const struct kylin_request *request, size_t limit);
void kylin_rows_clear(struct kylin_rows *rows);

void kylin_rows_open(struct kylin_rows *rows);

/* The open row must have room for it. text is NULL for NULL. False if the value does not fit its
 * column; the row then counts it, but is spoilt. */
bool kylin_rows_add(struct kylin_rows *rows, const char *text, size_t len);

/* False past the limit. */
bool kylin_rows_close(struct kylin_rows *rows);

size_t kylin_rows_size(const struct kylin_rows *rows); /* their memory */

/* After the last row. */
void kylin_rows_flush(struct kylin_rows *rows);

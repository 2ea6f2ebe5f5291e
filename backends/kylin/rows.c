#include "backends/kylin/rows.h"

#include <event2/buffer.h>
#include <glib.h>

enum {
    BATCH = 16000,     /* with its overhead, a piece of an evbuffer is then 16 KB */
    BITMAP_OFFSET = 2, /* the first two bits of a binary row's NULL bitmap are unused */
};

void kylin_rows_init(struct kylin_rows *rows, const struct kylin_request *request, size_t limit)
{
    *rows = (struct kylin_rows){.targets = g_new(struct kylin_target, request->column_count),
                                .column_count = request->column_count,
                                .binary = request->spelling.binary,
                                .row.limit = limit,
                                .packets = evbuffer_new(),
                                .pending = {.out.limit = limit, .seq = request->sequence}};
    for (size_t i = 0; i < rows->column_count; i++)
        rows->targets[i] = kylin_cell_target(&request->columns[i], request->spelling);
}

void kylin_rows_clear(struct kylin_rows *rows)
{
    g_free(rows->targets);
    buf_free(&rows->row);
    evbuffer_free(rows->packets);
    buf_free(&rows->pending.out);
}

void kylin_rows_open(struct kylin_rows *rows)
{
    /* A binary row is a zero byte, then the bitmap. */
    size_t zeros = rows->binary ? 1 + (rows->column_count + BITMAP_OFFSET + 7) / 8 : 0;

    rows->cell = 0;
    buf_clear(&rows->row);
    for (size_t i = 0; i < zeros; i++)
        buf_addc(&rows->row, 0);
}

bool kylin_rows_add(struct kylin_rows *rows, const char *text, size_t len)
{
    size_t cell = rows->cell++, bit = cell + BITMAP_OFFSET;

    if (text)
        return kylin_cell_encode_as(&rows->targets[cell], text, len, &rows->row);
    if (!rows->binary)
        buf_addc(&rows->row, (char)WIRE_NULL);
    else if (!rows->row.failed)
        ((uint8_t *)rows->row.data)[1 + bit / 8] |= 1U << bit % 8;
    return true;
}

size_t kylin_rows_size(const struct kylin_rows *rows)
{
    return evbuffer_get_length(rows->packets) + rows->pending.out.capacity + rows->row.capacity;
}

void kylin_rows_flush(struct kylin_rows *rows)
{
    if (rows->pending.out.len)
        evbuffer_add(rows->packets, rows->pending.out.data, rows->pending.out.len);
    buf_clear(&rows->pending.out);
}

bool kylin_rows_close(struct kylin_rows *rows)
{
    const struct buf *pending = &rows->pending.out;

    if (pending->len + WIRE_HEADER + rows->row.len > BATCH)
        kylin_rows_flush(rows);
    wire_write(&rows->pending, wire_span_of(&rows->row));
    rows->count++;
    return !rows->row.failed && !pending->failed &&
           evbuffer_get_length(rows->packets) + pending->len <= rows->row.limit;
}

#include "backends/kylin/rows.h"

#include <event2/buffer.h>

enum {
    HEADER_SIZE = 4,
    MAX_PAYLOAD = 0xffffff,
    TEXT_NULL = 0xfb,
    BATCH = 16000,     /* with its overhead, a piece of an evbuffer is then 16 KB */
    BITMAP_OFFSET = 2, /* the first two bits of a binary row's NULL bitmap are unused */
};

void kylin_rows_open(struct kylin_rows *rows)
{
    /* A binary row is a zero byte, then the bitmap. */
    size_t zeros = rows->spelling.binary ? 1 + (rows->column_count + BITMAP_OFFSET + 7) / 8 : 0;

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
    if (!rows->spelling.binary)
        buf_addc(&rows->row, (char)TEXT_NULL);
    else if (!rows->row.failed)
        ((uint8_t *)rows->row.data)[1 + bit / 8] |= 1U << bit % 8;
    return true;
}

void kylin_rows_flush(struct kylin_rows *rows)
{
    if (rows->pending.len)
        evbuffer_add(rows->packets, rows->pending.data, rows->pending.len);
    buf_clear(&rows->pending);
}

static inline void add_bytes(struct kylin_rows *rows, const void *bytes, size_t len)
{
    if (rows->pending.len + len > BATCH)
        kylin_rows_flush(rows);
    if (len > BATCH)
        evbuffer_add(rows->packets, bytes, len);
    else
        buf_add(&rows->pending, bytes, len);
}

bool kylin_rows_close(struct kylin_rows *rows)
{
    size_t left = rows->row.len, size;
    size_t total = left + HEADER_SIZE * (left / MAX_PAYLOAD + 1);

    if (rows->row.failed || rows->bytes + total > rows->row.limit)
        return false;
    rows->bytes += total;
    rows->pending.limit = BATCH;
    /* A full packet means that more follows, if only an empty one. */
    do {
        size = left < MAX_PAYLOAD ? left : MAX_PAYLOAD;
        uint8_t header[] = {size & 0xff, size >> 8 & 0xff, size >> 16, rows->sequence++};
        add_bytes(rows, header, sizeof header);
        if (size)
            add_bytes(rows, rows->row.data + rows->row.len - left, size);
        left -= size;
    } while (size == MAX_PAYLOAD);
    rows->count++;
    return true;
}

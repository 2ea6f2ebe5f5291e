#include "common/buf.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

bool buf_reserve(struct buf *b, size_t len)
{
    if (b->failed || len > b->limit - b->len) {
        b->failed = true;
        return false;
    }
    if (b->len + len < b->capacity)
        return true;
    size_t capacity = b->capacity ? b->capacity * 2 : 128;
    if (capacity <= b->len + len)
        capacity = b->len + len + 1;
    if (capacity - 1 > b->limit)
        capacity = b->limit + 1;
    b->data = g_realloc(b->data, capacity);
    b->capacity = capacity;
    return true;
}

void buf_add_number(struct buf *b, int64_t number)
{
    char text[24], *end = text + sizeof text, *at = end;
    uint64_t size = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do
        *--at = (char)('0' + size % 10);
    while (size /= 10);
    if (number < 0)
        *--at = '-';
    buf_add(b, at, (size_t)(end - at));
}

void buf_adds(struct buf *b, const char *text)
{
    buf_add(b, text, strlen(text));
}

void buf_addf(struct buf *b, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    b->failed |= len < 0;
    if (!buf_reserve(b, (size_t)len))
        return;
    va_start(args, format);
    b->len += (size_t)vsnprintf(b->data + b->len, (size_t)len + 1, format, args);
    va_end(args);
}

void buf_clear(struct buf *b)
{
    b->len = 0;
    b->failed = false;
    if (b->data)
        b->data[0] = '\0';
}

void buf_free(struct buf *b)
{
    g_free(b->data);
    *b = (struct buf){.limit = b->limit};
}

/* A growing byte string with a limit. Start with `struct buf b = {.limit = N}`.
 *
 * Failure is sticky: past the limit, `failed` is set and later additions do
 * nothing, so a writer checks once, at the end. `data` is NUL-terminated once anything was added.
 */
#pragma once

#include "common/macros.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct buf {
    char *data;
    size_t len, capacity, limit;
    bool failed;
};

/* Makes room for len more bytes and the terminator. False if the buffer has failed. */
bool buf_reserve(struct buf *b, size_t len);

static inline void buf_add(struct buf *b, const void *bytes, size_t len)
{
    if ((b->failed || len >= b->capacity - b->len || len > b->limit - b->len) &&
        !buf_reserve(b, len))
        return;
    char *end = b->data + b->len;
    b->len += len;
    if (len)
        memcpy(end, bytes, len);
    end[len] = '\0';
}

static inline void buf_addc(struct buf *b, char c)
{
    buf_add(b, &c, 1);
}

/* NULL if the buffer has failed, so that a text that was cut short is never used. */
static inline const char *buf_text(const struct buf *b)
{
    return b->failed ? NULL : b->data;
}

void buf_adds(struct buf *b, const char *text);
void buf_add_number(struct buf *b, int64_t number); /* in decimal */
void buf_addf(struct buf *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Both empty the buffer, clear `failed` and keep the limit; buf_clear keeps the memory too. */
void buf_clear(struct buf *b);
void buf_free(struct buf *b);

/* Declares a local that is freed at the end of its scope, unless a longjmp() leaves that. */
#define buf_auto_t __attribute__((cleanup(buf_free))) struct buf

/* Files that people hand to the program. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

/* Fills the empty buffer with the file, up to out->limit; a NULL path means standard input. On
 * success out->data is not NULL. The caller frees out either way. */
bool input_read(const char *path, struct buf *out, struct error *err);

/* Likewise, for a file whose one line is a secret. The line end and a byte order mark are dropped.
 */
bool input_read_secret(const char *path, struct buf *out, struct error *err);

/* The length of the UTF-8 byte order mark at the start of text, or 0. */
size_t input_mark_length(const char *text, size_t len);

enum {
    INPUT_MAX_CONTAINERS = 50000, /* well above what the largest policy needs */
};

/* Whether jansson may be given this text: it takes 80 MB for 1 MB of empty objects. */
bool input_check_json(const char *text, size_t len, struct error *err);

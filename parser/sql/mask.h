/* Takes passwords and credentials out of SQL that is about to be logged or stored. */
#pragma once

#include "common/buf.h"

/* A quick test: false only if mask_secrets() would change nothing. */
bool mask_is_needed(const char *sql, size_t len);

/* The last place that makes mask_is_needed() true, or NULL. */
const char *mask_last_sign(const char *sql, size_t len);

/* Appends the text, as much as fits, with '***' for: every value after IDENTIFIED or PASSWORD in a
 * statement; the value of a key that is named like a credential; the arguments of the AES
 * functions; and a string or comment that holds any of these, or a URL with a password. A
 * quote that is never closed, or a password without quotes, takes the rest of the text with it.
 * Returns whether it hid anything. */
bool mask_secrets(const char *sql, size_t len, struct buf *out);

/* Appends the text, as much as fits, with ? for every literal and secret, and without what its
 * comments say. With quoted_names, double quotes enclose names, as in Kylin's SQL. */
void mask_literals(const char *sql, size_t len, bool quoted_names, struct buf *out);

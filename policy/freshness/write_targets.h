/* Which tables a text may write. It errs on the side of naming too many. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Calls found() with each name, in lower case and perhaps more than once, or with NULL if any
 * table may be written. If whole is false, the text goes on past len. */
void write_targets(const char *sql, size_t len, bool whole,
                   void (*found)(void *context, const char *table), void *context);

/* Memory that is handed out piece by piece and freed all at once. */
#pragma once

#include <stddef.h>

struct arena;

/* An arena that hands out at most limit bytes. */
struct arena *arena_new(size_t limit);
void arena_free(struct arena *arena); /* accepts NULL */

/* Zeroed and aligned for any type. These return NULL past the limit. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_array(struct arena *arena, size_t count, size_t size);
char *arena_strndup(struct arena *arena, const char *text, size_t len); /* copies NULs too */
char *arena_strdup(struct arena *arena, const char *text);

size_t arena_used(const struct arena *arena);

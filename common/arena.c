#include "common/arena.h"

#include <glib.h>
#include <stdalign.h>
#include <string.h>

/* Lets AddressSanitizer see overruns inside a block. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size)
#define ASAN_UNPOISON_MEMORY_REGION(start, size)
#endif

enum {
    FIRST_BLOCK = 8 * 1024,
    LARGEST_BLOCK = 256 * 1024,
};

struct block {
    struct block *next;
    size_t size, used;
    alignas(max_align_t) char data[];
};

struct arena {
    struct block *blocks;
    size_t limit, used, next_size;
};

struct arena *arena_new(size_t limit)
{
    struct arena *arena = g_new(struct arena, 1);

    *arena = (struct arena){.limit = limit, .next_size = FIRST_BLOCK};
    return arena;
}

void arena_free(struct arena *arena)
{
    if (!arena)
        return;
    while (arena->blocks) {
        struct block *block = arena->blocks;
        arena->blocks = block->next;
        g_free(block);
    }
    g_free(arena);
}

static struct block *add_block(struct arena *arena, size_t need)
{
    size_t size = need > arena->next_size ? need : arena->next_size;
    struct block *block = g_malloc(sizeof *block + size);

    *block = (struct block){.next = arena->blocks, .size = size};
    ASAN_POISON_MEMORY_REGION(block->data, size);
    arena->blocks = block;
    if (arena->next_size < LARGEST_BLOCK)
        arena->next_size *= 2;
    return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size_t padded = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (padded < size || padded > arena->limit - arena->used)
        return NULL;
    struct block *block = arena->blocks;
    if (!block || block->size - block->used < padded)
        block = add_block(arena, padded);
    void *memory = block->data + block->used;
    block->used += padded;
    arena->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memset(memory, 0, size);
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? NULL : arena_alloc(arena, total);
}

char *arena_strndup(struct arena *arena, const char *text, size_t len)
{
    char *copy = arena_alloc(arena, len + 1);
    return copy && len ? memcpy(copy, text, len) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_strndup(arena, text, strlen(text));
}

size_t arena_used(const struct arena *arena)
{
    return arena->used;
}

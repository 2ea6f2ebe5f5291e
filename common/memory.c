#include "common/memory.h"

#include <curl/curl.h>
#include <event2/event.h>
#include <glib.h>
#include <jansson.h>
#include <malloc.h>

enum {
    LARGE_BLOCK = 1 << 20,
    SPARE_HEAP = 4 << 20, /* for each thread */
};

/* For no bytes GLib returns NULL, which a library would take for a failure. */
static void *allocate(size_t size)
{
    return g_malloc(MAX(size, 1));
}

static void *allocate_zeroed(size_t count, size_t size)
{
    return g_malloc0_n(MAX(count, 1), MAX(size, 1));
}

static void *reallocate(void *memory, size_t size)
{
    return g_realloc(memory, MAX(size, 1));
}

void memory_init(void)
{
    /* Left to itself, glibc raises both to fit the largest block, and keeps that much for ever. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, SPARE_HEAP);
    json_set_alloc_funcs(allocate, g_free);
    event_set_mem_functions(allocate, reallocate, g_free);
    CURLcode code = curl_global_init_mem(CURL_GLOBAL_DEFAULT, allocate, g_free, reallocate,
                                         g_strdup, allocate_zeroed);
    if (code != CURLE_OK)
        g_error("cannot start libcurl: %s", curl_easy_strerror(code));
}

void memory_give_back(void)
{
    malloc_trim(0);
}

static void *allocate_for_yajl(void *context, size_t size)
{
    (void)context;
    return allocate(size);
}

static void *reallocate_for_yajl(void *context, void *memory, size_t size)
{
    (void)context;
    return reallocate(memory, size);
}

static void free_for_yajl(void *context, void *memory)
{
    (void)context;
    g_free(memory);
}

yajl_alloc_funcs *memory_for_yajl(void)
{
    static yajl_alloc_funcs functions = {allocate_for_yajl, reallocate_for_yajl, free_for_yajl,
                                         NULL};

    return &functions;
}

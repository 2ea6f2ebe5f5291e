#include "parser/sql/analysis.h"

#include <glib.h>
#include <string.h>

enum {
    BYTES_PER_STEP = 4,
};

bool analysis_try(struct analysis *an, void (*stage)(void *arg), void *arg)
{
    jmp_buf exit, *outer = an->exit;

    an->exit = &exit;
    if (setjmp(exit)) {
        an->exit = outer;
        return false;
    }
    stage(arg);
    an->exit = outer;
    return true;
}

void analysis_fail(struct analysis *an, enum fault fault, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    an->fault = fault;
    error_vset(&an->detail, format, args);
    va_end(args);
    longjmp(*an->exit, 1);
}

void *analysis_alloc(struct analysis *an, size_t count, size_t size)
{
    if (an->memory_is_work)
        analysis_spend(an, count * size / BYTES_PER_STEP);
    void *memory = arena_array(an->arena, count, size);
    if (!memory)
        analysis_fail(an, FAULT_COMPLEX, "the statement takes too much memory to analyse");
    return memory;
}

char *analysis_copy(struct analysis *an, const char *text, size_t len)
{
    char *copy = analysis_alloc(an, len + 1, 1);
    return len ? memcpy(copy, text, len) : copy;
}

char *analysis_printf(struct analysis *an, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t size = (size_t)g_vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = analysis_alloc(an, size, 1);
    va_start(args, format);
    g_vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void *analysis_grow(struct analysis *an, void *items, size_t count, size_t size)
{
    if (count == 0)
        return analysis_alloc(an, 4, size);
    if (count < 4 || (count & (count - 1)))
        return items;
    return memcpy(analysis_alloc(an, count * 2, size), items, count * size);
}

#include "policy/planner/emit/emitter.h"

#include <glib.h>
#include <string.h>

/* Whether `word`, some spaces and a bracket stand anywhere in the text. */
static bool has_call(const char *text, const char *word)
{
    for (const char *at = strcasestr(text, word); at; at = strcasestr(at + 1, word)) {
        const char *next = at + strlen(word);
        if (next[strspn(next, " \t\n\f\v")] == '(')
            return true;
    }
    return false;
}

/* Before it parses, Kylin turns carriage returns into spaces and runs regular expressions over the
 * whole statement, quoted text included; afterwards Spark reads backslashes as escapes. */
static bool would_be_damaged(const char *text)
{
    return strpbrk(text, "\\\r") || has_call(text, "sum") || has_call(text, "floor") ||
           (strchr(text, '{') && strcasestr(text, "fn"));
}

/* Up to the end of the text or the stop, which it returns. */
static const char *put_until(struct buf *sql, const char *text, char stop)
{
    const char *end = strchrnul(text, stop);

    buf_add(sql, text, (size_t)(end - text));
    return end;
}

static void quote(struct emitter *out, char mark, const char *text)
{
    if (strpbrk(text, "\\\r\n({") &&
        (would_be_damaged(text) || (mark == '"' && strchr(text, '\n'))))
        analysis_fail(
            out->an, FAULT_SYNTAX,
            "Kylin would alter a %s that has a backslash, a carriage return, or text such "
            "as SUM( in it",
            mark == '"' ? "name" : "string");
    buf_addc(&out->sql, mark);
    for (; *(text = put_until(&out->sql, text, mark)); text++) {
        buf_addc(&out->sql, mark);
        buf_addc(&out->sql, mark);
    }
    buf_addc(&out->sql, mark);
}

/* Calcite believes that a quotient is NULL only if an operand is, and simplifies accordingly. */
static void emit_divisor(struct emitter *out, const struct expr *e)
{
    emit(out, e->op == OP_CONSTANT ? "%e" : "NULLIF(%e, 0)", e);
}

void emit(struct emitter *out, const char *format, ...)
{
    /* The arguments are taken first: writing one can fail the analysis, which must not skip va_end.
     */
    union {
        const void *pointer;
        int64_t number;
    } args[6];
    size_t count = 0;
    va_list list;

    va_start(list, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%')
            continue;
        g_assert(count < COUNT_OF(args));
        if (at[1] == 'd' || at[1] == 'l')
            args[count++].number = at[1] == 'd' ? va_arg(list, int) : va_arg(list, int64_t);
        else
            args[count++].pointer = va_arg(list, const void *);
    }
    va_end(list);

    for (size_t next = 0; next < count; format++) {
        format = put_until(&out->sql, format, '%') + 1;
        if (*format == 'e')
            emit_expression(out, args[next++].pointer);
        else if (*format == 'z')
            emit_divisor(out, args[next++].pointer);
        else if (*format == 'n' || *format == 'q')
            quote(out, *format == 'n' ? '"' : '\'', args[next++].pointer);
        else if (*format == 's')
            buf_adds(&out->sql, args[next++].pointer);
        else
            buf_add_number(&out->sql, args[next++].number);
    }
    buf_adds(&out->sql, format);
    if (out->sql.failed)
        analysis_fail(out->an, FAULT_COMPLEX, "the SQL for Kylin would be longer than %d bytes",
                      KYLIN_SQL_MAX_BYTES);
}

int emit_relation_number(struct emitter *out, const struct relation *relation)
{
    for (size_t i = 0; i < out->relations.count; i++)
        if (out->relations.at[i] == relation)
            return (int)i;
    LIST_ADD(out->an, out->relations, relation);
    return (int)out->relations.count - 1;
}

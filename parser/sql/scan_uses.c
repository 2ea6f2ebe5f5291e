#include "common/arena.h"
#include "parser/sql/scan.h"

#include <string.h>

enum {
    ARENA_LIMIT = 64 << 20,
    MAX_PREPARED = 256,
};

void *scan_alloc(struct statement *out, size_t size)
{
    if (!out->arena)
        out->arena = arena_new(ARENA_LIMIT);
    return arena_alloc(out->arena, size);
}

char *scan_keep_value(struct statement *out, struct token t, size_t *len)
{
    char *value = scan_alloc(out, t.len + 1);
    size_t kept = value ? token_value(t, value) : 0;

    if (len)
        *len = kept;
    return value;
}

const char *scan_keep_name(struct scan *w, struct token t)
{
    size_t len;
    char *name = t.len <= STATEMENT_MAX_NAME ? scan_keep_value(w->out, t, &len) : NULL, *end = name;

    if (!name || len != strlen(name))
        return NULL;
    if (t.kind == TOKEN_WORD || w->tokens.dialect.mysql)
        return name;
    /* StarRocks drops a doubled backtick, where MySQL keeps one. */
    for (const char *at = name; *at; at++)
        if (*at != '`')
            *end++ = *at;
    *end = '\0';
    return name;
}

static const char *keep_text(struct statement *out, const char *text)
{
    return text ? scan_keep_value(out, (struct token){TOKEN_WORD, text, strlen(text)}, NULL) : NULL;
}

struct statement_place scan_keep_place(struct statement *out, struct statement_place place)
{
    return (struct statement_place){keep_text(out, place.catalog), keep_text(out, place.database)};
}

static struct statement_use *append(struct statement *out)
{
    size_t count = out->use_count++;

    /* The capacity is implied: 4, then each power of two. */
    if (count == 0 || (count >= 4 && !(count & (count - 1))))
        out->uses = g_renew(struct statement_use, out->uses, MAX(4, 2 * count));
    return &out->uses[count];
}

void scan_add_opaque(struct scan *w)
{
    if (w->out->use_count <= STATEMENT_MAX_USES)
        *append(w->out) = (struct statement_use){
            .kind = USE_OTHER, .opaque = true, .named = true, .is_workload = true};
}

struct statement_use *scan_add_use(struct scan *w, enum use_kind kind,
                                   const struct dotted_name *name, bool database)
{
    if (w->out->use_count >= STATEMENT_MAX_USES) {
        scan_add_opaque(w);
        return NULL;
    }
    struct statement_use *use = append(w->out);
    size_t left = name->count;

    *use = (struct statement_use){.kind = kind,
                                  .named = left > 0,
                                  .deferred = w->deferred,
                                  .after_redefinition = w->after_redefinition,
                                  .current_catalog = w->place.catalog,
                                  .fingerprint = w->fingerprint,
                                  .bare_fingerprint = w->bare_fingerprint,
                                  .limit = UINT64_MAX};
    if (!use->named)
        return use;
    use->table = database ? "" : scan_keep_name(w, name->parts[--left]);
    w->out->needs_place |= (left < 1 && !w->own_database) || (left < 2 && !w->own_catalog);
    use->sure_database = left >= 1 || w->own_database || w->certain;
    use->sure_catalog = left >= 2 || w->own_catalog || w->certain;
    use->database = left ? scan_keep_name(w, name->parts[--left]) : w->place.database;
    use->catalog = left ? scan_keep_name(w, name->parts[--left]) : w->place.catalog;
    return use;
}

static bool are_alike(const struct statement_use *a, const struct statement_use *b)
{
    return a->kind == b->kind && a->fingerprint == b->fingerprint && a->opaque == b->opaque &&
           a->named == b->named && a->is_workload == b->is_workload && a->deferred == b->deferred &&
           a->written == b->written && a->sure_catalog == b->sure_catalog &&
           a->sure_database == b->sure_database && a->width == b->width && a->limit == b->limit &&
           a->partitioned == b->partitioned && (a->width != UINT32_MAX || a->filter == b->filter) &&
           !g_strcmp0(a->table, b->table) && !g_strcmp0(a->database, b->database) &&
           !g_strcmp0(a->catalog, b->catalog) && a->selected == b->selected &&
           a->redefined == b->redefined && a->after_redefinition == b->after_redefinition &&
           a->least_width == b->least_width && !g_strcmp0(a->current_catalog, b->current_catalog);
}

/* So that a batch of thousands of like statements stays within the limit. Only the last few uses
 * are compared, to keep the time linear. */
void scan_drop_repeats(struct statement *out, size_t first_use)
{
    const size_t window = 64;
    size_t kept = first_use;

    if (out->use_count > STATEMENT_MAX_USES)
        return;
    for (size_t i = first_use; i < out->use_count; i++) {
        bool repeated = false;
        for (size_t j = kept; !repeated && j > 0 && kept - j < window; j--)
            repeated = are_alike(&out->uses[i], &out->uses[j - 1]);
        if (!repeated)
            out->uses[kept++] = out->uses[i];
    }
    out->use_count = kept;
}

void scan_add_prepared(struct scan *w, struct token name, const char *sql, size_t len)
{
    struct statement *out = w->out;

    if (!out->prepared)
        out->prepared = g_new(struct statement_prepared, MAX_PREPARED);
    /* A last entry without a name stands for every name. */
    bool full = out->prepared_count >= MAX_PREPARED - 1;
    out->prepared_count = MIN(out->prepared_count + 1, MAX_PREPARED);
    out->prepared[out->prepared_count - 1] = (struct statement_prepared){
        full || !token_is_name(name) ? NULL : scan_keep_name(w, name), sql, len, w->place};
    out->needs_place |= sql != NULL;
}

void scan_enter(struct scan *w, const struct dotted_name *name, size_t count)
{
    w->place.database = scan_keep_name(w, name->parts[count - 1]);
    w->own_database = true;
    if (count > 1) {
        w->place.catalog = scan_keep_name(w, name->parts[count - 2]);
        w->own_catalog = true;
    }
}

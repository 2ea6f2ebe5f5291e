#include "policy/rules/expansion.h"

#include <string.h>

/* Of a use beneath a view. */
struct origin {
    const struct definition_view *view;
    const struct statement_use *root;
};

struct walk {
    const struct expansion_request *request;
    struct expansion out;
    GArray *origins;
    size_t mentions;
};

/* Databases are not compared, since a new name may be looked up beside the old one. */
bool expansion_is_redefined(const struct statement *statement, const struct statement_use *use)
{
    if (!use->after_redefinition || statement->count < 2 || !use->table)
        return false;
    for (size_t i = 0; !statement->redefines_any && i < statement->use_count; i++)
        if (statement->uses[i].redefined &&
            !g_ascii_strcasecmp(statement->uses[i].table, use->table))
            return true;
    return statement->redefines_any;
}

bool expansion_follows(const struct statement_use *use, bool mysql)
{
    if (!use->named || use->opaque || (use->table && !*use->table) ||
        (use->database && (!*use->database || statement_is_system(use, mysql))))
        return false;
    if (use->selected || use->kind == USE_QUERY || use->kind == USE_UPDATE ||
        use->kind == USE_DELETE)
        return true;
    /* MySQL can write through a view. */
    return mysql && use->table && (use->kind == USE_INSERT || use->kind == USE_LOAD);
}

const struct statement_use *expansion_root(const struct statement_use *use)
{
    while (use->view)
        use = use->view;
    return use;
}

static size_t depth_of(const struct statement_use *use)
{
    size_t depth = 0;

    for (; use->view; use = use->view)
        depth++;
    return depth;
}

/* Most statements name no view, and need no room. The uses never move, since they point at each
 * other. */
static struct statement_use *use_at(struct walk *w, size_t i)
{
    const struct statement *named = w->request->statement;
    struct expansion *e = &w->out;

    if (!e->statement.uses) {
        size_t count = e->named_count = named->use_count;
        e->statement = *named;
        e->statement.uses = g_new(struct statement_use,
                                  2 * count + (w->request->look_up ? EXPANSION_MAX_BENEATH : 0));
        memcpy(e->statement.uses, named->uses, count * sizeof *named->uses);
        e->doubts = g_new0(uint8_t, count);
    }
    return &e->statement.uses[i];
}

static void doubt(struct walk *w, size_t i, enum expansion_doubt why)
{
    const struct statement_use *root = expansion_root(use_at(w, i));

    w->out.doubts[root - w->out.statement.uses] = why;
}

/* A table that the view's text uses as `inner` does, and that the statement reads as `view`. */
static struct statement_use beneath(const struct statement_use *view,
                                    const struct statement_use *inner)
{
    struct statement_use use = *view;

    use.view = view;
    use.kind = view->kind == USE_DDL && !view->selected ? USE_QUERY : view->kind;
    use.selected = true;
    use.written = false;
    use.catalog = inner->catalog;
    use.database = inner->database;
    use.table = inner->table;
    use.width = MAX(MIN(view->width, inner->width), inner->least_width);
    use.limit = MIN(view->limit, inner->limit);
    use.partitioned = inner->partitioned;
    use.filter = inner->filter;
    use.filter_len = inner->filter_len;
    use.filter_index = inner->filter_index;
    return use;
}

/* This ends a cycle too, which StarRocks lets ALTER VIEW make. */
static bool is_repeat(const struct walk *w, const struct statement_use *use, struct origin origin)
{
    for (size_t i = 0; i < w->origins->len; i++) {
        const struct origin *earlier = &g_array_index(w->origins, struct origin, i);
        const struct statement_use *other = &w->out.statement.uses[w->out.named_count + i];
        if (earlier->root == origin.root && other->width == use->width &&
            other->limit == use->limit && other->partitioned == use->partitioned &&
            other->filter_len == use->filter_len && !strcmp(other->table, use->table) &&
            !strcmp(other->database, use->database) && !strcmp(other->catalog, use->catalog) &&
            (other->filter == use->filter || !memcmp(other->filter, use->filter, use->filter_len)))
            return true;
    }
    return false;
}

static void add(struct walk *w, size_t i, const struct statement_use *inner, struct origin origin,
                const char *catalog)
{
    struct statement *out = &w->out.statement;
    struct statement_use use = beneath(use_at(w, i), inner);
    bool full = w->origins->len == EXPANSION_MAX_BENEATH;

    use.catalog = catalog;
    if (!full && is_repeat(w, &use, origin))
        return;
    if (full || depth_of(&use) > EXPANSION_MAX_DEPTH) {
        doubt(w, i, DOUBT_LIMIT);
        return;
    }
    g_array_append_val(w->origins, origin);
    out->uses[out->use_count++] = use;
}

static void clear_definition(void *definition)
{
    definition_clear(definition);
}

static void enter(struct walk *w, size_t i, struct definition definition)
{
    const struct statement *query = &definition.view->query;
    const struct statement_use *root = expansion_root(use_at(w, i));
    const char *current = root->current_catalog;
    struct origin origin = {definition.view, root};

    if (!w->origins) {
        w->origins = g_array_new(false, false, sizeof(struct origin));
        w->out.definitions = g_array_new(false, false, sizeof definition);
        g_array_set_clear_func(w->out.definitions, clear_definition);
    }
    g_array_append_val(w->out.definitions, definition);
    for (size_t j = 0; j < query->use_count; j++) {
        const struct statement_use *inner = &query->uses[j];
        if (!inner->named)
            continue;
        if (++w->mentions > EXPANSION_MAX_MENTIONS) {
            doubt(w, i, DOUBT_LIMIT);
            return;
        }
        if (inner->opaque || !inner->table || !inner->database) {
            doubt(w, i, DOUBT_LIMIT);
            continue;
        }
        add(w, i, inner, origin, inner->catalog ? inner->catalog : "default_catalog");
        if (!inner->catalog && definition_is_external(current))
            add(w, i, inner, origin, current);
        else if (!inner->catalog && !current && w->request->wary)
            doubt(w, i, DOUBT_PLACE);
    }
}

static bool has_loose_name(const struct walk *w, size_t i)
{
    return w->origins && i >= w->out.named_count &&
           g_array_index(w->origins, struct origin, i - w->out.named_count).view->loose_names;
}

static enum expansion_doubt visit(struct walk *w, size_t i, const struct statement_use *use)
{
    const struct expansion_request *request = w->request;

    if (!use->catalog || !use->database || !use->table)
        return DOUBT_PLACE;
    struct definition definition =
        request->look_up ? request->look_up(request->arg, use) : (struct definition){0};

    switch (definition.kind) {
    case DEFINITION_VIEW:
        enter(w, i, definition);
        return DOUBT_NONE;
    case DEFINITION_TABLE:
        return DOUBT_NONE;
    case DEFINITION_TEMPORARY: /* it may hide a view */
        return use->view                       ? DOUBT_UNREADABLE
               : request->statement->count > 1 ? DOUBT_CHANGED
                                               : DOUBT_NONE;
    case DEFINITION_MISSING:
        return has_loose_name(w, i) ? DOUBT_UNREADABLE : DOUBT_NONE;
    default:
        return DOUBT_UNREADABLE;
    }
}

void expansion_make(struct expansion *expansion, const struct expansion_request *request)
{
    static const struct statement_use unknown = {.width = UINT32_MAX, .limit = UINT64_MAX};
    const struct statement *named = request->statement;
    struct walk w = {.request = request};
    struct statement *out = &w.out.statement;

    for (size_t i = 0; i < expansion_of(&w.out, named)->use_count; i++) {
        const struct statement_use *use = &expansion_of(&w.out, named)->uses[i];
        if (!expansion_follows(use, request->mysql))
            continue;
        bool changes = request->wary && expansion_is_redefined(named, use);
        enum expansion_doubt why = visit(&w, i, use);
        if (request->wary && (why || changes))
            doubt(&w, i, changes ? DOUBT_CHANGED : why);
    }
    for (size_t i = 0; i < w.out.named_count; i++)
        if (w.out.doubts[i])
            out->uses[out->use_count++] = beneath(&out->uses[i], &unknown);
    if (w.origins)
        g_array_unref(w.origins);
    expansion_clear(expansion);
    *expansion = w.out;
}

void expansion_clear(struct expansion *expansion)
{
    g_free(expansion->statement.uses);
    g_free(expansion->doubts);
    if (expansion->definitions)
        g_array_unref(expansion->definitions);
    *expansion = (struct expansion){0};
}

enum expansion_doubt expansion_doubt_of(const struct expansion *expansion,
                                        const struct statement_use *use)
{
    return use->view && !use->table ? expansion->doubts[use->view - expansion->statement.uses]
                                    : DOUBT_NONE;
}

void expansion_list_beneath(const struct expansion *expansion, struct buf *out)
{
    const struct statement *all = &expansion->statement;

    if (all->uses)
        statement_list_tables(
            &(struct statement){.uses = all->uses + expansion->named_count,
                                .likely_count = all->use_count - expansion->named_count},
            out);
}

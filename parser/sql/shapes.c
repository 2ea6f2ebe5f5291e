#include "parser/sql/shapes.h"

#include "common/lru.h"
#include "parser/sql/canonical.h"

#include <glib.h>
#include <string.h>

enum {
    MAX_VARIANTS = 4,      /* so that paging through one query does not push out the others */
    LARGEST_SHARE = 16,    /* one shape may take this fraction of the room */
    MAX_ARENA = 64 << 20,  /* as for an uncached parse */
    ARENA_SLACK = 8 << 10, /* an arena takes up to twice what it has handed out, and this */
};

/* A literal that became part of the tree's structure: a LIMIT, a type's length, an alias. */
struct fixed {
    size_t token, len;
    const char *text;
};

/* The first byte numbers the variants of a shape, which differ in their fixed literals. */
struct key {
    char *bytes;
    size_t len;
};

struct shape {
    struct arena *arena;
    struct syntax_query *query;
    LIST(struct fixed) fixed;
    bool lent;
    char *key; /* if it is kept */
    uint64_t used;
};

struct shapes {
    size_t max_bytes;
    struct lru *kept;
    struct shapes_stats stats;
};

static bool is_literal(struct token t)
{
    return t.kind == TOKEN_STRING || t.kind == TOKEN_NUMBER;
}

/* A token's kind cannot be taken for text: a name's end is known from its quotes, and no other
 * token holds such a byte. */
static struct key key_of(struct analysis *an, token_list tokens, size_t len,
                         struct syntax_dialect dialect)
{
    char *bytes = NEW_ARRAY(an, char, len + tokens.count + 2), *at = bytes + 1;

    *at++ = (char)(dialect.pipes_concatenate | dialect.quoted_names << 1 | dialect.mysql << 2);
    for (const struct token *t = tokens.at; t < tokens.at + tokens.count; t++) {
        *at++ = (char)t->kind;
        if (!is_literal(*t) || dialect.quoted_names)
            at = mempcpy(at, t->text, t->len);
    }
    return (struct key){bytes, (size_t)(at - bytes)};
}

static void clear_shape(void *shape)
{
    arena_free(((struct shape *)shape)->arena);
    g_free(((struct shape *)shape)->key);
}

void shape_unref(struct shape *shape)
{
    if (shape)
        g_atomic_rc_box_release_full(shape, clear_shape);
}

void shape_return(struct shape *shape)
{
    if (shape)
        shape->lent = false;
}

size_t shape_size(const struct shape *shape)
{
    return shape ? arena_used(shape->arena) : 0;
}

static void keep(struct shapes *shapes, struct shape *shape, struct key key)
{
    size_t size = 2 * arena_used(shape->arena) + ARENA_SLACK + key.len;

    if (size > shapes->max_bytes / LARGEST_SHARE)
        return;
    shape->key = g_memdup2(key.bytes, key.len);
    lru_put(shapes->kept, shape->key, key.len, g_atomic_rc_box_acquire(shape), size);
}

struct parsing {
    struct analysis an;
    struct shape *shape;
    token_list tokens;
    struct syntax_dialect dialect;
};

/* Whatever is not known to be a slot is fixed. */
static void parse(void *arg)
{
    struct parsing *p = arg;
    struct syntax_query *query = syntax_parse_tokens(&p->an, p->tokens, p->dialect);
    const struct canonical *canonical = query->canonical;
    bool *open = NEW_ARRAY(&p->an, bool, p->tokens.count);

    for (size_t i = 0; i < canonical->slots.count; i++)
        open[canonical->slots.at[i].token] = !canonical->slots.at[i].literal->counted;
    for (size_t i = 0; i < p->tokens.count; i++) {
        struct token t = p->tokens.at[i];
        if (is_literal(t) && !open[i])
            LIST_ADD(&p->an, p->shape->fixed,
                     ((struct fixed){i, t.len, analysis_copy(&p->an, t.text, t.len)}));
    }
    p->shape->query = query;
}

static struct shape *make_shape(struct analysis *an, token_list tokens,
                                struct syntax_dialect dialect)
{
    struct shape *shape = g_atomic_rc_box_new0(struct shape);
    struct parsing p = {{.steps_left = an->steps_left}, shape, tokens, dialect};

    p.an.arena = shape->arena = arena_new(MAX_ARENA);
    if (analysis_try(&p.an, parse, &p))
        return shape;
    shape_unref(shape);
    analysis_fail(an, p.an.fault, "%s", p.an.detail.text);
}

static bool fits(const struct shape *shape, token_list tokens)
{
    for (size_t i = 0; i < shape->fixed.count; i++) {
        const struct fixed *fixed = &shape->fixed.at[i];
        struct token t = tokens.at[fixed->token];
        if (t.len != fixed->len || memcmp(t.text, fixed->text, t.len) != 0)
            return false;
    }
    return !shape->lent && shape->query->canonical->token_count == tokens.count;
}

/* If no variant fits, leaves the key on the one to replace: a missing one, or the least used. */
static struct shape *find(struct shapes *shapes, struct key key, token_list tokens)
{
    uint64_t oldest_use = UINT64_MAX;
    char oldest = 0;

    for (*key.bytes = 0; *key.bytes < MAX_VARIANTS; ++*key.bytes) {
        const struct shape *shape = lru_peek(shapes->kept, key.bytes, key.len);
        if (shape && fits(shape, tokens))
            return g_atomic_rc_box_acquire(lru_get(shapes->kept, key.bytes, key.len));
        if ((shape ? shape->used : 0) < oldest_use) {
            oldest_use = shape ? shape->used : 0;
            oldest = *key.bytes;
        }
    }
    *key.bytes = oldest;
    return NULL;
}

const struct syntax_query *shapes_parse(struct shapes *shapes, struct analysis *an, const char *sql,
                                        size_t len, struct syntax_dialect dialect,
                                        struct shape **lent)
{
    token_list tokens = canonical_tokens(an, sql, len, dialect);
    struct key key = key_of(an, tokens, len, dialect);
    struct shape *shape = find(shapes, key, tokens);
    bool known = shape;

    *(known ? &shapes->stats.hits : &shapes->stats.misses) += 1;
    if (!known) {
        shape = make_shape(an, tokens, dialect);
        keep(shapes, shape, key);
    }
    *lent = shape;
    shape->lent = true;
    shape->used = shapes->stats.hits + shapes->stats.misses;
    if (known)
        canonical_refill(an, (struct canonical *)shape->query->canonical, tokens);
    return shape->query;
}

struct shapes *shapes_new(size_t max_bytes)
{
    struct shapes *shapes = g_new0(struct shapes, 1);

    shapes->max_bytes = max_bytes;
    shapes->kept = lru_new(max_bytes, (GDestroyNotify)shape_unref);
    return shapes;
}

void shapes_free(struct shapes *shapes)
{
    if (!shapes)
        return;
    lru_free(shapes->kept);
    g_free(shapes);
}

struct shapes_stats shapes_stats(const struct shapes *shapes)
{
    return (struct shapes_stats){shapes->stats.hits, shapes->stats.misses,
                                 lru_weight(shapes->kept)};
}

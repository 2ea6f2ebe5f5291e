/* The columns that a statement has in a WHERE. */
#include "common/arena.h"
#include "parser/sql/scan.h"

#include <string.h>

enum {
    MAX_NAMES = 4096,         /* in one index; further ones do not count as filtered */
    MAX_UNINDEXED = 16 << 10, /* the bytes that a look at every use's filter may read */
};

struct filter_index {
    size_t count;
    size_t keys[]; /* in order */
};

struct walk {
    struct lexer lexer;
    uint64_t filtering; /* a bit for each open bracket, the innermost lowest */
};

/* The next name that stands in a WHERE, without its quotes; TOKEN_END after the last. */
static struct token next_name(struct walk *w)
{
    for (;;) {
        struct token t = lexer_next_code(&w->lexer);
        if (!t.len)
            return t;
        if (token_is_among(t, " where select group order having "))
            w->filtering = (w->filtering & ~UINT64_C(1)) | token_is(t, "where");
        else if (token_is(t, "("))
            w->filtering = w->filtering << 1 | (w->filtering & 1);
        else if (token_is(t, ")"))
            w->filtering >>= 1;
        else if (w->filtering & 1 && (t.kind == TOKEN_WORD || t.kind == TOKEN_QUOTED_NAME))
            return token_unquote(t);
    }
}

/* Whether the key is there. Either way, *at is where it belongs. */
static bool find_key(const size_t *keys, size_t count, size_t key, size_t *at)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (keys[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    *at = low;
    return low < count && keys[low] == key;
}

static const struct filter_index *make_index(struct statement *out, const struct statement_use *use)
{
    static const struct filter_index empty;
    struct walk w = {lexer_start(use->filter, use->filter_len), 0};
    size_t keys[MAX_NAMES], count = 0, at;

    for (struct token t; count < MAX_NAMES && (t = next_name(&w)).kind != TOKEN_END;) {
        size_t key = scan_hash_name(t.text, t.len);
        if (find_key(keys, count, key, &at))
            continue;
        memmove(keys + at + 1, keys + at, (count++ - at) * sizeof *keys);
        keys[at] = key;
    }
    struct filter_index *index = scan_alloc(out, sizeof *index + count * sizeof *keys);
    if (!index)
        return &empty;
    index->count = count;
    memcpy(index->keys, keys, count * sizeof *keys);
    return index;
}

static bool has_filtered_scan(const struct statement_use *use)
{
    return use->filter && use->kind == USE_QUERY && use->named;
}

void scan_index_filters(struct statement *out)
{
    const struct statement_use *last = NULL;
    size_t bytes = 0;

    for (size_t i = 0; i < out->use_count; i++)
        bytes += has_filtered_scan(&out->uses[i]) ? out->uses[i].filter_len : 0;
    for (size_t i = 0; bytes > MAX_UNINDEXED && i < out->use_count; i++) {
        struct statement_use *use = &out->uses[i];
        if (!has_filtered_scan(use))
            continue;
        bool same = last && last->filter == use->filter && last->filter_len == use->filter_len;
        use->filter_index = same ? last->filter_index : make_index(out, use);
        last = use;
    }
}

bool scan_filter_has(const struct statement_use *use, const char *column)
{
    const struct filter_index *index = use->filter_index;
    size_t len = strlen(column);

    if (!use->filter)
        return false;
    if (index)
        return find_key(index->keys, index->count, scan_hash_name(column, len), &(size_t){0});
    struct walk w = {lexer_start(use->filter, use->filter_len), 0};
    for (struct token t; (t = next_name(&w)).kind != TOKEN_END;)
        if (t.len == len && token_is(t, column))
            return true;
    return false;
}

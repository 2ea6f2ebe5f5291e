#include "policy/planner/match/prefilter.h"

#include "policy/catalog/index_bitmap.h"

enum {
    MOST_LACKS = 8,    /* that are told apart */
    MOST_DEMANDS = 64, /* the rest, and any beyond the next limit, are left to index_fits() */
    MOST_COLUMNS = 4,
};

/* The columns of one key, condition or aggregate: an index that lacks any of them lacks that. */
struct demand {
    enum index_bitmap_use use;
    const char *names[MOST_COLUMNS];
    size_t count;
    bool aggregate;
};

typedef LIST(const uint64_t *) feature_list;

struct prefilter {
    struct analysis *an;
    const struct sources *sources;
    const struct index_bitmap *index_bitmap;
    LIST(struct demand) demands;
    feature_list needed;

    /* Made when first asked for. */
    uint64_t *lacking; /* for each word, MOST_LACKS words: those that lack more than 0, 1... */
    uint64_t *regroupable;
};

/* An expression's `definition` may stand in for it, and reads the same columns. */
static void add_columns(struct demand *demand, const struct expr *e)
{
    if (e->op == OP_COLUMN && e->relation->table) {
        const char *name = e->relation->table->columns[e->column].name;
        if (!demand->count || demand->names[demand->count - 1] != name)
            demand->names[demand->count++] = name;
    }
    for (size_t i = 0; e->has_column && i < e->args.count && demand->count < MOST_COLUMNS; i++)
        add_columns(demand, expr_arg(e, i));
}

static void add_demand(struct prefilter *s, const struct expr *e)
{
    bool aggregate = op_is_aggregate(e->op);
    struct demand demand = {.use = e->op == OP_SUM ? INDEX_BITMAP_SUMS
                                   : aggregate     ? INDEX_BITMAP_READS
                                                   : INDEX_BITMAP_GROUPS,
                            .aggregate = aggregate};

    if (s->demands.count == MOST_DEMANDS)
        return;
    add_columns(&demand, e->op == OP_PERCENTILE ? expr_arg(e, 0) : e);
    for (size_t i = 0; i < demand.count; i++)
        LIST_ADD(s->an, s->needed,
                 index_bitmap_feature(s->index_bitmap, demand.use, demand.names[i]));
    LIST_ADD(s->an, s->demands, demand);
}

static bool may_be_join(const struct expr *e)
{
    return e->op == OP_EQ && expr_arg(e, 0)->op == OP_COLUMN && expr_arg(e, 1)->op == OP_COLUMN;
}

struct prefilter *prefilter_new(struct analysis *an, const struct sources *sources,
                                const struct block *block)
{
    const struct index_bitmap *index_bitmap = sources_index_bitmap(sources);

    if (!index_bitmap)
        return NULL;
    struct prefilter *s = NEW(an, struct prefilter);
    *s = (struct prefilter){.an = an, .sources = sources, .index_bitmap = index_bitmap};
    for (size_t i = 0; i < block->filter.count; i++)
        if (!may_be_join(block->filter.at[i]))
            add_demand(s, block->filter.at[i]);
    for (size_t i = 0; i < block->keys.count; i++)
        add_demand(s, block->keys.at[i]);
    for (size_t i = 0; i < block->outputs.count; i++)
        add_demand(s, block->outputs.at[i]);
    LIST_ADD(an, s->needed,
             index_bitmap_feature(index_bitmap,
                                  block->grouped ? INDEX_BITMAP_HAS_TOTALS : INDEX_BITMAP_HAS_ROWS,
                                  ""));
    return s;
}

static uint64_t all_of(feature_list features, size_t word, uint64_t among)
{
    for (size_t i = 0; among && i < features.count; i++)
        among &= features.at[i][word];
    return among;
}

static feature_list features_of(const struct prefilter *s, const struct demand *demand,
                                enum index_bitmap_use use, feature_list features)
{
    for (size_t i = 0; i < demand->count; i++)
        LIST_ADD(s->an, features, index_bitmap_feature(s->index_bitmap, use, demand->names[i]));
    return features;
}

bool prefilter_next(const struct prefilter *s, struct prefilter_cursor *cursor)
{
    const uint64_t *facts =
        index_bitmap_feature(s->index_bitmap, INDEX_BITMAP_HAS_FACT, cursor->fact->name);
    feature_list stored = {0};

    for (size_t i = 0; cursor->stored_only && i < s->demands.count; i++)
        if (!s->demands.at[i].aggregate)
            stored = features_of(s, &s->demands.at[i], INDEX_BITMAP_STORES, stored);
    for (size_t word = cursor->place / 64; word < s->index_bitmap->words;
         cursor->place = ++word * 64) {
        uint64_t left = facts[word] & UINT64_MAX << cursor->place % 64;
        for (left = all_of(stored, word, all_of(s->needed, word, left)); left; left &= left - 1) {
            size_t place = word * 64 + (size_t)__builtin_ctzll(left);
            struct index_bitmap_entry entry = s->index_bitmap->entries[place];
            cursor->source = sources_model_at(s->sources, entry.model);
            cursor->index = &cursor->source->model->indexes[entry.index];
            cursor->place = place + 1;
            if (cursor->source->tables[0] == cursor->fact)
                return true;
        }
    }
    return false;
}

static void count_lacks(struct prefilter *s)
{
    size_t words = s->index_bitmap->words;
    feature_list regrouped = {0};

    s->lacking = NEW_ARRAY(s->an, uint64_t, words * MOST_LACKS);
    s->regroupable = NEW_ARRAY(s->an, uint64_t, words);
    for (const struct demand *d = s->demands.at; d < s->demands.at + s->demands.count; d++) {
        feature_list features = features_of(s, d, d->use, (feature_list){0});
        for (size_t word = 0; word < words; word++) {
            uint64_t more = ~all_of(features, word, UINT64_MAX);
            for (uint64_t *at = &s->lacking[word * MOST_LACKS], *end = at + MOST_LACKS;
                 more && at < end; at++) {
                uint64_t already = *at & more;
                *at |= more;
                more = already;
            }
        }
        regrouped = features_of(s, d, d->aggregate ? INDEX_BITMAP_READS : d->use, regrouped);
    }
    for (size_t word = 0; word < words; word++)
        s->regroupable[word] = all_of(regrouped, word, UINT64_MAX);
}

static size_t place_of(struct prefilter *s, const struct source_model *source, size_t index)
{
    if (!s->lacking)
        count_lacks(s);
    return s->index_bitmap->places[s->index_bitmap->first[source->position] + index];
}

size_t prefilter_lacks(struct prefilter *s, const struct source_model *source, size_t index)
{
    size_t place = place_of(s, source, index), lacks = 0;

    while (lacks < MOST_LACKS && s->lacking[place / 64 * MOST_LACKS + lacks] >> place % 64 & 1)
        lacks++;
    return lacks;
}

bool prefilter_may_regroup(struct prefilter *s, const struct source_model *source, size_t index)
{
    size_t place = place_of(s, source, index);

    return s->regroupable[place / 64] >> place % 64 & 1;
}

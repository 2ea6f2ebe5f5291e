#include "policy/advice/advice.h"

#include "parser/sql/lexer.h"
#include "policy/catalog/source_builder.h"

#include <string.h>

enum {
    MAX_MODELS = 6, /* tried for one miss */
    /* Each dimension multiplies an index's rows, so one index serves several queries only if it is
     * at most this much wider than the first of them needs. */
    MAX_EXTRA_DIMENSIONS = 2,
};

/* The least that one model needs for one miss. */
struct demand {
    struct miss *miss;
    const struct build_steps *steps;
    GArray *items; /* of size_t, in steps->at */
};

struct advice {
    int64_t civil_now;
    bool (*give_up)(void *arg);
    void *arg;
    GHashTable *steps;  /* by source model */
    GHashTable *wanted; /* the indexes that some miss could come to read */
    GHashTable *found;  /* the least index of the last miss of each shape_key() */
    GArray *demands;
    GPtrArray *proposals, *lists;
};

static char *key_of(const struct catalog_model *model, int64_t index)
{
    return g_strdup_printf("%s %lld", model->uuid, (long long)index);
}

/* Returns the plan, if it came to one, for plan_free(). */
static struct plan *route_against(const struct advice *advice, const struct miss *miss,
                                  struct sources *sources, bool list, struct verdict *verdict)
{
    struct simulation query = miss->query;
    struct route route;

    query.request.sources = sources;
    query.request.list_candidates = list;

    struct plan *plan = simulate_route(&query, &route);
    *verdict = route.verdict;
    for (size_t i = 0; route.engine == ROUTE_KYLIN && i < plan->read_count; i++)
        g_hash_table_add(advice->wanted,
                         key_of(plan->reads[i].source->model, plan->reads[i].index));
    return plan;
}

bool advice_wants(const struct advice *advice, const struct catalog_model *model, int64_t index)
{
    g_autofree char *key = key_of(model, index);
    return g_hash_table_contains(advice->wanted, key);
}

static void copy_model(struct sources *to, const struct source_model *from)
{
    const struct source_table *tables[CATALOG_MAX_MODEL_TABLES];
    struct source_model model = *from;

    for (size_t t = 0; t < from->model->table_count; t++)
        tables[t] = sources_add_table(to, from->tables[t]);
    model.tables = tables;
    sources_add_model(to, &model);
}

static bool would_route(const struct advice *advice, const struct miss *miss,
                        const struct build_steps *steps, const bool *chosen,
                        struct verdict *why_not)
{
    struct forecast forecast;
    struct verdict verdict;

    if (advice->give_up(advice->arg))
        return false;
    struct sources *sources = sources_new(NULL);
    forecast_make(&forecast, steps, chosen);
    copy_model(sources, &forecast.source);
    for (unsigned i = 0; i < miss->others->len; i++)
        if (miss->others->pdata[i] != steps->source)
            copy_model(sources, miss->others->pdata[i]);

    plan_free(route_against(advice, miss, sources, false, &verdict));
    bool covered = verdict.reason == REASON_COVERED;
    if (!covered && why_not)
        *why_not = verdict;
    sources_unref(sources);
    forecast_clear(&forecast);
    return covered;
}

struct search {
    const struct advice *advice;
    const struct miss *miss;
    const struct build_steps *steps;
    bool *chosen;
    struct verdict *why_not; /* of the last plan that failed */
};

static bool still_routes(const struct search *t)
{
    return would_route(t->advice, t->miss, t->steps, t->chosen, t->why_not);
}

/* Drops as many of these steps as the query can do without: all at once, or else by halves. */
static void shrink(const struct search *t, size_t first, size_t count)
{
    if (!memchr(t->chosen + first, true, count))
        return;
    g_autofree bool *before = g_memdup2(t->chosen + first, count);
    memset(t->chosen + first, false, count);
    if (still_routes(t))
        return;
    memcpy(t->chosen + first, before, count);
    if (count > 1) {
        shrink(t, first, count / 2);
        shrink(t, first + count / 2, count - count / 2);
    }
}

/* Queries that name the same columns and functions mostly need the same index. */
static char *shape_key(const struct search *t)
{
    const struct catalog_model *model = t->steps->source->model;
    struct lexer lexer = lexer_start(t->miss->query.request.sql, t->miss->query.request.sql_len);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GString *key = g_string_new(NULL);

    g_string_printf(key, "%p", (const void *)t->steps);
    for (struct token last = {0}, next; (next = lexer_next_code(&lexer)).kind != TOKEN_END;
         last = next) {
        size_t quote = next.kind == TOKEN_QUOTED_NAME;
        if (quote || next.kind == TOKEN_WORD)
            g_hash_table_add(names,
                             g_ascii_strdown(next.text + quote, (gssize)(next.len - 2 * quote)));
        else if (last.kind == TOKEN_WORD && token_is(next, "("))
            g_string_append_printf(key, " %.*s", (int)last.len, last.text);
    }
    for (size_t i = 0; i < model->column_count; i++) {
        g_autofree char *name = g_ascii_strdown(model->columns[i].name, -1);
        if (g_hash_table_contains(names, name))
            g_string_append_printf(key, ",%zu", i);
    }
    return g_string_free(key, FALSE);
}

/* Whether shrink() would end at this index, at one plan for each of its steps and one more: the
 * index must do, and nothing that comes later may stand in for one of its steps. If so, it is
 * chosen. */
static bool confirm(const struct search *t, const bool *guess)
{
    size_t count = t->steps->index_count;
    g_autofree bool *all = g_memdup2(t->chosen, count);

    memcpy(t->chosen, guess, count);
    bool right = still_routes(t);
    for (size_t i = 0; right && i < count; i++) {
        if (!guess[i])
            continue;
        memcpy(t->chosen, guess, i);
        memcpy(t->chosen + i, all + i, count - i);
        t->chosen[i] = false;
        right = all[i] && !still_routes(t);
    }
    memcpy(t->chosen, right ? guess : all, count);
    return right;
}

static void shrink_index(const struct search *t)
{
    char *key = shape_key(t);
    const bool *guess = g_hash_table_lookup(t->advice->found, key);

    if (!guess || !confirm(t, guess))
        shrink(t, 0, t->steps->index_count);
    g_hash_table_replace(t->advice->found, key, g_memdup2(t->chosen, t->steps->index_count));
}

/* An estimate in an index keeps exact counts from it, so estimates are tried only second. */
static bool choose_all(const struct search *t, bool estimates)
{
    const struct catalog_model *model = t->steps->source->model;

    for (size_t i = 0; i < t->steps->count; i++) {
        const struct build_step *step = &t->steps->at[i];
        t->chosen[i] = estimates || step->kind != STEP_MEASURE ||
                       model->measures[step->which].function != CATALOG_DISTINCT_APPROX;
    }
    return still_routes(t);
}

/* Kylin takes no index without a dimension. The partition column costs least: a segment has few
 * values of it. */
static bool ensure_dimension(const struct search *t)
{
    const struct catalog_model *model = t->steps->source->model;
    size_t pick = SIZE_MAX;

    if (!memchr(t->chosen, true, t->steps->index_count))
        return true;
    for (size_t i = 0; t->steps->at[i].kind == STEP_DIMENSION; i++) {
        if (t->chosen[i])
            return true;
        if (model->columns[t->steps->at[i].which].dimension &&
            (pick == SIZE_MAX || t->steps->at[pick].which != model->partition_column))
            pick = i;
    }
    if (pick != SIZE_MAX)
        t->chosen[pick] = true;
    return pick != SIZE_MAX && still_routes(t);
}

/* An index can hold only what its model declares, and changing a model is a person's decision. Of
 * several models that could be changed, the one with the fewest joins is named. */
static bool is_declared(const struct search *t, struct miss *miss)
{
    const struct catalog_model *model = t->steps->source->model;
    g_autoptr(GString) names = g_string_new("");

    for (size_t i = 0; t->steps->at[i].kind == STEP_DIMENSION; i++) {
        const struct catalog_column *column = &model->columns[t->steps->at[i].which];
        if (t->chosen[i] && !column->dimension)
            g_string_append_printf(names, "%s%s.%s", names->len ? ", " : "",
                                   model->tables[column->table].alias, column->name);
    }
    if (names->len && (!miss->lacking || model->table_count < miss->lacking->table_count)) {
        miss->lacking = model;
        error_set(&miss->verdict.detail,
                  "model %s has no dimension or fitting measure on %s; add that to the model in "
                  "Kylin, and an index can be proposed",
                  model->name, names->str);
    }
    return !names->len;
}

/* What would still stand in the way with everything built says more than what is missing now. */
static void report_obstacle(struct miss *miss, const struct verdict *verdict)
{
    g_autofree char *unnumbered = g_strdup_printf("index %lld", (long long)FORECAST_INDEX_ID);
    g_autoptr(GString) detail = g_string_new(verdict->detail.text);

    g_string_replace(detail, unnumbered, "the widest possible index", 0);
    verdict_miss(&miss->verdict, verdict->reason, "%s", detail->str);
}

static void analyse_model(struct advice *advice, struct miss *miss,
                          const struct source_model *source, bool nearest)
{
    struct build_steps *steps = g_hash_table_lookup(advice->steps, source);

    if (!steps) {
        steps = build_steps_new(source, advice->civil_now);
        g_hash_table_insert(advice->steps, (void *)source, steps);
    }
    g_autofree bool *chosen = g_new(bool, steps->count);
    struct verdict why_not = miss->verdict;
    const struct search t = {advice, miss, steps, chosen, &why_not};
    if (!choose_all(&t, false) && !choose_all(&t, true)) {
        if (nearest)
            report_obstacle(miss, &why_not);
        return;
    }
    shrink_index(&t);
    shrink(&t, steps->index_count, steps->count - steps->index_count);
    if (advice->give_up(advice->arg) || !ensure_dimension(&t) || !is_declared(&t, miss) ||
        !memchr(chosen, true, steps->count))
        return;

    struct demand demand = {miss, steps, g_array_new(FALSE, FALSE, sizeof(size_t))};
    for (size_t i = 0; i < steps->count; i++)
        if (chosen[i])
            g_array_append_val(demand.items, i);
    g_array_append_val(advice->demands, demand);
    miss->prospect = MISS_FIXABLE;
}

static void add_once(GPtrArray *list, const struct source_model *source)
{
    if (!g_ptr_array_find(list, source, NULL))
        g_ptr_array_add(list, (void *)source);
}

void advice_analyse(struct advice *advice, struct miss *miss)
{
    struct plan *plan =
        route_against(advice, miss, miss->query.request.sources, true, &miss->verdict);
    g_autoptr(GPtrArray) models = g_ptr_array_new();

    miss->others = g_ptr_array_new();
    g_ptr_array_add(advice->lists, miss->others);
    miss->prospect = miss->verdict.reason == REASON_COVERED ? MISS_COVERED : MISS_UNFIXABLE;
    for (size_t p = 0; plan && miss->prospect != MISS_COVERED && p < plan->parts.count; p++) {
        const struct candidate_part *part = &plan->parts.at[p];
        for (size_t i = 0; i < part->candidate_count && models->len < MAX_MODELS; i++) {
            const struct candidate *candidate = &part->candidates[i];
            if (candidate->reason == REASON_COVERED) {
                add_once(miss->others, candidate->source);
                break;
            }
            if (candidate->index)
                add_once(models, candidate->source);
        }
    }
    plan_free(plan);
    for (unsigned i = 0; i < models->len; i++)
        analyse_model(advice, miss, models->pdata[i], i == 0);
}

static size_t item(const struct demand *demand, unsigned i)
{
    return g_array_index(demand->items, size_t, i);
}

/* How many dimensions the demand would add to what is chosen; -1 if it does not belong with that.
 */
static int cost_of_joining(const struct demand *demand, const bool *chosen, bool has_index)
{
    int added = 0, shared = 0;

    for (unsigned i = 0; i < demand->items->len; i++) {
        size_t at = item(demand, i);
        bool dimension = demand->steps->at[at].kind == STEP_DIMENSION;
        /* Building a new index completes the others too. */
        bool have = chosen[at] || (has_index && demand->steps->at[at].kind == STEP_COMPLETE);
        if (!have && (!has_index || at >= demand->steps->index_count))
            return -1;
        added += dimension && !have;
        shared += dimension && have;
    }
    return added && !shared ? -1 : added;
}

static void join(struct proposal *proposal, const struct demand *demand)
{
    for (unsigned i = 0; i < demand->items->len; i++)
        proposal->chosen[item(demand, i)] = true;
    g_ptr_array_add(proposal->misses, demand->miss);
    proposal->count += demand->miss->count;
    proposal->cost += demand->miss->cost;
}

static void proposal_free(void *data)
{
    struct proposal *proposal = data;

    if (!proposal)
        return;
    g_free(proposal->chosen);
    g_ptr_array_unref(proposal->misses);
    g_free(proposal);
}

/* The seed's steps, with those of the other demands that fit in. With `prove`, a demand joins only
 * if the planner then still routes it and all before it. */
static struct proposal *gather(const struct advice *advice, const struct demand *seed, bool prove)
{
    const struct build_steps *steps = seed->steps;
    struct proposal *p = g_new0(struct proposal, 1);
    bool has_index = item(seed, 0) < steps->index_count;
    int room = MAX_EXTRA_DIMENSIONS;

    *p = (struct proposal){steps, g_new0(bool, steps->count), g_ptr_array_new(), 0, 0};
    join(p, seed);
    for (unsigned i = 0; i < advice->demands->len; i++) {
        const struct demand *demand = &g_array_index(advice->demands, struct demand, i);
        int added = demand == seed || demand->steps != steps || demand->miss->taken
                        ? -1
                        : cost_of_joining(demand, p->chosen, has_index);
        if (added < 0 || added > room)
            continue;
        g_autofree bool *with = prove ? g_memdup2(p->chosen, steps->count) : NULL;
        for (unsigned k = 0; prove && k < demand->items->len; k++)
            with[item(demand, k)] = true;
        bool fits = !prove || would_route(advice, demand->miss, steps, with, NULL);
        bool changed = prove && memcmp(with, p->chosen, steps->count) != 0;
        for (unsigned k = 0; fits && changed && k < p->misses->len; k++)
            fits = would_route(advice, p->misses->pdata[k], steps, with, NULL);
        if (fits) {
            join(p, demand);
            room -= added;
        }
    }
    return p;
}

/* Of equal gain, the less to build. */
static bool is_better(const struct proposal *a, const struct demand *a_seed,
                      const struct proposal *b, const struct demand *b_seed)
{
    if (a->cost != b->cost)
        return a->cost > b->cost;
    if (a->steps->source->model->table_count != b->steps->source->model->table_count)
        return a->steps->source->model->table_count < b->steps->source->model->table_count;
    return a_seed->items->len < b_seed->items->len;
}

const struct proposal *advice_next(struct advice *advice)
{
    struct proposal *best = NULL;
    struct demand *seed = NULL;

    for (unsigned i = 0; i < advice->demands->len && !advice->give_up(advice->arg); i++) {
        struct demand *demand = &g_array_index(advice->demands, struct demand, i);
        if (demand->miss->taken)
            continue;
        struct proposal *p = gather(advice, demand, false);
        if (!best || is_better(p, demand, best, seed)) {
            proposal_free(best);
            best = p;
            seed = demand;
        } else {
            proposal_free(p);
        }
    }
    proposal_free(best);
    if (!seed)
        return NULL;

    best = gather(advice, seed, true);
    for (unsigned i = 0; i < best->misses->len; i++)
        ((struct miss *)best->misses->pdata[i])->taken = true;
    g_ptr_array_add(advice->proposals, best);
    return best;
}

static void clear_demand(void *demand)
{
    g_array_unref(((struct demand *)demand)->items);
}

struct advice *advice_new(int64_t civil_now, bool (*give_up)(void *arg), void *arg)
{
    struct advice *advice = g_new(struct advice, 1);

    *advice = (struct advice){
        .civil_now = civil_now,
        .give_up = give_up,
        .arg = arg,
        .steps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)build_steps_free),
        .wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .demands = g_array_new(FALSE, FALSE, sizeof(struct demand)),
        .proposals = g_ptr_array_new_with_free_func(proposal_free),
        .lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
    };
    g_array_set_clear_func(advice->demands, clear_demand);
    return advice;
}

void advice_free(struct advice *advice)
{
    g_hash_table_unref(advice->steps);
    g_hash_table_unref(advice->wanted);
    g_hash_table_unref(advice->found);
    g_array_unref(advice->demands);
    g_ptr_array_unref(advice->proposals);
    g_ptr_array_unref(advice->lists);
    g_free(advice);
}

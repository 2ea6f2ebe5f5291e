#include "router/verify/shadow.h"

#include "common/background.h"
#include "common/clock.h"
#include "common/lru.h"
#include "common/thread_pool.h"
#include "parser/wire/result.h"
#include "router/runtime/problems.h"
#include "router/verify/budget.h"
#include "router/verify/quarantine.h"
#include "router/verify/shadow_checker.h"

#include <event2/buffer.h>
#include <xxhash.h>

#define TEND_INTERVAL (500 * US_PER_MS)

enum {
    MAX_SHAPES = 65536,
};

struct queued {
    struct shadow_case sample;
    GStringChunk *text; /* holds its strings */
    struct sql_parameter *parameters;
    struct session_state session;
    atomic_bool *doubted;
    uint64_t shape;
    bool first; /* of its shape */
    struct memory_charge memory;
};

struct shadow {
    struct budget *budget;
    struct shadow_checker checker;
    bool masked;
    struct thread_pool *pool; /* of one thread, whose jobs are struct queued */
    struct background quarantine_thread;
    _Atomic uint64_t one_in, draws;

    GMutex shapes_lock;
    struct lru *shapes; /* those that have had an answer sampled, or have one waiting */

    GMutex lock;
    struct settings_shadow limits;
    struct shadow_stats stats;
};

const char *shadow_outcome_code(enum shadow_outcome outcome)
{
#define SHADOW_CODE(name, code) code,
    static const char *const codes[] = {SHADOW_OUTCOMES(SHADOW_CODE)};
#undef SHADOW_CODE
    return codes[outcome];
}

static void free_queued(struct queued *queued)
{
    plan_free(queued->sample.plan);
    if (queued->doubted)
        g_atomic_rc_box_release(queued->doubted);
    g_string_chunk_free(queued->text);
    g_free(queued->sample.columns);
    g_free((void *)queued->sample.packets.data);
    g_free(queued->parameters);
    memory_charge_close(&queued->memory);
    g_free(queued);
}

/* Returns whether it had been seen before. */
static bool mark_shape(struct shadow *shadow, uint64_t shape, bool seen)
{
    g_mutex_lock(&shadow->shapes_lock);
    bool before = lru_get(shadow->shapes, &shape, sizeof shape);
    if (!seen) {
        lru_remove(shadow->shapes, &shape, sizeof shape);
    } else if (!before) {
        uint64_t *key = g_memdup2(&shape, sizeof shape);
        lru_put(shadow->shapes, key, sizeof *key, key, 1);
    }
    g_mutex_unlock(&shadow->shapes_lock);
    return before;
}

/* Whether a shape needs no further sample to count as seen. One that fails or is too large would
 * mostly do so again, and could use up the budget. */
static bool settles_shape(enum shadow_outcome outcome)
{
    return outcome != SHADOW_WRONG && outcome != SHADOW_CHANGED && outcome != SHADOW_OVER_BUDGET;
}

static bool check_sample(void *job, void *context)
{
    struct queued *queued = job;
    struct shadow *shadow = context;
    struct engine_client *client = shadow->checker.client;

    g_mutex_lock(&shadow->lock);
    struct settings_shadow limits = shadow->limits;
    bool affordable = !client->interrupted && budget_allows(shadow->budget, clock_steady_us());
    shadow->stats.waiting--;
    g_mutex_unlock(&shadow->lock);

    client->starrocks_us = 0;
    enum shadow_outcome outcome =
        affordable ? shadow_checker_run(&shadow->checker, &queued->sample, &limits)
                   : SHADOW_OVER_BUDGET;
    if (queued->doubted &&
        (outcome == SHADOW_WRONG || outcome == SHADOW_CHANGED || outcome == SHADOW_INCONCLUSIVE))
        *queued->doubted = true;
    if (outcome == SHADOW_WRONG || (queued->first && !settles_shape(outcome)))
        mark_shape(shadow, queued->shape, false);
    free_queued(queued);
    budget_spend(shadow->budget, client->starrocks_us);

    g_mutex_lock(&shadow->lock);
    shadow->stats.samples[outcome]++;
    g_mutex_unlock(&shadow->lock);
    return false;
}

static void *maintain_quarantine(void *arg)
{
    struct shadow *shadow = arg;
    struct accelerator *accelerator = shadow->checker.client->accelerator;

    do {
        struct kylin_loader_status status;
        struct catalog *catalog = kylin_loader_catalog(accelerator->loader, &status);
        quarantine_tend(shadow->checker.quarantine, catalog,
                        MAX(status.clock_ahead, 0) + accelerator->monitor_config.clock_skew);
        catalog_unref(catalog);

        struct quarantine_stats stats;
        quarantine_stats(shadow->checker.quarantine, &stats);
        problems_note(accelerator->problems, PROBLEM_QUARANTINE, "",
                      stats.unreadable ? "no index is used; the log has the cause" : NULL);
        /* Not at the reload, since a sample that was waiting may fail later. */
        if (!shadow_is_on(shadow))
            problems_note(accelerator->problems, PROBLEM_SHADOW, "", NULL);
    } while (background_rest(&shadow->quarantine_thread, TEND_INTERVAL));
    return NULL;
}

struct shadow *shadow_start(const struct settings *settings, struct accelerator *accelerator,
                            struct quarantine *quarantine, struct self_check *self_check,
                            struct budget *budget, struct error *err)
{
    struct shadow *shadow = g_new0(struct shadow, 1);

    shadow->budget = budget;
    shadow->checker = (struct shadow_checker){
        .client = engine_client_new(accelerator),
        .quarantine = quarantine,
        .self_check = self_check,
        .passed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    shadow->masked = settings->history.mask == HISTORY_MASK_LITERALS;
    shadow->draws = (uint64_t)g_random_int() << 32;
    shadow->shapes = lru_new(MAX_SHAPES, g_free);
    g_mutex_init(&shadow->shapes_lock);
    g_mutex_init(&shadow->lock);
    shadow_reload(shadow, settings);

    if (shadow->checker.client)
        shadow->pool = thread_pool_new(1, SIZE_MAX, check_sample, shadow);
    if (!shadow->pool)
        error_set(err, "cannot start shadow verification: out of %s",
                  shadow->checker.client ? "threads" : "file descriptors");
    else if (background_start(&shadow->quarantine_thread, "quarantine", maintain_quarantine, shadow,
                              err))
        return shadow;
    shadow_stop(shadow);
    return NULL;
}

void shadow_stop(struct shadow *shadow)
{
    if (!shadow)
        return;
    background_stop(&shadow->quarantine_thread);
    if (shadow->pool)
        engine_client_interrupt(shadow->checker.client);
    thread_pool_free(shadow->pool);
    background_join(&shadow->quarantine_thread);
    engine_client_free(shadow->checker.client);
    g_hash_table_unref(shadow->checker.passed);
    lru_free(shadow->shapes);
    g_mutex_clear(&shadow->lock);
    g_mutex_clear(&shadow->shapes_lock);
    g_free(shadow);
}

void shadow_reload(struct shadow *shadow, const struct settings *newer)
{
    g_mutex_lock(&shadow->lock);
    shadow->limits = newer->shadow;
    shadow->one_in = (uint64_t)newer->shadow.one_in;
    g_mutex_unlock(&shadow->lock);
}

bool shadow_is_on(const struct shadow *shadow)
{
    return shadow && shadow->one_in;
}

/* By lot, since every n-th answer could always be the same chart of a dashboard. */
bool shadow_wants(struct shadow *shadow, uint64_t shape)
{
    uint64_t one_in = shadow->one_in;

    if (!one_in)
        return false;
    g_mutex_lock(&shadow->shapes_lock);
    bool seen = lru_get(shadow->shapes, &shape, sizeof shape);
    g_mutex_unlock(&shadow->shapes_lock);
    if (!seen)
        return true;
    uint64_t draw = atomic_fetch_add_explicit(&shadow->draws, 1, memory_order_relaxed);
    return XXH3_64bits(&draw, sizeof draw) % one_in == 0;
}

static size_t size_of(const struct shadow_sample *sample)
{
    size_t size = sample->sql_len + evbuffer_get_length(sample->rows);

    for (size_t i = 0; i < sample->parameter_count; i++)
        size += sizeof *sample->parameters + sample->parameters[i].len;
    return size;
}

static const char *keep(struct queued *q, const char *text, gssize len)
{
    return text ? g_string_chunk_insert_len(q->text, text, len) : NULL;
}

static void copy_query(struct queued *q, const struct shadow_sample *sample)
{
    q->parameters = g_memdup2(sample->parameters, sample->parameter_count * sizeof *q->parameters);
    for (size_t i = 0; i < sample->parameter_count; i++)
        q->parameters[i].text = keep(q, q->parameters[i].text, (gssize)q->parameters[i].len);
    q->session = *sample->session;
    const char **texts[] = {&q->session.catalog, &q->session.database, &q->session.time_zone,
                            &q->session.sql_mode, &q->session.dialect};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = keep(q, *texts[i], -1);
    q->sample.origin.query = (struct replay_query){keep(q, sample->sql, (gssize)sample->sql_len),
                                                   sample->sql_len,
                                                   q->parameters,
                                                   sample->parameter_count,
                                                   &q->session,
                                                   sample->plan->now_unix};
    q->sample.origin.user = keep(q, sample->user, -1);
    q->sample.origin.query_id = keep(q, sample->query_id, -1);
}

static bool copy_answer(struct shadow_case *copy, const struct shadow_sample *sample)
{
    struct wire_reader r = wire_reader_of(sample->definitions);
    size_t len = evbuffer_get_length(sample->rows);

    for (struct wire_column c; wire_left(&r); copy->width++) {
        if (!wire_parse_column(wire_get_packet(&r), &c) || r.bad)
            return false;
        copy->columns = g_renew(struct kylin_column, copy->columns, copy->width + 1);
        copy->columns[copy->width] =
            (struct kylin_column){c.type, c.decimals, c.flags, c.charset, c.length, {{0}, 0}};
    }
    if (!copy->width || (!sample->split && copy->width != sample->plan->column_count))
        return false;
    for (size_t i = 0; !sample->split && i < copy->width; i++)
        copy->columns[i].plan = sample->plan->columns[i];

    uint8_t *packets = g_malloc(len + 1);
    copy->packets = (struct wire_span){packets, len};
    return evbuffer_copyout(sample->rows, packets, len) == (ssize_t)len;
}

static struct queued *copy_sample(const struct shadow *shadow, const struct shadow_sample *sample)
{
    struct queued *q = g_new(struct queued, 1);

    *q = (struct queued){.sample = {.origin.masked = shadow->masked,
                                    .plan = plan_ref(sample->plan),
                                    .split = sample->split,
                                    .binary = sample->binary},
                         .text = g_string_chunk_new(1024),
                         .doubted =
                             sample->doubted ? g_atomic_rc_box_acquire(sample->doubted) : NULL,
                         .shape = sample->shape};
    copy_query(q, sample);
    if (!copy_answer(&q->sample, sample))
        g_clear_pointer(&q, free_queued);
    return q;
}

/* With the lock held. SHADOW_SAME if there is no obstacle. */
static enum shadow_outcome obstacle_to(struct shadow *shadow, const struct shadow_sample *sample,
                                       struct memory_charge *memory)
{
    for (size_t i = 0; i < sample->plan->read_count; i++)
        if (sample->plan->reads[i].model_options.freshness != FRESHNESS_STRICT)
            return SHADOW_EXEMPT;
    if (sample->row_count > (uint64_t)shadow->limits.max_rows ||
        size_of(sample) > (size_t)shadow->limits.max_size)
        return SHADOW_TOO_LARGE;
    if (shadow->stats.waiting >= (uint64_t)shadow->limits.max_waiting ||
        !budget_allows(shadow->budget, clock_steady_us()) ||
        !memory_charge_try(memory, size_of(sample) + plan_size(sample->plan), MEMORY_OPTIONAL,
                           NULL))
        return SHADOW_OVER_BUDGET;
    return SHADOW_SAME;
}

void shadow_submit(struct shadow *shadow, const struct shadow_sample *sample)
{
    struct memory_charge memory = memory_charge_on(sample->account, MEMORY_REPLIES);

    g_mutex_lock(&shadow->lock);
    enum shadow_outcome obstacle = obstacle_to(shadow, sample, &memory);
    struct queued *queued = obstacle == SHADOW_SAME ? copy_sample(shadow, sample) : NULL;
    if (queued) {
        queued->memory = memory;
        queued->first = !mark_shape(shadow, sample->shape, true);
        shadow->stats.waiting++;
        thread_pool_push(shadow->pool, queued);
    } else {
        enum shadow_outcome outcome = obstacle == SHADOW_SAME ? SHADOW_TOO_LARGE : obstacle;
        memory_charge_close(&memory);
        if (settles_shape(outcome))
            mark_shape(shadow, sample->shape, true);
        shadow->stats.samples[outcome]++;
    }
    g_mutex_unlock(&shadow->lock);
}

void shadow_stats(struct shadow *shadow, struct shadow_stats *stats)
{
    g_mutex_lock(&shadow->lock);
    *stats = shadow->stats;
    stats->starrocks_us = budget_spent(shadow->budget);
    g_mutex_unlock(&shadow->lock);
}

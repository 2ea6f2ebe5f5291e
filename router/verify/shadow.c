#include "router/verify/shadow.h"

#include "common/arena.h"
#include "common/clock.h"
#include "parser/wire/result.h"
#include "router/runtime/accelerator.h"
#include "router/runtime/problems.h"
#include "router/verify/budget.h"
#include "router/verify/quarantine.h"
#include "router/verify/sampled_shapes.h"
#include "router/verify/shadow_checker.h"

#include <event2/buffer.h>
#include <string.h>
#include <xxhash.h>

#define TEND_INTERVAL (500 * US_PER_MS)

enum {
    ARENA_MARGIN = 1 << 20, /* for what a sample holds besides its text and rows */
};

struct queued {
    struct arena *arena; /* holds all this but the plan */
    struct shadow_case sample;
    struct replay_query query;
    struct session_state session;
    atomic_bool *doubted;
    uint64_t shape;
    bool first; /* of its shape */
};

struct shadow {
    struct accelerator *accelerator;
    struct quarantine *quarantine;
    struct budget *budget;
    struct shadow_checker *shadow_checker;
    bool masked;
    GThread *check_thread, *quarantine_thread;
    _Atomic uint64_t one_in, draws;
    struct sampled_shapes shapes;

    GMutex lock;
    GCond changed;
    bool stopping;
    struct settings_shadow limits;
    GQueue waiting;
    struct shadow_stats stats;
};

const char *shadow_outcome_code(enum shadow_outcome outcome)
{
#define SHADOW_CODE(name, code) code,
    static const char *const codes[] = {SHADOW_OUTCOMES(SHADOW_CODE)};
#undef SHADOW_CODE
    return codes[outcome];
}

static void free_queued(void *data)
{
    struct queued *queued = data;

    plan_free(queued->sample.plan);
    if (queued->doubted)
        g_atomic_rc_box_release(queued->doubted);
    arena_free(queued->arena);
}

/* Whether a shape needs no further sample to count as seen. One that fails or is too large would
 * mostly do so again, and could use up the budget. */
static bool settles_shape(enum shadow_outcome outcome)
{
    return outcome != SHADOW_WRONG && outcome != SHADOW_CHANGED && outcome != SHADOW_OVER_BUDGET;
}

static void *check_samples(void *arg)
{
    struct shadow *shadow = arg;

    g_mutex_lock(&shadow->lock);
    while (!shadow->stopping) {
        struct queued *queued = g_queue_pop_head(&shadow->waiting);
        if (!queued) {
            g_cond_wait(&shadow->changed, &shadow->lock);
            continue;
        }
        struct settings_shadow limits = shadow->limits;
        bool affordable = budget_allows(shadow->budget, clock_steady_us());
        int64_t spent = 0;
        g_mutex_unlock(&shadow->lock);

        enum shadow_outcome outcome =
            affordable
                ? shadow_checker_run(shadow->shadow_checker, &queued->sample, &limits, &spent)
                : SHADOW_OVER_BUDGET;
        if (queued->doubted && (outcome == SHADOW_WRONG || outcome == SHADOW_CHANGED ||
                                outcome == SHADOW_INCONCLUSIVE))
            *queued->doubted = true;
        if (outcome == SHADOW_WRONG || (queued->first && !settles_shape(outcome)))
            sampled_shapes_remove(&shadow->shapes, queued->shape);
        free_queued(queued);
        budget_spend(shadow->budget, spent);

        g_mutex_lock(&shadow->lock);
        shadow->stats.samples[outcome]++;
    }
    g_mutex_unlock(&shadow->lock);
    return NULL;
}

static void *maintain_quarantine(void *arg)
{
    struct shadow *shadow = arg;

    for (bool stopping = false; !stopping;) {
        struct catalog *catalog = kylin_loader_catalog(shadow->accelerator->loader, NULL);
        quarantine_tend(shadow->quarantine, catalog);
        catalog_unref(catalog);

        struct quarantine_stats stats;
        quarantine_stats(shadow->quarantine, &stats);
        problems_note(shadow->accelerator->problems, PROBLEM_QUARANTINE, "",
                      stats.unreadable ? "no index is used; the log has the cause" : NULL);
        /* Not at the reload, since a sample that was waiting may fail later. */
        if (!shadow_is_on(shadow))
            problems_note(shadow->accelerator->problems, PROBLEM_SHADOW, "", NULL);

        int64_t until = g_get_monotonic_time() + TEND_INTERVAL;
        g_mutex_lock(&shadow->lock);
        while (!shadow->stopping && g_cond_wait_until(&shadow->changed, &shadow->lock, until))
            continue;
        stopping = shadow->stopping;
        g_mutex_unlock(&shadow->lock);
    }
    return NULL;
}

struct shadow *shadow_start(const struct settings *settings, struct accelerator *accelerator,
                            struct quarantine *quarantine, struct self_check *self_check,
                            struct budget *budget, struct error *err)
{
    struct shadow *shadow = g_new0(struct shadow, 1);
    GError *failure = NULL;

    shadow->accelerator = accelerator;
    shadow->quarantine = quarantine;
    shadow->masked = settings->history.mask == HISTORY_MASK_LITERALS;
    shadow->draws = (uint64_t)g_random_int() << 32;
    shadow->budget = budget;
    g_mutex_init(&shadow->lock);
    g_cond_init(&shadow->changed);
    shadow_reload(shadow, settings);

    shadow->shadow_checker = shadow_checker_new(accelerator, quarantine, self_check);
    if (shadow->shadow_checker)
        shadow->check_thread = g_thread_try_new("shadow", check_samples, shadow, &failure);
    if (shadow->check_thread)
        shadow->quarantine_thread =
            g_thread_try_new("quarantine", maintain_quarantine, shadow, &failure);
    if (shadow->quarantine_thread)
        return shadow;
    error_set(err, "cannot start shadow verification: %s",
              failure ? failure->message : "out of file descriptors");
    g_clear_error(&failure);
    shadow_stop(shadow);
    return NULL;
}

void shadow_stop(struct shadow *shadow)
{
    if (!shadow)
        return;
    g_mutex_lock(&shadow->lock);
    shadow->stopping = true;
    g_cond_broadcast(&shadow->changed);
    g_mutex_unlock(&shadow->lock);
    if (shadow->check_thread) {
        shadow_checker_interrupt(shadow->shadow_checker);
        g_thread_join(shadow->check_thread);
    }
    if (shadow->quarantine_thread)
        g_thread_join(shadow->quarantine_thread);
    g_queue_clear_full(&shadow->waiting, free_queued);
    shadow_checker_free(shadow->shadow_checker);
    g_cond_clear(&shadow->changed);
    g_mutex_clear(&shadow->lock);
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
    if (!sampled_shapes_has(&shadow->shapes, shape))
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

/* Sets *failed if there is no room. */
static const char *keep(struct arena *arena, const char *text, size_t len, bool *failed)
{
    const char *copy = arena_strndup(arena, text ? text : "", len);

    *failed |= !copy;
    return text ? copy : NULL;
}

static const char *keep_text(struct arena *arena, const char *text, bool *failed)
{
    return keep(arena, text, text ? strlen(text) : 0, failed);
}

static bool copy_query(struct queued *q, const struct shadow_sample *sample)
{
    struct sql_parameter *parameters =
        arena_array(q->arena, sample->parameter_count + 1, sizeof *parameters);
    bool failed = !parameters;

    for (size_t i = 0; parameters && i < sample->parameter_count; i++) {
        parameters[i] = sample->parameters[i];
        parameters[i].text = keep(q->arena, parameters[i].text, parameters[i].len, &failed);
    }
    q->session = *sample->session;
    const char **texts[] = {&q->session.catalog, &q->session.database, &q->session.time_zone,
                            &q->session.sql_mode, &q->session.dialect};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = keep_text(q->arena, *texts[i], &failed);
    q->query = (struct replay_query){.sql = keep(q->arena, sample->sql, sample->sql_len, &failed),
                                     .sql_len = sample->sql_len,
                                     .parameters = parameters,
                                     .parameter_count = sample->parameter_count,
                                     .session = &q->session,
                                     .now_unix = sample->plan->now_unix};
    q->sample.origin.query = &q->query;
    q->sample.origin.user = keep_text(q->arena, sample->user, &failed);
    q->sample.origin.query_id = keep_text(q->arena, sample->query_id, &failed);
    return !failed;
}

static bool copy_answer(struct queued *q, const struct shadow_sample *sample)
{
    const struct plan *plan = sample->plan;
    size_t width = 0, len = evbuffer_get_length(sample->rows);
    struct wire_reader r = wire_reader_of(sample->definitions);

    for (; wire_left(&r) && !r.bad; width++)
        wire_get_packet(&r);
    struct kylin_column *columns = arena_array(q->arena, width + 1, sizeof *columns);
    uint8_t *packets = arena_alloc(q->arena, len + 1);
    if (!width || !columns || !packets || (!sample->split && width != plan->column_count) ||
        evbuffer_copyout(sample->rows, packets, len) != (ssize_t)len)
        return false;

    r = wire_reader_of(sample->definitions);
    for (size_t i = 0; i < width; i++) {
        struct wire_column c;
        if (!wire_parse_column(wire_get_packet(&r), &c))
            return false;
        columns[i] =
            (struct kylin_column){c.type, c.decimals, c.flags, c.charset, c.length, {{0}, 0}};
        if (!sample->split)
            columns[i].plan = plan->columns[i];
    }
    q->sample.columns = columns;
    q->sample.width = width;
    q->sample.packets = (struct wire_span){packets, len};
    q->sample.split = sample->split;
    q->sample.binary = sample->binary;
    return true;
}

static struct queued *copy_sample(const struct shadow *shadow, const struct shadow_sample *sample)
{
    struct arena *arena = arena_new(2 * size_of(sample) + ARENA_MARGIN);
    struct queued *q = arena_alloc(arena, sizeof *q);

    q->arena = arena;
    q->sample.origin.masked = shadow->masked;
    if (!copy_query(q, sample) || !copy_answer(q, sample)) {
        arena_free(arena);
        return NULL;
    }
    q->sample.plan = plan_ref(sample->plan);
    q->doubted = sample->doubted ? g_atomic_rc_box_acquire(sample->doubted) : NULL;
    return q;
}

/* With the lock held. SHADOW_SAME if there is no obstacle. */
static enum shadow_outcome obstacle_to(struct shadow *shadow, const struct shadow_sample *sample)
{
    for (size_t i = 0; i < sample->plan->read_count; i++)
        if (sample->plan->reads[i].model_options.freshness != FRESHNESS_STRICT)
            return SHADOW_EXEMPT;
    if (sample->row_count > (uint64_t)shadow->limits.max_rows ||
        size_of(sample) > (size_t)shadow->limits.max_size)
        return SHADOW_TOO_LARGE;
    if (shadow->waiting.length >= shadow->limits.max_waiting ||
        !budget_allows(shadow->budget, clock_steady_us()))
        return SHADOW_OVER_BUDGET;
    return SHADOW_SAME;
}

void shadow_submit(struct shadow *shadow, const struct shadow_sample *sample)
{
    g_mutex_lock(&shadow->lock);
    enum shadow_outcome obstacle = obstacle_to(shadow, sample);
    struct queued *queued = obstacle == SHADOW_SAME ? copy_sample(shadow, sample) : NULL;
    if (queued) {
        queued->shape = sample->shape;
        queued->first = sampled_shapes_add(&shadow->shapes, sample->shape);
        g_queue_push_tail(&shadow->waiting, queued);
        g_cond_broadcast(&shadow->changed);
    } else {
        enum shadow_outcome outcome = obstacle == SHADOW_SAME ? SHADOW_TOO_LARGE : obstacle;
        if (settles_shape(outcome))
            sampled_shapes_add(&shadow->shapes, sample->shape);
        shadow->stats.samples[outcome]++;
    }
    g_mutex_unlock(&shadow->lock);
}

void shadow_stats(struct shadow *shadow, struct shadow_stats *stats)
{
    g_mutex_lock(&shadow->lock);
    *stats = shadow->stats;
    stats->waiting = shadow->waiting.length;
    stats->starrocks_us = budget_spent(shadow->budget);
    g_mutex_unlock(&shadow->lock);
}

#include "router/history/history.h"

#include "common/clock.h"
#include "router/history/state.h"

#include <errno.h>
#include <sys/random.h>

const int64_t history_latency_bounds[HISTORY_LATENCY_BOUNDS] = {
    1000,   5000,    10000,   25000,   50000,    100000,   250000,
    500000, 1000000, 2500000, 5000000, 10000000, 60000000, 300000000};

struct history *history_open(const struct history_config *config, bool may_join, struct error *err)
{
    uint64_t seed;

    if (getentropy(&seed, sizeof seed) != 0) {
        error_set(err, "cannot start the history: %s", strerror(errno));
        return NULL;
    }
    struct history *h = g_new(struct history, 1);
    *h = (struct history){.config = config,
                          .next_id = seed,
                          .full_from = INT64_MAX,
                          .queue = g_ptr_array_new(),
                          .running = running_table_new()};
    g_mutex_init(&h->lock);
    g_cond_init(&h->wake);
    g_cond_init(&h->progress);
    h->writer = writer_start(h, may_join, err);
    if (h->writer)
        return h;
    history_close(h);
    return NULL;
}

void history_close(struct history *h)
{
    if (!h)
        return;
    writer_stop(h->writer);
    g_ptr_array_unref(h->queue);
    g_hash_table_destroy(h->running);
    g_cond_clear(&h->wake);
    g_cond_clear(&h->progress);
    g_mutex_clear(&h->lock);
    g_free(h);
}

void history_new_query_id(struct history *h, int64_t time, char out[HISTORY_QUERY_ID_SIZE])
{
    uint64_t us = (uint64_t)time;
    uint64_t serial = atomic_fetch_add_explicit(&h->next_id, 1, memory_order_relaxed);
    /* RFC 9562: milliseconds, the version, a fraction of a millisecond; the variant, a counter. */
    uint64_t halves[2] = {
        us / 1000 << 16 | 0x7000 | us % 1000 * 4096 / 1000,
        UINT64_C(1) << 63 | (serial & UINT64_MAX >> 2),
    };

    for (int digit = 0; digit < 32; digit++) {
        if (digit == 8 || digit == 12 || digit == 16 || digit == 20)
            *out++ = '-';
        *out++ = "0123456789abcdef"[halves[digit / 16] >> (60 - digit % 16 * 4) & 15];
    }
    *out = '\0';
}

void history_update_full(struct history *h)
{
    int64_t oldest = h->writing_since ? h->writing_since : h->queued_since;
    int64_t from = oldest ? oldest + HISTORY_MAX_LAG_MS * US_PER_MS : INT64_MAX;

    if (h->stats.queued_bytes >= (uint64_t)h->config->queue_size)
        from = 0;
    if (history_is_refusing(h)) /* a refusal does not wait */
        from = INT64_MAX;
    if (from != atomic_load_explicit(&h->full_from, memory_order_relaxed))
        atomic_store_explicit(&h->full_from, from, memory_order_relaxed);
}

void history_wake_writer(struct history *h)
{
    if (h->idle)
        g_cond_signal(&h->wake);
    h->idle = false;
}

static void count(struct history_stats *stats, const struct history_entry *entry)
{
    if (entry->kind == HISTORY_KIND_LOGIN)
        stats->failed_logins += entry->error_code || entry->error;
    if (!history_is_statement(entry->kind))
        return;

    struct history_latency *latency = &stats->latency[entry->engine];
    int bucket = 0;
    while (bucket < HISTORY_LATENCY_BOUNDS && entry->duration_us > history_latency_bounds[bucket])
        bucket++;
    latency->buckets[bucket]++;
    latency->sum_us += (uint64_t)entry->duration_us;
    stats->statements[entry->engine][entry->reason]++;
}

static bool has_room(const struct history *h, const struct record *record)
{
    const struct history_entry *e = &record->entry;
    bool query = e->kind == HISTORY_KIND_QUERY || e->kind == HISTORY_KIND_EXECUTE;

    return (query && e->engine != HISTORY_ENGINE_NONE) ||
           h->stats.queued_bytes + record->size <=
               (uint64_t)h->config->queue_size + HISTORY_QUEUE_RESERVE;
}

static uint64_t enqueue(struct history *h, struct record *record)
{
    if (!h->queue->len)
        h->queued_since = clock_steady_us();
    g_ptr_array_add(h->queue, record);
    h->stats.queued++;
    h->stats.queued_bytes += record->size;
    history_update_full(h);
    h->idle |= h->stats.queued_bytes >= (uint64_t)h->config->queue_size; /* ends its rest */
    return ++h->accepted;
}

static struct record *make_record(struct history *h, const struct history_entry *entry)
{
    struct history_entry whole = *entry;
    char query_id[HISTORY_QUERY_ID_SIZE];

    if (whole.time == 0)
        whole.time = clock_unix_us();
    if (!whole.query_id || !whole.query_id[0]) {
        history_new_query_id(h, whole.time, query_id);
        whole.query_id = query_id;
    }
    return record_new(&whole, h->config->mask);
}

/* Takes the record, and gives up the lock. */
static uint64_t submit(struct history *h, struct record *record)
{
    const struct history_entry *entry = &record->entry;
    uint64_t ticket = 0;

    if (entry->announced)
        running_end(h, entry->query_id, record);
    if (has_room(h, record)) {
        ticket = enqueue(h, record);
    } else {
        h->stats.dropped++;
        gap_add(&h->overflow, 1, entry->time, entry->time + entry->duration_us,
                "the queue overflowed");
    }
    history_wake_writer(h);
    g_mutex_unlock(&h->lock);

    if (!ticket) {
        if (log_wants_statements())
            record_log(record);
        g_free(record);
    }
    return ticket;
}

uint64_t history_record(struct history *h, const struct history_entry *entry)
{
    struct record *record = make_record(h, entry);

    g_mutex_lock(&h->lock);
    count(&h->stats, entry);
    return submit(h, record);
}

struct record *history_hold(struct history *h, const struct history_entry *entry)
{
    struct record *record = make_record(h, entry);

    g_mutex_lock(&h->lock);
    count(&h->stats, entry);
    h->holds++;
    g_mutex_unlock(&h->lock);
    return record;
}

void history_release(struct history *h, struct record *record, const char *beneath)
{
    if (beneath)
        record = record_add_tables(record, beneath);
    g_mutex_lock(&h->lock);
    h->releases++;
    g_cond_broadcast(&h->progress);
    submit(h, record);
}

bool history_is_full(const struct history *h)
{
    int64_t from = atomic_load_explicit(&h->full_from, memory_order_relaxed);
    return from != INT64_MAX && clock_steady_us() >= from;
}

bool history_is_refusing(const struct history *h)
{
    return atomic_load_explicit(&h->refusing, memory_order_relaxed);
}

bool history_await(struct history *h, struct history_waiter *waiter)
{
    g_mutex_lock(&h->lock);
    bool settled = h->settled >= waiter->ticket;
    if (!settled && !waiter->node.data) {
        waiter->node.data = waiter;
        g_queue_push_tail_link(&h->waiters, &waiter->node);
    }
    g_mutex_unlock(&h->lock);
    return settled;
}

void history_abandon(struct history *h, struct history_waiter *waiter)
{
    g_mutex_lock(&h->lock);
    if (waiter->node.data)
        g_queue_unlink(&h->waiters, &waiter->node);
    waiter->node.data = NULL;
    g_mutex_unlock(&h->lock);
}

bool history_sync(struct history *h, int64_t timeout_us)
{
    int64_t deadline = g_get_monotonic_time() + timeout_us;

    g_mutex_lock(&h->lock);
    for (uint64_t holds = h->holds; h->releases < holds;)
        if (!g_cond_wait_until(&h->progress, &h->lock, deadline - timeout_us / 2))
            break;
    uint64_t ticket = h->accepted, sync = ++h->syncs_asked;
    g_cond_signal(&h->wake);
    while (h->syncs_done < sync && g_cond_wait_until(&h->progress, &h->lock, deadline))
        continue;
    bool done = h->syncs_done >= sync && h->settled >= ticket;
    g_mutex_unlock(&h->lock);
    return done;
}

void history_stats(struct history *h, struct history_stats *stats)
{
    g_mutex_lock(&h->lock);
    *stats = h->stats;
    stats->running = g_hash_table_size(h->running);
    g_mutex_unlock(&h->lock);
    if (h->ship)
        ship_stats(h->ship, &stats->ship);
}

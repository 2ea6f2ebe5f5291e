#include "router/cache/answers.h"

#include "common/lru.h"

#include <event2/buffer.h>

enum {
    SMALL_ROWS = 16 << 10, /* copied: that is cheaper than sharing, and wastes no room */
    PIECE_OVERHEAD = 128,  /* of an evbuffer's chain */
    ALLOCATION_OVERHEAD = 256,
};

struct answer {
    struct wire_span key;
    int64_t asked_at;
    void *requester;
    atomic_bool finished, abandoned;
    atomic_bool *doubt;

    struct kylin_result result;
    struct plan_realization *realizations;
    struct evbuffer *large_rows; /* owns the pieces, if it is set */
    struct evbuffer_iovec *pieces;
    size_t piece_count, size;

    /* Under the cache's lock. */
    GQueue waiters, readers; /* a reader's data is its account */
    struct memory_charge memory;
    bool listed; /* the cache has it, and a reference */
};

struct answers {
    struct answers_limits limits;
    GMutex lock;
    /* A key is in at most one. Each answer that is coming has a client that waits for it. */
    struct lru *coming, *kept;
    struct answers_stats stats;
};

static void clear_answer(void *data)
{
    struct answer *answer = data;

    if (answer->large_rows)
        evbuffer_free(answer->large_rows);
    else if (answer->pieces)
        g_free(answer->pieces[0].iov_base);
    for (size_t i = 0; i < answer->result.realization_count; i++)
        g_free((char *)answer->realizations[i].model_uuid);
    g_free(answer->realizations);
    g_free(answer->pieces);
    memory_charge_close(&answer->memory);
    g_atomic_rc_box_release(answer->doubt);
    g_free((void *)answer->key.data);
}

struct answer *answer_ref(struct answer *answer)
{
    return g_atomic_rc_box_acquire(answer);
}

void answer_unref(struct answer *answer)
{
    if (answer)
        g_atomic_rc_box_release_full(answer, clear_answer);
}

static void drop_listed(void *answer)
{
    ((struct answer *)answer)->listed = false;
    answer_unref(answer);
}

struct answers *answers_new(struct answers_limits limits)
{
    struct answers *cache = g_new0(struct answers, 1);

    cache->limits = limits;
    cache->coming = lru_new(SIZE_MAX, drop_listed);
    cache->kept = lru_new(limits.max_size, drop_listed);
    g_mutex_init(&cache->lock);
    return cache;
}

void answers_free(struct answers *cache)
{
    if (!cache)
        return;
    lru_free(cache->coming);
    lru_free(cache->kept);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}

/* Those who hold the answer, or wait for it, still get it. */
static void unlist(struct answers *cache, struct answer *answer)
{
    if (answer->listed)
        lru_remove(answer->finished ? cache->kept : cache->coming, answer->key.data,
                   answer->key.len);
}

static void list(struct answers *cache, struct answer *answer, size_t size)
{
    answer->listed = true;
    cache->stats.evictions += lru_put(answer->finished ? cache->kept : cache->coming,
                                      answer->key.data, answer->key.len, answer_ref(answer), size);
}

static struct answer *find_listed(struct answers *cache, struct wire_span key)
{
    struct answer *kept = lru_peek(cache->kept, key.data, key.len);
    return kept ? kept : lru_peek(cache->coming, key.data, key.len);
}

static struct answer *answer_new(const struct answers_search *search)
{
    struct answer *answer = g_atomic_rc_box_new0(struct answer);

    answer->key = (struct wire_span){g_memdup2(search->key.data, search->key.len), search->key.len};
    answer->asked_at = search->now;
    answer->requester = search->requester;
    answer->doubt = g_atomic_rc_box_new0(atomic_bool);
    return answer;
}

struct answer *answers_find(struct answers *cache, const struct answers_search *search,
                            enum answers_want *found)
{
    g_mutex_lock(&cache->lock);
    struct answer *answer = find_listed(cache, search->key);
    if (answer) {
        bool stands = answer->asked_at >= search->not_before && !*answer->doubt;
        *found = answer->finished ? ANSWERS_KEPT : ANSWERS_COMING;
        bool wanted = stands && search->want & *found;
        if (!stands || (!wanted && answer->finished && search->want & ANSWERS_NEW))
            unlist(cache, answer);
        answer = wanted ? answer_ref(answer) : NULL;
    }
    if (!answer && search->want & ANSWERS_NEW) {
        answer = answer_new(search);
        /* Of requests that overlap unshared, the first keeps the key, or none might be kept. */
        if (!find_listed(cache, search->key))
            list(cache, answer, 0);
        *found = ANSWERS_NEW;
    }
    if (answer && *found == ANSWERS_KEPT) {
        lru_get(cache->kept, answer->key.data, answer->key.len);
        cache->stats.hits++;
    } else if (answer) {
        search->waiter->link.data = search->waiter;
        g_queue_push_tail_link(&answer->waiters, &search->waiter->link);
        cache->stats.joins += *found == ANSWERS_COMING;
        cache->stats.misses += *found == ANSWERS_NEW;
    }
    g_mutex_unlock(&cache->lock);
    return answer;
}

/* Large rows stay in the pieces that they were written to, so that they are never held twice. */
static void take_rows(struct answer *answer, struct evbuffer *rows)
{
    size_t len = evbuffer_get_length(rows);

    if (len <= SMALL_ROWS) {
        answer->pieces = g_new(struct evbuffer_iovec, 1);
        answer->pieces[0] = (struct evbuffer_iovec){g_malloc(len), len};
        answer->piece_count = len > 0;
        evbuffer_remove(rows, answer->pieces[0].iov_base, len);
        return;
    }
    answer->large_rows = evbuffer_new();
    evbuffer_add_buffer(answer->large_rows, rows);
    int count = evbuffer_peek(answer->large_rows, -1, NULL, NULL, 0);
    answer->pieces = g_new(struct evbuffer_iovec, (size_t)count);
    answer->piece_count =
        (size_t)evbuffer_peek(answer->large_rows, -1, NULL, answer->pieces, count);
}

/* Returns about how much memory the answer then takes. */
static size_t take_result(struct answer *answer, const struct kylin_result *result)
{
    size_t count = result->verdict.reason == REASON_COVERED ? result->realization_count : 0;
    size_t size = sizeof *answer + answer->key.len + (1 + count) * ALLOCATION_OVERHEAD;

    answer->result = *result;
    answer->result.rows = NULL;
    answer->result.memory = NULL;
    answer->result.signature = NULL;
    answer->result.realizations = answer->realizations = g_new(struct plan_realization, count);
    answer->result.realization_count = count;
    for (size_t i = 0; i < count; i++)
        answer->realizations[i] = (struct plan_realization){
            g_strdup(result->realizations[i].model_uuid), result->realizations[i].index};
    if (result->verdict.reason == REASON_COVERED)
        take_rows(answer, result->rows);
    for (size_t i = 0; i < answer->piece_count; i++)
        size += answer->pieces[i].iov_len + PIECE_OVERHEAD;
    if (result->memory) {
        answer->memory = *result->memory;
        *result->memory = (struct memory_charge){0};
    }
    return size;
}

void answers_finish(struct answers *cache, struct answer *answer, const struct kylin_result *result)
{
    size_t size = answer->size = take_result(answer, result);

    g_mutex_lock(&cache->lock);
    bool listed = answer->listed;
    unlist(cache, answer);
    answer->finished = true;
    if (listed && answer->result.verdict.reason == REASON_COVERED &&
        size <= MIN(cache->limits.max_size, cache->limits.max_answer_size)) {
        list(cache, answer, size);
        memory_charge_move(&answer->memory, NULL, MEMORY_CACHES);
    }
    memory_charge_set(&answer->memory, size);
    struct answer_waiter *first = g_queue_peek_head(&answer->waiters);
    if (first)
        first->first = true;
    for (GList *link; (link = g_queue_pop_head_link(&answer->waiters));) {
        const struct answer_waiter *waiter = g_steal_pointer(&link->data);
        waiter->wake(waiter->arg);
    }
    g_mutex_unlock(&cache->lock);
}

bool answers_leave(struct answers *cache, struct answer *answer, struct answer_waiter *waiter)
{
    bool last = false;

    g_mutex_lock(&cache->lock);
    if (g_steal_pointer(&waiter->link.data)) {
        g_queue_unlink(&answer->waiters, &waiter->link);
        last = g_queue_is_empty(&answer->waiters);
    }
    if (last) {
        answer->abandoned = true;
        unlist(cache, answer);
    }
    g_mutex_unlock(&cache->lock);
    return last;
}

static void charge_longest_reader(struct answer *answer)
{
    struct memory_account *account = g_queue_peek_head(&answer->readers);

    memory_charge_move(&answer->memory, account, account ? MEMORY_REPLIES : MEMORY_CACHES);
}

void answers_start_reading(struct answers *cache, struct answer *answer,
                           struct memory_account *account, struct answer_reader *reader)
{
    if (answer->size <= SMALL_ROWS)
        return;
    *reader = (struct answer_reader){answer, answer->size, {.data = account}};
    g_mutex_lock(&cache->lock);
    g_queue_push_tail_link(&answer->readers, &reader->link);
    charge_longest_reader(answer);
    g_mutex_unlock(&cache->lock);
}

void answers_stop_reading(struct answers *cache, struct answer_reader *reader)
{
    if (!reader->answer)
        return;
    g_mutex_lock(&cache->lock);
    g_queue_unlink(&reader->answer->readers, &reader->link);
    charge_longest_reader(reader->answer);
    g_mutex_unlock(&cache->lock);
    *reader = (struct answer_reader){0};
}

bool answers_trim(struct answers *cache, size_t bytes)
{
    g_mutex_lock(&cache->lock);
    size_t count = lru_trim(cache->kept, bytes);
    cache->stats.evictions += count;
    g_mutex_unlock(&cache->lock);
    return count;
}

struct answers_stats answers_stats(struct answers *cache)
{
    g_mutex_lock(&cache->lock);
    struct answers_stats stats = cache->stats;
    stats.count = lru_count(cache->kept);
    stats.bytes = lru_weight(cache->kept);
    g_mutex_unlock(&cache->lock);
    return stats;
}

int64_t answer_asked_at(const struct answer *answer)
{
    return answer->asked_at;
}

void *answer_requester(const struct answer *answer)
{
    return answer->requester;
}

bool answer_is_abandoned(const struct answer *answer)
{
    return answer->abandoned;
}

const struct kylin_result *answer_result(const struct answer *answer)
{
    return answer->finished ? &answer->result : NULL;
}

void answer_add_rows(const struct answer *answer, struct evbuffer *out)
{
    for (size_t i = 0; i < answer->piece_count; i++) {
        const struct evbuffer_iovec *piece = &answer->pieces[i];
        if (answer->large_rows)
            evbuffer_add_reference(out, piece->iov_base, piece->iov_len, NULL, NULL);
        else
            evbuffer_add(out, piece->iov_base, piece->iov_len);
    }
}

void answer_discard(struct answer *answer)
{
    *answer->doubt = true;
}

atomic_bool *answer_doubt(struct answer *answer)
{
    return answer->doubt;
}

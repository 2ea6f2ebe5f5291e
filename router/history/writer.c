#include "common/clock.h"
#include "router/history/schema.h"
#include "router/history/state.h"
#include "router/history/store.h"

#include <unistd.h>

/* Under load the writer rests between batches, so that a commit serves many records and the event
 * loops need not wake it. In the strict mode it never rests: a batch is what has arrived during the
 * last commit. */
#define REST (40 * US_PER_MS)
#define RETRY (200 * US_PER_MS)
#define HEARTBEAT (500 * US_PER_MS)
#define TIDY_INTERVAL (2 * US_PER_SECOND)
#define COMPLAINT_INTERVAL (10 * US_PER_SECOND)

struct writer {
    struct history *history;
    const struct history_config *config;
    struct store *store;
    int lock_file; /* negative while it is another server's guest */
    GThread *thread;

    /* Taken from the queue, and not yet stored. */
    GPtrArray *held;
    uint64_t held_bytes, last_ticket;
    struct gap span; /* what losing them would mean */

    struct gap gap;
    int64_t noted; /* the start of the gap in the lock file's note; 0 if there is none */
    enum store_result last_result;
    bool recovered;
    struct error trouble;

    /* Times of g_get_monotonic_time(). */
    int64_t rested, next_heartbeat, next_tidy, next_complaint;
    int64_t undigested;
    uint64_t dropped_reported;
};

/* What one turn of the loop has to do. */
struct turn {
    guint first_fresh; /* the held records from here on are new */
    GPtrArray *running;
    bool any_running, all_running, sync, stopping;
    uint64_t syncs;
};

static bool has_news(const struct history *h)
{
    return h->queue->len || h->running_changed || h->overflow.records;
}

static bool is_urgent(const struct writer *w)
{
    return w->history->stopping || w->history->syncs_asked > w->history->syncs_done;
}

static void wait_for_work(struct writer *w)
{
    struct history *h = w->history;
    int64_t due = w->next_tidy;

    while (!is_urgent(w) && (w->held->len || !history_is_full(h)) &&
           g_cond_wait_until(&h->wake, &h->lock, w->rested))
        continue;
    if (w->last_result != STORE_DONE || w->lock_file < 0)
        due = MIN(due, g_get_monotonic_time() + RETRY);
    else if (g_hash_table_size(h->running))
        due = MIN(due, w->next_heartbeat);
    for (h->idle = true; !is_urgent(w) && !has_news(h); h->idle = true) {
        if (!g_cond_wait_until(&h->wake, &h->lock, due))
            break;
    }
    h->idle = false;
}

static struct turn take_turn(struct writer *w)
{
    struct history *h = w->history;

    g_mutex_lock(&h->lock);
    if (w->recovered || w->last_result != STORE_DONE)
        wait_for_work(w);
    const struct gap *overflow = &h->overflow;
    gap_add(&w->gap, overflow->records, overflow->from, overflow->to, overflow->cause.text);
    h->overflow.records = 0;

    /* A lost record may be the end of a statement that the file takes to be running. */
    bool all = w->last_result != STORE_DONE || w->gap.records || !w->recovered;
    struct turn turn = {.first_fresh = w->held->len,
                        .running = running_take(h, all),
                        .any_running = g_hash_table_size(h->running),
                        .all_running = all,
                        .sync = h->syncs_asked > h->syncs_done,
                        .syncs = h->syncs_asked,
                        .stopping = h->stopping};
    g_ptr_array_extend(w->held, h->queue, NULL, NULL);
    g_ptr_array_set_size(h->queue, 0);
    if (!h->writing_since)
        h->writing_since = h->queued_since;
    w->last_ticket = h->accepted;
    h->queued_since = 0;
    g_mutex_unlock(&h->lock);
    return turn;
}

static void accept_records(struct writer *w, guint first)
{
    bool log = log_wants_statements();

    for (guint i = first; i < w->held->len; i++) {
        const struct record *r = w->held->pdata[i];
        if (log)
            record_log(r);
        w->held_bytes += r->size;
        gap_add(&w->span, 1, r->entry.time, r->entry.time + r->entry.duration_us, "");
    }
}

static struct record *gap_record(struct writer *w)
{
    struct history_entry entry = gap_entry(&w->gap);
    char query_id[HISTORY_QUERY_ID_SIZE];

    history_new_query_id(w->history, entry.time, query_id);
    entry.query_id = query_id;
    return record_new(&entry, w->config->mask);
}

static enum store_result write_turn(struct writer *w, const struct turn *turn)
{
    struct record *gap = w->gap.records ? gap_record(w) : NULL;
    struct store_batch batch = {.recover = !w->recovered,
                                .gap = gap,
                                .noted_gap = w->noted,
                                .records = w->held,
                                .running = turn->running,
                                .all_running = turn->all_running,
                                .alive = turn->any_running || turn->all_running};
    if (w->lock_file < 0)
        batch = (struct store_batch){.gap = gap, .records = w->held};
    enum store_result result = store_write(w->store, &batch, &w->trouble);

    w->next_heartbeat = g_get_monotonic_time() + HEARTBEAT;
    if (result == STORE_DONE) {
        w->undigested += (int64_t)w->held->len + (gap || !w->recovered);
        w->recovered = true;
        w->gap.records = 0;
    }
    if (result != w->last_result && result == STORE_DONE)
        log_info("the history %s is being written again", w->config->path);
    else if (result != w->last_result)
        log_error("cannot write the history %s: %s", w->config->path, w->trouble.text);
    g_free(gap);
    return result;
}

/* Leaves word of what a crash would lose now. */
static void note_losses(struct writer *w)
{
    struct gap all = w->gap;

    if (w->lock_file < 0)
        return;
    gap_add(&all, w->span.records, w->span.from, w->span.to, w->trouble.text);
    if (all.records || w->noted)
        lock_file_note(w->lock_file, &all);
    w->noted = all.records ? all.from : 0;
}

static void wake_waiters(struct history *h)
{
    for (GList *node = h->waiters.head, *next; node; node = next) {
        struct history_waiter *waiter = node->data;
        next = node->next;
        if (waiter->ticket > h->settled)
            continue;
        g_queue_unlink(&h->waiters, node);
        node->data = NULL;
        waiter->wake(waiter->arg);
    }
}

static void settle(struct writer *w, enum store_result result, bool stopping)
{
    struct history *h = w->history;
    bool refuse = result == STORE_FAILED && w->config->when_full == HISTORY_REFUSE;
    bool keep = (refuse || result == STORE_LOCKED) && !stopping;

    g_mutex_lock(&h->lock);
    h->stats.failing = result != STORE_DONE;
    h->stats.refusing = keep;
    h->refusing = refuse;
    if (!keep) {
        h->stats.queued -= w->held->len;
        h->stats.queued_bytes -= w->held_bytes;
        *(result == STORE_DONE ? &h->stats.written : &h->stats.dropped) += w->held->len;
        h->settled = w->last_ticket;
        h->writing_since = 0;
        wake_waiters(h);
    }
    history_update_full(h);
    g_mutex_unlock(&h->lock);

    if (!keep) {
        if (result != STORE_DONE)
            gap_add(&w->gap, w->span.records, w->span.from, w->span.to, w->trouble.text);
        g_ptr_array_set_size(w->held, 0);
        w->held_bytes = 0;
        w->span.records = 0;
    }
    note_losses(w);
    w->last_result = result;
    bool eager = w->config->durability == HISTORY_STRICT;
    w->rested = g_get_monotonic_time() + (keep ? RETRY : eager ? 0 : REST);
}

/* Works in steps, so that the queue is served in between, but faster than records arrive. */
static void tidy(struct writer *w, bool asked)
{
    int64_t now = g_get_monotonic_time();
    bool due = now >= w->next_tidy, more = false;
    struct error err;

    if (!due && w->undigested < STORE_TIDY_STEP / 2 && !(asked && w->undigested))
        return;
    w->undigested = 0;
    if (w->last_result != STORE_LOCKED && !store_tidy(w->store, &more, &err) &&
        w->last_result == STORE_DONE && now >= w->next_complaint) {
        log_warning("cannot sum up or trim the history %s: %s", w->config->path, err.text);
        w->next_complaint = now + COMPLAINT_INTERVAL;
    }
    w->next_tidy = now + (more ? 0 : TIDY_INTERVAL);
    if (more)
        w->rested = now;
}

static void end_turn(struct writer *w, const struct turn *turn)
{
    struct history *h = w->history;
    int64_t now = g_get_monotonic_time();

    g_mutex_lock(&h->lock);
    uint64_t dropped = h->stats.dropped;
    h->syncs_done = turn->syncs;
    if (turn->sync)
        g_cond_broadcast(&h->progress);
    g_mutex_unlock(&h->lock);

    if (dropped == w->dropped_reported || (now < w->next_complaint && !turn->stopping))
        return;
    log_event(LOG_LEVEL_ERROR, "history records were dropped",
              LOG_NUMBER("records", dropped - w->dropped_reported),
              LOG_TEXT("cause", w->gap.cause.text));
    w->dropped_reported = dropped;
    w->next_complaint = now + COMPLAINT_INTERVAL;
}

/* Takes on what the last server left: word of a gap, and statements that never ended. */
static void inherit(struct writer *w, const struct gap *left)
{
    w->noted = left->records ? left->from : 0;
    if (w->noted != store_last_gap(w->store)) /* else it ended between the commit and the note */
        gap_add(&w->gap, left->records, left->from, left->to, left->cause.text);
    w->recovered = false;
}

/* Once the file is this server's own. True also if there is nothing to start. */
static bool start_shipping(struct writer *w, struct error *err)
{
    struct history *h = w->history;

    if (w->lock_file < 0 || w->config->ship.url_count == 0 || h->ship)
        return true;
    h->ship = ship_start(&w->config->ship, w->config->path, h, err);
    return h->ship;
}

static void succeed_host(struct writer *w)
{
    struct gap left;
    struct error err;

    if (w->lock_file < 0 && (w->lock_file = lock_file_take(w->config->path, &left, &err)) >= 0)
        inherit(w, &left);
    if (!start_shipping(w, &err) && g_get_monotonic_time() >= w->next_complaint) {
        log_warning("cannot ship the history: %s", err.text);
        w->next_complaint = g_get_monotonic_time() + COMPLAINT_INTERVAL;
    }
}

/* False once the history is closing. */
static bool run_turn(struct writer *w)
{
    struct turn turn = take_turn(w);

    accept_records(w, turn.first_fresh);
    if (w->held->len || turn.running->len || turn.all_running || !w->recovered ||
        (turn.any_running && g_get_monotonic_time() >= w->next_heartbeat))
        settle(w, write_turn(w, &turn), turn.stopping);
    g_ptr_array_unref(turn.running);
    tidy(w, turn.sync || turn.stopping);
    end_turn(w, &turn);
    return !turn.stopping;
}

static void *run(void *arg)
{
    struct writer *w = arg;

    do
        succeed_host(w);
    while (run_turn(w));
    if (w->history->ship) {
        ship_stop(w->history->ship);
        run_turn(w); /* its last load may have found a loss to record */
    }
    return NULL;
}

/* A guest must not upgrade the file: its host could no longer read it, or start again on it. */
static bool is_current(const char *path, struct error *err)
{
    struct db *db = schema_open(path, false, err);
    bool current = db && schema_is_current(db);

    if (!db || !schema_finish_reading(db, path, err))
        return false;
    if (!current)
        error_set(err,
                  "the history %s needs an upgrade, which cannot happen while the older turnout "
                  "writes it; stop that one, and then start this one",
                  path);
    return current;
}

struct writer *writer_start(struct history *h, bool may_join, struct error *err)
{
    struct writer *w = g_new(struct writer, 1);
    struct gap left;

    *w = (struct writer){.history = h,
                         .config = h->config,
                         .held = g_ptr_array_new_with_free_func(g_free),
                         .recovered = true};
    w->lock_file = lock_file_take(w->config->path, &left, err);
    bool guest = w->lock_file == LOCK_FILE_HELD && may_join;
    if (w->lock_file >= 0 || (guest && is_current(w->config->path, err)))
        w->store = store_open(w->config, err);
    if (w->store && !guest)
        inherit(w, &left);
    if (w->store && start_shipping(w, err)) {
        w->thread = g_thread_new("history", run, w);
        return w;
    }
    writer_stop(w);
    return NULL;
}

void writer_stop(struct writer *w)
{
    if (!w)
        return;
    g_mutex_lock(&w->history->lock);
    w->history->stopping = true;
    g_cond_signal(&w->history->wake);
    g_mutex_unlock(&w->history->lock);
    if (w->thread)
        g_thread_join(w->thread);
    store_close(w->store);
    if (w->lock_file >= 0)
        close(w->lock_file);
    g_ptr_array_unref(w->held);
    g_free(w);
}

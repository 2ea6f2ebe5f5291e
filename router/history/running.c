#include "router/history/running.h"

#include "common/clock.h"
#include "router/history/state.h"

#include <glib.h>

enum {
    MAX_QUESTIONS = 3
};

struct running {
    struct record *record;
    enum running_phase phase;
    void *owner;
    int64_t since; /* steady time of the announcement */
    int questions;
    bool taken;
};

static void running_clear(void *running)
{
    g_free(((struct running *)running)->record);
}

static void running_free(void *running)
{
    running_clear(running);
    g_free(running);
}

GHashTable *running_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, running_free);
}

static void note_change(struct history *h, struct running *running)
{
    running->taken = false;
    h->running_changed = true;
    history_wake_writer(h);
}

void running_announce(struct history *h, const struct history_entry *entry,
                      enum running_phase phase, void *owner)
{
    struct record *record = record_new(entry, h->config->mask);
    struct running *running = g_new(struct running, 1);
    *running = (struct running){record, phase, owner, .since = clock_steady_us()};
    g_mutex_lock(&h->lock);
    g_hash_table_replace(h->running, (void *)record->entry.query_id, running);
    note_change(h, running);
    g_mutex_unlock(&h->lock);
}

void running_end(struct history *h, const char *query_id, struct record *record)
{
    const struct running *running = g_hash_table_lookup(h->running, query_id);

    if (running && running->record->entry.starrocks_query_id)
        record_set_starrocks_id(record, running->record->entry.starrocks_query_id);
    g_hash_table_remove(h->running, query_id);
}

GPtrArray *running_take(struct history *h, bool all)
{
    GPtrArray *list = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter iter;

    if (!all && !h->running_changed)
        return list;
    h->running_changed = false;
    g_hash_table_iter_init(&iter, h->running);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        struct running *running = value;
        if (all || !running->taken)
            g_ptr_array_add(list, record_clone(running->record));
        running->taken = true;
    }
    return list;
}

static int by_arrival(const void *a, const void *b)
{
    int64_t x = ((const struct running *)a)->record->entry.time;
    int64_t y = ((const struct running *)b)->record->entry.time;
    return (x > y) - (x < y);
}

void running_write_json(struct history *h, size_t max_bytes, struct buf *out)
{
    static const char *const phases[] = {"planning", "queued", "kylin", "starrocks", "sending"};
    g_autoptr(GArray) copies = g_array_new(false, false, sizeof(struct running));
    struct record_scratch scratch = {0};
    struct record_row row;
    GHashTableIter iter;

    g_mutex_lock(&h->lock);
    g_hash_table_iter_init(&iter, h->running);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        struct running copy = *(struct running *)value;
        copy.record = record_clone(copy.record);
        g_array_append_val(copies, copy);
    }
    g_mutex_unlock(&h->lock);

    g_array_set_clear_func(copies, running_clear);
    g_array_sort(copies, by_arrival);
    buf_addc(out, '[');
    for (guint i = 0; i < copies->len && out->len <= max_bytes; i++) {
        struct running *running = &g_array_index(copies, struct running, i);
        running->record->entry.duration_us += clock_steady_us() - running->since;
        record_to_row(running->record, true, &row, &scratch);
        buf_adds(out, i ? ",\n" : "\n");
        record_row_json(&row, out);
        out->len -= !out->failed; /* the closing brace */
        buf_addf(out, ",\"phase\":\"%s\"}", phases[running->phase]);
    }
    buf_addc(out, ']');
    record_scratch_free(&scratch);
}

bool running_visit(struct history *h, const char *query_id,
                   void (*visit)(void *owner, uint64_t connection_id, void *arg), void *arg)
{
    g_mutex_lock(&h->lock);
    const struct running *running = g_hash_table_lookup(h->running, query_id);
    if (running)
        visit(running->owner, running->record->entry.connection_id, arg);
    g_mutex_unlock(&h->lock);
    return running;
}

GPtrArray *running_questions(struct history *h, int64_t min_age)
{
    GPtrArray *questions = g_ptr_array_new_with_free_func(g_free);
    int64_t now = clock_steady_us();
    GHashTableIter iter;

    g_mutex_lock(&h->lock);
    g_hash_table_iter_init(&iter, h->running);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        struct running *running = value;
        const struct history_entry *e = &running->record->entry;
        if (running->phase != RUNNING_STARROCKS || !e->frontend || e->starrocks_query_id ||
            running->questions == MAX_QUESTIONS ||
            now - running->since < min_age << (2 * running->questions))
            continue;
        g_ptr_array_add(questions, record_clone(running->record));
        running->questions++;
    }
    g_mutex_unlock(&h->lock);
    return questions;
}

void running_answer(struct history *h, const char *query_id, const char *starrocks_id)
{
    g_mutex_lock(&h->lock);
    struct running *running = g_hash_table_lookup(h->running, query_id);
    if (running) {
        record_set_starrocks_id(running->record, starrocks_id);
        note_change(h, running);
    }
    g_mutex_unlock(&h->lock);
}

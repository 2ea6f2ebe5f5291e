/* A best-first walk of the tree of blocks: one heap holds blocks, ranked by the best record that
 * each could hold, and the records found in those that were opened. */
#include "router/history/search.h"

#include "router/history/filter.h"
#include "router/history/lock_file.h"

#include <inttypes.h>

enum {
    LEVEL_RECORD = -1,
    BLOCK_COST = 16, /* reading one is as much work as looking at this many records */
};

struct item {
    int64_t weight; /* of a block that is not tested yet, that of its parent */
    int64_t first, last;
    int level;
    bool tested;
};

struct walk {
    const struct search *search;
    struct db *db;
    char *leaf; /* the SQL for the ids and weights of the records that pass, between two ids */
    struct filter_test test;
    GArray *heap; /* of items; with a GTree, a ranking takes three times as long */
    bool ascending, stopped;
    int64_t digested, work;
    int64_t newest; /* the greatest id that the search may find */
    struct search_end end;
};

static bool comes_before(const struct walk *w, const struct item *a, const struct item *b)
{
    if (a->weight != b->weight)
        return a->weight > b->weight;
    return w->ascending ? a->first < b->first : a->last > b->last;
}

static struct item *item_at(const struct walk *w, guint i)
{
    return &g_array_index(w->heap, struct item, i);
}

static void push(struct walk *w, struct item item)
{
    guint i = w->heap->len;

    g_array_set_size(w->heap, i + 1);
    for (; i > 0 && comes_before(w, &item, item_at(w, (i - 1) / 2)); i = (i - 1) / 2)
        *item_at(w, i) = *item_at(w, (i - 1) / 2);
    *item_at(w, i) = item;
}

static struct item pop(struct walk *w)
{
    guint len = w->heap->len - 1, i = 0;
    struct item top = *item_at(w, 0), moved = *item_at(w, len);

    for (guint child; (child = 2 * i + 1) < len; i = child) {
        child += child + 1 < len && comes_before(w, item_at(w, child + 1), item_at(w, child));
        if (!comes_before(w, item_at(w, child), &moved))
            break;
        *item_at(w, i) = *item_at(w, child);
    }
    *item_at(w, i) = moved;
    g_array_set_size(w->heap, len);
    return top;
}

static void push_children(struct walk *w, const struct item *parent)
{
    int level = parent->level - 1;

    for (int64_t first = parent->first, last; first <= parent->last; first = last + 1) {
        last = MIN(first | ((INT64_C(1) << block_shift(level)) - 1), parent->last);
        push(w, (struct item){parent->weight, first, last, level, false});
    }
}

static void open_block(struct walk *w, struct item item)
{
    if (!item.tested && item.last <= w->digested) {
        struct block block;
        block_read(w->db, block_key(item.level, item.first), w->test.has_marks, &block);
        w->work += BLOCK_COST;
        item.tested = true;
        if (w->search->order != SEARCH_NEWEST)
            item.weight = block.max[w->search->order - SEARCH_DURATION];
        if (filter_may_pass(&w->test, &block))
            push(w, item);
    } else if (item.level > 0) {
        push_children(w, &item);
    } else {
        sqlite3_stmt *leaf = db_query(w->db, w->leaf, DB_NUMBERS(item.first, item.last));
        w->work += item.last - item.first + 1;
        while (db_next(w->db, leaf)) {
            int64_t id = sqlite3_column_int64(leaf, 0);
            push(w, (struct item){sqlite3_column_int64(leaf, 1), id, id, LEVEL_RECORD, true});
        }
    }
}

static void hand_over(struct walk *w, const struct record_row *row)
{
    w->stopped = w->stopped || !w->search->found(row, w->search->arg);
}

/* Retention may have deleted it meanwhile. */
static void hand_over_record(struct walk *w, int64_t id)
{
    g_autofree struct record_row *row = schema_find_row(w->db, id);

    if (row)
        hand_over(w, row);
}

static void note_partial(struct walk *w, int64_t next_id)
{
    g_autofree char *sql = g_strdup_printf("SELECT (SELECT time FROM history WHERE id <= %" PRId64
                                           " ORDER BY id DESC LIMIT 1)",
                                           next_id);

    w->end.partial = true;
    if (w->search->order == SEARCH_NEWEST)
        w->end.searched_to = db_number(w->db, sql);
}

/* Hands the records over, or with `deferred` only lists their ids there. */
static void walk_blocks(struct walk *w, GArray *deferred)
{
    const struct search *s = w->search;

    for (int64_t count = 0; w->heap->len > 0 && !w->db->code;) {
        bool full = w->stopped || (s->limit && count == s->limit);
        bool paged = s->order == SEARCH_NEWEST && s->work;
        struct item item = pop(w);
        if (full && !paged) {
            w->end.next = s->order == SEARCH_NEWEST ? item.last + 1 : 0;
            break;
        }
        if (s->give_up && s->give_up(s->arg)) {
            db_note(w->db, SQLITE_INTERRUPT);
            break;
        }

        /* However little work is allowed, the next page must start further on than this one. */
        bool spent = s->work && w->work >= s->work && item.level != LEVEL_RECORD &&
                     (!paged || item.last < w->newest);
        if (spent && !full && !w->end.partial)
            note_partial(w, item.last);
        if (paged && (spent || (full && item.level == LEVEL_RECORD))) {
            w->end.next = item.last + 1;
            break;
        }
        if (item.level != LEVEL_RECORD) {
            if (!spent)
                open_block(w, item);
            continue;
        }
        count++;
        if (deferred)
            g_array_append_val(deferred, item.first);
        else
            hand_over_record(w, item.first);
    }
}

static bool asks_for_running(const struct search *s)
{
    int64_t time;

    return s->running_from || g_strcmp0(s->outcome, "running") == 0 ||
           (s->query_id && *s->query_id) || (s->text && record_time_of_id(s->text, &time));
}

static void read_running(struct walk *w, bool live, GPtrArray *rows)
{
    const struct search *s = w->search;
    const char *outcome = live ? "running" : "unfinished";

    if (s->before || s->only_recorded || (live && !asks_for_running(s)))
        return;
    int64_t known = live ? clock_unix_us() : db_number(w->db, "SELECT alive FROM progress");
    g_autofree char *duration = g_strdup_printf("max(duration_us, %" PRId64 " - time)", known);
    g_autofree char *quoted = g_strdup_printf("'%s'", outcome);
    g_autoptr(GString) sql = g_string_new("running WHERE 1");
    filter_write(s, sql, duration, quoted);
    g_string_append(sql, s->oldest_first ? " ORDER BY time" : " ORDER BY time DESC");

    for (sqlite3_stmt *scan = schema_select(w->db, sql->str, NULL, 0); db_next(w->db, scan);) {
        struct record_row *row = schema_copy_row(scan);
        int64_t *so_far = &row->cells[COLUMN_DURATION_US].number;
        *so_far = MAX(*so_far, known - row->cells[COLUMN_TIME].number);
        row->cells[COLUMN_OUTCOME] = record_text_cell(outcome);
        g_ptr_array_add(rows, row);
    }
}

static void start(struct walk *w)
{
    static const char *const weights[] = {"0", "duration_us", "`rows`", "bytes"};
    const struct search *s = w->search;
    GString *leaf = g_string_new("");
    int64_t oldest = db_number(w->db, "SELECT min(id) FROM history");

    w->digested = db_number(w->db, "SELECT digested FROM progress");
    w->end.last_id = db_number(w->db, "SELECT " SCHEMA_LAST_ID);
    w->newest = s->before ? MIN(s->before - 1, w->end.last_id) : w->end.last_id;
    if (oldest)
        push_children(w, &(struct item){.weight = s->order == SEARCH_NEWEST ? 0 : INT64_MAX,
                                        .first = MAX(oldest, s->after + 1),
                                        .last = w->newest,
                                        .level = BLOCK_LEVELS});
    filter_prepare(&w->test, s);
    g_string_printf(leaf, "SELECT id, %s FROM history WHERE id BETWEEN ? AND ?", weights[s->order]);
    filter_write(s, leaf, "duration_us", "outcome");
    w->leaf = g_string_free(leaf, false);
}

static void walk(struct walk *w, bool live)
{
    const struct search *s = w->search;
    bool running_last = s->oldest_first && s->order == SEARCH_NEWEST;
    g_autoptr(GPtrArray) running = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) deferred = g_array_new(false, false, sizeof(int64_t));

    w->ascending = running_last && !s->limit;
    db_run(w->db, "BEGIN");
    start(w);
    read_running(w, live, running);
    /* A long transaction would make the write-ahead log grow. Blocks only ever widen. */
    if (!s->work)
        db_run(w->db, "COMMIT");

    for (guint i = 0; i < running->len && !running_last; i++)
        hand_over(w, running->pdata[i]);
    walk_blocks(w, running_last && s->limit ? deferred : NULL);
    for (guint i = deferred->len; i > 0 && !w->stopped; i--)
        hand_over_record(w, g_array_index(deferred, int64_t, i - 1));
    for (guint i = 0; i < running->len && running_last; i++)
        hand_over(w, running->pdata[i]);
}

bool search_run(const char *path, const struct search *search, struct error *err)
{
    struct walk w = {.search = search, .db = schema_open(path, false, err)};

    if (!w.db)
        return false;
    w.heap = g_array_new(false, false, sizeof(struct item));
    walk(&w, lock_file_is_held(path));
    if (search->end)
        *search->end = w.end;
    g_array_unref(w.heap);
    g_free(w.leaf);
    return schema_finish_reading(w.db, path, err);
}

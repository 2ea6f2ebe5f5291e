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

/* A row that owns its text, so that no statement is open while the caller is busy with it. */
struct kept_row {
    struct record_row row;
    char text[];
};

struct walk {
    const struct search *search;
    sqlite3 *db;
    sqlite3_stmt *block, *leaf, *record;
    struct filter_test test;
    GArray *heap;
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

static int open_block(struct walk *w, struct item item)
{
    if (!item.tested && item.last <= w->digested) {
        struct block block;
        int code =
            block_read(w->block, block_key(item.level, item.first), w->test.has_marks, &block);
        w->work += BLOCK_COST;
        item.tested = true;
        if (w->search->order != SEARCH_NEWEST)
            item.weight = block.max[w->search->order - SEARCH_DURATION];
        if (filter_may_pass(&w->test, &block))
            push(w, item);
        return code;
    }
    if (item.level > 0) {
        push_children(w, &item);
        return SQLITE_OK;
    }
    w->work += item.last - item.first + 1;
    schema_bind(w->leaf, SCHEMA_NUMBERS(item.first, item.last));
    while (sqlite3_step(w->leaf) == SQLITE_ROW) {
        int64_t id = sqlite3_column_int64(w->leaf, 0);
        push(w, (struct item){sqlite3_column_int64(w->leaf, 1), id, id, LEVEL_RECORD, true});
    }
    return sqlite3_reset(w->leaf);
}

static struct record_row *keep_row(sqlite3_stmt *statement)
{
    struct record_row row;
    size_t size = 0;

    schema_read_row(statement, &row);
    for (int i = 0; i < COLUMN_COUNT; i++)
        size += row.cells[i].len + 1;
    struct kept_row *kept = g_malloc(sizeof *kept + size);
    char *at = kept->text;
    for (int i = 0; i < COLUMN_COUNT; i++) {
        struct record_cell *cell = &row.cells[i];
        if (cell->text)
            cell->text = memcpy(at, cell->text, cell->len + 1);
        at += cell->len + 1;
    }
    kept->row = row;
    return &kept->row;
}

static void hand_over(struct walk *w, const struct record_row *row)
{
    w->stopped = w->stopped || !w->search->found(row, w->search->arg);
}

/* Retention may have deleted it meanwhile. */
static int hand_over_record(struct walk *w, int64_t id)
{
    schema_bind(w->record, &id, 1);
    g_autofree struct record_row *row =
        sqlite3_step(w->record) == SQLITE_ROW ? keep_row(w->record) : NULL;
    int code = sqlite3_reset(w->record);

    if (row)
        hand_over(w, row);
    return code;
}

static void note_partial(struct walk *w, int64_t next_id)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT time FROM history WHERE id <= %" PRId64 " ORDER BY id DESC LIMIT 1", next_id);

    w->end.partial = true;
    if (w->search->order == SEARCH_NEWEST)
        schema_number(w->db, sql, &w->end.searched_to);
}

/* Hands the records over, or with `deferred` only lists their ids there. */
static int walk_blocks(struct walk *w, GArray *deferred)
{
    const struct search *s = w->search;
    int code = SQLITE_OK;

    for (int64_t count = 0; w->heap->len > 0 && code == SQLITE_OK;) {
        bool full = w->stopped || (s->limit && count == s->limit);
        bool paged = s->order == SEARCH_NEWEST && s->work;
        if (full && !paged) {
            w->end.next = s->order == SEARCH_NEWEST ? item_at(w, 0)->last + 1 : 0;
            break;
        }
        if (s->give_up && s->give_up(s->arg))
            return SQLITE_INTERRUPT;

        struct item item = pop(w);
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
            code = spent ? SQLITE_OK : open_block(w, item);
            continue;
        }
        count++;
        if (deferred)
            g_array_append_val(deferred, item.first);
        else
            code = hand_over_record(w, item.first);
    }
    return code;
}

static bool asks_for_running(const struct search *s)
{
    int64_t time;

    return s->running_from || g_strcmp0(s->outcome, "running") == 0 ||
           (s->query_id && *s->query_id) || (s->text && record_time_of_id(s->text, &time));
}

static int read_running(struct walk *w, bool live, GPtrArray *rows)
{
    const struct search *s = w->search;
    const char *outcome = live ? "running" : "unfinished";
    int64_t known = clock_unix_us();
    sqlite3_stmt *scan = NULL;

    if (s->before || s->only_recorded || (live && !asks_for_running(s)))
        return SQLITE_OK;
    if (!live)
        schema_number(w->db, "SELECT alive FROM progress", &known);
    g_autofree char *duration = g_strdup_printf("max(duration_us, %" PRId64 " - time)", known);
    g_autofree char *quoted = g_strdup_printf("'%s'", outcome);
    g_autoptr(GString) sql = g_string_new("running WHERE 1");
    filter_write(s, sql, duration, quoted);
    g_string_append(sql, s->oldest_first ? " ORDER BY time" : " ORDER BY time DESC");

    int code = schema_prepare_rows(w->db, sql->str, &scan);
    while (code == SQLITE_OK && sqlite3_step(scan) == SQLITE_ROW) {
        struct record_row *row = keep_row(scan);
        int64_t *so_far = &row->cells[COLUMN_DURATION_US].number;
        *so_far = MAX(*so_far, known - row->cells[COLUMN_TIME].number);
        row->cells[COLUMN_OUTCOME] = record_text_cell(outcome);
        g_ptr_array_add(rows, row);
    }
    return code == SQLITE_OK ? sqlite3_finalize(scan) : code;
}

static int start(struct walk *w)
{
    static const char *const weights[] = {"0", "duration_us", "`rows`", "bytes"};
    const struct search *s = w->search;
    g_autoptr(GString) leaf = g_string_new("");
    int64_t oldest = 0;

    if (!schema_number(w->db, "SELECT digested FROM progress", &w->digested) ||
        !schema_number(w->db, "SELECT " SCHEMA_LAST_ID, &w->end.last_id) ||
        !schema_number(w->db, "SELECT min(id) FROM history", &oldest))
        return schema_failure(w->db);
    w->newest = s->before ? MIN(s->before - 1, w->end.last_id) : w->end.last_id;
    if (oldest)
        push_children(w, &(struct item){.weight = s->order == SEARCH_NEWEST ? 0 : INT64_MAX,
                                        .first = MAX(oldest, s->after + 1),
                                        .last = w->newest,
                                        .level = BLOCK_LEVELS});
    filter_prepare(&w->test, s);
    g_string_printf(leaf, "SELECT id, %s FROM history WHERE id BETWEEN ? AND ?", weights[s->order]);
    filter_write(s, leaf, "duration_us", "outcome");

    int code = schema_prepare(w->db, leaf->str, &w->leaf);
    if (code == SQLITE_OK)
        code = schema_prepare(w->db, BLOCK_SELECT, &w->block);
    return code == SQLITE_OK ? schema_prepare_rows(w->db, "history WHERE id = ?", &w->record)
                             : code;
}

static int walk(struct walk *w, bool live)
{
    const struct search *s = w->search;
    bool running_last = s->oldest_first && s->order == SEARCH_NEWEST;
    g_autoptr(GPtrArray) running = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) deferred = g_array_new(false, false, sizeof(int64_t));
    int code = schema_run(w->db, "BEGIN");

    w->ascending = running_last && !s->limit;
    if (code == SQLITE_OK)
        code = start(w);
    if (code == SQLITE_OK)
        code = read_running(w, live, running);
    /* A long transaction would make the write-ahead log grow. Blocks only ever widen. */
    if (code == SQLITE_OK && !s->work)
        code = schema_run(w->db, "COMMIT");

    for (guint i = 0; i < running->len && !running_last; i++)
        hand_over(w, running->pdata[i]);
    if (code == SQLITE_OK)
        code = walk_blocks(w, running_last && s->limit ? deferred : NULL);
    for (guint i = deferred->len; i > 0 && code == SQLITE_OK && !w->stopped; i--)
        code = hand_over_record(w, g_array_index(deferred, int64_t, i - 1));
    for (guint i = 0; i < running->len && running_last; i++)
        hand_over(w, running->pdata[i]);
    return code;
}

bool search_run(const char *path, const struct search *search, struct error *err)
{
    struct walk w = {.search = search, .db = schema_open(path, false, err)};

    if (!w.db)
        return false;
    w.heap = g_array_new(false, false, sizeof(struct item));
    int code = walk(&w, lock_file_is_held(path));
    if (search->end)
        *search->end = w.end;
    g_array_unref(w.heap);
    return schema_finish_reading(w.db, path, code, err);
}

#include "router/runtime/held_records.h"

#include "common/clock.h"
#include "common/thread_pool.h"

struct held_records {
    struct history *history;
    struct table_cache *tables;
    struct thread_pool *pool;
};

struct held_record {
    struct record *record;
    GArray *uses; /* the names to look up */
    GStringChunk *text;
    const char *user;
    int64_t deadline;
};

static void release(struct held_records *held, struct held_record *job, const char *beneath)
{
    history_release(held->history, job->record, beneath);
    g_array_unref(job->uses);
    g_string_chunk_free(job->text);
    g_free(job);
}

static bool complete(void *arg, void *context)
{
    struct held_record *job = arg;
    struct held_records *held = context;
    struct statement statement = {.uses = (void *)job->uses->data, .use_count = job->uses->len};
    struct expansion expansion = {0};
    buf_auto_t beneath = {.limit = HISTORY_SQL_LIMIT};

    table_cache_expand((struct table_pass){.cache = held->tables, .user = job->user}, &statement,
                       job->deadline, &expansion);
    expansion_list_beneath(&expansion, &beneath);
    expansion_clear(&expansion);
    release(held, job, beneath.data);
    return false;
}

struct held_records *held_records_start(struct history *history, struct table_cache *tables,
                                        struct error *err)
{
    struct held_records *held = g_new(struct held_records, 1);

    *held = (struct held_records){history, tables,
                                  thread_pool_new(1, HELD_RECORDS_MAX, complete, held)};
    if (held->pool)
        return held;
    error_set(err, "cannot start the look-up of views: out of threads");
    g_free(held);
    return NULL;
}

void held_records_stop(struct held_records *held)
{
    if (held)
        thread_pool_free(held->pool);
    g_free(held);
}

static const char *keep(struct held_record *job, const char *text)
{
    return text ? g_string_chunk_insert(job->text, text) : NULL;
}

void held_records_add(struct held_records *held, const struct history_entry *entry, bool mysql)
{
    const struct statement *statement = entry->statement;
    struct held_record *job = g_new(struct held_record, 1);

    *job = (struct held_record){
        history_hold(held->history, entry), g_array_new(false, false, sizeof *statement->uses),
        g_string_chunk_new(256), NULL, clock_steady_us() + TABLE_CACHE_PATIENCE_MS * US_PER_MS};
    job->user = keep(job, entry->user);
    for (size_t i = 0; i < statement->use_count; i++) {
        const struct statement_use *use = &statement->uses[i];
        if (!expansion_follows(use, mysql))
            continue;
        struct statement_use name = {.named = true,
                                     .selected = true,
                                     .catalog = keep(job, use->catalog),
                                     .database = keep(job, use->database),
                                     .table = keep(job, use->table),
                                     .current_catalog = keep(job, use->current_catalog)};
        g_array_append_val(job->uses, name);
    }
    if (!thread_pool_push(held->pool, job))
        release(held, job, NULL);
}

#include "backends/starrocks/relay/blacklist_reader.h"

#include "common/background.h"
#include "common/clock.h"

struct waiter {
    void (*done)(void *arg);
    void *arg;
};

struct blacklist_reader {
    struct background thread;
    struct connection *connection;
    int64_t timeout;

    GMutex lock;
    GQueue waiters;         /* for the next reading */
    struct blacklist *last; /* only the thread writes it */
    int64_t last_began_at;
};

static void serve_waiters(struct blacklist_reader *reader)
{
    g_mutex_lock(&reader->lock);
    GQueue served = reader->waiters;
    g_queue_init(&reader->waiters);
    g_mutex_unlock(&reader->lock);
    if (!served.length)
        return;

    int64_t began_at = clock_steady_us();
    struct blacklist *before = reader->last;
    struct blacklist *list = blacklist_read(reader->connection, before, reader->timeout);

    g_mutex_lock(&reader->lock);
    reader->last = list;
    reader->last_began_at = began_at;
    g_mutex_unlock(&reader->lock);
    for (struct waiter *waiter; (waiter = g_queue_pop_head(&served)); g_free(waiter))
        waiter->done(waiter->arg);
    blacklist_unref(before);
}

static void *run(void *arg)
{
    struct blacklist_reader *reader = arg;

    while (background_wait(&reader->thread, INT64_MAX))
        serve_waiters(reader);
    serve_waiters(reader);
    return NULL;
}

struct blacklist_reader *blacklist_reader_start(const struct connection_config *config,
                                                struct error *err)
{
    struct blacklist_reader *reader = g_new0(struct blacklist_reader, 1);

    reader->timeout = config->connect_timeout;
    reader->connection = connection_new(config);
    if (!reader->connection)
        error_set(err, "cannot start the blacklist thread: out of file descriptors");
    else if (background_start(&reader->thread, "blacklist", run, reader, err))
        return reader;
    blacklist_reader_stop(reader);
    return NULL;
}

void blacklist_reader_stop(struct blacklist_reader *reader)
{
    if (!reader)
        return;
    if (reader->connection)
        connection_interrupt(reader->connection);
    background_join(&reader->thread);
    connection_free(reader->connection);
    blacklist_unref(reader->last);
    g_free(reader);
}

void blacklist_reader_reconfigure(struct blacklist_reader *reader,
                                  const struct connection_config *config)
{
    connection_reconfigure(reader->connection, config);
}

struct blacklist *blacklist_reader_last(struct blacklist_reader *reader, int64_t not_before)
{
    g_mutex_lock(&reader->lock);
    struct blacklist *list =
        reader->last && reader->last_began_at >= not_before ? blacklist_ref(reader->last) : NULL;
    g_mutex_unlock(&reader->lock);
    return list;
}

bool blacklist_reader_ask(struct blacklist_reader *reader, void (*done)(void *arg), void *arg)
{
    struct waiter waiter = {done, arg};

    g_mutex_lock(&reader->lock);
    bool has_room = reader->waiters.length < BLACKLIST_READER_MAX_WAITERS;
    if (has_room)
        g_queue_push_tail(&reader->waiters, g_memdup2(&waiter, sizeof waiter));
    g_mutex_unlock(&reader->lock);
    background_wake(&reader->thread);
    return has_room;
}

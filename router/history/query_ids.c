#include "router/history/query_ids.h"

#include "common/address.h"
#include "common/background.h"
#include "common/clock.h"
#include "router/history/running.h"

#define INTERVAL (500 * US_PER_MS)
#define TIMEOUT (5 * US_PER_SECOND)
#define PAUSE_AFTER_REFUSAL (10 * US_PER_MINUTE)

struct source {
    struct address address;
    struct connection *connection; /* NULL if there can be none */
    _Atomic int64_t paused_until;
};

struct query_ids {
    struct history *history;
    struct connection_config config; /* configure() adds the frontend and the account */
    struct background thread;

    GMutex lock;
    char *user, *password;
    GHashTable *sources; /* by the frontend's name; there are FRONTENDS_MAX at most */
};

static void source_free(void *source)
{
    connection_free(((struct source *)source)->connection);
    g_free(source);
}

/* With the lock held. */
static void configure(const struct query_ids *ids, struct source *source)
{
    struct connection_frontend frontend = {source->address.host, (uint16_t)source->address.port};
    struct connection_config config = ids->config;

    config.frontends = &frontend;
    config.frontend_count = 1;
    config.user = ids->user;
    config.password = ids->password;
    source->paused_until = 0;
    if (source->connection)
        connection_reconfigure(source->connection, &config);
}

static struct source *source_for(struct query_ids *ids, const char *name)
{
    g_mutex_lock(&ids->lock);
    struct source *source = g_hash_table_lookup(ids->sources, name);
    if (!source && !background_is_stopping(&ids->thread)) {
        source = g_new0(struct source, 1);
        if (address_parse(name, false, 0, &source->address, &(struct error){0}))
            source->connection = connection_new(&ids->config);
        configure(ids, source);
        g_hash_table_insert(ids->sources, g_strdup(name), source);
    }
    g_mutex_unlock(&ids->lock);
    return source && source->connection ? source : NULL;
}

/* Connection ids to query ids. */
static GHashTable *ask(struct source *source)
{
    GHashTable *found = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, g_free);
    struct rows *rows = NULL;
    struct error err;

    if (source && clock_steady_us() >= source->paused_until) {
        rows = connection_query(source->connection, "SHOW PROC '/current_queries'", TIMEOUT, &err);
        if (!rows)
            log_debug("cannot read StarRocks' query ids: %s", err.text);
        if (!rows && connection_was_refused(source->connection))
            source->paused_until = clock_steady_us() + PAUSE_AFTER_REFUSAL;
    }
    for (size_t i = 0; rows && i < rows_count(rows); i++) {
        const char *text = rows_get(rows, i, "ConnectionId"), *id = rows_get(rows, i, "QueryId");
        /* A Java int: from the 128th frontend on, it is negative. */
        uint32_t connection = text ? (uint32_t)g_ascii_strtoll(text, NULL, 10) : 0;
        if (text && id)
            g_hash_table_insert(found, g_memdup2(&connection, sizeof connection), g_strdup(id));
    }
    rows_free(rows);
    return found;
}

/* A statement that was on its connection before the question and after the answer is the one that
 * the answer means. */
static void look_up(struct query_ids *ids)
{
    g_autoptr(GPtrArray) questions = running_questions(ids->history, INTERVAL);
    g_autoptr(GHashTable) answers =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);

    for (guint i = 0; i < questions->len; i++) {
        const struct history_entry *q = &((struct record *)questions->pdata[i])->entry;
        if (!g_hash_table_contains(answers, q->frontend))
            g_hash_table_insert(answers, (void *)q->frontend, ask(source_for(ids, q->frontend)));
        const char *id = g_hash_table_lookup(g_hash_table_lookup(answers, q->frontend),
                                             &q->starrocks_connection_id);
        if (id)
            running_answer(ids->history, q->query_id, id);
    }
}

static void *run(void *arg)
{
    struct query_ids *ids = arg;

    while (background_rest(&ids->thread, INTERVAL))
        look_up(ids);
    return NULL;
}

struct query_ids *query_ids_start(struct history *history, const struct connection_config *config)
{
    struct error err;

    if (!config->user)
        return NULL;
    struct query_ids *ids = g_new(struct query_ids, 1);
    *ids = (struct query_ids){
        .history = history,
        .config = *config,
        .sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, source_free)};
    g_mutex_init(&ids->lock);
    query_ids_set_account(ids, config->user, config->password);
    if (!background_start(&ids->thread, "query ids", run, ids, &err))
        log_error("%s", err.text);
    return ids;
}

void query_ids_set_account(struct query_ids *ids, const char *user, const char *password)
{
    GHashTableIter iter;

    if (!ids || !user)
        return;
    g_mutex_lock(&ids->lock);
    g_free(ids->user);
    g_free(ids->password);
    ids->user = g_strdup(user);
    ids->password = g_strdup(password);
    g_hash_table_iter_init(&iter, ids->sources);
    for (void *source; g_hash_table_iter_next(&iter, NULL, &source);)
        configure(ids, source);
    g_mutex_unlock(&ids->lock);
}

void query_ids_stop(struct query_ids *ids)
{
    GHashTableIter iter;

    if (!ids)
        return;
    background_stop(&ids->thread);
    g_mutex_lock(&ids->lock);
    g_hash_table_iter_init(&iter, ids->sources);
    for (void *source; g_hash_table_iter_next(&iter, NULL, &source);) {
        if (((struct source *)source)->connection)
            connection_interrupt(((struct source *)source)->connection);
    }
    g_mutex_unlock(&ids->lock);
    background_join(&ids->thread);
    g_hash_table_destroy(ids->sources);
    g_free(ids->user);
    g_free(ids->password);
    g_mutex_clear(&ids->lock);
    g_free(ids);
}

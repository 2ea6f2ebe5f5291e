#include "backends/starrocks/relay/killer.h"

#include "common/clock.h"
#include "common/log.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

/* A frontend that restarts hands out the same ids again. So a kill waits for as long as the
 * frontend keeps answering, but no connection made after a silence of this length may carry it. */
#define RESTART_TIME (5 * US_PER_SECOND)

#define KILL_TIMEOUT (15 * US_PER_SECOND)
#define LOGIN_PAUSE (250 * US_PER_MS)     /* after a failed one, while kills wait */
#define IDLE_TIME (30 * US_PER_SECOND)    /* after which a connection is closed, or tested */
#define STOP_PATIENCE (2 * US_PER_SECOND) /* for each answer */

enum {
    MAX_ATTEMPTS = KILLER_MAX_CONNECTIONS + 1, /* every open connection may turn out to be broken */
};

struct kill {
    uint32_t id;
    bool query;
    unsigned attempts;
    int64_t asked_at;
    killer_done *done;
    void *arg;
};

struct sender {
    struct killer *killer;
    GThread *thread;
    struct connection *connection; /* or NULL; it is set under the lock */
    bool outdated;                 /* its settings */
    int64_t used_at;
};

struct killer {
    const char *name;
    struct connection *pattern;

    GMutex lock;
    GCond changed;
    GQueue awaited, others; /* the first have a callback, and so somebody who waits for them */
    size_t sending;
    struct sender senders[KILLER_MAX_CONNECTIONS];
    size_t connected,
        ready; /* senders; the second are those of the first that have nothing to do */
    bool logging_in, stopped;
    int64_t login_failed_at;
    int64_t heard_at; /* the last answer, or the arrival of a kill when there was no other */
};

/* Up to killer_start(), functions are called with the lock. They give it up to ask the frontend. */

static size_t count_waiting(const struct killer *killer)
{
    return killer->awaited.length + killer->others.length;
}

static bool has_kills(const struct killer *killer)
{
    return count_waiting(killer) || killer->sending;
}

static bool is_silent(const struct killer *killer)
{
    return has_kills(killer) && clock_steady_us() - killer->heard_at > RESTART_TIME;
}

static GQueue *queue_of(struct killer *killer, const struct kill *kill)
{
    return kill->done ? &killer->awaited : &killer->others;
}

static void wait_until(struct killer *killer, int64_t time)
{
    g_cond_wait_until(&killer->changed, &killer->lock,
                      g_get_monotonic_time() + time - clock_steady_us());
}

static void end_kill(struct kill *kill, const char *trouble)
{
    if (kill->done)
        kill->done(kill->arg, trouble);
    g_free(kill);
}

static void warn_of_unsent(const struct killer *killer, size_t count, const char *trouble)
{
    log_event(LOG_LEVEL_WARNING, "statements could not be killed, and may still run",
              LOG_TEXT("frontend", killer->name), LOG_NUMBER("count", count),
              LOG_TEXT("cause", trouble));
}

static void fail_kills(struct killer *killer, int64_t asked_before, const char *trouble)
{
    GQueue *queues[] = {&killer->awaited, &killer->others};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        for (GList *node = queues[i]->head, *next; node; node = next) {
            struct kill *kill = node->data;
            next = node->next;
            if (kill->asked_at >= asked_before)
                continue;
            g_queue_delete_link(queues[i], node);
            end_kill(kill, trouble);
            count++;
        }
    }
    if (count)
        warn_of_unsent(killer, count, trouble);
}

static void hang_up(struct sender *sender)
{
    g_clear_pointer(&sender->connection, connection_free);
    sender->killer->connected--;
    g_cond_broadcast(&sender->killer->changed);
}

/* After a silence, only the connections that are open can show that the frontend is the same. */
static bool may_add_connection(const struct killer *killer)
{
    return !killer->connected || !is_silent(killer);
}

static bool wants_login(const struct killer *killer)
{
    return !killer->logging_in && may_add_connection(killer) &&
           (!killer->connected || count_waiting(killer) > killer->ready);
}

/* A sender takes no kill until it has logged in, so that a slow login holds none up. */
static void log_in(struct sender *sender)
{
    struct killer *killer = sender->killer;
    struct error err = {"turnout is out of file descriptors"};

    sender->connection = connection_new_like(killer->pattern);
    sender->outdated = false;
    killer->logging_in = true;
    g_mutex_unlock(&killer->lock);
    bool ok = sender->connection && connection_open(sender->connection, &err);
    g_mutex_lock(&killer->lock);
    killer->logging_in = false;

    int64_t now = clock_steady_us();
    if (!killer->connected && is_silent(killer))
        fail_kills(killer, now - RESTART_TIME,
                   ok ? "the frontend did not answer for so long that it may have restarted"
                      : err.text);
    if (ok && may_add_connection(killer)) {
        connection_pin(sender->connection);
        killer->connected++;
        killer->heard_at = sender->used_at = now;
    } else {
        g_clear_pointer(&sender->connection, connection_free);
        killer->login_failed_at = sender->outdated ? 0 : now;
    }
    g_cond_broadcast(&killer->changed);
}

/* Hangs up unless the frontend answers, if only with an error. */
static bool execute(struct sender *sender, const char *sql, struct error *err)
{
    struct killer *killer = sender->killer;

    g_mutex_unlock(&killer->lock);
    bool ok = connection_execute(sender->connection, sql, KILL_TIMEOUT, err);
    g_mutex_lock(&killer->lock);
    if (ok || connection_was_refused(sender->connection))
        killer->heard_at = sender->used_at = clock_steady_us();
    else
        hang_up(sender);
    return ok;
}

static void send_kill(struct sender *sender)
{
    struct killer *killer = sender->killer;
    struct kill *kill =
        g_queue_pop_head(killer->awaited.length ? &killer->awaited : &killer->others);
    int64_t began_at = clock_steady_us();
    struct error err;
    char sql[48];

    snprintf(sql, sizeof sql, "KILL %s %" PRIu32, kill->query ? "QUERY" : "CONNECTION", kill->id);
    killer->sending++;
    g_cond_broadcast(&killer->changed);
    bool ok = execute(sender, sql, &err);
    killer->sending--;
    g_cond_broadcast(&killer->changed);

    bool answered = sender->connection;
    if (!answered && ++kill->attempts < MAX_ATTEMPTS &&
        clock_steady_us() - began_at < RESTART_TIME) {
        g_queue_push_head(queue_of(killer, kill), kill);
        return;
    }
    if (!answered)
        warn_of_unsent(killer, 1, err.text);
    else if (!ok) /* as when the statement has ended meanwhile */
        log_debug("%s on %s failed: %s", sql, killer->name, err.text);
    end_kill(kill, ok ? NULL : err.text);
}

static void step_connected(struct sender *sender)
{
    struct killer *killer = sender->killer;
    bool unused = !count_waiting(killer) && clock_steady_us() >= sender->used_at + IDLE_TIME;

    if (sender->outdated || (unused && killer->connected > 1)) {
        hang_up(sender);
    } else if (unused) {
        execute(sender, "SELECT 1", &(struct error){0});
    } else if (count_waiting(killer)) {
        send_kill(sender);
    } else {
        killer->ready++;
        wait_until(killer, sender->used_at + IDLE_TIME);
        killer->ready--;
    }
}

static void step_unconnected(struct sender *sender)
{
    struct killer *killer = sender->killer;
    int64_t due_at = killer->login_failed_at + (count_waiting(killer) ? LOGIN_PAUSE : IDLE_TIME);

    if (!wants_login(killer))
        g_cond_wait(&killer->changed, &killer->lock);
    else if (killer->login_failed_at && clock_steady_us() < due_at)
        wait_until(killer, due_at);
    else
        log_in(sender);
}

static void *run(void *arg)
{
    struct sender *sender = arg;
    struct killer *killer = sender->killer;

    g_mutex_lock(&killer->lock);
    while (!killer->stopped) {
        if (sender->connection)
            step_connected(sender);
        else
            step_unconnected(sender);
    }
    g_mutex_unlock(&killer->lock);
    return NULL;
}

struct killer *killer_start(const struct connection_config *config, const char *name,
                            struct error *err)
{
    struct killer *killer = g_new0(struct killer, 1);

    killer->name = name;
    killer->pattern = connection_new(config);
    bool ok = killer->pattern;
    for (size_t i = 0; ok && i < COUNT_OF(killer->senders); i++) {
        struct sender *sender = &killer->senders[i];
        sender->killer = killer;
        sender->thread = g_thread_try_new("kill", run, sender, NULL);
        ok = sender->thread;
    }
    if (ok)
        return killer;
    error_set(err, "cannot start the kill threads: out of threads or file descriptors");
    killer_stop(killer, 0);
    return NULL;
}

void killer_stop(struct killer *killer, int64_t deadline)
{
    if (!killer)
        return;
    g_mutex_lock(&killer->lock);
    while (has_kills(killer)) {
        int64_t until = MIN(deadline, killer->heard_at + STOP_PATIENCE);
        if (clock_steady_us() >= until)
            break;
        wait_until(killer, until);
    }
    killer->stopped = true;
    for (size_t i = 0; i < COUNT_OF(killer->senders); i++)
        if (killer->senders[i].connection)
            connection_interrupt(killer->senders[i].connection);
    g_cond_broadcast(&killer->changed);
    g_mutex_unlock(&killer->lock);

    for (size_t i = 0; i < COUNT_OF(killer->senders); i++) {
        if (killer->senders[i].thread)
            g_thread_join(killer->senders[i].thread);
        connection_free(killer->senders[i].connection);
    }
    fail_kills(killer, INT64_MAX, "turnout is stopping");
    connection_free(killer->pattern);
    g_free(killer);
}

void killer_reconfigure(struct killer *killer, const struct connection_config *config)
{
    g_mutex_lock(&killer->lock);
    connection_reconfigure(killer->pattern, config);
    for (size_t i = 0; i < COUNT_OF(killer->senders); i++)
        killer->senders[i].outdated = true;
    killer->login_failed_at = 0;
    g_cond_broadcast(&killer->changed);
    g_mutex_unlock(&killer->lock);
}

void killer_ask(struct killer *killer, uint32_t id, bool query, killer_done *done, void *arg)
{
    struct kill kill = {id, query, .asked_at = clock_steady_us(), .done = done, .arg = arg};

    g_mutex_lock(&killer->lock);
    bool has_room = count_waiting(killer) < KILLER_MAX_KILLS;
    if (!has_kills(killer))
        killer->heard_at = kill.asked_at;
    if (has_room)
        g_queue_push_tail(queue_of(killer, &kill), g_memdup2(&kill, sizeof kill));
    g_cond_broadcast(&killer->changed);
    g_mutex_unlock(&killer->lock);
    if (has_room)
        return;
    warn_of_unsent(killer, 1, "too many kills are waiting");
    if (done)
        done(arg, "too many kills are waiting");
}

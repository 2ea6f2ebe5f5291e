#include "router/connection/waiting.h"

#include "router/connection/client.h"
#include "router/connection/guards.h"
#include "router/connection/route.h"

#include <event2/event.h>

static struct admission *admission_of(const struct client *c)
{
    return c->shared->parts.policy_runtime->admission;
}

bool waiting_stop(struct client *c)
{
    struct passage *p = &c->command.passage;

    if (!p->after_wait)
        return false;
    p->after_wait = NULL;
    p->waited += clock_steady_us() - p->waiting_since;
    evtimer_del(c->enforcement.wait_timer);
    if (p->waiter.wake)
        table_cache_stop_waiting(c->shared->parts.policy_runtime->tables, &p->waiter);
    return true;
}

static void resume(struct client *c)
{
    enforcement_step *then = c->command.passage.after_wait;

    if (waiting_stop(c))
        then(c);
    client_run(c);
}

static void on_timeout(evutil_socket_t fd, short what, void *c)
{
    (void)fd, (void)what;
    resume(c);
}

static void deliver_wake(struct worker *worker, struct client *c, struct worker_mail *mail)
{
    (void)worker, (void)mail;
    if (c)
        resume(c);
}

void waiting_wake(void *arg)
{
    const struct client *c = arg;
    struct worker_mail *mail = g_new(struct worker_mail, 1);

    *mail = (struct worker_mail){c->id, deliver_wake};
    worker_post(c->worker, mail);
}

void waiting_pause(struct client *c, int64_t timeout, enforcement_step *then)
{
    struct passage *p = &c->command.passage;

    if (!c->enforcement.wait_timer &&
        !(c->enforcement.wait_timer = evtimer_new(c->worker->loop.base, on_timeout, c)))
        g_error("out of memory");
    evtimer_add(c->enforcement.wait_timer,
                &((struct timeval){timeout / US_PER_SECOND, timeout % US_PER_SECOND}));
    p->paused = p->must_stop_at_relay = true;
    p->after_wait = then;
    p->waiting_since = clock_steady_us();
    c->state = CLIENT_WAITING;
}

void waiting_refuse(struct client *c)
{
    const struct passage *p = &c->command.passage;
    const char *name = c->enforcement.ruleset->queues[p->queue].name;

    if (p->timed_out)
        enforcement_refuse(c, REASON_QUEUE_TIMEOUT, ERROR_QUEUE,
                           "the statement waited too long in the queue '%s'; try again later",
                           name);
    else
        enforcement_refuse(c, REASON_QUEUE_FULL, ERROR_QUEUE,
                           "the queue '%s' is full; try again later", name);
}

static void turn_away(struct client *c)
{
    struct command *cmd = &c->command;
    struct passage *p = &cmd->passage;

    if (p->queue == QUEUE_KYLIN) {
        verdict_miss(&cmd->verdict, REASON_KYLIN_BUSY, "%s",
                     p->timed_out ? "the query waited too long in Kylin's queue"
                                  : "Kylin's queue is full");
        route_miss(c);
    } else if (p->queue < QUEUE_BUILT_IN && p->queue >= QUEUE_JNI &&
               !p->rule_result.queues[p->queue]) {
        guards_turn_away(c);
    } else {
        waiting_refuse(c);
    }
}

static void check_ticket(struct client *c)
{
    struct passage *p = &c->command.passage;
    struct ticket *ticket = &p->tickets[p->queue];
    enum ticket_state state = ticket->state;

    if (state == TICKET_RUNNING) {
        p->admitted(c);
        return;
    }
    int64_t left =
        p->entered_at + c->enforcement.ruleset->queues[p->queue].max_wait - clock_steady_us();
    if (state == TICKET_WAITING && left > 0) {
        waiting_pause(c, left, check_ticket);
        return;
    }
    p->timed_out = state == TICKET_WAITING;
    admission_leave(admission_of(c), ticket, p->timed_out);
    turn_away(c);
}

void waiting_enter(struct client *c, size_t queue, enforcement_step *then)
{
    const struct ruleset *ruleset = c->enforcement.ruleset;
    struct passage *p = &c->command.passage;

    if (!p->tickets)
        p->tickets = g_new0(struct ticket, ruleset->queue_count);
    p->tickets[queue].wake = waiting_wake;
    p->tickets[queue].arg = c;
    p->queue = queue;
    p->admitted = then;
    p->entered_at = clock_steady_us();
    admission_enter(admission_of(c), ruleset->queues[queue].name, c->user, &p->tickets[queue]);
    check_ticket(c);
}

bool waiting_holds(const struct client *c, size_t queue)
{
    const struct ticket *tickets = c->command.passage.tickets;

    return tickets && tickets[queue].state == TICKET_RUNNING;
}

bool waiting_holds_any(const struct client *c)
{
    for (size_t i = 0; c->command.passage.tickets && i < c->enforcement.ruleset->queue_count; i++)
        if (waiting_holds(c, i))
            return true;
    return false;
}

bool waiting_lacks(const struct client *c, size_t queue)
{
    return queue_is_limited(&c->enforcement.ruleset->queues[queue]) && !waiting_holds(c, queue);
}

void waiting_leave(struct client *c, size_t queue)
{
    struct ticket *tickets = c->command.passage.tickets;

    if (tickets)
        admission_leave(admission_of(c), &tickets[queue], false);
}

void waiting_leave_all(struct client *c)
{
    struct passage *p = &c->command.passage;

    for (size_t i = 0; p->tickets && i < c->enforcement.ruleset->queue_count; i++)
        waiting_leave(c, i);
    g_clear_pointer(&p->tickets, g_free);
}

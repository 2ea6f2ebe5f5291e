#include "router/execute/queue.h"

#include "router/runtime/policy_runtime.h"

static struct admission *admission_of(const struct channel *ch)
{
    return ch->shared->parts.policy_runtime->admission;
}

bool queue_fetch_place(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct route *route = &cmd->route;
    const struct queue_limits *limits = &route->in.ruleset->queues[route->queue];

    if (!cmd->queue.tickets)
        cmd->queue.tickets = g_new0(struct ticket, route->in.ruleset->queue_count);
    struct ticket *ticket = &cmd->queue.tickets[route->queue];
    if (!cmd->waiting_since) {
        ticket->wake = channel_wake;
        ticket->arg = ch;
        cmd->queue.entered_at = clock_steady_us();
        admission_enter(admission_of(ch), limits, ch->user, ticket);
    }

    enum ticket_state state = ticket->state;
    int64_t left = cmd->queue.entered_at + limits->max_wait - clock_steady_us();
    if (state == TICKET_WAITING && left > 0) {
        channel_wait(ch, left);
        return false;
    }
    channel_end_wait(ch);
    if (state != TICKET_RUNNING)
        admission_leave(admission_of(ch), ticket, state == TICKET_WAITING);
    route->facts.places[route->queue] = state == TICKET_RUNNING   ? PLACE_HELD
                                        : state == TICKET_WAITING ? PLACE_TIMED_OUT
                                                                  : PLACE_QUEUE_FULL;
    return true;
}

void queue_leave(struct channel *ch, size_t queue)
{
    struct command *cmd = &ch->command;

    if (cmd->queue.tickets)
        admission_leave(admission_of(ch), &cmd->queue.tickets[queue], false);
    cmd->route.facts.places[queue] = PLACE_NONE;
}

bool queue_holds_any(const struct channel *ch)
{
    return memchr(ch->command.route.facts.places, PLACE_HELD, QUEUE_MAX);
}

void queue_finish(struct channel *ch)
{
    struct command *cmd = &ch->command;

    for (size_t i = 0; cmd->queue.tickets && i < cmd->route.in.ruleset->queue_count; i++)
        queue_leave(ch, i);
    g_clear_pointer(&cmd->queue.tickets, g_free);
}

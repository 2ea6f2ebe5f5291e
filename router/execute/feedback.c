#include "router/execute/feedback.h"

#include "common/log.h"
#include "router/execute/queue.h"
#include "router/runtime/policy_runtime.h"

static struct policy_runtime *runtime_of(const struct channel *ch)
{
    return ch->shared->parts.policy_runtime;
}

bool feedback_fetch_choice(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct route *route = &cmd->route;

    cmd->feedback.shape = command_shape(cmd);
    cmd->feedback.chosen_at = clock_steady_us();
    cmd->feedback.waited_before = cmd->waited;
    route->facts.choice = adaptive_choose(runtime_of(ch)->adaptive, &route->in.ruleset->routing,
                                          cmd->feedback.shape, cmd->feedback.chosen_at);
    route_learn(route, FACT_ADAPTIVE);
    return true;
}

bool feedback_fetch_breaker(struct channel *ch)
{
    struct route *route = &ch->command.route;

    route->facts.breaker =
        breaker_ask(&runtime_of(ch)->breaker, &route->in.ruleset->breaker, clock_steady_us());
    route_learn(route, FACT_BREAKER);
    return true;
}

bool feedback_fetch_breaker_again(struct channel *ch)
{
    struct command *cmd = &ch->command;

    if (cmd->waited && breaker_status(&runtime_of(ch)->breaker).state != BREAKER_CLOSED)
        cmd->route.facts.failure.reason = REASON_BREAKER_OPEN;
    else
        route_learn(&cmd->route, FACT_BREAKER_AGAIN);
    return true;
}

static enum breaker_outcome outcome_of(const struct command *cmd)
{
    enum reason reason = cmd->route.verdict.reason;

    if (cmd->shared && !cmd->reports) /* one request counts once */
        return BREAKER_UNTRIED;
    if (!cmd->kylin_us)
        return cmd->tried_kylin && cmd->limit.expired ? BREAKER_FAILED : BREAKER_UNTRIED;
    return reason == REASON_KYLIN_UNAVAILABLE || reason == REASON_KYLIN_TIMEOUT ? BREAKER_FAILED
                                                                                : BREAKER_ANSWERED;
}

static void tell_breaker(struct channel *ch)
{
    struct route *route = &ch->command.route;
    enum breaker_pass pass = route->facts.breaker;

    if (pass == BREAKER_DENIED)
        return;
    route->facts.breaker = BREAKER_DENIED;

    enum breaker_outcome outcome = outcome_of(&ch->command);
    if (!breaker_report(&runtime_of(ch)->breaker, &route->in.ruleset->breaker, pass, outcome,
                        clock_steady_us()))
        return;
    if (outcome == BREAKER_FAILED)
        log_warning("Kylin keeps failing, so the breaker has opened: queries go to StarRocks");
    else
        log_info("Kylin answers again, so the breaker has closed");
}

/* The breaker hears first, for the sake of the query that gets the place. */
bool feedback_release(struct channel *ch)
{
    tell_breaker(ch);
    for (size_t queue = 0; queue < QUEUE_BUILT_IN; queue++)
        queue_leave(ch, queue);
    return true;
}

/* A failed attempt at Kylin counts against it with all the time that the client then waited. */
void feedback_finish(struct channel *ch)
{
    const struct command *cmd = &ch->command;
    const struct route *route = &cmd->route;
    bool on_starrocks = route->facts.choice.side == ADAPTIVE_STARROCKS;

    tell_breaker(ch);
    if (!route_knows(route, FACT_ADAPTIVE))
        return;
    int64_t latency =
        clock_steady_us() - cmd->feedback.chosen_at - (cmd->waited - cmd->feedback.waited_before);
    if (!(on_starrocks ? cmd->relayed : cmd->tried_kylin) || cmd->shared ||
        (cmd->error.code && !cmd->limit.expired))
        latency = -1;
    /* A side that fails must not keep the shape by the speed that it once had. */
    if (on_starrocks && cmd->error.code && (cmd->limit.expired || !route->facts.cancelled) &&
        route->verdict.reason != REASON_ROW_LIMIT)
        latency = US_PER_HOUR;
    adaptive_report(runtime_of(ch)->adaptive, &route->in.ruleset->routing, cmd->feedback.shape,
                    route->facts.choice, latency);
}

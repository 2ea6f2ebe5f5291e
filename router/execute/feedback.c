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

/* A time limit says how long one user will wait, and nothing of what Kylin does for the others. So
 * it counts in a breaker of that user's own, which holds back only queries that have a limit. */
static struct breaker *user_breaker(const struct channel *ch, bool create)
{
    return ch->command.limit.time ? policy_runtime_user_breaker(runtime_of(ch), ch->user, create)
                                  : NULL;
}

static bool is_open(struct breaker *breaker)
{
    return breaker && breaker_status(breaker).state != BREAKER_CLOSED;
}

bool feedback_fetch_breaker(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct route *route = &cmd->route;
    const struct breaker_config *config = &route->in.ruleset->breaker;
    struct breaker *own = user_breaker(ch, false);
    int64_t now = clock_steady_us();

    cmd->feedback.user_pass = own ? breaker_ask(own, config, now) : BREAKER_PASSED;
    route->facts.breaker = cmd->feedback.user_pass == BREAKER_DENIED
                               ? BREAKER_DENIED
                               : breaker_ask(&runtime_of(ch)->breaker, config, now);
    route_learn(route, FACT_BREAKER);
    return true;
}

bool feedback_fetch_breaker_again(struct channel *ch)
{
    struct command *cmd = &ch->command;

    if (cmd->waited &&
        (is_open(&runtime_of(ch)->breaker) ||
         (cmd->feedback.user_pass == BREAKER_PASSED && is_open(user_breaker(ch, false)))))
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
    if (!cmd->kylin_us || cmd->on_kylin)
        return BREAKER_UNTRIED;
    return reason == REASON_KYLIN_UNAVAILABLE || reason == REASON_KYLIN_TIMEOUT ? BREAKER_FAILED
                                                                                : BREAKER_ANSWERED;
}

static void tell_user_breaker(struct channel *ch)
{
    struct command *cmd = &ch->command;
    enum breaker_pass pass = cmd->feedback.user_pass;
    bool expired = cmd->on_kylin && cmd->limit.expired;

    cmd->feedback.user_pass = BREAKER_DENIED;
    struct breaker *own = pass == BREAKER_DENIED ? NULL : user_breaker(ch, expired);
    if (!own)
        return;
    enum breaker_outcome outcome = expired                               ? BREAKER_FAILED
                                   : outcome_of(cmd) == BREAKER_ANSWERED ? BREAKER_ANSWERED
                                                                         : BREAKER_UNTRIED;
    if (breaker_report(own, &cmd->route.in.ruleset->breaker, pass, outcome, clock_steady_us()))
        log_event(LOG_LEVEL_INFO,
                  expired
                      ? "Kylin keeps missing a user's time limit, so StarRocks answers that user"
                      : "Kylin meets a user's time limit again",
                  LOG_TEXT("user", ch->user));
}

static void tell_breaker(struct channel *ch)
{
    struct route *route = &ch->command.route;
    enum breaker_pass pass = route->facts.breaker;

    tell_user_breaker(ch);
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

#include "router/connection/finish.h"

#include "router/connection/kill.h"
#include "router/connection/name_scope.h"
#include "router/connection/prepared.h"
#include "router/connection/record.h"
#include "router/execute/answer.h"
#include "router/execute/combine.h"
#include "router/execute/confirm.h"
#include "router/execute/feedback.h"
#include "router/execute/guards.h"
#include "router/execute/limit.h"
#include "router/execute/offload.h"
#include "router/execute/queue.h"
#include "router/execute/relay.h"
#include "router/execute/views.h"

static void count_hits(const struct route *route)
{
    const struct ruleset *ruleset = route->in.ruleset;

    if (!route->evaluated || route->in.purpose == ROUTE_TO_EXPLAIN ||
        (route->in.purpose == ROUTE_TO_PREPARE && route->verdict.reason != REASON_REFUSED))
        return;
    for (size_t i = 0; i < ruleset->rule_count; i++)
        if (rule_result_hit(&route->rules, i))
            (*ruleset->hits[i])++;
}

void finish_command(struct client *c)
{
    struct channel *ch = &c->channel;
    struct command *cmd = &ch->command;

    /* What completes the record. */
    offload_finish(ch);
    relay_finish(ch);
    channel_end_wait(ch);
    feedback_finish(ch);
    views_peek(ch);
    guards_finish(ch);
    if (cmd->sql || cmd->error.code)
        record_command(c);

    count_hits(&cmd->route);
    name_scope_finish(c);
    views_finish(ch);
    queue_finish(ch);
    limit_lift(ch);
    answers_stop_reading(ch->shared->answers, &cmd->reader);
    answer_finish(ch);
    combine_finish(ch);
    confirm_finish(ch);
    prepared_finish(c);
    kill_finish(c);

    plan_free(cmd->route.facts.plan);
    sources_unref(cmd->route.facts.sources);
    blacklist_memo_clear(&cmd->blacklist_memo);
    statement_clear(&cmd->statement);
    buf_free(&cmd->message);
    buf_free(&cmd->rewrite);
    buf_free(&cmd->probe.key);
    buf_free(&cmd->probe.definitions);
    memset(cmd, 0, sizeof *cmd);
    ch->resume = NULL;
    ch->seq = 0;
    client_advance(c, EVENT_FINISH);
}

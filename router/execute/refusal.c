#include "router/execute/refusal.h"

#include "router/execute/limit.h"

/* If StarRocks has refused the probe, the error has its code, on which drivers act. */
static void blame_kylin(struct channel *ch)
{
    const struct route *route = &ch->command.route;
    const struct rule *rule = route->engine_rule;
    const char *code = reason_code(route->verdict.reason), *detail = route->verdict.detail.text;
    const struct wire_reply *reply = &ch->link.reply;
    struct wire_error *error = &ch->command.error;

    if (rule && rule->engine == RULE_REQUIRE_KYLIN)
        channel_set_error(error, ERROR_POLICY,
                          "the rule '%s' requires Kylin, which cannot answer (%s): %s", rule->name,
                          code, detail);
    else
        channel_set_error(error, ERROR_REFUSED, "Kylin cannot answer (%s): %s", code, detail);
    if (route->verdict.reason == REASON_PROBE_FAILED && reply->failed) {
        error->code = reply->error.code;
        memcpy(error->state, reply->error.state, sizeof error->state);
    }
}

void refusal_send(struct channel *ch)
{
    struct command *cmd = &ch->command;
    enum reason reason = cmd->route.verdict.reason;
    const char *detail = cmd->route.verdict.detail.text;

    if (cmd->limit.expired) {
        limit_blame(ch);
    } else if (reason == REASON_CANCELLED) {
        channel_set_error(&cmd->error, ERROR_INTERRUPTED, "the query was killed");
    } else if (cmd->route.denied) {
        cmd->engine = HISTORY_ENGINE_STARROCKS;
        cmd->error = ch->link.reply.error;
    } else if (reason == REASON_REFUSED || reason == REASON_GUARD_REFUSED) {
        channel_set_error(&cmd->error, ERROR_POLICY, "%s", detail);
    } else if (reason == REASON_QUEUE_FULL || reason == REASON_QUEUE_TIMEOUT) {
        channel_set_error(&cmd->error, ERROR_QUEUE, "%s", detail);
    } else {
        blame_kylin(ch);
    }
    channel_send_error(ch);
}

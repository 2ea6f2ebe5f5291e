#include "router/execute/footprint.h"

#include "router/execute/combine.h"

enum {
    KYLIN_SQL_COPIES = 3, /* in the request's body, and in the keys of the command and the answer */
};

static size_t size_of_plan(const struct plan *plan)
{
    if (!plan)
        return 0;
    return plan_size(plan) + (plan->kylin_sql ? KYLIN_SQL_COPIES * strlen(plan->kylin_sql) : 0);
}

static size_t measure(const struct channel *ch)
{
    const struct command *cmd = &ch->command;
    size_t size = stream_size(&ch->stream) + stream_size(&ch->link.stream);

    if (!cmd->active)
        return size;
    /* What StarRocks does not take at once is copied to the link, and that cannot be refused. */
    if (!cmd->relayed)
        size += cmd->rewritten ? cmd->rewrite.len : cmd->message.len;
    /* The definitions are also in the head of Kylin's answer. */
    return size + cmd->message.len + cmd->rewrite.len + statement_size(&cmd->statement) +
           (cmd->execution ? arena_used(cmd->execution->arena) : 0) +
           size_of_plan(cmd->route.facts.plan) + ch->link.collected.len + cmd->probe.key.len +
           2 * cmd->probe.definitions.len + combine_size(cmd);
}

void footprint_update(struct channel *ch)
{
    memory_charge_set(&ch->memory, measure(ch));
}

bool footprint_try(struct channel *ch, enum memory_need need, struct error *err)
{
    return memory_charge_try(&ch->memory, measure(ch), need, err);
}

bool footprint_allows_kylin(struct channel *ch)
{
    struct error why;

    return footprint_try(ch, MEMORY_OPTIONAL, &why) ||
           command_fail(&ch->command, REASON_MEMORY_FULL,
                        "there is no memory to answer the query with Kylin: %s", why.text);
}

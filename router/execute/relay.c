#include "router/execute/relay.h"

void relay_start(struct channel *ch, const struct buf *split)
{
    struct command *cmd = &ch->command;
    const struct buf *argument = split ? split : cmd->rewritten ? &cmd->rewrite : NULL;
    enum wire_shape shape = wire_shape_of(cmd->code);

    session_before_relay(ch);
    cmd->relayed = true;
    cmd->engine = HISTORY_ENGINE_STARROCKS;
    cmd->phase_start = cmd->route.in.statement ? clock_steady_us() : cmd->arrived;
    if (!argument && cmd->message.len < WIRE_HEADER + WIRE_FULL)
        link_pass(&ch->link, wire_span_of(&cmd->message), shape);
    else
        link_send(&ch->link, cmd->code, argument ? wire_span_of(argument) : cmd->argument, shape,
                  ch->seq);
}

void relay_finish(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct wire_reply *reply = &ch->link.reply;

    if (!cmd->relayed)
        return;
    if (reply->failed)
        cmd->error = reply->error;
    cmd->rows = reply->rows + reply->affected_rows;
    cmd->bytes += reply->bytes;
    session_after_relay(ch);
}

#include "router/execute/relay.h"

#include "router/execute/limit.h"

static enum wire_shape shape_of(enum wire_command code)
{
    switch (code) {
    case WIRE_COM_STMT_PREPARE:
        return WIRE_SHAPE_PREPARED;
    case WIRE_COM_FIELD_LIST:
    case WIRE_COM_STMT_FETCH:
        return WIRE_SHAPE_LIST;
    case WIRE_COM_STATISTICS:
        return WIRE_SHAPE_TEXT;
    default:
        return WIRE_SHAPE_RESULTS;
    }
}

void relay_start(struct channel *ch)
{
    struct command *cmd = &ch->command;

    session_before_relay(ch);
    cmd->relayed = true;
    cmd->engine = HISTORY_ENGINE_STARROCKS;
    cmd->phase_start = cmd->route.in.statement ? clock_steady_us() : cmd->arrived;
    if (!cmd->rewritten && cmd->message.len < WIRE_HEADER + WIRE_FULL)
        link_pass(&ch->link, wire_span_of(&cmd->message), shape_of(cmd->code));
    else
        link_send(&ch->link, cmd->code,
                  cmd->rewritten ? wire_span_of(&cmd->rewrite) : cmd->argument, shape_of(cmd->code),
                  ch->seq);
}

enum link_progress relay_forward(struct channel *ch)
{
    const struct command_limit *limit = &ch->command.limit;

    return limit->rows || limit->time ? limit_forward(ch) : link_forward(&ch->link, &ch->stream);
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

#include "router/execute/limit.h"

#include "common/log.h"
#include "router/runtime/policy_runtime.h"

#include <event2/event.h>
#include <inttypes.h>

/* A KILL can overtake its statement, so it is repeated; after the grace the connection goes. */
static const int64_t kill_interval = 500 * US_PER_MS, grace = 10 * US_PER_SECOND;
static const int64_t waiting_interval = 100 * US_PER_MS;

static void on_timer(evutil_socket_t fd, short what, void *arg);

static void arm(struct channel *ch, int64_t delay)
{
    if (!ch->limit_timer)
        ch->limit_timer = evtimer_new(ch->worker->loop.base, on_timer, ch);
    evtimer_add(ch->limit_timer, &((struct timeval){delay / US_PER_SECOND, delay % US_PER_SECOND}));
}

void limit_blame(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct command_limit *limit = &cmd->limit;
    const struct rule *const *by = cmd->route.rules.by;
    struct verdict *verdict = &cmd->route.verdict;
    struct policy_runtime *runtime = ch->shared->parts.policy_runtime;

    if (limit->killed) {
        channel_set_error(&cmd->error, ERROR_INTERRUPTED, "the query was killed");
        return;
    }
    if (verdict->reason == REASON_TIME_LIMIT || verdict->reason == REASON_ROW_LIMIT)
        return;
    if (limit->expired)
        verdict_miss(verdict, REASON_TIME_LIMIT,
                     "the statement ran past the time limit of %g s (rule '%s')",
                     (double)limit->time / US_PER_SECOND, by[RULE_TIME_LIMIT]->name);
    else
        verdict_miss(verdict, REASON_ROW_LIMIT,
                     "the answer has more than the limit of %" PRId64 " rows (rule '%s')",
                     limit->rows, by[RULE_ROW_LIMIT]->name);
    channel_set_error(&cmd->error, limit->expired ? ERROR_TIME_LIMIT : ERROR_ROW_LIMIT, "%s",
                      verdict->detail.text);
    runtime->events[limit->expired ? POLICY_EVENT_TIME_LIMIT : POLICY_EVENT_ROW_LIMIT]++;
}

static bool is_on_starrocks(const struct channel *ch)
{
    return !ch->command.limit.lifted && (ch->command.relayed || ch->resume);
}

static void give_up(struct channel *ch, const char *trouble)
{
    limit_blame(ch);
    log_event(LOG_LEVEL_WARNING, "StarRocks did not stop a statement, so its connection is closed",
              LOG_NUMBER("connection", ch->id), LOG_TEXT("cause", ch->command.error.message),
              LOG_TEXT("trouble", trouble));
    ch->command.limit.unstoppable = true;
}

static void on_killed(void *client, struct worker_mail *mail)
{
    const char *trouble = ((const struct channel_receipt *)mail)->trouble.text;
    struct channel *ch = client;

    if (!ch)
        return;
    ch->kills--;
    /* The rest of an answer that is only too long may yet be read and dropped. */
    if (*trouble && ch->command.limit.expired && is_on_starrocks(ch))
        give_up(ch, trouble);
}

/* The client's next command waits for the receipt, or the KILL could strike that. */
static void stop_starrocks(struct channel *ch)
{
    struct command_limit *limit = &ch->command.limit;

    if (!limit->stopping_since)
        limit->stopping_since = clock_steady_us();
    arm(ch, kill_interval);
    if (ch->kills)
        return;
    ch->kills++;
    frontend_kill(ch->link.frontend, ch->link.connection_id, true, channel_post_receipt,
                  channel_receipt(ch, on_killed));
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
    struct channel *ch = arg;
    struct command *cmd = &ch->command;
    struct command_limit *limit = &cmd->limit;
    int64_t now = clock_steady_us();
    int64_t waited =
        cmd->waited - limit->waited_at_start + (cmd->waiting_since ? now - cmd->waiting_since : 0);
    int64_t left = limit->started_at + limit->time + waited - now;
    (void)fd, (void)what;

    if (!limit->stopping_since && left > 0) {
        /* In a queue the clock stands, and a short remainder would make the timer spin. */
        arm(ch, cmd->waiting_since ? MAX(left, waiting_interval) : left);
        return;
    }
    limit->expired |= !limit->stopping_since;
    cmd->route.facts.cancelled = true;
    if (is_on_starrocks(ch) && limit->stopping_since && now - limit->stopping_since >= grace)
        give_up(ch, "it still runs after KILL QUERY");
    else if (is_on_starrocks(ch))
        stop_starrocks(ch);
    channel_run(ch);
}

bool limit_start(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct rule *timing = cmd->route.rules.by[RULE_TIME_LIMIT];
    const struct rule *counting = cmd->route.rules.by[RULE_ROW_LIMIT];

    cmd->limit.rows = counting ? counting->row_limit : 0;
    cmd->limit.time = timing ? timing->time_limit : 0;
    /* A cursor's rows would come in later commands. A server may always decline to open one. */
    if (cmd->route.in.session.wants_cursor) {
        buf_clear(&cmd->rewrite);
        command_put_execute(cmd, cmd->execution->wire.statement_id, command_rewrite(cmd));
    }
    if (timing) {
        cmd->limit.started_at = clock_steady_us();
        cmd->limit.waited_at_start = cmd->waited;
        arm(ch, cmd->limit.time);
    }
    route_learn(&cmd->route, FACT_LIMITS);
    return true;
}

void limit_lift(struct channel *ch)
{
    struct command_limit *limit = &ch->command.limit;

    limit->lifted = true;
    if (limit->time || limit->stopping_since)
        evtimer_del(ch->limit_timer);
}

static bool only_reads(const struct statement *statement)
{
    for (size_t i = 0; i < statement->use_count; i++)
        if (statement->uses[i].kind != USE_QUERY && statement->uses[i].kind != USE_SHOW)
            return false;
    return true;
}

/* StarRocks may have sent the whole result already, and its KILL then stops nothing. The rows are
 * left alone if an error would hide the outcome of a write, or of a later statement. */
static bool has_cancelled_rows(const struct channel *ch)
{
    const struct command *cmd = &ch->command;
    const struct wire_reply *reply = &ch->link.reply;
    bool writes = cmd->statement.effects & (STATEMENT_WRITES | STATEMENT_WRITES_ANY);

    return cmd->route.facts.cancelled && reply->state == WIRE_REPLY_ROWS && !writes &&
           (reply->results >= cmd->statement.count || only_reads(&cmd->statement));
}

/* Passes on whole packets up to the one at which the error belongs. A write that succeeds although
 * it was told to stop has taken effect, so the client is told that it has. */
static void forward_to_cut(struct channel *ch)
{
    struct command_limit *limit = &ch->command.limit;
    struct wire_reply *reply = &ch->link.reply;
    uint8_t *data = stream_input(&ch->link.stream);
    size_t available = stream_input_len(&ch->link.stream), passed = 0, fed = 0;
    bool due = limit->expired && only_reads(&ch->command.statement);

    while (!limit->cut && !wire_reply_done(reply)) {
        size_t left = available - passed;
        bool between = wire_reply_between_messages(reply);
        limit->cut_seq = (uint8_t)(reply->seq + reply->seq_shift);
        limit->cut = between && (due || has_cancelled_rows(ch));
        limit->killed = limit->cut && !limit->expired;
        if (limit->cut || left < (reply->packet_left ? 1 : WIRE_HEADER))
            break;
        size_t packet =
            reply->packet_left ? reply->packet_left : WIRE_HEADER + wire_payload_len(data + passed);
        size_t taken = wire_reply_feed(reply, data + passed, MIN(packet, left));
        if (!taken)
            break;
        fed += taken;
        limit->cut = between && ((limit->rows && reply->rows > (uint64_t)limit->rows) ||
                                 (limit->expired && reply->failed));
        if (!limit->cut)
            passed = fed;
    }
    if (passed)
        stream_write(&ch->stream, data, passed);
    if (fed)
        stream_consume(&ch->link.stream, fed);
    limit->rows_sent = limit->rows ? MIN(reply->rows, (uint64_t)limit->rows) : reply->rows;
    limit->bytes_sent = reply->bytes - (fed - passed);
}

static enum link_progress finish_cut(struct channel *ch)
{
    const struct command_limit *limit = &ch->command.limit;
    struct wire_reply *reply = &ch->link.reply;
    enum link_progress progress = link_discard(&ch->link);

    limit_blame(ch);
    /* For whoever sends the error, if the connection has to be closed first. */
    reply->seq_shift = (uint8_t)(limit->cut_seq - reply->seq);
    reply->rows = limit->rows_sent;
    reply->bytes = limit->bytes_sent;
    if (progress == LINK_WAITING && !limit->stopping_since)
        stop_starrocks(ch);
    if (progress != LINK_DONE)
        return progress;

    if (limit->killed && reply->failed)
        ch->command.error = reply->error;
    ch->seq = limit->cut_seq;
    channel_send_error(ch);
    reply->failed = true;
    reply->error = ch->command.error;
    return LINK_DONE;
}

enum link_progress limit_forward(struct channel *ch)
{
    const struct command_limit *limit = &ch->command.limit;
    struct link *link = &ch->link;

    if (!limit->rows && !limit->time && !ch->command.route.facts.cancelled)
        return link_forward(link, &ch->stream);
    /* A cancel does not wait for the client to read, if at most one packet is still to pass. */
    bool ending = has_cancelled_rows(ch) && !link->reply.continued;
    if (!limit->cut && !ending && stream_unsent(&ch->stream))
        return LINK_WAITING;
    if (!limit->cut)
        forward_to_cut(ch);
    if (limit->cut)
        return finish_cut(ch);
    if (wire_reply_done(&link->reply))
        return LINK_DONE;
    return link->stream.ended || link->reply.state == WIRE_REPLY_BROKEN ? LINK_FAILED
                                                                        : LINK_WAITING;
}

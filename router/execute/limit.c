#include "router/execute/limit.h"

#include "router/connection/cancel.h"
#include "router/connection/client.h"
#include "router/connection/prepared.h"

#include <event2/event.h>
#include <inttypes.h>

/* A KILL can overtake its statement, so it is repeated; after the grace the connection goes. */
static const int64_t kill_interval = 500 * US_PER_MS, grace = 10 * US_PER_SECOND;
static const int64_t waiting_interval = 100 * US_PER_MS;

struct receipt {
    struct worker_mail mail;
    struct worker *worker;
    struct error trouble; /* empty on success */
};

static void on_timer(evutil_socket_t fd, short what, void *arg);

static void arm(struct client *c, int64_t delay)
{
    struct event **timer = &c->enforcement.limit_timer;

    if (!*timer && !(*timer = evtimer_new(c->worker->loop.base, on_timer, c)))
        g_error("out of memory");
    evtimer_add(*timer, &((struct timeval){delay / US_PER_SECOND, delay % US_PER_SECOND}));
}

/* Sets the command's verdict and error. */
static void take_blame(struct client *c)
{
    struct command *cmd = &c->command;
    const struct passage *p = &cmd->passage;

    if (cmd->verdict.reason == REASON_TIME_LIMIT || cmd->verdict.reason == REASON_ROW_LIMIT)
        return;
    if (p->expired)
        verdict_miss(&cmd->verdict, REASON_TIME_LIMIT,
                     "the statement ran past the time limit of %g s (rule '%s')",
                     (double)p->time_limit / US_PER_SECOND,
                     p->rule_result.by[RULE_TIME_LIMIT]->name);
    else
        verdict_miss(&cmd->verdict, REASON_ROW_LIMIT,
                     "the answer has more than the limit of %" PRId64 " rows (rule '%s')",
                     p->row_limit, p->rule_result.by[RULE_ROW_LIMIT]->name);
    client_set_error(&cmd->error, p->expired ? ERROR_TIME_LIMIT : ERROR_ROW_LIMIT, "%s",
                     cmd->verdict.detail.text);
    c->shared->parts.policy_runtime
        ->events[p->expired ? POLICY_EVENT_TIME_LIMIT : POLICY_EVENT_ROW_LIMIT]++;
}

void limit_refuse(struct client *c)
{
    take_blame(c);
    c->command.rows = 0;
    command_reply_error(c);
}

static bool is_on_starrocks(const struct client *c)
{
    return c->state == CLIENT_RELAYING || c->state == CLIENT_ASKING;
}

static void give_up(struct client *c, const char *trouble)
{
    struct wire_error error;

    take_blame(c);
    error = c->command.error;
    log_event(LOG_LEVEL_WARNING, "StarRocks did not stop a statement, so its connection is closed",
              LOG_NUMBER("connection", c->id), LOG_TEXT("cause", error.message),
              LOG_TEXT("trouble", trouble));
    client_fail_with(c, &error);
}

static void deliver_receipt(struct worker *worker, struct client *c, struct worker_mail *mail)
{
    const char *trouble = ((const struct receipt *)mail)->trouble.text;
    (void)worker;

    if (!c)
        return;
    c->enforcement.kills--;
    /* The rest of an answer that is only too long may yet be read and dropped. */
    if (*trouble && c->command.passage.expired && is_on_starrocks(c))
        give_up(c, trouble);
    client_run(c);
}

static void on_killed(void *arg, const char *trouble)
{
    struct receipt *receipt = arg;

    error_set(&receipt->trouble, "%s", trouble ? trouble : "");
    worker_post(receipt->worker, &receipt->mail);
}

/* The client's next command waits for the receipt, or the KILL could strike that. */
static void stop_starrocks(struct client *c)
{
    struct passage *p = &c->command.passage;

    if (!p->stopping_since)
        p->stopping_since = clock_steady_us();
    arm(c, kill_interval);
    if (c->enforcement.kills)
        return;
    struct receipt *receipt = g_new(struct receipt, 1);
    *receipt = (struct receipt){.mail = {c->id, deliver_receipt}, .worker = c->worker};
    c->enforcement.kills++;
    frontend_kill(c->link.frontend, c->link.connection_id, true, on_killed, receipt);
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
    struct client *c = arg;
    struct passage *p = &c->command.passage;
    int64_t now = clock_steady_us();
    int64_t waited = p->waited - p->waited_at_start + (p->after_wait ? now - p->waiting_since : 0);
    int64_t left = p->started_at + p->time_limit + waited - now;
    (void)fd, (void)what;

    if (c->state == CLIENT_ANSWERING || c->state >= CLIENT_ABANDONED)
        return;
    if (!p->stopping_since && left > 0) {
        /* In a queue the clock stands, and a short remainder would make the timer spin. */
        arm(c, p->after_wait ? MAX(left, waiting_interval) : left);
        return;
    }
    p->expired |= !p->stopping_since;
    cancel_stop(c);
    if (is_on_starrocks(c) && p->stopping_since && now - p->stopping_since >= grace)
        give_up(c, "it still runs after KILL QUERY");
    else if (is_on_starrocks(c))
        stop_starrocks(c);
    client_run(c);
}

void limit_start(struct client *c)
{
    struct command *cmd = &c->command;
    struct passage *p = &cmd->passage;
    const struct rule *timing = p->rule_result.by[RULE_TIME_LIMIT];
    const struct rule *counting = p->rule_result.by[RULE_ROW_LIMIT];

    p->row_limit = counting ? counting->row_limit : 0;
    p->time_limit = timing ? timing->time_limit : 0;
    /* A cursor's rows would come in later commands. A server may always decline to open one. */
    if ((timing || counting) && prepared_wants_cursor(c)) {
        struct wire_reader r = wire_reader_of(cmd->argument);
        buf_clear(&cmd->rewrite);
        prepared_put_execute(c, (uint32_t)wire_get_int(&r, 4), command_rewrite(c));
    }
    if (timing) {
        p->started_at = clock_steady_us();
        p->waited_at_start = p->waited;
        arm(c, p->time_limit);
    }
}

bool limit_is_set(const struct client *c)
{
    return c->command.passage.row_limit || c->command.passage.time_limit;
}

static bool only_reads(const struct statement *statement)
{
    for (size_t i = 0; i < statement->use_count; i++)
        if (statement->uses[i].kind != USE_QUERY && statement->uses[i].kind != USE_SHOW)
            return false;
    return true;
}

/* Passes on whole packets up to the one at which the error belongs. A write that succeeds although
 * it was told to stop has taken effect, so the client is told that it has. */
static void forward_to_cut(struct client *c)
{
    struct passage *p = &c->command.passage;
    struct wire_reply *reply = &c->link.reply;
    uint8_t *data = stream_input(&c->link.stream);
    size_t available = stream_input_len(&c->link.stream), passed = 0, fed = 0;
    bool due = p->expired && only_reads(&c->command.statement);

    while (!p->cut && !wire_reply_done(reply)) {
        size_t left = available - passed;
        bool between = wire_reply_between_messages(reply);
        p->cut_seq = (uint8_t)(reply->seq + reply->seq_shift);
        p->cut = between && due;
        if (p->cut || left < (reply->packet_left ? 1 : WIRE_HEADER))
            break;
        size_t packet =
            reply->packet_left ? reply->packet_left : WIRE_HEADER + wire_payload_len(data + passed);
        size_t taken = wire_reply_feed(reply, data + passed, MIN(packet, left));
        if (!taken)
            break;
        fed += taken;
        p->cut = between && ((p->row_limit && reply->rows > (uint64_t)p->row_limit) ||
                             (p->expired && reply->failed));
        if (!p->cut)
            passed = fed;
    }
    if (passed)
        stream_write(&c->stream, data, passed);
    if (fed)
        stream_consume(&c->link.stream, fed);
    p->rows_sent = p->row_limit ? MIN(reply->rows, (uint64_t)p->row_limit) : reply->rows;
    p->bytes_sent = reply->bytes - (fed - passed);
}

static enum link_progress finish_cut(struct client *c)
{
    struct command *cmd = &c->command;
    struct passage *p = &cmd->passage;
    struct wire_reply *reply = &c->link.reply;
    enum link_progress progress = link_discard(&c->link);

    take_blame(c);
    /* For whoever sends the error, if the connection has to be closed first. */
    reply->seq_shift = (uint8_t)(p->cut_seq - reply->seq);
    reply->rows = p->rows_sent;
    reply->bytes = p->bytes_sent;
    if (progress == LINK_WAITING && !p->stopping_since)
        stop_starrocks(c);
    if (progress != LINK_DONE)
        return progress;

    c->seq = p->cut_seq;
    struct wire_writer w = client_writer(c);
    wire_write_error(&w, cmd->error.code, cmd->error.state, cmd->error.message);
    client_send(c, &w);
    reply->failed = true;
    reply->error = cmd->error;
    return LINK_DONE;
}

enum link_progress limit_forward(struct client *c)
{
    const struct link *link = &c->link;

    if (!c->command.passage.cut && stream_unsent(&c->stream))
        return LINK_WAITING;
    if (!c->command.passage.cut)
        forward_to_cut(c);
    if (c->command.passage.cut)
        return finish_cut(c);
    if (wire_reply_done(&link->reply))
        return LINK_DONE;
    return link->stream.ended || link->reply.state == WIRE_REPLY_BROKEN ? LINK_FAILED
                                                                        : LINK_WAITING;
}

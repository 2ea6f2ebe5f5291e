#include "router/connection/record.h"

#include "router/execute/combine.h"
#include "router/execute/views.h"

#include <event2/event.h>
#include <string.h>

/* Most statements end sooner, and so cost only their one record. */
#define ANNOUNCE_AFTER (50 * US_PER_MS)

void record_forget_last(struct client *c)
{
    struct last_route *last = &c->last;

    g_free(last->model);
    g_free(last->kylin_sql);
    last->model = last->kylin_sql = NULL;
    last->kylin_sql_len = 0;
    last->engine = NULL;
}

static const char *effective_user(const struct client *c)
{
    const char *name = c->recording.impersonated;

    if (name && !*name)
        return c->channel.session.reading ? c->channel.session.reading->effective_user : NULL;
    return name ? name : c->channel.user;
}

static void follow_identity(struct client *c)
{
    const struct command *cmd = &c->channel.command;
    bool impersonates = cmd->relayed && cmd->statement.effects & STATEMENT_IMPERSONATES &&
                        (!cmd->error.code || cmd->statement.kind == STATEMENT_SEVERAL);

    if (impersonates || cmd->code == WIRE_COM_CHANGE_USER)
        g_clear_pointer(&c->recording.impersonated, g_free);
    if (impersonates) /* of several statements, any may have been the one that failed */
        c->recording.impersonated = g_strdup(
            cmd->error.code || !cmd->statement.impersonated ? "" : cmd->statement.impersonated);
}

static struct history_entry entry_for(const struct client *c, enum history_kind kind)
{
    return (struct history_entry){
        .kind = kind,
        .connection_id = c->channel.id,
        .user = c->channel.user,
        .client = c->address,
        .application = c->application,
        .catalog = c->channel.session.catalog,
        .database = c->channel.session.database,
    };
}

void record_failed_login(struct client *c, const struct wire_error *error)
{
    struct history_entry entry = entry_for(c, HISTORY_KIND_LOGIN);

    entry.error_code = error->code;
    entry.error = error->message;
    if (c->channel.user)
        c->recording.waiter.ticket = history_record(c->channel.shared->parts.history, &entry);
}

/* A query that StarRocks refused may name tables that the user cannot read. Any verdict on it
 * would say whether they have models, so none is shown. */
static bool must_withhold(const struct command *cmd)
{
    const struct route *route = &cmd->route;

    if (route->denied && route->verdict.reason == REASON_REFUSED)
        return true; /* the rule is about what lies beneath a view that the user cannot read */
    return (route->candidate || route->verdict.reason == REASON_NO_MODEL) &&
           (cmd->relayed || route->denied) && cmd->error.code && !cmd->probe.passed &&
           !cmd->limit.expired && !cmd->limit.cut;
}

static void remember(struct client *c, const struct history_entry *entry)
{
    const struct command *cmd = &c->channel.command;
    struct last_route *last = &c->last;

    record_forget_last(c);
    last->engine = history_engine_name(cmd->engine);
    last->cached = cmd->cached;
    last->verdict = cmd->route.verdict;
    memcpy(last->query_id, entry->query_id, sizeof last->query_id);
    if (must_withhold(cmd)) {
        verdict_miss(&last->verdict, REASON_WITHHELD, "%s", reason_summary(REASON_WITHHELD));
        return;
    }
    if (!cmd->probe.passed) /* Kylin may have been asked before the probe could run */
        return;
    last->model = g_strdup(entry->model);
    last->index = entry->index;
    last->evidence_age = entry->evidence_age_us;
    last->kylin_sql = g_strdup(entry->kylin_sql);
    last->kylin_sql_len = entry->kylin_sql ? strlen(entry->kylin_sql) : 0;
}

static void add_kylin(struct history_entry *entry, const struct command *cmd)
{
    entry->kylin_sql = cmd->route.facts.plan->kylin_sql;
    entry->kylin_query_id = cmd->kylin_query_id;
    if (cmd->engine == HISTORY_ENGINE_KYLIN || cmd->engine == HISTORY_ENGINE_SPLIT) {
        entry->model = cmd->route.facts.plan->model;
        entry->index = cmd->route.facts.plan->index;
    } else if (!cmd->combination) {
        entry->kylin_error = cmd->route.verdict.detail.text;
    }
    if (cmd->combination) {
        entry->starrocks_sql = cmd->route.facts.plan->split->starrocks_sql;
        entry->ranges = combine_ranges(cmd);
    }
}

const char *record_query_id(struct client *c)
{
    struct recording *r = &c->recording;

    if (!r->has_id)
        history_new_query_id(c->channel.shared->parts.history, c->channel.command.arrived_unix,
                             r->query_id);
    r->has_id = true;
    return r->query_id;
}

/* The command as far as it has got. */
static struct history_entry describe(struct client *c)
{
    const struct command *cmd = &c->channel.command;
    struct history_entry entry = entry_for(c, cmd->sql ? cmd->kind : HISTORY_KIND_COMMAND);
    int64_t now = clock_steady_us();

    entry.announced = c->recording.announced;
    entry.time = cmd->arrived_unix;
    entry.query_id = record_query_id(c);
    entry.effective_user = effective_user(c);
    entry.sql = cmd->sql;
    entry.sql_len = cmd->sql_len;
    entry.statement = cmd->statement.sql ? &cmd->statement : NULL;
    entry.parameters = command_parameters(cmd, &entry.parameter_count);
    entry.engine = cmd->engine;
    entry.reason = cmd->route.verdict.reason;
    entry.detail = cmd->route.verdict.detail.text;
    entry.cached = cmd->cached;
    entry.duration_us = now - cmd->arrived;
    entry.rule = route_rule_name(&cmd->route);
    entry.queue_us = cmd->waited;
    entry.plan_us = cmd->plan_us;
    entry.probe_us = cmd->probe_us;
    entry.kylin_us = cmd->kylin_us;
    entry.evidence_age_us = cmd->evidence_age;
    entry.rows = cmd->rows;
    entry.bytes = cmd->bytes;
    entry.error_code = cmd->error.code;
    entry.error = cmd->error.code ? cmd->error.message : NULL;
    if (cmd->relayed) {
        entry.starrocks_us = now - cmd->phase_start;
        entry.frontend = frontend_name(c->channel.link.frontend);
        entry.starrocks_connection_id = c->channel.link.connection_id;
    }
    if (cmd->tried_kylin)
        add_kylin(&entry, cmd);
    return entry;
}

void record_command(struct client *c)
{
    struct command *cmd = &c->channel.command;

    if (!cmd->route.verdict.detail.text[0])
        g_strlcpy(cmd->route.verdict.detail.text, reason_summary(cmd->route.verdict.reason),
                  sizeof cmd->route.verdict.detail.text);
    struct history_entry entry = describe(c);
    if (cmd->sql && cmd->statement.kind != STATEMENT_SHOW_LAST_ROUTE &&
        cmd->kind != HISTORY_KIND_PREPARE)
        remember(c, &entry);

    uint64_t ticket = views_record(&c->channel, &entry);
    if (cmd->route.verdict.reason != REASON_HISTORY_UNAVAILABLE)
        c->recording.waiter.ticket = ticket;
    c->recording.announced = c->recording.has_id = false;
    follow_identity(c);
}

void record_unread(struct client *c)
{
    c->channel.command.arrived = clock_steady_us();
    c->channel.command.arrived_unix = clock_unix_us();
    c->channel.command.route.verdict.reason = REASON_NOT_A_QUERY;
    record_command(c);
}

bool record_admit(struct client *c)
{
    if (!history_is_refusing(c->channel.shared->parts.history))
        return true;
    c->channel.command.route.verdict.reason = REASON_HISTORY_UNAVAILABLE;
    channel_refuse(
        &c->channel, ERROR_REFUSED,
        "statements are refused while the history cannot be written (history.when_full)");
    return false;
}

static enum running_phase phase_of(const struct client *c)
{
    const struct command *cmd = &c->channel.command;

    if (cmd->relayed)
        return RUNNING_STARROCKS;
    if (cmd->on_kylin)
        return RUNNING_KYLIN;
    if (cmd->waiting_since)
        return RUNNING_QUEUED;
    return c->state == CLIENT_ANSWERING ? RUNNING_SENDING : RUNNING_PLANNING;
}

static void announce(struct client *c)
{
    struct history_entry entry = describe(c);

    c->recording.announced = true;
    c->recording.phase = phase_of(c);
    running_announce(c->channel.shared->parts.history, &entry, c->recording.phase,
                     c->channel.worker);
}

/* The timer is not stopped when a command ends: that would cost every statement something. */
static void watch_command(struct client *c)
{
    struct recording *r = &c->recording;

    if (r->announced) {
        if (r->phase != phase_of(c))
            announce(c);
    } else if (!r->armed) {
        int64_t left = c->channel.command.arrived + ANNOUNCE_AFTER - clock_steady_us();
        r->armed = left > 0 && evtimer_add(r->event, &((struct timeval){.tv_usec = left})) == 0;
        if (!r->armed)
            announce(c);
    }
}

bool record_pause(struct client *c)
{
    struct history_waiter *waiter = &c->recording.waiter;

    if (c->channel.command.active && c->channel.command.sql)
        watch_command(c);
    if (!c->channel.stream.held ||
        (waiter->ticket && !history_await(c->channel.shared->parts.history, waiter)))
        return false;
    waiter->ticket = 0;
    stream_release(&c->channel.stream);
    return true;
}

static void on_event(evutil_socket_t fd, short what, void *arg)
{
    struct client *c = arg;
    (void)fd, (void)what;

    c->recording.armed = false;
    channel_run(&c->channel);
}

static void wake(void *event)
{
    event_active(event, EV_TIMEOUT, 0);
}

void record_open(struct client *c)
{
    struct recording *r = &c->recording;

    c->channel.stream.gated =
        c->channel.shared->parts.settings->history.durability == HISTORY_STRICT;
    r->event = evtimer_new(c->channel.worker->loop.base, on_event, c);
    r->waiter = (struct history_waiter){.wake = wake, .arg = r->event};
}

void record_close(struct client *c)
{
    if (c->channel.shared->parts.settings->history.durability == HISTORY_STRICT)
        history_abandon(c->channel.shared->parts.history, &c->recording.waiter);
    event_free(c->recording.event);
    record_forget_last(c);
    g_free(c->recording.impersonated);
}

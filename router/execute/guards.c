#include "router/execute/guards.h"

#include "common/log.h"
#include "router/execute/views.h"
#include "router/runtime/policy_runtime.h"

enum {
    MAX_QUESTION = 8 * STATEMENT_MAX_NAME,
};

static struct table_cache *cache_of(const struct channel *ch)
{
    return ch->shared->parts.policy_runtime->tables;
}

/* False if a table's facts are still to come. */
static bool look_up(struct channel *ch, struct table_waiter *waiter)
{
    struct route *route = &ch->command.route;
    const struct statement *statement = route_statement(route);
    bool settled = true;

    for (size_t i = 0; i < statement->use_count; i++) {
        if (!route_wants_table(route, i))
            continue;
        if (!route->facts.tables)
            route->facts.tables = g_new0(struct route_table, statement->use_count);
        struct route_table *table = &route->facts.tables[i];
        table->settled =
            table_cache_get(cache_of(ch), ch->user, &statement->uses[i], &table->facts, waiter);
        settled &= table->settled;
    }
    return settled;
}

static void stop_waiting(struct channel *ch)
{
    struct table_waiter *waiter = &ch->command.guards.waiter;

    if (waiter->wake)
        table_cache_stop_waiting(cache_of(ch), waiter);
    waiter->wake = NULL;
}

bool guards_fetch_tables(struct channel *ch)
{
    struct table_waiter *waiter = &ch->command.guards.waiter;

    if (!waiter->wake)
        *waiter = (struct table_waiter){.wake = channel_wake, .arg = ch};
    if (!look_up(ch, waiter)) {
        channel_wait(ch, TABLE_CACHE_PATIENCE_MS * US_PER_MS / 4);
        return false;
    }
    stop_waiting(ch);
    channel_end_wait(ch);
    return true;
}

bool guards_fetch_cached_tables(struct channel *ch)
{
    views_peek(ch);
    look_up(ch, NULL);
    route_learn(&ch->command.route, FACT_CACHED_TABLES);
    return true;
}

static void on_access(struct channel *ch)
{
    struct route *route = &ch->command.route;

    route->facts.access.use = route->subject;
    route->facts.access.granted = !ch->link.reply.failed;
}

/* EXPLAIN is checked under every kind of access control, which LIMIT 0 is not. But for a view,
 * MySQL's wants privileges on the tables beneath. */
bool guards_fetch_access(struct channel *ch)
{
    struct buf sql = {.limit = MAX_QUESTION};
    bool mysql = ch->session.mysql;

    buf_adds(&sql, mysql ? "SELECT * FROM " : "EXPLAIN SELECT * FROM ");
    table_name_add(&sql, ch->command.route.subject, mysql);
    buf_adds(&sql, mysql ? " LIMIT 0" : "");
    channel_ask(ch, WIRE_COM_QUERY, wire_span_of(&sql), on_access);
    buf_free(&sql);
    return true;
}

void guards_report(struct channel *ch)
{
    const struct route *route = &ch->command.route;
    struct policy_runtime *runtime = ch->shared->parts.policy_runtime;
    struct error text;

    if ((!route->jni.action && !route->wide.action) || route->in.purpose != ROUTE_TO_RUN ||
        ch->command.guards.reported)
        return;
    ch->command.guards.reported = true;
    runtime->events[POLICY_EVENT_JNI_GUARD] += route->jni.action != GUARD_OFF;
    runtime->events[POLICY_EVENT_WIDE_GUARD] += route->wide.action != GUARD_OFF;
    if (!route->warning)
        return;
    route_describe_finding(route, route->warning, &text);
    log_event(LOG_LEVEL_WARNING, "a statement met a guard", LOG_NUMBER("connection", ch->id),
              LOG_TEXT("user", ch->user), LOG_TEXT("cause", text.text));
}

static void forget_altered_tables(struct channel *ch)
{
    const struct statement *statement = &ch->command.statement;

    for (size_t i = 0; i < statement->use_count; i++) {
        const struct statement_use *use = &statement->uses[i];
        if (use->kind == USE_DDL && !use->selected && use->table && use->database && use->catalog)
            table_cache_forget(cache_of(ch), use);
    }
}

void guards_finish(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct route *route = &cmd->route;
    struct error text;

    stop_waiting(ch);
    guards_report(ch);
    if (route->warning) {
        route_describe_finding(route, route->warning, &text);
        error_set(&route->verdict.detail, "warning: %s; %s", text.text, route->verdict.detail.text);
    }
    if (route->in.has_guards && cmd->relayed && !cmd->error.code)
        forget_altered_tables(ch);
    g_clear_pointer(&route->facts.tables, g_free);
}

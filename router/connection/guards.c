#include "router/connection/guards.h"

#include "policy/planner/split/statement.h"
#include "router/connection/client.h"
#include "router/connection/engine_choice.h"
#include "router/connection/local.h"
#include "router/connection/name_scope.h"
#include "router/connection/route.h"
#include "router/connection/waiting.h"

enum {
    MAX_QUESTION = 8 * STATEMENT_MAX_NAME,
    KILL_CHECK_MS = 2,
    MAX_KILL_CHECKS = 500,
};

static void proceed(struct client *c);

static void note(struct guarded *worst, enum guard_action action, const struct statement_use *use,
                 const struct table_facts *facts)
{
    if (action <= worst->action)
        return;
    g_free(worst->facts);
    *worst = (struct guarded){action, use, g_memdup2(facts, sizeof *facts)};
}

/* The statement that only finishes a split has Kylin's rows in place of the fact table. */
static bool is_read_by_kylin(const struct command *cmd, const struct statement_use *use)
{
    if (cmd->verdict.reason != REASON_SPLIT_FINISH)
        return false;
    for (size_t i = 0; i < cmd->plan->split->part_count; i++) {
        const struct source_table *fact =
            cmd->plan->split->parts[i].plan->reads[0].source->tables[0];
        if (!strcmp(fact->name, use->table) && !strcmp(fact->database, use->database) &&
            !strcmp(fact->catalog, use->catalog))
            return true;
    }
    return false;
}

/* False if a table's facts are still to come. */
static bool inspect(struct client *c)
{
    struct policy_runtime *policy_runtime = c->shared->parts.policy_runtime;
    const struct guard_config *config = &c->enforcement.ruleset->guards;
    struct passage *p = &c->command.passage;
    bool settled = true;

    p->jni.action = p->wide.action = GUARD_OFF;
    for (size_t i = 0; policy_runtime->tables && i < c->command.statement.use_count; i++) {
        const struct statement_use *use = &c->command.statement.uses[i];
        struct table_facts facts;
        if (!guard_needs_facts(config, use) || is_read_by_kylin(&c->command, use))
            continue;
        if (!p->waiter.wake)
            p->waiter = (struct table_waiter){.wake = waiting_wake, .arg = c};
        settled &= table_cache_get(policy_runtime->tables, name_scope_table_name(c, use), &facts,
                                   &p->waiter);
        struct guard_finding finding = guard_check(config, use, &facts);
        note(&p->jni, finding.jni, use, &facts);
        note(&p->wide, finding.wide, use, &facts);
    }
    return settled;
}

bool guards_are_content(const struct client *c)
{
    struct table_cache *tables = c->shared->parts.policy_runtime->tables;
    const struct guard_config *config = &c->enforcement.ruleset->guards;
    const struct statement *statement = &c->command.statement;

    for (size_t i = 0; tables && i < statement->use_count; i++) {
        const struct statement_use *use = &statement->uses[i];
        struct guard_finding finding = guard_suspect(config, use);
        struct table_facts facts;
        if (guard_needs_facts(config, use)) {
            if (!table_cache_get(tables, name_scope_table_name(c, use), &facts, NULL))
                return false;
            finding = guard_check(config, use, &facts);
        }
        if (finding.jni >= GUARD_QUEUE || finding.wide >= GUARD_QUEUE)
            return false;
    }
    return true;
}

/* EXPLAIN is checked under every kind of access control, which LIMIT 0 is not. */
static void ask_access(struct client *c, struct guarded *about, enforcement_step *then)
{
    struct buf sql = {.limit = MAX_QUESTION};

    c->command.passage.telling = about;
    c->command.passage.paused = true;
    buf_adds(&sql, "EXPLAIN SELECT * FROM ");
    table_name_add(&sql, name_scope_table_name(c, about->use));
    client_ask(c, WIRE_COM_QUERY, wire_span_of(&sql), WIRE_SHAPE_RESULTS, then);
    buf_free(&sql);
}

static void describe(const struct client *c, struct error *text)
{
    const struct passage *p = &c->command.passage;
    const struct guarded *g = p->telling;
    struct error advice;

    if (g == &p->jni) {
        error_set(text, "StarRocks may read %s (%s) through its Java reader", g->use->table,
                  g->facts->reader);
        return;
    }
    guard_advise(&c->enforcement.ruleset->guards, g->facts, &advice);
    error_set(text, "%s has %u columns: %s", g->use->table, g->facts->columns, advice.text);
}

/* Returns whether the client may be told. Otherwise the command has ended. */
static bool may_tell(struct client *c)
{
    struct command *cmd = &c->command;

    if (cmd->cancelled) {
        route_miss(c);
        return false;
    }
    if (!c->link.reply.failed)
        return true;
    if (cmd->purpose == COMMAND_ROUTE_EXPLAIN) {
        local_explain_route(c);
        return false;
    }
    cmd->passage.withheld = true;
    cmd->engine = HISTORY_ENGINE_STARROCKS;
    cmd->error = c->link.reply.error;
    command_reply_error(c);
    return false;
}

static void refuse(struct client *c)
{
    struct error text;

    if (!may_tell(c))
        return;
    describe(c, &text);
    enforcement_refuse(c, REASON_GUARD_REFUSED, ERROR_POLICY, "refused by a guard: %s", text.text);
}

static void tell_of_queue(struct client *c)
{
    if (may_tell(c))
        waiting_refuse(c);
}

void guards_turn_away(struct client *c)
{
    struct passage *p = &c->command.passage;

    ask_access(c, p->queue == QUEUE_JNI ? &p->jni : &p->wide, tell_of_queue);
}

static void warn(struct client *c)
{
    struct error text;

    if (!c->link.reply.failed) {
        describe(c, &text);
        c->command.passage.warning = g_strdup(text.text);
        log_event(LOG_LEVEL_WARNING, "a statement met a guard", LOG_NUMBER("connection", c->id),
                  LOG_TEXT("user", c->user), LOG_TEXT("cause", text.text));
    }
    proceed(c);
}

static void proceed(struct client *c)
{
    struct command *cmd = &c->command;
    struct passage *p = &cmd->passage;
    const struct {
        size_t queue;
        bool wanted;
    } stops[] = {
        {QUEUE_JNI, p->jni.action == GUARD_QUEUE || p->rule_result.queues[QUEUE_JNI]},
        {QUEUE_WIDE, p->wide.action == GUARD_QUEUE || p->rule_result.queues[QUEUE_WIDE]},
        {QUEUE_USER, p->rule_result.works},
        {QUEUE_STARROCKS, p->rule_result.works},
    };

    if (cmd->cancelled) {
        route_miss(c);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        if (stops[i].wanted && waiting_lacks(c, stops[i].queue)) {
            waiting_enter(c, stops[i].queue, proceed);
            return;
        }
    }
    /* StarRocks may have run a KILL for this statement before it has seen it. */
    if (p->paused && c->entry.kills && p->kill_checks++ < MAX_KILL_CHECKS) {
        waiting_pause(c, KILL_CHECK_MS * US_PER_MS, proceed);
        return;
    }
    p->must_stop_at_relay = false;
    command_relay(c);
}

static void decide(struct client *c)
{
    struct policy_runtime *policy_runtime = c->shared->parts.policy_runtime;
    struct passage *p = &c->command.passage;
    bool explaining = c->command.purpose == COMMAND_ROUTE_EXPLAIN;

    if (!inspect(c)) {
        waiting_pause(c, TABLE_CACHE_PATIENCE_MS * US_PER_MS / 4, decide);
        return;
    }
    p->inspected = true;
    if (p->jni.action || p->wide.action)
        p->guard = p->jni.action >= p->wide.action ? "(jni)" : "(wide)";
    if (p->jni.action && !explaining)
        policy_runtime->events[POLICY_EVENT_JNI_GUARD]++;
    if (p->wide.action && !explaining)
        policy_runtime->events[POLICY_EVENT_WIDE_GUARD]++;

    if (p->jni.action == GUARD_REFUSE || p->wide.action == GUARD_REFUSE)
        ask_access(c, p->jni.action == GUARD_REFUSE ? &p->jni : &p->wide, refuse);
    else if (explaining)
        local_explain_route(c);
    else if (p->jni.action == GUARD_WARN || p->wide.action == GUARD_WARN)
        ask_access(c, p->wide.action == GUARD_WARN ? &p->wide : &p->jni, warn);
    else
        proceed(c);
}

void guards_relay(struct client *c)
{
    engine_choice_leave_kylin(c);
    c->command.engine = HISTORY_ENGINE_NONE;
    if (c->command.passage.inspected)
        proceed(c);
    else
        decide(c);
}

void guards_start_over(struct client *c)
{
    struct passage *p = &c->command.passage;

    engine_choice_leave_kylin(c);
    /* Queues are taken in order, so the later ones are given up. */
    for (size_t queue = 0; queue < QUEUE_BUILT_IN; queue++)
        waiting_leave(c, queue);
    g_clear_pointer(&p->warning, g_free);
    p->inspected = false;
    p->must_stop_at_relay = true;
}

void guards_explain(struct client *c)
{
    decide(c);
}

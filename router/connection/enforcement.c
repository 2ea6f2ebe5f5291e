#include "router/connection/enforcement.h"

#include "backends/starrocks/freshness/monitor.h"
#include "router/connection/client.h"
#include "router/connection/engine_choice.h"
#include "router/connection/local.h"
#include "router/connection/name_scope.h"
#include "router/connection/route.h"
#include "router/connection/waiting.h"
#include "router/execute/limit.h"

#include <event2/event.h>
#include <string.h>

void enforcement_refuse(struct client *c, enum reason reason, enum client_error code,
                        const char *format, ...)
{
    struct command *cmd = &c->command;
    va_list args;

    va_start(args, format);
    cmd->verdict.reason = reason;
    error_vset(&cmd->verdict.detail, format, args);
    va_end(args);
    if (cmd->purpose == COMMAND_ROUTE_EXPLAIN)
        local_explain_route(c);
    else
        command_refuse(c, code, "%s", cmd->verdict.detail.text);
}

struct rule_facts enforcement_facts(const struct client *c)
{
    return (struct rule_facts){.user = c->user,
                               .application = c->application,
                               .client = &c->endpoints.source.any,
                               .time = c->command.arrived_unix,
                               .statement = &c->command.statement};
}

/* By name, which is an order that a reload does not change. */
static void take_rule_queues(struct client *c)
{
    const struct ruleset *ruleset = c->enforcement.ruleset;
    struct passage *p = &c->command.passage;
    size_t next = 0;

    for (size_t i = QUEUE_BUILT_IN; i < ruleset->queue_count; i++)
        if (p->rule_result.queues[i] && !waiting_holds(c, i) &&
            (!next || strcmp(ruleset->queues[i].name, ruleset->queues[next].name) < 0))
            next = i;
    if (next) {
        waiting_enter(c, next, take_rule_queues);
        return;
    }
    limit_start(c);
    p->then(c);
}

static bool guards_are_on(const struct client *c)
{
    const struct guard_config *guards = &c->enforcement.ruleset->guards;

    return c->shared->parts.policy_runtime->tables && (guards->jni || guards->wide);
}

static bool engine_has_queues(const struct ruleset *ruleset)
{
    return queue_is_limited(&ruleset->queues[QUEUE_USER]) ||
           queue_is_limited(&ruleset->queues[QUEUE_STARROCKS]);
}

static bool meets_guards(const struct client *c)
{
    const struct statement *statement = &c->command.statement;

    for (size_t i = 0; i < statement->use_count; i++)
        if (guard_needs_facts(&c->enforcement.ruleset->guards, &statement->uses[i]))
            return guards_are_on(c);
    return false;
}

/* As if a rule had named the guard's queue: there is no table to tell the client about. */
static void queue_hidden_scans(struct client *c)
{
    struct passage *p = &c->command.passage;

    for (size_t i = 0; i < c->command.statement.use_count && guards_are_on(c); i++) {
        struct guard_finding finding =
            guard_suspect(&c->enforcement.ruleset->guards, &c->command.statement.uses[i]);
        p->rule_result.queues[QUEUE_JNI] |= finding.jni && !c->session.mysql;
        p->rule_result.queues[QUEUE_WIDE] |= finding.wide != GUARD_OFF;
    }
}

static void apply_rules(struct client *c)
{
    const struct ruleset *ruleset = c->enforcement.ruleset;
    struct command *cmd = &c->command;
    struct passage *p = &cmd->passage;
    struct rule_facts facts = enforcement_facts(c);
    struct monitor *monitor = c->shared->parts.monitor;
    struct sources *sources = ruleset->uses_models && monitor ? monitor_sources(monitor) : NULL;

    facts.sources = sources;
    rules_evaluate(ruleset, &facts, &p->rule_result);
    sources_unref(sources);

    const struct rule *refusing = p->rule_result.by[RULE_REFUSAL];
    if (refusing) {
        enforcement_refuse(c, REASON_REFUSED, ERROR_POLICY, "refused by the rule '%s': %s",
                           refusing->name, refusing->refusal);
    } else if (cmd->purpose == COMMAND_ROUTE_EXPLAIN || cmd->code == WIRE_COM_STMT_PREPARE) {
        p->then(c);
    } else {
        queue_hidden_scans(c);
        p->must_stop_at_relay = p->paused || p->rule_result.queues[QUEUE_JNI] ||
                                p->rule_result.queues[QUEUE_WIDE] || meets_guards(c) ||
                                (p->rule_result.works && engine_has_queues(ruleset));
        take_rule_queues(c);
    }
}

static void after_reading(struct client *c)
{
    /* Rules restrict whatever has no known place, so for them a failed question is put again. */
    c->enforcement.place_asked = c->session.reading || !c->enforcement.ruleset->uses_places;
    c->command.passage.paused = true;
    if (c->command.cancelled) {
        route_miss(c);
        return;
    }
    name_scope_scan(c);
    apply_rules(c);
}

void enforcement_scan(struct client *c)
{
    struct policy_store *store = c->shared->parts.policy_runtime->store;
    struct enforcement *enforcement = &c->enforcement;
    int64_t version = policy_store_number(store);

    if (version != enforcement->version) {
        ruleset_unref(enforcement->ruleset);
        enforcement->ruleset = policy_store_current(store);
        enforcement->version = version;
    }
    name_scope_scan(c);
}

void enforcement_start(struct client *c, enforcement_step *then)
{
    struct command *cmd = &c->command;
    const struct ruleset *ruleset = c->enforcement.ruleset;
    bool guarding = guards_are_on(c);

    if (!ruleset->actions && !engine_has_queues(ruleset) && !guarding) {
        then(c);
        return;
    }
    cmd->passage.then = then;
    cmd->passage.evaluated = true;
    if (name_scope_needs_reading(c, guarding))
        session_read(c, after_reading);
    else
        apply_rules(c);
}

const char *enforcement_rule_name(const struct client *c)
{
    const struct passage *p = &c->command.passage;
    enum reason reason = c->command.verdict.reason;

    if (!p->evaluated || reason == REASON_GUARD_REFUSED)
        return p->guard;
    const struct rule *rule = reason == REASON_TIME_LIMIT  ? p->rule_result.by[RULE_TIME_LIMIT]
                              : reason == REASON_ROW_LIMIT ? p->rule_result.by[RULE_ROW_LIMIT]
                              : reason == REASON_RULE      ? p->engine_rule
                                                           : NULL;
    if (!rule)
        rule = rule_result_rule(c->enforcement.ruleset, &p->rule_result);
    return rule ? rule->name : p->guard;
}

static void count_hits(const struct client *c)
{
    const struct ruleset *ruleset = c->enforcement.ruleset;
    const struct command *cmd = &c->command;

    if (cmd->statement.explain ||
        (cmd->code == WIRE_COM_STMT_PREPARE && cmd->verdict.reason != REASON_REFUSED))
        return;
    for (size_t i = 0; i < ruleset->rule_count; i++)
        if (rule_result_hit(&cmd->passage.rule_result, i))
            (*ruleset->hits[i])++;
}

void enforcement_before_record(struct client *c)
{
    struct command *cmd = &c->command;
    struct error *detail = &cmd->verdict.detail;

    waiting_stop(c);
    engine_choice_finish(c);
    if (cmd->passage.warning)
        error_set(detail, "warning: %s; %s", cmd->passage.warning,
                  detail->text[0] ? detail->text : reason_summary(cmd->verdict.reason));
}

static void forget_altered_tables(struct client *c)
{
    const struct statement *statement = &c->command.statement;
    struct table_cache *tables = c->shared->parts.policy_runtime->tables;

    if (!tables || !c->command.relayed || c->command.error.code)
        return;
    for (const struct statement_use *use = statement->uses;
         use < statement->uses + statement->use_count; use++)
        if (use->kind == USE_DDL && use->table && use->database && use->catalog)
            table_cache_forget(tables, name_scope_table_name(c, use));
}

void enforcement_finish(struct client *c)
{
    struct passage *p = &c->command.passage;

    name_scope_finish(c);
    waiting_leave_all(c);
    if (!p->evaluated)
        return;
    if (c->enforcement.limit_timer)
        evtimer_del(c->enforcement.limit_timer);
    count_hits(c);
    forget_altered_tables(c);
    g_free(p->jni.facts);
    g_free(p->wide.facts);
    g_free(p->warning);
}

void enforcement_close(struct client *c)
{
    struct enforcement *enforcement = &c->enforcement;

    name_scope_close(c);
    ruleset_unref(enforcement->ruleset);
    if (enforcement->wait_timer)
        event_free(enforcement->wait_timer);
    if (enforcement->limit_timer)
        event_free(enforcement->limit_timer);
}

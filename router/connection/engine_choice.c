#include "router/connection/engine_choice.h"

#include "parser/sql/fingerprint.h"
#include "router/connection/client.h"
#include "router/connection/guards.h"
#include "router/connection/route.h"
#include "router/connection/waiting.h"
#include "router/execute/answer.h"
#include "router/execute/limit.h"

static bool is_for_starrocks(const struct rule *rule)
{
    return rule->engine == RULE_PREFER_STARROCKS || rule->engine == RULE_REQUIRE_STARROCKS;
}

/* False if the rule has settled the route. */
static bool obey(struct client *c, const struct rule *rule)
{
    struct command *cmd = &c->command;
    const struct rule *held = cmd->passage.engine_rule;
    bool required = rule_requires(rule);

    if (!required && (cmd->route != STATEMENT_ROUTE_AUTO || (held && rule_requires(held))))
        return true;
    cmd->passage.engine_rule = rule;
    if (is_for_starrocks(rule)) {
        verdict_miss(&cmd->verdict, REASON_RULE, "the rule '%s' %s StarRocks", rule->name,
                     required ? "requires" : "prefers");
        route_miss(c);
        return false;
    }
    if (required && cmd->route == STATEMENT_ROUTE_STARROCKS) {
        enforcement_refuse(c, REASON_REFUSED, ERROR_POLICY,
                           "the rule '%s' requires Kylin, and the client asked for StarRocks",
                           rule->name);
        return false;
    }
    if (required && cmd->purpose == COMMAND_ROUTE_FREELY)
        cmd->purpose = COMMAND_ROUTE_TO_KYLIN;
    return true;
}

bool engine_choice_before_plan(struct client *c, bool is_query)
{
    const struct rule *rule = c->command.passage.rule_result.by[RULE_ENGINE];

    if (!rule)
        return true;
    /* Which model would answer is not known yet. */
    if (rule_awaits_model(rule) || (rule->engine != RULE_REQUIRE_KYLIN && !is_query))
        return true;
    return obey(c, rule);
}

static void adjust_model_options(void *arg, const struct source_model *model,
                                 struct model_options *model_options)
{
    const struct client *c = arg;
    const struct passage *p = &c->command.passage;
    struct rule_facts facts = enforcement_facts(c);

    if (c->enforcement.ruleset->uses_models)
        rules_model_options(c->enforcement.ruleset, &facts, model, model_options);
    else
        rule_result_model_options(c->enforcement.ruleset, &p->rule_result, model_options);
}

struct model_options_hook engine_choice_model_options(struct client *c)
{
    return (struct model_options_hook){adjust_model_options, c};
}

static const struct rule *rule_for_plan(const struct client *c)
{
    const struct ruleset *ruleset = c->enforcement.ruleset;
    struct rule_facts facts = enforcement_facts(c);

    return ruleset->uses_models ? rules_evaluate_plan(ruleset, &facts, c->command.plan) : NULL;
}

bool engine_choice_accepts(struct client *c)
{
    const struct rule *rule = rule_for_plan(c);

    if (!rule || rule->engine != RULE_REQUIRE_STARROCKS)
        return true;
    c->command.passage.engine_rule = rule;
    return verdict_miss(&c->command.verdict, REASON_RULE,
                        "Kylin chose a model for which the rule '%s' requires StarRocks",
                        rule->name);
}

/* False if StarRocks is to have it. */
static bool adapt(struct client *c)
{
    struct command *cmd = &c->command;
    struct passage *p = &cmd->passage;
    const struct adaptive_choice *choice = &p->choice;

    /* The same text can mean other tables in another database. */
    p->shape = fingerprint_of(cmd->query, cmd->query_len) ^
               (uint64_t)g_str_hash(c->session.reading->state.database) << 32;
    p->chosen_at = clock_steady_us();
    p->waited_before = p->waited;
    p->choice = adaptive_choose(c->shared->parts.policy_runtime->adaptive,
                                &c->enforcement.ruleset->routing, p->shape, p->chosen_at);
    p->adapting = true;
    if (choice->side == ADAPTIVE_ACCELERATED)
        return true;
    if (choice->exploring)
        return verdict_miss(&cmd->verdict, REASON_EXPLORING, "%s",
                            reason_summary(REASON_EXPLORING));
    return verdict_miss(
        &cmd->verdict, REASON_ADAPTIVE,
        "queries of this shape have taken %.1f ms on StarRocks and %.1f ms with Kylin",
        (double)choice->medians[ADAPTIVE_STARROCKS] / US_PER_MS,
        (double)choice->medians[ADAPTIVE_ACCELERATED] / US_PER_MS);
}

static void miss_open_breaker(struct client *c)
{
    verdict_miss(&c->command.verdict, REASON_BREAKER_OPEN, "%s",
                 reason_summary(REASON_BREAKER_OPEN));
    route_miss(c);
}

/* The failures that free the places in Kylin's queue may also have opened the breaker. */
static bool breaker_opened_meanwhile(const struct client *c)
{
    const struct passage *p = &c->command.passage;

    return p->pass == BREAKER_PASSED && p->waited &&
           breaker_status(&c->shared->parts.policy_runtime->breaker).state != BREAKER_CLOSED;
}

static void take_queues(struct client *c)
{
    if (waiting_lacks(c, QUEUE_USER))
        waiting_enter(c, QUEUE_USER, take_queues);
    else if (!waiting_lacks(c, QUEUE_KYLIN) && breaker_opened_meanwhile(c))
        miss_open_breaker(c);
    else if (!waiting_lacks(c, QUEUE_KYLIN))
        answer_start(c);
    else if (!answer_share(c))
        waiting_enter(c, QUEUE_KYLIN, take_queues);
}

void engine_choice_covered(struct client *c)
{
    const struct ruleset *ruleset = c->enforcement.ruleset;
    struct command *cmd = &c->command;
    struct passage *p = &cmd->passage;
    const struct rule *rule = rule_for_plan(c);

    if (rule_lifts(rule, p->engine_rule)) {
        p->engine_rule = NULL;
        if (cmd->purpose == COMMAND_ROUTE_TO_KYLIN && cmd->route != STATEMENT_ROUTE_KYLIN)
            cmd->purpose = COMMAND_ROUTE_FREELY;
    }
    if (rule && !obey(c, rule))
        return;
    if (cmd->purpose == COMMAND_ROUTE_EXPLAIN ||
        (cmd->plan->split && cmd->purpose == COMMAND_ROUTE_TO_KYLIN)) {
        route_miss(c);
        return;
    }
    /* Neither engine is as quick as the cache, and a hit says nothing about either. */
    if (!waiting_lacks(c, QUEUE_USER) && answer_recall(c))
        return;
    if (ruleset->routing.adaptive && cmd->purpose == COMMAND_ROUTE_FREELY && !p->engine_rule &&
        guards_are_content(c) && !adapt(c)) {
        route_miss(c);
        return;
    }
    p->pass = breaker_ask(&c->shared->parts.policy_runtime->breaker, &ruleset->breaker,
                          clock_steady_us());
    if (p->pass == BREAKER_DENIED) {
        miss_open_breaker(c);
        return;
    }
    p->must_stop_at_relay = true; /* where a split leaves Kylin */
    take_queues(c);
}

static enum breaker_outcome outcome_of(const struct command *cmd)
{
    enum reason reason = cmd->verdict.reason;

    if (cmd->asking.shared && !cmd->asking.reports) /* one request counts once */
        return BREAKER_UNTRIED;
    if (!cmd->kylin_us)
        return cmd->tried_kylin && cmd->passage.expired ? BREAKER_FAILED : BREAKER_UNTRIED;
    return reason == REASON_KYLIN_UNAVAILABLE || reason == REASON_KYLIN_TIMEOUT ? BREAKER_FAILED
                                                                                : BREAKER_ANSWERED;
}

void engine_choice_leave_kylin(struct client *c)
{
    struct command *cmd = &c->command;
    enum breaker_pass pass = cmd->passage.pass;

    if (pass == BREAKER_DENIED)
        return;
    cmd->passage.pass = BREAKER_DENIED;

    /* The breaker hears first, for the sake of the query that gets the place. */
    enum breaker_outcome outcome = outcome_of(cmd);
    bool changed =
        breaker_report(&c->shared->parts.policy_runtime->breaker, &c->enforcement.ruleset->breaker,
                       pass, outcome, clock_steady_us());
    waiting_leave(c, QUEUE_KYLIN);
    waiting_leave(c, QUEUE_USER);
    if (!changed)
        return;
    if (outcome == BREAKER_FAILED)
        log_warning("Kylin keeps failing, so the breaker has opened: queries go to StarRocks");
    else
        log_info("Kylin answers again, so the breaker has closed");
}

void engine_choice_answered(struct client *c)
{
    const struct command *cmd = &c->command;

    engine_choice_leave_kylin(c);
    if (cmd->passage.row_limit && cmd->rows > (uint64_t)cmd->passage.row_limit)
        limit_refuse(c);
}

/* A failed attempt at Kylin counts against it with all the time that the client then waited. */
void engine_choice_finish(struct client *c)
{
    const struct command *cmd = &c->command;
    const struct passage *p = &cmd->passage;

    engine_choice_leave_kylin(c);
    if (!p->adapting)
        return;
    bool ran = p->choice.side == ADAPTIVE_STARROCKS ? cmd->relayed : cmd->tried_kylin;
    int64_t latency = clock_steady_us() - p->chosen_at - (p->waited - p->waited_before);
    if (!ran || cmd->asking.shared || (cmd->error.code && !p->expired))
        latency = -1;
    /* A side that fails must not keep the shape by the speed that it once had. */
    if (p->choice.side == ADAPTIVE_STARROCKS && cmd->error.code &&
        (cmd->passage.expired || !cmd->cancelled) && cmd->verdict.reason != REASON_ROW_LIMIT)
        latency = US_PER_HOUR;
    adaptive_report(c->shared->parts.policy_runtime->adaptive, &c->enforcement.ruleset->routing,
                    p->shape, p->choice, latency);
}

/* The steps that carry out the actions of rules. */
#include "policy/route/steps.h"

#include <string.h>

static struct rule_facts facts_for_rules(const struct route *r)
{
    struct rule_facts facts = r->in.caller;

    facts.statement = route_statement(r);
    facts.sources = r->facts.sources;
    return facts;
}

/* As if a rule had named the guard's queue: there is no table to tell the client about. */
static void queue_hidden_scans(struct route *r)
{
    const struct statement *statement = r->in.statement;

    for (size_t i = 0; r->in.has_guards && i < statement->use_count; i++) {
        struct guard_finding finding = guard_suspect(&r->in.ruleset->guards, &statement->uses[i]);
        r->rules.queues[QUEUE_JNI] |= finding.jni && !r->in.session.mysql;
        r->rules.queues[QUEUE_WIDE] |= finding.wide != GUARD_OFF;
    }
}

enum route_fact step_apply_rules(struct route *r)
{
    const struct ruleset *ruleset = r->in.ruleset;

    r->verdict.reason = REASON_NOT_A_QUERY;
    /* Its place decides which models a write counts against. */
    if (r->in.has_kylin && r->in.statement->effects & STATEMENT_WRITES &&
        !route_knows(r, FACT_SCOPE))
        return FACT_SCOPE;
    if (!route_is_guarded(r) && !ruleset->actions &&
        !queue_is_limited(&ruleset->queues[QUEUE_USER]) &&
        !queue_is_limited(&ruleset->queues[QUEUE_STARROCKS]))
        return FACT_NONE;
    if (!route_knows(r, FACT_SCOPE))
        return FACT_SCOPE;
    if (ruleset->uses_models && r->in.has_kylin && !route_knows(r, FACT_SOURCES))
        return FACT_SOURCES;

    struct rule_facts facts = facts_for_rules(r);
    rules_evaluate(ruleset, &facts, &r->rules);
    if (!route_knows(r, FACT_VIEWS) &&
        rules_depend_on_views(ruleset, facts, r->in.session.mysql, &r->rules))
        return FACT_VIEWS;
    r->evaluated = true;
    r->facts.learnt &= ~(1U << FACT_SOURCES); /* the plan may come after a long wait */
    queue_hidden_scans(r);
    return FACT_NONE;
}

bool step_describe_doubt(const struct route *r, const struct statement_use *use, struct error *text)
{
    enum expansion_doubt doubt = expansion_doubt_of(&r->facts.views, use);
    const char *name = expansion_root(use)->table;

    if (doubt == DOUBT_LIMIT)
        error_set(text, "views are followed only %d deep, and to %d tables", EXPANSION_MAX_DEPTH,
                  EXPANSION_MAX_BENEATH);
    else if (doubt == DOUBT_PLACE)
        error_set(text, "the current catalog or database is not known");
    else if (doubt == DOUBT_CHANGED)
        error_set(text, "another statement of the text may change that, so send them one by one");
    else if (doubt == DOUBT_UNREADABLE && r->facts.lacks_leader)
        error_set(text, "a definition cannot be read while the connection's frontend does not "
                        "catch up with StarRocks' leader");
    else if (doubt == DOUBT_UNREADABLE)
        error_set(text, "a definition cannot be read; turnout's account (starrocks.user) needs %s",
                  r->in.session.mysql ? "GRANT SELECT, SHOW VIEW ON *.*"
                                      : "GRANT SELECT ON ALL VIEWS IN ALL DATABASES, and the same "
                                        "on ALL TABLES and ALL MATERIALIZED VIEWS");
    else
        return false;
    error_set(text, "turnout cannot tell what %.128s reads: %s", name ? name : "a name",
              text->text);
    return true;
}

bool step_doubts_text(const struct route *r, const struct statement_use *use)
{
    return expansion_doubt_of(&r->facts.views, use) == DOUBT_CHANGED &&
           expansion_is_redefined(r->in.statement, expansion_root(use));
}

/* That a rule holds for a view says something of it, so only who may read the view is told. */
enum route_fact step_refuse_by_rule(struct route *r)
{
    const struct rule *rule = r->rules.by[RULE_REFUSAL];
    struct error doubt;

    if (!rule)
        return FACT_NONE;
    const struct statement_use *use = &route_statement(r)->uses[r->rules.refused_use];
    const struct statement_use *root = expansion_root(use);

    if (use->view && root->catalog && root->database && root->table && !step_doubts_text(r, use)) {
        /* In a transaction StarRocks answers no question. */
        if (r->in.session.in_transaction && !r->in.session.mysql)
            return step_refuse(r, REASON_REFUSED,
                               "refused by a rule; outside a transaction, the error says more");
        if (!step_knows_access(r, use))
            return FACT_ACCESS;
        r->denied = !r->facts.access.granted;
    }
    if (r->denied && r->in.purpose == ROUTE_TO_EXPLAIN) {
        r->denied = false;
        r->withholds_views = true;
        struct rule_facts facts = facts_for_rules(r);
        rules_evaluate(r->in.ruleset, &facts, &r->rules);
        return FACT_NONE;
    }
    if (step_describe_doubt(r, use, &doubt))
        return step_refuse(r, REASON_REFUSED, "refused by the rule '%s', because %s", rule->name,
                           doubt.text);
    return step_refuse(r, REASON_REFUSED, "refused by the rule '%s': %s", rule->name,
                       rule->refusal);
}

/* By key, which is an order that a reload does not change. */
enum route_fact step_wait_in_rule_queues(struct route *r)
{
    const struct ruleset *ruleset = r->in.ruleset;
    size_t next = 0;

    for (size_t i = QUEUE_BUILT_IN; i < ruleset->queue_count; i++)
        if (r->rules.queues[i] && r->facts.places[i] != PLACE_HELD &&
            (!next || strcmp(ruleset->queues[i].key, ruleset->queues[next].key) < 0))
            next = i;
    return next && r->in.purpose == ROUTE_TO_RUN ? step_enter_queue(r, next) : FACT_NONE;
}

enum route_fact step_start_limits(struct route *r)
{
    bool limited = r->rules.by[RULE_TIME_LIMIT] || r->rules.by[RULE_ROW_LIMIT];

    return limited && r->in.purpose == ROUTE_TO_RUN ? step_need(r, FACT_LIMITS) : FACT_NONE;
}

/* A client's wish beats a preference, and so does a requirement. */
static enum route_fact obey(struct route *r, const struct rule *rule)
{
    enum statement_route asked = step_asked_route(r);
    bool required = rule_requires(rule);

    if (!required &&
        (asked != STATEMENT_ROUTE_AUTO || (r->engine_rule && rule_requires(r->engine_rule))))
        return FACT_NONE;
    r->engine_rule = rule;
    if (rule->engine == RULE_PREFER_STARROCKS || rule->engine == RULE_REQUIRE_STARROCKS) {
        verdict_miss(&r->verdict, REASON_RULE, "the rule '%s' %s StarRocks", rule->name,
                     required ? "requires" : "prefers");
        return step_fall_back(r);
    }
    if (required && asked == STATEMENT_ROUTE_STARROCKS)
        return step_refuse(r, REASON_REFUSED,
                           "the rule '%s' requires Kylin, and the client asked for StarRocks",
                           rule->name);
    r->kylin_required |= required;
    return FACT_NONE;
}

enum route_fact step_choose_engine(struct route *r)
{
    const struct statement *statement = r->in.statement;
    const struct rule *rule = r->rules.by[RULE_ENGINE];

    r->kylin_required = step_asked_route(r) == STATEMENT_ROUTE_KYLIN && statement->queries_tables;
    /* Which model would answer is not known yet. */
    if (!rule || rule_awaits_model(rule) ||
        (rule->engine != RULE_REQUIRE_KYLIN && statement->kind != STATEMENT_QUERY))
        return FACT_NONE;
    return obey(r, rule);
}

static const struct rule *rule_for_plan(const struct route *r)
{
    return r->in.ruleset->uses_models
               ? rules_evaluate_plan(r->in.ruleset, facts_for_rules(r), r->facts.plan)
               : NULL;
}

enum route_fact step_match_planned_models(struct route *r)
{
    const struct rule *rule = rule_for_plan(r);

    if (rule_lifts(rule, r->engine_rule)) {
        r->engine_rule = NULL;
        r->kylin_required = step_asked_route(r) == STATEMENT_ROUTE_KYLIN;
    }
    return rule ? obey(r, rule) : FACT_NONE;
}

/* Kylin may have read other models than the plan's. */
enum route_fact step_match_answering_models(struct route *r)
{
    const struct rule *rule = r->facts.answered ? rule_for_plan(r) : NULL;

    if (!rule || rule->engine != RULE_REQUIRE_STARROCKS)
        return FACT_NONE;
    r->engine_rule = rule;
    verdict_miss(&r->verdict, REASON_RULE,
                 "Kylin chose a model for which the rule '%s' requires StarRocks", rule->name);
    return step_fall_back(r);
}

/* Only the operator can accept what the checks miss in a table without versions. */
static void allow_staleness(const struct rule *rule, const struct route_variables *client,
                            struct model_options *options)
{
    if (rule) {
        options->max_staleness = rule->max_staleness;
        options->unversioned = rule->max_staleness > 0;
    }
    if (client->has_max_staleness && (!rule || client->max_staleness < rule->max_staleness))
        options->max_staleness = client->max_staleness;
}

/* Changes the options that the settings give. */
static void adjust_options(void *arg, const struct source_model *source,
                           struct model_options *options)
{
    const struct route *r = arg;
    const struct ruleset *ruleset = r->in.ruleset;
    struct rule_result result = ruleset->uses_models
                                    ? rules_evaluate_for(ruleset, facts_for_rules(r), source->model)
                                    : r->rules;
    const struct rule *const *by = result.by;

    if (by[RULE_FRESHNESS])
        options->freshness = by[RULE_FRESHNESS]->freshness;
    allow_staleness(by[RULE_MAX_STALENESS], &r->in.session.variables, options);
    if (by[RULE_APPROXIMATE])
        options->approximate = by[RULE_APPROXIMATE]->approximate;
    options->split = by[RULE_SPLIT] ? by[RULE_SPLIT]->split : ruleset->routing.split;
}

struct plan *route_plan(struct route *r, struct plan_request base)
{
    base.sql = r->in.statement->sql;
    base.sql_len = r->in.statement->len;
    base.parameters = r->in.parameters;
    base.parameter_count = r->in.parameter_count;
    base.session = r->facts.session;
    base.sources = r->facts.sources;
    base.rules = (struct model_options_hook){adjust_options, r};
    if (r->kylin_required || step_asked_route(r) == STATEMENT_ROUTE_KYLIN)
        base.split_rows = 0;
    return plan_make(&base);
}

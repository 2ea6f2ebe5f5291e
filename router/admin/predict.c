#include "router/admin/predict.h"

#include "backends/starrocks/metadata/table_cache.h"
#include "common/clock.h"
#include "parser/sql/statement.h"
#include "router/runtime/policy_runtime.h"
#include "router/verify/quarantine.h"
#include "router/verify/self_check.h"

#include <netdb.h>
#include <string.h>

static const struct sockaddr *read_client(struct subject *subject)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
    struct addrinfo *found;
    struct address address;
    struct error unused;

    if (!subject->client || !address_parse(subject->client, false, 1, &address, &unused) ||
        getaddrinfo(address.host, NULL, &hints, &found) != 0)
        return NULL;
    memcpy(&subject->address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return (const struct sockaddr *)&subject->address;
}

void subject_read(struct subject *subject, const struct sources *sources)
{
    subject->statement = (struct statement){0};
    statement_scan(&subject->statement,
                   &(struct statement_request){
                       .sql = subject->sql,
                       .len = strlen(subject->sql),
                       .place = {subject->catalog ? subject->catalog : "default_catalog",
                                 subject->database ? subject->database : ""},
                       .fingerprints = true,
                   });
    subject->facts = (struct rule_facts){.user = subject->user,
                                         .application = subject->application,
                                         .client = read_client(subject),
                                         .time = subject->time,
                                         .statement = &subject->statement,
                                         .sources = sources};
}

void subject_clear(struct subject *subject)
{
    statement_clear(&subject->statement);
}

struct sources *predict_sources(const struct admin_parts *parts)
{
    return parts->accelerator->monitor ? monitor_sources(parts->accelerator->monitor) : NULL;
}

struct rules_at_work {
    const struct ruleset *ruleset;
    struct rule_facts facts;
};

static void adjust_model_options(void *arg, const struct source_model *model,
                                 struct model_options *model_options)
{
    const struct rules_at_work *at = arg;
    rules_model_options(at->ruleset, &at->facts, model, model_options);
}

static struct plan *make_plan(const struct admin_parts *parts, struct sources *sources,
                              const struct ruleset *ruleset, const struct subject *subject,
                              bool list_candidates, bool may_split)
{
    struct rules_at_work at = {ruleset, subject->facts};
    const struct plan_request base = {
        .sources = sources,
        .writes = parts->accelerator->writes,
        .quarantined = quarantine_indexes(parts->quarantine),
        .barred_families = self_check_barred(parts->self_check),
        .rules = {adjust_model_options, &at},
        .now_steady = clock_steady_us(),
        .now_unix = sources_now(sources),
        .list_candidates = list_candidates,
        .split_rows = may_split ? parts->settings->split.max_rows : 0,
    };
    struct offline_request offline;

    offline_request_make(&offline, &base, subject->sql, subject->catalog, subject->database,
                         subject->parameters);
    struct plan *plan = plan_make(&offline.request);
    offline_request_clear(&offline);
    return plan;
}

struct plan *predict_candidates(const struct admin_parts *parts, struct sources *sources,
                                const struct ruleset *ruleset, const struct subject *subject)
{
    return make_plan(parts, sources, ruleset, subject, true, false);
}

static void follow_plan(struct plan *plan, struct prediction *out)
{
    out->plan = plan;
    out->verdict = out->plan ? out->plan->verdict : (struct verdict){.reason = REASON_TOO_COMPLEX};
    if (out->plan && plan_uses_kylin(out->plan))
        out->engine = out->plan->split ? HISTORY_ENGINE_SPLIT : HISTORY_ENGINE_KYLIN;
}

/* False if the record does not settle the route. What a connection's state or permissions caused,
 * they would cause again. */
static bool follow_past(const struct subject *subject, struct prediction *out)
{
    enum reason reason = subject->past.reason;
    bool split = reason == REASON_SPLIT_RANGE || reason == REASON_SPLIT_FINISH;

    if (!subject->past.known)
        return false;
    if (subject->past.text_lost && (split || reason == REASON_COVERED))
        out->engine = split ? HISTORY_ENGINE_SPLIT : HISTORY_ENGINE_KYLIN;
    else if (reason != REASON_SESSION_STATE && reason != REASON_PROBE_FAILED &&
             reason != REASON_BLACKLIST)
        return false;
    out->verdict.reason = reason;
    return true;
}

/* False if the rule settles the route. As for a connection, a client's wish beats a preference. */
static bool obey(const struct rule *rule, enum statement_route *route, struct prediction *out)
{
    bool required = rule->engine >= RULE_REQUIRE_KYLIN;

    if (rule->engine == RULE_REQUIRE_STARROCKS ||
        (rule->engine == RULE_PREFER_STARROCKS && *route == STATEMENT_ROUTE_AUTO)) {
        out->engine = HISTORY_ENGINE_STARROCKS;
        out->rule = rule->name;
        return verdict_miss(&out->verdict, REASON_RULE, "the rule '%s' %s StarRocks", rule->name,
                            required ? "requires" : "prefers");
    }
    if (required && *route == STATEMENT_ROUTE_STARROCKS) {
        out->engine = HISTORY_ENGINE_NONE;
        return verdict_miss(&out->verdict, REASON_REFUSED,
                            "the rule '%s' requires Kylin, and the client asked for StarRocks",
                            rule->name);
    }
    *route = required ? STATEMENT_ROUTE_KYLIN : *route;
    return true;
}

/* A rule about a model counts only once the plan has chosen that model. */
static void obey_for_model(const struct ruleset *ruleset, const struct subject *subject,
                           enum statement_route asked, enum statement_route *route,
                           struct prediction *out)
{
    struct rule_facts facts = subject->facts;
    struct rule_result rule_result;

    if (out->plan) {
        rule_result.by[RULE_ENGINE] = rules_evaluate_plan(ruleset, &facts, out->plan);
    } else {
        facts.model = subject->past.model;
        rules_evaluate(ruleset, &facts, &rule_result);
    }
    if (rule_lifts(rule_result.by[RULE_ENGINE], out->rule_result.by[RULE_ENGINE]))
        *route = asked;
    if (rule_result.by[RULE_ENGINE])
        obey(rule_result.by[RULE_ENGINE], route, out);
}

static void choose_engine(const struct admin_parts *parts, struct sources *sources,
                          const struct ruleset *ruleset, const struct subject *subject,
                          struct prediction *out)
{
    struct statement statement = subject->statement;
    const struct rule *rule = out->rule_result.by[RULE_ENGINE];
    bool overridden = subject->past.known && subject->past.reason == REASON_OVERRIDE;
    enum statement_route route = statement.route ? statement.route
                                 : overridden    ? STATEMENT_ROUTE_STARROCKS
                                                 : STATEMENT_ROUTE_AUTO;
    bool applies = rule && (rule->engine == RULE_REQUIRE_KYLIN ||
                            (statement.kind == STATEMENT_QUERY && !rule->match.models.count));

    out->engine = HISTORY_ENGINE_STARROCKS;
    if (route == STATEMENT_ROUTE_KYLIN && !statement.queries_tables)
        route = STATEMENT_ROUTE_AUTO;
    enum statement_route asked = route;
    if (applies && !obey(rule, &route, out)) {
        out->engine = route == STATEMENT_ROUTE_KYLIN ? HISTORY_ENGINE_NONE : out->engine;
        return;
    }
    if (statement.kind == STATEMENT_SEVERAL)
        out->verdict.reason = REASON_MULTI_STATEMENT;
    else if (statement.kind != STATEMENT_QUERY)
        out->verdict.reason = REASON_NOT_A_QUERY;
    else if (route == STATEMENT_ROUTE_STARROCKS)
        out->verdict.reason = REASON_OVERRIDE;
    else if (!sources)
        out->verdict.reason =
            parts->accelerator->monitor ? REASON_CATALOG_UNAVAILABLE : REASON_KYLIN_NOT_CONFIGURED;
    else if (!follow_past(subject, out))
        follow_plan(
            make_plan(parts, sources, ruleset, subject, false, route != STATEMENT_ROUTE_KYLIN),
            out);
    if (out->engine != HISTORY_ENGINE_STARROCKS && ruleset->uses_models)
        obey_for_model(ruleset, subject, asked, &route, out);
    if (route == STATEMENT_ROUTE_KYLIN && out->engine == HISTORY_ENGINE_STARROCKS)
        out->engine = HISTORY_ENGINE_NONE;
}

static void wake(void *queue)
{
    g_async_queue_push(queue, queue);
}

static void await_facts(struct table_cache *tables, struct table_name name,
                        struct table_facts *facts)
{
    g_autoptr(GAsyncQueue) woken = g_async_queue_new();
    struct table_waiter waiter = {.wake = wake, .arg = woken};

    while (!table_cache_get(tables, name, facts, &waiter))
        g_async_queue_timeout_pop(woken, TABLE_CACHE_PATIENCE_MS * US_PER_MS / 4);
    table_cache_stop_waiting(tables, &waiter);
}

/* The statement that only finishes a split has Kylin's rows in place of the fact table. */
static bool is_left_to_kylin(const struct prediction *p, const struct statement_use *use)
{
    if (p->verdict.reason != REASON_SPLIT_FINISH)
        return false;
    for (size_t i = 0; p->plan && i < p->plan->split->part_count; i++) {
        const struct source_table *fact = p->plan->split->parts[i].plan->reads[0].source->tables[0];
        if (strcmp(fact->name, use->table) == 0 && strcmp(fact->database, use->database) == 0)
            return true;
    }
    return !p->plan;
}

static void apply_guards(struct table_cache *tables, const struct ruleset *ruleset,
                         const struct subject *subject, struct prediction *out)
{
    struct guard_finding worst = {GUARD_OFF, GUARD_OFF};

    for (size_t i = 0; i < subject->statement.use_count; i++) {
        const struct statement_use *use = &subject->statement.uses[i];
        struct guard_finding finding = guard_suspect(&ruleset->guards, use);
        struct table_facts facts;
        if (guard_needs_facts(&ruleset->guards, use) && !is_left_to_kylin(out, use)) {
            /* MySQL has no catalogs. */
            bool assumed = !subject->catalog && strcmp(use->catalog, "default_catalog") == 0;
            await_facts(
                tables,
                (struct table_name){assumed ? NULL : use->catalog, use->database, use->table},
                &facts);
            finding = guard_check(&ruleset->guards, use, &facts);
        }
        worst = (struct guard_finding){MAX(worst.jni, finding.jni), MAX(worst.wide, finding.wide)};
    }

    bool jni = worst.jni >= worst.wide;
    enum guard_action action = MAX(worst.jni, worst.wide);
    if (action == GUARD_REFUSE || (action && !out->rule))
        out->rule = jni ? "(jni)" : "(wide)";
    if (action == GUARD_QUEUE && !out->queue)
        out->queue = ruleset->queues[jni ? QUEUE_JNI : QUEUE_WIDE].name;
    if (action == GUARD_REFUSE) {
        out->engine = HISTORY_ENGINE_NONE;
        out->queue = NULL;
        verdict_miss(&out->verdict, REASON_GUARD_REFUSED, "the guard on %s refuses the scan",
                     jni ? "StarRocks' Java reader" : "wide tables");
    }
}

void predict(const struct admin_parts *parts, struct sources *sources,
             const struct ruleset *ruleset, const struct subject *subject, struct prediction *out)
{
    *out = (struct prediction){.engine = HISTORY_ENGINE_NONE};
    rules_evaluate(ruleset, &subject->facts, &out->rule_result);

    const struct rule *rule = rule_result_rule(ruleset, &out->rule_result);
    const struct rule *refuser = out->rule_result.by[RULE_REFUSAL];
    const struct rule *queuer = out->rule_result.by[RULE_QUEUE];
    out->rule = rule ? rule->name : NULL;
    out->queue = queuer && queuer->queue && !refuser ? queuer->queue->name : NULL;
    if (refuser)
        verdict_miss(&out->verdict, REASON_REFUSED, "%s", refuser->refusal);
    else
        choose_engine(parts, sources, ruleset, subject, out);
    if (out->engine != HISTORY_ENGINE_KYLIN && out->engine != HISTORY_ENGINE_NONE &&
        parts->policy_runtime->tables)
        apply_guards(parts->policy_runtime->tables, ruleset, subject, out);
    if (!out->verdict.detail.text[0])
        error_set(&out->verdict.detail, "%s", reason_summary(out->verdict.reason));
}

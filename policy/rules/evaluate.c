#include "policy/rules/evaluate.h"

#include "common/civil.h"
#include "policy/planner/plan.h"
#include "policy/rules/expansion.h"

#include <glib.h>
#include <string.h>

enum match {
    NO,
    MAYBE,
    YES,
};

enum {
    STRICTEST_ACTIONS =
        1 << RULE_REFUSAL | 1 << RULE_QUEUE | 1 << RULE_TIME_LIMIT | 1 << RULE_ROW_LIMIT,
};

static bool fits(const char *pattern, const char *text, size_t len, bool any_case)
{
    const char *end = text + len, *star = NULL, *resume = NULL;

    while (text < end) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = text;
        } else if (*pattern == *text ||
                   (any_case && g_ascii_tolower(*pattern) == g_ascii_tolower(*text))) {
            pattern++;
            text++;
        } else if (star) {
            pattern = star;
            text = ++resume;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static enum match match_part(const char *pattern, const char *name)
{
    if (!pattern || strcmp(pattern, "*") == 0)
        return YES;
    if (!name)
        return MAYBE;
    if (fits(pattern, name, strlen(name), true))
        return YES;
    /* Iceberg's `t$files` tells of t. */
    const char *dollar = strrchr(name, '$');
    return dollar && fits(pattern, name, (size_t)(dollar - name), true) ? MAYBE : NO;
}

static enum match match_names(const struct rule_names *names, const char *first, const char *second,
                              const char *last)
{
    enum match best = names->count ? NO : YES;

    for (size_t i = 0; i < names->count && best != YES; i++) {
        const char *const *parts = names->at[i].parts;
        enum match m = match_part(parts[2], last);
        if (m != NO) {
            enum match outer = match_part(parts[0], first), inner = match_part(parts[1], second);
            best = MAX(best, MIN(m, MIN(outer, inner)));
        }
    }
    return best;
}

static bool has_text(const struct rule_names *names, const char *text, bool any_case)
{
    for (size_t i = 0; i < names->count; i++)
        if (fits(names->at[i].parts[2], text ? text : "", text ? strlen(text) : 0, any_case))
            return true;
    return !names->count;
}

static bool has_client(const struct rule_match *match, const struct sockaddr *client)
{
    for (size_t i = 0; client && i < match->network_count; i++)
        if (network_contains(&match->networks[i], client))
            return true;
    return !match->network_count;
}

static bool is_open(const struct rule_window *window, int64_t time)
{
    if (!window->zone)
        return true;
    struct civil now = civil_split(zone_to_civil(window->zone, time));
    int minute = now.hour * 60 + now.minute;
    bool today = window->days >> now.weekday & 1,
         yesterday = window->days >> (now.weekday + 6) % 7 & 1;

    if (window->from < window->to)
        return today && minute >= window->from && minute < window->to;
    return (today && minute >= window->from) || (yesterday && minute < window->to);
}

static enum match match_caller(const struct rule *rule, const struct rule_facts *facts)
{
    const struct rule_match *match = &rule->match;

    if (!rule->enabled || !has_text(&match->users, facts->user, true) ||
        !has_text(&match->applications, facts->application, true) ||
        !has_client(match, facts->client) || !is_open(&match->window, facts->time))
        return NO;
    /* To StarRocks ANN and ann are two accounts, but a directory lets one user in as either. */
    return has_text(&match->users, facts->user, false) ? YES : MAYBE;
}

static enum match match_same(const char *known, const char *name)
{
    return !name ? MAYBE : g_ascii_strcasecmp(known, name) == 0 ? YES : NO;
}

static enum match match_fact_table(const struct source_model *model,
                                   const struct statement_use *use)
{
    if (model->problem) /* only Kylin's name for the table is known */
        return model->model->table_count
                   ? MIN(MAYBE, match_same(model->model->tables[0].name, use->table))
                   : NO;
    const struct source_table *fact = model->tables[0];
    enum match table = match_same(fact->name, use->table);
    enum match database = match_same(fact->database, use->database);
    enum match catalog = match_same(fact->catalog, use->catalog);
    return MIN(table, MIN(database, catalog));
}

/* The models that a rule names, found once for all of a text's uses. */
static GPtrArray *models_of(const struct rule *rule, const struct sources *sources)
{
    GPtrArray *models = g_ptr_array_new();

    for (size_t i = 0; sources && i < sources_model_count(sources); i++) {
        const struct source_model *source = sources_model_at(sources, i);
        if (match_names(&rule->match.models, NULL, source->model->project->name,
                        source->model->name))
            g_ptr_array_add(models, (void *)source);
    }
    return models;
}

static enum match match_models(const GPtrArray *models, const struct statement_use *use)
{
    enum match best = NO;

    for (unsigned i = 0; i < models->len && best != YES; i++) {
        enum match m = match_fact_table(models->pdata[i], use);
        best = MAX(best, m);
    }
    return best;
}

static enum match match_fingerprint(const struct rule_match *match,
                                    const struct statement *statement,
                                    const struct statement_use *use)
{
    for (size_t i = 0; i < match->fingerprint_count; i++) {
        uint64_t wanted = match->fingerprints[i];
        if (wanted == statement->fingerprint ||
            (!use->opaque && (wanted == use->fingerprint || wanted == use->bare_fingerprint)))
            return YES;
    }
    return !match->fingerprint_count ? YES : use->opaque ? MAYBE : NO;
}

/* models is NULL if the rule's condition on them needs no more checking. */
static enum match match_use(const struct rule_match *match, const GPtrArray *models,
                            const struct statement *statement, const struct statement_use *use)
{
    bool of_tables = match->tables.count || models;

    if (use->kind == USE_KILL)
        return NO;
    if (match->kinds && !use->opaque && !(match->kinds >> use->kind & 1))
        return NO;
    if (!use->named && (of_tables || match->catalogs.count || match->databases.count))
        return NO;
    if (of_tables && use->table && !*use->table)
        return NO;

    const enum match parts[] = {
        match->kinds && use->opaque ? MAYBE : YES,
        match_names(&match->tables, use->catalog, use->database, use->table),
        match_names(&match->databases, NULL, NULL, use->database),
        match_names(&match->catalogs, NULL, NULL, use->catalog),
        match_fingerprint(match, statement, use),
        models ? match_models(models, use) : YES,
    };
    enum match all = YES;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        all = MIN(all, parts[i]);
    return all;
}

/* Returns whether the rule restricts, rather than exempts. */
static bool restrict_by(const struct ruleset *ruleset, const struct rule *rule,
                        enum rule_action action, struct rule_result *out)
{
    const struct rule *held = out->by[action];

    if (action == RULE_QUEUE && rule->queue)
        out->queues[rule->queue - ruleset->queues] = true;
    bool restricts = action == RULE_REFUSAL      ? rule->refusal != NULL
                     : action == RULE_QUEUE      ? rule->queue != NULL
                     : action == RULE_TIME_LIMIT ? rule->time_limit > 0
                                                 : rule->row_limit > 0;
    if (restricts && (!held || (action == RULE_TIME_LIMIT && rule->time_limit < held->time_limit) ||
                      (action == RULE_ROW_LIMIT && rule->row_limit < held->row_limit)))
        out->by[action] = rule;
    return restricts;
}

/* A requirement is a kind of refusal, so it beats a preference wherever the two stand. */
static void choose_engine(const struct rule *rule, enum match match, struct rule_result *out)
{
    const struct rule *held = out->by[RULE_ENGINE];

    if (rule_requires(rule) ? !held || !rule_requires(held) : !held && match == YES)
        out->by[RULE_ENGINE] = rule;
}

/* open has a bit for each action that no rule has yet decided for the use. Returns whether this
 * rule decided any but the engine, which a later rule may still take from it. */
static bool apply(const struct ruleset *ruleset, const struct rule *rule,
                  const struct statement_use *use, enum match match, unsigned *open,
                  struct rule_result *out)
{
    bool reads = use->is_workload && (use->kind == USE_QUERY || use->opaque), hit = false;

    for (enum rule_action action = 0; action < RULE_ACTION_COUNT; action++) {
        unsigned bit = 1U << action;
        bool restricts = bit & STRICTEST_ACTIONS || (action == RULE_ENGINE && rule_requires(rule));
        if (!(rule->actions & *open & bit) || (use->view && !restricts))
            continue;
        if (bit & STRICTEST_ACTIONS) {
            if (use->is_workload || action == RULE_REFUSAL || action == RULE_TIME_LIMIT)
                hit |= restrict_by(ruleset, rule, action, out) || match == YES;
        } else if (reads && action == RULE_ENGINE) {
            choose_engine(rule, match, out);
        } else if (reads && !out->by[action] && match == YES) {
            out->by[action] = rule;
            hit = true;
        }
        if (match == YES && (action != RULE_ENGINE || rule_requires(rule)))
            *open &= ~bit;
    }
    return hit;
}

static void note_hit(const struct ruleset *ruleset, const struct rule *rule,
                     struct rule_result *out)
{
    size_t r = (size_t)(rule - ruleset->rules);

    out->hits[r / 64] |= UINT64_C(1) << r % 64;
}

/* With `uncovered`, the rules that await a model are left out. */
static void judge_rules(const struct ruleset *ruleset, const struct rule_facts *facts,
                        bool uncovered, struct rule_result *out)
{
    const struct statement *statement = facts->statement;
    unsigned open[EXPANSION_MAX_USES];

    *out = (struct rule_result){0};
    memset(open, UINT8_MAX, statement->use_count * sizeof *open);
    for (size_t i = 0; i < statement->use_count; i++)
        out->is_workload |= statement->uses[i].is_workload;

    for (size_t r = 0; r < ruleset->rule_count; r++) {
        const struct rule *rule = &ruleset->rules[r];
        const struct rule_names *wanted = &rule->match.models;
        enum match caller = match_caller(rule, facts);
        if (caller == NO || (uncovered && rule_awaits_model(rule)) ||
            (facts->model && !match_names(wanted, NULL, facts->project, facts->model)))
            continue;
        g_autoptr(GPtrArray) models =
            wanted->count && !facts->model ? models_of(rule, facts->sources) : NULL;
        for (size_t i = 0; i < statement->use_count; i++) {
            const struct statement_use *use = &statement->uses[i];
            enum match match =
                rule->actions & open[i] ? match_use(&rule->match, models, statement, use) : NO;
            if (!out->by[RULE_REFUSAL])
                out->refused_use = i;
            if (match != NO && apply(ruleset, rule, use, MIN(match, caller), &open[i], out))
                note_hit(ruleset, rule, out);
        }
    }
}

static enum rule_engine engine_of(const struct rule *rule)
{
    return rule ? rule->engine : RULE_ANY_ENGINE;
}

void rules_evaluate(const struct ruleset *ruleset, const struct rule_facts *facts,
                    struct rule_result *out)
{
    struct rule_result uncovered;

    judge_rules(ruleset, facts, false, out);
    const struct rule *held = out->by[RULE_ENGINE];
    if (!held)
        return;
    note_hit(ruleset, held, out);
    if (facts->model || !rule_requires(held) || !rule_awaits_model(held))
        return;
    /* The model may not answer, so its rule must not hide a later one that requires Kylin. */
    judge_rules(ruleset, facts, true, &uncovered);
    if (engine_of(uncovered.by[RULE_ENGINE]) != RULE_REQUIRE_KYLIN)
        return;
    out->by[RULE_ENGINE] = uncovered.by[RULE_ENGINE];
    note_hit(ruleset, out->by[RULE_ENGINE], out);
}

static const struct rule *requirement_of(const struct rule_result *result)
{
    const struct rule *rule = result->by[RULE_ENGINE];

    return rule && rule_requires(rule) && !rule_awaits_model(rule) ? rule : NULL;
}

bool rules_depend_on_views(const struct ruleset *ruleset, struct rule_facts facts, bool mysql,
                           const struct rule_result *result)
{
    struct expansion unknown = {0};
    struct rule_result worst;

    if (!ruleset->uses_places || result->by[RULE_REFUSAL])
        return false;
    expansion_make(&unknown, &(struct expansion_request){
                                 .statement = facts.statement, .mysql = mysql, .wary = true});
    facts.statement = expansion_of(&unknown, facts.statement);
    rules_evaluate(ruleset, &facts, &worst);
    expansion_clear(&unknown);
    return worst.by[RULE_REFUSAL] || worst.by[RULE_TIME_LIMIT] != result->by[RULE_TIME_LIMIT] ||
           worst.by[RULE_ROW_LIMIT] != result->by[RULE_ROW_LIMIT] ||
           memcmp(worst.queues, result->queues, sizeof worst.queues) != 0 ||
           requirement_of(&worst) != requirement_of(result);
}

bool rule_result_hit(const struct rule_result *rule_result, size_t rule)
{
    return rule_result->hits[rule / 64] >> rule % 64 & 1;
}

const struct rule *rule_result_rule(const struct ruleset *ruleset,
                                    const struct rule_result *rule_result)
{
    if (rule_result->by[RULE_REFUSAL])
        return rule_result->by[RULE_REFUSAL];
    for (size_t i = 0; i < ruleset->rule_count; i++)
        if (rule_result_hit(rule_result, i))
            return &ruleset->rules[i];
    return NULL;
}

struct rule_result rules_evaluate_for(const struct ruleset *ruleset, struct rule_facts facts,
                                      const struct catalog_model *model)
{
    struct rule_result result;

    facts.project = model->project->name;
    facts.model = model->name;
    rules_evaluate(ruleset, &facts, &result);
    return result;
}

bool rules_may_allow_unversioned(const struct ruleset *ruleset, const struct catalog_model *model)
{
    for (const struct rule *r = ruleset->rules; r < ruleset->rules + ruleset->rule_count; r++)
        if (r->enabled && (r->max_staleness > 0 || r->freshness == FRESHNESS_TRUST) &&
            match_names(&r->match.models, NULL, model->project->name, model->name))
            return true;
    return false;
}

const struct rule *rules_evaluate_plan(const struct ruleset *ruleset, struct rule_facts facts,
                                       const struct plan *plan)
{
    static const int weights[] = {[RULE_PREFER_KYLIN] = 1,
                                  [RULE_PREFER_STARROCKS] = 2,
                                  [RULE_REQUIRE_KYLIN] = 3,
                                  [RULE_REQUIRE_STARROCKS] = 4};
    const struct rule *held = NULL;

    for (size_t i = 0; i < plan->read_count; i++) {
        const struct catalog_model *model = plan->reads[i].source->model;
        const struct rule *rule = rules_evaluate_for(ruleset, facts, model).by[RULE_ENGINE];
        if (weights[engine_of(rule)] > weights[engine_of(held)])
            held = rule;
    }
    return held;
}

bool rule_lifts(const struct rule *for_plan, const struct rule *before)
{
    return for_plan && before && before->engine == RULE_REQUIRE_KYLIN && for_plan < before &&
           rule_requires(for_plan) && rule_awaits_model(for_plan);
}

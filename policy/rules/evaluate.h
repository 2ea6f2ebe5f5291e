/* Applies the rules to a statement. Pure: any thread may call it, for a draft as for the policy in
 * force.
 *
 * Refusals, queues and limits are decided for each use of a statement by itself, by the first rule
 * that matches it, and the strictest outcome holds. So naming one more table never loosens
 * anything. A rule that only might match, because a name is unknown, restricts and does not exempt.
 * The engine is decided for each use too, and any requirement beats a preference. The other actions
 * come from the first rule that matches any use that the text itself names. */
#pragma once

#include "parser/sql/statement.h"
#include "policy/rules/ruleset.h"

struct catalog_model;
struct plan;
struct sources;

/* Strings may be NULL. */
struct rule_facts {
    const char *user, *application;
    const struct sockaddr *client;     /* may be NULL */
    int64_t time;                      /* Unix */
    const struct statement *statement; /* with fingerprints, if ruleset->uses_fingerprints */
    const struct sources *sources;     /* for conditions on `model`; NULL if there are no models */
    /* The model that answers, or is being considered. Without one, any model on the tables does. */
    const char *project, *model;
};

/* Points into the ruleset. */
struct rule_result {
    /* For each action, the rule that decided it and holds its value, or NULL. The first is set only
     * for a refusal, and the limits only for a limit. */
    const struct rule *by[RULE_ACTION_COUNT];
    size_t refused_use;
    bool queues[QUEUE_MAX]; /* by their place in ruleset->queues */
    bool is_workload;       /* of any use; queues and row limits hold up nothing else */
    uint64_t hits[(RULESET_MAX_RULES + 63) / 64];
};

void rules_evaluate(const struct ruleset *ruleset, const struct rule_facts *facts,
                    struct rule_result *out);

/* Whether some table beneath a view could add a refusal, a queue, a limit or a requirement to the
 * result, which is that of the names in the text. */
bool rules_depend_on_views(const struct ruleset *ruleset, struct rule_facts facts, bool mysql,
                           const struct rule_result *result);

/* Whether the rule at this place decided anything, an exemption included. */
bool rule_result_hit(const struct rule_result *rule_result, size_t rule);

/* The one rule that the history names: that which refuses, or else the first hit, or NULL. */
const struct rule *rule_result_rule(const struct ruleset *ruleset,
                                    const struct rule_result *rule_result);

/* The rules as they hold if this model answers. */
struct rule_result rules_evaluate_for(const struct ruleset *ruleset, struct rule_facts facts,
                                      const struct catalog_model *model);

/* Whether some statement could get a rule that lets it use this model's tables without versions. */
bool rules_may_allow_unversioned(const struct ruleset *ruleset, const struct catalog_model *model);

/* The weightiest rule about the engine, judged for each model that the plan reads; or NULL. */
const struct rule *rules_evaluate_plan(const struct ruleset *ruleset, struct rule_facts facts,
                                       const struct plan *plan);

/* Whether the plan's rule sets aside a requirement of Kylin that held before there was a plan, by
 * being an earlier requirement about the model. Either may be NULL. */
bool rule_lifts(const struct rule *for_plan, const struct rule *before);

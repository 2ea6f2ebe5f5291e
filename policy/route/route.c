#include "policy/route/route.h"

#include "policy/route/steps.h"

/* Queues are always taken in the order of these lists, so no two statements can wait for each
 * other: the rules' own, jni, wide, user, and the engine's. */
static route_step *const kylin_steps[] = {
    step_apply_rules,
    step_refuse_by_rule,
    step_prepare,
    step_wait_in_rule_queues,
    step_start_limits,
    step_choose_engine,
    step_check_statement,
    step_check_session,
    step_plan,
    step_probe,
    step_check_blacklist,
    step_match_planned_models,
    step_stop_short,
    step_try_cache,
    step_adapt,
    step_ask_breaker,
    step_wait_for_kylin,
    step_ask_kylin,
    step_match_answering_models,
    step_confirm,
    step_answer,
};

/* Every statement that StarRocks is to run takes all of these, a split's too. If that fails, the
 * client's own statement takes them again, since it may read more. */
static route_step *const starrocks_steps[] = {
    step_leave_kylin, step_inspect_tables, step_apply_guards, step_wait_for_starrocks, step_relay,
};

enum route_fact route_decide(struct route *r)
{
    struct verdict *failure = &r->facts.failure;

    if (r->facts.cancelled)
        return step_refuse(r, REASON_CANCELLED, "%s", reason_summary(REASON_CANCELLED));
    if (failure->reason != REASON_COVERED) {
        step_miss(r, failure->reason, failure->detail.text[0] ? failure->detail.text : NULL);
        *failure = (struct verdict){0};
        r->facts.access.use = NULL; /* a refusal that the client may get must be the last reply */
        r->engine = ROUTE_UNDECIDED;
        r->step = 0;
    }
    while (!r->engine) {
        bool had_left = r->left_kylin;
        enum route_fact lacking = (had_left ? starrocks_steps : kylin_steps)[r->step](r);
        if (lacking)
            return lacking;
        r->step = r->left_kylin == had_left ? r->step + 1 : 0;
    }
    return FACT_NONE;
}

bool route_is_split(const struct route *r)
{
    return r->verdict.reason == REASON_SPLIT_RANGE || r->verdict.reason == REASON_SPLIT_FINISH;
}

const char *route_rule_name(const struct route *r)
{
    enum reason reason = r->verdict.reason;
    const struct rule *rule = reason == REASON_TIME_LIMIT  ? r->rules.by[RULE_TIME_LIMIT]
                              : reason == REASON_ROW_LIMIT ? r->rules.by[RULE_ROW_LIMIT]
                              : reason == REASON_RULE      ? r->engine_rule
                                                           : NULL;

    if (!rule && r->evaluated && reason != REASON_GUARD_REFUSED)
        rule = rule_result_rule(r->in.ruleset, &r->rules);
    if (rule)
        return rule->name;
    if (!r->jni.action && !r->wide.action)
        return NULL;
    return r->jni.action >= r->wide.action ? "(jni)" : "(wide)";
}

const char *route_engine_name(enum route_engine engine)
{
    static const char *const names[] = {"none", "none", "starrocks", "kylin", "split"};

    return names[engine];
}

/* The steps of route_decide(), and what they share.
 *
 * A step returns the fact that it lacks, and is then taken again. Otherwise it returns FACT_NONE,
 * and the next step follows, unless this one has given the route or called step_miss(). */
#pragma once

#include "policy/route/route.h"

typedef enum route_fact route_step(struct route *r);

/* rule_steps.c */
route_step step_apply_rules, step_refuse_by_rule, step_wait_in_rule_queues, step_start_limits,
    step_choose_engine, step_match_planned_models, step_match_answering_models;

/* kylin_steps.c */
route_step step_prepare, step_check_statement, step_check_session, step_plan, step_probe,
    step_check_blacklist, step_stop_short, step_try_cache, step_adapt, step_ask_breaker,
    step_wait_for_kylin, step_ask_kylin, step_confirm, step_answer;

/* starrocks_steps.c */
route_step step_leave_kylin, step_inspect_tables, step_apply_guards, step_wait_for_starrocks,
    step_relay;

/* Whether it is known that no guard would queue or refuse the statement. */
bool step_guards_would_pass(const struct route *r);

/* For an unknown table beneath a name: says why it is unknown, and returns true. */
bool step_describe_doubt(const struct route *r, const struct statement_use *use,
                         struct error *text);

/* Whether the use is an unknown table only because the text redefines the name above it. To say so
 * reveals nothing, and StarRocks cannot be asked about a name that may not exist yet. */
bool step_doubts_text(const struct route *r, const struct statement_use *use);

/* Whether it is known if the client may read what the text names: the table, or the view above it.
 * If not, FACT_ACCESS will be about that. */
static inline bool step_knows_access(struct route *r, const struct statement_use *use)
{
    r->subject = expansion_root(use);
    return r->facts.access.use == r->subject;
}

static inline enum route_fact step_need(const struct route *r, enum route_fact fact)
{
    return route_knows(r, fact) ? FACT_NONE : fact;
}

/* Kylin will not answer alone, for the reason in r->verdict: go on with StarRocks' steps. */
static inline enum route_fact step_fall_back(struct route *r)
{
    r->left_kylin = true;
    return FACT_NONE;
}

/* The same with a reason. Without a detail, its summary is one. */
static inline enum route_fact step_miss(struct route *r, enum reason reason, const char *detail)
{
    r->verdict.reason = reason;
    g_strlcpy(r->verdict.detail.text, detail ? detail : reason_summary(reason),
              sizeof r->verdict.detail.text);
    return step_fall_back(r);
}

static inline enum route_fact step_give(struct route *r, enum route_engine engine)
{
    r->engine = engine;
    return FACT_NONE;
}

#define step_refuse(r, reason, ...)                                                                \
    (verdict_miss(&(r)->verdict, reason, __VA_ARGS__), step_give(r, ROUTE_REFUSED))

/* The engine that the client asks for, by a comment or for its connection. */
static inline enum statement_route step_asked_route(const struct route *r)
{
    enum statement_route asked =
        r->in.statement->route ? r->in.statement->route : r->in.session.variables.route;

    return asked ? asked : STATEMENT_ROUTE_AUTO;
}

/* Whether it has no place in a queue that has a limit. */
static inline bool step_lacks_place(const struct route *r, size_t queue)
{
    return queue_is_limited(&r->in.ruleset->queues[queue]) && r->facts.places[queue] != PLACE_HELD;
}

/* For a queue in which it holds no place: asks for one, or refuses if it was turned away. */
static inline enum route_fact step_enter_queue(struct route *r, size_t queue)
{
    const char *name = r->in.ruleset->queues[queue].name;

    r->queue = queue;
    if (r->facts.places[queue] == PLACE_NONE)
        return FACT_QUEUE_PLACE;
    if (r->facts.places[queue] == PLACE_QUEUE_FULL)
        return step_refuse(r, REASON_QUEUE_FULL, "the queue '%s' is full; try again later", name);
    return step_refuse(r, REASON_QUEUE_TIMEOUT,
                       "the statement waited too long in the queue '%s'; try again later", name);
}

/* The steps from a statement to Kylin's answer. */
#include "policy/route/steps.h"

#include "common/clock.h"
#include "parser/sql/syntax.h"

bool route_names_fact_table(const struct statement *statement, const struct sources *sources)
{
    for (size_t i = 0; i < statement->use_count; i++) {
        const struct statement_use *use = &statement->uses[i];
        if (use->opaque ||
            (use->named &&
             (!use->table || sources_has_fact_named(sources, use->table, strlen(use->table)))))
            return true;
    }
    return false;
}

/* The session is read now, so that an execution can tell whether the text still means the same. */
enum route_fact step_prepare(struct route *r)
{
    const struct route_input *in = &r->in;

    if (in->purpose != ROUTE_TO_PREPARE)
        return FACT_NONE;
    if (in->has_kylin && in->statement->kind == STATEMENT_QUERY && !in->session.in_transaction &&
        !route_knows(r, FACT_SESSION)) {
        if (!route_knows(r, FACT_SOURCES))
            return FACT_SOURCES;
        if (r->facts.sources && route_names_fact_table(in->statement, r->facts.sources))
            return FACT_SESSION;
    }
    return step_give(r, ROUTE_STARROCKS);
}

bool route_tells_reason(const struct route *r)
{
    return r->in.purpose == ROUTE_TO_EXPLAIN || r->kylin_required;
}

/* Why turnout must not even ask StarRocks anything before this query, or NULL. */
static const char *session_obstacle(const struct route_input *in)
{
    const struct route_session *session = &in->session;

    if (session->in_transaction)
        return "a transaction is open";
    if (session->any_temporary ||
        (session->temporary && statement_mentions(in->statement, session->temporary)))
        return "the query may read a temporary table";
    if (in->statement->uses_diagnostics)
        return "the query asks about the previous statement, or counts rows for the next";
    return session->wants_cursor ? "the client asked for a cursor" : NULL;
}

enum route_fact step_check_statement(struct route *r)
{
    const struct route_input *in = &r->in;

    if (in->statement->kind == STATEMENT_SEVERAL)
        return step_miss(r, REASON_MULTI_STATEMENT, NULL);
    if (in->statement->kind != STATEMENT_QUERY)
        return step_miss(r, REASON_NOT_A_QUERY, NULL);
    if (step_asked_route(r) == STATEMENT_ROUTE_STARROCKS)
        return step_miss(r, REASON_OVERRIDE, NULL);
    if (!in->has_kylin)
        return step_miss(r, REASON_KYLIN_NOT_CONFIGURED, NULL);
    if (!route_knows(r, FACT_SOURCES))
        return FACT_SOURCES;
    if (!r->facts.sources)
        return step_miss(r, REASON_CATALOG_UNAVAILABLE, NULL);
    /* The short cut would tell a client which tables have models. */
    if (!route_tells_reason(r) && !route_names_fact_table(in->statement, r->facts.sources))
        return step_miss(r, REASON_NO_MODEL, NULL);

    const char *obstacle = session_obstacle(in);
    r->candidate = true;
    return obstacle ? step_miss(r, REASON_SESSION_STATE, obstacle) : FACT_NONE;
}

static bool is_readable(const char *text, size_t len, bool ascii_only)
{
    for (size_t i = 0; i < len; i++)
        if (text[i] & 0x80)
            return !ascii_only && g_utf8_validate_len(text + i, len - i, NULL);
    return true;
}

enum route_fact step_check_session(struct route *r)
{
    const struct route_input *in = &r->in;

    if (!route_knows(r, FACT_SESSION))
        return FACT_SESSION;
    if (!r->facts.session)
        return step_miss(r, REASON_SESSION_STATE,
                         "the connection's state cannot be read from StarRocks");

    size_t size = in->statement->len;
    for (size_t i = 0; i < in->parameter_count; i++)
        size += in->parameters[i].len;
    if (size > SYNTAX_MAX_BYTES) { /* the planner would refuse it, and so it is not read here */
        verdict_miss(&r->verdict, REASON_TOO_COMPLEX, "the statement is longer than %d bytes",
                     SYNTAX_MAX_BYTES);
        return step_fall_back(r);
    }
    bool readable = is_readable(in->statement->sql, in->statement->len, r->facts.ascii_only);
    for (size_t i = 0; i < in->parameter_count; i++)
        readable &= is_readable(in->parameters[i].text, in->parameters[i].len, r->facts.ascii_only);
    if (!readable)
        return step_miss(r, REASON_SESSION_STATE, "the statement has text that may not be UTF-8");
    if (r->facts.prepared_otherwise)
        return step_miss(r, REASON_SESSION_STATE,
                         "the statement may have been prepared under another database or sql_mode");
    return FACT_NONE;
}

enum route_fact step_plan(struct route *r)
{
    enum reason failure = r->facts.split_failure;

    if (!route_knows(r, FACT_PLAN))
        return FACT_PLAN;
    r->verdict = r->facts.plan->verdict;
    if (!route_is_split(r))
        return FACT_NONE;
    if (failure != REASON_COVERED)
        verdict_miss(&r->verdict, failure,
                     "a query of this shape was split a short while ago (split.retry_after), "
                     "and %s",
                     reason_summary(failure));
    return step_need(r, FACT_SPLIT_BACKOFF);
}

/* Neither Kylin's rows nor a verdict that tells of models reach a user who has not passed. */
enum route_fact step_probe(struct route *r)
{
    if (r->verdict.reason == REASON_COVERED || route_is_split(r))
        return step_need(r, FACT_PROBE);
    if (route_tells_reason(r) && r->facts.plan->probe_sql && !route_knows(r, FACT_PROBE))
        return FACT_PROBE;
    return step_fall_back(r);
}

enum route_fact step_check_blacklist(struct route *r)
{
    return r->facts.session->starrocks ? step_need(r, FACT_BLACKLIST) : FACT_NONE;
}

/* Where Kylin is not to be asked after all. */
enum route_fact step_stop_short(struct route *r)
{
    if (route_tells_reason(r) && !route_knows(r, FACT_PERMISSION))
        return FACT_PERMISSION;
    /* What relaying does for a statement's effects, it must do once, and for the client's own. */
    if (route_is_split(r) && r->in.statement->effects)
        return step_miss(r, REASON_SESSION_STATE,
                         "under another sql_mode or dialect, the text would be more than a query");
    /* A rule about a model can require Kylin for a query that was planned as a split. */
    if (route_is_split(r) && route_tells_reason(r))
        return step_fall_back(r);
    if (r->in.purpose != ROUTE_TO_EXPLAIN)
        return FACT_NONE;
    return route_knows(r, FACT_VERSIONS) ? step_give(r, ROUTE_KYLIN) : FACT_VERSIONS;
}

/* Neither engine is as quick as the cache, and a hit says nothing about either. */
enum route_fact step_try_cache(struct route *r)
{
    return route_is_split(r) || step_lacks_place(r, QUEUE_USER) ? FACT_NONE
                                                                : step_need(r, FACT_CACHED_ANSWER);
}

enum route_fact step_adapt(struct route *r)
{
    const struct adaptive_choice *choice = &r->facts.choice;

    if (r->facts.answered || !r->in.ruleset->routing.adaptive || r->kylin_required ||
        r->engine_rule)
        return FACT_NONE;
    if (route_is_guarded(r) && !route_knows(r, FACT_CACHED_TABLES))
        return FACT_CACHED_TABLES;
    if (!step_guards_would_pass(r))
        return FACT_NONE;
    if (!route_knows(r, FACT_ADAPTIVE))
        return FACT_ADAPTIVE;
    if (choice->side == ADAPTIVE_ACCELERATED)
        return FACT_NONE;
    if (choice->exploring)
        return step_miss(r, REASON_EXPLORING, NULL);
    verdict_miss(&r->verdict, REASON_ADAPTIVE,
                 "queries of this shape have taken %.1f ms on StarRocks and %.1f ms with Kylin",
                 (double)choice->medians[ADAPTIVE_STARROCKS] / US_PER_MS,
                 (double)choice->medians[ADAPTIVE_ACCELERATED] / US_PER_MS);
    return step_fall_back(r);
}

enum route_fact step_ask_breaker(struct route *r)
{
    if (r->facts.answered)
        return FACT_NONE;
    if (!route_knows(r, FACT_BREAKER))
        return FACT_BREAKER;
    return r->facts.breaker == BREAKER_DENIED ? step_miss(r, REASON_BREAKER_OPEN, NULL) : FACT_NONE;
}

/* A query that can share another's answer needs no place on Kylin. */
enum route_fact step_wait_for_kylin(struct route *r)
{
    enum route_place place = r->facts.places[QUEUE_KYLIN];

    if (r->facts.answered)
        return FACT_NONE;
    if (step_lacks_place(r, QUEUE_USER))
        return step_enter_queue(r, QUEUE_USER);
    /* The failures that free the places may also have opened the breaker. */
    if (!step_lacks_place(r, QUEUE_KYLIN))
        return r->facts.breaker == BREAKER_PASSED ? step_need(r, FACT_BREAKER_AGAIN) : FACT_NONE;
    if (!route_is_split(r) && !route_knows(r, FACT_SHARED_ANSWER))
        return FACT_SHARED_ANSWER;
    if (place == PLACE_NONE)
        return step_enter_queue(r, QUEUE_KYLIN);
    return step_miss(r, REASON_KYLIN_BUSY,
                     place == PLACE_TIMED_OUT ? "the query waited too long in Kylin's queue"
                                              : "Kylin's queue is full");
}

enum route_fact step_ask_kylin(struct route *r)
{
    if (route_is_split(r))
        return step_need(r, FACT_SPLIT_PARTS);
    return r->facts.answered ? FACT_NONE : FACT_ANSWER;
}

/* The versions for a split can be read only once StarRocks is running its part. */
enum route_fact step_confirm(struct route *r)
{
    if (!route_knows(r, FACT_PERMISSION))
        return FACT_PERMISSION;
    return route_is_split(r) ? FACT_NONE : step_need(r, FACT_VERSIONS);
}

enum route_fact step_answer(struct route *r)
{
    if (route_is_split(r))
        return step_fall_back(r);
    r->verdict = r->facts.plan->verdict; /* which now names the index that Kylin read */
    return step_give(r, ROUTE_KYLIN);
}

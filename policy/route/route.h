/* The one function that decides where a statement goes. It does no I/O and reads no clock.
 *
 * The caller fills `in`, and calls route_decide() until that asks for no more. Each time it names a
 * fact; the caller finds that out, puts it in `facts`, and asks again. Whatever goes wrong with
 * Kylin or a split, even after the route was given, is one more fact: the caller fills
 * `facts.failure`, and asks again.
 *
 * route.c lists the steps in their order. simulate.h is the caller that has no connection. */
#pragma once

#include "parser/sql/statement.h"
#include "policy/planner/plan.h"
#include "policy/rules/adaptive.h"
#include "policy/rules/breaker.h"
#include "policy/rules/evaluate.h"
#include "policy/rules/expansion.h"
#include "policy/rules/guard.h"

/* Each comment says what the caller fills in. Unless that is marked `only`, it then calls
 * route_learn(), or reports a failure instead. */
enum route_fact {
    FACT_NONE,          /* the route is decided */
    FACT_SCOPE,         /* the statement is scanned for the catalog and database in use */
    FACT_SOURCES,       /* sources, as of now */
    FACT_VIEWS,         /* views, from readings that began after the statement arrived */
    FACT_RECENT_VIEWS,  /* views, from the last reading of each name, however old */
    FACT_QUEUE_PLACE,   /* only places[route->queue] */
    FACT_LIMITS,        /* the limits of route->rules are being enforced */
    FACT_SESSION,       /* session, ascii_only, prepared_otherwise */
    FACT_PLAN,          /* plan, from route_plan() */
    FACT_SPLIT_BACKOFF, /* split_failure */
    FACT_PROBE,         /* StarRocks lets this user run the statement, or has done so before */
    FACT_BLACKLIST,     /* its SQL blacklist does not object, as far as is known */
    FACT_CACHED_ANSWER, /* answered, if the cache has one */
    FACT_CACHED_TABLES, /* tables and recent views, as far as they are known without waiting */
    FACT_ADAPTIVE,      /* choice */
    FACT_BREAKER,       /* breaker */
    FACT_SHARED_ANSWER, /* answered, if the cache has one or Kylin is working on it */
    FACT_BREAKER_AGAIN, /* it has not opened while the query waited */
    FACT_ANSWER,        /* only answered */
    FACT_SPLIT_PARTS,   /* Kylin's rows are in the statement for StarRocks */
    FACT_PERMISSION,    /* the probe and the blacklist have passed this very statement */
    FACT_VERSIONS,      /* the plan's tables still have the versions that were checked */
    FACT_RELEASE,       /* only breaker and the built-in places: all are given back */
    FACT_TABLES,        /* only tables */
    FACT_ACCESS,        /* only access, about route->subject */
    FACT_COUNT,
};

enum route_engine {
    ROUTE_UNDECIDED,
    ROUTE_REFUSED,
    ROUTE_STARROCKS,
    ROUTE_KYLIN,
    ROUTE_SPLIT,
};

/* What the client has SET. All zero for the defaults. */
struct route_variables {
    enum statement_route route;
    bool has_max_staleness;
    int64_t max_staleness;
};

/* What is known of the client's connection without asking StarRocks. */
struct route_session {
    struct route_variables variables;
    bool mysql, in_transaction, wants_cursor;
    GHashTable *temporary; /* the names of such tables, for statement_mentions(); may be NULL */
    bool any_temporary;    /* some names are not known */
};

/* All is borrowed. */
struct route_input {
    enum {
        ROUTE_TO_RUN,
        ROUTE_TO_EXPLAIN, /* nothing runs, so load plays no part */
        ROUTE_TO_PREPARE, /* only a refusal applies; each execution is routed by itself */
    } purpose;
    const struct statement *statement;
    const struct sql_parameter *parameters;
    size_t parameter_count;
    struct rule_facts caller; /* its user, application, client and time */
    struct route_session session;
    const struct ruleset *ruleset;
    bool has_kylin;
    bool has_guards; /* there is an account to look tables up with */
};

enum route_place {
    PLACE_NONE,
    PLACE_HELD,
    PLACE_QUEUE_FULL,
    PLACE_TIMED_OUT,
};

struct route_table {
    bool settled; /* nothing better is worth waiting for */
    struct table_facts facts;
};

/* The caller owns what these point to. */
struct route_facts {
    unsigned learnt; /* a bit for each enum route_fact */
    bool cancelled;
    struct verdict failure; /* REASON_COVERED while there is none */

    struct sources *sources;             /* NULL until the models are loaded */
    uint8_t places[QUEUE_MAX];           /* of enum route_place, for each of the ruleset's queues */
    const struct session_state *session; /* NULL if it cannot be read */
    bool ascii_only;                     /* other text would not travel as UTF-8 */
    bool prepared_otherwise;             /* the text may have meant something else back then */
    struct plan *plan;
    enum reason split_failure; /* of a recent query of this shape; REASON_COVERED for none */
    struct adaptive_choice choice;
    enum breaker_pass breaker;
    bool answered;              /* Kylin's rows are at hand, and the plan has accepted them */
    struct expansion views;     /* whoever replaces it also empties the next two */
    struct route_table *tables; /* NULL, or one for each use; see route_wants_table() */
    struct {
        const struct statement_use *use;
        bool granted; /* the client may read that table */
    } access;
    bool lacks_leader; /* the client's frontend could not catch up before views were read there */
};

/* The worst that one guard has found. */
struct route_finding {
    enum guard_action action;
    size_t use; /* of route_statement() */
};

/* Zero it and fill `in`. Do not move it while its plan is in use. */
struct route {
    struct route_input in;
    struct route_facts facts;

    /* The decision. The verdict is the reason so far, until there is an engine. */
    enum route_engine engine;
    struct verdict verdict;
    size_t queue;                        /* that FACT_QUEUE_PLACE is about */
    const struct statement_use *subject; /* that FACT_ACCESS is about */

    /* What led to it. */
    bool evaluated; /* the rules have been applied */
    struct rule_result rules;
    const struct rule *engine_rule; /* that has had its way, or NULL */
    bool candidate;                 /* it was looked at for Kylin, so the verdict tells of models */
    struct route_finding jni, wide;
    const struct route_finding *warning; /* that the client may hear of, or NULL */
    bool denied; /* it was stopped, and the client gets StarRocks' refusal of the table or view */

    /* Private. */
    unsigned step;
    bool kylin_required, left_kylin, withholds_views;
};

/* Asking again repeats no work, and without a new fact gives the same result. */
enum route_fact route_decide(struct route *route);

static inline void route_learn(struct route *route, enum route_fact fact)
{
    route->facts.learnt |= 1U << fact;
}

static inline bool route_knows(const struct route *route, enum route_fact fact)
{
    return route->facts.learnt >> fact & 1;
}

static inline bool route_knows_views(const struct route *route)
{
    return route_knows(route, FACT_VIEWS) || route_knows(route, FACT_RECENT_VIEWS);
}

/* The statement, with the tables beneath its views once they are known. */
static inline const struct statement *route_statement(const struct route *route)
{
    return route_knows_views(route) && !route->withholds_views
               ? expansion_of(&route->facts.views, route->in.statement)
               : route->in.statement;
}

/* The plan for FACT_PLAN. base has what the route does not: the writes, the quarantine, the barred
 * families, the time, the limit of a split, and the cache. */
struct plan *route_plan(struct route *route, struct plan_request base);

/* The quick dismissal: false if it names no fact table, so that no plan could be covered. */
bool route_names_fact_table(const struct statement *statement, const struct sources *sources);

/* Whether the client will be told why Kylin does not answer. */
bool route_tells_reason(const struct route *route);

/* Whether a guard is on, and can look tables up. */
bool route_is_guarded(const struct route *route);

/* Whether the verdict is that of a split. */
bool route_is_split(const struct route *route);

/* Whether FACT_TABLES or FACT_CACHED_TABLES is about this use of route_statement(). */
bool route_wants_table(const struct route *route, size_t use);

/* What a guard has against the table, as a sentence that names nothing beneath a view. */
void route_describe_finding(const struct route *route, const struct route_finding *finding,
                            struct error *text);

/* The rule or guard to name for the outcome, and the queue that either sends it to; or NULL. */
const char *route_rule_name(const struct route *route);
const char *route_queue_name(const struct route *route);

const char *route_engine_name(enum route_engine engine); /* none, starrocks, kylin, split */
